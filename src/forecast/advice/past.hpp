#pragma once

#include "forecast/trace.hpp"
#include "history/record.hpp"

namespace berth::forecast {

/// The job as a simulation takes it, without its route. Nothing unless it ran to a known end.
std::optional<simulate::Job> replayable(const history::Record& record);

/// Turns records into a trace, one at a time.
class Past {
 public:
  /// Fewer say too little about how long runners take to start.
  static constexpr std::size_t least_starts = 20;

  void add(const history::Record& record);
  /// A sentence on how long the jobs really waited, to judge a simulation by. Empty if that is not known.
  [[nodiscard]] std::string real_waits() const;
  /// Sorted.
  Trace take_trace();
  /// Each timing that is still at its default becomes the median of the records, where there are enough.
  [[nodiscard]] simulate::Timings fitted(simulate::Timings timings) const;

 private:
  Trace trace_;
  std::map<std::string, std::uint32_t> label_sets_;
  std::vector<Duration> waits_;
  std::vector<Duration> bindings_;
  std::vector<Duration> pod_starts_;
  std::vector<Duration> connections_;
  /// From a job's start until its workflow pod ran.
  std::vector<Duration> preparations_;
};

}  // namespace berth::forecast
