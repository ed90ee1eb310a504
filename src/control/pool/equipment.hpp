#pragma once

#include "control/listener/scale_set.hpp"
#include "control/pool/revisions.hpp"
#include "plan/state.hpp"

namespace berth::control {

/// What carrying out a pool's actions takes. The pool keeps it current.
struct Equipment {
  manifest::Owner owner;
  Blueprints blueprints;
  /// The last credentials that could be read. They outlive their Secret, for winding down.
  std::shared_ptr<github::Api> github;
  ScaleSetRecord scale_set;
  StringMap proxy_variables;
  model::Metadata secret_meta;
  /// GitHub turned the credentials down at the last attempt.
  bool github_refuses = false;
  /// The pool may not use its Secrets.
  bool are_credentials_withheld = false;

  /// The shapes for the planner. It drops the blueprints that no pod needs any more.
  plan::Settings settings(const plan::PoolState& state, const std::string& current_shape);
  /// Runners of a scale set that has been replaced are outdated too.
  [[nodiscard]] std::string revision_of(const manifest::Blueprint& blueprint) const;
  static std::optional<std::int64_t> scale_set_of(const model::Pod& runner);
};

}  // namespace berth::control
