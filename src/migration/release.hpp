#pragma once

#include "migration/import.hpp"

// Releases of ARC's chart, as Flux, Argo CD and umbrella charts describe them.
namespace berth::migration {

/// Some of a release's values, and where they were written.
struct Layer {
  Json values;
  /// The object or the file's document that has them.
  const Json* document = nullptr;
  /// The field of that, such as "spec.values"; empty for all of it.
  std::string path;
  /// That field is a text or a parameter, so what is inside it has no line of its own.
  bool is_opaque = false;
};

struct Release {
  /// Empty if only the user knows them.
  std::string name;
  std::string space;
  /// Merged.
  JsonObject values;
  std::vector<Layer> layers;
  /// About the object that describes the release.
  std::vector<ImportNote> warnings;
  std::vector<ImportNote> errors;
  /// The key that they stand under in an umbrella chart's values.
  std::string subchart;
  /// The name of that chart's release.
  std::string umbrella;
  /// That key seems to be there only for its siblings to merge.
  bool is_anchor = false;
  /// Nothing at hand says whether it is ARC's, so it has only a warning.
  bool is_unknown = false;

  /// Lays them over the values so far.
  void add(Layer layer);
  /// Sets one value as `helm --set` does, where `key` is such as a.b[0].c. `origin` has no values yet.
  void assign(std::string_view key, const Json& value, Layer origin);
  /// Adds the YAML that the field holds.
  void add_text(std::string_view text, Layer origin);
};

/// What the rest of the input has. Each gives null for what is not there.
struct Surroundings {
  std::function<JsonView(const Referent&)> find;
  /// A values file, by its path in a repository.
  std::function<JsonView(const std::string&)> find_file;
};

/// Whether they are the chart's, or an umbrella chart's that has it.
bool has_chart_values(JsonView values);
/// Whether the name, path or URL is that of ARC's chart for scale sets.
bool names_chart(std::string_view chart);
/// A parameter's text, typed as `helm --set` does it.
Json typed_parameter(std::string_view text);

/// Those that a HelmRelease or an Application describes. None for another chart, or another kind of object.
std::vector<Release> releases_of(JsonView object, const Surroundings& input);
std::vector<Release> flux_releases(JsonView helm_release, const Surroundings& input);
std::vector<Release> argo_releases(JsonView application, const Surroundings& input);

/// The release itself, or one for each time that its umbrella chart has ARC's. `chart` is that one's Chart.yaml, if it
/// is at hand.
std::vector<Release> unnested(const Release& release, JsonView chart = {});

}  // namespace berth::migration
