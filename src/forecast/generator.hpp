#pragma once

#include "forecast/trace.hpp"

namespace berth::forecast {

/// The jobs of one set of labels.
struct Demand {
  std::string labels;
  /// Over the whole trace.
  std::int64_t jobs = 0;
  Duration mean_duration = 10min;
};

/// Reads "[LABELS=]JOBS[xDURATION]", with the jobs of a mean day: "linux=2000x10m".
Result<Demand> parse_demand(std::string_view text, int days);

/// Makes up a trace that starts on a Monday, with a daily and a weekly cycle. The same arguments give the same trace
/// on any platform, and one demand's jobs do not depend on the others.
Result<Trace> generate_trace(const std::vector<Demand>& demands, int days, std::uint64_t seed);

}  // namespace berth::forecast
