#include "plan/jobs/acquisition.hpp"

#include <algorithm>

namespace berth::plan {
namespace {

/// A job that was only made available can end too.
bool shows_job_taken(const model::JobEvent& event) {
  using Kind = model::JobEvent::Kind;
  return event.kind == Kind::completed ? !event.runner_name.empty() : event.kind != Kind::available;
}

}  // namespace

Acquisition Acquisition::next(std::vector<std::int64_t> requests, int assigned, Time now) const {
  Acquisition call;
  call.carried_ = uncounted_jobs_to_keep(assigned, now);
  call.repeated_ = uncounted_jobs(assigned, now) - call.carried_;
  call.jobs_ = std::max(static_cast<int>(requests.size()), call.repeated_);
  call.requests_ = std::move(requests);
  call.earlier_jobs_ = assigned;
  call.replied_at_.reset();
  return call;
}

void Acquisition::hear(const model::JobNews& news, int ends, Time now) {
  if (news.statistics) heard_at_ = now;
  if (is_counted()) return;
  earlier_jobs_ -= ends;
  announced_ = announced_ || std::ranges::any_of(news.events, [&](const model::JobEvent& event) {
                 return shows_job_taken(event) && std::ranges::contains(requests_, event.request_id);
               });
  if (announced_ && news.statistics) counted_ = std::max(counted_, news.statistics->assigned_jobs - earlier_jobs_);
}

void Acquisition::end(std::optional<int> won, Time now) {
  if (won) jobs_ = std::min(jobs_, *won + repeated_);
  failed_ = !won;
  replied_at_ = now;
}

Time Acquisition::closes_at() const {
  if (failed_) return after_reply(retry_delay);
  return after_reply(is_counted() ? Duration() : doubt_time);
}

int Acquisition::uncounted_jobs(int assigned, Time now) const {
  if (is_counted() || now >= lapses_at()) return 0;
  return std::clamp(earlier_jobs_ + carried_ + jobs_ - assigned, 0, carried_ + jobs_);
}

int Acquisition::uncounted_jobs_to_keep(int assigned, Time now) const {
  return std::max(0, uncounted_jobs(assigned, now) - (failed_ ? jobs_ : 0));
}

}  // namespace berth::plan
