#pragma once

#include "control/services.hpp"
#include "manifest/blueprint.hpp"

namespace berth::control {

struct SettledSpec {
  model::PoolSpec spec;
  /// A full quota or a registry kept an answer back, so it is worth asking again.
  bool is_provisional = false;
};

/// Fills in what a RunnerPool's templates leave open and only others know: the requests that the namespace gives a
/// container that has none, and whether the runner's image starts by itself.
net::Task<std::expected<SettledSpec, kube::Error>> settle_defaults(const Services* services, model::PoolSpec spec,
                                                                   manifest::Owner owner);

}  // namespace berth::control
