#pragma once

#include <optional>

#include "plan/state.hpp"

namespace berth::plan {

/// A queue feed's answer for one pool's labels.
struct FeedReading {
  int queued = 0;
  /// Those of them that have waited beyond the shard's age threshold.
  int aged = 0;
};

/// This cluster's part of a queue. Fresh jobs are split, rounding up so that a lone job is somebody's, and `rotation`
/// (any number that all clusters agree on) picks who gets the remainder. Every cluster claims all aged jobs, which
/// covers for a cluster that is down.
int shard_of(const FeedReading& reading, const model::ShardSpec& shard, std::uint64_t rotation);

/// What is known of one pool's feed.
struct FeedState {
  /// The last good reading, after sharding, and when it came.
  std::optional<int> queued;
  Time read_at;
  /// Jobs that have started here since, which that reading still counts.
  int started_since = 0;
  bool failing = false;
};

/// How long a failing feed's last good reading stays in force.
inline constexpr Duration feed_memory = 10min;

Demand feed_demand(const FeedState& state, const model::FeedSpec& feed, int spare, Time now);

}  // namespace berth::plan
