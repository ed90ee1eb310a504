#pragma once

#include "base/json.hpp"

// An outline is a pod, as {metadata, spec}, with only what bears on its admission and placement. It has no commands,
// variables or mounts, and nothing that Berth adds to a single pod.
namespace berth::manifest {

Json outline_of(JsonView pod);

/// The outline with the containers and the placement of `witness`, the outline of a pod that the cluster has admitted.
Json corrected(JsonView outline, JsonView witness);

/// All that decides where the pod goes and how much it takes, for a fingerprint.
Json room_facts(JsonView outline);

/// In words, how `found` would take other room than `expected`. Empty if it would not. Both are outlines.
std::string difference(JsonView expected, JsonView found);
/// The same, but for amounts.
std::string difference_in_place(JsonView expected, JsonView found);

}  // namespace berth::manifest
