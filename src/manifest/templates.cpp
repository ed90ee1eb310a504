#include "manifest/templates.hpp"

#include "base/text.hpp"
#include "manifest/container_modes.hpp"
#include "manifest/placement.hpp"
#include "manifest/pod_edit.hpp"

namespace berth::manifest {
namespace {

constexpr std::string_view runner_image = "ghcr.io/actions/actions-runner";

/// The user's template, of which only labels and annotations are taken as metadata.
JsonObject with_container(JsonView given, std::string_view name) {
  JsonObject metadata{{"labels", given["metadata"]["labels"].object()},
                      {"annotations", given["metadata"]["annotations"].object()}};
  JsonObject spec = given["spec"].object();
  const Json requests = literal(R"({"requests": {"cpu": "1", "memory": "2Gi"}})");
  add_unless_named(array_at(spec, "containers"), {{"name", name}, {"resources", requests}});
  return {{"metadata", std::move(metadata)}, {"spec", std::move(spec)}};
}

void add_ca_bundle(JsonObject& spec, const model::CaBundle& bundle) {
  constexpr std::string_view volume = "github-server-tls-cert";
  const JsonArray items(1, JsonObject{{"key", bundle.key}, {"path", bundle.key}});
  add_unless_named(array_at(spec, "volumes"),
                   {{"name", volume}, {"configMap", {{"name", bundle.config_map_name}, {"items", items}}}});

  JsonObject& runner = *find_named(array_at(spec, "containers"), model::runner_container);
  const std::string path = formatted("/{}/{}", trim(bundle.runner_mount_path, "/"), bundle.key);
  add_unless_named(array_at(runner, "volumeMounts"), {{"name", volume}, {"mountPath", path}, {"subPath", bundle.key}});
  add_unless_named(array_at(runner, "env"), variable("NODE_EXTRA_CA_CERTS", path));
  add_unless_named(array_at(runner, "env"), variable("RUNNER_UPDATE_CA_CERTS", "1"));
}

}  // namespace

std::string account_name(std::string_view pool) {
  return formatted("{}-berth-runner", pool);
}

JsonObject runner_template(const model::PoolSpec& spec, std::string_view pool) {
  JsonObject pod = with_container(spec.runner_template, model::runner_container);
  JsonObject& pod_spec = object_at(pod, "spec");
  pod_spec["restartPolicy"] = "Never";
  pod_spec.emplace("serviceAccountName", account_name(pool));

  JsonObject& runner = *find_named(array_at(pod_spec, "containers"), model::runner_container);
  runner.emplace("image", formatted("{}:latest", runner_image));
  // The official image has no entry point, and neither has a mirror of it.
  const std::string_view image = JsonView(runner["image"]).view();
  const std::string_view name = image.substr(image.rfind('/') + 1);
  if (name.substr(0, name.find_first_of(":@")) == "actions-runner" && !runner.contains("args")) {
    runner.emplace("command", JsonArray(1, "/home/runner/run.sh"));
  }
  apply_container_mode(pod_spec, spec.container_mode);
  apply_placement(pod_spec, spec.placement);
  if (spec.github.ca_bundle && !spec.github.ca_bundle->runner_mount_path.empty())
    add_ca_bundle(pod_spec, *spec.github.ca_bundle);
  return pod;
}

JsonObject workflow_template(const model::PoolSpec& spec) {
  JsonObject pod = with_container(spec.workflow_template, model::job_container);
  JsonObject& pod_spec = object_at(pod, "spec");
  apply_placement(pod_spec, spec.workflow_placement);
  // The template's security context replaces the hook's own, which lets the job write its work folder.
  if (spec.container_mode == model::ContainerMode::kubernetes_novolume && pod_spec.contains("securityContext"))
    object_at(pod_spec, "securityContext").emplace("fsGroup", runner_group);
  return pod;
}

Json hook_template(JsonObject workflow, std::string_view pool, std::string_view shape) {
  JsonObject& metadata = object_at(workflow, "metadata");
  set_protection(metadata, model::Protection::full, false);
  JsonObject& labels = object_at(metadata, "labels");
  labels[model::label::pool] = pool;
  labels[model::label::role] = to_text(model::Role::workflow);
  labels[model::label::shape] = shape;

  JsonObject& spec = object_at(workflow, "spec");
  (*find_named(array_at(spec, "containers"), model::job_container))["name"] = "$job";
  // This replaces the hook's affinity for a hostname label, which need not equal the node's name.
  spec.emplace("affinity", JsonObject());
  add_unless_named(array_at(spec, "schedulingGates"), JsonObject{{"name", model::slot_gate}});
  return workflow;
}

JsonObject sample_workflow_pod(JsonObject workflow, const model::PoolSpec& spec) {
  JsonObject& pod_spec = object_at(workflow, "spec");
  pod_spec["restartPolicy"] = "Never";
  for (Json& item : array_at(pod_spec, "containers")) {
    if (!item.is_object()) continue;
    const std::string name(trim(JsonView(item)["name"].view(), "$"));
    item.get_object()["name"] = name;
    item.get_object().emplace("image", spec.reserve.image);
  }
  // It has no requests, which a quota may refuse.
  if (spec.container_mode == model::ContainerMode::kubernetes_novolume)
    add_unless_named(array_at(pod_spec, "initContainers"),
                     {{"name", model::hook_init_container}, {"image", spec.reserve.image}});
  for (const std::string_view volume : {"work", "externals", "github"}) {
    add_unless_named(array_at(pod_spec, "volumes"), {{"name", volume}, {"emptyDir", JsonObject()}});
  }
  return workflow;
}

}  // namespace berth::manifest
