// What GitHub tells, and when a record is complete.

#include <algorithm>

#include "base/text.hpp"
#include "history/recording/recorder.hpp"

namespace berth::history {
namespace {

using Kind = model::JobEvent::Kind;

/// A message may come twice.
constexpr Duration echo_time = 30s;
/// GitHub cancels a job that has waited for a day.
constexpr Duration longest_wait = 25h;

Outcome outcome_of(const model::JobEvent& event) {
  if (event.kind != Kind::completed) return event.kind == Kind::started ? Outcome::running : Outcome::waiting;
  const std::string result = lowercase(event.result);
  if (result.starts_with("succe")) return Outcome::succeeded;
  if (result.starts_with("cancel")) return Outcome::canceled;
  return result.starts_with("fail") || result == "abandoned" ? Outcome::failed : Outcome::unknown;
}

Record record_of(const model::JobEvent& event, Time now) {
  Record record{.job = event.job_id,
                .repository = event.repository.empty() ? "" : event.owner + "/" + event.repository,
                .workflow_ref = event.workflow_ref,
                .name = event.display_name,
                .event = event.event_name,
                .run = event.run_id,
                .labels = event.labels,
                .queued_at = event.queued_at,
                .assigned_at = event.assigned_at,
                .started_at = event.started_at,
                .outcome = outcome_of(event),
                .is_confirmed = event.kind == Kind::completed};
  if (event.kind == Kind::started && !record.started_at) record.started_at = now;
  if (event.kind == Kind::completed) record.ended_at = event.finished_at.value_or(now);
  // A job may be taken back in the name of a runner that never had it.
  if (record.started_at || record.outcome != Outcome::canceled) record.runner = event.runner_name;
  return record;
}

}  // namespace

void Recorder::hear(const model::JobNews& news, Time now) {
  for (const model::JobEvent& event : news.events) {
    if (event.kind != Kind::available && !event.job_id.empty()) hear(event, now);
  }
  if (news.statistics) is_any_waiting_ = news.statistics->assigned_jobs > news.statistics->running_jobs;
}

void Recorder::hear(const model::JobEvent& event, Time now) {
  if (jobs_.size() >= capacity && !jobs_.contains(event.job_id)) return;
  Job& job = jobs_[event.job_id];
  Record news = record_of(event, now);
  if (event.kind == Kind::assigned && !news.assigned_at && (!job.record.assigned_at || !job.record.is_open()))
    news.assigned_at = now;
  Runner* earlier = find_runner(job.record.runner);
  if (!news.runner.empty()) note_start(news.runner, news.started_at.value_or(now), now);
  if (news.is_confirmed && news.outcome != Outcome::succeeded) look_for_lost_nodes(news.runner, now);

  job.record = merge(std::move(job.record), news);
  job.heard_at = now;
  job.missed_at.reset();
  if (earlier != nullptr && job.record.runner.empty()) earlier->job.clear();
  if (job.record.is_open()) job.is_settled = false;
  touched_.insert(event.job_id);
  Runner* runner = find_runner(job.record.runner);
  if (runner != nullptr) {
    runner->job = event.job_id;
    update_job(*runner);
  }
  const Record& record = job.record;
  const Time taken_at = record.assigned_at.value_or(now);
  const Time had_room = std::max(taken_at, record.bound_at.value_or(Time()));
  job.record = merge(record, {.waits = waits_.between(record.first_seen(), taken_at, had_room)});
  if (record.is_confirmed && (runner == nullptr || runner->gone_at)) settle(job);
}

void Recorder::inherit(const Record& record, Time now) {
  const auto [job, is_new] = jobs_.try_emplace(record.job, record, now);
  if (!is_new) job->second.record = merge(record, job->second.record);
  Runner* runner = find_runner(job->second.record.runner);
  if (runner == nullptr) return;
  note_start(job->second.record.runner, record.started_at.value_or(now), now);
  runner->job = record.job;
  if (record.silent_at && !runner->facts.silent_at) runner->facts.silent_at = record.silent_at;
  update_job(*runner);
}

void Recorder::update_job(const Runner& runner) {
  Job* job = job_of(runner);
  if (job == nullptr) return;
  Record news = runner.facts.as_record();
  news.ended_at = runner.ended_at;
  const bool has_died = runner.mishap && runner.mishap->role == "runner" && runner.ended_at;
  if (has_died) news.outcome = Outcome::failed;
  if (has_died || !job->record.is_open()) news.mishap = runner.mishap;
  // A runner ends a moment after its job, so GitHub's time is the better one.
  if (!has_died) news.ended_at.reset();
  Record merged = merge(job->record, news);
  if (merged == job->record) return;
  job->record = std::move(merged);
  touched_.insert(runner.job);
}

void Recorder::tell_waiting_jobs(const Mishap& setback) {
  constexpr int most_told = 100;
  int told = 0;
  for (auto& [id, job] : jobs_) {
    if (job.record.outcome != Outcome::waiting || job.record.setback == setback || ++told > most_told) continue;
    job.record.setback = setback;
    touched_.insert(id);
  }
}

bool Recorder::is_overdue(const Job& job, Time now) const {
  if (job.record.outcome == Outcome::waiting)
    return now >= job.heard_at + longest_wait || (job.missed_at && now >= *job.missed_at + news_patience);
  const auto runner = runners_.find(job.record.runner);
  if (runner == runners_.end()) return now >= job.heard_at + news_patience;
  const auto& gone_at = runner->second.gone_at;
  return gone_at && now >= *gone_at + (runner->second.mishap ? death_patience : news_patience);
}

void Recorder::settle(Job& job) {
  if (std::exchange(job.is_settled, true)) return;
  if (job.record.is_open()) {
    job.record.outcome = Outcome::unknown;
    if (const Runner* runner = find_runner(job.record.runner)) {
      job.record.ended_at = runner->ended_at;
      update_job(*runner);
    }
  }
  touched_.insert(job.record.job);
  settled_.push_back(job.record);
}

/// GitHub cuts long lists of events short.
void Recorder::settle_unnamed(const std::string& name, const Runner& runner) {
  Record record = runner.facts.as_record();
  record.runner = name;
  record.ended_at = runner.ended_at;
  record.mishap = runner.mishap;
  record.outcome = runner.mishap ? Outcome::failed : Outcome::unknown;
  settled_.push_back(std::move(record));
}

void Recorder::review(Time now) {
  std::erase_if(jobs_, [&](const auto& entry) {
    const Job& job = entry.second;
    return job.is_settled && now >= job.heard_at + echo_time && !touched_.contains(entry.first);
  });
  for (auto& [id, job] : jobs_) {
    if (!is_any_waiting_ && !job.missed_at) job.missed_at = now;
    if (!job.is_settled && is_overdue(job, now)) settle(job);
  }
  for (auto& [name, runner] : runners_) check_node(runner, now);
  std::erase_if(runners_, [&](const auto& entry) {
    const Runner& runner = entry.second;
    if (!runner.gone_at) return false;
    const Job* job = job_of(runner);
    if (job != nullptr) return job->is_settled;
    if (now < *runner.gone_at + (runner.is_used && runner.mishap ? death_patience : news_patience)) return false;
    if (runner.is_used && runner.job.empty()) settle_unnamed(entry.first, runner);
    return true;
  });
}

void Recorder::finish(Time now) {
  review(now + longest_wait);
}

void Recorder::touch_running(std::size_t part, std::size_t parts, Time now) {
  for (auto& [name, runner] : runners_) {
    if (runner.job.empty() || runner.ended_at || std::hash<std::string>()(name) % parts != part) continue;
    runner.facts.seen_at = now;
    update_job(runner);
  }
}

std::vector<Record> Recorder::open_records() const {
  std::vector<Record> records;
  for (const auto& [id, job] : jobs_) {
    if (job.record.is_open()) records.push_back(job.record);
  }
  return records;
}

Recorder::Changes Recorder::take_changes() {
  Changes changes{.settled = std::exchange(settled_, {})};
  for (const std::string& id : std::exchange(touched_, {})) changes.changed.push_back(jobs_.at(id).record);
  std::ranges::copy_if(changes.settled, std::back_inserter(changes.changed),
                       [](const Record& record) { return record.job.empty(); });
  return changes;
}

bool Recorder::has_running_jobs() const {
  return std::ranges::any_of(runners_,
                             [](const auto& entry) { return entry.second.is_used && !entry.second.ended_at; });
}

Recorder::Job* Recorder::job_of(const Runner& runner) {
  const auto job = jobs_.find(runner.job);
  return job == jobs_.end() ? nullptr : &job->second;
}

}  // namespace berth::history
