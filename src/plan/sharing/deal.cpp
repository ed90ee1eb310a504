#include "plan/sharing/deal.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <set>

#include "plan/ceiling/autoscale.hpp"

namespace berth::plan {
namespace {

constexpr int most_slots = 1'000'000;

/// The least gets the next slot.
struct Standing {
  bool is_beyond_guarantee = false;
  int negated_priority = 0;
  double share = 0;
  /// These two are among those that have nothing yet.
  bool is_in_vain = false;
  double served = 0;
  /// So that a tie moves no room.
  bool lacks_it = false;
  std::size_t index = 0;

  auto operator<=>(const Standing&) const = default;
};

/// A pool outside any Budget, or a Budget's pools in one zone.
struct Party {
  const model::Budget* budget = nullptr;
  std::vector<std::size_t> bids;
  /// Those of them that may get more in this round.
  std::vector<std::size_t> playing;
  double share = 0;
  double served = 0;
};

class Dealer {
 public:
  Dealer(std::span<const Bid> bids, const TakeRoom* take_room)
      : bids_(bids), take_room_(take_room), hands_(bids.size()), party_of_(bids.size()) {
    std::map<std::pair<const model::Budget*, std::size_t>, std::size_t> known;
    for (std::size_t index = 0; index < bids.size(); ++index) {
      const Contender& pool = *bids[index].pool;
      const model::Budget* budget = pool.budgets.empty() ? nullptr : pool.budgets.front();
      const auto [entry, is_new] =
          known.try_emplace({budget, budget != nullptr ? bids[index].zone : index}, parties_.size());
      if (is_new) parties_.push_back({.budget = budget});
      party_of_[index] = entry->second;
      parties_[entry->second].bids.push_back(index);
      parties_[entry->second].served += bids[index].served * bids[index].size;
      if (budget != nullptr) guarantees_.try_emplace(budget, budget->guaranteed);
    }
  }

  std::vector<Hand> play() && {
    for (std::size_t index = 0; index < bids_.size(); ++index) give(index, bids_[index].fixed, Round::fixed);
    // A Budget has one turn at a time, or a team would gain by splitting its pool.
    std::set<std::size_t> have_had_turn;
    const auto urgency = [](const Bid& bid) {
      return std::tuple(bid.turn_since == Time::max(), !bid.fits, bid.turn_since);
    };
    for (const std::size_t index : in_line(urgency)) {
      if (bids_[index].turn_since && have_had_turn.insert(party_of_[index]).second)
        give(index, 1 - hands_[index].slots(), Round::turn);
    }
    share_out(Round::guaranteed);
    share_out(Round::work);
    const auto time_without_sight = [](const Bid& bid) {
      const Sight sight = bid.pool->claim().sight.value_or(Sight());
      const bool is_open = sight.kind == Sight::Kind::open;
      // Or two pools could take the one slot from each other for ever, and no poll would let go of either's room.
      return std::tuple(!bid.fits, bid.is_withdrawing, is_open, sight.since.time_since_epoch() * (is_open ? -1 : 1));
    };
    for (const std::size_t index : in_line(time_without_sight))
      give(index, bids_[index].open - hands_[index].slots(), Round::open);
    share_out(Round::spare);
    for (const Party& party : parties_) note_if_served(party);
    return std::move(hands_);
  }

 private:
  [[nodiscard]] const model::ShareSpec& share_of(std::size_t index) const { return bids_[index].pool->spec().share; }

  [[nodiscard]] std::vector<std::size_t> in_line(auto place) const {
    std::vector<std::size_t> line(bids_.size());
    std::ranges::iota(line, 0);
    std::ranges::stable_sort(line, {}, [&](std::size_t index) { return place(bids_[index]); });
    return line;
  }

  void note_if_served(const Party& party) {
    if (party.budget == nullptr) return;
    double surplus = 0;
    for (const std::size_t index : party.bids)
      surplus += (bids_[index].pool->claim().held - hands_[index].slots()) * bids_[index].size;
    for (const std::size_t index : party.bids) hands_[index].is_budget_served = surplus > -bids_[index].size / 2;
  }

  /// False if not all of them fit.
  bool give(std::size_t index, int count, Round round) {
    int given = 0;
    for (int batch = count; given < count && batch > 0;) {
      batch = std::min(batch, count - given);
      (*take_room_)(index, batch) ? given += batch : batch /= 2;
    }
    if (given == 0) return count <= 0;
    hands_[index].add(given, round == Round::fixed ? 0 : ++rank_, round);
    Party& party = parties_[party_of_[index]];
    party.share += given * bids_[index].size;
    if (party.budget == nullptr) return given == count;
    model::Resources& left = guarantees_.at(party.budget);
    const model::Resources charge = budget_charge(*bids_[index].pool->shape).times(given);
    for (const auto& [name, amount] : left.entries()) left.set(name, amount - charge[name]);
    return given == count;
  }

  /// How many more the round has for it.
  [[nodiscard]] int left_for(std::size_t index, Round round) const {
    const Bid& bid = bids_[index];
    const int slots = hands_[index].slots();
    if (round != Round::guaranteed) return (round == Round::work ? bid.want : bid.wish) - slots;
    const model::Budget* budget = parties_[party_of_[index]].budget;
    if (budget == nullptr) return std::min(bid.want, share_of(index).guaranteed) - slots;
    const int covered = copies_within(budget_charge(*bid.pool->shape), guarantees_.at(budget), most_slots);
    // A guarantee of what the pool does not use is none.
    return covered == most_slots ? 0 : std::min(bid.want - slots, covered);
  }

  /// Half of the next slot counts, so that each ends nearest to its exact share. But all get a first before any a
  /// second.
  [[nodiscard]] Standing standing(std::size_t index, double share, double served, int weight) const {
    const Bid& bid = bids_[index];
    return {.share = share == 0 ? 0 : (share + (bid.size / 2)) / weight,
            .is_in_vain = bid.is_in_vain,
            .served = share == 0 ? served / weight : 0,
            .lacks_it = bid.pool->claim().held <= hands_[index].slots(),
            .index = index};
  }

  /// The party's standing, with the index of the pool that is next within it.
  [[nodiscard]] Standing next_of(const Party& party) const {
    const auto within_party = [&](std::size_t index) {
      const Bid& bid = bids_[index];
      const int slots = hands_[index].slots();
      Standing own = standing(index, slots * bid.size, bid.served * bid.size, share_of(index).weight);
      own.is_beyond_guarantee = party.budget != nullptr && (bid.is_in_vain || slots >= share_of(index).guaranteed);
      own.negated_priority = -(bid.is_in_vain ? std::min(0, share_of(index).priority) : share_of(index).priority);
      return own;
    };
    const Standing next = std::ranges::min(party.playing | std::views::transform(within_party));
    return party.budget == nullptr ? next : standing(next.index, party.share, party.served, party.budget->weight);
  }

  void share_out(Round round) {
    std::priority_queue<Standing, std::vector<Standing>, std::greater<>> line;
    const auto queue_up = [&](const Party& party) {
      if (!party.playing.empty()) line.push(next_of(party));
    };
    for (Party& party : parties_) {
      party.playing = party.bids;
      std::erase_if(party.playing, [&](std::size_t index) { return left_for(index, round) <= 0; });
      queue_up(party);
    }
    while (!line.empty()) {
      const std::size_t index = line.top().index;
      line.pop();
      // In steps of under 2%, so that 10,000 slots take 400 of them.
      const int count = std::min(left_for(index, round), std::max(1, hands_[index].slots() / 64));
      Party& party = parties_[party_of_[index]];
      if (!give(index, count, round) || left_for(index, round) <= 0) std::erase(party.playing, index);
      queue_up(party);
    }
  }

  std::span<const Bid> bids_;
  const TakeRoom* take_room_;
  std::vector<Hand> hands_;
  std::vector<Party> parties_;
  std::vector<std::size_t> party_of_;
  /// What is left of each.
  std::map<const model::Budget*, model::Resources> guarantees_;
  int rank_ = 0;
};

}  // namespace

bool is_looker(const Contender& pool) {
  return pool.claim().sight && !pool.claim().has_queue;
}

bool affords_spare(const Contender& pool, double size, int lookers) {
  return !pool.state->has_source() && size * lookers <= look_budget;
}

Time next_look(const Contender& pool, double size, int lookers, Duration last_waste) {
  const Sight& sight = *pool.claim().sight;
  const bool has_source = pool.state->has_source();
  if (sight.kind == Sight::Kind::filled && !has_source) return sight.since;
  // The next look may cost more than the last.
  constexpr double margin = 1.02;
  const std::chrono::duration<double> cost = (look_time + last_waste) * margin;
  const auto pause = std::clamp<std::chrono::duration<double>>(cost * ((size * lookers / look_budget) - 1),
                                                               has_source ? reported_look_pause : shortest_look_pause,
                                                               longest_look_pause);
  return sight.since + std::chrono::ceil<Duration>(pause);
}

Bid bid_for(const Contender& pool, std::optional<Time> look_due, bool keeps_spare, Time now) {
  const Claim& claim = pool.claim();
  Bid bid{.pool = &pool,
          .fixed = pool.spec().workers ? claim.working : 0,
          .want = claim.want,
          .wish = claim.wish,
          .served = pool.state->memory.served.until(now, claim.working).jobs};
  if (claim.starved_since && now >= *claim.starved_since + longest_starvation) bid.turn_since = claim.starved_since;
  if (!is_looker(pool)) return bid;

  const bool is_open = claim.sight->kind == Sight::Kind::open;
  bid.is_withdrawing = claim.sight->kind == Sight::Kind::withdrawn && pool.state->polls.exposure(now) > claim.want;
  const bool is_due = look_due && now >= *look_due;
  if (is_open || is_due || !pool.state->has_source()) bid.open = claim.want + 1;
  if (is_due || keeps_spare) bid.want = claim.want + 1;
  if ((is_due || keeps_spare) && claim.want == 0) bid.turn_since = is_due ? *look_due : Time::max();
  return bid;
}

Bid greedy_bid_for(const Contender& pool) {
  const model::PoolSpec& spec = pool.spec();
  const int ceiling = ceiling_slots(*pool.state).value_or(most_slots);
  const int most = std::min({ceiling, most_slots, spec.workers ? spec.workers->replicas : most_slots});
  return {.pool = &pool, .want = spec.paused || pool.state->settings.closed ? 0 : most};
}

int Hand::slots_before(int rank) const {
  const auto later = std::ranges::lower_bound(steps_, rank, {}, &Step::rank);
  return later == steps_.begin() ? 0 : later[-1].slots;
}

const Hand::Step* Hand::step_of(int slot) const {
  const auto found = std::ranges::lower_bound(steps_, slot, {}, &Step::slots);
  return found == steps_.end() ? nullptr : &*found;
}

std::vector<Hand> deal(std::span<const Bid> bids, const TakeRoom& take_room) {
  return Dealer(bids, &take_room).play();
}

int copies_within(const model::Resources& charge, const model::Resources& limit, int most) {
  model::Milli copies = most;
  for (const auto& [name, amount] : limit.entries()) {
    if (charge[name] > 0) copies = std::min(copies, std::max<model::Milli>(0, amount) / charge[name]);
  }
  return static_cast<int>(copies);
}

}  // namespace berth::plan
