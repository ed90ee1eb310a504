#include "migration/release.hpp"

#include <algorithm>
#include <regex>

#include "base/text.hpp"
#include "base/yaml.hpp"

namespace berth::migration {
namespace {

constexpr std::string_view chart_name = "gha-runner-scale-set";
constexpr std::size_t most_key_bytes = 256;
constexpr std::int64_t highest_index = 1000;

bool is_charts(JsonView values) {
  return values["githubConfigUrl"] || values["githubConfigSecret"];
}

std::vector<std::string> subcharts_of(JsonView values) {
  std::vector<std::string> keys;
  for (const auto& [key, inner] : values.object()) {
    if (key != "global" && inner.is_object() && (key == chart_name || is_charts(inner))) keys.emplace_back(key);
  }
  return keys;
}

/// As Helm decides it: by the first condition that is set, and else by the tags.
bool is_enabled(JsonView dependency, JsonView values) {
  for (const std::string& path : split(dependency["condition"].view(), ',')) {
    JsonView value = values;
    for (const std::string& key : split(trim(path), '.')) value = value[key];
    if (value.json().is_bool()) return value.boolean();
  }
  std::optional<bool> is_tagged_on;
  for (const std::string& tag : dependency["tags"].strings()) {
    if (const JsonView on = values["tags"][tag]) is_tagged_on = is_tagged_on.value_or(false) || on.boolean();
  }
  return is_tagged_on.value_or(true);
}

bool is_installed(const std::string& key, JsonView values, JsonView chart) {
  for (const JsonView dependency : chart["dependencies"].array()) {
    if (dependency["alias"].string(dependency["name"].view()) == key) return is_enabled(dependency, values);
  }
  // A chart may lie in the umbrella's folder unlisted. `enabled` is the usual condition.
  return (key == chart_name || chart["dependencies"].array().empty()) && values[key]["enabled"].boolean(true);
}

/// It names no scale set, and another has all its keys.
bool looks_like_anchor(const std::string& key, const std::vector<std::string>& keys, JsonView values) {
  const auto has_its_keys = [&](const std::string& other) {
    return other != key && values[other]["runnerScaleSetName"] &&
           std::ranges::all_of(values[key].object(),
                               [&](const auto& it) { return values[other].object().contains(it.key()); });
  };
  return key != chart_name && !values[key]["runnerScaleSetName"] && std::ranges::any_of(keys, has_its_keys);
}

/// Makes what is missing on the way. Null for a key that is malformed.
Json* follow(Json* value, std::string_view key) {
  static const std::regex step(R"(^(?:\.((?:[^.[\\]|\\.)+)|\[(\d+)\]))");
  static const std::regex escape(R"(\\(.))");
  std::string rest = formatted(".{}", key);
  for (std::smatch match; key.size() <= most_key_bytes && std::regex_search(rest, match, step); rest = match.suffix()) {
    if (match[1].matched) {
      value = &(value->is_object() ? value->get_object()
                                   : value->emplace_object())[std::regex_replace(match.str(1), escape, "$1")];
      continue;
    }
    const std::int64_t index = parse_integer(match.str(2)).value_or(highest_index + 1);
    if (index > highest_index) return nullptr;
    JsonArray& list = value->is_array() ? value->get_array() : value->emplace_array();
    if (index >= std::ssize(list)) list.resize(index + 1);
    value = &list[index];
  }
  return rest.empty() ? value : nullptr;
}

}  // namespace

void Release::add(Layer layer) {
  if (layer.values.is_null()) return;
  if (!layer.values.is_object()) return errors.push_back({layer.path, "must hold a mapping of values"});
  merge_values(values, layer.values.get_object());
  layers.push_back(std::move(layer));
}

void Release::assign(std::string_view key, const Json& value, Layer origin) {
  Json whole = values;
  Json* target = follow(&whole, key);
  if (target == nullptr)
    return errors.push_back({origin.path, formatted("{} is no key of a value", printable(key, 80))});
  *target = *follow(&origin.values, key) = value;
  // This drops what has been set to null.
  values.clear();
  merge_values(values, whole.get_object());
  origin.is_opaque = true;
  layers.push_back(std::move(origin));
}

void Release::add_text(std::string_view text, Layer origin) {
  auto parsed = parse_yaml(text);
  if (!parsed) return errors.push_back({origin.path, "in its values, " + parsed.error()});
  origin.values = std::move(*parsed);
  origin.is_opaque = true;
  add(std::move(origin));
}

bool has_chart_values(JsonView values) {
  return is_charts(values) || !subcharts_of(values).empty();
}

bool names_chart(std::string_view chart) {
  chart = trim(chart, "/");
  return chart.substr(chart.rfind('/') + 1) == chart_name;
}

Json typed_parameter(std::string_view text) {
  if (text.starts_with('{') && text.ends_with('}')) {
    JsonArray list;
    for (const std::string& item : split(trim(text, "{}"), ',')) list.push_back(typed_parameter(item));
    return text == "{}" ? JsonArray() : list;
  }
  const std::string word = lowercase(text);
  if (word == "true" || word == "false") return word == "true";
  if (word == "null") return nullptr;
  const auto number = parse_integer(text);
  return number && (text == "0" || !text.starts_with('0')) ? Json(*number) : Json(text);
}

std::vector<Release> releases_of(JsonView object, const Surroundings& input) {
  const std::string_view kind = object["kind"].view();
  if (kind == "HelmRelease") return flux_releases(object, input);
  if (kind == "Application") return argo_releases(object, input);
  if (kind != "ApplicationSet" || !to_text(object.json()).contains(formatted("{}\"", chart_name))) return {};
  return {{.errors = {
               {"kind", "an ApplicationSet is a template; give what `argocd appset generate -o yaml` makes of it"}}}};
}

std::vector<Release> unnested(const Release& release, JsonView chart) {
  const Json all = release.values;
  const std::vector<std::string> keys = is_charts(all) ? std::vector<std::string>() : subcharts_of(all);
  if (keys.empty()) return {release};
  std::vector<Release> releases;
  for (const std::string& key : keys) {
    if (!is_installed(key, all, chart)) continue;
    Release& inner = releases.emplace_back(release);
    inner.subchart = key;
    inner.umbrella = release.name;
    inner.is_anchor = chart["dependencies"].array().empty() && looks_like_anchor(key, keys, all);
    inner.values = JsonView(all)[key].object();
    inner.values.erase("enabled");
    // They share the release's name, so their pools are named for their scale sets.
    if (keys.size() > 1 && inner.values.contains("runnerScaleSetName")) inner.name.clear();
  }
  return releases;
}

}  // namespace berth::migration
