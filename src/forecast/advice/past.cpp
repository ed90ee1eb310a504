#include "forecast/advice/past.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "history/reports/story.hpp"

namespace berth::forecast {

std::optional<simulate::Job> replayable(const history::Record& record) {
  if (record.is_open() || !record.started_at || !record.ended_at) return std::nullopt;
  const Duration length = *record.ended_at - record.working_at.value_or(*record.started_at);
  return simulate::Job{record.first_seen(), std::clamp<Duration>(length, 0s, max_job_duration)};
}

void Past::add(const history::Record& record) {
  std::optional<simulate::Job> job = replayable(record);
  if (!job) {
    ++(record.is_open() || record.started_at ? trace_.left_out.unfinished : trace_.left_out.never_started);
    return;
  }
  const std::string labels =
      label_set_of(record.labels.empty() ? history::PoolName(record.pool).name : join(record.labels, ","));
  const auto [set, is_new] = label_sets_.try_emplace(labels, static_cast<std::uint32_t>(label_sets_.size()));
  if (is_new) trace_.label_sets.push_back(labels);
  job->route = set->second;
  trace_.jobs.push_back(*job);
  if (const auto waited = record.waited()) waits_.push_back(*waited);
  if (record.working_at) preparations_.push_back(*record.working_at - *record.started_at);

  // A runner that was idle waited for its job, and not the job for it.
  if (!record.assigned_at || !record.running_at || record.bound_at < record.assigned_at) return;
  bindings_.push_back(*record.bound_at - *record.assigned_at);
  pod_starts_.push_back(std::max<Duration>(*record.running_at - *record.bound_at, 0s));
  connections_.push_back(std::max<Duration>(*record.started_at - *record.running_at, 0s));
}

std::string Past::real_waits() const {
  if (waits_.empty()) return "";
  std::vector<Duration> waits = waits_;
  std::ranges::sort(waits);
  const auto at = [&](std::size_t percent) {
    return history::rounded(waits[(((waits.size() * percent) + 99) / 100) - 1]);
  };
  return formatted("In the records, jobs waited {} at p50 and {} at p95.", at(50), at(95));
}

Trace Past::take_trace() {
  sort_trace(trace_);
  return std::move(trace_);
}

simulate::Timings Past::fitted(simulate::Timings timings) const {
  const auto fit = [&](Duration simulate::Timings::* timing, std::vector<Duration> seen, Duration other_timings = {}) {
    if (seen.size() < least_starts || timings.*timing != simulate::Timings().*timing) return;
    std::ranges::sort(seen);
    timings.*timing = std::max<Duration>(seen[seen.size() / 2] - other_timings, 0s);
  };
  fit(&simulate::Timings::binding, bindings_);
  fit(&simulate::Timings::pod_start, pod_starts_);
  fit(&simulate::Timings::runner_connect, connections_);
  fit(&simulate::Timings::hook_start, preparations_, timings.binding + timings.pod_start);
  return timings;
}

}  // namespace berth::forecast
