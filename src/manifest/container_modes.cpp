#include "manifest/container_modes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "manifest/pod_edit.hpp"

namespace berth::manifest {
namespace {

using model::ContainerMode;

JsonObject& runner_of(JsonObject& spec) {
  return *find_named(array_at(spec, "containers"), model::runner_container);
}

void mount(JsonObject& container, std::string_view volume, std::string_view path) {
  add_unless_named(array_at(container, "volumeMounts"), {{"name", volume}, {"mountPath", path}});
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
    for (const auto& [key, value] : JsonView(*users).object()) {
      if (key == "env") {
        for (const Json& item : JsonView(value).array()) set_named(array_at(generated, key), item);
      } else if (key == "volumeMounts") {
        JsonArray mounts = JsonView(value).array();
        for (const Json& own : array_at(generated, key)) {
          if (!JsonView(value).find("mountPath", JsonView(own)["mountPath"].view())) mounts.push_back(own);
        }
        generated[key] = std::move(mounts);
      } else {
        generated[key] = value;
      }
    }
    list.erase(users);
  }
  return generated;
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
  mount(dind, "work", "/home/runner/_work");
  mount(dind, "dind-sock", "/var/run");
  mount(dind, "dind-externals", "/home/runner/externals");

  const JsonArray first{merged_with_users(std::move(copier), spec), merged_with_users(std::move(dind), spec)};
  JsonArray& init = array_at(spec, "initContainers");
  init.insert(init.begin(), first.begin(), first.end());
  for (const std::string_view volume : {"work", "dind-sock", "dind-externals"}) {
    add_unless_named(array_at(spec, "volumes"), {{"name", volume}, {"emptyDir", JsonObject()}});
  }
  JsonObject& runner = runner_of(spec);
  mount(runner, "work", "/home/runner/_work");
  mount(runner, "dind-sock", "/var/run");
  add_variable(runner, "DOCKER_HOST", "unix:///var/run/docker.sock");
  add_variable(runner, "RUNNER_WAIT_FOR_DOCKER_IN_SECONDS", "120");
}

void add_hooks(JsonObject& spec, bool shares_volume) {
  JsonArray& volumes = array_at(spec, "volumes");
  const Json file{
      {"path", "template.yaml"},
      {"fieldRef", JsonObject{{"fieldPath", formatted("metadata.annotations['{}']", hook_template_annotation)}}}};
  set_named(volumes, {{"name", "berth-hook-template"}, {"downwardAPI", JsonObject{{"items", JsonArray(1, file)}}}});
  if (shares_volume && find_named(volumes, "work") == nullptr) {
    volumes.push_back(literal(R"({"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": {
      "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}}}})"));
    // A new volume belongs to root.
    object_at(spec, "securityContext").emplace("fsGroup", runner_group);
  }

  JsonObject& runner = runner_of(spec);
  mount(runner, "berth-hook-template", "/etc/berth/hook");
  add_variable(runner, "ACTIONS_RUNNER_CONTAINER_HOOKS",
               shares_volume ? "/home/runner/k8s/index.js" : "/home/runner/k8s-novolume/index.js");
  add_variable(runner, "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "true");
  add_unless_named(
      array_at(runner, "env"),
      literal(R"({"name": "ACTIONS_RUNNER_POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})"));
  // Without these two, the workflow pod would not go to its reserved room.
  set_named(array_at(runner, "env"),
            variable("ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", "/etc/berth/hook/template.yaml"));
  if (shares_volume) {
    set_named(array_at(runner, "env"), variable("ACTIONS_RUNNER_USE_KUBE_SCHEDULER", "true"));
    mount(runner, "work", "/home/runner/_work");
  } else {
    add_variable(runner, "ACTIONS_RUNNER_IMAGE", JsonView(runner["image"]).string());
  }
}

}  // namespace

void apply_container_mode(JsonObject& spec, ContainerMode mode) {
  if (mode == ContainerMode::dind) add_dind(spec);
  if (mode == ContainerMode::kubernetes || mode == ContainerMode::kubernetes_novolume)
    add_hooks(spec, mode == ContainerMode::kubernetes);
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
