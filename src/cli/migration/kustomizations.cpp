#include "cli/migration/kustomizations.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"

namespace berth::cli {
namespace {

namespace fs = std::filesystem;

fs::path path_of(const FileItem& item) {
  return fs::absolute(item.file->name()).lexically_normal();
}

bool is_flux(const FileItem& item) {
  return item.kind == "Kustomization" && item.content["apiVersion"].view().starts_with("kustomize.toolkit.fluxcd.io/");
}

bool is_kustomization(const FileItem& item) {
  return is_flux(item) || (item.file != nullptr && lowercase(path_of(item).stem().string()) == "kustomization");
}

/// Whether the kustomization names that file, or the folder of that kustomization.
bool includes(const FileItem& kustomization, const FileItem& item) {
  const fs::path file = path_of(item);
  if (is_flux(kustomization)) {
    // Its path starts at the repository's root, which the input does not show.
    const fs::path folder = (fs::path("/") / kustomization.content["spec"]["path"].view() / "").lexically_normal();
    return folder != "/" && file.string().contains(folder.string());
  }
  const auto is_it = [&](const std::string& entry) {
    const fs::path named = (path_of(kustomization).parent_path() / entry).lexically_normal();
    return named == file || (is_kustomization(item) && named / "" == file.parent_path() / "");
  };
  return std::ranges::any_of(kustomization.content["resources"].strings(), is_it) ||
         std::ranges::any_of(kustomization.content["bases"].strings(), is_it);
}

/// A patch that names no target may be for anything, and values may come from any ConfigMap or Secret.
bool may_patch(JsonView patch, const FileItem& object) {
  const std::string_view kind = patch["target"]["kind"].view();
  if (kind.empty() || kind == "ConfigMap" || kind == "Secret") return true;
  const std::string_view name = patch["target"]["name"].view();
  const bool is_pattern = name.empty() || name.find_first_of("*+?|([") != std::string_view::npos;
  return kind == object.kind && (is_pattern || name == object.content["metadata"]["name"].view());
}

std::vector<std::string_view> changing_fields(JsonView settings, const FileItem& object) {
  std::vector<std::string_view> fields;
  for (const std::string_view field : {"namespace", "targetNamespace"}) {
    if (settings[field] && settings[field].view() != object.content["metadata"]["namespace"].view())
      fields.push_back(field);
  }
  for (const std::string_view field : {"namePrefix", "nameSuffix"}) {
    if (!settings[field].view().empty()) fields.push_back(field);
  }
  for (const std::string_view field :
       {"patches", "patchesStrategicMerge", "patchesJson6902", "replacements", "components", "transformers"}) {
    if (std::ranges::any_of(settings[field].array(), [&](JsonView it) { return may_patch(it, object); }))
      fields.push_back(field);
  }
  return fields;
}

}  // namespace

std::vector<std::string> unapplied_changes(const FileItem& object, std::span<const FileItem> items) {
  std::vector<const FileItem*> unreached;
  for (const FileItem& item : items) {
    if (is_kustomization(item)) unreached.push_back(&item);
  }
  std::vector<std::string> warnings;
  for (std::vector reached{&object}; !reached.empty();) {
    const FileItem& inner = *reached.back();
    reached.pop_back();
    std::erase_if(unreached, [&](const FileItem* outer) {
      if (!includes(*outer, inner)) return false;
      // One of Flux's is only applied by the next, which changes nothing that it builds.
      if (!is_flux(*outer)) reached.push_back(outer);
      for (const std::string_view field :
           changing_fields(is_flux(*outer) ? outer->content["spec"] : outer->content, object)) {
        const std::string path = formatted("{}{}", is_flux(*outer) ? "spec." : "", field);
        warnings.push_back(formatted("{}: warning: {}: is not applied to {} {}; import what `{}` makes",
                                     outer->place_of(path), path, object.kind,
                                     printable(object.content["metadata"]["name"].view()),
                                     is_flux(*outer) ? "flux build kustomization" : "kustomize build"));
      }
      return true;
    });
  }
  return warnings;
}

}  // namespace berth::cli
