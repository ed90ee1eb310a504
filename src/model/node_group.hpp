#pragma once

#include "model/node.hpp"
#include "model/pool_spec.hpp"

namespace berth::model {

inline constexpr int max_group_size = 5000;

/// An object with a scale subresource.
struct ScaleTargetRef {
  std::string api_version;
  std::string kind;
  Key key;

  [[nodiscard]] std::string api_group() const;
  /// Whether each replica is a Cluster API Machine, which can be named for removal.
  [[nodiscard]] bool has_machines() const;
  /// "MachineDeployment ci/burst".
  [[nodiscard]] std::string text() const { return kind + " " + key.text(); }
  bool operator==(const ScaleTargetRef&) const = default;
};

struct NodeGroupSpec {
  ScaleTargetRef target;
  int min_size = 0;
  int max_size = 0;
  /// What a new node will be like, as declared.
  Node node;
  Duration provision_timeout = 15min;
  Duration first_backoff = 5min;
  bool scale_down = true;
  Duration empty_for = 10min;
};

struct DecodedNodeGroup {
  /// A field with an error keeps its default.
  NodeGroupSpec spec;
  std::vector<FieldError> errors;
};

/// Reads the spec of a NodeGroup object and lists every mistake in it.
DecodedNodeGroup decode_node_group(JsonView group);

/// The declared node, with what every kubelet adds unless told otherwise.
Node new_node_of(const NodeGroupSpec& spec);

/// What keeps a node from being the declared one in working order, in words that follow its name. Empty if nothing.
/// Labels, devices and the lifting of start-up taints can all come after Ready.
std::string unfinished(const Node& node, const NodeGroupSpec& spec);

}  // namespace berth::model
