#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "plan/book/book.hpp"
#include "plan/ceiling/limits.hpp"

namespace berth::plan {
namespace {

using EventKind = model::JobEvent::Kind;

constexpr std::size_t max_available_jobs = 10'000;

std::string describe(const model::JobEvent& event) {
  return formatted("\"{}\" in {}/{} ({})", printable(event.display_name, 120), printable(event.owner, 60),
                   printable(event.repository, 100), printable(event.job_id, 60));
}

JobResult result_of(const model::JobEvent& event) {
  const std::string result = lowercase(event.result);
  if (result == "canceled" || result == "cancelled") return JobResult::canceled;
  return result == "failed" ? JobResult::failed : JobResult::succeeded;
}

int arrivals_in(const model::JobNews& news) {
  return static_cast<int>(std::ranges::count(news.events, EventKind::assigned, &model::JobEvent::kind));
}

/// Jobs that have started and whose end GitHub has not reported.
int jobs_under_way(const PoolState& state) {
  const auto has_job = [](const Tracked& it) { return it.has_job() && !it.work.end && !it.work.stray; };
  return state.steady_jobs + count_of(pods_of(state.active), has_job);
}

/// A message may carry the statistics of the one before. They would still count the jobs that it reports as ended, and
/// each would get another runner. But the earlier statistics may also have been ahead of their events.
model::Statistics corrected(const PoolState& state, const model::JobNews& news, int starts, int ends) {
  if (news.events.empty() || !state.statistics || state.heard != *news.statistics) return *news.statistics;
  // Those of a session count all that happened before it, which its first message may only now report.
  if (state.is_new_session) return *news.statistics;
  if (ends > 0 && state.statistics->running_jobs + starts <= jobs_under_way(state)) return *state.statistics;
  model::Statistics counts = *state.statistics;
  counts.assigned_jobs = std::max(0, counts.assigned_jobs - std::max(0, ends - arrivals_in(news)));
  counts.running_jobs = std::clamp(counts.running_jobs + starts - ends, 0, counts.assigned_jobs);
  return counts;
}

/// They get no runner, since the earlier statistics may have counted them, but their room is kept.
int unconfirmed_jobs(const PoolState& state, const model::JobNews& news, int completed) {
  if (news.events.empty() || state.heard != *news.statistics) return 0;
  return std::max(0, state.unconfirmed_jobs + arrivals_in(news) - completed);
}

/// Until when `counts`, which are what GitHub `said` after correction, may be too low to acquire jobs on.
Time doubt_after(const PoolState& state, const model::Statistics& said, const model::Statistics& counts, int completed,
                 Time now) {
  // A session's first message may be left over from the last, with ends that the session's own statistics had counted.
  const int explained = state.is_new_session ? 0 : completed;
  const int expected = state.statistics ? state.statistics->assigned_jobs - explained : 0;
  if (counts.assigned_jobs < expected) return now + doubt_time;
  return state.heard == said ? state.fall_doubted_until : Time();
}

void note_availability(PoolState& state, const model::JobEvent& event) {
  std::erase(state.available, event.request_id);
  if (event.kind == EventKind::available && state.available.size() < max_available_jobs)
    state.available.push_back(event.request_id);
}

}  // namespace

void Book::note_job(Tracked& runner, const model::JobEvent& event, Time now) {
  const bool is_end = event.kind == EventKind::completed;
  Work& work = runner.work;
  // It has died before this news came, so its job needs no other runner.
  if (!is_end && work.job.empty() && !runner.alive() && !runner.leaving() && !work.exited_cleanly)
    state_.unreported[runner.name()] = {.started = true, .until = Time::max()};
  work.job = describe(event);
  work.stray = false;
  work.registration = Registration::done;
  if (is_end && !work.end) {
    work.end = {now, result_of(event)};
    // GitHub will let it go now.
    runner.writes.retry_at = now;
  }
  if (runner.at.created >= state_.starts.at) state_.starts = {};
  if (!is_end) note_start(runner, now);
}

void Book::hear(const model::JobNews& news, Time now, Time wall_time) {
  int completed = 0;
  // Those that are news, as a message may come twice.
  int starts = 0;
  int ends = 0;
  for (const model::JobEvent& event : news.events) {
    note_availability(state_, event);
    const bool is_end = event.kind == EventKind::completed;
    completed += is_end ? 1 : 0;
    const bool was_awaited = is_end && state_.unreported.erase(event.runner_name) > 0;
    Tracked* runner = edit(event.runner_name);
    if (runner != nullptr && runner->pod.role != model::Role::runner) continue;
    if (runner != nullptr && runner->work.ended_as(JobResult::canceled) && runner->alive() &&
        runner->work.job != describe(event))
      runner->work.forget_job();
    ends += was_awaited || (is_end && runner != nullptr && !runner->work.end) ? 1 : 0;
    if (runner == nullptr) continue;
    starts += runner->work.job.empty() ? 1 : 0;
    note_job(*runner, event, now);
  }
  state_.acquisition.hear(news, ends, now);
  if (!news.statistics) return;

  const model::Statistics counts = corrected(state_, news, starts, ends);
  state_.fall_doubted_until = doubt_after(state_, *news.statistics, counts, completed, now);
  state_.unconfirmed_jobs = unconfirmed_jobs(state_, news, completed);
  state_.are_statistics_inferred = counts != *news.statistics || state_.unconfirmed_jobs > 0;
  check_against_offer(*news.statistics, now);
  state_.is_new_session = !state_.statistics;
  state_.heard = news.statistics;
  if (state_.statistics && state_.settings.spec) {
    const Probe::Arrival arrival{.jobs = counts.assigned_jobs - state_.statistics->assigned_jobs + completed,
                                 .filled_offer = counts.assigned_jobs >= state_.polls.last_total(),
                                 .offer_raised_at = state_.polls.raised_at(),
                                 .is_refill = completed > 0};
    state_.memory.probe = state_.memory.probe.after(arrival, limits_at(state_, wall_time).spare,
                                                    state_.settings.spec->reserve.max_probe, now);
  }
  state_.statistics = counts;
  const bool waiting = counts.assigned_jobs > counts.running_jobs;
  state_.jobs_waiting_since = waiting ? state_.jobs_waiting_since.value_or(now) : std::optional<Time>();
}

/// Such jobs are owed room like any that are taken, so telling is all that is left to do.
void Book::check_against_offer(const model::Statistics& said, Time now) {
  const int allowed = state_.polls.take_highest_total(now);
  if (!state_.statistics || !state_.heard || state_.polls.has_unknown_offers(now)) return;
  // A runner that waits takes a job whatever the offer.
  if (said.assigned_jobs <= std::max({allowed, state_.heard->assigned_jobs, said.registered_runners})) return;
  notices_.emplace_back(AssignedAboveOffer{said.assigned_jobs, allowed});
}

bool Book::doubts_statistics() const {
  const auto has_jobs = [](const auto& counts) { return counts && counts->assigned_jobs > 0; };
  return has_jobs(state_.statistics) || has_jobs(state_.heard) || state_.demand.queued > 0 || state_.starts.count > 0 ||
         lacks_available_jobs();
}

bool Book::lacks_available_jobs() const {
  const auto& counts = state_.statistics;
  return counts && counts->available_jobs > count_of(state_.available) &&
         state_.polls.last_total() > counts->assigned_jobs;
}

void Book::lose_session() {
  state_.statistics.reset();
  state_.are_statistics_inferred = false;
  state_.jobs_waiting_since.reset();
}

void Book::acquired(const Acquire& action, std::optional<int> won, Time now) {
  state_.acquisition.end(won, now);
  if (!won) return;
  std::erase_if(state_.available, [&](std::int64_t id) { return std::ranges::contains(action.requests, id); });
  // Their runners need not wait for the message.
  if (state_.statistics && !state_.acquisition.was_crossed()) state_.statistics->assigned_jobs += *won;
}

}  // namespace berth::plan
