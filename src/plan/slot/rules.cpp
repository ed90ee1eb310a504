// The ways from one state of a slot to another that Berth takes. A worker, which a Deployment makes, gets its slot in
// steps/workers.cpp. The cluster and GitHub cause the other changes:
//
//   Pending  -> Secured    its placeholders run
//   Swapping -> Secured    its successors run
//   Swapping -> Starting   its runner is bound
//   Starting -> Busy       GitHub names the runner's job
//   Busy     -> Spent      the runner ends
//   Secured  -> Pending    a placeholder loses its room
//   Swapping -> Spent      the successor is not made, or a swap beside it preempts the placeholder
//   any      -> Sentry     pods do not start on its node, or that can take no more volumes or pods
//   any      -> Lost       a runner, or room between two pods, loses its place
//
// Each rule is tried on all slots in its states before the next one is. A new rule is a function and a row here.

#include "plan/slot/rules.hpp"

#include <span>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

enum class First { best, worst };

struct Rule {
  unsigned from = 0;
  bool (*apply)(Draft&, SlotView&) = nullptr;
  /// Unset: it works within the state.
  std::optional<SlotState> to;
  First first = First::best;
};

template <class... States>
constexpr unsigned in = ((1U << SlotState(States()).index()) | ...);
constexpr unsigned in_any = in<Pending, Secured, Swapping, Starting, Busy, Spent, Lost, Sentry>;
constexpr Swapping to_runner{.is_for_runner = true};
constexpr Swapping to_placeholder{};

bool complete_parts(Draft& draft, SlotView& slot) {
  if (!slot.is_outgoing && draft.reached(draft.plan.memory.next_refill_at)) complete(draft, slot);
  return false;
}

// clang-format off
constexpr std::array job_rules{
    //   from                              when and what             to
    Rule{in<Swapping>,                     withdraw_if_room_is_gone, Lost()},
    Rule{in_any,                           carry_on_swaps},
    Rule{in<Swapping, Starting, Busy>,     keep_job_room},
    Rule{in<Pending, Lost>,                abandon,                  Released()},
    Rule{in<Spent>,                        reuse_if_undisputed,      to_runner},
    Rule{in<Secured>,                      hand_over_if_offered,     to_runner},
    Rule{in<Secured>,                      hand_over_for_taken_job,  to_runner},
    Rule{in<Spent>,                        hand_over_for_taken_job,  to_runner},
    Rule{in<Sentry>,                       hand_over_for_stranded_job, to_runner},
    Rule{in<Sentry>,                       dismiss_sentry,           Released()},
    Rule{in<Sentry, Secured>,              try_node_again},
    Rule{in<Spent>,                        restore,                  to_placeholder},
    Rule{in<Spent>,                        release_if_disputed,      Released(), First::worst},
    Rule{in<Spent>,                        yield_to_own_placeholder, Released()},
};

constexpr std::array stock_rules{
    Rule{in<Spent>,                        release_if_needless,      Released(), First::worst},
    Rule{in<Spent>,                        reserve_again,            to_placeholder},
    Rule{in<Pending>,                      release_if_unwanted,      Released(), First::worst},
    Rule{in<Secured, Swapping>,            release_if_outgoing,      Released()},
    Rule{in<Secured, Swapping>,            release_if_cold,          Released(), First::worst},
    Rule{in<Secured>,                      finish_move},
    Rule{in<Secured>,                      renew,                    to_placeholder},
    Rule{in<Pending, Swapping, Spent, Sentry>, renew},
    Rule{in<Pending>,                      split_scout},
    Rule{in<Pending>,                      complete_parts},
    Rule{in_any,                           label_placeholders},
};
// clang-format on

void follow(Draft& draft, std::span<const Rule> rules) {
  const auto bit_of = [](const SlotView& slot) { return 1U << slot.state.index(); };
  for (const Rule& rule : rules) {
    const auto try_on = [&](SlotView& slot) {
      if ((rule.from & bit_of(slot)) != 0 && rule.apply(draft, slot) && rule.to) move_to(draft, slot, *rule.to);
    };
    if (rule.first == First::best) std::ranges::for_each(draft.slots, try_on);
    if (rule.first == First::worst) std::ranges::for_each(draft.slots | std::views::reverse, try_on);
  }
}

}  // namespace

void Stock::count(const SlotView& slot, int change) {
  const auto count_spare = [&] {
    (slot.is_outgoing ? outgoing : secured) += change;
    shunned += slot.is_outgoing && slot.is_shunned ? change : 0;
  };
  const auto count_holder = [&] { holders += slot.has_room ? change : 0; };
  const auto count_spent = [&](const Spent& spent) {
    (spent.vacant_since ? vacant : emptying) += spent.is_stuck ? 0 : change;
    unreported += spent.is_unreported ? change : 0;
  };
  std::visit(Overloaded{[&](Pending) { pending += slot.is_outgoing ? 0 : change; }, [&](Secured) { count_spare(); },
                        [&](Swapping swapping) { swapping.is_for_runner ? count_holder() : count_spare(); },
                        [&](Starting) { count_holder(); }, [&](Busy) { count_holder(); }, count_spent, [](Lost) {},
                        [](Sentry) {}, [](Released) {}},
             slot.state);
}

void move_to(Draft& draft, SlotView& slot, const SlotState& state) {
  draft.stock.count(slot, -1);
  slot.state = state;
  draft.stock.count(slot, 1);
}

void apply_job_rules(Draft& draft) {
  follow(draft, job_rules);
}

void apply_stock_rules(Draft& draft) {
  follow(draft, stock_rules);
}

}  // namespace berth::plan
