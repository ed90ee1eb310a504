#pragma once

// A history of jobs, and how it is read and written. The caller brings the bytes.

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "simulate/scenario.hpp"

namespace berth::forecast {

inline constexpr std::size_t max_jobs = 20'000'000;
inline constexpr std::size_t max_label_sets = 10'000;
/// Two days more than GitHub lets a job run. Longer ones are mostly milliseconds taken for seconds.
inline constexpr std::chrono::days max_job_duration{7};
/// A mistyped year would otherwise have decades simulated.
inline constexpr std::chrono::days max_span{400};

/// Entries in GitHub's replies that are no work for a runner, or not yet.
struct LeftOut {
  std::int64_t skipped = 0;
  std::int64_t never_started = 0;
  std::int64_t unfinished = 0;
  std::int64_t repeated = 0;

  /// "3 skipped, 1 repeated", or nothing.
  [[nodiscard]] std::string text() const;
};

struct Trace {
  /// Each in lower case, sorted and joined by commas.
  std::vector<std::string> label_sets;
  /// Here `route` is an index into `label_sets`.
  std::vector<simulate::Job> jobs;
  LeftOut left_out;
};

/// "Linux, GPU" and ["gpu","linux"] both give "gpu,linux".
std::string label_set_of(std::string_view labels);

/// Orders the label sets and the jobs, ties included, so that the order of the input changes nothing.
void sort_trace(Trace& trace);

/// Gives the next bytes, which stay valid until the next call, and none at the end.
using ByteSource = std::function<std::string_view()>;

struct TraceFile {
  std::string name;
  ByteSource bytes;
};

/// Settles what a file leaves open.
struct TraceOptions {
  enum class DateOrder { unknown, day_first, month_first };

  DateOrder date_order = DateOrder::unknown;
  /// '.' or ',', or 0 to go by the file.
  char decimal_mark = 0;
  /// For times without an offset; null for UTC.
  const std::chrono::time_zone* zone = nullptr;
};

/// Reads CSV, JSON Lines or GitHub's replies, and holds one row or reply at a time. The trace is sorted and not empty.
/// An error names the file, the row and the cause.
Result<Trace> read_trace(const std::vector<TraceFile>& files, const TraceOptions& options);

/// As CSV, a piece at a time.
void write_trace(const Trace& trace, const std::function<void(std::string_view)>& write);

}  // namespace berth::forecast
