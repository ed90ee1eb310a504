#include "model/schedule.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/text.hpp"

namespace berth::model {
namespace {

bool is_open(const Schedule& schedule, Time wall_time) {
  using namespace std::chrono;
  const auto local = schedule.zone->to_local(wall_time);
  const auto midnight = floor<days>(local);
  const auto clock = local - midnight;
  const bool opens_today = schedule.days[weekday(midnight).c_encoding()];
  if (schedule.start < schedule.end) return opens_today && clock >= schedule.start && clock < schedule.end;
  const bool opened_yesterday = schedule.days[weekday(midnight - days(1)).c_encoding()];
  return (opens_today && clock >= schedule.start) || (opened_yesterday && clock < schedule.end);
}

}  // namespace

Result<const std::chrono::time_zone*> find_time_zone(std::string_view name) {
  try {
    return std::chrono::locate_zone(name);
  } catch (const std::runtime_error&) {
    return fail(formatted("\"{}\" is not a time zone such as Europe/Berlin or UTC", printable(name, 60)));
  }
}

Result<std::size_t> parse_weekday(std::string_view text) {
  constexpr std::array<std::string_view, 7> names{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
  const auto* found = std::ranges::find(names, text);
  if (found == names.end()) return fail(formatted("\"{}\" is not a day from Mon to Sun", printable(text, 20)));
  return found - names.begin();
}

Result<std::chrono::minutes> parse_clock_time(std::string_view text) {
  if (text.size() == 5 && text[2] == ':' && !text.contains('-')) {
    const auto hour = parse_integer(text.substr(0, 2));
    const auto minute = parse_integer(text.substr(3));
    if (hour && minute && *minute < 60 && *hour * 60 + *minute <= 1440)
      return std::chrono::minutes(*hour * 60 + *minute);
  }
  return fail(formatted("\"{}\" is not a time of day such as 08:30", printable(text, 20)));
}

const Schedule* open_schedule(const std::vector<Schedule>& schedules, Time wall_time) {
  const auto found = std::ranges::find_if(schedules, [&](const Schedule& s) { return is_open(s, wall_time); });
  return found == schedules.end() ? nullptr : &*found;
}

}  // namespace berth::model
