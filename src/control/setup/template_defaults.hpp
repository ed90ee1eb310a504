#pragma once

#include "control/services.hpp"
#include "manifest/blueprint.hpp"

namespace berth::control {

struct SettledSpec {
  model::PoolSpec spec;
  /// The answers, for the status.
  Json record;
  /// A full quota or a registry kept an answer back, so it is worth asking again.
  bool is_provisional = false;
};

/// Fills in what a RunnerPool's templates leave open and only others know: the requests that the namespace gives a
/// container that has none, and whether the runner's image starts by itself. `last` is an earlier record, for
/// when they do not answer.
net::Task<std::expected<SettledSpec, kube::Error>> settle_defaults(const Services* services, model::PoolSpec spec,
                                                                   manifest::Owner owner, Json last);

}  // namespace berth::control
