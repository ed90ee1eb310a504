#include "simulate/reading.hpp"

#include <algorithm>

namespace berth::simulate {
namespace {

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

/// At the least spacing of a power of two seconds that makes them few enough.
std::vector<Sample> join_samples(std::span<const Reading> legs) {
  if (legs.size() == 1) return legs.front().samples;
  const Time from = legs.front().from;
  Duration spacing = 1s;
  while ((legs.back().to - from) / spacing >= std::int64_t{most_samples}) spacing *= 2;
  std::vector<Sample> joined;
  for (const Reading& leg : legs) {
    for (const Sample& sample : leg.samples) {
      const Time start = sample.from - (sample.from - from) % spacing;
      if (joined.empty() || joined.back().from != start) joined.push_back({start});
      raise(joined.back(), sample);
    }
  }
  return joined;
}

void add_to(Tally& sum, const Tally& more) {
  sum.total += more.total;
  sum.completed += more.completed;
  sum.stranded += more.stranded;
  sum.unused_cpu_hours += more.unused_cpu_hours;
}

void share_out(std::span<const Reading> legs, std::size_t supply, double node_hours, double price, Replay& result) {
  result.all.node_hours += node_hours;
  result.all.cost += node_hours * price;
  std::vector<double> used(result.pools.size());
  double all_used = 0;
  for (const Reading& leg : legs) {
    for (std::size_t pool = 0; pool < used.size(); ++pool) {
      const auto share = leg.pools[pool].shares.find(supply);
      if (share == leg.pools[pool].shares.end()) continue;
      used[pool] += share->second;
      all_used += share->second;
    }
  }
  for (std::size_t pool = 0; pool < used.size() && all_used > 0; ++pool) {
    result.pools[pool].node_hours += node_hours * used[pool] / all_used;
    result.pools[pool].cost += node_hours * price * used[pool] / all_used;
  }
}

}  // namespace

void raise(Sample& sample, const Sample& other) {
  for (const auto figure : {&Sample::waiting_jobs, &Sample::running_jobs, &Sample::unused_cpus, &Sample::nodes})
    sample.*figure = std::max(sample.*figure, other.*figure);
}

Replay sum_up(const Scenario& scenario, std::span<const Reading> legs) {
  Replay result{.from = legs.front().from, .to = legs.back().to, .samples = join_samples(legs)};
  std::vector<Duration> all_waits;
  for (std::size_t pool = 0; pool < scenario.pools.size(); ++pool) {
    Tally& tally = result.pools.emplace_back();
    std::vector<Duration> waits;
    for (const Reading& leg : legs) {
      add_to(tally, leg.pools[pool].tally);
      waits.append_range(leg.pools[pool].waits);
    }
    add_to(result.all, tally);
    tally.queue = summarise(waits);
    all_waits.append_range(waits);
  }
  result.all.queue = summarise(all_waits);

  for (std::size_t group = 0; group < scenario.groups.size(); ++group) {
    GroupTally& tally = result.groups.emplace_back();
    for (const Reading& leg : legs) {
      tally.node_hours += leg.groups[group].node_hours;
      tally.peak_nodes = std::max(tally.peak_nodes, leg.groups[group].peak_nodes);
    }
    tally.cost = tally.node_hours * scenario.groups[group].hourly_price;
    share_out(legs, group, tally.node_hours, scenario.groups[group].hourly_price, result);
  }
  const double hours = std::chrono::duration<double, std::ratio<3600>>(result.to - result.from).count();
  for (std::size_t node = 0; node < scenario.nodes.size(); ++node)
    share_out(legs, scenario.groups.size() + node, hours, scenario.nodes[node].hourly_price, result);
  return result;
}

}  // namespace berth::simulate
