#pragma once

#include <set>

#include "manifest/blueprint.hpp"

// The objects other than pods that Berth writes, and its patches to pods.
namespace berth::manifest {

/// The pool's own, which its other objects belong to.
Json service_account(const Owner& owner, const model::ResourceMeta& meta, bool for_hooks);
/// The one that `meta` names. It is others' to use too, so nothing owns it.
Json named_account(const Owner& owner, const model::ResourceMeta& meta);
Json hook_role(const Owner& owner, const model::ResourceMeta& meta, model::ContainerMode mode);
/// `accounts` are the names of those that get the rights.
Json hook_role_binding(const Owner& owner, const model::ResourceMeta& meta, const std::set<std::string>& accounts);

/// Refuses every eviction of a protected pod. Its minAvailable is a number that is never reached, because
/// maxUnavailable and percentages need an owner with a scale subresource.
Json disruption_budget(const Owner& owner, const model::ResourceMeta& meta);

/// Named after the runner and owned by its pod, so that it goes with it.
Json runner_secret(const plan::PodRef& runner, const model::Metadata& meta, const StringMap& data);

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
