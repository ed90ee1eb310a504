#include "dashboard/history.hpp"

#include <algorithm>
#include <optional>

namespace berth::dashboard {

void History::record(const Sample& sample, Time now) {
  if (!points_.front().empty() && points_.front().back().last == sample) return;
  for (std::size_t range = 0; range < ranges.size(); ++range) {
    std::vector<Point>& points = points_[range];
    const std::int64_t step = now.time_since_epoch() / ranges[range].step;
    if (points.empty() || points.back().step < step)
      points.push_back({.step = step, .peak = points.empty() ? sample : points.back().last});
    Point& point = points.back();
    point.last = sample;
    std::ranges::transform(point.peak, sample, point.peak.begin(), std::ranges::max);
    // The last point before the range stays: it says where the line starts.
    const auto inside = std::ranges::upper_bound(points, step - ranges[range].steps, {}, &Point::step);
    if (inside != points.begin()) points.erase(points.begin(), inside - 1);
  }
}

JsonArray History::points(std::size_t range, Time now) const {
  const int steps = ranges.at(range).steps;
  const std::int64_t first = (now.time_since_epoch() / ranges[range].step) - steps + 1;
  JsonArray shown;
  std::optional<Sample> drawn;
  const auto draw = [&](std::int64_t step, const Sample& sample) {
    if (step - first >= steps || drawn == sample) return;
    drawn = sample;
    shown.push_back({std::max<std::int64_t>(step - first, 0), sample[0], sample[1], sample[2], sample[3]});
  };
  const std::vector<Point>& points = points_[range];
  for (auto point = points.begin(); point != points.end(); ++point) {
    if (point->step >= first) draw(point->step, point->peak);
    const auto next = point + 1;
    if (next == points.end() || next->step > std::max(point->step + 1, first)) draw(point->step + 1, point->last);
  }
  return shown;
}

std::size_t History::size() const {
  std::size_t total = 0;
  for (const std::vector<Point>& points : points_) total += points.size();
  return total;
}

}  // namespace berth::dashboard
