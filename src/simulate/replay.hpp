#pragma once

// Runs a workload through a policy on the model cluster, and measures it from the first job's arrival to the end of
// the last job that runs.

#include <cstdint>
#include <functional>
#include <vector>

#include "simulate/scenario.hpp"

namespace berth::simulate {

enum class Policy {
  berth,
  /// A model of ARC: it offers the pool's ceiling whatever the room, and makes a pod for each job that it is given.
  fixed_maximum,
};

/// From being queued until the job's steps could begin, over the completed jobs, by nearest rank.
struct QueueTimes {
  Duration p50{};
  Duration p95{};
  Duration p99{};
  /// The 0th to the 100th percentile. Empty if no job completed.
  std::vector<Duration> percentiles;
};

struct Tally {
  std::int64_t total = 0;
  /// The others failed for want of room, or were queued for a day.
  std::int64_t completed = 0;
  /// Taken, and then at least once handed back or failed for want of room.
  std::int64_t stranded = 0;
  QueueTimes queue;
  /// A pool's part of a group or a fixed node goes by what its pods requested there, and for how long.
  double node_hours = 0;
  double cost = 0;
  /// Room that placeholders and runners without a job held.
  double unused_cpu_hours = 0;
};

struct GroupTally {
  double node_hours = 0;
  double cost = 0;
  int peak_nodes = 0;
};

/// The peaks of one stretch of time.
struct Sample {
  Time from;
  double waiting_jobs = 0;
  double running_jobs = 0;
  double unused_cpus = 0;
  double nodes = 0;
};

struct Replay {
  Time from;
  Time to;
  Tally all;
  /// In the scenario's order. A job counts for the pool that ran it, or else for its route's first.
  std::vector<Tally> pools;
  std::vector<GroupTally> groups;
  /// At most 500, evenly spaced.
  std::vector<Sample> samples;
};

struct ReplayOptions {
  Policy policy = Policy::berth;
  /// For pods' names and lifetimes.
  std::uint64_t seed = 1;
  /// Told now and then how many jobs have ended.
  std::function<void(std::int64_t)> on_progress;
};

/// The same arguments give the same result. It shares nothing, so several can run at once.
Replay replay(const Scenario& scenario, const Workload& workload, const ReplayOptions& options);

}  // namespace berth::simulate
