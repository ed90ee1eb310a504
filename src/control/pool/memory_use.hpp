#pragma once

#include "kube/client.hpp"
#include "plan/ceiling/autoscale.hpp"

namespace berth::control {

/// Asks the metrics API about all nodes and the pool's pods.
net::Task<Result<plan::MemoryUse>> read_memory_use(kube::Client* client, model::Key pool);

}  // namespace berth::control
