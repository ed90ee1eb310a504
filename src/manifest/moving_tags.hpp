#pragma once

#include "model/pool_spec.hpp"

namespace berth::manifest {

/// The images of the runner's pod that a kubelet looks up at each start: those tagged latest or not at all, unless
/// their container has another pull policy, and those whose policy is Always. None of them names a digest.
std::vector<std::string> moving_tags(const model::PoolSpec& spec, std::string_view pool);

/// Adds to each of those images its digest, wherever the pod has it.
void pin_images(JsonObject& pod_spec, const StringMap& digests);

}  // namespace berth::manifest
