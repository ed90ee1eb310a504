#include "base/encoding.hpp"
#include "base/text.hpp"
#include "migration/release.hpp"

namespace berth::migration {
namespace {

constexpr std::size_t longest_release_name = 53;

std::string release_name(JsonView object) {
  const JsonView spec = object["spec"];
  const std::string own = object["metadata"]["name"].string();
  const std::string_view target = spec["targetNamespace"].view();
  const std::string name = spec["releaseName"].string(target.empty() ? own : formatted("{}-{}", target, own));
  return name.size() <= longest_release_name
             ? name
             : formatted("{}-{}", name.substr(0, 40), to_hex(sha256(name)).substr(0, 12));
}

/// Nothing if its source is not at hand, and that has no telling name.
std::optional<bool> installs_chart(JsonView object, const Surroundings& input) {
  const JsonView reference = object["spec"]["chartRef"];
  if (!reference) return names_chart(object["spec"]["chart"]["spec"]["chart"].view());
  const model::Key key{reference["namespace"].string(object["metadata"]["namespace"].view()),
                       reference["name"].string()};
  const JsonView source = input.find({reference["kind"].string(), key})["spec"];
  if (source) return names_chart(source["url"].string(source["chart"].view()));
  return names_chart(key.name.text()) ? std::optional(true) : std::nullopt;
}

/// As Flux does, it takes quotes to ask for a string.
Json targeted_value(const std::string& text) {
  const bool is_quoted =
      text.size() > 1 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front();
  return is_quoted ? Json(text.substr(1, text.size() - 2)) : typed_parameter(text);
}

/// Nothing for what SOPS has encrypted.
std::optional<std::string> value_in(JsonView source, std::string_view key) {
  if (source["sops"]) return std::nullopt;
  if (const JsonView plain = source["stringData"][key]) return plain.string();
  const JsonView stored = source["data"][key];
  if (!stored) return std::nullopt;
  return source["kind"].view() == "Secret" ? from_base64(stored.view()) : stored.string();
}

void note_missing(Release& release, JsonView reference, const Layer& origin) {
  const std::string& path = origin.path;
  const std::string what = formatted("the key {} of {} {}", printable(reference["valuesKey"].string("values.yaml")),
                                     printable(reference["kind"].view(), 40), printable(reference["name"].view()));
  const std::string_view target = reference["targetPath"].view();
  if (constexpr std::string_view credentials = "githubConfigSecret."; target.contains(credentials)) {
    const std::string secret = release.name + "-github";
    const std::size_t key = target.find(credentials) + credentials.size();
    release.warnings.push_back({path, formatted("{} is not at hand; put it in the Secret {} as {}", what, secret,
                                                printable(target.substr(key), 80))});
    release.assign(target.substr(0, key - 1), Json(secret), origin);
  } else if (reference["optional"].boolean()) {
    release.warnings.push_back({path, what + " is not at hand, and is left out as it is optional"});
  } else {
    release.errors.push_back(
        {path, what + " is not at hand; give it with -f, decrypted, or give what `kustomize build` makes"});
  }
}

}  // namespace

std::vector<Release> flux_releases(JsonView helm_release, const Surroundings& input) {
  const JsonView spec = helm_release["spec"];
  const std::string own_space = helm_release["metadata"]["namespace"].string();
  Release release{.name = release_name(helm_release), .space = spec["targetNamespace"].string(own_space)};
  const Layer inline_values{spec["values"].json(), &helm_release.json(), "spec.values"};
  std::vector<std::pair<JsonView, Layer>> missing;
  std::vector<std::tuple<std::string, Json, Layer>> targeted;
  std::size_t index = 0;
  for (const JsonView reference : spec["valuesFrom"].array()) {
    const JsonView source = input.find({reference["kind"].string(), {own_space, reference["name"].string()}});
    const auto text = value_in(source, reference["valuesKey"].string("values.yaml"));
    const Layer origin{.document = &helm_release.json(), .path = formatted("spec.valuesFrom[{}]", index++)};
    if (!text) {
      missing.emplace_back(reference, origin);
    } else if (reference["targetPath"].view().empty()) {
      release.add_text(*text, origin);
    } else {
      targeted.emplace_back(reference["targetPath"].string(), targeted_value(*text), origin);
    }
  }
  release.add(inline_values);
  for (const auto& [key, value, origin] : targeted) release.assign(key, value, origin);
  for (const auto& [reference, origin] : missing) note_missing(release, reference, origin);
  const Json values = release.values;
  const std::optional<bool> is_arcs = has_chart_values(values) ? true : installs_chart(helm_release, input);
  if (!is_arcs && !release.errors.empty()) {
    release.warnings = {
        {"spec.chartRef", "is not at hand, and nor are all the values, so this release is left out; it may be ARC's"}};
    release.errors.clear();
    release.is_unknown = true;
    return {release};
  }
  if (is_arcs != true) return {};

  for (const JsonView field : {spec["postRenderers"], spec["chart"]["spec"]["valuesFiles"]}) {
    if (field.array().empty()) continue;
    release.warnings.push_back(
        {field.json() == spec["postRenderers"].json() ? "spec.postRenderers" : "spec.chart.spec.valuesFiles",
         "is not applied; to include it, import the cluster's AutoscalingRunnerSet instead"});
  }
  return unnested(release);
}

}  // namespace berth::migration
