#pragma once

// What one seed makes: a small cluster, pools, jobs, and which kinds of fault there will be.

#include <optional>
#include <string>
#include <vector>

#include "simulate/scenario.hpp"
#include "simulate/setting.hpp"

namespace berth::test {

inline constexpr Time trial_start = std::chrono::sys_days(std::chrono::year(2026) / 1 / 5);
/// Jobs arrive and faults strike for this long.
inline constexpr Duration storm_time = 6min;

struct PoolRecipe {
  std::string name;
  std::string mode = "none";
  int runner_cpus = 1;
  int workflow_cpus = 1;
  int spare = 1;
  int min_runners = 0;
  std::optional<int> max_runners;
  bool paused = false;
  std::string pending_timeout = "5m";
  /// More fields of the spec, each followed by a comma.
  std::string more;
  /// Its label `team`.
  std::string team;
  bool has_steps = false;
  /// Its pods have the priority classes that keep ordinary pods out of its room.
  bool is_protected = false;
  /// Set for a WorkerPool, whose workers have `runner_cpus`.
  std::optional<int> workers;

  [[nodiscard]] std::string spec() const;
  [[nodiscard]] simulate::PoolModel model() const;
};

enum class Fault {
  node_loss,
  cordon,
  rival_pod,
  runner_crash,
  restart,
  silence,
  edit,
  lost_session,
  relabel,
  broken_runners,
  scaling
};

struct Recipe {
  std::vector<int> node_cpus;
  bool has_burst_nodes = false;
  /// For all pools together, until the storm ends.
  std::optional<int> quota_cpus;
  std::vector<model::Budget> budgets;
  std::vector<PoolRecipe> pools;
  simulate::Workload workload;
  bool github_asks_first = false;
  simulate::Mishaps mishaps;
  /// Each seed has only some kinds, so that one does not always hide another.
  std::vector<Fault> faults;

  [[nodiscard]] simulate::Scenario scenario() const;
  [[nodiscard]] std::string text() const;
};

/// For the pools whose label `team` is its name. `spec` has the other fields, each followed by a comma.
model::Budget budget_for(std::string_view team, std::string_view spec = "");
Recipe recipe_for(std::uint64_t seed);
model::Node fixed_node(const std::string& name, int cpus);
/// Whether a fault has given it a label that no pool accepts.
bool is_relabelled(const model::Node& node);

}  // namespace berth::test
