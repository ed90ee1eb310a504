#pragma once

#include "model/resources.hpp"

// An outline is a pod, as {metadata, spec}, with only what bears on its admission and placement. It has no commands,
// variables or mounts, and nothing that Berth adds to a single pod.
namespace berth::manifest {

/// Only these may be overcommitted.
inline constexpr std::array<std::string_view, 3> elastic_resources{"cpu", "memory", "ephemeral-storage"};

Json outline_of(JsonView pod);

model::Resources requests_in(const JsonObject& spec);
/// Gives the first container what the pod lacks of `wanted`. Its limit grows no further than its request, so it stays
/// within any LimitRange that an init container of that size passes.
void make_up(JsonObject& spec, const model::Resources& wanted);

/// What slots for `found`, a job's workflow pod, would have to be if they are to hold `expected` too. It has none of
/// the host ports of that job's services.
Json holding_both(JsonView expected, JsonView found);

/// The outline with the containers and the placement of `witness`, the outline of a pod that the cluster has admitted.
Json corrected(JsonView outline, JsonView witness);

/// All that decides where the pod goes and how much it takes, for a fingerprint.
Json room_facts(JsonView outline);

/// In words, how `found` would take other room than `expected`. Empty if it would not. Both are outlines.
std::string difference(JsonView expected, JsonView found);
/// The same, but for amounts.
std::string difference_in_place(JsonView expected, JsonView found);

}  // namespace berth::manifest
