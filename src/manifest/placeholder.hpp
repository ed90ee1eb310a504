#pragma once

#include "model/pool_spec.hpp"
#include "model/resources.hpp"

namespace berth::manifest {

/// What a placeholder's one container asks for, so that the pod as a whole asks for the same as the real one.
struct Room {
  model::Resources requests;
  model::Resources limits;
};

/// Leaves out the runtime class's overhead, which the API server adds to the placeholder too.
Room room_of(JsonView pod_spec);

/// {metadata, spec} of a pod that is placed as the template's is, takes `room`, and does nothing. It passes the
/// restricted Pod Security level.
JsonObject placeholder_template(JsonView real, const Room& room, const model::ReserveSpec& reserve,
                                std::string_view priority_class, bool prepull);

/// A template that can be placed only where both of these can.
JsonObject placed_like_both(JsonView first, JsonView second);

}  // namespace berth::manifest
