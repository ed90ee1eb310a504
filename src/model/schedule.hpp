#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "base/time.hpp"

namespace berth::model {

/// A weekly window in which a pool keeps other amounts ready.
struct Schedule {
  /// The days on which the window opens, Sunday first.
  std::bitset<7> days;
  /// On the local clock. A window that ends no later than it starts runs into the next day.
  std::chrono::minutes start{};
  std::chrono::minutes end{};
  const std::chrono::time_zone* zone = nullptr;
  std::optional<int> spare;
  std::optional<int> min_runners;

  bool operator==(const Schedule&) const = default;
};

Result<const std::chrono::time_zone*> find_time_zone(std::string_view name);
/// "Mon" to "Sun", as a position in Schedule::days.
Result<std::size_t> parse_weekday(std::string_view text);
/// "00:00" to "24:00".
Result<std::chrono::minutes> parse_clock_time(std::string_view text);

/// The first schedule whose window is open, if any. Windows follow the local clock through daylight saving.
const Schedule* open_schedule(const std::vector<Schedule>& schedules, Time wall_time);

}  // namespace berth::model
