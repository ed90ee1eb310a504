#include "base/time.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <ranges>

#include "base/text.hpp"

namespace berth {
namespace {

constexpr std::string_view digits = "0123456789";

std::string_view take_prefix(std::string_view& text, std::size_t length) {
  const std::string_view prefix = text.substr(0, length);
  text.remove_prefix(prefix.size());
  return prefix;
}

std::optional<std::int64_t> nanoseconds_in(std::string_view unit) {
  if (unit == "ns") return 1;
  if (unit == "us" || unit == "µs" || unit == "μs") return 1'000;
  if (unit == "ms") return 1'000'000;
  if (unit == "s") return 1'000'000'000;
  if (unit == "m") return 60'000'000'000;
  if (unit == "h") return 3'600'000'000'000;
  return std::nullopt;
}

/// Reads one number and its unit, as nanoseconds.
std::optional<std::int64_t> take_duration_part(std::string_view& text) {
  const std::string_view whole = take_prefix(text, text.find_first_not_of(digits));
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = take_prefix(text, text.find_first_not_of(digits));
  }
  const auto unit = nanoseconds_in(take_prefix(text, text.find_first_of(".0123456789")));
  const auto count = whole.empty() ? 0 : parse_integer(whole);
  if (!unit || !count || (whole.empty() && fraction.empty())) return std::nullopt;

  std::int64_t part = 0;
  for (const char digit : std::views::reverse(fraction)) part = (part + (digit - '0') * *unit) / 10;
  if (*count > (std::numeric_limits<std::int64_t>::max() - part) / *unit) return std::nullopt;
  return *count * *unit + part;
}

/// Whether `text` starts like `shape`, in which 0 stands for any digit.
bool starts_like(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text.substr(0, shape.size()), shape,
                            [](char c, char wanted) { return wanted == '0' ? digits.contains(c) : c == wanted; });
}

int number_at(std::string_view text, std::size_t position, std::size_t length) {
  return static_cast<int>(parse_integer(text.substr(position, length)).value_or(0));
}

std::string format_to_second(Time time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return formatted("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", static_cast<int>(date.year()),
                   static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                   clock.minutes().count(), clock.seconds().count());
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto invalid = [&] {
    return fail(formatted("\"{}\" is not a duration such as 30s, 5m or 1h30m", printable(text, 40)));
  };
  std::string_view rest = text;
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  if (rest == "0") return Duration::zero();
  if (rest.empty()) return invalid();

  std::int64_t total = 0;
  while (!rest.empty()) {
    const auto part = take_duration_part(rest);
    if (!part || *part > std::numeric_limits<std::int64_t>::max() - total) return invalid();
    total += *part;
  }
  return std::chrono::duration_cast<Duration>(std::chrono::nanoseconds(negative ? -total : total));
}

std::string format_duration(Duration duration) {
  if (duration < 0s) return "-" + format_duration(-duration);
  if (duration == 0s) return "0s";
  const std::chrono::hh_mm_ss clock(duration);
  const std::array<std::pair<std::int64_t, std::string_view>, 4> parts{{{clock.hours().count(), "h"},
                                                                        {clock.minutes().count(), "m"},
                                                                        {clock.seconds().count(), "s"},
                                                                        {clock.subseconds().count(), "ms"}}};
  std::string text;
  for (const auto& [count, unit] : parts) {
    if (count != 0) text += formatted("{}{}", count, unit);
  }
  return text;
}

std::optional<Time> parse_time(std::string_view text) {
  using namespace std::chrono;
  constexpr std::string_view shape = "0000-00-00T00:00:00";
  if (!starts_like(text, shape)) return std::nullopt;
  const year_month_day date = year(number_at(text, 0, 4)) / number_at(text, 5, 2) / number_at(text, 8, 2);
  const hours hour(number_at(text, 11, 2));
  const minutes minute(number_at(text, 14, 2));
  const seconds second(number_at(text, 17, 2));
  if (!date.ok() || date.year() <= year(1) || hour > 23h || minute > 59min || second > 60s) return std::nullopt;
  Time time = sys_days(date) + hour + minute + second;

  text.remove_prefix(shape.size());
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    const std::string fraction(take_prefix(text, text.find_first_not_of(digits)));
    time += Duration(number_at(fraction + "000", 0, 3));
  }
  if (text == "Z") return time;
  if (text.size() != 6 || !(starts_like(text, "+00:00") || starts_like(text, "-00:00"))) return std::nullopt;
  const minutes offset = hours(number_at(text, 1, 2)) + minutes(number_at(text, 4, 2));
  return text[0] == '+' ? time - offset : time + offset;
}

std::string format_time(Time time) {
  return format_to_second(time) + "Z";
}

std::string format_precise_time(Time time) {
  return formatted("{}.{:03}Z", format_to_second(time),
                   (time - std::chrono::floor<std::chrono::seconds>(time)).count());
}

}  // namespace berth
