#include "bench/support/fleet_layout.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace berth::bench {
namespace {

constexpr std::string_view group_label = "example.com/node-group";
constexpr std::string_view gpu = "nvidia.com/gpu";
constexpr std::string_view runner_machine = "m8g.12xlarge";
constexpr int runner_cpu_millis = 750;
/// With this bound the peak takes about as many nodes as in PyTorch's own simulation.
constexpr int most_cpu_millis = 96'000;

/// The type in the pool's fleet that holds most of its jobs.
NodeGroupLayout choose_nodes(FleetPool pool, const std::vector<MachineType>& types) {
  NodeGroupLayout best{pool.name, pool.machine, pool.jobs_per_machine()};
  for (const MachineType& type : types) {
    if (!std::ranges::contains(type.fleets, pool.node_fleet) || (type.gpus == 0 && type.cpu_millis > most_cpu_millis))
      continue;
    pool.machine = type;
    if (pool.jobs_per_machine() > best.pods_per_node) best = {pool.name, type, pool.jobs_per_machine()};
  }
  return best;
}

}  // namespace

std::string NodeGroupLayout::node_name(int index) const {
  return formatted("{}-{}.compute.internal", name, index);
}

JsonObject NodeGroupLayout::node(int index) const {
  const JsonObject labels{{group_label, name},
                          {"kubernetes.io/arch", machine.arch},
                          {"kubernetes.io/hostname", node_name(index)},
                          {"node.kubernetes.io/instance-type", machine.name},
                          {"topology.kubernetes.io/region", "us-east-2"},
                          {"topology.kubernetes.io/zone", formatted("us-east-2{}", "abc"[index % 3])},
                          {"karpenter.sh/capacity-type", "on-demand"},
                          {"karpenter.sh/initialized", "true"},
                          {"karpenter.sh/nodepool", name}};
  return {{"name", node_name(index)},
          {"cpu", formatted("{}m", machine.cpu_millis)},
          {"memory", formatted("{}Mi", machine.memory_mib)},
          {"pods", machine.pods},
          {"resources", JsonObject{{gpu, std::to_string(machine.gpus)}}},
          {"labels", labels}};
}

int FleetLayout::jobs() const {
  int sum = 0;
  for (const PoolLayout& pool : pools) sum += pool.jobs;
  return sum;
}

JsonArray FleetLayout::nodes() const {
  JsonArray all;
  const auto add = [&](const NodeGroupLayout& group, int pods) {
    for (int index = 0; index < group.nodes_for(pods); ++index) all.emplace_back(group.node(index));
  };
  add(runner_nodes, jobs() + static_cast<int>(pools.size()));
  for (const PoolLayout& pool : pools) add(pool.nodes, pool.jobs + 1);
  return all;
}

FleetLayout lay_out_fleet(int copies, double load) {
  const std::vector<MachineType> types = read_machine_types();
  const auto shared = std::ranges::find(types, runner_machine, &MachineType::name);
  if (shared == types.end()) throw std::runtime_error(formatted("nodes.csv lacks {}", runner_machine));
  FleetLayout layout{.runner_nodes = {"runners", *shared, shared->cpu_millis / runner_cpu_millis}};
  const Json runner = pod_template("runner", {{"cpu", formatted("{}m", runner_cpu_millis)}, {"memory", "1Gi"}},
                                   {{group_label, layout.runner_nodes.name}});
  for (int copy = 0; copy < copies; ++copy) {
    for (FleetPool pool : read_fleet_pools()) {
      if (copy > 0) pool.name = formatted("c{}-{}", copy, pool.name);
      JsonObject requests{{"cpu", std::to_string(pool.cpu)}, {"memory", formatted("{}Gi", pool.memory_gib)}};
      if (pool.gpus > 0) requests[gpu] = std::to_string(pool.gpus);
      layout.pools.push_back({.order = {.name = pool.name,
                                        .runner = runner,
                                        .workflow = pod_template("job", requests, {{group_label, pool.name}})},
                              .nodes = choose_nodes(pool, types),
                              .jobs = static_cast<int>(std::lround(pool.peak_jobs * load))});
    }
  }
  return layout;
}

}  // namespace berth::bench
