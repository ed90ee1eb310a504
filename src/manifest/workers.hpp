#pragma once

#include "manifest/blueprint.hpp"

// What a WorkerPool becomes.
namespace berth::manifest {

/// {metadata, spec} of a worker.
JsonObject worker_template(const model::PoolSpec& spec, std::string_view pool);

Json worker_deployment(const model::PoolSpec& spec, const Owner& owner, int replicas);

/// The Deployment's selector, as text.
std::string worker_selector(std::string_view pool);

}  // namespace berth::manifest
