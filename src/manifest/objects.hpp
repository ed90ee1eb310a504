#pragma once

#include "manifest/blueprint.hpp"

// The objects other than pods that Berth writes, and its patches to pods.
namespace berth::manifest {

Json service_account(const Owner& owner, bool for_hooks);
Json hook_role(const Owner& owner, model::ContainerMode mode);
Json hook_role_binding(const Owner& owner);

/// Refuses every eviction of a protected pod. Its minAvailable is a number that is never reached, because
/// maxUnavailable and percentages need an owner with a scale subresource.
Json disruption_budget(const Owner& owner);

/// Named after the runner and owned by its pod, so that it goes with it.
Json runner_secret(const plan::PodRef& runner, const StringMap& data);

/// Merge patches. Each names the pod's UID, so it cannot land on another pod of that name.
Json mark_patch(const plan::Mark& mark);
Json nomination_patch(std::string_view uid, std::string_view node);
Json removal_toleration_patch(JsonView pod);
/// Pins, ungates and adopts a hook's pod in one write.
Json steer_patch(const plan::Steer& steer, JsonView pod, const model::Nodes& nodes);

/// A strategic merge patch that removes Berth's finalizer and no other.
Json finalizer_removal(const plan::PodRef& runner);

/// A strategic patch that leaves other gates as they are.
Json ungate_patch(std::string_view uid);

}  // namespace berth::manifest
