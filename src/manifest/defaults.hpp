#pragma once

#include "model/pool_spec.hpp"

// What a RunnerPool's templates leave open and only others know. The operator asks, and records it in
// `status.defaults`.
namespace berth::manifest {

/// Adds the start script, unless the record says that the image needs none. Without one, the image's path decides.
void settle_start(model::PoolSpec& spec, JsonView record);
/// Writes in the requests that the namespace gives a container with none.
void settle_requests(model::PoolSpec& spec, JsonView record);

}  // namespace berth::manifest
