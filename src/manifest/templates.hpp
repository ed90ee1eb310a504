#pragma once

#include "model/pool_spec.hpp"

// A pool's two templates, with their defaults and Berth's additions. Everything else derives from these.
namespace berth::manifest {

inline constexpr std::string_view default_cpu = "1";

/// The name of the pool's service account, Role, RoleBinding and disruption budget.
/// It has at most 63 characters, as Cilium makes a label of it.
std::string account_name(std::string_view pool);
/// What the account is called unless that would be too long. A pool from before that limit has one of this name.
std::string full_account_name(std::string_view pool);
/// The account that runners use, unless their template names one.
std::string runner_account_name(const model::ResourceMeta& meta, std::string_view pool);

/// Whether the template has containers, and asks for neither CPU nor memory for the pod, its main container or the
/// Docker daemon. The main container then gets the default template's requests.
bool lacks_requests(JsonView pod_template);

/// The runner's image, unless the template says how to start it or it is the official one.
std::optional<std::string> image_of_unknown_start(const model::PoolSpec& spec);
/// Has the runner started by the official script, for an image that would run only a shell.
void start_with_script(Json& runner_template);

/// {metadata, spec}, lacking only what is particular to one runner.
JsonObject runner_template(const model::PoolSpec& spec, std::string_view pool);

/// {metadata, spec}, with the job's container still named "job".
JsonObject workflow_template(const model::PoolSpec& spec);

/// The workflow template as the container hooks read it: gated, labelled and protected.
Json hook_template(JsonObject workflow, std::string_view pool, std::string_view shape);

/// A pod like the one that the hooks would make of the template, for the API server to judge in a dry run. `work` is
/// the runner's work volume.
JsonObject sample_workflow_pod(JsonObject workflow, const model::PoolSpec& spec, JsonView work);

}  // namespace berth::manifest
