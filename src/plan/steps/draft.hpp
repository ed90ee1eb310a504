#pragma once

#include <array>
#include <memory_resource>
#include <ranges>
#include <set>

#include "plan/ceiling/limits.hpp"
#include "plan/decide.hpp"

namespace berth::plan {

/// A plan being written. Its steps share it, so that no pod gets two actions. Private to decide().
class Draft {
 public:
  Draft(const PoolState& pool, const Surroundings& surroundings, Time time);

  const PoolState& state;
  const Surroundings& world;
  const Time now;
  const model::PoolSpec& spec;
  const Limits limits;
  /// Null while the pool has no accepted template.
  const model::SlotShape* const shape;
  Plan plan;
  std::vector<QuotaRoom> quotas;
  /// Placeholders that are being moved: each goes once its twin on another node is secured.
  std::set<Name> twinned;
  /// How many more launches slow start allows.
  int runner_launches;
  int placeholder_launches;

  /// The pods to look at, by name, and the jobs that are only counted. So a decision's cost does not grow with the
  /// jobs that are simply running.
  [[nodiscard]] auto pods() const {
    return (everyone_.empty() ? state.active : everyone_) |
           std::views::transform([](const Tracked* tracked) -> const Tracked& { return *tracked; });
  }
  [[nodiscard]] int steady_jobs() const { return everyone_.empty() ? state.steady_runners.pods : 0; }

  /// For the lists that the steps make, none of which outlives the draft.
  std::pmr::memory_resource* scratch() { return &scratch_; }

  /// Whether the time has come. If not, the pool is woken when it has.
  bool reached(Time time);
  /// Keeps a clock running while a condition holds, and tells when it has run for `patience`.
  bool has_lasted(std::optional<Time>& since, bool holds, Duration patience);

  bool is_nominated(const Tracked& tracked) {
    return !tracked.pod.nominated_to.empty() || !reached(tracked.nominated_until);
  }
  bool can_write(const Tracked& tracked);
  [[nodiscard]] bool has_action(const Tracked& tracked) const { return acted_on_.contains(tracked.pod.key); }
  void act(const Tracked& tracked, Action action);
  /// For an action that deletes the pod first.
  Removal remove(const Tracked& tracked, Why why);
  /// False if it has to wait for another write.
  bool release(const Tracked& tracked, Why why);
  /// The placeholders to delete so that the hold's room is free again.
  std::vector<Removal> intruders_of(HoldId hold);

  NewPod new_pod(model::Role role, const Name& shape_id);

  [[nodiscard]] const model::Node* node(const Name& name) const { return world.nodes->find(name); }
  [[nodiscard]] const Tracked* pod(const Name& name) const { return state.pod(name); }
  [[nodiscard]] const model::SlotShape* known_shape(const Name& id) const;
  /// The pod's own shape if that is still known, else the current one.
  [[nodiscard]] const model::SlotShape* shape_of(const Tracked& tracked) const;
  /// Whether a new pod of this role could be bound to the node.
  [[nodiscard]] bool is_open(const Name& node_name, const model::SlotShape* slot, model::Role role) const;
  [[nodiscard]] const model::PlacementSpec& placement(model::Role role) const;
  /// Whether the pod is on a burst node although its pool would rather use fixed ones.
  [[nodiscard]] bool has_overflowed(const Tracked& tracked) const {
    return is_overflow(tracked.pod.node, tracked.pod.role);
  }
  [[nodiscard]] bool is_overflow(const Name& node_name, model::Role role) const;
  /// Whether the room that is held there for the pod is still to be had.
  bool can_take(const Name& node_name, const Tracked& pod);
  /// Whether the room of those of the runner's hook pods that have ended is still there.
  bool keeps_vacated_room(const Tracked& runner);
  /// As in Surroundings. While it is true, the pool looks again now and then.
  bool is_overbooked(const Name& node_name, const model::Resources& of);
  /// The other pool's clearing that this pod stands in the way of, if any.
  [[nodiscard]] const Clearing* obstructed_by(const Tracked& tracked) const;

 private:
  std::array<std::byte, std::size_t{32} * 1024> first_scratch_;
  std::pmr::monotonic_buffer_resource scratch_{first_scratch_.data(), first_scratch_.size()};
  KeySet acted_on_;
  /// Filled only when even a steady job may matter.
  std::vector<const Tracked*> everyone_;
};

/// The side of a slot that a pod of this role belongs to.
const model::PodShape& side_of(const model::SlotShape& shape, model::Role role);

/// A pinned pod that the scheduler has turned down for this long will not get its room.
inline constexpr Duration bind_patience = 5s;

inline int count_of(const auto& range) {
  return static_cast<int>(range.size());
}

}  // namespace berth::plan
