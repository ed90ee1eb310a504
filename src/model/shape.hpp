#pragma once

#include <string>
#include <vector>

#include "model/node.hpp"

namespace berth::model {

struct Toleration {
  std::string key;
  bool any_value = false;
  std::string value;
  std::string effect;

  auto operator<=>(const Toleration&) const = default;
};

struct Requirement {
  std::string key;
  std::string comparison;
  std::vector<std::string> values;

  auto operator<=>(const Requirement&) const = default;
};

/// Holds when all its requirements do. An empty term holds for no node.
struct NodeTerm {
  std::vector<Requirement> labels;
  std::vector<Requirement> fields;

  auto operator<=>(const NodeTerm&) const = default;
};

/// What a ResourceQuota's scopes look at.
struct QuotaTraits {
  std::string priority_class;
  bool has_deadline = false;
  bool is_best_effort = false;
  bool looks_across_namespaces = false;

  auto operator<=>(const QuotaTraits&) const = default;
};

/// How much room a pod takes, and on which nodes it may.
struct PodShape {
  Resources requests;
  Resources limits;
  StringMap node_selector;
  /// Required node affinity: any one term is enough.
  std::vector<NodeTerm> terms;
  std::vector<Toleration> tolerations;
  /// The scheduler waits for a volume before it binds such a pod.
  bool provisions_volume = false;
  QuotaTraits traits;
  /// What comes with the pod, in a quota's terms: its Secret, and the claims of its ephemeral volumes.
  Resources belongings;

  auto operator<=>(const PodShape&) const = default;
};

PodShape decode_shape(JsonView pod_spec);
/// All that a pod takes of its node: its requests, its host ports, and volumes that are made for it.
Resources room_taken(JsonView pod);
Requirement decode_requirement(JsonView requirement);
/// `value` is null if there is none.
bool holds(const Requirement& requirement, const std::string* value);
Toleration decode_toleration(JsonView toleration);

/// The terms of a pod spec's required node affinity.
JsonView required_terms(JsonView pod_spec);

bool tolerates(const Toleration& toleration, const Taint& taint);

/// Whether the node has the labels that the pod asks for, and no taint that keeps it off.
bool suits(const Node& node, const PodShape& shape);

/// As suits(), but for the taints of a drain, which waits for a job that has started.
bool suits_started_job(const Node& node, const PodShape& shape);

/// As suits(), on a node that is Ready and not being drained.
bool is_open_to(const Node& node, const PodShape& shape);

/// Why the pod cannot run in `room` on the node, in words that follow the node's name. Empty if it can.
std::string misfit(const Node& node, const Resources& room, const PodShape& shape);

/// The pods of one job.
struct SlotShape {
  enum class Layout { one_pod, two_nodes, one_node };

  Name id;
  Layout layout = Layout::one_pod;
  PodShape runner;
  PodShape workflow;
  /// Pods of the workflow's shape that one job holds room for: none, the workflow pod, or that and a step pod.
  int workflow_pods = 0;
  /// The runner's priority class does not preempt, so it could not take back room that it had left open.
  bool never_preempts = false;
  /// What a volume claim that all runners name allows.
  enum class Sharing { free, one_node, one_pod };
  Sharing sharing = Sharing::free;
  /// The runner's.
  std::string image;
};

}  // namespace berth::model
