#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simulate/world.hpp"

namespace berth::test {

/// The room that each pool really has, from the model cluster alone: that of its bound pods, and what one of them has
/// left or is pinned to, for as long as a successor could be bound there. The model's nodes are short only of CPU.
class RoomCensus : public simulate::Watcher {
 public:
  /// A job's room may be on offer for as long as a poll lasts.
  static constexpr Duration poll_life = 100s;
  /// How long a swap's writes, with their retries, may leave a placeholder's room open.
  static constexpr Duration swap_time = 15s;

  /// A pod's room that a fault has taken.
  struct Loss {
    Time at;
    std::size_t pool = 0;
    /// Empty if it is not known.
    Name slot;
    /// These are set for room between two pods.
    int part = 0;
    Name node;
  };
  /// A placeholder that Berth deleted or let expire, and that got no successor.
  struct Release {
    std::size_t pool = 0;
    Name pod;
    /// The jobs that were then taken or on offer, and had no room.
    int shortfall = 0;
  };

  explicit RoomCensus(simulate::World* world) : world_(world) { world->cluster.watch(this); }

  void pod_changed(const simulate::Pod& pod, Change change) override;
  void node_changed(const simulate::Node& node, Change change) override;
  /// No operator can act until then. What is left meanwhile stays its pool's for that much longer.
  void note_absence(Time until);
  /// The same, and what the operator knew is gone.
  void note_crash(Time until);
  /// Takes in the changes since the last call. True if there were any.
  bool update();

  /// In jobs.
  [[nodiscard]] int room_of(std::size_t pool) const { return now_.at(pool).jobs; }
  /// As it looks to somebody who has not heard of the nodes that were closed since then.
  [[nodiscard]] int apparent_room_of(std::size_t pool, Time since) const;
  /// Without the placeholders that sit in another slot's room, and the room that those have left.
  int sure_room_of(std::size_t pool);
  /// To be asked at every step, with the jobs that the pool is short of. The deletions that make way for a successor
  /// cannot be seen until they land, so this is true while as many vacancies may yet come good, within a swap's time.
  bool may_have_room(std::size_t pool, int shortfall);
  [[nodiscard]] int losses_of(std::size_t pool, Time since) const;
  /// Its runners from whose slots a fault has taken room that they have yet to get back.
  [[nodiscard]] int injured_in(std::size_t pool) const;
  /// Whether a fault has taken the room between two steps of that runner's job.
  [[nodiscard]] bool has_lost_step_room(const Name& runner) const;
  /// Its slots' parts, with their nodes.
  [[nodiscard]] std::set<std::string> places_of(std::size_t pool) const;
  /// False if the victim had got into the preemptor's room.
  [[nodiscard]] bool was_bystander(const simulate::Pod& victim, const simulate::Pod& preemptor) const;
  /// The CPU that the pod's slot has for it on the node that it is pinned to.
  [[nodiscard]] model::Milli room_for(const simulate::Pod& pod) const;

  /// Asked when Berth has deleted a placeholder: how many jobs the pool is short of with this much room.
  std::function<int(std::size_t pool, int room)> shortfall_with;
  /// For a runner or another pod of the pool's current template.
  std::function<model::Milli(std::size_t pool, bool for_runner)> needed_cpu;
  std::vector<Release> take_releases() { return std::exchange(releases_, {}); }

 private:
  /// One part of one slot.
  struct Place {
    std::size_t pool = 0;
    Name slot;
    /// As in plan::Slot.
    int part = 0;

    [[nodiscard]] bool is_for_runner() const { return part == 0; }
    auto operator<=>(const Place&) const = default;
  };
  /// While a slot moves, it has a place on two nodes.
  using Spot = std::pair<Place, Name>;
  struct Vacancy {
    model::Milli cpu = 0;
    Time since;
    Time until;
    /// Set if Berth deleted a placeholder there. The shortfall is known once the step has ended.
    std::optional<Release> release;
    /// No operator could act on it for a time, and it is still there.
    bool is_unwatched = false;
    bool was_preempted = false;
    /// The placeholder that left it sat in another slot's room.
    bool was_squatted = false;
    /// Its pod had a successor elsewhere.
    bool was_replaced = false;
    /// A successor was on its way as the pod there left, so any other pod of that part has other room.
    bool has_lost_tenant = false;
    /// Its node has had a fault, so Berth may count on it or may have given it up.
    bool is_doubtful = false;
    bool is_lost = false;
    /// Only a fault that lasts excuses a second loss.
    bool was_excused = false;
  };
  /// A shortfall that only successors can disprove.
  struct Doubt {
    Time until;
    /// In jobs: now, and at most.
    int shortfall = 0;
    int lacking = 0;
    /// The vacancies that were blocked meanwhile, and how many more have since got their pod or their room.
    std::set<Spot> open;
    int kept = 0;
  };
  struct EndingWorker {
    Time counted_until = Time::max();
    bool is_replaced = false;
  };
  struct Count {
    int jobs = 0;
    std::set<Spot> spots;
    /// Vacancies that would count if a successor fitted there now.
    std::vector<Spot> blocked;
    /// Room for runners, and for other pods.
    std::array<int, 2> sides{};
    /// Whether each has a pod that stays. A second one is other room, whose label is about to change.
    std::map<Place, bool> places;

    void add(const Place& place, const Name& node, bool is_single);
  };
  struct Options {
    /// The slot whose deleted placeholders are not to count.
    const Place* without = nullptr;
    Time blind_since = Time::max();
    /// Placeholders count from when they are bound.
    bool with_starting = false;
    bool only_sure = false;
    /// Blocked vacancies count too.
    bool is_hopeful = false;
  };

  static bool is_successor(const simulate::Pod& pod);
  [[nodiscard]] Place place_of(const simulate::Pod& pod) const;
  [[nodiscard]] int parts_of(std::size_t pool) const { return world_->scenario->pools[pool].shape.workflow_pods + 1; }
  /// Somebody else's pod, or one of Berth's that goes wherever any ordinary pod would.
  [[nodiscard]] bool is_stranger(const simulate::Pod& pod) const;
  [[nodiscard]] bool shows_intrusion(const simulate::Pod& pod, Change change) const;
  /// A runner's pod tells a new process where its slot has room.
  [[nodiscard]] bool is_on_record(const Name& slot) const;
  /// A worker has been made while the one that it replaces is still counted.
  [[nodiscard]] bool is_quota_overdrawn() const;
  [[nodiscard]] bool is_kept_by_finished_runner(const Name& slot) const;
  [[nodiscard]] bool has_expired_unwatched(const simulate::Pod& pod) const;
  void note_runner(const simulate::Pod& runner, Change change);
  void note_worker(const simulate::Pod& worker, Change change);
  void note_intrusion(const Name& node);
  void note_aim(const simulate::Pod& pod, const Place& place);
  void note_binding(const simulate::Pod& pod, const Place& place);
  void note_label(const simulate::Pod& pod, const Place& place);
  void note_displacement(const simulate::Pod& pod);
  void note_departure(const simulate::Pod& pod);
  void note_loss(const Place& place);
  /// Room between two pods is one loss, however often it comes and goes.
  void note_loss(const Spot& spot);
  /// Whether a fault has taken a part of the same slot.
  [[nodiscard]] bool has_lost(const Place& place, Time since) const;
  void expire();
  void doubt_vacancies();
  void lose_unrecorded_room();
  void heal();
  [[nodiscard]] bool is_open(const simulate::Node& node, bool for_job, const Options& options) const;
  [[nodiscard]] bool holds_room(const simulate::Pod& pod, const Options& options) const;
  [[nodiscard]] bool fits(const Spot& spot, const Vacancy& vacancy, const Options& options) const;
  [[nodiscard]] bool squats(const simulate::Pod& pod) const;
  [[nodiscard]] bool stays_in(const simulate::Pod& pod, const Place& place) const;
  static bool is_left_out(const Place& place, const Vacancy& vacancy, const Options& options);
  void add_pods(Count& count, std::size_t pool, const Options& options) const;
  [[nodiscard]] Count count(std::size_t pool, const Options& options) const;
  [[nodiscard]] bool is_faulty(const Name& node) const;

  simulate::World* world_;
  std::map<Name, Name> slots_of_runners_;
  /// By runner.
  std::map<Name, Time> steps_ended_at_;
  /// With those that a successor is on its way to.
  std::map<Spot, Vacancy> vacancies_;
  std::map<simulate::PodId, Spot> aims_;
  /// Of placeholders that have been bound.
  std::map<simulate::PodId, Place> labels_;
  /// Pods that were bound where their slot had a vacancy.
  std::set<simulate::PodId> heirs_;
  /// Pods whose successors have been bound, or whose twins on other nodes have started.
  std::set<simulate::PodId> replaced_;
  /// The pods that there are, by slot.
  std::multimap<Name, const simulate::Pod*> runners_;
  /// By slot, with its pool.
  std::map<Name, std::size_t> injured_;
  /// Pods of such slots that were let go with no room.
  std::set<simulate::PodId> homeless_;
  std::map<simulate::PodId, EndingWorker> ending_workers_;
  /// Placeholders that were made to move a slot, with that slot.
  std::set<std::pair<simulate::PodId, Name>> twins_;
  std::vector<Count> now_ = std::vector<Count>(world_->scenario->pools.size());
  std::vector<bool> is_outdated_ = std::vector<bool>(now_.size());
  std::vector<std::optional<int>> sure_room_ = std::vector<std::optional<int>>(now_.size());
  /// By pool.
  std::map<std::size_t, Doubt> doubts_;
  std::vector<Loss> losses_;
  std::vector<Release> releases_;
  std::vector<Spot> unjudged_;
  /// By node: until when a loss there is a fault's doing, and when it was last closed.
  std::map<Name, Time> faulty_until_;
  std::map<Name, Time> closed_at_;
  /// By node: when an operator could first see the last stranger there.
  std::map<Name, Time> intruded_at_;
  std::set<const simulate::Node*> relabelled_;
  Time absent_until_;
  Time dead_until_;
  Time next_expiry_ = Time::max();
};

}  // namespace berth::test
