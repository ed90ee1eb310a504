#pragma once

// A forecast in words and tables, for the terminal and the page alike. Text from a trace comes out printable.

#include "forecast/forecast.hpp"

namespace berth::forecast {

/// The first row is the header.
using Table = std::vector<std::vector<std::string>>;

inline constexpr std::string_view arc_name = "ARC (model)";

/// "7.5s", "2m10s".
std::string wait_text(Duration wait);
/// "spare=2 emptyFor=5m", or "as given".
std::string settings_text(const Sweep& sweep, const Trial& trial);

/// What was replayed, and what of the trace was not.
std::string introduction(const Forecast& forecast);
Table summary_table(const Forecast& forecast);
Table pool_table(const Forecast& forecast);
Table group_table(const Forecast& forecast);
/// The 20 most frequent, and the rest in one row.
Table unmatched_table(const Forecast& forecast);
/// The frontier, and the settings as given.
Table sweep_table(const Forecast& forecast);

struct Verdict {
  std::string sentence;
  std::vector<std::string> commands;
};
/// Needs a sweep with a target.
Verdict verdict(const Forecast& forecast);

}  // namespace berth::forecast
