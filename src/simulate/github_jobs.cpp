// How the model GitHub moves jobs from its queues to pools and runners.

#include <algorithm>

#include "plan/jobs/job_ledger.hpp"
#include "simulate/github.hpp"

namespace berth::simulate {
namespace {

using Kind = model::JobEvent::Kind;

constexpr int most_hand_backs = 3;

}  // namespace

GitHub::GitHub(Setting* setting, const Workload* workload, std::size_t pools)
    : setting_(setting),
      workload_(workload),
      sets_(pools),
      progress_(workload->jobs.size()),
      queues_(workload->routes.size()) {
  for (std::size_t route = 0; route < workload->routes.size(); ++route) {
    for (const std::size_t pool : workload->routes[route]) sets_.at(pool).routes.push_back(route);
  }
  await_arrival();
}

void GitHub::await_arrival() {
  if (next_arrival_ == workload_->jobs.size()) return;
  setting_->agenda.at(job(next_arrival_).queued_at, [this] {
    const JobId id = next_arrival_++;
    if (hooks.on_queued) hooks.on_queued(id);
    count_unstarted(id, 1);
    enqueue(id);
    await_arrival();
  });
}

void GitHub::count_unstarted(JobId id, int change) {
  const std::size_t pool = workload_->routes[job(id).route].front();
  sets_[pool].unstarted += change;
  if (hooks.on_demand) hooks.on_demand(pool);
}

void GitHub::move(JobId id, State state) {
  progress_[id].state = state;
  ++progress_[id].turn;
}

void GitHub::in_case_it_stays(JobId id, Duration patience, std::move_only_function<void()> step) {
  setting_->agenda.after(patience, [this, id, turn = progress_[id].turn, step = std::move(step)] mutable {
    if (progress_[id].turn == turn) step();
  });
}

void GitHub::enqueue(JobId id) {
  const std::vector<std::size_t>& pools = workload_->routes[job(id).route];
  move(id, State::queued);
  queues_[job(id).route].push(id);
  for (const std::size_t pool : pools) dispatch(pool);
  if (progress_[id].state != State::queued) return;
  in_case_it_stays(id, job(id).queued_at + plan::JobLedger::max_age - setting_->now(),
                   [this, id, pool = pools.front()] { end(id, pool, Ending::never_taken); });
}

std::optional<JobId> GitHub::take_oldest(const ScaleSet& set) {
  std::optional<JobId> oldest;
  for (const std::size_t route : set.routes) {
    auto& queue = queues_[route];
    while (!queue.empty() && progress_[queue.top()].state != State::queued) queue.pop();
    if (!queue.empty()) oldest = std::min(oldest.value_or(queue.top()), queue.top());
  }
  if (oldest) queues_[job(*oldest).route].pop();
  return oldest;
}

void GitHub::dispatch(std::size_t pool) {
  ScaleSet& set = sets_[pool];
  const int limit = capacity(pool);
  while (true) {
    while (!set.assigned.empty() && !set.idle.empty()) start(pool);
    const bool is_wanted = std::ssize(set.offered) + std::ssize(set.assigned) + set.running < limit ||
                           set.idle.size() > set.offered.size();
    const auto id = is_wanted ? take_oldest(set) : std::nullopt;
    if (!id) return;
    asks_first ? offer(*id, pool) : assign(*id, pool);
  }
}

void GitHub::offer(JobId id, std::size_t pool) {
  move(id, State::offered);
  sets_[pool].offered.push_back(id);
  announce(pool, Kind::available, id);
  in_case_it_stays(id, setting_->timings.assignment_timeout, [this, id, pool] {
    std::erase(sets_[pool].offered, id);
    sets_[pool].owes_statistics = true;
    send_soon(pool);
    enqueue(id);
  });
}

std::vector<model::JobEvent> GitHub::available(std::size_t pool) const {
  std::vector<model::JobEvent> events;
  for (const JobId id : sets_[pool].offered)
    events.push_back({.kind = Kind::available, .request_id = std::int64_t{id} + 1});
  return events;
}

int GitHub::acquire(std::size_t pool, const std::vector<std::int64_t>& requests) {
  int won = 0;
  for (const std::int64_t request : requests) {
    const auto id = static_cast<JobId>(request - 1);
    if (std::erase(sets_[pool].offered, id) == 0) continue;
    assign(id, pool);
    ++won;
  }
  dispatch(pool);
  return won;
}

void GitHub::assign(JobId id, std::size_t pool) {
  move(id, State::assigned);
  sets_[pool].assigned.push_back(id);
  announce(pool, Kind::assigned, id);
  if (hooks.on_assigned) hooks.on_assigned(id, pool);
  in_case_it_stays(id, setting_->timings.assignment_timeout, [this, id, pool] { hand_back(id, pool); });
}

void GitHub::hand_back(JobId id, std::size_t pool) {
  std::erase(sets_[pool].assigned, id);
  announce(pool, Kind::completed, id);
  if (hooks.on_handed_back) hooks.on_handed_back(id, pool);
  if (progress_[id].hand_backs == most_hand_backs) {
    end(id, pool, Ending::no_room);
  } else {
    move(id, State::away);
    const std::size_t first_pool = workload_->routes[job(id).route].front();
    ++sets_[first_pool].withheld;
    setting_->agenda.after(setting_->timings.reassignment_delay * (1 << progress_[id].hand_backs++),
                           [this, id, first_pool] {
                             --sets_[first_pool].withheld;
                             enqueue(id);
                           });
  }
  dispatch(pool);
}

void GitHub::start(std::size_t pool) {
  ScaleSet& set = sets_[pool];
  Runner& runner = *set.idle.front();
  const JobId id = set.assigned.front();
  set.idle.pop_front();
  set.assigned.pop_front();
  runner.job = id;
  ++set.running;
  move(id, State::running);
  count_unstarted(id, -1);
  announce(pool, Kind::started, id, runner.name);
  hooks.on_job_for_runner(runner.pod, id);
}

void GitHub::end(JobId id, std::size_t pool, Ending ending) {
  if (progress_[id].state != State::running) count_unstarted(id, -1);
  move(id, State::ended);
  ++ended_;
  if (hooks.on_ended) hooks.on_ended(id, pool, ending);
}

void GitHub::finish(std::size_t pool, const Name& name, Ending ending) {
  ScaleSet& set = sets_[pool];
  const auto runner = set.runners.find(name);
  if (runner == set.runners.end() || !runner->second.job) return;
  const JobId id = *runner->second.job;
  announce(pool, Kind::completed, id, name);
  set.dead -= runner->second.has_died ? 1 : 0;
  set.runners.erase(runner);
  --set.running;
  end(id, pool, ending);
  dispatch(pool);
}

Duration GitHub::count_registration() {
  const auto [most, window] = setting_->timings.registration_limit;
  if (most == 0) return 0s;
  std::erase_if(recent_registrations_, [&](Time time) { return time + window <= setting_->now(); });
  if (std::ssize(recent_registrations_) >= most)
    return std::chrono::ceil<std::chrono::seconds>(recent_registrations_.front() + window - setting_->now());
  recent_registrations_.push_back(setting_->now());
  return 0s;
}

std::uint64_t GitHub::register_runner(std::size_t pool, const Name& name) {
  if (!deregister(pool, name).ok()) return 0;
  sets_[pool].runners[name] = {.name = name, .registration = ++registrations_};
  return registrations_;
}

plan::Outcome GitHub::deregister(std::size_t pool, const Name& name) {
  ScaleSet& set = sets_[pool];
  const auto runner = set.runners.find(name);
  if (runner == set.runners.end()) return {plan::Outcome::Kind::absent};
  if (runner->second.job) return {plan::Outcome::Kind::busy};
  if (std::erase(set.idle, &runner->second) > 0) hooks.on_dismissal(runner->second.pod);
  set.runners.erase(runner);
  return {};
}

bool GitHub::is_busy(std::size_t pool, const Name& name) const {
  const auto runner = sets_[pool].runners.find(name);
  return runner != sets_[pool].runners.end() && runner->second.job;
}

bool GitHub::connect(const Pod& runner) {
  ScaleSet& set = sets_[*runner.pool];
  const auto known = set.runners.find(runner.name());
  if (known == set.runners.end() || known->second.registration != runner.secret) return false;
  known->second.pod = runner.id;
  set.idle.push_back(&known->second);
  dispatch(*runner.pool);
  return true;
}

void GitHub::disconnect(std::size_t pool, const Name& name) {
  ScaleSet& set = sets_[pool];
  const auto runner = set.runners.find(name);
  if (runner == set.runners.end()) return;
  std::erase(set.idle, &runner->second);
  if (!runner->second.job || std::exchange(runner->second.has_died, true)) return;
  ++set.dead;
  setting_->agenda.after(setting_->timings.dead_runner_busy,
                         [this, pool, name] { finish(pool, name, Ending::runner_lost); });
}

}  // namespace berth::simulate
