#pragma once

#include <algorithm>
#include <array>
#include <memory_resource>
#include <set>

#include <boost/unordered/unordered_flat_set.hpp>

#include "plan/ceiling/limits.hpp"
#include "plan/decide.hpp"
#include "plan/slot/state.hpp"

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

/// A pool's runners and the jobs that they are for.
struct Crew {
  /// Those that have a job or could take one.
  List<const Tracked*> runners;
  /// Those that try a shunned node. No job counts on them.
  List<const Tracked*> on_trial;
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
  /// Runners launched by this plan.
  int launched = 0;
  /// A runner has failed to start, and the back-off for that has not begun yet.
  bool has_fresh_failure = false;
  /// Runners fail, and only a job can show whether the trial runner works.
  bool offers_trial_runner = false;

  [[nodiscard]] int size() const { return count_of(runners) + steady; }
  [[nodiscard]] int members() const { return std::max(desired, size() + launched); }
  /// Runners that are desired and do not exist.
  [[nodiscard]] int missing() const { return std::max(0, desired - size() - launched); }
  [[nodiscard]] int jobs_without_runner() const { return std::max(0, jobs - size() - launched); }
};

/// How many slots without a runner the pool should have.
struct Target {
  /// For jobs that are taken, and idle runners that are due. No cap or pause applies to these.
  int owed = 0;
  /// Ahead of that, within the caps.
  int ahead = 0;
  /// Secured slots up to this number stay warm, for the shrink delay.
  int keep = 0;
  /// Runners, and spent slots, whose room is not offered again because it goes to another pool.
  int withheld = 0;
  int withheld_spent = 0;
  /// As in Claim. They are what the pool would have with no other in its way.
  int want = 0;
  int wish = 0;
  bool has_queue = false;
  /// No job's end would leave quota for another worker.
  bool has_most_workers = false;

  [[nodiscard]] int wanted() const { return owed + ahead; }
};

/// What a plan does on a node, which the ledger does not show yet.
struct NodeDraft {
  /// Room that it frees, less what it gives to successors.
  model::Resources freed;
  /// It nominates a pod of a job's priority there, or shows the scheduler one.
  bool nominates = false;
  bool ungates = false;
};

/// The nodes that a held placeholder is kept to.
struct Hosts {
  /// Their host names. Those with room come first.
  std::vector<std::string> names;
  std::size_t with_room = 0;
  /// How many more placeholders they have room for, and how many of those on fixed nodes.
  int slots = 0;
  int fixed_slots = 0;
  /// Even if placeholders are on their way there, since the scheduler may turn those down too.
  bool has_fixed_room = false;
};

/// A plan being written. Its steps share it, so that no pod gets two actions. Private to decide().
class Draft {
  std::array<std::byte, std::size_t{32} * 1024> first_scratch_;
  std::pmr::monotonic_buffer_resource scratch_{first_scratch_.data(), first_scratch_.size()};

 public:
  Draft(const PoolState& pool, const Surroundings& surroundings, Time time);

  const PoolState& state;
  const Surroundings& world;
  const Ledger& ledger;
  const Time now;
  const model::PoolSpec& spec;
  const Limits limits;
  /// Null while the pool has no accepted template.
  const model::SlotShape* const shape;
  Plan plan;

  Crew crew{.runners = List<const Tracked*>(scratch()), .on_trial = List<const Tracked*>(scratch())};
  /// The runners that have to go, and why.
  std::pmr::map<const Tracked*, Reason> doomed{scratch()};
  /// Best first.
  List<SlotView> slots{scratch()};
  Stock stock;
  Target target;
  /// They are Pending on nodes that are being cleared for the pool, and are in no slot of the stock.
  List<const Tracked*> beacons{scratch()};
  /// The placeholders that mark nodes as of no use.
  List<const Tracked*> sentries{scratch()};
  /// The node that a volume keeps all runners to, if there is one.
  Name home;
  /// Some placeholder is being moved.
  bool has_moves = false;
  /// The limits count a runner on trial only from the next decision, so each starts one at most.
  bool tries_runner = false;
  std::pmr::map<Name, NodeDraft> nodes{scratch()};
  /// Once they have been needed.
  std::map<model::Role, Hosts> hosts;
  std::vector<QuotaRoom> quotas;
  /// What one of them lacked for a placeholder.
  std::optional<QuotaShortage> quota_shortage;
  /// How many more launches slow start allows.
  int runner_launches;
  int placeholder_launches;
  /// How many more runners GitHub's limit allows.
  int registrations;

  /// The slots to look at, and the jobs that are only counted. So a decision's cost does not grow with the jobs that
  /// are simply running.
  [[nodiscard]] const std::vector<const Slot*>& active() const { return everyone_.empty() ? state.active : everyone_; }
  [[nodiscard]] auto pods() const { return pods_of(active()); }
  [[nodiscard]] int steady_jobs() const { return everyone_.empty() ? state.steady_jobs : 0; }

  /// The jobs that the pool may offer or keep runners for. A runner on trial takes one more whatever the offer.
  [[nodiscard]] int allowed() const { return std::max(0, limits.allowed - count_of(crew.on_trial)); }

  /// For the lists that the steps make, none of which outlives the draft.
  std::pmr::memory_resource* scratch() { return &scratch_; }

  /// Whether the time has come. If not, the pool is woken when it has.
  bool reached(Time time);
  /// Keeps a clock running while a condition holds, and tells when it has run for `patience`.
  bool has_lasted(std::optional<Time>& since, bool holds, Duration patience);

  bool is_nominated(const Tracked& tracked, const Name& node) {
    if (tracked.pod.gated && tracked.writes.nominated_to == node && !tracked.writes.shows_nominations) return true;
    return tracked.pod.nominated_to == node || !reached(tracked.writes.nominated_until);
  }
  bool can_write(const Tracked& tracked);
  [[nodiscard]] bool has_action(const Tracked& tracked) const { return acted_on_.contains(&tracked); }
  void act(const Tracked& tracked, Action action);
  /// For an action that deletes the pod.
  Removal remove(const Tracked& tracked, Why why);
  /// False if it has to wait for another write.
  bool release(const Tracked& tracked, Why why);
  void drop_promise(const Slot& slot, std::size_t part) { plan.dropped_promises.emplace_back(slot.id, part); }

  /// A pod for that part of the slot. An empty ID makes it the first of a new slot.
  NewPod new_pod(model::Role role, const Name& slot, std::size_t part, const Name& shape_id);
  /// One that has yet to find its room.
  NewPod new_placeholder(const Name& slot, std::size_t part, const Name& shape_id);

  [[nodiscard]] const model::Node* node(const Name& name) const { return ledger.nodes.find(name); }
  [[nodiscard]] const Tracked* pod(const Name& name) const { return state.pod(name); }
  [[nodiscard]] const model::SlotShape* known_shape(const Name& id) const;
  /// The pod's own shape if that is still known, else the current one.
  [[nodiscard]] const model::SlotShape* shape_of(const Tracked& tracked) const;
  [[nodiscard]] bool shuns(const Name& node_name) const { return std::ranges::contains(plan.shunned, node_name); }
  /// Whether a new pod of this role could be bound to the node.
  [[nodiscard]] bool is_open(const Name& node_name, const model::SlotShape* slot, model::Role role) const;
  /// Whether such a placeholder has the class that keeps ordinary pods out.
  [[nodiscard]] bool is_protected(model::Role role) const;
  /// The scheduler would give a protected one the room of any swap of a lower priority, nominated or not.
  [[nodiscard]] bool seeks_with_default_class(model::Role role) const {
    return world.has_default_class && is_protected(role);
  }
  [[nodiscard]] const model::PlacementSpec& placement(model::Role role) const;
  [[nodiscard]] std::span<const model::Node* const> open_nodes(model::Role role) const {
    return ledger.nodes.open_to(side_of(*shape, role));
  }
  /// Whether one of those could take a placeholder of the current shape, or in the one-node layout its whole job.
  [[nodiscard]] bool could_reserve_on(const model::Node& host) const;
  /// Whether it is a burst node, and the pool would rather use fixed ones.
  [[nodiscard]] bool is_overflow(const Name& node_name, model::Role role) const;
  /// Whether idle room should leave the node.
  [[nodiscard]] bool should_leave(const Name& node_name, model::Role role) const {
    return is_overflow(node_name, role) || std::ranges::contains(plan.memory.needless_nodes, node_name);
  }
  [[nodiscard]] bool is_misplaced(const Tracked& tracked) const {
    return should_leave(tracked.pod.node, tracked.pod.role);
  }
  void note_failed_move() {
    if (!is_backing_off_moves())
      plan.memory.next_look_at = now + move_back_off * (1 << std::min(plan.memory.failed_moves++, 4));
  }
  [[nodiscard]] bool is_backing_off_moves() const { return plan.memory.next_look_at > now + look_spacing; }
  /// Whether its room is to go to another pool.
  [[nodiscard]] bool yields(const Slot& slot) const { return state.grant.yield_of(slot.id) != nullptr; }

 private:
  template <class Item>
  using Set = boost::unordered::pmr::unordered_flat_set<Item>;

  Set<const Tracked*> acted_on_{scratch()};
  Set<Name> new_names_{scratch()};
  /// Filled only when even a steady job may matter.
  std::vector<const Slot*> everyone_;
};

/// The role of a placeholder in that part of a slot.
inline model::Role role_for(std::size_t part) {
  return part == Slot::for_runner ? model::Role::runner_placeholder : model::Role::workflow_placeholder;
}

/// A mark that changes nothing but the slot, to that of the books.
Mark mark_of(const Tracked& tracked);
Retire retirement(const Tracked& runner, Fate fate);

}  // namespace berth::plan
