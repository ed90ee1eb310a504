#include "model/node_group_objects.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::model {
namespace {

Time creation_of(JsonView object) {
  return parse_time(object["metadata"]["creationTimestamp"].view()).value_or(Time());
}

/// The node that the pod asks for by name, if every term asks for one.
std::string pin_of(JsonView spec) {
  std::string pin;
  for (const JsonView term : required_terms(spec).array()) {
    const auto names = term["matchFields"].find("operator", "In")["values"].strings();
    if (names.empty()) return {};
    pin = names.front();
  }
  return pin;
}

bool has_host_port(JsonView spec) {
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const JsonView container : spec[list].array()) {
      for (const JsonView port : container["ports"].array()) {
        if (port["hostPort"].integer() != 0) return true;
      }
    }
  }
  return false;
}

std::string unmodelled_constraint(JsonView spec, const PodShape& shape) {
  const auto requires_some = [&](std::string_view kind) {
    return !spec["affinity"][kind]["requiredDuringSchedulingIgnoredDuringExecution"].array().empty();
  };
  if (requires_some("podAffinity")) return "required pod affinity";
  if (requires_some("podAntiAffinity")) return "required pod anti-affinity";
  if (spec["topologySpreadConstraints"].find("whenUnsatisfiable", "DoNotSchedule"))
    return "a DoNotSchedule topology spread constraint";
  if (has_host_port(spec)) return "a host port";
  if (shape.provisions_volume) return "a persistent volume claim";
  return spec["resourceClaims"].array().empty() ? "" : "a resource claim";
}

bool is_expendable(JsonView object) {
  return object["spec"]["priority"].integer() < lowest_counted_priority;
}

Tenant::Stay stay_of(JsonView object, const Pod& pod) {
  const JsonView metadata = object["metadata"];
  const JsonView annotations = metadata["annotations"];
  // A job stays whatever its priority, and so does the room that was offered for one.
  if (metadata["labels"][label::pool]) return Tenant::Stay::holds_node;
  if (pod.comes_with_node) return Tenant::Stay::comes_with_node;
  const bool guarded =
      annotations[annotation::safe_to_evict].view() == "false" || annotations[annotation::do_not_disrupt];
  return is_expendable(object) && !guarded ? Tenant::Stay::expendable : Tenant::Stay::holds_node;
}

bool has_failed(JsonView status) {
  return status["phase"].view() == "Failed" || status["failureReason"] ||
         status["deprecated"]["v1beta1"]["failureReason"];
}

/// Providers choose their own reasons, and by convention these say that something went wrong.
std::string complaint_in(JsonView status) {
  for (const JsonView condition : current_conditions(status).array()) {
    const std::string_view type = condition["type"].view();
    const std::string_view reason = condition["reason"].view();
    const bool is_fault = reason.ends_with("Failed") || reason.ends_with("Error") || reason.starts_with("Invalid");
    if (condition["status"].view() == "False" &&
        (type == "HealthCheckSucceeded" ||
         (is_fault && (type == "InfrastructureReady" || type == "BootstrapConfigReady"))))
      return printable(formatted("{}: {}", reason, condition["message"].view()), 300);
  }
  return {};
}

}  // namespace

JsonView current_conditions(JsonView status) {
  return status["v1beta2"] ? status["v1beta2"]["conditions"] : status["conditions"];
}

Host decode_host(JsonView object, Node node) {
  std::erase_if(node.taints, [](const Taint& taint) { return taint.key == cordon_taint; });
  const JsonView annotations = object["metadata"]["annotations"];
  return {.node = std::move(node),
          .uid = object["metadata"]["uid"].string(),
          .provider_id = object["spec"]["providerID"].string(),
          .created = creation_of(object),
          .removing_for = annotations[group_annotation::removing].string(),
          .kept = annotations[group_annotation::keep_node].view() == "true"};
}

Tenant decode_tenant(JsonView object, const Pod& pod) {
  Tenant tenant{.key = pod.key};
  if (pod.finished() || (pod.node.empty() && object["metadata"]["deletionTimestamp"])) return tenant;
  const JsonView spec = object["spec"];
  tenant.requests = pod.requests;
  tenant.stay = stay_of(object, pod);
  tenant.node = pod.node;
  if (tenant.node.empty()) tenant.node = object["status"]["nominatedNodeName"].string();
  if (tenant.node.empty()) tenant.node = pin_of(spec);
  if (!tenant.node.empty() || pod.held || is_expendable(object)) return tenant;
  if (object["status"]["conditions"].find("type", "PodScheduled")["reason"].view() != "Unschedulable") return tenant;

  auto& [shape, waiter] =
      tenant.need.emplace(decode_shape(spec), Waiter{.uid = pod.uid, .created = creation_of(object)});
  if (const JsonView delay = object["metadata"]["annotations"][group_annotation::pod_delay])
    waiter.delay = delay.string();
  waiter.unmodelled = unmodelled_constraint(spec, shape);
  return tenant;
}

PodShape decode_daemon(JsonView daemon_set) {
  return decode_shape(daemon_set["spec"]["template"]["spec"]);
}

Machine decode_machine(JsonView object) {
  const JsonView metadata = object["metadata"];
  Machine machine{.name = metadata["name"].string(),
                  .uid = metadata["uid"].string(),
                  .set = metadata["ownerReferences"].find("kind", "MachineSet")["name"].string(),
                  .node = object["status"]["nodeRef"]["name"].string(),
                  .provider_id = object["spec"]["providerID"].string(),
                  .created = creation_of(object),
                  .failed = has_failed(object["status"]),
                  .complaint = complaint_in(object["status"]),
                  .deleting = static_cast<bool>(metadata["deletionTimestamp"])};
  if (const JsonView name = metadata["annotations"][group_annotation::delete_machine])
    machine.named = name.view() == group_annotation::by_berth ? Machine::Named::by_berth : Machine::Named::by_other;
  return machine;
}

}  // namespace berth::model
