#include "model/node.hpp"

#include <algorithm>

namespace berth::model {

Node decode_node(JsonView object) {
  Node node{.name = object["metadata"]["name"].string(),
            .labels = object["metadata"]["labels"].string_map(),
            .allocatable = in_scheduler_units(Resources::from_json(object["status"]["allocatable"])),
            .ready = object["status"]["conditions"].find("type", "Ready")["status"].view() == "True",
            .cordoned = object["spec"]["unschedulable"].boolean() || object["metadata"]["deletionTimestamp"]};
  for (const JsonView taint : object["spec"]["taints"].array()) {
    node.taints.push_back({taint["key"].string(), taint["value"].string(), taint["effect"].string()});
  }
  return node;
}

bool is_draining(const Node& node) {
  return node.cordoned || std::ranges::any_of(node.taints, [](const Taint& taint) {
           return taint.key == "ToBeDeletedByClusterAutoscaler" || taint.key == "karpenter.sh/disrupted";
         });
}

}  // namespace berth::model
