#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/name.hpp"
#include "base/time.hpp"
#include "model/names.hpp"
#include "model/resources.hpp"

namespace berth::model {

inline constexpr std::string_view cordon_taint = "node.kubernetes.io/unschedulable";

struct Taint {
  std::string key;
  std::string value;
  std::string effect;

  bool operator==(const Taint&) const = default;
};

struct Node {
  Name name;
  StringMap labels;
  std::vector<Taint> taints;
  Resources allocatable;
  bool ready = true;
  /// Marked unschedulable, or being deleted.
  bool cordoned = false;
  /// Set while its kubelet does not answer. One that only calls it not ready may still run its pods.
  std::optional<Time> silent_since;

  bool operator==(const Node&) const = default;
};

using Nodes = std::map<std::string, Node, std::less<>>;

Node decode_node(JsonView object);

bool has_taint(const Node& node, std::string_view key);
inline bool is_karpenters(const Node& node) {
  return node.labels.contains(label::karpenter_pool);
}
/// Whether a node autoscaler or the cloud is about to remove the node.
bool is_being_removed(const Node& node);
/// Whether a drain or a node autoscaler is emptying the node.
bool is_draining(const Node& node);

}  // namespace berth::model
