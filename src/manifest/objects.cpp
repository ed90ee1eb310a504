#include "manifest/objects.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "manifest/container_modes.hpp"
#include "manifest/pod_edit.hpp"
#include "manifest/templates.hpp"
#include "manifest/tolerations.hpp"

namespace berth::manifest {
namespace {

constexpr std::string_view rbac_group = "rbac.authorization.k8s.io";

JsonObject reference_to(std::string_view kind, std::string_view name, std::string_view uid) {
  return {{"apiVersion", "v1"}, {"kind", kind}, {"name", name}, {"uid", uid}};
}

JsonObject metadata_of(std::string_view name, std::string_view pool, const model::Metadata& meta) {
  JsonObject metadata{{"name", name}, {"labels", to_json(meta.labels)}};
  object_at(metadata, "labels")[model::label::pool] = pool;
  if (!meta.annotations.empty()) metadata["annotations"] = to_json(meta.annotations);
  return metadata;
}

/// Everything but the account itself belongs to the account, and so outlasts the pool's last runner.
JsonObject account_object(const Owner& owner, std::string_view api_version, std::string_view kind,
                          const model::Metadata& meta) {
  const std::string name = account_name(owner.key.name);
  JsonObject metadata = metadata_of(name, owner.key.name.text(), meta);
  if (kind != "ServiceAccount")
    metadata["ownerReferences"] = JsonArray(1, reference_to("ServiceAccount", name, owner.account_uid));
  return {{"apiVersion", api_version}, {"kind", kind}, {"metadata", std::move(metadata)}};
}

}  // namespace

Json service_account(const Owner& owner, const model::ResourceMeta& meta, bool for_hooks) {
  const bool is_runners = runner_account_name(meta, owner.key.name) == account_name(owner.key.name);
  JsonObject account =
      account_object(owner, "v1", "ServiceAccount", is_runners ? meta.service_account : model::Metadata());
  if (for_hooks) account["automountServiceAccountToken"] = true;
  return account;
}

Json named_account(const Owner& owner, const model::ResourceMeta& meta) {
  return {{"apiVersion", "v1"},
          {"kind", "ServiceAccount"},
          {"metadata", metadata_of(meta.account_name, owner.key.name.text(), meta.service_account)}};
}

Json hook_role(const Owner& owner, const model::ResourceMeta& meta, model::ContainerMode mode) {
  JsonObject role = account_object(owner, "rbac.authorization.k8s.io/v1", "Role", meta.role);
  role["rules"] = hook_rules(mode);
  return role;
}

Json hook_role_binding(const Owner& owner, const model::ResourceMeta& meta, const std::set<std::string>& accounts) {
  JsonObject binding = account_object(owner, "rbac.authorization.k8s.io/v1", "RoleBinding", meta.role_binding);
  binding["roleRef"] = {{"apiGroup", rbac_group}, {"kind", "Role"}, {"name", account_name(owner.key.name)}};
  for (const std::string& name : accounts)
    array_at(binding, "subjects")
        .push_back({{"kind", "ServiceAccount"}, {"name", name}, {"namespace", owner.key.space}});
  return binding;
}

Json disruption_budget(const Owner& owner, const model::ResourceMeta& meta) {
  JsonObject budget = account_object(owner, "policy/v1", "PodDisruptionBudget", meta.disruption_budget);
  const JsonObject labels{{model::label::pool, owner.key.name}, {model::label::guarded, "true"}};
  budget["spec"] = {{"minAvailable", 1'000'000},
                    {"unhealthyPodEvictionPolicy", "IfHealthyBudget"},
                    {"selector", JsonObject{{"matchLabels", labels}}}};
  return budget;
}

Json runner_secret(const plan::PodRef& runner, const model::Metadata& meta, const StringMap& data) {
  JsonObject encoded;
  for (const auto& [key, value] : data) encoded[key] = to_base64(value);
  JsonObject metadata = metadata_of(runner.key.name.text(), runner.pool.text(), meta);
  object_at(metadata, "labels")[model::label::role] = to_text(model::Role::runner);
  metadata["ownerReferences"] = JsonArray(1, reference_to("Pod", runner.key.name, runner.uid));
  return {{"apiVersion", "v1"},
          {"kind", "Secret"},
          {"metadata", std::move(metadata)},
          // A kubelet need not watch an immutable Secret.
          {"immutable", true},
          {"data", std::move(encoded)}};
}

Json mark_patch(const plan::Mark& mark) {
  JsonObject metadata{{"uid", mark.pod.uid}};
  set_protection(metadata, mark.protection, true);
  JsonObject& annotations = object_at(metadata, "annotations");
  annotations[model::annotation::job] = mark.job.empty() ? Json() : Json(mark.job);
  annotations[model::annotation::claimed_by] = mark.runner.empty() ? Json() : Json(mark.runner.text());
  annotations[model::annotation::rooms] = mark.rooms.empty() ? Json() : Json(model::to_text(mark.rooms));
  if (mark.gives_up_room) annotations[model::annotation::room_given_up] = "true";
  JsonObject& labels = object_at(metadata, "labels");
  labels[model::label::slot] = mark.slot.text();
  labels[model::label::sentry] = mark.sentry ? Json("true") : Json();
  labels[model::label::for_steps] = mark.for_steps ? Json("true") : Json();
  return JsonObject{{"metadata", std::move(metadata)}};
}

Json ungate_patch(std::string_view uid) {
  const JsonArray gates(1, JsonObject{{"name", model::slot_gate}, {"$patch", "delete"}});
  return {{"metadata", JsonObject{{"uid", uid}}}, {"spec", JsonObject{{"schedulingGates", gates}}}};
}

Json nomination_patch(std::string_view uid, std::string_view node) {
  return {{"metadata", JsonObject{{"uid", uid}}}, {"status", JsonObject{{"nominatedNodeName", node}}}};
}

Json removal_toleration_patch(JsonView pod) {
  JsonObject spec{{"tolerations", pod["spec"]["tolerations"].array()}};
  tolerate_removal(spec);
  return {{"metadata", JsonObject{{"uid", pod["metadata"]["uid"].view()}}}, {"spec", std::move(spec)}};
}

Json steer_patch(const plan::Steer& steer, JsonView pod, const model::Nodes& nodes) {
  const bool serves_job = steer.role != model::Role::worker;
  JsonObject metadata{{"uid", steer.pod.uid}};
  if (serves_job)
    metadata["labels"] = {{model::label::role, to_text(steer.role)}, {model::label::runner_pod, steer.runner.key.name}};
  if (!steer.slot.empty()) object_at(metadata, "labels")[model::label::slot] = steer.slot.text();
  // kubectl drain refuses to touch a pod that has no controller. A step Job's pod has one already.
  JsonArray owners = pod["metadata"]["ownerReferences"].array();
  if (serves_job &&
      std::ranges::none_of(owners, [](const Json& owner) { return JsonView(owner)["controller"].boolean(); })) {
    JsonObject runner = reference_to("Pod", steer.runner.key.name, steer.runner.uid);
    runner["controller"] = true;
    owners.push_back(std::move(runner));
    metadata["ownerReferences"] = std::move(owners);
  }

  JsonArray gates;
  for (const Json& gate : pod["spec"]["schedulingGates"].array()) {
    if (JsonView(gate)["name"].view() != model::slot_gate) gates.push_back(gate);
  }
  JsonObject spec{{"schedulingGates", std::move(gates)}};
  if (!steer.node.empty()) {
    spec["affinity"] = pinned(pod["spec"]["affinity"], steer.node);
  }
  if (serves_job) spec["tolerations"] = pod["spec"]["tolerations"].array();
  if (serves_job && !steer.node.empty()) tolerate_cordon(spec);
  if (pod["metadata"]["annotations"][model::annotation::tolerates_all]) {
    for (const auto& [name, node] : nodes) {
      if (steer.node.empty() ? !is_draining(node) : name == steer.node) tolerate_taints_of(spec, node);
    }
  }
  return {{"metadata", std::move(metadata)}, {"spec", std::move(spec)}};
}

Json finalizer_removal(const plan::PodRef& runner) {
  const JsonArray finalizers(1, Json(model::runner_finalizer));
  return JsonObject{{"metadata", {{"uid", runner.uid}, {"$deleteFromPrimitiveList/finalizers", finalizers}}}};
}

}  // namespace berth::manifest
