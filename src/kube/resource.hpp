#pragma once

#include <string>
#include <string_view>

#include "model/names.hpp"

namespace berth::kube {

/// A kind of object, as the API's paths spell it.
struct Resource {
  std::string_view group_path;
  std::string_view plural;

  /// An empty namespace is the whole cluster.
  [[nodiscard]] std::string collection(std::string_view space) const;
  [[nodiscard]] std::string object(const model::Key& key) const;
};

inline constexpr Resource config_maps{"/api/v1", "configmaps"};
inline constexpr Resource events{"/api/v1", "events"};
inline constexpr Resource limit_ranges{"/api/v1", "limitranges"};
inline constexpr Resource namespaces{"/api/v1", "namespaces"};
inline constexpr Resource volume_claims{"/api/v1", "persistentvolumeclaims"};
inline constexpr Resource volumes{"/api/v1", "persistentvolumes"};
inline constexpr Resource nodes{"/api/v1", "nodes"};
inline constexpr Resource pods{"/api/v1", "pods"};
inline constexpr Resource resource_quotas{"/api/v1", "resourcequotas"};
inline constexpr Resource secrets{"/api/v1", "secrets"};
inline constexpr Resource service_accounts{"/api/v1", "serviceaccounts"};
inline constexpr Resource custom_resource_definitions{"/apis/apiextensions.k8s.io/v1", "customresourcedefinitions"};
inline constexpr Resource budgets{"/apis/berth.dev/v1alpha1", "budgets"};
inline constexpr Resource runner_pools{"/apis/berth.dev/v1alpha1", "runnerpools"};
inline constexpr Resource worker_pools{"/apis/berth.dev/v1alpha1", "workerpools"};
inline constexpr Resource controller_revisions{"/apis/apps/v1", "controllerrevisions"};
inline constexpr Resource deployments{"/apis/apps/v1", "deployments"};
inline constexpr Resource leases{"/apis/coordination.k8s.io/v1", "leases"};
inline constexpr Resource jobs{"/apis/batch/v1", "jobs"};
inline constexpr Resource disruption_budgets{"/apis/policy/v1", "poddisruptionbudgets"};
inline constexpr Resource role_bindings{"/apis/rbac.authorization.k8s.io/v1", "rolebindings"};
inline constexpr Resource roles{"/apis/rbac.authorization.k8s.io/v1", "roles"};
inline constexpr Resource priority_classes{"/apis/scheduling.k8s.io/v1", "priorityclasses"};
inline constexpr Resource runtime_classes{"/apis/node.k8s.io/v1", "runtimeclasses"};
inline constexpr Resource storage_classes{"/apis/storage.k8s.io/v1", "storageclasses"};
inline constexpr Resource node_metrics{"/apis/metrics.k8s.io/v1beta1", "nodes"};
inline constexpr Resource pod_metrics{"/apis/metrics.k8s.io/v1beta1", "pods"};
inline constexpr Resource csi_nodes{"/apis/storage.k8s.io/v1", "csinodes"};

}  // namespace berth::kube
