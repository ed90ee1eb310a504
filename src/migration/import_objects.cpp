// Labels and annotations, and the service account, whose name cloud identities are bound to.
#include <algorithm>

#include "base/text.hpp"
#include "manifest/templates.hpp"
#include "migration/arc_pod.hpp"
#include "migration/import_draft.hpp"

namespace berth::migration {
namespace {

constexpr std::string_view account_meta = "spec.resourceMeta.serviceAccount";

/// Where what stands under a key of resourceMeta goes. Empty for the runner's pod.
constexpr auto destinations = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"autoscalingRunnerSet", "metadata"},
     {"ephemeralRunner", ""},
     {"ephemeralRunnerSet", ""},
     {"ephemeralRunnerConfigSecret", "spec.resourceMeta.runnerSecret"},
     {"kubernetesModeRole", "spec.resourceMeta.role"},
     {"kubernetesModeRoleBinding", "spec.resourceMeta.roleBinding"},
     {"kubernetesModeServiceAccount", account_meta},
     {"noPermissionServiceAccount", account_meta}});

/// The labels and annotations under `prefix`.
JsonObject read_metadata(ImportDraft& draft, const std::string& prefix) {
  JsonObject metadata;
  for (const char* kind : {"labels", "annotations"}) {
    const std::string path = prefix + kind;
    const JsonView given = draft.value(path);
    if (!is_blank(given) && !given.json().is_object()) draft.refuse(path, "must be a mapping");
    std::vector<std::string> left_out;
    for (const auto& [key, value] : given.object()) {
      if (value.is_structured()) {
        draft.refuse(formatted("{}.{}", path, printable(key, 80)), "must be a string");
      } else if (is_bookkeeping(key)) {
        left_out.push_back(printable(key, 80));
      } else if (!value.is_null()) {
        object_at(metadata, kind)[key] = JsonView(value).scalar();
      }
    }
    if (!left_out.empty())
      draft.warn(path, "these belong to ARC or its installer, and are left out: " + join(left_out, ", "));
  }
  return metadata;
}

/// Whether ARC's chart makes an object of this kind for these values.
bool is_made(const ImportDraft& draft, std::string_view kind) {
  if (kind != "noPermissionServiceAccount" && !kind.starts_with("kubernetesMode")) return true;
  return is_blank(draft.value("template.spec.serviceAccountName")) &&
         kind.starts_with("kubernetesMode") == draft.has_workflow_pods();
}

void import_resource_meta(ImportDraft& draft) {
  const JsonView by_kind = draft.value("resourceMeta");
  if (!is_blank(by_kind) && !by_kind.json().is_object()) draft.refuse("resourceMeta", "must be a mapping");
  for (const auto& [kind, metadata] : by_kind.object()) {
    const auto is_it = [&](const auto& entry) { return entry.first == kind; };
    if (!is_blank(metadata) && std::ranges::none_of(destinations, is_it))
      draft.warn("resourceMeta." + printable(kind, 80), "is left out: Berth makes no such object");
  }
  for (const auto& [kind, destination] : destinations) {
    const std::string path = formatted("resourceMeta.{}", kind);
    if (!draft.read_mapping(path, {"labels", "annotations"})) continue;
    JsonObject metadata = read_metadata(draft, path + ".");
    if (metadata.empty()) continue;
    if (!is_made(draft, kind)) {
      draft.warn(path, "is left out: the chart makes no such object for these values");
    } else if (!destination.empty()) {
      merge_values(draft.mapping(destination), metadata);
    } else {
      // The template's own win.
      merge_values(metadata, object_at(draft.runner, "metadata"));
      draft.runner["metadata"] = std::move(metadata);
    }
  }
}

/// Uninstalling the release deletes its account. Berth then makes it again, but the tokens of running pods are void.
/// Only the container hooks cannot do without theirs.
void import_account_name(ImportDraft& draft) {
  if (!is_blank(draft.value("template.spec.serviceAccountName"))) return;
  const std::string name = draft.options().account.value_or(arc_account(draft.value(""), draft.scale_set));
  if (!name.empty() && !draft.has_workflow_pods()) return draft.set(formatted("{}.name", account_meta), Json(name));
  const std::string remedy = name.empty() ? "set serviceAccountName to default"
                                          : "put it in resourceMeta.serviceAccount.name, but only after the release is "
                                            "uninstalled: that deletes the account";
  draft.warn("template.spec.serviceAccountName",
             formatted("changes from {} to {}, so a cloud identity or a binding must follow. To keep the name, {}",
                       name.empty() ? "default" : printable(name), manifest::account_name(draft.key.name), remedy));
}

}  // namespace

bool is_bookkeeping(std::string_view key) {
  constexpr std::array prefixes{"actions.github.com/",
                                "app.kubernetes.io/",
                                "helm.sh/",
                                "meta.helm.sh/",
                                "kubectl.kubernetes.io/",
                                "argocd.argoproj.io/instance",
                                "argocd.argoproj.io/tracking-id",
                                "helm.toolkit.fluxcd.io/",
                                "kustomize.toolkit.fluxcd.io/",
                                "runner-scale-set-",
                                "runner-group-name"};
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return key.starts_with(prefix); });
}

void import_objects(ImportDraft& draft) {
  const JsonObject common = read_metadata(draft, "");
  merge_values(draft.mapping("metadata"), common);
  import_account_name(draft);
  // The chart puts these on all that it makes, and that is how many annotate the account. A set has its own.
  for (const auto& [kind, destination] : destinations) {
    const bool is_charts = kind.starts_with("kubernetesMode") || destination == account_meta;
    if (!common.empty() && is_charts && is_made(draft, kind) && !draft.options().account)
      merge_values(draft.mapping(destination), common);
  }
  import_resource_meta(draft);
}

}  // namespace berth::migration
