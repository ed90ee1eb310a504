#pragma once

#include "model/pool_spec.hpp"

// A pool's two templates, with their defaults and Berth's additions. Everything else derives from these.
namespace berth::manifest {

/// The name of the pool's service account, Role, RoleBinding and disruption budget.
std::string account_name(std::string_view pool);

/// {metadata, spec}, lacking only what is particular to one runner.
JsonObject runner_template(const model::PoolSpec& spec, std::string_view pool);

/// {metadata, spec}, with the job's container still named "job".
JsonObject workflow_template(const model::PoolSpec& spec);

/// The workflow template as the container hooks read it: gated, labelled and protected.
Json hook_template(JsonObject workflow, std::string_view pool, std::string_view shape);

/// A pod like the one that the hooks would make of the template, for the API server to judge in a dry run.
JsonObject sample_workflow_pod(JsonObject workflow, const model::PoolSpec& spec);

}  // namespace berth::manifest
