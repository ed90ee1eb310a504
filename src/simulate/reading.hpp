#pragma once

// What was measured of a replay or of one leg of it, as sums that can be added to another leg's.

#include <map>
#include <span>
#include <vector>

#include "simulate/replay.hpp"

namespace berth::simulate {

/// What a moment hands on to the time after it.
struct Snapshot {
  /// By route, the jobs that have waited for longer than it takes to add a node.
  std::vector<int> backlogs;
  /// By group.
  std::vector<int> nodes;
};

struct Reading {
  struct OfPool {
    /// Its counts of jobs, and its unused room.
    Tally tally;
    std::vector<Duration> waits;
    /// By supply, the node-hours' worth that its pods took.
    std::map<std::size_t, double> shares;
  };

  Time from;
  Time to;
  std::vector<OfPool> pools;
  /// Without their cost.
  std::vector<GroupTally> groups;
  std::vector<Sample> samples;
  Snapshot at_start;
  Snapshot at_end;
};

inline constexpr std::size_t most_samples = 500;

/// Keeps the higher of each figure.
void raise(Sample& sample, const Sample& other);

/// Replays the workload for as long as it takes to measure those of its jobs.
Reading measure(const Scenario& given, const Workload& workload, JobRange own, const ReplayOptions& options);

/// `legs` follow each other without a gap, and there is at least one.
Replay sum_up(const Scenario& scenario, std::span<const Reading> legs);

}  // namespace berth::simulate
