// An AutoscalingRunnerSet is turned back into the values that would make it.
#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "manifest/container_modes.hpp"
#include "migration/import_draft.hpp"

namespace berth::migration {
namespace {

/// Where the chart puts each of its values.
using Places = std::map<std::string, std::string>;

std::string value_path(std::string_view field) {
  if (field == "runnerScaleSetLabels") return "scaleSetLabels";
  if (field == "vaultConfig") return "keyVault";
  if (field == "autoscalingListener") return "resourceMeta.autoscalingListener";
  constexpr std::string_view suffix = "Metadata";
  if (field.ends_with(suffix)) return formatted("resourceMeta.{}", field.substr(0, field.size() - suffix.size()));
  return std::string(field);
}

/// The chart names each object that it makes beside the set in an annotation, so that ARC can delete it.
std::string own_object(JsonView runner_set, std::string_view what) {
  return runner_set["metadata"]["annotations"][formatted("actions.github.com/cleanup-{}-name", what)].string();
}

bool is_hook_rule(JsonView rule) {
  const auto within = [&](JsonView standard) {
    return std::ranges::all_of(std::array{"apiGroups", "resources", "verbs"}, [&](const char* list) {
      return std::ranges::all_of(rule[list].array(),
                                 [&](const Json& word) { return std::ranges::contains(standard[list].array(), word); });
    });
  };
  const JsonArray rules = manifest::hook_rules(model::ContainerMode::kubernetes);
  return std::ranges::any_of(rules, within);
}

class Reversal {
 public:
  Reversal(JsonView runner_set, const ImportOptions* options)
      : set_(runner_set),
        options_(options),
        key_{runner_set["metadata"]["namespace"].string(options->space), runner_set["metadata"]["name"].string()} {}

  Imported run() {
    read_spec();
    read_secret();
    ImportOptions options = *options_;
    options.account = read_account();
    options.name = key_.name;
    options.space = key_.space;
    Imported imported = import_values(values_, options);
    for (ImportNote& note : imported.warnings) locate(note);
    for (ImportNote& note : imported.errors) locate(note);
    imported.warnings.append_range(warnings_);
    return imported;
  }

 private:
  void read_spec() {
    for (const auto& [field, value] : set_["spec"].object()) {
      const std::string path = value_path(field);
      places_[path] = formatted("spec.{}", std::string_view(field));
      const std::size_t dot = path.find('.');
      (path.starts_with("resourceMeta.") ? object_at(values_, "resourceMeta")[path.substr(dot + 1)] : values_[path]) =
          value;
    }
    for (const char* kind : {"labels", "annotations"}) {
      values_[kind] = set_["metadata"][kind].json();
      places_[kind] = formatted("metadata.{}", kind);
    }
    places_["--name"] = "metadata.name";
    places_["containerMode"] = "spec.template";
  }

  /// `helm uninstall` takes the release's own Secret with it, so the pool gets a copy.
  void read_secret() {
    const std::string name = own_object(set_, "github-secret");
    if (name.empty() || set_["spec"]["vaultConfig"]) return;
    const JsonView secret = options_->with_secrets ? options_->find({"Secret", {key_.space, name}}) : JsonView();
    if (secret) {
      StringMap data = secret["data"].string_map();
      for (auto& [key, value] : data) value = from_base64(value).value_or("");
      values_["githubConfigSecret"] = to_json(data);
      return;
    }
    values_["githubConfigSecret"] = key_.name + "-github";
    warnings_.push_back({"spec.githubConfigSecret",
                         formatted("the Secret {} goes when the release does; copy it to {}-github{}", printable(name),
                                   key_.name, options_->with_secrets ? "" : ", or pass --show-secrets")});
  }

  /// Gives the name of the account that goes with the release, if the runners use one.
  std::string read_account() {
    std::string account = set_["spec"]["template"]["spec"]["serviceAccountName"].string();
    const bool is_for_hooks = account == own_object(set_, "kubernetes-mode-service-account");
    if (account.empty() || (!is_for_hooks && account != own_object(set_, "no-permission-service-account"))) return "";
    object_at(object_at(values_, "template"), "spec").erase("serviceAccountName");
    const JsonView metadata = options_->find({"ServiceAccount", {key_.space, account}})["metadata"];
    for (const char* map : {"labels", "annotations"}) {
      for (const auto& [key, value] : metadata[map].object()) {
        if (is_bookkeeping(key) || key.starts_with("berth.dev/")) continue;
        const char* kind = is_for_hooks ? "kubernetesModeServiceAccount" : "noPermissionServiceAccount";
        object_at(object_at(object_at(values_, "resourceMeta"), kind), map)[key] = value;
      }
    }
    read_rules();
    return account;
  }

  void read_rules() {
    const std::string path = "spec.template.spec.serviceAccountName";
    const std::string role_name = own_object(set_, "kubernetes-mode-role");
    if (role_name.empty()) return;
    const JsonView role = options_->find({"Role", {key_.space, role_name}});
    if (!role) {
      warnings_.push_back({path, formatted("the Role {} is not at hand, so any kubernetesModeAdditionalRoleRules are "
                                           "left out",
                                           printable(role_name))});
    }
    for (const Json& rule : role["rules"].array()) {
      if (!is_hook_rule(rule))
        array_at(object_at(values_, "containerMode"), "kubernetesModeAdditionalRoleRules").push_back(rule);
    }
  }

  void locate(ImportNote& note) const {
    if (note.within) return;
    std::string path = "spec." + note.path;
    for (const auto& [value, field] : places_) {
      if (note.path.starts_with(value)) path = field + note.path.substr(value.size());
    }
    note.path = std::move(path);
  }

  JsonView set_;
  const ImportOptions* options_;
  model::Key key_;
  JsonObject values_;
  Places places_;
  std::vector<ImportNote> warnings_;
};

}  // namespace

Imported import_runner_set(JsonView runner_set, const ImportOptions& options) {
  if (runner_set["metadata"]["name"].view().empty()) return {.errors = {{"metadata.name", "is required"}}};
  return Reversal(runner_set, &options).run();
}

}  // namespace berth::migration
