#include "simulate/meter.hpp"

#include <algorithm>

namespace berth::simulate {
namespace {

constexpr Duration backlog_age = 10min;

double hours_of(Duration duration) {
  return std::chrono::duration<double, std::ratio<3600>>(duration).count();
}

/// The pod's larger share of its node's CPU and memory. A pod that asks for nothing still has to pay something.
double share_of(const Pod& pod) {
  const model::Resources& requests = pod.api.requests;
  return std::max({static_cast<double>(requests.cpu()) * pod.node->per_cpu,
                   static_cast<double>(requests.memory()) * pod.node->per_memory, 1e-3});
}

}  // namespace

void Meter::Level::add(double change, Time now) {
  if (now > at) peak = std::max(peak, value);
  hours += value * hours_of(now - std::exchange(at, now));
  value += change;
  // Sums of fractions leave dust.
  if (value < 1e-9) value = 0;
}

Meter::Meter(World* world, const Workload* workload, JobRange own)
    : world_(world),
      workload_(workload),
      own_(own),
      from_(workload->jobs.empty() ? world->now() : workload->jobs[own.first].queued_at),
      unsettled_(own.size()),
      pools_(world->scenario->pools.size()),
      machines_(world->scenario->groups.size()),
      peaks_(machines_.size()) {
  world->cluster.watch(this);
  nodes_.add(static_cast<double>(world->scenario->nodes.size()), now());
  world->cloud.on_machines = [this](std::size_t group, int change) {
    machines_[group].add(change, now());
    nodes_.add(change, now());
    peaks_[group] = std::max(peaks_[group], static_cast<int>(machines_[group].value));
  };
  world->runners.on_work = [this](JobId job, std::size_t pool) { note_work(job, pool); };
  world->runners.on_taken = [this](const Pod& runner) { note_unused(runner, -1); };
  GitHub::Hooks& hooks = world->github.hooks;
  hooks.on_queued = [this](JobId job) {
    jobs_.try_emplace(job);
    waiting_.add(1, now());
    ++arrived_;
    note_lull();
  };
  hooks.on_handed_back = [this](JobId job, std::size_t) { jobs_[job].stranded = true; };
  hooks.on_ended = [this](JobId job, std::size_t pool, GitHub::Ending ending) { note_end(job, pool, ending); };
  world->agenda.at(from_, [this] {
    reading_.at_start = snapshot();
    peaks_ = reading_.at_start.nodes;
    take_sample();
  });
  if (has_sequel()) world->agenda.at(workload->jobs[own.end].queued_at, [this] { note_spending(); });
}

Snapshot Meter::snapshot() const {
  Snapshot seen{.backlogs = std::vector<int>(workload_->routes.size())};
  for (const auto& [job, marks] : jobs_)
    seen.backlogs[workload_->jobs[job].route] +=
        !marks.wait && now() - workload_->jobs[job].queued_at > backlog_age ? 1 : 0;
  for (const Level& group : machines_) seen.nodes.push_back(static_cast<int>(group.value));
  return seen;
}

bool Meter::has_seen_all() const {
  return has_sequel() ? unsettled_ == 0 && !reading_.pools.empty()
                      : world_->github.jobs_ended() == std::ssize(workload_->jobs);
}

void Meter::pod_changed(const Pod& pod, Change change) {
  if (!pod.pool || (change != Change::bound && change != Change::vacated)) return;
  const double sign = change == Change::bound ? 1 : -1;
  pools_[*pod.pool].shares[pod.node->supply].add(sign * share_of(pod), now());
  if (is_placeholder(pod.api.role) || pod.api.role == model::Role::runner) note_unused(pod, sign);
}

void Meter::note_unused(const Pod& pod, double sign) {
  if (sign > 0 ? !unused_.insert(pod.id).second : unused_.erase(pod.id) == 0) return;
  const double cpus = sign * static_cast<double>(pod.api.requests.cpu()) / model::one_unit;
  pools_[*pod.pool].unused_cpus.add(cpus, now());
  unused_cpus_.add(cpus, now());
}

void Meter::note_work(JobId job, std::size_t pool) {
  JobMarks& marks = jobs_[job];
  marks.wait = now() - workload_->jobs[job].queued_at;
  marks.pool = pool;
  unsettled_ -= own_.contains(job) ? 1 : 0;
  waiting_.add(-1, now());
  running_.add(1, now());
}

void Meter::note_end(JobId job, std::size_t pool, GitHub::Ending ending) {
  const JobMarks marks = jobs_[job];
  jobs_.erase(job);
  (marks.wait ? running_ : waiting_).add(-1, now());
  if (marks.wait) note_lull();
  if (!own_.contains(job)) return;
  unsettled_ -= marks.wait ? 0 : 1;
  count(marks, pool, ending);
}

void Meter::count(const JobMarks& marks, std::size_t pool, GitHub::Ending ending) {
  Tally& tally = pools_[pool].tally;
  ++tally.total;
  tally.stranded += marks.stranded || ending == GitHub::Ending::no_room ? 1 : 0;
  if (ending != GitHub::Ending::succeeded) return;
  ++tally.completed;
  pools_[pool].waits.push_back(*marks.wait);
}

void Meter::close_sample() {
  for (Level* level : {&waiting_, &running_, &unused_cpus_, &nodes_}) level->add(0, now());
  const Sample latest{now(), std::exchange(waiting_.peak, 0), std::exchange(running_.peak, 0),
                      std::exchange(unused_cpus_.peak, 0), std::exchange(nodes_.peak, 0)};
  if (!samples_.empty()) raise(samples_.back(), latest);
}

/// The run's length is not known beforehand, so the spacing doubles whenever there are too many samples.
void Meter::take_sample() {
  close_sample();
  if (samples_.size() == most_samples) {
    sample_spacing_ *= 2;
    for (std::size_t index = 0; index < most_samples / 2; ++index) {
      samples_[index] = samples_[2 * index];
      raise(samples_[index], samples_[(2 * index) + 1]);
    }
    samples_.resize(most_samples / 2);
  }
  samples_.push_back({now()});
  world_->agenda.after(sample_spacing_, [this] { take_sample(); });
}

std::vector<Sample> Meter::samples() {
  close_sample();
  std::vector<Sample> closed = samples_;
  if (!closed.empty() && closed.back().from == now()) closed.pop_back();
  return closed;
}

/// This may be the end of all that will run. The day for which a hopeless job stays queued is not to be paid for.
void Meter::note_lull() {
  if (!has_sequel() && arrived_ == workload_->jobs.size() && running_.value == 0) note_spending();
}

void Meter::note_spending() {
  reading_ = {.from = from_, .to = now(), .samples = samples(), .at_start = reading_.at_start, .at_end = snapshot()};
  for (PoolLevels& pool : pools_) {
    pool.unused_cpus.add(0, now());
    Reading::OfPool& spent = reading_.pools.emplace_back(Tally{.unused_cpu_hours = pool.unused_cpus.hours});
    for (auto& [supply, share] : pool.shares) {
      share.add(0, now());
      spent.shares[supply] = share.hours;
    }
  }
  for (std::size_t group = 0; group < machines_.size(); ++group) {
    machines_[group].add(0, now());
    reading_.groups.push_back({.node_hours = machines_[group].hours, .peak_nodes = peaks_[group]});
  }
}

Reading Meter::read() {
  if (reading_.pools.empty()) note_spending();
  // Nothing in a forecast ends a job early once its steps have begun, so a leg need not see those out.
  for (const auto& [job, marks] : jobs_) {
    if (has_sequel() && own_.contains(job) && marks.wait) count(marks, marks.pool, GitHub::Ending::succeeded);
  }
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
    Reading::OfPool& result = reading_.pools[pool];
    pools_[pool].tally.unused_cpu_hours = result.tally.unused_cpu_hours;
    result.tally = pools_[pool].tally;
    result.waits = std::move(pools_[pool].waits);
  }
  return std::move(reading_);
}

}  // namespace berth::simulate
