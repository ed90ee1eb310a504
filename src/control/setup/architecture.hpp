#pragma once

#include "control/options.hpp"
#include "control/report/conditions.hpp"
#include "net/task.hpp"

namespace berth::control {

struct PoolArchitecture {
  /// With the architectures in its templates.
  std::shared_ptr<const model::PoolSpec> spec;
  /// For status.architectures, from where it outlasts a restart during a registry's outage.
  Json record;
  std::optional<Condition> condition;
  /// A look-up failed, so it is worth asking again.
  bool incomplete = false;
  /// No schedulable architecture runs all the images.
  std::optional<Problem> refusal;
};

/// Looks up the pool's images. Without a resolver, a stated preference is taken on trust.
net::Task<PoolArchitecture> resolve_architecture(admission::Resolver* resolver,
                                                 std::shared_ptr<const model::PoolSpec> spec, model::Key pool,
                                                 Json last_record);

}  // namespace berth::control
