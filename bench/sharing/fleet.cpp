#include "bench/sharing/fleet.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "bench/support/fleet_data.hpp"
#include "manifest/blueprint.hpp"
#include "simulate/agenda.hpp"

namespace berth::bench {
namespace {

/// The source's estimate.
constexpr Duration mean_duration = 52min;
constexpr double overload = 3;
constexpr int runners_per_node = 64;

simulate::PoolModel model_of(const FleetPool& pool, int ceiling) {
  const Json object = parse_yaml(formatted(R"({{metadata: {{name: {}}}, spec: {{maxRunners: {},
    github: {{url: "https://github.example/pytorch", secretName: github}}, containerMode: kubernetes-novolume,
    template: {{spec: {{nodeSelector: {{kind: runners}}, containers: [{{name: runner, resources: {{requests: {{cpu: 750m}}}}}}]}}}},
    workflowTemplate: {{spec: {{nodeSelector: {{kind: {}}},
      containers: [{{name: job, resources: {{limits: {{cpu: {}, memory: {}Gi, nvidia.com/gpu: {}}}}}}}]}}}}}}}})",
                                           pool.name, ceiling, pool.node_fleet, pool.cpu, pool.memory_gib, pool.gpus))
                          .value();
  auto spec = std::make_shared<const model::PoolSpec>(model::decode_pool_spec(object).spec);
  const model::Key key{"ci", pool.name};
  const manifest::Blueprint blueprint = manifest::draw_blueprint(*spec, {.key = key}, {});
  return {key, spec, blueprint.shape, blueprint.revision};
}

void add_nodes(simulate::Scenario& scenario, const std::string& kind, const MachineType& machine, int count) {
  const model::Resources room{{"cpu", machine.cpu_millis},
                              {"memory", (model::Milli{machine.memory_mib} << 20U) * model::one_unit},
                              {"pods", machine.pods * model::one_unit},
                              {"nvidia.com/gpu", machine.gpus * model::one_unit}};
  for (int index = 0; index < count; ++index) {
    const std::string name = formatted("{}-{}", kind, index);
    scenario.nodes.push_back({{.name = name,
                               .labels = {{"kind", kind},
                                          {std::string(model::label::os), "linux"},
                                          {std::string(model::label::hostname), name}},
                               .allocatable = room.of_node()}});
  }
}

double share_of_node(const FleetPool& pool, const MachineType& machine) {
  return std::max({pool.cpu * 1000.0 / machine.cpu_millis, pool.memory_gib * 1024.0 / machine.memory_mib,
                   pool.gpus == 0 ? 0.0 : static_cast<double>(pool.gpus) / machine.gpus});
}

}  // namespace

CrowdedFleet crowd_fleet(double scale, Time start, Duration length) {
  std::vector<FleetPool> pools = read_fleet_pools();
  std::erase_if(pools, [](const FleetPool& pool) { return pool.peak_jobs == 0; });
  // Each kind gets the largest machine that its pools name.
  std::map<std::string, MachineType> machines;
  for (const FleetPool& pool : pools) {
    MachineType& machine = machines[pool.node_fleet];
    if (pool.machine.cpu_millis > machine.cpu_millis) machine = pool.machine;
  }
  std::map<std::string, double> nodes;
  for (const FleetPool& pool : pools)
    nodes[pool.node_fleet] += pool.peak_jobs * scale * share_of_node(pool, machines[pool.node_fleet]);

  CrowdedFleet fleet;
  for (auto& [kind, count] : nodes)
    add_nodes(fleet.scenario, kind, machines[kind], static_cast<int>(count = std::ceil(count)));
  simulate::Dice dice(1);
  int runners = 0;
  for (const FleetPool& pool : pools) {
    const double demand = pool.peak_jobs * scale * overload;
    const auto route = static_cast<std::uint32_t>(fleet.pools.size());
    // ARC needs a maximum, and this one would serve the demand.
    const int ceiling = static_cast<int>(std::ceil(demand * 1.5)) + 1;
    runners += ceiling;
    fleet.scenario.pools.push_back(model_of(pool, ceiling));
    fleet.pools.push_back(
        {pool.node_fleet, share_of_node(pool, machines[pool.node_fleet]) / nodes[pool.node_fleet], demand});
    fleet.workload.routes.push_back({route});
    const auto spacing = std::chrono::duration_cast<Duration>(mean_duration / demand);
    for (Duration at = dice.up_to(spacing); at < length; at += spacing)
      fleet.workload.jobs.push_back({start + at, (mean_duration / 2) + dice.up_to(mean_duration), route});
  }
  std::ranges::stable_sort(fleet.workload.jobs, {}, &simulate::Job::queued_at);
  add_nodes(fleet.scenario, "runners", {.cpu_millis = runners_per_node * 750, .memory_mib = 1 << 18U, .pods = 110},
            (runners / runners_per_node) + 1);
  return fleet;
}

}  // namespace berth::bench
