#include "model/node.hpp"

#include <algorithm>

namespace berth::model {

Node decode_node(JsonView object) {
  const JsonView readiness = object["status"]["conditions"].find("type", "Ready");
  Node node{.name = object["metadata"]["name"].string(),
            .labels = object["metadata"]["labels"].string_map(),
            .allocatable = in_scheduler_units(Resources::from_json(object["status"]["allocatable"])).of_node(),
            .ready = readiness["status"].view() == "True",
            .cordoned = object["spec"]["unschedulable"].boolean() || object["metadata"]["deletionTimestamp"]};
  if (readiness["status"].view() == "Unknown") node.silent_since = parse_time(readiness["lastTransitionTime"].view());
  // A kubelet always sets it, but a node that is described in a file may lack it.
  node.labels.emplace(label::os, "linux");
  for (const JsonView taint : object["spec"]["taints"].array()) {
    node.taints.push_back({taint["key"].string(), taint["value"].string(), taint["effect"].string()});
  }
  return node;
}

bool has_taint(const Node& node, std::string_view key) {
  return std::ranges::contains(node.taints, key, &Taint::key);
}

bool is_being_removed(const Node& node) {
  return std::ranges::any_of(node.taints,
                             [](const Taint& taint) { return std::ranges::contains(removal_taints, taint.key); });
}

bool is_draining(const Node& node) {
  return node.cordoned || is_being_removed(node);
}

}  // namespace berth::model
