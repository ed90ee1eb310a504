#pragma once

#include "plan/state.hpp"

namespace berth::plan {

/// A pool's limits at this moment, after pausing and schedules.
struct Limits {
  int ceiling = 0;
  /// That, within its part of the limits which it shares with other pools.
  int allowed = 0;
  int spare = 0;
  int min_runners = 0;
  int floor = 0;
};

Limits limits_at(const PoolState& state, Time wall_time);

struct Replicas {
  int count = 0;
  /// It would be more but for other pools.
  bool is_held_back = false;
};

/// What a WorkerPool's ceiling and share allow. Quotas may allow fewer.
Replicas replicas_of(const PoolState& state);

}  // namespace berth::plan
