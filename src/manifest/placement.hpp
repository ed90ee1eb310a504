#pragma once

#include "model/placement.hpp"

namespace berth::manifest {

/// Adds a pool's eligibility and burst rules to a pod spec. They only ever narrow the template's own.
void apply_placement(JsonObject& spec, const model::PlacementSpec& placement);

/// Narrows a spec that has those rules to its burst nodes.
void keep_to_burst(JsonObject& spec, const model::BurstSpec& burst);

/// For a placeholder that is pinned, or that a job waits for. They could keep Karpenter from finding it a node.
void drop_node_preferences(JsonObject& spec);

}  // namespace berth::manifest
