#pragma once

#include "forecast/trace.hpp"

namespace berth::forecast {

struct Unmatched {
  std::string labels;
  std::int64_t jobs = 0;
};

struct Routed {
  simulate::Workload workload;
  /// The most frequent first.
  std::vector<Unmatched> unmatched;
};

/// Gives each job the RunnerPools that have all its labels, in the order in which the operator would count it for them.
Routed route(Trace trace, const std::vector<simulate::PoolModel>& pools);

}  // namespace berth::forecast
