#pragma once

#include "bench/support/contender.hpp"
#include "bench/support/fleet_data.hpp"

// The fleet at its peak, laid out on nodes. Each pool has nodes of its own for its workflow pods, and all runner pods
// share one group of nodes.
namespace berth::bench {

struct NodeGroupLayout {
  /// The value of the label that selects these nodes.
  std::string name;
  MachineType machine;
  int pods_per_node = 0;

  [[nodiscard]] int nodes_for(int pods) const { return (pods + pods_per_node - 1) / pods_per_node; }
  [[nodiscard]] std::string node_name(int index) const;
  /// As the body of the sandbox's POST /nodes.
  [[nodiscard]] JsonObject node(int index) const;
};

struct PoolLayout {
  PoolOrder order;
  NodeGroupLayout nodes;
  int jobs = 0;
};

struct FleetLayout {
  std::vector<PoolLayout> pools;
  NodeGroupLayout runner_nodes;

  [[nodiscard]] int jobs() const;
  /// With room for each pool's jobs and one spare slot.
  [[nodiscard]] JsonArray nodes() const;
};

/// `copies` of each pool, each with `load` times its peak of jobs.
FleetLayout lay_out_fleet(int copies, double load);

}  // namespace berth::bench
