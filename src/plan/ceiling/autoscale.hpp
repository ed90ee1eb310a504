#pragma once

#include "plan/state.hpp"

// A ceiling that follows measured memory use, for pods that use far more than they request.
namespace berth::plan {

/// Memory in use, from the metrics API: by node, and by the name of the pool's pods.
struct MemoryUse {
  std::map<std::string, model::Milli, std::less<>> nodes;
  std::map<std::string, model::Milli, std::less<>> pods;
};

/// One step. It falls at once, never below the runners that exist, and rises by one after two calm readings.
Autoscaled autoscale(const PoolState& state, const model::Nodes& nodes, const Result<MemoryUse>& use);

bool follows_memory_use(const PoolState& state);
/// The pool's sized ceiling, lowered to the autoscaled one. Unset for no limit.
std::optional<int> ceiling_slots(const PoolState& state);

}  // namespace berth::plan
