#include "migration/arc_pod.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "manifest/pod_edit.hpp"
#include "migration/import.hpp"
#include "model/github_scope.hpp"

namespace berth::migration {
namespace {

using manifest::add_unless_named;
using manifest::literal;
using manifest::variable;

Json mount(std::string_view volume, std::string_view path) {
  return {{"name", volume}, {"mountPath", path}};
}

Json from_secret(std::string_view name, std::string_view secret, std::string_view key) {
  return {{"name", name}, {"valueFrom", JsonObject{{"secretKeyRef", {{"name", secret}, {"key", key}}}}}};
}

/// What the chart adds to the runner's container and to the pod, unless they have something of that name.
struct Additions {
  JsonArray env;
  JsonArray mounts;
  JsonArray volumes;
  JsonArray init_containers;
};

Additions for_dind(JsonView image) {
  const Json work = mount("work", "/home/runner/_work");
  const Json socket = mount("dind-sock", "/var/run");
  Additions added{
      {variable("DOCKER_HOST", "unix:///var/run/docker.sock"), variable("RUNNER_WAIT_FOR_DOCKER_IN_SECONDS", "120")},
      {work, socket}};
  for (const char* volume : {"dind-sock", "dind-externals", "work"})
    added.volumes.push_back({{"name", volume}, {"emptyDir", JsonObject()}});
  added.init_containers.push_back({{"name", "init-dind-externals"},
                                   {"image", image.json()},
                                   {"command", JsonArray(1, "cp")},
                                   {"args", JsonArray{"-r", "/home/runner/externals/.", "/home/runner/tmpDir/"}},
                                   {"volumeMounts", JsonArray(1, mount("dind-externals", "/home/runner/tmpDir"))}});
  JsonObject& daemon = added.init_containers
                           .emplace_back(literal(R"json({"name": "dind", "image": "docker:dind",
    "args": ["dockerd", "--host=unix:///var/run/docker.sock", "--group=$(DOCKER_GROUP_GID)"],
    "env": [{"name": "DOCKER_GROUP_GID", "value": "123"}], "securityContext": {"privileged": true},
    "restartPolicy": "Always", "startupProbe": {"exec": {"command": ["docker", "info"]}, "initialDelaySeconds": 0,
    "failureThreshold": 24, "periodSeconds": 5}})json"))
                           .as_object();
  daemon["volumeMounts"] = JsonArray{work, socket, mount("dind-externals", "/home/runner/externals")};
  return added;
}

Additions for_hooks(JsonView mode, JsonView image) {
  const bool has_volume = mode["type"].view() == "kubernetes";
  Additions added{
      {variable("ACTIONS_RUNNER_CONTAINER_HOOKS",
                has_volume ? "/home/runner/k8s/index.js" : "/home/runner/k8s-novolume/index.js"),
       literal(R"({"name": "ACTIONS_RUNNER_POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})"),
       variable("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "true")}};
  if (!has_volume) {
    added.env.push_back(variable("ACTIONS_RUNNER_IMAGE", image.view()));
    return added;
  }
  added.mounts.push_back(mount("work", "/home/runner/_work"));
  JsonObject work{{"name", "work"}};
  object_at(object_at(work, "ephemeral"), "volumeClaimTemplate")["spec"] = mode["kubernetesModeWorkVolumeClaim"].json();
  added.volumes.emplace_back(std::move(work));
  return added;
}

void add_certificate(Additions& added, JsonView tls) {
  if (tls["runnerMountPath"].view().empty()) return;
  constexpr std::string_view volume = "github-server-tls-cert";
  const JsonView source = tls["certificateFrom"]["configMapKeyRef"];
  const std::string key = source["key"].string();
  const std::string path = (std::filesystem::path(tls["runnerMountPath"].view()) / key).lexically_normal();
  added.env.insert(added.env.end(), {variable("NODE_EXTRA_CA_CERTS", path), variable("RUNNER_UPDATE_CA_CERTS", "1")});
  added.mounts.push_back({{"name", volume}, {"mountPath", path}, {"subPath", key}});
  const JsonArray items(1, JsonObject{{"key", key}, {"path", key}});
  added.volumes.push_back({{"name", volume}, {"configMap", {{"name", source["name"].view()}, {"items", items}}}});
}

JsonObject charts_spec(JsonView values, std::string_view account) {
  JsonObject spec = values["template"]["spec"].object();
  spec.emplace(
      "containers",
      literal(
          R"([{"name": "runner", "image": "ghcr.io/actions/actions-runner:latest", "command": ["/home/runner/run.sh"]}])"));
  spec.emplace("restartPolicy", "Never");
  if (!account.empty()) spec.emplace("serviceAccountName", account);
  const Json given = spec;
  const JsonView image = JsonView(given)["containers"].find("name", model::runner_container)["image"];
  const std::string_view mode = values["containerMode"]["type"].view();
  Additions added;
  if (mode == "dind") added = for_dind(image);
  if (mode.starts_with("kubernetes")) added = for_hooks(values["containerMode"], image);
  add_certificate(added, values["githubServerTLS"]);

  for (const Json& volume : added.volumes) add_unless_named(array_at(spec, "volumes"), volume);
  JsonArray& init = array_at(spec, "initContainers");
  init.insert(init.begin(), added.init_containers.begin(), added.init_containers.end());
  JsonArray& containers = array_at(spec, "containers");
  const auto is_ignored = [&](JsonView container) { return mode == "dind" && container["name"].view() == "dind"; };
  containers.erase(std::remove_if(containers.begin(), containers.end(), is_ignored), containers.end());
  add_unless_named(containers, {{"name", model::runner_container}});
  JsonObject& runner = *manifest::find_named(containers, model::runner_container);
  for (const Json& item : added.env) add_unless_named(array_at(runner, "env"), item);
  for (const Json& item : added.mounts) add_unless_named(array_at(runner, "volumeMounts"), item);
  return spec;
}

void add_controllers_variables(JsonObject& spec, JsonView proxy, std::string_view name) {
  JsonArray& env = array_at(*manifest::find_named(array_at(spec, "containers"), model::runner_container), "env");
  env.insert(env.end(), {from_secret("ACTIONS_RUNNER_INPUT_JITCONFIG", name, "jitToken"),
                         variable("GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT", "actions-runner-controller/VERSION"),
                         variable("ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE", "1")});
  for (const auto& [key, given] : {std::pair("http_proxy", proxy["http"]), std::pair("https_proxy", proxy["https"]),
                                   std::pair("no_proxy", proxy["noProxy"])}) {
    if (!given.object().empty() || !given.array().empty()) env.push_back(from_secret(key, "SET-runner-proxy", key));
  }
}

JsonObject metadata_of(JsonView values, const model::Key& scale_set) {
  const auto scope = model::parse_github_scope(trim(values["githubConfigUrl"].view())).value_or(model::GitHubScope());
  const StringMap standard{{"helm.sh/chart", "gha-rs-VERSION"},
                           {"app.kubernetes.io/name", scale_set.name},
                           {"app.kubernetes.io/instance", scale_set.name},
                           {"app.kubernetes.io/managed-by", "Helm"},
                           {"app.kubernetes.io/version", "VERSION"},
                           {"app.kubernetes.io/component", "runner"},
                           {"app.kubernetes.io/part-of", "gha-runner-scale-set"},
                           {"actions.github.com/scale-set-name", scale_set.name},
                           {"actions.github.com/scale-set-namespace", scale_set.space},
                           {"actions.github.com/enterprise", scope.enterprise},
                           {"actions.github.com/organization", scope.organization},
                           {"actions.github.com/repository", scope.repository},
                           {"actions-ephemeral-runner", "True"},
                           {"pod-template-hash", "HASH"}};
  JsonObject metadata{{"labels", values["labels"].object()},
                      {"annotations",
                       {{"actions.github.com/runner-group-name", values["runnerGroup"].string("Default")},
                        {"actions.github.com/runner-scale-set-name", scale_set.name},
                        {"actions.github.com/runner-spec-hash", "HASH"},
                        {"actions.github.com/patch-id", "NUMBER"}}}};
  const JsonView by_kind = values["resourceMeta"];
  merge_values(object_at(metadata, "labels"), by_kind["autoscalingRunnerSet"]["labels"].object());
  for (const auto& [key, value] : standard) {
    if (!value.empty()) object_at(metadata, "labels")[key] = value;
  }
  for (const char* kind : {"labels", "annotations"}) {
    for (const JsonView more :
         {by_kind["ephemeralRunnerSet"], by_kind["ephemeralRunner"], values["template"]["metadata"]})
      merge_values(object_at(metadata, kind), more[kind].object());
    for (auto& entry : object_at(metadata, kind)) entry.value() = JsonView(entry.value()).scalar();
  }
  return metadata;
}

}  // namespace

std::string arc_account(JsonView values, std::string_view scale_set) {
  std::string name(trim(formatted("{}-gha-rs", lowercase(scale_set)).substr(0, 63), "-"));
  std::ranges::replace(name, '_', '-');
  return name + (values["containerMode"]["type"].view().starts_with("kubernetes") ? "-kube-mode" : "-no-permission");
}

Json arc_pod(JsonView values, const model::Key& scale_set, std::string_view account, std::string_view name) {
  JsonObject spec = charts_spec(values, account);
  add_controllers_variables(spec, values["proxy"], name);
  return {{"metadata", metadata_of(values, scale_set)}, {"spec", std::move(spec)}};
}

}  // namespace berth::migration
