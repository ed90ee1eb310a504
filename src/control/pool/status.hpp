#pragma once

#include "control/credentials/inputs.hpp"
#include "control/listener/scale_set.hpp"
#include "control/report/sharing.hpp"

namespace berth::control {

/// Everything that a pool's status is made from.
struct Report {
  std::int64_t generation = 0;
  const plan::PoolState* state = nullptr;
  /// The latest plan, without its actions.
  const plan::Plan* plan = nullptr;
  ScaleSetRecord scale_set;
  int advertised = 0;
  /// The highest that GitHub may still act on.
  int live_offer = 0;
  bool deleting = false;
  /// Why the view of the cluster is stale, if it is.
  std::optional<std::string> stale;

  std::optional<Problem> rejection;
  std::optional<std::string> priority_problem;
  std::optional<Condition> twins;
  Json architectures;
  Json defaults;
  Json images;
  Json runner_version;
  std::optional<Condition> runner_current;
  std::optional<Condition> vault;
  std::optional<Condition> architecture;
  bool connected = false;
  std::optional<Problem> connection_problem;
  std::optional<model::Key> rival;
  std::optional<Problem> demand_problem;
  bool is_demand_read = false;
  std::optional<Condition> recorded;
  Standing standing;
};

/// The whole status, as a merge patch would set it. Conditions that have not changed keep their transition time.
Json make_status(const Report& report, JsonView previous, Time wall_time);

ScaleSetRecord read_scale_set_record(JsonView status);
int read_live_offer(JsonView status);

}  // namespace berth::control
