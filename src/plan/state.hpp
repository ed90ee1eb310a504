#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <boost/unordered/unordered_node_map.hpp>

#include "model/jobs.hpp"
#include "model/pool_spec.hpp"
#include "model/shape.hpp"
#include "plan/actions.hpp"
#include "plan/ceiling/sizing.hpp"
#include "plan/jobs/acquisition.hpp"
#include "plan/jobs/polls.hpp"
#include "plan/jobs/probe.hpp"

// All that a decision about one pool may look at. None of it has to survive a restart.
namespace berth::plan {

/// Nodes and pods come through different watches, so what is known of one may be newer than of the other.
inline constexpr Duration node_cache_lag = 2s;

/// How far a runner is with its JIT config.
enum class Registration {
  none,
  /// An earlier attempt or process may have got it one.
  perhaps,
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

/// A pod as the cache last showed it, overlaid with the writes that it has not shown yet.
struct Tracked {
  model::Pod pod;
  /// False from the decision to create it until the cache shows it.
  bool seen = true;
  /// A write on it is under way, so no other is started.
  bool writing = false;
  /// Berth is deleting it, or has.
  bool leaving = false;
  /// After a failed write.
  Time retry_at;
  int failed_writes = 0;

  /// On Berth's own clock, so that skew between machines does not matter.
  Time since;
  /// When the API server said that it had created it.
  std::optional<Time> confirmed_at;
  std::optional<Time> unschedulable_since;
  std::optional<Time> bound_at;
  std::optional<Time> started_at;
  std::optional<Time> running_at;
  std::optional<Time> node_lost_at;
  /// Set while its node is not ready, and for a moment after: what became of the pod comes through another watch.
  std::optional<Time> node_doubted_until;
  /// Since when its node has said that something is wrong.
  std::optional<Time> troubled_since;

  /// For a placeholder that is bound: another of its shape could be bound there now.
  bool node_is_open = false;

  /// While it is pinned and not bound.
  HoldId hold = 0;
  /// Berth has nominated it to its node, which the cache shows by then.
  Time nominated_until;
  /// It carries on in room that was reserved or held for it.
  bool inherits = false;
  bool beacon = false;
  /// As in NewPod.
  Name replaces;
  std::vector<std::string> held_to;
  /// For a gated pod: where it is being sent.
  std::optional<Name> steered_to;
  bool steered = false;
  /// The last Mark, which stands whatever the cache says. On a job's own pod it does so only until the cache shows it,
  /// so that a protection which somebody removes is put back.
  std::optional<Mark> mark;

  // Runners only.
  Registration registration = Registration::none;
  /// GitHub is being asked to let it go, and may refuse.
  bool retiring = false;
  /// Retiring it has failed, perhaps only after its pod had gone.
  bool may_be_gone = false;
  /// Its hold becomes a vacancy, though it was never bound.
  bool keeps_room = false;
  /// Its job in words, once it has one.
  std::string job;
  std::optional<Time> job_done_at;
  JobResult job_result = JobResult::succeeded;
  /// Its workflow pod has come and gone.
  bool workflow_done = false;
  /// With code 0, and not because it was deleted.
  bool exited_cleanly = false;
  bool loss_reported = false;
  /// It belongs to an earlier scale set, so GitHub counts its job neither in the statistics nor against the offer.
  bool stray = false;

  /// Part of a job that runs and needs nothing, so that decisions only count it. In a two-pod job, `partner` is the
  /// other pod.
  bool steady = false;
  Tracked* partner = nullptr;

  [[nodiscard]] const Name& name() const { return pod.key.name; }
  /// Where it is, or is going.
  [[nodiscard]] const Name& place() const { return pod.node.empty() ? pod.pinned_to : pod.node; }
  [[nodiscard]] PodRef ref() const { return {pod.key, pod.uid, pod.pool}; }
  [[nodiscard]] bool has_died() const { return node_lost_at || loss_reported; }
  [[nodiscard]] bool registered() const { return registration == Registration::done; }
  [[nodiscard]] bool ended() const { return pod.finished() || pod.exit_code.has_value(); }
  [[nodiscard]] bool alive() const { return !leaving && !pod.terminating && !ended(); }
  /// A runner that has a job, or could take one.
  [[nodiscard]] bool serving() const { return pod.role == model::Role::runner && alive() && !job_done_at; }
  /// An unclaimed placeholder that is looking for a node, whose successor would carry on its wait.
  [[nodiscard]] bool seeks_room() const { return is_placeholder(pod.role) && place().empty() && pod.runner.empty(); }
  [[nodiscard]] Time waiting_since() const { return since - pod.waited; }
  [[nodiscard]] bool awaits_steering() const { return pod.gated && !steered_to; }

  /// The runner has outlived a cancelled job, and has been given another.
  void forget_job() {
    job.clear();
    job_done_at.reset();
    job_result = JobResult::succeeded;
    workflow_done = false;
  }
};

/// The room of a job's pods that have ended, held for a successor.
struct Vacancy {
  struct Part {
    model::Role role = model::Role::runner;
    Name node;
    HoldId hold = 0;
  };

  Name shape;
  /// What the job's workflow pod is called, if it has one.
  Name workflow_pod;
  std::vector<Part> parts;
  Time since;
};

/// A job that GitHub may still count although its runner has ended. It needs no new runner.
struct Unreported {
  /// GitHub had said that it started, so it is among the running ones.
  bool started = false;
  Time until;
};

/// Slow start for creating pods: one write, then one more for each that succeeds. With 64 at most, a burst of 1,000
/// takes 21 round trips instead of 16, and a server that refuses everything costs one call instead of 64.
struct Window {
  static constexpr int widest = 64;

  int size = 1;
  int in_flight = 0;

  [[nodiscard]] int free() const { return size - in_flight; }
};

/// Something that keeps failing, and when to try it again.
struct Setback {
  int count = 0;
  Time at;
  Time retry_at;
  std::string reason;
  std::string message;
};

/// After this many failures in a row to start a runner, a pool takes no more jobs until a trial runner stays up.
inline constexpr int failures_to_stop_offering = 3;

/// What the operator has made of a pool's object.
struct Settings {
  std::shared_ptr<const model::PoolSpec> spec;
  /// The shapes that pods can be built for, the current one among them once the template has been accepted.
  std::map<Name, model::SlotShape> shapes;
  Name shape;
  /// It ends in a dash and the scale set's ID.
  Name revision;
  /// The pool is to take no more jobs: it is being deleted, or something is wrong with it.
  bool closed = false;
  /// It is being deleted, and GitHub cannot be asked any more.
  bool without_github = false;

  /// The shape of that ID if it is still known, else the current one. Null while there is none.
  [[nodiscard]] const model::SlotShape* shape_or_current(const Name& id) const {
    auto found = shapes.find(id);
    if (found == shapes.end()) found = shapes.find(shape);
    return found == shapes.end() ? nullptr : &found->second;
  }
};

/// Jobs that a webhook or a feed reports as queued.
struct Demand {
  int queued = 0;
  /// Slots to keep at least, while the feed fails.
  int fallback = 0;

  bool operator==(const Demand&) const = default;
};

/// A pool that has jobs waiting and cannot get room for them.
struct Hunger {
  /// Since when it has been short of room, and since when it has also started no job. The latter is its place in line.
  Time short_since;
  Time since;
  model::Role role = model::Role::runner_placeholder;

  bool operator==(const Hunger&) const = default;
};

/// What one decision hands to the next.
struct Memory {
  Probe probe;
  /// The jobs that were counted as taken.
  int jobs = 0;
  std::optional<Time> offer_unused_since;
  /// The most slots wanted lately, which stay warm for the shrink delay.
  std::optional<int> peak;
  std::optional<Time> below_peak_since;
  /// The refill rate's token bucket, as the time at which it is full again.
  std::chrono::sys_time<std::chrono::microseconds> refills_paid_at;
  std::optional<Time> idle_surplus_since;
  std::optional<Time> busy_surplus_since;
  std::optional<Hunger> hunger;
  /// The pool that this one has given up room for.
  std::optional<model::Key> yielded_to;
  /// The waits of Pending placeholders that have gone, for their replacements.
  std::multiset<std::pair<model::Role, Time>> unserved_waits;
  /// After giving way, or the next placeholder would land in the same room at once.
  Time next_refill_at;
  /// For free room on fixed nodes.
  Time next_look_at;
  std::uint64_t names_used = 0;
};

/// Where measured memory use has put the ceiling.
struct Autoscaled {
  int slots = 0;
  int calm_readings = 0;
  std::string why = "memory use has not been read yet";
  /// The metrics API did not answer.
  bool blind = false;
};

/// What some pods ask for, in all.
struct PodSums {
  int pods = 0;
  model::Resources requests;
  model::Resources limits;
};

struct PoolState {
  model::Key key;
  Settings settings;
  Ceiling sized;
  Autoscaled autoscaled;
  boost::unordered_node_map<Name, Tracked> pods;
  /// Those of them that are not steady, by name, and the sums of the others.
  std::vector<const Tracked*> active;
  PodSums steady_runners;
  PodSums steady_workflows;
  /// By the name of the runner whose job it was.
  std::map<Name, Vacancy> vacancies;

  /// Placeholders that a hand-over has preempted, to be made again in their room. They have no names yet.
  std::vector<NewPod> displaced;

  /// Unset without a session.
  std::optional<model::Statistics> statistics;
  /// As the last message had them, before any correction.
  std::optional<model::Statistics> heard;
  /// Since when some assigned job has always been without a runner.
  std::optional<Time> jobs_waiting_since;
  /// By the name of the runner that has ended.
  std::map<Name, Unreported> unreported;
  /// Jobs that GitHub has made available, oldest first.
  std::vector<std::int64_t> available;
  Acquisition acquisition;
  /// The statistics are those that the session began with.
  bool is_new_session = false;
  /// Set while the count of jobs has fallen further than events explain, or below what GitHub said.
  Time fall_doubted_until;
  Polls polls;
  Demand demand;

  Window runner_window;
  Window placeholder_window;
  Setback starts;
  Setback reservations;
  /// Why the last JIT config could not be had.
  std::string registration_problem;
  Memory memory;

  [[nodiscard]] const Tracked* pod(const Name& name) const {
    const auto found = name.empty() ? pods.end() : pods.find(name);
    return found == pods.end() ? nullptr : &found->second;
  }
  [[nodiscard]] std::vector<const Tracked*> pods_by_name() const;
};

}  // namespace berth::plan
