// The order in which slots are dealt out.
#include "plan/sharing/deal.hpp"

#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

TEST(TheOneSlotOnOffer, GoesToThePoolThatHasWithdrawnItsOfferOnlyOnceNoPollStandsOnThat) {
  const Time start = Scene().now;
  plan::PoolState open;
  plan::PoolState withdrawn;
  open.settings.spec = withdrawn.settings.spec = std::make_shared<const model::PoolSpec>(spec_of("{}"));
  open.memory.claim.sight = {plan::Sight::Kind::open, start};
  withdrawn.memory.claim.sight = {plan::Sight::Kind::withdrawn, start + 1s};
  withdrawn.polls.open({.total = 1, .backed = 1}, start);
  withdrawn.polls.end(plan::Polls::End::abandoned, start + 1s);
  withdrawn.polls.open({}, start + 1s);

  const std::array<plan::Contender, 2> pools{{{&open}, {&withdrawn}}};
  const auto slots_at = [&](Time now) {
    const std::array bids{bid_for(pools[0], std::nullopt, false, now), bid_for(pools[1], std::nullopt, false, now)};
    bool is_taken = false;
    const auto hands = plan::deal(bids, [&](std::size_t, int) { return !std::exchange(is_taken, true); });
    return std::vector{hands[0].slots(), hands[1].slots()};
  };
  EXPECT_THAT(slots_at(start + 2s), ElementsAre(1, 0));
  EXPECT_THAT(slots_at(start + 2min), ElementsAre(0, 1));
}

}  // namespace
}  // namespace berth::decisions
