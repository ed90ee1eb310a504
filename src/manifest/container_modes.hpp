#pragma once

#include "model/pool_spec.hpp"

namespace berth::manifest {

/// The runner's annotation that holds its hook template; a downward API volume makes a file of it.
inline constexpr std::string_view hook_template_annotation = "berth.dev/hook-template";

inline constexpr std::string_view docker_daemon = "dind";

/// The group of the official image's user.
inline constexpr int runner_group = 1001;

/// Adds to a runner's pod spec what its container mode needs. The user's variables, mounts and volumes win.
void apply_container_mode(JsonObject& spec, model::ContainerMode mode);

/// The volume that the runner has its work folder on, if any.
JsonView work_volume(JsonView runner_spec);

/// The rules of the Role that the container hooks need.
JsonArray hook_rules(model::ContainerMode mode);

/// Where GitHub's runner image has the hooks for a Kubernetes mode.
std::string_view usual_hooks(model::ContainerMode mode);

}  // namespace berth::manifest
