#pragma once

#include <array>
#include <vector>

#include "base/json.hpp"
#include "base/time.hpp"

namespace berth::dashboard {

/// Queued, offered, reserved and running.
using Sample = std::array<std::int32_t, 4>;
/// For a queue that GitHub hides, and for the time between two processes.
inline constexpr std::int32_t unknown = -1;

struct Range {
  std::string_view name;
  Duration step;
  int steps = 0;
};

inline constexpr std::array<Range, 3> ranges{{{"5m", 2s, 150}, {"1h", 30s, 120}, {"24h", 10min, 144}}};

/// A pool's figures over time. It keeps only the steps in which they changed, so it needs no timer and an idle pool
/// costs one point a range. A step shows its peak, so that a short burst survives in the longer ranges.
class History {
 public:
  void record(const Sample& sample, Time now);

  /// [step, queued, offered, reserved, running] wherever a figure changes. Step 0 is the oldest, and `steps - 1` is
  /// now.
  [[nodiscard]] JsonArray points(std::size_t range, Time now) const;

  [[nodiscard]] std::size_t size() const;

  /// What follows is unknown to whoever restores it.
  [[nodiscard]] Json save(Time now) const;
  /// Puts it before what has been recorded since.
  void restore(JsonView saved);

 private:
  struct Point {
    std::int64_t step = 0;
    Sample peak{};
    Sample last{};
  };

  std::array<std::vector<Point>, ranges.size()> points_;
};

}  // namespace berth::dashboard
