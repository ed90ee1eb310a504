#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "plan/actions.hpp"

namespace berth::plan {

struct Slot;

/// Berth's own writes on a pod, which the cache shows only later.
struct Writes {
  enum class Stage {
    none,
    /// No other is started meanwhile.
    under_way,
    /// That write shows it to the scheduler.
    ungating,
    /// GitHub is being asked to let the runner go, and may refuse.
    retiring,
    /// Berth is deleting it, or has.
    deleted,
  };

  Stage stage = Stage::none;
  /// In a row, and the stage of the last.
  int failures = 0;
  Stage failed = Stage::none;
  Time retry_at;
  /// Why Berth last tried to retire it.
  std::optional<Reason> retired_for;
  /// When the API server said that it had created it.
  std::optional<Time> created_at;
  /// The cache shows Berth's nomination by then.
  Time nominated_until;
  Name nominated_to;
  Time ungated_at;
  /// The last Mark, which stands whatever the cache says. On a job's own pod it does so only until the cache shows it,
  /// so that a protection which somebody removes is put back.
  std::shared_ptr<const Mark> mark;
  /// A Mark that named another slot has failed, perhaps only after it took effect.
  bool is_slot_in_doubt = false;
  /// The cache has shown one, so they are not refused, and it would show that a preemption has withdrawn one.
  bool shows_nominations = false;
};

/// How far a runner is with its JIT config.
enum class Registration {
  none,
  /// An earlier process may have got it one.
  perhaps,
  /// The last attempt has failed, perhaps only after it got one.
  failed,
  /// Retiring it has failed, perhaps only after its pod had gone. Nothing would remove a registration made now.
  unwanted,
  done,
  /// A runner that is not the pool's to remove has its name at GitHub, so it can never have one.
  name_taken,
};

enum class JobResult {
  succeeded,
  /// The runner's own end may explain it.
  failed,
  /// Or taken back before the runner had fetched it. Such a runner does not end, and may be given another job.
  canceled,
};

/// A runner's dealings with GitHub.
struct Work {
  struct End {
    Time at;
    JobResult result = JobResult::succeeded;
  };

  Registration registration = Registration::none;
  /// In words, once it has one.
  std::string job;
  /// GitHub has reported it.
  std::optional<End> end;
  /// With code 0, and not because it was deleted.
  bool exited_cleanly = false;
  bool loss_reported = false;
  /// It belongs to an earlier scale set, so GitHub counts its job neither in the statistics nor against the offer.
  bool stray = false;

  [[nodiscard]] bool ended_as(JobResult result) const { return end && end->result == result; }
  /// The runner has outlived a cancelled job, and has been given another.
  void forget_job() {
    job.clear();
    end.reset();
  }
};

/// When things happened to a pod, on Berth's own clock, so that skew between machines does not matter.
struct History {
  Time created;
  /// A list showed it on its way to its slot's room, and Berth may not have been there to clear the way.
  Time listed;
  std::optional<Time> turned_down;
  std::optional<Time> bound;
  std::optional<Time> started;
  std::optional<Time> running;
  std::optional<Time> ended;
  /// Since when its node has said that something is wrong.
  std::optional<Time> troubled;
  std::optional<Time> node_lost;
  /// Set while its node is not ready, and for a moment after: what became of the pod comes through another watch.
  std::optional<Time> node_doubted_until;
};

/// What a pod is in the ledger.
struct Footprint {
  enum class Kind {
    none,
    /// It is bound, and is not Berth's.
    foreign,
    taken,
    /// A placeholder that is being deleted, or a pod whose successor is bound. The scheduler still counts it.
    leaving,
    /// It would take any room that came free for a moment.
    rival,
    /// A successor with a job's priority that is with the scheduler. One that Berth has deleted may have preempted
    /// before that, which the cache has yet to show.
    preemptor,
  };

  Kind kind = Kind::none;
  /// For a pod that is not bound, the one that it is pinned to, if any.
  Name node;
  model::Resources amount;
  /// For a rival of Berth's own, these say which nodes suit it.
  Name shape;
  model::Role role = model::Role::foreign;
  /// As in model::Pod.
  bool comes_with_node = false;
  /// The amount includes the pods that a scout is split into, but the scheduler counts it as one.
  int unseen_pods = 0;

  [[nodiscard]] model::Resources visible_amount() const { return amount - model::pod_slots(unseen_pods); }
  auto operator<=>(const Footprint&) const = default;
};

/// The ledger's verdict on a placeholder that the scheduler has put on a node.
enum class Tenure {
  settled,
  /// It came while room was promised there. It fits beside that, but may be in the way by its ports or affinity.
  doubtful,
  /// It is in promised room, so it is not offered, and gives way when that room is needed.
  squatting,
  /// Its node has less than its pods take, as after a neighbour's resize, so no successor would fit.
  crowded_out,
};

/// A pod as the cache last showed it, overlaid with the writes that it has not shown yet.
struct Tracked {
  model::Pod pod;
  /// False from the decision to create it until the cache shows it.
  bool seen = true;
  Slot* slot = nullptr;
  /// An index into that slot's parts.
  std::size_t part = 0;
  Writes writes;
  History at;
  Footprint footprint;

  // Placeholders only.
  Tenure tenure = Tenure::settled;
  /// Once it is bound: another of its shape could be bound there now.
  bool node_is_open = false;
  /// As in NewPod.
  std::vector<std::string> held_to;

  // Runners only.
  Work work;

  [[nodiscard]] const Name& name() const { return pod.key.name; }
  /// Where it is, or is going.
  [[nodiscard]] const Name& place() const { return pod.node.empty() ? pod.pinned_to : pod.node; }
  [[nodiscard]] PodRef ref() const { return {pod.key, pod.uid, pod.pool}; }
  [[nodiscard]] bool is_placeholder() const { return model::is_placeholder(pod.role); }
  [[nodiscard]] bool leaving() const { return writes.stage == Writes::Stage::deleted; }
  [[nodiscard]] bool ended() const { return pod.finished() || pod.exit_code.has_value(); }
  [[nodiscard]] bool alive() const { return !leaving() && !pod.terminating && !ended(); }

  [[nodiscard]] bool is_hard_to_retire() const { return writes.failed == Writes::Stage::retiring; }
  [[nodiscard]] bool has_died() const { return at.node_lost || work.loss_reported; }
  /// A runner that has ended well, and whose pod is still there.
  [[nodiscard]] bool has_finished() const {
    return pod.role == model::Role::runner && work.exited_cleanly && !pod.terminating && !leaving();
  }
  /// A new process would take the room that this runner has left for its slot's.
  [[nodiscard]] bool records_room() const { return pod.finished() && !pod.terminating && !pod.has_given_up_room; }
  [[nodiscard]] bool registered() const { return work.registration == Registration::done; }
  [[nodiscard]] bool has_job() const { return !work.job.empty(); }
  /// A runner that has a job, or could take one.
  [[nodiscard]] bool serving() const { return pod.role == model::Role::runner && alive() && !work.end; }

  /// It was sent to room that its slot had already.
  [[nodiscard]] bool is_successor() const {
    using enum model::Purpose;
    return !pod.pinned_to.empty() && (!is_placeholder() || pod.purpose == succeed || pod.purpose == claim);
  }
  /// The scheduler would remove placeholders for it.
  [[nodiscard]] bool has_job_priority() const { return !is_placeholder() || pod.purpose == model::Purpose::claim; }
  /// An unclaimed placeholder that is looking for a node, whose replacement would carry on its wait.
  [[nodiscard]] bool seeks_room() const { return is_placeholder() && place().empty() && pod.runner.empty(); }
  /// It seeks room, and may not take all that there could be.
  [[nodiscard]] bool is_held_back() const { return (pod.held || pod.burst_only) && seeks_room(); }
  /// To the scheduler, unless it is still gated.
  [[nodiscard]] Time shown_at() const { return std::max({at.created, at.listed, writes.ungated_at}); }
  [[nodiscard]] Time waiting_since() const { return at.created - pod.waited; }
  /// A hook or a Deployment has made it, and Berth has yet to say where it goes.
  [[nodiscard]] bool awaits_steering() const {
    return pod.gated && !is_placeholder() && pod.role != model::Role::runner;
  }
};

}  // namespace berth::plan
