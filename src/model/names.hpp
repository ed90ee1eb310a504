#pragma once

#include <array>
#include <compare>
#include <string>
#include <string_view>

#include "base/name.hpp"

// Names that Berth stores in the cluster. Later releases must go on reading them.
namespace berth::model {

inline constexpr std::string_view api_version = "berth.dev/v1alpha1";

namespace label {
inline constexpr std::string_view pool = "berth.dev/pool";
inline constexpr std::string_view role = "berth.dev/role";
/// The room that a pod has. Its successor there inherits it.
inline constexpr std::string_view slot = "berth.dev/slot";
/// On the placeholder for a job's step pods.
inline constexpr std::string_view for_steps = "berth.dev/for-steps";
/// Changes when a pool's placeholders would.
inline constexpr std::string_view shape = "berth.dev/shape";
/// Changes when a pool's runners would.
inline constexpr std::string_view revision = "berth.dev/revision";
/// On a placeholder that looks for a node with room for all of a job's pods.
inline constexpr std::string_view scout = "berth.dev/scout";
/// On a WorkerPool's placeholder, since a RunnerPool may have the same name.
inline constexpr std::string_view for_workers = "berth.dev/for-workers";
/// On a placeholder that is kept to the nodes that exist, until the scale-up delay has passed.
inline constexpr std::string_view held = "berth.dev/held";
/// On a placeholder that is kept to burst nodes, so that no autoscaler buys another kind for it.
inline constexpr std::string_view burst_only = "berth.dev/burst-only";
/// On a placeholder that marks a node as of no use to its pool. The pool's others keep away from it.
inline constexpr std::string_view sentry = "berth.dev/sentry";
/// Followed by a volume claim's fingerprint, on the pods that name that claim.
inline constexpr std::string_view claim_prefix = "berth.dev/claim-";
inline constexpr std::string_view hostname = "kubernetes.io/hostname";
inline constexpr std::string_view os = "kubernetes.io/os";
/// On every node that Karpenter has made.
inline constexpr std::string_view karpenter_pool = "karpenter.sh/nodepool";
/// On a pod whose eviction is refused. The pool's disruption budget selects the value "true".
inline constexpr std::string_view guarded = "berth.dev/protected";
inline constexpr std::string_view outside_budget = "idle";
/// The container hooks put this on what they create.
inline constexpr std::string_view runner_pod = "runner-pod";
}  // namespace label

namespace annotation {
inline constexpr std::string_view job = "berth.dev/job";
inline constexpr std::string_view claimed_by = "berth.dev/claimed-by";
/// What a pinned placeholder was made for.
inline constexpr std::string_view purpose = "berth.dev/purpose";
/// On a runner: the room of its job's other pods, which the hooks delete before the job's room is given up.
inline constexpr std::string_view rooms = "berth.dev/rooms";
/// On a finished runner that waits for GitHub: a new process is not to take its room for its slot's.
inline constexpr std::string_view room_given_up = "berth.dev/room-given-up";
/// On a placeholder: how many volumes its pod will have made for itself. The placeholder makes none.
inline constexpr std::string_view volumes = "berth.dev/volumes";
/// How long the placeholders that this one replaces had waited for room.
inline constexpr std::string_view waited = "berth.dev/waited";
/// On a hook's pod whose template tolerates every taint. Berth adds those of its node when it steers the pod.
inline constexpr std::string_view tolerates_all = "berth.dev/tolerates-all";
/// A Secret's consent to pools of other namespaces, and to the addresses that they may use it for.
inline constexpr std::string_view for_namespaces = "berth.dev/for-namespaces";
inline constexpr std::string_view for_url = "berth.dev/for-url";
inline constexpr std::string_view scale_up_delay = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";
inline constexpr std::string_view safe_to_evict = "cluster-autoscaler.kubernetes.io/safe-to-evict";
inline constexpr std::string_view do_not_disrupt = "karpenter.sh/do-not-disrupt";
}  // namespace annotation

inline constexpr std::string_view pool_finalizer = "berth.dev/cleanup";
inline constexpr std::string_view runner_finalizer = "berth.dev/registration";
inline constexpr std::string_view slot_gate = "berth.dev/slot";
/// Nothing sets this condition, so no Service or disruption budget counts a placeholder as ready.
inline constexpr std::string_view readiness_gate = "berth.dev/never-ready";
inline constexpr std::string_view placeholder_class = "berth-placeholder";
inline constexpr std::string_view protected_placeholder_class = "berth-protected-placeholder";
inline constexpr std::string_view protected_job_class = "berth-protected-job";
/// What autoscalers and the clouds' termination handlers put on a node that is about to go, with or without a cordon.
/// Karpenter does not wait for a pod that tolerates its taint, and Cluster Autoscaler for none that arrives after its
/// own.
inline constexpr auto removal_taints = std::to_array<std::string_view>(
    {"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "aws-node-termination-handler/spot-itn",
     "aws-node-termination-handler/asg-lifecycle-termination", "aws-node-termination-handler/rebalance-recommendation",
     "aws-node-termination-handler/scheduled-maintenance", "cloud.google.com/impending-node-termination",
     "remediator.kubernetes.azure.com/unschedulable", "remediator.aks.microsoft.com/unschedulable",
     "aks-node-termination-handler/preempt", "aks-node-termination-handler/terminate",
     "aks-node-termination-handler/redeploy", "aks-node-termination-handler/reboot"});
/// Cluster Autoscaler finds the node unneeded, and will remove it if that lasts.
inline constexpr std::string_view unneeded_taint = "DeletionCandidateOfClusterAutoscaler";

inline constexpr std::string_view runner_container = "runner";
inline constexpr std::string_view job_container = "job";
/// Of a placeholder's containers that are there only for their image.
inline constexpr std::string_view pulling_prefix = "prepull-";
/// The hook of kubernetes-novolume fills the job's volumes from it.
inline constexpr std::string_view hook_init_container = "fs-init";

/// What a WorkerPool's pods are booked under. No RunnerPool can have this name.
inline std::string worker_book(std::string_view pool) {
  return std::string(pool) + "/workers";
}

/// The container hooks name a workflow pod after its runner.
inline constexpr std::string_view workflow_suffix = "-workflow";
inline std::string workflow_pod_of(std::string_view runner) {
  return std::string(runner).append(workflow_suffix);
}

/// A namespaced object's identity; `space` is its namespace.
struct Key {
  Name space;
  Name name;

  auto operator<=>(const Key&) const = default;
  friend std::size_t hash_value(const Key& key) { return (hash_value(key.space) * 31) + hash_value(key.name); }
  [[nodiscard]] std::string text() const { return space.empty() ? name.text() : space + "/" + name; }
};

}  // namespace berth::model
