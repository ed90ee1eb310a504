#pragma once

#include "control/credentials/inputs.hpp"
#include "control/services.hpp"
#include "control/setup/architecture.hpp"
#include "control/setup/dry_runs.hpp"

namespace berth::control {

/// What the API server makes of a pool's pods.
struct Preparation {
  manifest::Owner owner;
  JudgedPods pods;
  PoolArchitecture architecture;
  /// For the status: what was filled into the templates.
  Json defaults;
  StringMap digests;
  /// An answer was kept back, so it is worth preparing again.
  bool provisional = false;
};

/// Looks up the pool's images, and has the API server judge each kind of pod in a dry run, so that a bad template is
/// found before any job is taken.
net::Task<std::expected<Preparation, SetupError>> prepare_pool(const Services* services,
                                                               std::shared_ptr<const model::PoolSpec> spec,
                                                               manifest::Owner owner, Hindsight hindsight,
                                                               Json last_architectures, Json last_defaults = {},
                                                               StringMap last_digests = {});

/// Adds Berth's finalizer to the pool or removes it. A pool that is gone is no error.
net::Task<Result<>> set_pool_finalizer(kube::Client* client, model::Key pool, std::string uid, bool present);

}  // namespace berth::control
