#pragma once

#include <set>

#include "cli/simulate/cluster.hpp"
#include "forecast/trace.hpp"
#include "history/query.hpp"

namespace berth::cli {

struct SimulateSettings {
  SurveyChoice choice{.with_groups = true};
  NodeFacts facts;
  simulate::Timings timings;
  Duration new_pod_scale_up_delay{};

  /// Empty for the operator's.
  std::optional<std::string> history;
  history::Query records;
  std::vector<std::string> traces;
  forecast::TraceOptions reading;
  std::vector<std::string> demands;
  std::int64_t days = 7;
  std::int64_t seed = 1;
  std::string trace_copy;
  /// Those given of the flags that apply only to one source of jobs.
  std::set<std::string> flags_for_traces;
  std::set<std::string> flags_for_demands;

  bool in_one_piece = false;
  bool without_arc = false;
  bool sweep = false;
  std::vector<std::string> ranges;
  std::optional<Duration> target;
  /// 0 for one on each core.
  std::int64_t threads = 0;

  std::string output;
  std::string report;
};

void add_simulate_flags(Command& command, SimulateSettings* settings);

}  // namespace berth::cli
