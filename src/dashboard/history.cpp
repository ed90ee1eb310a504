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

Json History::save(Time now) const {
  History ended = *this;
  ended.record({unknown, unknown, unknown, unknown}, now);
  JsonObject saved;
  for (std::size_t range = 0; range < ranges.size(); ++range) {
    JsonArray& points = array_at(saved, ranges[range].name);
    for (const auto& [step, peak, last] : ended.points_[range])
      points.push_back({step, peak[0], peak[1], peak[2], peak[3], last[0], last[1], last[2], last[3]});
  }
  return saved;
}

void History::restore(JsonView saved) {
  for (std::size_t range = 0; range < ranges.size(); ++range) {
    std::vector<Point>& points = points_[range];
    std::vector<Point> earlier;
    for (const JsonView entry : saved[ranges[range].name].array()) {
      const JsonArray& numbers = entry.array();
      if (numbers.size() != 1 + (2 * Sample().size())) continue;
      Point point{.step = JsonView(numbers[0]).integer()};
      for (std::size_t figure = 0; figure < point.peak.size(); ++figure) {
        point.peak[figure] = static_cast<std::int32_t>(JsonView(numbers[1 + figure]).integer());
        point.last[figure] = static_cast<std::int32_t>(JsonView(numbers[1 + point.peak.size() + figure]).integer());
      }
      if (points.empty() || point.step < points.front().step) {
        earlier.push_back(point);
      } else {
        std::ranges::transform(points.front().peak, point.peak, points.front().peak.begin(), std::ranges::max);
      }
    }
    points.insert(points.begin(), earlier.begin(), earlier.end());
  }
}

}  // namespace berth::dashboard
