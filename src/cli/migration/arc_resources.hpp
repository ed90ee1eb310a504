#pragma once

#include "kube/resource.hpp"

namespace berth::cli {

inline constexpr kube::Resource runner_sets{"/apis/actions.github.com/v1alpha1", "autoscalingrunnersets"};
inline constexpr kube::Resource ephemeral_sets{runner_sets.group_path, "ephemeralrunnersets"};

}  // namespace berth::cli
