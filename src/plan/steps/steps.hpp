#pragma once

#include <algorithm>
#include <memory_resource>

#include <boost/container/static_vector.hpp>

#include "plan/steps/draft.hpp"

// The steps of decide(), in order, and what each hands to the next.
namespace berth::plan {

/// It lies in a draft's scratch memory.
template <class Item>
using List = std::pmr::vector<Item>;

/// A stable sort. Most lists are so short that std::stable_sort would spend longer on getting its buffer.
template <class Item>
void put_in_order(List<Item>& items, auto rank) {
  if (items.size() > 32) {
    std::ranges::stable_sort(items, {}, rank);
    return;
  }
  for (auto next = items.begin(); next != items.end(); ++next) {
    if (next != items.begin() && rank(*next) < rank(next[-1]))
      std::rotate(std::ranges::upper_bound(items.begin(), next, rank(*next), {}, rank), next, next + 1);
  }
}

/// A runner that has a job or could take one.
struct Runner {
  const Tracked* tracked = nullptr;
  /// Each of its pods is bound, on its way to held room, or has a claimed placeholder.
  bool has_room = false;

  [[nodiscard]] bool busy() const { return !tracked->job.empty(); }
};

struct Crew {
  explicit Crew(Draft& draft) : runners(draft.scratch()), spent(draft.scratch()) {}

  List<Runner> runners;
  /// More runners, which are busy, have their room and need nothing.
  int steady = 0;
  /// Busy runners of an earlier scale set. Their jobs are among `jobs`, and no part of any offer.
  int strays = 0;
  /// Jobs that GitHub still counts, and that are taken for those of runners that have ended.
  int presumed_ended = 0;
  /// Jobs that have lost their node. GitHub counts them for a while yet, and they will never need room again.
  int lost = 0;
  /// Those, and the jobs whose runner has crashed. GitHub counts them against the offer for about ten minutes.
  int dead = 0;
  /// Jobs that GitHub has assigned and that still need or have a runner, and those of them that have not started.
  int jobs = 0;
  int waiting = 0;
  int desired = 0;
  /// Runners that have finished and will free their room in a moment.
  List<const Tracked*> spent;
  /// Runners launched by this plan.
  int launched = 0;
  /// A runner has failed to start, and the back-off for that has not begun yet.
  bool has_fresh_failure = false;
  /// Runners fail, and only a job can show whether the trial runner works.
  bool offers_trial_runner = false;

  [[nodiscard]] int size() const { return count_of(runners) + steady; }
  /// Runners that are desired and do not exist.
  [[nodiscard]] int missing() const { return std::max(0, desired - size() - launched); }
  [[nodiscard]] int jobs_without_runner() const { return std::max(0, jobs - size() - launched); }
};

/// runners.cpp: retires those that are finished, broken or not needed, and registers and protects the others.
Crew tend_runners(Draft& draft);

/// How far a placeholder has come, best first.
enum class Standing {
  secured,
  /// Not running yet, in room that its predecessor held.
  inheriting,
  /// Secured, on a node that is being cleared for another pool.
  yielding,
  bound,
  /// Bound in room that is held for another pod, so it will have to give way.
  intruding,
  unbound,
};

struct Placeholder {
  const Tracked* tracked = nullptr;
  /// The shape that it holds room for: the current one if it is large enough for that. Null if that is forgotten.
  const model::SlotShape* shape = nullptr;
  Standing standing = Standing::unbound;
  bool overflowed = false;

  [[nodiscard]] bool holds_room() const { return standing <= Standing::yielding; }
};

struct Inventory {
  explicit Inventory(Draft& draft) : unclaimed(draft.scratch()), claimed(draft.scratch()) {}

  List<Placeholder> unclaimed;
  /// By the name of their runner.
  std::pmr::multimap<Name, Placeholder> claimed;
  const Tracked* beacon = nullptr;
  /// Nodes on which a slot could not be completed.
  std::set<Name> given_up;
};

/// placeholders.cpp: releases those that are of no more use, and grades the others.
Inventory take_inventory(Draft& draft);

/// workflows.cpp: claims workflow room for each runner, and steers hook pods into it.
void tend_workflows(Draft& draft, Crew& crew, Inventory& inventory);

/// Unclaimed placeholders that make up room for one job, or part of it.
struct Slot {
  boost::container::static_vector<Placeholder, 3> parts;
  bool complete = false;
  /// That of its worst part.
  Standing standing = Standing::unbound;

  [[nodiscard]] bool holds_room() const { return complete && standing <= Standing::yielding; }
  [[nodiscard]] const model::SlotShape* shape() const { return parts.front().shape; }
};

struct Stock {
  explicit Stock(Draft& draft) : slots(draft.scratch()), outgoing(draft.scratch()), partial(draft.scratch()) {}

  /// Of the current shape and holding room.
  List<Slot> slots;
  /// Holding room, but outdated or yielding: no longer offered, and kept only for jobs that may still come.
  List<Slot> outgoing;
  /// Not holding room yet, furthest on first.
  List<Slot> partial;
  /// Slots that this plan is making in vacancies, and vacancies that it leaves held.
  int refilled = 0;
  int vacancies = 0;
  /// Of those vacancies, the ones whose job GitHub is about to report as complete.
  int settling = 0;
};

/// slots.cpp: pairs placeholders into slots.
Stock form_slots(Draft& draft, Inventory& inventory);

/// handover.cpp: launches runners into slots and vacancies, and decides which vacancies stay held.
void hand_over(Draft& draft, Crew& crew, Stock& stock, const Inventory& inventory);

/// How many unclaimed slots the pool should have.
struct Target {
  /// For jobs that are taken, and idle runners that are due. No cap or pause applies to these.
  int owed = 0;
  /// Ahead of that, within the caps.
  int ahead = 0;
  /// Secured slots up to this number stay warm, for the shrink delay.
  int keep = 0;
  /// Runners whose room is not offered again, because their node is being cleared.
  int withheld = 0;

  [[nodiscard]] int wanted() const { return owed + ahead; }
};

/// demand.cpp
Target set_target(Draft& draft, const Crew& crew, const Stock& stock);

/// stock.cpp: shrinks and refills the stock to the target.
void balance_stock(Draft& draft, const Crew& crew, const Target& target, Stock& stock, const Inventory& inventory);

/// halves.cpp: trades placeholders that have no partner for one of the other kind.
void trade_halves(Draft& draft, const Stock& stock);

/// upkeep.cpp: renews placeholders before they end, and clears the way for pinned pods that the scheduler turned down.
bool is_due(Draft& draft, const Tracked& placeholder);
void renew(Draft& draft, const Placeholder& placeholder);
void make_way(Draft& draft);

/// hunger.cpp: notes that jobs cannot get room, and marks the node that is being cleared for them.
void tend_hunger(Draft& draft, const Crew& crew, const Stock& stock, const Inventory& inventory);

/// overflow.cpp: gives a new placeholder what is left of the scale-up delay.
void delay_overflow(Draft& draft, NewPod& pod);
/// Releases held placeholders whose delay is over, or that miss a node with room. The stock then replaces them.
void review_held(Draft& draft);
/// Cluster Autoscaler cannot move a pinned pod, so a slot on a nearly empty node moves instead of being renewed there.
void gather(Draft& draft, const Slot& slot);
/// The slot has just been secured on a burst node, and a fixed node has room for it.
bool is_about_to_move(Draft& draft, const Slot& slot);
/// Moves spare slots and idle runners off burst nodes, as far as fixed nodes have room.
void return_to_fixed_nodes(Draft& draft, const Crew& crew, const Target& target, const Stock& stock);

/// workers.cpp: for a WorkerPool, takes the place of the steps about runners.
Crew tend_workers(Draft& draft, Stock& stock);

/// Jobs and idle runners that hold room, counting those just launched.
int holders(const Crew& crew);

/// The room that the pool may not go below: what it has taken, and what a live offer stands on.
int committed_room(const Draft& draft, const Crew& crew);

/// Launches placeholders unless a quota, slow start or a back-off is in the way. The first such cause becomes the
/// pool's wait.
bool reserve(Draft& draft, NewPod pod);

}  // namespace berth::plan
