#pragma once

#include "control/inputs.hpp"
#include "manifest/blueprint.hpp"

namespace berth::control {

/// What the API server makes of a pool's pods.
struct Preparation {
  manifest::Owner owner;
  std::shared_ptr<const manifest::Blueprint> blueprint;
  /// A full quota kept a dry run from finishing, so the amounts are the template's own.
  bool provisional = false;
  /// Set if a real pod does not outrank its placeholder.
  std::optional<std::string> priority_problem;
};

struct SetupError {
  Problem problem;
  /// Otherwise the server could not be asked, which says nothing about the pool.
  bool refused = false;
};

/// Applies the pool's service account, disruption budget and RBAC, and has the API server judge each kind of pod in a
/// dry run, so that a bad template is found before any job is taken.
net::Task<std::expected<Preparation, SetupError>> prepare_pool(kube::Client* client,
                                                               std::shared_ptr<const model::PoolSpec> spec,
                                                               manifest::Owner owner);

/// Adds Berth's finalizer to the pool or removes it. A pool that is gone is no error.
net::Task<Result<>> set_pool_finalizer(kube::Client* client, model::Key pool, std::string uid, bool present);

}  // namespace berth::control
