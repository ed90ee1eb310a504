#include "simulate/replay.hpp"

#include <algorithm>

#include "simulate/fixed_maximum.hpp"
#include "simulate/meter.hpp"
#include "simulate/process/process.hpp"

namespace berth::simulate {
namespace {

constexpr std::int64_t jobs_per_report = 1000;

/// Long enough for the spare slots to be in place when the first job comes.
Duration warm_up_of(const Scenario& scenario) {
  Duration delay = scenario.new_pod_scale_up_delay;
  Duration boot_time{};
  for (const PoolModel& pool : scenario.pools)
    delay = std::max({delay, pool.spec->placement.scale_up_delay, pool.spec->workflow_placement.scale_up_delay});
  for (const GroupModel& group : scenario.groups) boot_time = std::max(boot_time, group.boot_time);
  return delay + boot_time + scenario.timings.pod_start * 2 + scenario.timings.runner_connect + 2min;
}

/// Replays on other threads would otherwise contend for the names' counts of copies.
Scenario with_own_names(Scenario scenario) {
  const auto renew = [](Name& name) { name = name.text(); };
  for (PoolModel& pool : scenario.pools) {
    for (Name* name : {&pool.key.space, &pool.key.name, &pool.shape.id}) renew(*name);
  }
  for (model::Budget& budget : scenario.budgets) renew(budget.name);
  for (FixedNode& fixed : scenario.nodes) renew(fixed.node.name);
  return scenario;
}

}  // namespace

Reading measure(const Scenario& given, const Workload& workload, JobRange own, const ReplayOptions& options) {
  const Scenario scenario = with_own_names(given);
  const Time first = workload.jobs.empty() ? Time() : workload.jobs.front().queued_at;
  World world(&scenario, &workload, first - warm_up_of(scenario), options.seed);
  Meter meter(&world, &workload, own);
  world.populate(options.policy == Policy::berth);

  std::vector<PoolRecord> records;
  records.reserve(scenario.pools.size());
  for (const PoolModel& pool : scenario.pools) records.push_back({.model = pool});
  std::optional<Process> berth;
  std::optional<FixedMaximum> fixed_maximum;
  if (options.policy == Policy::berth) {
    berth.emplace(&world, &records);
  } else {
    fixed_maximum.emplace(&world);
  }

  for (std::int64_t next_report = jobs_per_report; !meter.has_seen_all();) {
    world.agenda.step(Time::max());
    if (world.github.jobs_ended() < next_report || !options.on_progress) continue;
    options.on_progress(world.github.jobs_ended());
    next_report += jobs_per_report;
  }
  if (options.on_progress) options.on_progress(world.github.jobs_ended());
  return meter.read();
}

Replay replay(const Scenario& scenario, const Workload& workload, const ReplayOptions& options) {
  return sum_up(scenario, std::array{measure(scenario, workload, {0, workload.jobs.size()}, options)});
}

}  // namespace berth::simulate
