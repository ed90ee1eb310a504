#pragma once

#include "control/setup/volumes.hpp"
#include "manifest/blueprint.hpp"

namespace berth::control {

/// What is known of how a pool's pods are admitted, besides what a dry run will say.
struct Hindsight {
  /// May be null.
  std::shared_ptr<const manifest::Blueprint> last;
  /// The outlines of real pods that have differed from it since.
  Json runner;
  Json workflow;
  /// It has long had no room, so it no longer holds on to the size of one job's workflow pod.
  bool is_starved = false;
};

struct JudgedPods {
  std::shared_ptr<const manifest::Blueprint> blueprint;
  std::set<std::string> volume_drivers;
  /// A full quota cut a dry run short, or a claim is not bound, so it is worth asking again.
  bool is_provisional = false;
  /// Set if a real pod does not outrank its placeholder.
  std::optional<std::string> priority_problem;
  /// Set if no placeholder could be made just like its pod.
  std::optional<std::string> mismatch;
};

/// Has the API server admit each real pod in a dry run, and then finds the placeholder that it admits alike.
net::Task<std::expected<JudgedPods, SetupError>> judge_pods(kube::Client* client,
                                                            std::shared_ptr<const model::PoolSpec> spec,
                                                            manifest::Owner owner, Hindsight hindsight);

}  // namespace berth::control
