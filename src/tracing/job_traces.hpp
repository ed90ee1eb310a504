#pragma once

#include <memory>

#include "history/record.hpp"

namespace berth::tracing {

/// Sends a trace for each job over OTLP/HTTP, from a thread of its own. The OTEL_* variables apply.
class JobTraces {
 public:
  /// Spans beyond this many that wait are dropped.
  static constexpr std::size_t most_waiting_spans = 4096;

  /// `endpoint` is a collector's base URL. Without one, the variables name it.
  explicit JobTraces(const std::string& endpoint);
  JobTraces(const JobTraces&) = delete;
  JobTraces& operator=(const JobTraces&) = delete;
  /// Tries briefly to send what is left.
  ~JobTraces();

  static bool is_asked_for_by_environment();

  void send(const history::Record& record);

 private:
  struct Provider;
  std::unique_ptr<Provider> provider_;
};

}  // namespace berth::tracing
