// How the broker moves jobs from the queue to scale sets and runners.

#include <algorithm>

#include "base/text.hpp"
#include "sandbox/github/broker.hpp"

namespace berth::sandbox {

void Broker::configure(Settings settings, Time now) {
  settings_ = std::move(settings);
  while (!settings_.strand_at_zero && !stranded_.empty()) enqueue(jobs_.at(*stranded_.begin() - 1));
  advance(now);
}

void Broker::advance(Time now) {
  while (!job_deadlines_.empty() && job_deadlines_.begin()->first <= now) {
    expire(jobs_.at(job_deadlines_.begin()->second - 1), now);
  }
  for (auto& [id, set] : sets_) {
    std::erase_if(set.polls, [&](const auto& poll) { return poll.second.abandoned && poll.second.expires_at <= now; });
    if (const auto lapse = lapse_time(set); lapse && *lapse <= now) end_session(set);
    dispatch(set, now);
  }
  on_change();
}

std::optional<Time> Broker::next_deadline() const {
  std::optional<Time> earliest;
  const auto consider = [&](Time time) { earliest = std::min(earliest.value_or(time), time); };
  if (!job_deadlines_.empty()) consider(job_deadlines_.begin()->first);
  for (const auto& [id, set] : sets_) {
    if (const auto lapse = lapse_time(set)) consider(*lapse);
    for (const auto& [poll_id, poll] : set.polls) {
      if (poll.abandoned) consider(poll.expires_at);
    }
  }
  return earliest;
}

bool Broker::matches(const ScaleSet& set, const std::string& scope, const std::vector<std::string>& labels) {
  if (!scope.empty() && scope != set.scope && !scope.starts_with(set.scope + "/")) return false;
  return std::ranges::all_of(labels, [&](const std::string& label) {
    const std::string wanted = lowercase(label);
    return wanted == lowercase(set.spec.name) || std::ranges::contains(set.spec.labels, wanted, lowercase);
  });
}

Id Broker::queue_jobs(const JobSpec& spec, std::int64_t count, Time now) {
  bool matched = false;
  bool wanted = false;
  for (const auto& [id, set] : sets_) {
    if (!matches(set, spec.scope, spec.labels)) continue;
    matched = true;
    wanted = wanted || capacity(set) > 0 || set.advertised > 0;
  }
  // As a matrix has.
  constexpr Id most_jobs_in_run = 256;
  const Id first = std::ssize(jobs_) + 1;
  for (Id id = first; id < first + count; ++id) {
    Job& job = jobs_.emplace_back(
        Job{.id = id, .run = id - ((id - first) % most_jobs_in_run), .original = id, .spec = spec, .queued_at = now});
    if (settings_.strand_at_zero && matched && !wanted) {
      stranded_.insert(id);
    } else {
      enqueue(job);
    }
    on_job(job);
  }
  advance(now);
  return first;
}

void Broker::rerun_job(Id id, std::int64_t attempt, Time now) {
  const Job& earlier = job(id);
  Job& again = jobs_.emplace_back(Job{.id = std::ssize(jobs_) + 1,
                                      .run = earlier.run,
                                      .attempt = attempt,
                                      .original = earlier.original,
                                      .spec = earlier.spec,
                                      .queued_at = now});
  enqueue(again);
  on_job(again);
  advance(now);
}

void Broker::set_due(Job& job, std::optional<Time> due) {
  if (job.due) job_deadlines_.erase({*job.due, job.id});
  job.due = due;
  if (due) job_deadlines_.emplace(*due, job.id);
}

/// Takes the job out of whichever list holds it.
void Broker::detach(Job& job) {
  set_due(job, std::nullopt);
  stranded_.erase(job.id);
  if (job.state == JobState::queued) queues_[{job.spec.scope, job.spec.labels}].erase(job.id);
  if (const auto set = sets_.find(job.scale_set); set != sets_.end()) {
    set->second.offered.erase(job.id);
    set->second.assigned.erase(job.id);
    set->second.running.erase(job.id);
  }
}

void Broker::enqueue(Job& job) {
  detach(job);
  job = {.id = job.id,
         .run = job.run,
         .attempt = job.attempt,
         .original = job.original,
         .spec = job.spec,
         .queued_at = job.queued_at,
         .requeues = job.requeues};
  queues_[{job.spec.scope, job.spec.labels}].insert(job.id);
}

Job* Broker::oldest_queued(const ScaleSet& set) {
  Id oldest = 0;
  for (const auto& [key, queue] : queues_) {
    if (queue.empty() || (oldest != 0 && *queue.begin() > oldest)) continue;
    if (matches(set, key.first, key.second)) oldest = *queue.begin();
  }
  return oldest == 0 ? nullptr : &jobs_.at(oldest - 1);
}

void Broker::dispatch(ScaleSet& set, Time now) {
  const std::int64_t limit = capacity(set);
  while (true) {
    while (!set.assigned.empty() && !set.idle_runners.empty()) start(jobs_.at(*set.assigned.begin() - 1), set, now);
    const bool has_room = std::ssize(set.offered) + std::ssize(set.assigned) + std::ssize(set.running) < limit;
    const bool runner_waits = !settings_.capacity_limits_idle_runners && set.idle_runners.size() > set.offered.size();
    Job* job = has_room || runner_waits ? oldest_queued(set) : nullptr;
    if (job == nullptr) return;
    settings_.job_flow == "acquire" ? offer(*job, set, now) : assign(*job, set, now);
  }
}

void Broker::offer(Job& job, ScaleSet& set, Time now) {
  detach(job);
  job.state = JobState::offered;
  job.scale_set = set.id;
  job.was_offered = true;
  set_due(job, now + settings_.assignment_timeout);
  set.offered.insert(job.id);
  set.unsent.push_back(job);
}

std::vector<Id> Broker::acquire(Id set_id, const std::vector<Id>& job_ids, Time now) {
  ScaleSet& set = sets_.at(set_id);
  std::vector<Id> won;
  for (const Id id : job_ids) {
    if (!set.offered.contains(id)) continue;
    assign(jobs_.at(id - 1), set, now);
    won.push_back(id);
  }
  advance(now);
  return won;
}

void Broker::assign(Job& job, ScaleSet& set, Time now) {
  detach(job);
  job.state = JobState::assigned;
  job.scale_set = set.id;
  job.assigned_at = now;
  set_due(job, now + settings_.assignment_timeout);
  set.assigned.insert(job.id);
  set.peak_taken = std::max(set.peak_taken, std::ssize(set.assigned) + std::ssize(set.running));
  set.unsent.push_back(job);
}

void Broker::start(Job& job, ScaleSet& set, Time now) {
  if (is_turn(++starts_, settings_.take_back_every)) {
    // The runner never fetches the job, and goes on listening.
    job.runner = *set.idle_runners.begin();
    job.runner_name = runners_.at(job.runner).name;
    requeue(job, now);
    return;
  }
  Runner& taker = runners_.at(set.idle_runners.extract(set.idle_runners.begin()).value());
  taker.job = job.id;
  detach(job);
  job.state = JobState::running;
  job.runner = taker.id;
  job.runner_name = taker.name;
  job.started_at = now;
  set.running.insert(job.id);
  set.peak_running = std::max(set.peak_running, std::ssize(set.running));
  set.queue_times.push_back(now - job.queued_at);
  set.unsent.push_back(job);
  on_job(job);
}

void Broker::expire(Job& job, Time now) {
  if (job.state == JobState::running) {
    job.was_lost = true;
    finish(job, JobState::failed, "its runner stopped answering", now);
  } else if (job.state != JobState::assigned) {
    enqueue(job);
  } else if (job.requeues < max_requeues) {
    requeue(job, now);
  } else {
    finish(job, JobState::failed, "no runner took it", now);
  }
}

void Broker::requeue(Job& job, Time now) {
  ScaleSet& set = sets_.at(job.scale_set);
  Job& item = set.unsent.emplace_back(job);
  item.state = JobState::canceled;
  item.finished_at = now;
  ++set.totals.requeued;
  ++totals_.requeued;

  detach(job);
  job.state = JobState::queued;
  job.scale_set = 0;
  set_due(job, now + settings_.reassignment_delay * (1 << job.requeues++));
}

void Broker::finish(Job& job, JobState state, const std::string& cause, Time now) {
  detach(job);
  job.state = state;
  job.finished_at = now;
  if (job.runner != 0) erase_runner(job.runner);

  auto total = state == JobState::succeeded ? &Totals::succeeded : &Totals::canceled;
  if (state == JobState::failed) {
    total = &Totals::failed;
    failures_.push_back(formatted("job {}{}{}: {}", job.id, job.runner != 0 ? " on " : "", job.runner_name, cause));
  }
  ++(totals_.*total);
  if (const auto set = sets_.find(job.scale_set); set != sets_.end()) {
    ++(set->second.totals.*total);
    Job& item = set->second.unsent.emplace_back(job);
    if (job.runner == 0) item.state = JobState::canceled;
  }
  on_job(job);
}

void Broker::complete_job(Id runner_id, const Result<>& result, Time now) {
  const Runner* found = runner(runner_id);
  if (found == nullptr || found->job == 0) return;
  Job& job = jobs_.at(found->job - 1);
  finish(job, result && !job.spec.fails ? JobState::succeeded : JobState::failed, result.error_or("a step failed"),
         now);
  advance(now);
}

bool Broker::cancel_job(Id id, Time now) {
  if (id < 1 || id > std::ssize(jobs_) || job(id).state > JobState::assigned) return false;
  finish(jobs_.at(id - 1), JobState::canceled, "", now);
  advance(now);
  return true;
}

std::int64_t Broker::hurry_jobs() {
  std::int64_t count = 0;
  for (Job& each : jobs_) {
    if (each.state != JobState::running) continue;
    each.hurried = true;
    ++count;
  }
  on_change();
  return count;
}

}  // namespace berth::sandbox
