// What an event and a restart cost the decision code and its cache as the fleet grows. docs/performance.md has the
// method.

#include "base/text.hpp"
#include "bench/scaling/stage.hpp"

namespace berth::bench {
namespace {

constexpr int rounds = 5;
constexpr int samples_per_round = 1000;

/// Medians over the rounds.
struct Figures {
  double job_event_us = 0;
  double node_event_us = 0;
  double restart_ms = 0;
  double heap_mib = 0;
  double quota_event_us = 0;
};

Figures measure(const FleetLayout& layout) {
  // A pool is chosen as often as it has jobs.
  std::vector<std::size_t> pool_of_job;
  for (std::size_t pool = 0; pool < layout.pools.size(); ++pool)
    pool_of_job.insert(pool_of_job.end(), layout.pools[pool].jobs, pool);

  Stage stage(layout);
  std::vector<double> restarts;
  restarts.reserve(rounds);
  const double heap_mib = stage.restart().heap_mib;
  for (int round = 0; round < rounds; ++round) restarts.push_back(stage.restart().seconds * 1000);
  const auto median_of = [&](Cost (Stage::*event)(std::size_t), int samples) {
    std::vector<double> means;
    for (int round = 0; round < rounds; ++round) {
      Cost sum;
      for (int sample = 0; sample < samples; ++sample) {
        // A large prime stride visits the pools in no order that a processor's cache could profit from.
        const Cost one = (stage.*event)(pool_of_job[(round * samples + sample) * 104'729UL % pool_of_job.size()]);
        sum = {sum.seconds + one.seconds, sum.events + one.events};
      }
      means.push_back(sum.microseconds_each());
    }
    return percentile(means, 50);
  };
  Figures figures{.job_event_us = median_of(&Stage::run_job, scaled(samples_per_round)),
                  .node_event_us = median_of(&Stage::relabel, scaled(samples_per_round)),
                  .restart_ms = percentile(restarts, 50),
                  .heap_mib = heap_mib};
  stage.add_quota();
  figures.quota_event_us = median_of(&Stage::run_job, scaled(samples_per_round));
  return figures;
}

void compare() {
  std::optional<Figures> base;
  for (const auto& [copies, load] : {std::pair(1, 1), std::pair(10, 1), std::pair(1, 10)}) {
    const FleetLayout layout = lay_out_fleet(copies, load);
    const Figures now = measure(layout);
    base = base.value_or(now);
    say(formatted(
        "{:3} pools, {:5} nodes, {:5} jobs: a job's event {:.1f} µs ({:.1f}×), a node's {:.1f} µs ({:.1f}×), "
        "a restart {:.0f} ms ({:.1f}×); {:.0f} MiB of cache; under one quota, a job's event {:.1f} µs ({:.1f}×)",
        layout.pools.size(), layout.nodes().size(), layout.jobs(), now.job_event_us,
        now.job_event_us / base->job_event_us, now.node_event_us, now.node_event_us / base->node_event_us,
        now.restart_ms, now.restart_ms / base->restart_ms, now.heap_mib, now.quota_event_us,
        now.quota_event_us / base->quota_event_us));
  }
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("The decision code and its cache, at the fleet's size and at ten times that",
                                     berth::bench::compare);
}
