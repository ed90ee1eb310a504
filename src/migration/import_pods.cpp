// The runner's template, without what Berth adds by itself, and the workflow pod's from the hook template.
#include <algorithm>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "manifest/container_modes.hpp"
#include "manifest/pod_edit.hpp"
#include "manifest/templates.hpp"
#include "migration/import_draft.hpp"
#include "model/schema.hpp"

namespace berth::migration {
namespace {

using model::ContainerMode;

constexpr std::string_view template_variable = "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE";
/// In the order of ContainerMode.
constexpr std::array<std::string_view, 4> mode_names{"none", "dind", "kubernetes", "kubernetes-novolume"};

template <class Predicate>
void erase_where(JsonArray& list, Predicate matches) {
  list.erase(std::remove_if(list.begin(), list.end(), matches), list.end());
}

void erase_named(JsonArray& list, std::string_view name) {
  erase_where(list, [&](JsonView item) { return item["name"].view() == name; });
}

JsonObject* runner_in(JsonObject& spec) {
  return manifest::find_named(array_at(spec, "containers"), model::runner_container);
}

JsonView container_in(JsonView spec, std::string_view name) {
  const JsonView init = spec["initContainers"].find("name", name);
  return init ? init : spec["containers"].find("name", name);
}

/// Takes the volume off the runner, and out of the pod unless another container mounts it.
void unmount(JsonObject& spec, const std::string& volume) {
  erase_named(array_at(*runner_in(spec), "volumeMounts"), volume);
  const auto mounts = [&](JsonView container) {
    return static_cast<bool>(container["volumeMounts"].find("name", volume));
  };
  if (std::ranges::any_of(array_at(spec, "containers"), mounts)) return;
  if (std::ranges::none_of(array_at(spec, "initContainers"), mounts)) erase_named(array_at(spec, "volumes"), volume);
}

/// Editing a list of the wrong shape would replace it, and the CRD does not look this deep.
std::vector<model::FieldError> shape_errors(JsonView pod) {
  static const Json schema = [] {
    const std::string open = R"("type": "object", "x-kubernetes-preserve-unknown-fields": true)";
    const std::string list = formatted(R"({{"type": "array", "items": {{{}}}}})", open);
    const std::string variables = formatted(
        R"({{"type": "array", "items": {{{}, "required": ["name"], "properties": {{"value": {{"type": "string"}}}}}}}})",
        open);
    const std::string containers = formatted(
        R"({{"type": "array", "items": {{{0}, "properties": {{"env": {2}, "volumeMounts": {1}, "resources": {{{0},
            "properties": {{"requests": {{{0}}}, "limits": {{{0}}}}}}}}}}}}})",
        open, list, variables);
    return manifest::literal(formatted(R"({{{0}, "properties": {{"metadata": {{{0}}}, "spec": {{{0}, "properties": {{
        "containers": {2}, "initContainers": {2}, "volumes": {1}, "tolerations": {1}, "nodeSelector": {{{0}}},
        "affinity": {{{0}}}}}}}}}}})",
                                       open, list, containers));
  }();
  std::vector<model::FieldError> errors = model::check_schema(schema, pod);
  // A variable's value may be a credential.
  for (model::FieldError& error : errors) error.detail = error.detail.substr(0, error.detail.find(", not "));
  return errors;
}

/// A pod template as a pool takes it. `at` says where it is in the input.
JsonObject read_template(ImportDraft& draft, JsonView given, const ImportNote& at) {
  const auto note = [&](std::string_view path, std::string text) {
    return ImportNote{path.empty() ? at.path : formatted("{}.{}", at.path, printable(path, 120)), std::move(text),
                      at.within};
  };
  if (is_blank(given)) return {};
  const std::vector<model::FieldError> errors = shape_errors(given);
  for (const model::FieldError& error : errors) draft.result.errors.push_back(note(error.path, error.detail));
  if (!errors.empty()) return {};

  std::vector<ImportNote>& warnings = draft.result.warnings;
  JsonObject metadata;
  for (const auto& [key, value] : given.object()) {
    if (key != "metadata" && key != "spec" && key != "apiVersion" && key != "kind")
      warnings.push_back(note(key, "is not part of a pod template, and is left out"));
  }
  for (const auto& [key, value] : given["metadata"].object()) {
    if (is_blank(value)) continue;
    if (key == "labels" || key == "annotations") {
      metadata[key] = value;
    } else {
      warnings.push_back(note("metadata." + std::string(key), "is left out: a pod takes only labels and annotations"));
    }
  }
  JsonObject spec = given["spec"].object();
  if (given["spec"]["restartPolicy"].string("Never") != "Never")
    warnings.push_back(note("spec.restartPolicy", "becomes Never: a pod serves one job"));
  spec.erase("restartPolicy");
  if (const std::string node = given["spec"]["nodeName"].string(); !node.empty()) {
    spec["affinity"] = manifest::pinned(given["spec"]["affinity"], node);
    warnings.push_back(note("spec.nodeName", "would bypass the scheduler, so it becomes a required affinity"));
  }
  spec.erase("nodeName");
  return {{"metadata", std::move(metadata)}, {"spec", std::move(spec)}};
}

/// What Berth makes of a bare runner of this image.
Json expansion(JsonView image, ContainerMode mode) {
  JsonObject spec{{"containers", JsonArray(1, JsonObject{{"name", model::runner_container}, {"image", image.json()}})}};
  manifest::apply_container_mode(spec, mode);
  return spec;
}

/// Any other Docker sidecar, such as a rootless one, works as it stands, and Berth's additions could break it.
bool is_charts_dind(JsonView spec) {
  const Json expanded = expansion({}, ContainerMode::dind);
  const JsonView dind = container_in(spec, "dind");
  const JsonView usual = container_in(expanded, "dind");
  const auto is_mounted = [&](const Json& mount) { return std::ranges::contains(dind["volumeMounts"].array(), mount); };
  const JsonArray& init = spec["initContainers"].array();
  const auto is_at = [&](std::size_t index, std::string_view name) {
    return index < init.size() && JsonView(init[index])["name"].view() == name;
  };
  return is_at(0, "init-dind-externals") && (is_at(1, "dind") || spec["containers"].find("name", "dind")) &&
         dind["securityContext"]["privileged"].boolean() && dind["args"].json() == usual["args"].json() &&
         std::ranges::all_of(usual["volumeMounts"].array(), is_mounted);
}

/// The mode that a template has been expanded for, by the chart or by hand.
ContainerMode recognise_mode(ImportDraft& draft, JsonView spec) {
  const JsonView env = container_in(spec, model::runner_container)["env"];
  const JsonView hooks = env.find("name", "ACTIONS_RUNNER_CONTAINER_HOOKS");
  const auto are_usual = [&](ContainerMode mode) { return hooks["value"].view() == manifest::usual_hooks(mode); };
  // There are hooks for Docker too, which need no pod's name.
  if ((hooks && env.find("name", "ACTIONS_RUNNER_POD_NAME")) || are_usual(ContainerMode::kubernetes) ||
      are_usual(ContainerMode::kubernetes_novolume)) {
    // Any version of the hooks may be at any path, but the old ones need a claim and the new ones an image.
    const JsonView work =
        manifest::work_volume(spec) ? manifest::work_volume(spec) : spec["volumes"].find("name", "work");
    const bool shares_volume =
        (work["ephemeral"] || work["persistentVolumeClaim"]) && !env.find("name", "ACTIONS_RUNNER_IMAGE");
    const ContainerMode mode = shares_volume ? ContainerMode::kubernetes : ContainerMode::kubernetes_novolume;
    if (!are_usual(mode)) {
      draft.warn("template", formatted("the runner has hooks of its own; going by its volumes and variables, "
                                       "containerMode is {}",
                                       mode_names.at(std::to_underlying(mode))));
    }
    return mode;
  }
  return is_charts_dind(spec) ? ContainerMode::dind : ContainerMode::none;
}

void read_mode(ImportDraft& draft) {
  draft.read_mapping("containerMode", {"type", "kubernetesModeWorkVolumeClaim", "kubernetesModeAdditionalRoleRules"});
  const JsonView type = draft.value("containerMode.type");
  JsonObject& spec = object_at(draft.runner, "spec");
  if (is_blank(type)) {
    const Json given = spec;
    draft.mode = recognise_mode(draft, given);
    // The chart and Berth both set it in these modes. Without it, jobs that have no container ran.
    if (draft.mode == ContainerMode::kubernetes || draft.mode == ContainerMode::kubernetes_novolume) {
      manifest::add_unless_named(
          array_at(*manifest::find_named(array_at(spec, "containers"), model::runner_container), "env"),
          manifest::variable("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "false"));
    }
  } else if (const auto* found = std::ranges::find(mode_names, type.view()); found != mode_names.end()) {
    draft.mode = static_cast<ContainerMode>(found - mode_names.begin());
  } else {
    draft.refuse("containerMode.type", "must be dind, kubernetes or kubernetes-novolume");
  }
  if (draft.mode != ContainerMode::none)
    draft.set("spec.containerMode", Json(mode_names.at(std::to_underlying(draft.mode))));
  if (type.view() == "dind" && manifest::find_named(array_at(spec, "containers"), "dind") != nullptr) {
    erase_named(array_at(spec, "containers"), "dind");
    draft.warn("template.spec.containers",
               "dind is left out, since the chart ignores it in this mode; in the pool's "
               "template it would merge over the sidecar");
  }
}

/// Leaves of a container what differs from the one that Berth generates.
void subtract(JsonObject& container, JsonView generated) {
  if (Json* probe = container.if_contains("startupProbe"); probe != nullptr && probe->is_object()) {
    if (JsonView(*probe)["initialDelaySeconds"].integer() == 0) probe->get_object().erase("initialDelaySeconds");
  }
  // A variable must stay ahead of another that refers to it.
  const std::string variables = to_text(array_at(container, "env"));
  for (const auto& [key, usual] : generated.object()) {
    if (key == "env" || key == "volumeMounts") {
      erase_where(array_at(container, key), [&](JsonView item) {
        return std::ranges::contains(usual.get_array(), item.json()) &&
               !variables.contains(formatted("$({})", item["name"].view()));
      });
    } else if (key != "name" && (key != "args" || !container.contains("command")) && container.contains(key) &&
               container[key] == usual && (key != "command" || container.contains("args"))) {
      container.erase(key);
    }
  }
}

void fold_mode(JsonObject& spec, ContainerMode mode) {
  JsonObject* runner = runner_in(spec);
  if (runner == nullptr || mode == ContainerMode::none) return;
  const Json image = runner->contains("image") ? runner->at("image") : Json();
  Json generated = expansion(image, mode);
  runner_in(generated.as_object())->erase("image");
  const auto is_bare = [](JsonView container) {
    return std::ranges::all_of(container.object(),
                               [](const auto& field) { return field.key() == "name" || is_blank(field.value()); });
  };
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (Json& container : array_at(spec, list)) {
      if (const JsonView usual = container_in(generated, JsonView(container)["name"].view()))
        subtract(container.as_object(), usual);
    }
    erase_where(array_at(spec, list), [&](JsonView container) {
      return JsonView(generated)["initContainers"].find("name", container["name"].view()) && is_bare(container);
    });
  }
  // Berth's own work claim comes with an fsGroup, so an equal one stays.
  if (mode != ContainerMode::dind) return;
  erase_where(array_at(spec, "volumes"), [&](const Json& volume) {
    return std::ranges::contains(JsonView(generated)["volumes"].array(), volume);
  });
}

/// The chart expands githubServerTLS.runnerMountPath into the template, and keeps no other trace of it.
void fold_ca_bundle(ImportDraft& draft) {
  const std::string volume = "github-server-tls-cert";
  JsonObject& spec = object_at(draft.runner, "spec");
  const JsonView source = draft.value("githubServerTLS.certificateFrom.configMapKeyRef");
  const JsonView given = draft.value("template.spec");
  const JsonView runner = container_in(given, model::runner_container);
  const std::string path = runner["volumeMounts"].find("name", volume)["mountPath"].string();
  const JsonArray variables{manifest::variable("NODE_EXTRA_CA_CERTS", path),
                            manifest::variable("RUNNER_UPDATE_CA_CERTS", "1")};
  const auto is_set = [&](const Json& item) { return std::ranges::contains(runner["env"].array(), item); };
  if (runner_in(spec) == nullptr || !path.ends_with("/" + source["key"].string()) || !source ||
      given["volumes"].find("name", volume)["configMap"]["name"].json() != source["name"].json() ||
      !std::ranges::all_of(variables, is_set))
    return;
  draft.set("spec.github.caBundle.runnerMountPath", Json(path.substr(0, path.rfind('/') + 1)));
  erase_where(array_at(*runner_in(spec), "env"),
              [&](const Json& item) { return std::ranges::contains(variables, item); });
  unmount(spec, volume);
}

void import_work_claim(ImportDraft& draft) {
  const std::string path = "containerMode.kubernetesModeWorkVolumeClaim";
  const JsonView claim = draft.value(path);
  JsonArray& volumes = array_at(object_at(draft.runner, "spec"), "volumes");
  const bool is_needed = draft.mode == ContainerMode::kubernetes && manifest::find_named(volumes, "work") == nullptr;
  if (is_blank(claim)) {
    if (is_needed) draft.warn(path, "is not set, so the work volume is 10Gi of the default StorageClass");
  } else if (!claim.json().is_object()) {
    draft.refuse(path, "must be a mapping");
  } else if (is_needed) {
    JsonObject volume{{"name", "work"}};
    object_at(object_at(volume, "ephemeral"), "volumeClaimTemplate")["spec"] = claim.json();
    volumes.emplace_back(std::move(volume));
  } else {
    draft.warn(path, "is left out: it counts only in kubernetes mode, when the template has no volume named work");
  }
}

void import_role_rules(ImportDraft& draft) {
  const std::string path = "containerMode.kubernetesModeAdditionalRoleRules";
  const JsonView rules = draft.value(path);
  if (is_blank(rules)) return;
  if (!rules.json().is_array() || !std::ranges::all_of(rules.array(), &Json::is_object))
    return draft.refuse(path, "must be a list of RBAC rules");
  if (!draft.has_workflow_pods() || !is_blank(draft.value("template.spec.serviceAccountName")))
    return draft.warn(path, "is left out: it counts only in the Kubernetes modes, without a serviceAccountName");

  constexpr std::string_view rbac = "rbac.authorization.k8s.io/v1";
  const std::string account = manifest::account_name(draft.key.name);
  const std::string name = account + "-extra";
  draft.add_object(rbac, "Role", name)["rules"] = rules.json();
  JsonObject& binding = draft.add_object(rbac, "RoleBinding", name);
  binding["roleRef"] = {{"apiGroup", "rbac.authorization.k8s.io"}, {"kind", "Role"}, {"name", name}};
  binding["subjects"] = JsonArray(1, JsonObject{{"kind", "ServiceAccount"}, {"name", account}});
}

struct MountedFile {
  std::string volume;
  Referent config_map;
  std::string key;
  /// Null if the ConfigMap is not at hand.
  JsonView content;
  /// The volume has no other file.
  bool is_alone = false;
};

/// The key of a ConfigMap that the runner sees at this path.
std::optional<MountedFile> find_mounted(const ImportDraft& draft, JsonView spec, std::string_view path) {
  const auto folder_of = [](JsonView mount) { return formatted("/{}/", trim(mount["mountPath"].view(), "/")); };
  const std::string padded = formatted("{}/", path);
  JsonView mount;
  for (const JsonView other : container_in(spec, model::runner_container)["volumeMounts"].array()) {
    if (padded.starts_with(folder_of(other)) && (!mount || folder_of(other).size() > folder_of(mount).size()))
      mount = other;
  }
  if (!mount) return std::nullopt;
  const std::string inside = formatted("{}/{}", mount["subPath"].view(), padded.substr(folder_of(mount).size()));
  const std::string file(trim(inside, "/"));

  const JsonView volume = spec["volumes"].find("name", mount["name"].view());
  std::vector<JsonView> sources{volume};
  if (volume["projected"]) sources.assign_range(volume["projected"]["sources"].array());
  std::optional<MountedFile> found;
  for (const JsonView source : sources) {
    const JsonView items = source["configMap"]["items"];
    const std::string key = items ? items.find("path", file)["key"].string() : file;
    if (!source["configMap"] || key.empty() || (found && found->content)) continue;
    const Referent config_map = draft.referent("ConfigMap", source["configMap"]["name"].string());
    const JsonView data = draft.options().find(config_map)["data"];
    const std::size_t files = items ? items.array().size() : data.object().size();
    found = {mount["name"].string(), config_map, key, data[key], sources.size() == 1 && files == 1};
  }
  return found;
}

void name_job_container(ImportDraft& draft, const ImportNote& at) {
  JsonArray& containers = array_at(object_at(draft.workflow, "spec"), "containers");
  JsonObject* job = manifest::find_named(containers, "$job");
  if (job == nullptr) {
    if (!containers.empty()) containers.emplace_back(JsonObject{{"name", model::job_container}});
    return;
  }
  (*job)["name"] = model::job_container;
  if (job->erase("image") > 0)
    draft.result.warnings.push_back({at.path, "the image of $job is left out: the hooks use the job's own", at.within});
}

void import_hook_template(ImportDraft& draft) {
  JsonObject& spec = object_at(draft.runner, "spec");
  const Json given = spec;
  const JsonView setting = container_in(given, model::runner_container)["env"].find("name", template_variable);
  if (!setting) return;
  const std::string path = "template.spec.containers";
  const auto file = find_mounted(draft, given, setting["value"].view());
  if (!file) {
    return draft.warn(path, formatted("{} names no file of a ConfigMap, and Berth replaces it; copy that template to "
                                      "workflowTemplate, with $job named job",
                                      template_variable));
  }
  const std::string name = printable(file->config_map.key.name);
  if (!file->content) {
    return draft.warn(path, formatted("{} is left out: it needs the ConfigMap {} with the key {}; give that with -f",
                                      template_variable, name, printable(file->key)));
  }
  const ImportNote at{.path = "data." + file->key, .within = file->config_map};
  const auto parsed = parse_yaml(file->content.view());
  if (!parsed) return draft.result.errors.push_back({at.path, "in the hook template, " + parsed.error(), at.within});

  draft.workflow = read_template(draft, *parsed, at);
  draft.trace("spec.workflowTemplate", at.path, at.within);
  name_job_container(draft, at);
  erase_named(array_at(*runner_in(spec), "env"), template_variable);
  if (file->is_alone) return unmount(spec, file->volume);
  draft.warn("template.spec.volumes",
             formatted("keep the ConfigMap {}: it has files besides the hook template, so it stays mounted", name));
}

}  // namespace

void import_pods(ImportDraft& draft) {
  draft.trace("spec.template", "template");
  draft.runner = read_template(draft, draft.value("template"), {.path = "template"});
  read_mode(draft);
  import_work_claim(draft);
  import_role_rules(draft);
  fold_ca_bundle(draft);
  if (draft.has_workflow_pods()) import_hook_template(draft);
  fold_mode(object_at(draft.runner, "spec"), draft.mode);

  constexpr std::string_view scheduler = "ACTIONS_RUNNER_USE_KUBE_SCHEDULER";
  const JsonView env = container_in(draft.value("template.spec"), model::runner_container)["env"];
  if (draft.mode == ContainerMode::kubernetes && env.find("name", scheduler)["value"].string("true") != "true")
    draft.warn("template.spec.containers", formatted("{} becomes true, or no room could be handed over", scheduler));
}

}  // namespace berth::migration
