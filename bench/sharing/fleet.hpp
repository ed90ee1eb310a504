#pragma once

#include "simulate/scenario.hpp"

namespace berth::bench {

/// PyTorch's pools on its kinds of node, with three times the work that those have room for.
struct CrowdedFleet {
  struct Pool {
    /// Pools of one kind of node compete.
    std::string kind;
    /// A job's share of all such nodes, by its dominant resource.
    double size = 0;
    /// The jobs that would run at once if there were room.
    double demand = 0;
  };

  simulate::Scenario scenario;
  simulate::Workload workload;
  /// As the scenario's.
  std::vector<Pool> pools;
};

CrowdedFleet crowd_fleet(double scale, Time start, Duration length);

}  // namespace berth::bench
