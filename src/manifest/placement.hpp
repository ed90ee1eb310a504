#pragma once

#include "model/placement.hpp"

namespace berth::manifest {

/// Adds a pool's eligibility and burst rules to a pod spec. They only ever narrow the template's own.
void apply_placement(JsonObject& spec, const model::PlacementSpec& placement);

}  // namespace berth::manifest
