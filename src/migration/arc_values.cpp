#include "migration/arc_values.hpp"

#include <algorithm>

#include "manifest/container_modes.hpp"
#include "manifest/templates.hpp"

namespace berth::migration {
namespace {

using model::ContainerMode;

void add_github(JsonObject& values, const model::GitHubSpec& github) {
  if (!github.runner_group.empty()) values["runnerGroup"] = github.runner_group;
  if (!github.labels.empty()) values["scaleSetLabels"] = to_json(github.labels);
  if (const auto& proxy = github.proxy) {
    JsonObject& proxies = object_at(values, "proxy");
    for (const auto& [scheme, server] : {std::pair("http", proxy->http), std::pair("https", proxy->https)}) {
      if (!server.url.empty()) object_at(proxies, scheme)["url"] = server.url;
      if (!server.secret_name.empty()) object_at(proxies, scheme)["credentialSecretRef"] = server.secret_name;
    }
    if (!proxy->no_proxy.empty()) proxies["noProxy"] = to_json(proxy->no_proxy);
  }
  if (const auto& bundle = github.ca_bundle) {
    JsonObject& tls = object_at(values, "githubServerTLS");
    object_at(tls, "certificateFrom")["configMapKeyRef"] = {{"name", bundle->config_map_name}, {"key", bundle->key}};
    if (!bundle->runner_mount_path.empty()) tls["runnerMountPath"] = bundle->runner_mount_path;
  }
}

/// The chart adds the hooks and the CA bundle itself. It cannot resize its dind container, so that is written out.
JsonObject runner_for_chart(model::PoolSpec spec, std::string_view pool) {
  const bool has_own_account = static_cast<bool>(JsonView(spec.runner_template)["spec"]["serviceAccountName"]);
  const bool gets_claim = spec.container_mode == ContainerMode::kubernetes &&
                          !JsonView(spec.runner_template)["spec"]["volumes"].find("name", "work");
  if (spec.has_workflow_pods()) spec.container_mode = ContainerMode::none;
  spec.github.ca_bundle.reset();
  JsonObject pod = manifest::runner_template(spec, pool);
  if (gets_claim) object_at(object_at(pod, "spec"), "securityContext").emplace("fsGroup", manifest::runner_group);
  if (!has_own_account) object_at(pod, "spec").erase("serviceAccountName");

  JsonObject& metadata = object_at(pod, "metadata");
  if (spec.placement.scale_up_delay > 0s)
    object_at(metadata, "annotations")[model::annotation::scale_up_delay] =
        format_duration(spec.placement.scale_up_delay);
  for (const char* map : {"labels", "annotations"}) {
    if (object_at(metadata, map).empty()) metadata.erase(map);
  }
  if (metadata.empty()) pod.erase("metadata");
  return pod;
}

Json container_mode(const model::PoolSpec& spec) {
  if (spec.container_mode == ContainerMode::kubernetes_novolume) return JsonObject{{"type", "kubernetes-novolume"}};
  JsonObject mode{{"type", "kubernetes"}};
  if (!JsonView(spec.runner_template)["spec"]["volumes"].find("name", "work")) {
    const Json generated = manifest::runner_template(spec, "");
    mode["kubernetesModeWorkVolumeClaim"] =
        JsonView(generated)["spec"]["volumes"].find("name", "work")["ephemeral"]["volumeClaimTemplate"]["spec"].json();
  }
  return mode;
}

std::vector<std::string> losses(const model::PoolSpec& spec) {
  std::vector<std::string> warnings;
  const auto note = [&](bool is_set, std::string text) {
    if (is_set) warnings.push_back(std::move(text));
  };
  note(spec.reserve != model::ReserveSpec() || spec.demand.has_source(),
       "reserve and demand are left out: ARC reserves no room");
  const std::string& name = spec.github.scale_set_name;
  note(name.size() > 45 || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string::npos,
       "the chart needs a runnerScaleSetName of up to 45 lower-case letters, digits, dots and dashes");
  note(!spec.github.secret_namespace.empty(), "ARC reads Secrets only in the release's namespace, so copy them there");
  note(spec.github.vault.has_value(), "vault is left out: give ARC the credentials in a Secret, or by its keyVault");
  note(spec.resource_meta != model::ResourceMeta{spec.resource_meta.account_name}, "resourceMeta is left out");
  note(spec.autoscale.has_value(), "autoscale is left out: maxRunners is the sized ceiling");
  note(spec.placement.scale_up_delay > 0s,
       "ARC cannot hold overflow back, so scaleUpDelay is an annotation, which Karpenter ignores");
  note(spec.has_workflow_pods(),
       "the workflow pod's template and placement are left out: ARC needs a hook template in a ConfigMap for them");
  return warnings;
}

}  // namespace

ArcValues arc_values(const model::PoolSpec& spec, std::string_view pool, std::optional<int> ceiling) {
  JsonObject values{{"githubConfigUrl", spec.github.scope.url()},
                    {"githubConfigSecret", spec.github.vault ? std::string(pool) + "-github" : spec.github.secret_name},
                    {"runnerScaleSetName", spec.github.scale_set_name}};
  add_github(values, spec.github);
  if (spec.paused) ceiling = 0;
  values["minRunners"] = std::min(spec.min_runners, ceiling.value_or(spec.min_runners));
  if (ceiling) values["maxRunners"] = *ceiling;
  if (spec.has_workflow_pods()) values["containerMode"] = container_mode(spec);
  values["template"] = runner_for_chart(spec, pool);
  // On a burst node the listener would keep that node for ever.
  if (!spec.placement.eligibility.empty()) {
    values["listenerTemplate"] = JsonObject{{"spec",
                                             {{"nodeSelector", to_json(spec.placement.eligibility)},
                                              {"containers", JsonArray(1, JsonObject{{"name", "listener"}})}}}};
    if (const JsonView own = JsonView(spec.runner_template)["spec"]["tolerations"])
      object_at(object_at(values, "listenerTemplate"), "spec")["tolerations"] = own.json();
  }
  return {std::move(values), losses(spec)};
}

}  // namespace berth::migration
