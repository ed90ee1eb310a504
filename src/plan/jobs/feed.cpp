#include "plan/jobs/feed.hpp"

#include <algorithm>
#include <cmath>

namespace berth::plan {
namespace {

/// Rounds up, but not for the dust that binary fractions leave.
int scaled(int count, double factor) {
  constexpr double most = 1e6;
  return static_cast<int>(std::clamp(std::ceil(count * factor - 1e-9), 0.0, most));
}

}  // namespace

int shard_of(const FeedReading& reading, const model::ShardSpec& shard, std::uint64_t rotation) {
  const int aged = std::clamp(reading.aged, 0, reading.queued);
  const int fresh = scaled(reading.queued - aged, shard.fresh_multiplier);
  const auto turn = static_cast<int>((shard.index + rotation % shard.count) % shard.count);
  return fresh / shard.count + (turn < fresh % shard.count ? 1 : 0) + scaled(aged, shard.aged_multiplier);
}

Demand feed_demand(const FeedState& state, const model::FeedSpec& feed, int spare, Time now) {
  Demand demand;
  if (state.queued && (!state.failing || now < state.read_at + feed_memory)) {
    demand.queued = std::max(0, *state.queued - state.started_since);
  }
  if (state.failing)
    demand.fallback = scaled(spare, std::max(1.0, feed.failure_multiplier)) + scaled(feed.failure_base, 1);
  return demand;
}

}  // namespace berth::plan
