#pragma once

#include "control/report/sharing.hpp"

namespace berth::control {

/// The fields of a Deployment that Berth reads.
struct DeploymentReading {
  /// Of its controller.
  std::string owner_uid;
  std::int64_t generation = 0;
  std::int64_t observed_generation = 0;
  std::int64_t replicas = 0;
  std::int64_t ready = 0;
  std::int64_t updated = 0;
  /// Why its pods cannot be created, if they cannot.
  std::string failure;
};

DeploymentReading read_deployment(JsonView object);

struct WorkerReport {
  std::string pool;
  std::int64_t generation = 0;
  /// spec.replicas, within the ceiling.
  int replicas = 0;
  /// It is lower still, for other pools or a Budget.
  bool is_held_back = false;
  DeploymentReading deployment;
  std::optional<std::string> stale;
  std::optional<Problem> rejection;
  std::optional<Problem> apply_problem;
  std::optional<std::string> priority_problem;
  std::optional<Condition> twins;
  Json architectures;
  std::optional<Condition> architecture;
  Standing standing;
};

Json make_worker_status(const WorkerReport& report, const plan::PoolState& state, const plan::Plan& plan,
                        JsonView previous, Time wall_time);

}  // namespace berth::control
