#pragma once

// Names, numbers and times as people and spreadsheets spell them. An error is words that follow the quoted value.

#include <array>
#include <optional>
#include <string_view>

#include "base/time.hpp"

namespace berth::forecast {

/// Without spaces at its ends, no-break and zero-width ones included.
std::string_view trim_cell(std::string_view text);
/// The length of such a space at the start of `text`, or 0.
std::size_t space_at(std::string_view text);

/// Whether it starts like a comment, or like the fence around pasted text.
bool is_remark(std::string_view line);

enum class Column { queued_at, duration_seconds, label };
inline constexpr std::array<std::string_view, 3> column_names{"queued_at", "duration_seconds", "label"};

/// Ignores letter case, spaces and punctuation: "Duration (seconds)" is duration_seconds.
std::optional<Column> column_of(std::string_view heading);

struct Number {
  double value = 0;
  /// The decimal mark that the spelling shows, or 0.
  char mark = 0;
  /// As in 1,250, where `mark` may as well separate thousands. `value` takes it for a decimal mark.
  bool ambiguous = false;
};

std::optional<Number> parse_number(std::string_view text);
/// A number, or else "1:02:03" or "5m30s".
std::optional<Number> parse_seconds(std::string_view text);

struct Stamp {
  /// The clock's reading as if it were UTC. They differ for 03/04/2026, and only one is set for 13/04/2026.
  std::optional<Time> day_first;
  std::optional<Time> month_first;
  std::optional<Duration> offset;
  bool has_clock = true;
  /// The day that 26/03/18 would be with the year first.
  std::optional<Time> year_first;
};

Result<Stamp> parse_stamp(std::string_view text);

}  // namespace berth::forecast
