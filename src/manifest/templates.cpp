#include "manifest/templates.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "manifest/container_modes.hpp"
#include "manifest/moving_tags.hpp"
#include "manifest/placement.hpp"
#include "manifest/pod_edit.hpp"
#include "manifest/tolerations.hpp"
#include "manifest/twin/storage.hpp"
#include "model/resources.hpp"

namespace berth::manifest {
namespace {

constexpr std::string_view runner_image = "ghcr.io/actions/actions-runner";
constexpr std::string_view start_script = "/home/runner/run.sh";
constexpr std::size_t max_account_name = 63;

/// Without its tag and digest.
std::string_view repository_of(std::string_view image) {
  return image.substr(0, image.find_first_of(":@", image.substr(0, image.find('@')).rfind('/') + 1));
}

bool says_how_to_start(JsonView container) {
  return container["command"] || container["args"];
}

bool has_amounts(JsonView holder) {
  const JsonView resources = holder["resources"];
  return std::ranges::any_of(std::array{"cpu", "memory"}, [&](const char* name) {
    return resources["requests"][name] || resources["limits"][name];
  });
}

/// The user's template, of which only labels and annotations are taken as metadata.
JsonObject with_container(JsonView given, std::string_view name) {
  JsonObject metadata{{"labels", given["metadata"]["labels"].object()},
                      {"annotations", given["metadata"]["annotations"].object()}};
  JsonObject spec = given["spec"].object();
  const Json requests = JsonObject{{"cpu", default_cpu}, {"memory", "2Gi"}};
  add_unless_named(array_at(spec, "containers"), {{"name", name}, {"resources", JsonObject{{"requests", requests}}}});
  if (lacks_requests(given)) {
    JsonObject& own = object_at(object_at(*find_named(array_at(spec, "containers"), name), "resources"), "requests");
    own.insert(requests.get_object().begin(), requests.get_object().end());
  }
  drop_removal_tolerations(spec);
  return {{"metadata", std::move(metadata)}, {"spec", std::move(spec)}};
}

void add_ca_bundle(JsonObject& spec, const model::CaBundle& bundle, bool has_daemon) {
  if (bundle.runner_mount_path.empty() && !has_daemon) return;
  constexpr std::string_view volume = "github-server-tls-cert";
  const JsonArray items(1, JsonObject{{"key", bundle.key}, {"path", bundle.key}});
  add_unless_named(array_at(spec, "volumes"),
                   {{"name", volume}, {"configMap", {{"name", bundle.config_map_name}, {"items", items}}}});
  if (has_daemon) {
    // Go trusts every file in that folder, beside the image's own roots.
    add_mount(*find_named(array_at(spec, "initContainers"), docker_daemon),
              {{"name", volume}, {"mountPath", "/etc/ssl/certs/berth-ca-bundle.pem"}, {"subPath", bundle.key}});
  }
  if (bundle.runner_mount_path.empty()) return;
  JsonObject& runner = *find_named(array_at(spec, "containers"), model::runner_container);
  const std::string path = formatted("/{}/{}", trim(bundle.runner_mount_path, "/"), bundle.key);
  add_mount(runner, {{"name", volume}, {"mountPath", path}, {"subPath", bundle.key}});
  add_unless_named(array_at(runner, "env"), variable("NODE_EXTRA_CA_CERTS", path));
  add_unless_named(array_at(runner, "env"), variable("RUNNER_UPDATE_CA_CERTS", "1"));
}

/// Hooks 0.7.0 send the pod through a client that does not know `spec.resources`. So the job's container takes on what
/// the others leave of it, and the pod's limits.
void move_resources_to_job(JsonObject& spec) {
  if (!spec.contains("resources")) return;
  const Json whole = spec;
  spec.erase("resources");
  const model::Resources wanted = model::effective_requests(whole);
  const auto job = [](JsonObject& pod) -> JsonObject& {
    return object_at(*find_named(array_at(pod, "containers"), model::job_container), "resources");
  };
  JsonObject others = spec;
  job(others).clear();
  JsonArray& init = array_at(others, "initContainers");
  const auto ends_first = [](JsonView container) { return container["restartPolicy"].view() != "Always"; };
  init.erase(std::remove_if(init.begin(), init.end(), ends_first), init.end());
  const Json rest = std::move(others);
  const model::Resources taken = model::effective_requests(rest);

  const JsonView pod_level = JsonView(whole)["resources"];
  for (const auto& [name, amount] : wanted.entries()) {
    if (!pod_level["requests"][name] && !pod_level["limits"][name]) continue;
    model::Resources left;
    left.set(name, std::max<std::int64_t>(0, amount - taken[name]));
    object_at(job(spec), "requests")[name] = left.to_json()[name];
  }
  for (const auto& [name, limit] : pod_level["limits"].object()) object_at(job(spec), "limits")[name] = limit;
}

}  // namespace

std::string full_account_name(std::string_view pool) {
  return formatted("{}-berth-runner", pool);
}

std::string account_name(std::string_view pool) {
  std::string name = full_account_name(pool);
  if (name.size() <= max_account_name) return name;
  const std::string ending = "-" + full_account_name(fingerprint(Json(pool)));
  return std::string(trim(pool.substr(0, max_account_name - ending.size()), "-.")) + ending;
}

std::string runner_account_name(const model::ResourceMeta& meta, std::string_view pool) {
  return meta.account_name.empty() ? account_name(pool) : meta.account_name;
}

bool lacks_requests(JsonView pod_template) {
  const JsonView spec = pod_template["spec"];
  // A sidecar's request says nothing about what a job takes.
  const auto sizes_job = [](JsonView container) {
    const std::string_view name = container["name"].view();
    return (name == model::runner_container || name == model::job_container || name == "dind") &&
           has_amounts(container);
  };
  return !spec["containers"].array().empty() && !has_amounts(spec) &&
         std::ranges::none_of(spec["containers"].array(), sizes_job) &&
         std::ranges::none_of(spec["initContainers"].array(), sizes_job);
}

std::optional<std::string> image_of_unknown_start(const model::PoolSpec& spec) {
  const JsonView runner = JsonView(spec.runner_template)["spec"]["containers"].find("name", model::runner_container);
  std::string image = runner["image"].string(runner_image);
  if (says_how_to_start(runner) || repository_of(image) == runner_image) return std::nullopt;
  return image;
}

void start_with_script(Json& runner_template) {
  JsonArray& containers = array_at(object_at(runner_template.as_object(), "spec"), "containers");
  (*find_named(containers, model::runner_container))["command"] = JsonArray(1, Json(start_script));
}

JsonObject runner_template(const model::PoolSpec& spec, std::string_view pool) {
  JsonObject pod = with_container(spec.runner_template, model::runner_container);
  JsonObject& pod_spec = object_at(pod, "spec");
  pod_spec["restartPolicy"] = "Never";
  pod_spec.emplace("serviceAccountName", runner_account_name(spec.resource_meta, pool));

  JsonObject& runner = *find_named(array_at(pod_spec, "containers"), model::runner_container);
  runner.emplace("image", formatted("{}:latest", runner_image));
  // The official image has no entry point.
  if (!image_of_unknown_start(spec) && !runner.contains("args"))
    runner.emplace("command", JsonArray(1, Json(start_script)));

  pin_images(pod_spec, spec.digests);
  apply_container_mode(pod_spec, spec.container_mode);
  apply_placement(pod_spec, spec.placement);
  if (spec.github.ca_bundle)
    add_ca_bundle(pod_spec, *spec.github.ca_bundle, spec.container_mode == model::ContainerMode::dind);
  return pod;
}

JsonObject workflow_template(const model::PoolSpec& spec) {
  JsonObject pod = with_container(spec.workflow_template, model::job_container);
  JsonObject& pod_spec = object_at(pod, "spec");
  apply_placement(pod_spec, spec.workflow_placement);
  if (spec.container_mode == model::ContainerMode::kubernetes) move_resources_to_job(pod_spec);
  // The template's security context replaces the hook's own, which lets the job write its work folder.
  if (spec.container_mode == model::ContainerMode::kubernetes_novolume && pod_spec.contains("securityContext"))
    object_at(pod_spec, "securityContext").emplace("fsGroup", runner_group);
  label_with_claims(pod);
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
  if (narrow_blanket_toleration(spec)) object_at(metadata, "annotations")[model::annotation::tolerates_all] = "true";
  // This replaces the hook's affinity for a hostname label, which need not equal the node's name.
  spec.emplace("affinity", JsonObject());
  add_unless_named(array_at(spec, "schedulingGates"), JsonObject{{"name", model::slot_gate}});
  return workflow;
}

JsonObject sample_workflow_pod(JsonObject workflow, const model::PoolSpec& spec, JsonView work) {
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
  if (const JsonView claim = work["persistentVolumeClaim"];
      claim && spec.container_mode == model::ContainerMode::kubernetes)
    add_unless_named(array_at(pod_spec, "volumes"), {{"name", "work"}, {"persistentVolumeClaim", claim.json()}});
  for (const std::string_view volume : {"work", "externals", "github"}) {
    add_unless_named(array_at(pod_spec, "volumes"), {{"name", volume}, {"emptyDir", JsonObject()}});
  }
  return workflow;
}

}  // namespace berth::manifest
