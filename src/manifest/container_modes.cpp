#include "manifest/container_modes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "manifest/pod_edit.hpp"

namespace berth::manifest {
namespace {

using model::ContainerMode;

constexpr std::string_view work_path = "/home/runner/_work";

JsonObject& runner_of(JsonObject& spec) {
  return *find_named(array_at(spec, "containers"), model::runner_container);
}

void mount(JsonObject& container, std::string_view volume, std::string_view path) {
  add_mount(container, {{"name", volume}, {"mountPath", path}});
}

void add_variable(JsonObject& container, std::string_view name, std::string_view value) {
  add_unless_named(array_at(container, "env"), variable(name, value));
}

/// Takes the user's container of this name out of the spec, and lays it over the generated one.
JsonObject merged_with_users(JsonObject generated, JsonObject& spec) {
  const std::string name = JsonView(generated["name"]).string();
  for (const std::string_view list_name : {"initContainers", "containers"}) {
    JsonArray& list = array_at(spec, list_name);
    auto* users = std::ranges::find(list, name, [](const Json& item) { return JsonView(item)["name"].view(); });
    if (users == list.end()) continue;
    // As for an image: the arguments go with the command that they were meant for.
    if (JsonView(*users)["command"]) generated.erase("args");
    for (const auto& [key, value] : JsonView(*users).object()) {
      if (key == "env") {
        for (const Json& item : JsonView(value).array()) set_named(array_at(generated, key), item);
      } else if (key == "volumeMounts") {
        const JsonArray own = std::exchange(array_at(generated, key), JsonView(value).array());
        for (const Json& item : own) {
          if (!mount_at(generated, JsonView(item)["mountPath"].view())) array_at(generated, key).push_back(item);
        }
      } else {
        generated[key] = value;
      }
    }
    list.erase(users);
  }
  return generated;
}

/// The mount by which the runner has this folder: its own, or else one of an empty volume of that name.
Json shared_folder(JsonObject& spec, std::string_view volume, std::string_view path) {
  if (const JsonView own = mount_at(runner_of(spec), path)) return own.json();
  add_unless_named(array_at(spec, "volumes"), {{"name", volume}, {"emptyDir", JsonObject()}});
  mount(runner_of(spec), volume, path);
  return {{"name", volume}, {"mountPath", path}};
}

/// The probe has to ask at the socket that the daemon is told to listen on.
void follow_socket(JsonObject& dind) {
  const Json container = dind;
  for (const char* list : {"command", "args"}) {
    for (const std::string& word : JsonView(container)[list].strings()) {
      if (word.starts_with("--host=unix://") && !word.ends_with("///var/run/docker.sock"))
        add_variable(dind, "DOCKER_HOST", word.substr(word.find('=') + 1));
    }
  }
}

void add_dind(JsonObject& spec) {
  JsonObject copier = literal(R"({"name": "init-dind-externals", "command": ["cp"],
    "args": ["-r", "/home/runner/externals/.", "/home/runner/tmpDir/"]})")
                          .as_object();
  copier["image"] = runner_of(spec)["image"];
  // It runs before the runner and asks for no more, so it adds nothing to the slot and passes a quota.
  if (const Json* resources = runner_of(spec).if_contains("resources")) copier["resources"] = *resources;
  mount(copier, "dind-externals", "/home/runner/tmpDir");

  JsonObject dind = literal(R"json({"name": "dind", "image": "docker:dind", "restartPolicy": "Always",
    "args": ["dockerd", "--host=unix:///var/run/docker.sock", "--group=$(DOCKER_GROUP_GID)"],
    "securityContext": {"privileged": true},
    "startupProbe": {"exec": {"command": ["docker", "info"]}, "failureThreshold": 24, "periodSeconds": 5}})json")
                        .as_object();
  add_variable(dind, "DOCKER_GROUP_GID", "123");
  add_mount(dind, shared_folder(spec, "work", work_path));
  add_mount(dind, shared_folder(spec, "dind-sock", "/var/run"));
  mount(dind, "dind-externals", "/home/runner/externals");
  add_unless_named(array_at(spec, "volumes"), {{"name", "dind-externals"}, {"emptyDir", JsonObject()}});
  dind = merged_with_users(std::move(dind), spec);
  follow_socket(dind);

  const JsonArray first{merged_with_users(std::move(copier), spec), std::move(dind)};
  JsonArray& init = array_at(spec, "initContainers");
  init.insert(init.begin(), first.begin(), first.end());

  JsonObject& runner = runner_of(spec);
  add_variable(runner, "DOCKER_HOST", "unix:///var/run/docker.sock");
  add_variable(runner, "RUNNER_WAIT_FOR_DOCKER_IN_SECONDS", "120");
}

void rename_volume(JsonObject& spec, const std::string& from, std::string_view to) {
  (*find_named(array_at(spec, "volumes"), from))["name"] = to;
  for (const char* list : {"initContainers", "containers"}) {
    if (!spec.contains(list)) continue;
    for (Json& container : array_at(spec, list)) {
      if (!JsonView(container)["volumeMounts"].find("name", from)) continue;
      while (JsonObject* item = find_named(array_at(container.as_object(), "volumeMounts"), from)) (*item)["name"] = to;
    }
  }
}

/// The hooks give the workflow pod the claim RUNNER-work, unless they are told of another.
void share_work_volume(JsonObject& spec) {
  const std::string name = mount_at(runner_of(spec), work_path)["name"].string("work");
  const Json volumes = array_at(spec, "volumes");
  const JsonView own = JsonView(volumes).find("name", name);
  if (const JsonView claim = own["persistentVolumeClaim"]["claimName"]) {
    add_variable(runner_of(spec), "ACTIONS_RUNNER_CLAIM_NAME", claim.view());
  } else if (own && name != "work") {
    if (JsonView(volumes).find("name", "work")) rename_volume(spec, "work", "work-other");
    rename_volume(spec, name, "work");
  } else if (!own) {
    array_at(spec, "volumes").push_back(literal(R"({"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": {
      "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}}}})"));
    // A new volume belongs to root.
    object_at(spec, "securityContext").emplace("fsGroup", runner_group);
  }
}

void add_hooks(JsonObject& spec, bool shares_volume) {
  JsonArray& volumes = array_at(spec, "volumes");
  const Json file{
      {"path", "template.yaml"},
      {"fieldRef", JsonObject{{"fieldPath", formatted("metadata.annotations['{}']", hook_template_annotation)}}}};
  set_named(volumes, {{"name", "berth-hook-template"}, {"downwardAPI", JsonObject{{"items", JsonArray(1, file)}}}});
  if (shares_volume) share_work_volume(spec);

  JsonObject& runner = runner_of(spec);
  mount(runner, "berth-hook-template", "/etc/berth/hook");
  add_variable(runner, "ACTIONS_RUNNER_CONTAINER_HOOKS",
               usual_hooks(shares_volume ? ContainerMode::kubernetes : ContainerMode::kubernetes_novolume));
  add_variable(runner, "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "true");
  add_unless_named(
      array_at(runner, "env"),
      literal(R"({"name": "ACTIONS_RUNNER_POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})"));
  // Without these two, the workflow pod would not go to its reserved room.
  set_named(array_at(runner, "env"),
            variable("ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", "/etc/berth/hook/template.yaml"));
  if (shares_volume) {
    set_named(array_at(runner, "env"), variable("ACTIONS_RUNNER_USE_KUBE_SCHEDULER", "true"));
    mount(runner, "work", work_path);
  }
  // Hooks from 0.8 on run it in the workflow pod, and nothing says which hooks an image has at that path.
  add_variable(runner, "ACTIONS_RUNNER_IMAGE", JsonView(runner["image"]).string());
}

}  // namespace

void apply_container_mode(JsonObject& spec, ContainerMode mode) {
  if (mode == ContainerMode::dind) add_dind(spec);
  if (mode == ContainerMode::kubernetes || mode == ContainerMode::kubernetes_novolume)
    add_hooks(spec, mode == ContainerMode::kubernetes);
}

std::string_view usual_hooks(ContainerMode mode) {
  return mode == ContainerMode::kubernetes ? "/home/runner/k8s/index.js" : "/home/runner/k8s-novolume/index.js";
}

JsonView work_volume(JsonView runner_spec) {
  const JsonView runner = runner_spec["containers"].find("name", model::runner_container);
  return runner_spec["volumes"].find("name", mount_at(runner.object(), work_path)["name"].view());
}

JsonArray hook_rules(ContainerMode mode) {
  JsonArray rules = literal(R"([
    {"apiGroups": [""], "resources": ["pods", "secrets"], "verbs": ["get", "list", "create", "delete"]},
    {"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["get", "create"]},
    {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get", "list", "watch"]}])")
                        .as_array();
  if (mode == ContainerMode::kubernetes) {
    rules.push_back(
        literal(R"({"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["get", "list", "create", "delete"]})"));
  }
  return rules;
}

}  // namespace berth::manifest
