#include "base/time.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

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

/// Whether `text` is like `shape`, in which 0 stands for any digit.
bool is_like(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape,
                            [](char c, char wanted) { return wanted == '0' ? absl::ascii_isdigit(c) : c == wanted; });
}

/// Abseil also takes "infinite-past", short fields and offsets, and spaces around it all.
bool is_rfc3339(std::string_view text) {
  if (!is_like(text.substr(0, 19), "0000-00-00T00:00:00")) return false;
  const std::string_view zone = text.substr(std::min(text.find_first_not_of(".0123456789", 19), text.size()));
  return zone == "Z" || is_like(zone, "+00:00") || is_like(zone, "-00:00");
}

std::string format_in_utc(std::string_view format, Time time) {
  return absl::FormatTime(format, absl::FromUnixMillis(time.time_since_epoch().count()), absl::UTCTimeZone());
}

}  // namespace

/// It must agree with the API server, and Abseil's rounds long fractions otherwise than Go, or refuses them.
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
  return duration == 0s ? "0s" : absl::FormatDuration(absl::FromChrono(duration));
}

std::optional<Time> parse_time(std::string_view text) {
  absl::Time time;
  if (!is_rfc3339(text) || text < "0002" || !absl::ParseTime(absl::RFC3339_full, text, &time, nullptr))
    return std::nullopt;
  return Time(Duration(absl::ToUnixMillis(time)));
}

std::string format_time(Time time) {
  return format_in_utc("%E4Y-%m-%dT%H:%M:%SZ", time);
}

std::string format_precise_time(Time time) {
  return format_in_utc("%E4Y-%m-%dT%H:%M:%E3SZ", time);
}

}  // namespace berth
