#pragma once

#include "simulate/cloud.hpp"
#include "simulate/cluster.hpp"
#include "simulate/github.hpp"
#include "simulate/runners.hpp"

namespace berth::simulate {

/// All but whoever runs the pools. It borrows the scenario and the workload.
struct World : Setting {
  World(const Scenario* scenario, const Workload* workload, Time start, std::uint64_t seed,
        const Mishaps& mishaps = {});
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() = default;

  /// Adds the fixed nodes, other people's pods and the workers. Watchers that come later miss those events.
  void populate(bool gate_workers);

  const Scenario* scenario;
  Cluster cluster;
  GitHub github;
  Runners runners;
  Cloud cloud;
};

}  // namespace berth::simulate
