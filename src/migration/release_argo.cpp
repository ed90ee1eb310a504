#include <filesystem>

#include "base/text.hpp"
#include "migration/release.hpp"

namespace berth::migration {
namespace {

/// From the root of its repository. "$values/a.yaml" is at the root of another source's.
std::string path_of(JsonView source, std::string_view file) {
  const bool is_from_root = file.starts_with('$') || file.starts_with('/');
  const std::filesystem::path path =
      is_from_root ? file.substr(file.find('/') + 1) : std::filesystem::path(source["path"].view()) / file;
  return path.lexically_normal();
}

void add_files(Release& release, JsonView source, const std::string& at, const Surroundings& input) {
  const auto add = [&](std::string_view file) {
    const JsonView values = input.find_file(path_of(source, file));
    if (values) release.add({values.json(), &values.json()});
    return static_cast<bool>(values);
  };
  // A chart in Git, such as an umbrella, comes with values of its own.
  if (source["path"] && !source["ref"]) add("values.yaml");
  std::size_t index = 0;
  for (const std::string& file : source["helm"]["valueFiles"].strings()) {
    const std::string path = formatted("{}.valueFiles[{}]", at, index++);
    if (add(file)) continue;
    const bool may_miss = source["helm"]["ignoreMissingValueFiles"].boolean();
    (may_miss ? release.warnings : release.errors)
        .push_back(
            {path, formatted("no one file in the input is {}; give it, or its repository, with -f", printable(file))});
  }
}

Release release_of(JsonView application, JsonView source, const std::string& at, const Surroundings& input) {
  const JsonView helm = source["helm"];
  Release release{.name = helm["releaseName"].string(application["metadata"]["name"].view()),
                  .space = helm["namespace"].string(application["spec"]["destination"]["namespace"].view())};
  const Json* document = &application.json();
  add_files(release, source, at, input);
  if (helm["valuesObject"]) {
    release.add({helm["valuesObject"].json(), document, at + ".valuesObject"});
    if (helm["values"])
      release.warnings.push_back({at + ".values", "is left out, as Argo CD ignores it beside valuesObject"});
  } else if (helm["values"].json().is_object()) {
    release.errors.push_back({at + ".values", "must be a text; a mapping goes in valuesObject"});
  } else {
    release.add_text(helm["values"].view(), {.document = document, .path = at + ".values"});
  }
  std::size_t index = 0;
  for (const JsonView parameter : helm["parameters"].array()) {
    const std::string text = parameter["value"].scalar();
    release.assign(parameter["name"].view(), parameter["forceString"].boolean() ? Json(text) : typed_parameter(text),
                   {.document = document, .path = formatted("{}.parameters[{}]", at, index++)});
  }
  if (!helm["fileParameters"].array().empty())
    release.errors.push_back(
        {at + ".fileParameters", "are not read; import the cluster's AutoscalingRunnerSet instead"});
  return release;
}

}  // namespace

std::vector<Release> argo_releases(JsonView application, const Surroundings& input) {
  std::vector<std::pair<JsonView, std::string>> sources;
  for (const JsonView source : application["spec"]["sources"].array())
    sources.emplace_back(source, formatted("spec.sources[{}].helm", sources.size()));
  if (sources.empty()) sources.emplace_back(application["spec"]["source"], "spec.source.helm");
  std::vector<Release> releases;
  for (const auto& [source, at] : sources) {
    const Release release = release_of(application, source, at, input);
    const Json values = release.values;
    if (names_chart(source["chart"].view()) || names_chart(source["repoURL"].view()) ||
        names_chart(source["path"].view()) || has_chart_values(values))
      releases.append_range(
          unnested(release, source["path"] ? input.find_file(path_of(source, "Chart.yaml")) : JsonView()));
  }
  return releases;
}

}  // namespace berth::migration
