#pragma once

#include <functional>
#include <span>

#include "plan/sharing/contender.hpp"

// Dealing slots out one by one, to whoever is furthest behind, as if no pool had any yet. The order is the point: room
// only ever moves from a slot that was dealt later to one that was dealt earlier, so moves cannot go round in circles.
namespace berth::plan {

/// In the order of dealing.
enum class Round {
  /// What cannot be taken away.
  fixed,
  /// One slot for a pool that has nothing, and is owed a look or has waited too long.
  turn,
  guaranteed,
  /// By priority, and then by dominant share for each unit of weight.
  work,
  /// One slot each, to hear of jobs. The pool that has gone longest without comes first.
  open,
  spare,
};

struct Bid {
  const Contender* pool = nullptr;
  /// Pools in different zones do not compete, so a Budget has its weight in each.
  std::size_t zone = 0;
  /// A slot's share of the zone, by its dominant resource.
  double size = 1;
  /// False if no node could hold its slot, which would then be of no use for now.
  bool fits = true;
  /// Nor has a node come for it, so it has no rank, and all others get a first slot before it.
  bool is_in_vain = false;
  /// It has withdrawn its offer, and a poll still stands on that room.
  bool is_withdrawing = false;

  /// How far each round is to take it.
  int fixed = 0;
  int want = 0;
  int open = 0;
  int wish = 0;
  /// Its place in line for a turn, if it is owed one.
  std::optional<Time> turn_since;
  double served = 0;
};

/// `look_due` is when it is owed a look, if it cannot see its queue. `keeps_spare`: it is owed one at all times.
Bid bid_for(const Contender& pool, std::optional<Time> look_due, bool keeps_spare, Time now);
/// As if it had a queue without end.
Bid greedy_bid_for(const Contender& pool);

/// When a pool is next owed a look. With `lookers` such pools, each gets as much of `look_budget`.
Time next_look(const Contender& pool, double size, int lookers, Duration last_waste);
/// Whether its part of that budget pays for a slot at all times.
bool affords_spare(const Contender& pool, double size, int lookers);
/// Whether the pool depends on a free slot to hear of jobs.
bool is_looker(const Contender& pool);

class Hand {
 public:
  struct Step {
    /// The pool's slots after it.
    int slots = 0;
    /// Its place in the order, from 1.
    int rank = 0;
    Round round = Round::fixed;
  };

  void add(int count, int rank, Round round) { steps_.push_back({slots() + count, rank, round}); }
  [[nodiscard]] int slots() const { return steps_.empty() ? 0 : steps_.back().slots; }
  /// How many were dealt before that rank.
  [[nodiscard]] int slots_before(int rank) const;
  /// The step that dealt the pool's slot of that number, from 1. Null if none did.
  [[nodiscard]] const Step* step_of(int slot) const;

  /// Its Budget holds all that it was dealt, so what the pool lacks is a matter of turns within that.
  bool is_budget_served = false;

 private:
  std::vector<Step> steps_;
};

/// Takes room for that many slots of the bid with that index, or none and returns false.
using TakeRoom = std::function<bool(std::size_t bid, int slots)>;

/// A hand for each bid.
std::vector<Hand> deal(std::span<const Bid> bids, const TakeRoom& take_room);

/// How often `charge` fits in what `limit` names, up to `most`.
int copies_within(const model::Resources& charge, const model::Resources& limit, int most);

}  // namespace berth::plan
