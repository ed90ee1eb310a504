// How fairly and how fully a crowded fleet is used: the real operator, in virtual time, beside the model of ARC.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "bench/sharing/fleet.hpp"
#include "bench/support/harness.hpp"
#include "simulate/fixed_maximum.hpp"
#include "simulate/meter.hpp"
#include "simulate/process/process.hpp"

namespace berth::bench {
namespace {

constexpr Time start = std::chrono::sys_days(std::chrono::year(2026) / 1 / 5);
constexpr Duration warm_up = 4h;
constexpr Duration measured = 4h;
constexpr Duration sample_spacing = 2min;
constexpr double tolerance = 0.1;

struct Use {
  /// By pool, on average: the jobs that run, and those that wait.
  std::vector<double> jobs;
  std::vector<double> queued;
  /// Of jobs that run, and of waiting jobs that would fit in the room that those leave.
  double used_cpus = 0;
  double usable_cpus = 0;
  simulate::Replay replay;
};

void take_sample(const CrowdedFleet& fleet, simulate::World& world, Use& use) {
  std::map<Name, model::Resources> taken;
  for (const simulate::Pod* pod : world.cluster.pods()) {
    if (pod->api.role != model::Role::workflow || !pod->api.occupies_node()) continue;
    use.jobs[*pod->pool] += 1.0 / (measured / sample_spacing);
    use.used_cpus += static_cast<double>(pod->api.requests.cpu());
    taken[pod->api.node] += with_pod_slot(pod->api.requests);
  }
  for (std::size_t pool = 0; pool < fleet.pools.size(); ++pool) {
    const model::PodShape& job = fleet.scenario.pools[pool].shape.workflow;
    int waiting = world.github.unstarted(pool);
    use.queued[pool] += static_cast<double>(waiting) / (measured / sample_spacing);
    for (const simulate::FixedNode& fixed : fleet.scenario.nodes) {
      if (waiting == 0 || !suits(fixed.node, job)) continue;
      const int fitting =
          with_pod_slot(job.requests).copies_in(fixed.node.allocatable - taken[fixed.node.name], waiting);
      taken[fixed.node.name] += with_pod_slot(job.requests).times(fitting);
      use.usable_cpus += static_cast<double>(job.requests.cpu() * fitting);
      waiting -= fitting;
    }
  }
}

Use play(const CrowdedFleet& fleet, simulate::Policy policy) {
  simulate::World world(&fleet.scenario, &fleet.workload, start - 2min, 1);
  simulate::Meter meter(&world, &fleet.workload, {0, fleet.workload.jobs.size()});
  world.populate(true);
  std::vector<simulate::PoolRecord> records;
  records.reserve(fleet.scenario.pools.size());
  for (const simulate::PoolModel& pool : fleet.scenario.pools) records.push_back({.model = pool});
  std::optional<simulate::Process> berth;
  std::optional<simulate::FixedMaximum> arc;
  policy == simulate::Policy::berth ? void(berth.emplace(&world, &records)) : void(arc.emplace(&world));

  Use use{.jobs = std::vector<double>(fleet.pools.size()), .queued = std::vector<double>(fleet.pools.size())};
  for (Time at = start + warm_up; at < start + warm_up + measured; at += sample_spacing)
    world.agenda.at(at, [&] { take_sample(fleet, world, use); });
  while (world.agenda.step(start + warm_up + measured)) {
  }
  use.replay = sum_up(fleet.scenario, std::array{meter.read()});
  return use;
}

/// In jobs: the room that the pools of each kind of node had together, split evenly among them up to their demand.
std::vector<double> fair_shares(const CrowdedFleet& fleet, const Use& use) {
  std::map<std::string, std::pair<double, int>> left;
  for (std::size_t pool = 0; pool < fleet.pools.size(); ++pool) {
    left[fleet.pools[pool].kind].first += use.jobs[pool] * fleet.pools[pool].size;
    ++left[fleet.pools[pool].kind].second;
  }
  std::vector<std::size_t> order(fleet.pools.size());
  std::ranges::iota(order, 0);
  // A backlog adds to what arrives, and jobs that GitHub has cancelled were wanted all the same.
  const auto demand = [&](std::size_t pool) {
    return std::max(fleet.pools[pool].demand, use.jobs[pool] + use.queued[pool]);
  };
  std::ranges::sort(order, {}, [&](std::size_t pool) { return demand(pool) * fleet.pools[pool].size; });
  std::vector<double> fair(fleet.pools.size());
  for (const std::size_t pool : order) {
    const auto& [kind, size, load] = fleet.pools[pool];
    auto& [room, pools] = left[kind];
    fair[pool] = std::min(demand(pool), room / pools-- / size);
    room -= fair[pool] * size;
  }
  return fair;
}

void report(std::string_view policy, const CrowdedFleet& fleet, const Use& use) {
  const std::vector<double> fair = fair_shares(fleet, use);
  int competing = 0;
  std::vector<std::string> misses;
  std::size_t largest = 0;
  const auto cpus = [&](std::size_t pool) { return fleet.scenario.pools[pool].shape.workflow.requests.cpu(); };
  for (std::size_t pool = 0; pool < fleet.pools.size(); ++pool) {
    if (std::ranges::count(fleet.pools, fleet.pools[pool].kind, &CrowdedFleet::Pool::kind) < 2) continue;
    ++competing;
    if (cpus(pool) > cpus(largest)) largest = pool;
    if (std::abs(use.jobs[pool] - fair[pool]) > fair[pool] * tolerance)
      misses.push_back(
          formatted("  {}: {:.1f} jobs of {:.1f}", fleet.scenario.pools[pool].key.name, use.jobs[pool], fair[pool]));
  }
  const simulate::Tally& large = use.replay.pools[largest];
  say(formatted("{}: {} of {} competing pools within 10% of their share; {:.1f}% of usable room in use; {} stranded",
                policy, competing - std::ssize(misses), competing,
                100 * use.used_cpus / (use.used_cpus + use.usable_cpus), use.replay.all.stranded));
  say(formatted("  the largest size, {}: {} jobs completed, p95 wait {} s", fleet.scenario.pools[largest].key.name,
                large.completed, large.queue.p95 / 1s));
  if (policy == "Berth") std::ranges::for_each(misses, [](const std::string& line) { say(line); });
}

void run() {
  const CrowdedFleet fleet = crowd_fleet(scaled(1000) / 1000.0, start, warm_up + measured);
  say(formatted("{} pools, {} nodes, {} jobs", fleet.pools.size(), fleet.scenario.nodes.size(),
                fleet.workload.jobs.size()));
  report("Berth", fleet, play(fleet, simulate::Policy::berth));
  report("ARC's model", fleet, play(fleet, simulate::Policy::fixed_maximum));
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("Sharing the fleet at three times its room, in virtual time", berth::bench::run);
}
