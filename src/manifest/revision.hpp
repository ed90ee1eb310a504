#pragma once

#include <optional>

#include "manifest/blueprint.hpp"

// A blueprint as a ControllerRevision. Later releases must go on reading these.
namespace berth::manifest {

/// The same for blueprints that give the same pods.
std::string revision_name(const Blueprint& blueprint, std::string_view pool);
/// `generation` is the pool's.
Json stored_revision(const Blueprint& blueprint, const Owner& owner, std::int64_t generation);
/// Unset if it is none of Berth's.
std::optional<Blueprint> read_revision(JsonView object);

}  // namespace berth::manifest
