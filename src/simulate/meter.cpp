#include "simulate/meter.hpp"

#include <algorithm>

namespace berth::simulate {
namespace {

constexpr std::size_t most_samples = 500;

double hours_of(Duration duration) {
  return std::chrono::duration<double, std::ratio<3600>>(duration).count();
}

/// The pod's larger share of its node's CPU and memory. A pod that asks for nothing still has to pay something.
double share_of(const Pod& pod) {
  const model::Resources& requests = pod.api.requests;
  return std::max({static_cast<double>(requests.cpu()) * pod.node->per_cpu,
                   static_cast<double>(requests.memory()) * pod.node->per_memory, 1e-3});
}

void raise(Sample& sample, const Sample& other) {
  for (const auto figure : {&Sample::waiting_jobs, &Sample::running_jobs, &Sample::unused_cpus, &Sample::nodes})
    sample.*figure = std::max(sample.*figure, other.*figure);
}

QueueTimes summarise(std::vector<Duration>& waits) {
  if (waits.empty()) return {};
  std::ranges::sort(waits);
  QueueTimes times;
  for (std::size_t percent = 0; percent <= 100; ++percent)
    times.percentiles.push_back(waits[std::max<std::size_t>((waits.size() * percent + 99) / 100, 1) - 1]);
  times.p50 = times.percentiles[50];
  times.p95 = times.percentiles[95];
  times.p99 = times.percentiles[99];
  return times;
}

}  // namespace

void Meter::Level::add(double change, Time now) {
  if (now > at) peak = std::max(peak, value);
  hours += value * hours_of(now - std::exchange(at, now));
  value += change;
  // Sums of fractions leave dust.
  if (value < 1e-9) value = 0;
}

Meter::Meter(World* world, const Workload* workload)
    : world_(world),
      workload_(workload),
      from_(workload->jobs.empty() ? world->now() : workload->jobs.front().queued_at),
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
  world->runners.on_work = [this](JobId job) { note_work(job); };
  world->runners.on_taken = [this](const Pod& runner) { note_unused(runner, -1); };
  GitHub::Hooks& hooks = world->github.hooks;
  hooks.on_queued = [this](JobId) {
    waiting_.add(1, now());
    ++arrived_;
    note_lull();
  };
  hooks.on_handed_back = [this](JobId job, std::size_t) { jobs_[job].stranded = true; };
  hooks.on_ended = [this](JobId job, std::size_t pool, GitHub::Ending ending) { note_end(job, pool, ending); };
  world->agenda.at(from_, [this] { take_sample(); });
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

void Meter::note_work(JobId job) {
  jobs_[job].wait = now() - workload_->jobs[job].queued_at;
  waiting_.add(-1, now());
  running_.add(1, now());
}

void Meter::note_end(JobId job, std::size_t pool, GitHub::Ending ending) {
  const JobMarks marks = jobs_[job];
  jobs_.erase(job);
  (marks.wait ? running_ : waiting_).add(-1, now());
  if (marks.wait) note_lull();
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

void Meter::share_out(std::size_t supply, double node_hours, double price, Replay& result) {
  result.all.node_hours += node_hours;
  result.all.cost += node_hours * price;
  std::vector<double> used(pools_.size());
  double all_used = 0;
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
    const auto share = pools_[pool].shares.find(supply);
    if (share == pools_[pool].shares.end()) continue;
    share->second.add(0, now());
    all_used += used[pool] = share->second.hours;
  }
  for (std::size_t pool = 0; pool < pools_.size() && all_used > 0; ++pool) {
    result.pools[pool].node_hours += node_hours * used[pool] / all_used;
    result.pools[pool].cost += node_hours * price * used[pool] / all_used;
  }
}

/// This may be the end of all that will run. The day for which a hopeless job stays queued is not to be paid for.
void Meter::note_lull() {
  if (arrived_ < workload_->jobs.size() || running_.value > 0) return;
  Replay& result = spent_ = {.from = from_, .to = now(), .samples = samples()};
  for (PoolLevels& pool : pools_) {
    pool.unused_cpus.add(0, now());
    result.pools.push_back({.unused_cpu_hours = pool.unused_cpus.hours});
    result.all.unused_cpu_hours += pool.unused_cpus.hours;
  }
  const Scenario& scenario = *world_->scenario;
  for (std::size_t group = 0; group < machines_.size(); ++group) {
    machines_[group].add(0, now());
    const double price = scenario.groups[group].hourly_price;
    result.groups.push_back({machines_[group].hours, machines_[group].hours * price, peaks_[group]});
    share_out(group, machines_[group].hours, price, result);
  }
  for (std::size_t node = 0; node < scenario.nodes.size(); ++node)
    share_out(machines_.size() + node, hours_of(now() - from_), scenario.nodes[node].hourly_price, result);
}

Replay Meter::read() {
  if (spent_.pools.empty()) note_lull();
  Replay result = std::move(spent_);
  // Jobs may still be running.
  result.pools.resize(pools_.size());
  std::vector<Duration> waits;
  for (std::size_t index = 0; index < pools_.size(); ++index) {
    PoolLevels& pool = pools_[index];
    for (Tally* tally : {&result.pools[index], &result.all}) {
      tally->total += pool.tally.total;
      tally->completed += pool.tally.completed;
      tally->stranded += pool.tally.stranded;
    }
    result.pools[index].queue = summarise(pool.waits);
    waits.append_range(pool.waits);
  }
  result.all.queue = summarise(waits);
  return result;
}

}  // namespace berth::simulate
