#pragma once

#include <optional>
#include <vector>

#include "base/time.hpp"
#include "model/jobs.hpp"

namespace berth::plan {

/// Statistics that may count too few jobs hold up the next acquisition for this long, and then for a poll.
constexpr Duration doubt_time = 5s;

/// The last call that acquired jobs. Messages come over another connection, so statistics from before the call may
/// arrive after its reply. It is in doubt until a message has named one of its jobs, and the statistics count them all.
class Acquisition {
 public:
  /// After a failed call, for a message to tell whether it took effect.
  static constexpr Duration retry_delay = 2s;
  /// How long its jobs count as taken if no message names one. By then GitHub takes back those that have no runner.
  static constexpr Duration silence_time = 1min;

  /// The call that follows this one, and takes over its doubts. `assigned` is what the statistics count.
  [[nodiscard]] Acquisition next(std::vector<std::int64_t> requests, int assigned, Time now) const;

  /// `ends`: those in the news that are known to have been the pool's jobs, and are not told a second time.
  void hear(const model::JobNews& news, int ends, Time now);
  /// `won` is unset if the call failed, which it may have done after taking effect.
  void end(std::optional<int> won, Time now);

  /// When the next call may be made.
  [[nodiscard]] Time closes_at() const;
  /// Jobs that may be taken although the statistics do not count them, and until when that is assumed.
  [[nodiscard]] int uncounted_jobs(int assigned, Time now) const;
  [[nodiscard]] Time lapses_at() const { return after_reply(announced_ ? doubt_time : silence_time); }
  /// The same, without those that the next call would ask for again.
  [[nodiscard]] int uncounted_jobs_to_keep(int assigned, Time now) const;
  /// A message has named its jobs, no statistics have counted them all, and none have come since its doubt ended.
  [[nodiscard]] bool is_contradicted() const { return announced_ && !is_counted() && heard_at_ < lapses_at(); }
  /// Statistics have come since the call began, which may or may not count its jobs.
  [[nodiscard]] bool was_crossed() const { return heard_at_ != Time(); }

 private:
  [[nodiscard]] bool is_counted() const { return counted_ >= carried_ + jobs_; }
  [[nodiscard]] Time after_reply(Duration delay) const { return replied_at_ ? *replied_at_ + delay : Time::max(); }

  std::vector<std::int64_t> requests_;
  /// The most that the call can have brought.
  int jobs_ = 0;
  /// Those of them that a failed call may have won, which this one then seems to lose.
  int repeated_ = 0;
  /// Other jobs of earlier calls, which the statistics did not count yet.
  int carried_ = 0;
  /// The jobs that they did count, less the ends reported since.
  int earlier_jobs_ = 0;
  /// The most jobs beyond those that statistics have counted since the announcement.
  int counted_ = 0;
  std::optional<Time> replied_at_ = Time();
  /// Of the last statistics since the call began.
  Time heard_at_;
  bool failed_ = false;
  bool announced_ = false;
};

}  // namespace berth::plan
