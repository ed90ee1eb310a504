#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include <boost/unordered/unordered_node_map.hpp>

#include "model/jobs.hpp"
#include "model/pool_spec.hpp"
#include "model/quota.hpp"
#include "plan/book/slot.hpp"
#include "plan/book/suspects.hpp"
#include "plan/ceiling/sizing.hpp"
#include "plan/jobs/acquisition.hpp"
#include "plan/jobs/polls.hpp"
#include "plan/jobs/probe.hpp"
#include "plan/sharing/claim.hpp"
#include "plan/timing.hpp"

// All that a decision about one pool may look at. None of it has to survive a restart.
namespace berth::plan {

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
  Failure last;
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
  /// Its only source cannot be read, so the pool probes.
  bool is_unknown = false;

  bool operator==(const Demand&) const = default;
};

/// What one decision hands to the next.
struct Memory {
  Probe probe;
  /// The jobs that GitHub counted as taken, as far as that was credible.
  int jobs = 0;
  std::optional<Time> offer_unused_since;
  /// The most slots wanted lately, which stay warm for the shrink delay.
  std::optional<Peak> warm;
  /// The refill rate's token bucket, as the time at which it is full again.
  std::chrono::sys_time<std::chrono::microseconds> refills_paid_at;
  std::optional<Time> idle_surplus_since;
  std::optional<Time> busy_surplus_since;
  std::optional<Time> overdrawn_since;
  /// The idle runners whose hooks an overdrawn quota would still serve.
  std::optional<int> most_idle;
  /// What a WorkerPool's Deployment is asked for. The quotas are committed to all of them.
  std::optional<int> replicas;
  Suspects suspects;
  Claim claim;
  Served served;
  /// The waits of Pending placeholders that have gone, for their replacements.
  std::multiset<std::pair<model::Role, Time>> unserved_waits;
  /// After giving way, or the next placeholder would land in the same room at once.
  Time next_refill_at;
  /// For free room on better nodes.
  Time next_look_at;
  /// In a row. Some rule that the ledger does not know may keep the pool's pods apart.
  int failed_moves = 0;
  /// After the scheduler has turned down a placeholder for which fixed nodes had room by the ledger.
  Time fixed_room_doubted_until;
  /// Nodes that could go if the pool's idle room went to others.
  std::vector<Name> needless_nodes;
  Time next_gathering_at;
  std::uint64_t names_used = 0;
};

/// Where measured memory use has put the ceiling.
struct Autoscaled {
  enum class Trend { unread, pod_unschedulable, use_unknown, node_pressed, no_headroom, steady, rising };

  int slots = 0;
  int calm_readings = 0;
  Trend trend = Trend::unread;
  /// The pressed node, or why use is unknown.
  std::string detail;
  /// The metrics API did not answer.
  bool blind = false;
};

/// What pools take of a quota.
struct QuotaUse {
  /// For the pods that the API server has counted.
  model::Resources charged;
  /// For their pods, their promises and their workflow pods' headroom.
  model::Resources committed;
  /// For pods that are not among those: placeholders that are being deleted, and any that has only just gone.
  model::Resources leaving;
  /// Pods that a hook may create at any moment.
  int awaited = 0;
  /// The part of `committed` that is for workers.
  model::Resources workers;
  /// For the workers that a Deployment makes while those that they replace are still charged.
  model::Resources replacements;
  /// One slot of each pool that has hooks. A paused one counts too, since workers never give quota back.
  model::Resources hook_slots;
};

struct PoolState {
  model::Key key;
  Settings settings;
  Ceiling sized;
  Autoscaled autoscaled;
  boost::unordered_node_map<Name, Tracked> pods;
  boost::unordered_node_map<Name, Slot> slots;
  /// Those of them that are not steady, by ID, and what the others come to.
  std::vector<const Slot*> active;
  int steady_jobs = 0;
  QuotaUse steady_use;
  /// The namespace's, without their amounts.
  std::vector<model::Quota> quotas;
  /// What pods that have just gone took of them, and by when that is given back.
  std::vector<std::pair<Time, model::Resources>> refunds;

  /// Unset without a session.
  std::optional<model::Statistics> statistics;
  /// As the last message had them, before any correction.
  std::optional<model::Statistics> heard;
  /// Jobs that messages have named as assigned, while their statistics only repeated the last.
  int unconfirmed_jobs = 0;
  /// The last message's events do not agree with its statistics, so the counts are a guess.
  bool are_statistics_inferred = false;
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
  Grant grant;

  Window runner_window;
  Window placeholder_window;
  Setback starts;
  Setback reservations;
  /// The scheduler turned down the last placeholder that looked for room, so the next will take any that it sees.
  bool is_room_scarce = true;
  /// Why the last JIT config could not be had.
  std::string registration_problem;
  Memory memory;

  [[nodiscard]] const Tracked* pod(const Name& name) const {
    const auto found = name.empty() ? pods.end() : pods.find(name);
    return found == pods.end() ? nullptr : &found->second;
  }
  [[nodiscard]] bool has_source() const { return settings.spec->demand.has_source() && !demand.is_unknown; }
  [[nodiscard]] std::vector<const Tracked*> pods_by_name() const;
  [[nodiscard]] std::vector<const Slot*> slots_by_id() const;
};

inline auto pods_of(const std::vector<const Slot*>& slots) {
  return slots | std::views::transform([](const Slot* slot) -> const auto& { return slot->pods; }) | std::views::join |
         std::views::transform([](const Tracked* tracked) -> const Tracked& { return *tracked; });
}

/// The side of a slot that a pod of this role belongs to.
inline const model::PodShape& side_of(const model::SlotShape& shape, model::Role role) {
  return is_runner_side(role) ? shape.runner : shape.workflow;
}

inline int count_of(const auto& range) {
  return static_cast<int>(range.size());
}

int count_of(auto&& range, auto is_counted) {
  return static_cast<int>(std::ranges::count_if(range, is_counted));
}

}  // namespace berth::plan
