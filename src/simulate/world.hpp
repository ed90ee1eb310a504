#pragma once

#include "simulate/cloud.hpp"
#include "simulate/cluster.hpp"
#include "simulate/github.hpp"
#include "simulate/quota.hpp"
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
  /// For the WorkerPool of that index.
  /// False if the quota refuses it.
  bool add_worker(std::size_t index, bool may_be_gated);
  [[nodiscard]] bool admits(const Mold& mold) const { return !quota || quota->admits(mold); }

  const Scenario* scenario;
  Cluster cluster;
  GitHub github;
  Runners runners;
  Cloud cloud;
  int workers_made = 0;
  std::optional<Quota> quota;
};

}  // namespace berth::simulate
