#pragma once

#include "migration/import.hpp"
#include "model/pool_spec.hpp"

// What the parts of an import share.
namespace berth::migration {

/// A pool in the making. Paths are those of the chart's values, with dots between the keys.
class ImportDraft {
 public:
  ImportDraft(Json values, const ImportOptions* options) : values_(std::move(values)), options_(options) {}

  [[nodiscard]] JsonView value(std::string_view path) const;
  [[nodiscard]] const ImportOptions& options() const { return *options_; }
  [[nodiscard]] Referent referent(std::string kind, const std::string& object) const {
    return {std::move(kind), {key.space, object}};
  }

  void warn(std::string path, std::string text) { result.warnings.push_back({std::move(path), std::move(text)}); }
  void refuse(std::string path, std::string text) { result.errors.push_back({std::move(path), std::move(text)}); }
  /// True if the field is there and is a mapping. Any key that is not `known` gets a warning.
  bool read_mapping(const std::string& path, const std::vector<std::string>& known);

  /// Says where a field of the pool comes from, so that a mistake in it is reported there.
  void trace(std::string pool_path, std::string path, std::optional<Referent> within = {});
  /// Copies a field that is set and not empty to a path such as "spec.github.url".
  void carry(const std::string& path, const std::string& pool_path);
  void set(const std::string& pool_path, Json content);
  /// The mapping at such a path, which is made if need be. Adding to its parent moves it.
  JsonObject& mapping(std::string_view pool_path);

  /// An object beside the pool, in its namespace.
  JsonObject& add_object(std::string_view api_version, std::string_view kind, std::string_view name);
  /// Gives the name of the Secret for credentials that are written out at `path`, and prints it if that is allowed.
  std::string add_secret(const std::string& path, std::string_view suffix, const StringMap& data);

  [[nodiscard]] bool has_workflow_pods() const {
    return mode == model::ContainerMode::kubernetes || mode == model::ContainerMode::kubernetes_novolume;
  }

  /// Checks the pool, and adds it to the result.
  Imported finish() &&;

  model::Key key;
  std::string scale_set;
  model::ContainerMode mode = model::ContainerMode::none;
  /// The two templates, {metadata, spec}.
  JsonObject runner;
  JsonObject workflow;
  Imported result;

 private:
  Json values_;
  const ImportOptions* options_;
  JsonObject pool_;
  std::map<std::string, ImportNote> origins_;
};

/// Null, "", [] and {}, which the chart takes for unset.
bool is_blank(JsonView value);

/// What ARC, Helm, kubectl and GitOps tools keep on their own objects. A copy would make the pool look like theirs.
bool is_bookkeeping(std::string_view key);

/// The service account's name, and all labels and annotations.
void import_objects(ImportDraft& draft);
/// The runner's template, its container mode and its hook template.
void import_pods(ImportDraft& draft);
/// The listener's template, with the settings of the placeholder fork.
void import_listener(ImportDraft& draft);

}  // namespace berth::migration
