#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace berth {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

/// Go's syntax, as Kubernetes uses it: "90s", "1h30m", "1.5h", "0". Parts of a millisecond are dropped.
Result<Duration> parse_duration(std::string_view text);

/// "2m10s", "1.5s", "500ms".
std::string format_duration(Duration duration);

/// RFC 3339. Go's zero time, in year 1, means unset.
std::optional<Time> parse_time(std::string_view text);

/// RFC 3339 in UTC, to the second or to the millisecond.
std::string format_time(Time time);
std::string format_precise_time(Time time);

}  // namespace berth
