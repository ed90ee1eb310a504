#pragma once

#include "control/credentials/inputs.hpp"
#include "control/services.hpp"
#include "control/setup/architecture.hpp"
#include "manifest/blueprint.hpp"

namespace berth::control {

/// What the API server makes of a pool's pods.
struct Preparation {
  manifest::Owner owner;
  std::shared_ptr<const manifest::Blueprint> blueprint;
  PoolArchitecture architecture;
  /// For the status: what was filled into the templates.
  Json defaults;
  /// A full quota cut a dry run short, or an image could not be looked up, so it is worth preparing again.
  bool provisional = false;
  /// Set if a real pod does not outrank its placeholder.
  std::optional<std::string> priority_problem;
};

struct SetupError {
  Problem problem;
  /// Otherwise the server could not be asked, which says nothing about the pool.
  bool refused = false;

  /// A failure that may pass, such as an admission webhook being down, shows in the status from the third try.
  [[nodiscard]] bool is_worth_telling(int attempt) const { return refused || attempt >= 3; }
};

/// Looks up the pool's images, and has the API server judge each kind of pod in a dry run, so that a bad template is
/// found before any job is taken.
net::Task<std::expected<Preparation, SetupError>> prepare_pool(const Services* services,
                                                               std::shared_ptr<const model::PoolSpec> spec,
                                                               manifest::Owner owner, Json last_architectures,
                                                               Json last_defaults = {});

/// Adds Berth's finalizer to the pool or removes it. A pool that is gone is no error.
net::Task<Result<>> set_pool_finalizer(kube::Client* client, model::Key pool, std::string uid, bool present);

}  // namespace berth::control
