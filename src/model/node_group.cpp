#include "model/node_group.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/field_reader.hpp"

namespace berth::model {
namespace {

constexpr Milli default_pods = 110 * one_unit;
/// No real node has this name, so nothing that asks for a node by name matches it.
constexpr std::string_view unborn = "(new node)";

bool is_api_version(std::string_view text) {
  const auto parts = split(text, '/');
  return parts.size() <= 2 && std::ranges::all_of(parts, [](const std::string& part) {
           return !part.empty() && !part.starts_with('.') &&
                  part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string::npos;
         });
}

void read_target(const FieldReader& field, ScaleTargetRef& target) {
  if (!field.required()) return;
  field["apiVersion"].required().read(target.api_version);
  field["kind"].required().read(target.kind);
  std::string space;
  std::string name;
  field["namespace"].read(space);
  field["name"].required().read(name);
  target.key = {space, name};
  if (!target.api_version.empty() && !is_api_version(target.api_version))
    field["apiVersion"].refuse("must be GROUP/VERSION, such as cluster.x-k8s.io/v1beta1");
  if (target.has_machines() && target.key.space.empty()) field["namespace"].refuse("is required for Cluster API");
}

void read_taint(const FieldReader& field, Taint& taint) {
  field["key"].required().read(taint.key);
  field["value"].read(taint.value);
  field["effect"].read(taint.effect);
  if (taint.effect != "NoSchedule" && taint.effect != "PreferNoSchedule" && taint.effect != "NoExecute")
    field["effect"].refuse("must be NoSchedule, PreferNoSchedule or NoExecute");
}

void read_node(const FieldReader& field, Node& node) {
  if (!field.required()) return;
  node.labels = field["labels"].value().string_map();
  for (const FieldReader& taint : field["taints"].items()) read_taint(taint, node.taints.emplace_back());

  const FieldReader allocatable = field["allocatable"];
  for (const auto& member : allocatable.value().object()) {
    Milli amount = -1;
    allocatable[member.key()].parse(amount, parse_quantity);
    if (amount >= 0) node.allocatable.set(member.key(), amount);
  }
  for (const std::string_view name : {"cpu", "memory"}) {
    if (allocatable[name].required() && node.allocatable.has(name) && node.allocatable[name] == 0)
      allocatable[name].refuse("must be more than 0");
  }
  node.allocatable = in_scheduler_units(node.allocatable).of_node();
}

}  // namespace

std::string ScaleTargetRef::api_group() const {
  return api_version.contains('/') ? api_version.substr(0, api_version.find('/')) : "";
}

bool ScaleTargetRef::has_machines() const {
  return api_version.starts_with("cluster.x-k8s.io/") && (kind == "MachineDeployment" || kind == "MachineSet");
}

DecodedNodeGroup decode_node_group(JsonView group) {
  DecodedNodeGroup decoded;
  NodeGroupSpec& spec = decoded.spec;
  const FieldReader field(group["spec"], "spec", &decoded.errors);
  read_target(field["scaleTargetRef"], spec.target);
  field["minSize"].read(spec.min_size);
  field["maxSize"].required().read(spec.max_size);
  read_node(field["node"], spec.node);
  field["provisioning"]["timeout"].read(spec.provision_timeout, 1s, false);
  field["provisioning"]["backoff"].read(spec.first_backoff, 1s, false);
  field["scaleDown"]["enabled"].read(spec.scale_down);
  field["scaleDown"]["emptyFor"].read(spec.empty_for, 1s, false);

  if (spec.max_size > max_group_size) field["maxSize"].refuse(formatted("must not exceed {}", max_group_size));
  if (field["maxSize"] && spec.min_size > spec.max_size) field["minSize"].refuse("must not exceed maxSize");
  if (!spec.target.kind.empty() && !spec.target.has_machines() && field["node"] && spec.node.labels.empty())
    field["node"]["labels"].refuse("must tell the group's nodes from all others, as the target has no Machines");
  return decoded;
}

Node new_node_of(const NodeGroupSpec& spec) {
  Node node = spec.node;
  node.name = unborn;
  node.labels.insert(
      {{"kubernetes.io/hostname", node.name}, {"kubernetes.io/os", "linux"}, {"kubernetes.io/arch", "amd64"}});
  if (!node.allocatable.has("pods")) node.allocatable.set("pods", default_pods);
  return node;
}

std::string unfinished(const Node& node, const NodeGroupSpec& spec) {
  if (!node.ready) return "is not Ready";
  for (const auto& [key, value] : spec.node.labels) {
    const auto found = node.labels.find(key);
    if (found == node.labels.end() || found->second != value) return formatted("lacks the label {}={}", key, value);
  }
  for (const Taint& taint : node.taints) {
    if (taint.effect != "PreferNoSchedule" && !std::ranges::contains(spec.node.taints, taint))
      return formatted("has the undeclared taint {}", taint.key);
  }
  for (const auto& [name, amount] : spec.node.allocatable.entries()) {
    if (amount > 0 && node.allocatable[name] == 0) return formatted("has no {}", name);
  }
  return {};
}

}  // namespace berth::model
