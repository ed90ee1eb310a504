#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "forecast/chart.hpp"

namespace berth::forecast {

double Scale::fraction(double value) const {
  const auto stretched = [&](double number) { return logarithmic ? std::log1p(number) : number; };
  return std::clamp((stretched(value) - stretched(low)) / (stretched(high) - stretched(low)), 0.0, 1.0);
}

Scale number_scale(std::string title, double low, double high) {
  if (high - low < 1e-3) high = low + 1;
  const double rough = (high - low) / 5;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  constexpr std::array<double, 4> steps{1, 2, 5, 10};
  const double step = power * *std::ranges::lower_bound(steps.begin(), steps.end() - 1, rough / power);
  Scale scale{std::move(title), std::floor(low / step) * step, std::ceil(high / step) * step};
  const int decimals = std::max(0, static_cast<int>(-std::floor(std::log10(step * 1.01))));
  for (int index = 0; index <= std::lround((scale.high - scale.low) / step); ++index) {
    const double value = scale.low + (index * step);
    scale.ticks.push_back({value, formatted("{:.{}f}", value, decimals)});
  }
  return scale;
}

Scale spread_scale(std::string title, double low, double high) {
  if (low < 1 || high < 3 * low) return number_scale(std::move(title), low, high);
  Scale scale{.title = std::move(title), .logarithmic = true};
  for (int exponent = 0; scale.high < high; ++exponent) {
    for (const double digit : {1, 2, 3, 5}) {
      const double value = digit * std::pow(10, exponent);
      if (scale.high >= high) break;
      if (value <= low) scale.ticks.clear();
      scale.ticks.push_back({scale.high = value, formatted("{:.0f}", value)});
    }
  }
  scale.low = scale.ticks.front().value;
  return scale;
}

Scale wait_scale(std::string title, double low, double high) {
  constexpr std::array<Duration, 16> marks{0s,   1s,    2s,    5s, 10s, 30s, 1min, 2min,
                                           5min, 10min, 30min, 1h, 3h,  8h,  24h,  72h};
  const auto in_seconds = [](Duration mark) { return std::chrono::duration<double>(mark).count(); };
  const auto* first = std::ranges::upper_bound(marks.begin() + 1, marks.end() - 1, low, {}, in_seconds) - 1;
  const auto* last = std::ranges::lower_bound(first + 1, marks.end() - 1, high, {}, in_seconds);
  Scale scale{std::move(title), in_seconds(*first), in_seconds(*last), true};
  const auto stride = last - first > 9 ? 2 : 1;
  for (auto index = 0; index <= last - first; index += stride)
    scale.ticks.push_back({in_seconds(first[index]), format_duration(first[index])});
  return scale;
}

Scale time_scale(Time from, Time to) {
  constexpr std::array<Duration, 14> steps{1min, 2min, 5min, 10min, 30min, 1h,   3h,
                                           6h,   12h,  24h,  48h,   168h,  720h, 2160h};
  to = std::max(to, from + 1min);
  const Duration step = *std::ranges::lower_bound(steps.begin(), steps.end() - 1, (to - from) / 8);
  const auto in_seconds = [](Time time) { return std::chrono::duration<double>(time.time_since_epoch()).count(); };
  Scale scale{"Time (UTC)", in_seconds(from), in_seconds(to)};
  for (Time time = from + (step - from.time_since_epoch() % step) % step; time <= to; time += step) {
    const std::string text = format_time(time);
    scale.ticks.push_back({in_seconds(time), text.ends_with("T00:00:00Z") ? text.substr(5, 5) : text.substr(11, 5)});
  }
  return scale;
}

}  // namespace berth::forecast
