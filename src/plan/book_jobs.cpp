#include <algorithm>

#include "base/text.hpp"
#include "plan/book.hpp"
#include "plan/draft.hpp"

namespace berth::plan {
namespace {

using Kind = model::JobEvent::Kind;

constexpr std::size_t max_available_jobs = 10'000;

std::string describe(const model::JobEvent& event) {
  return formatted("\"{}\" in {}/{} ({})", printable(event.display_name, 120), printable(event.owner, 60),
                   printable(event.repository, 100), printable(event.job_id, 60));
}

}  // namespace

void Book::hear(const model::JobNews& news, Time now, Time wall_time) {
  int completed = 0;
  for (const model::JobEvent& event : news.events) {
    std::erase(state_.available, event.request_id);
    if (event.kind == Kind::available && state_.available.size() < max_available_jobs)
      state_.available.push_back(event.request_id);
    if (event.kind == Kind::completed) {
      ++completed;
      state_.unreported.erase(event.runner_name);
    }
    Tracked* runner = find(event.runner_name);
    if (runner == nullptr || runner->pod.role != model::Role::runner) continue;
    runner->job = describe(event);
    runner->registered = true;
    if (event.kind == Kind::completed && !runner->job_done_at) {
      runner->job_done_at = now;
      // GitHub will let it go now.
      runner->retry_at = now;
    }
    if (runner->since >= state_.starts.at) state_.starts = {};
  }
  if (!news.statistics) return;

  const model::Statistics& counts = *news.statistics;
  if (state_.statistics && state_.settings.spec) {
    const Probe::Arrival arrival{.jobs = counts.assigned_jobs - state_.statistics->assigned_jobs + completed,
                                 .filled_offer = counts.assigned_jobs >= state_.polls.last_total(),
                                 .offer_raised_at = state_.polls.raised_at()};
    state_.memory.probe = state_.memory.probe.after(arrival, limits_at(state_, wall_time).spare,
                                                    state_.settings.spec->reserve.max_probe, now);
  }
  state_.statistics = counts;
  const bool waiting = counts.assigned_jobs > counts.running_jobs;
  state_.jobs_waiting_since = waiting ? state_.jobs_waiting_since.value_or(now) : std::optional<Time>();
}

void Book::lose_session() {
  state_.statistics.reset();
  state_.jobs_waiting_since.reset();
}

void Book::acquired(const Acquire& action, std::optional<int> won, Time now) {
  state_.acquiring = 0;
  if (!won) {
    state_.acquire_retry_at = now + 2s;
    return;
  }
  // Jobs that a message has meanwhile shown as assigned are in its statistics already.
  const auto unheard =
      std::erase_if(state_.available, [&](std::int64_t id) { return std::ranges::contains(action.requests, id); });
  const int heard = count_of(action.requests) - static_cast<int>(unheard);
  if (state_.statistics) state_.statistics->assigned_jobs += std::max(0, *won - heard);
}

}  // namespace berth::plan
