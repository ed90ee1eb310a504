#include "model/shape.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/names.hpp"

namespace berth::model {
namespace {

std::vector<Requirement> decode_requirements(JsonView list) {
  std::vector<Requirement> requirements;
  for (const JsonView item : list.array()) requirements.push_back(decode_requirement(item));
  return requirements;
}

const std::string* label_of(const Node& node, std::string_view key) {
  const auto found = node.labels.find(key);
  return found == node.labels.end() ? nullptr : &found->second;
}

bool holds(const NodeTerm& term, const Node& node) {
  if (term.labels.empty() && term.fields.empty()) return false;
  return std::ranges::all_of(term.labels, [&](const Requirement& r) { return holds(r, label_of(node, r.key)); }) &&
         std::ranges::all_of(term.fields, [&](const Requirement& r) { return holds(r, &node.name.text()); });
}

bool meets_affinity(const Node& node, const PodShape& shape) {
  return shape.terms.empty() || std::ranges::any_of(shape.terms, [&](const NodeTerm& t) { return holds(t, node); });
}

const StringMap::value_type* missing_label(const Node& node, const PodShape& shape) {
  for (const auto& wanted : shape.node_selector) {
    const std::string* value = label_of(node, wanted.first);
    if (value == nullptr || *value != wanted.second) return &wanted;
  }
  return nullptr;
}

bool repels(const Taint& taint, const PodShape& shape) {
  return taint.effect != "PreferNoSchedule" &&
         std::ranges::none_of(shape.tolerations, [&](const Toleration& t) { return tolerates(t, taint); });
}

const Taint* repelling_taint(const Node& node, const PodShape& shape) {
  const auto found = std::ranges::find_if(node.taints, [&](const Taint& taint) { return repels(taint, shape); });
  return found == node.taints.end() ? nullptr : &*found;
}

std::string port_name(JsonView port, std::int64_t number) {
  const std::string_view address = port["hostIP"].view();
  const bool is_on_all = address.empty() || address == "0.0.0.0";
  return formatted("{}{}/{}{}{}", port_prefix, port["protocol"].string("TCP"), is_on_all ? "" : address,
                   is_on_all ? "" : ":", number);
}

void add_ports(Resources& room, JsonView pod_spec, JsonView container) {
  for (const JsonView port : container["ports"].array()) {
    const std::int64_t number = port[pod_spec["hostNetwork"].boolean() ? "containerPort" : "hostPort"].integer();
    if (number > 0) room.set(port_name(port, number), one_unit);
  }
}

/// `volumes` are more than the spec shows.
Resources with_ports_and_volumes(Resources room, JsonView pod_spec, std::int64_t volumes) {
  for (const JsonView container : pod_spec["containers"].array()) add_ports(room, pod_spec, container);
  for (const JsonView container : pod_spec["initContainers"].array()) {
    if (container["restartPolicy"].view() == "Always") add_ports(room, pod_spec, container);
  }
  for (const JsonView volume : pod_spec["volumes"].array()) volumes += volume["ephemeral"] ? 1 : 0;
  if (volumes > 0) room.set(attached_volumes, volumes * one_unit);
  return room;
}

bool looks_across_namespaces(const Json& affinity) {
  const JsonView view(affinity);
  return view["namespaceSelector"] || !view["namespaces"].array().empty() ||
         std::ranges::any_of(view.array(), looks_across_namespaces) ||
         std::ranges::any_of(view.object(), [](const auto& member) { return looks_across_namespaces(member.value()); });
}

Resources claims_of(JsonView pod_spec) {
  Resources claims;
  for (const JsonView volume : pod_spec["volumes"].array()) {
    const JsonView claim = volume["ephemeral"]["volumeClaimTemplate"]["spec"];
    if (!claim) continue;
    const Milli size = Resources::from_json(claim["resources"]["requests"])["storage"];
    claims += {{"persistentvolumeclaims", one_unit}, {"requests.storage", size}};
    if (claim["storageClassName"].view().empty()) continue;
    const std::string in_class = claim["storageClassName"].string() + ".storageclass.storage.k8s.io/";
    claims += {{in_class + "persistentvolumeclaims", one_unit}, {in_class + "requests.storage", size}};
  }
  return claims;
}

}  // namespace

Requirement decode_requirement(JsonView requirement) {
  return {requirement["key"].string(), requirement["operator"].string(), requirement["values"].strings()};
}

bool holds(const Requirement& requirement, const std::string* value) {
  const std::string_view comparison = requirement.comparison;
  if (comparison == "Exists") return value != nullptr;
  if (comparison == "DoesNotExist") return value == nullptr;
  const bool listed = value != nullptr && std::ranges::contains(requirement.values, *value);
  if (comparison == "In") return listed;
  if (comparison == "NotIn") return !listed;
  if (value == nullptr || requirement.values.size() != 1) return false;
  const auto actual = parse_integer(*value);
  const auto bound = parse_integer(requirement.values[0]);
  return actual && bound && ((comparison == "Gt" && *actual > *bound) || (comparison == "Lt" && *actual < *bound));
}

Resources room_taken(JsonView pod) {
  const std::int64_t announced = parse_integer(pod["metadata"]["annotations"][annotation::volumes].view()).value_or(0);
  return with_ports_and_volumes(requests_in_force(pod), pod["spec"], std::clamp<std::int64_t>(announced, 0, 1000));
}

JsonView required_terms(JsonView pod_spec) {
  return pod_spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
}

Toleration decode_toleration(JsonView toleration) {
  return {.key = toleration["key"].string(),
          .any_value = toleration["operator"].view() == "Exists",
          .value = toleration["value"].string(),
          .effect = toleration["effect"].string()};
}

PodShape decode_shape(JsonView pod_spec) {
  PodShape shape{.requests = with_ports_and_volumes(effective_requests(pod_spec), pod_spec, 0),
                 .limits = effective_limits(pod_spec),
                 .node_selector = pod_spec["nodeSelector"].string_map()};
  for (const JsonView term : required_terms(pod_spec).array()) {
    shape.terms.push_back({decode_requirements(term["matchExpressions"]), decode_requirements(term["matchFields"])});
  }
  for (const JsonView toleration : pod_spec["tolerations"].array()) {
    shape.tolerations.push_back(decode_toleration(toleration));
  }
  for (const JsonView volume : pod_spec["volumes"].array()) {
    shape.provisions_volume |= volume["ephemeral"] || volume["persistentVolumeClaim"];
  }
  shape.traits = {.priority_class = pod_spec["priorityClassName"].string(),
                  .has_deadline = static_cast<bool>(pod_spec["activeDeadlineSeconds"]),
                  .is_best_effort = shape.requests.cpu() == 0 && shape.requests.memory() == 0 &&
                                    shape.limits.cpu() == 0 && shape.limits.memory() == 0,
                  .looks_across_namespaces = looks_across_namespaces(pod_spec["affinity"].json())};
  shape.belongings = claims_of(pod_spec);
  return shape;
}

bool tolerates(const Toleration& toleration, const Taint& taint) {
  return (toleration.effect.empty() || toleration.effect == taint.effect) &&
         (toleration.key.empty() || toleration.key == taint.key) &&
         (toleration.any_value || toleration.value == taint.value);
}

bool suits(const Node& node, const PodShape& shape) {
  return missing_label(node, shape) == nullptr && repelling_taint(node, shape) == nullptr &&
         meets_affinity(node, shape);
}

std::string misfit(const Node& node, const Resources& room, const PodShape& shape) {
  if (const auto* label = missing_label(node, shape))
    return formatted("lacks the label {}={}", label->first, label->second);
  if (const Taint* taint = repelling_taint(node, shape)) return formatted("has the taint {}", taint->key);
  if (!meets_affinity(node, shape)) return "does not match the pod's node affinity";
  const auto lacking = with_pod_slot(shape.requests).lacking_in(room);
  return lacking.empty() ? "" : "has too little " + join(lacking, " and ");
}

bool suits_started_job(const Node& node, const PodShape& shape) {
  const auto keeps_off = [&](const Taint& taint) {
    return repels(taint, shape) && taint.key != cordon_taint && !std::ranges::contains(removal_taints, taint.key);
  };
  return missing_label(node, shape) == nullptr && std::ranges::none_of(node.taints, keeps_off) &&
         meets_affinity(node, shape);
}

bool is_open_to(const Node& node, const PodShape& shape) {
  return node.ready && !is_draining(node) && suits(node, shape);
}

}  // namespace berth::model
