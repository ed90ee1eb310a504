#include "manifest/pod_edit.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "model/names.hpp"

namespace berth::manifest {

Json literal(std::string_view text) {
  return parse_json(text).value();
}

std::string fingerprint(const Json& value) {
  return to_hex(sha256(to_canonical_text(value)).substr(0, 5));
}

JsonObject* find_named(JsonArray& list, std::string_view name) {
  auto* found = std::ranges::find(list, name, [](const Json& item) { return JsonView(item)["name"].view(); });
  return found == list.end() ? nullptr : found->if_object();
}

void add_unless_named(JsonArray& list, const Json& item) {
  if (find_named(list, JsonView(item)["name"].view()) == nullptr) list.push_back(item);
}

void set_named(JsonArray& list, const Json& item) {
  const auto same_name = [&](const Json& other) {
    return JsonView(other)["name"].view() == JsonView(item)["name"].view();
  };
  list.erase(std::remove_if(list.begin(), list.end(), same_name), list.end());
  list.push_back(item);
}

Json variable(std::string_view name, std::string_view value) {
  return JsonObject{{"name", name}, {"value", value}};
}

Json one_of(std::string_view key, const std::vector<std::string>& values) {
  return {{"key", key}, {"operator", "In"}, {"values", to_json(values)}};
}

void require_any(JsonObject& spec, const JsonArray& terms) {
  JsonArray& own = array_at(object_at(object_at(object_at(spec, "affinity"), "nodeAffinity"),
                                      "requiredDuringSchedulingIgnoredDuringExecution"),
                            "nodeSelectorTerms");
  JsonArray combined = own.empty() ? terms : JsonArray();
  for (const JsonView added : terms) {
    for (const JsonView term : own) {
      JsonObject both = term.object();
      // An empty term holds for no node, and has to stay so.
      const bool is_empty = term["matchExpressions"].array().empty() && term["matchFields"].array().empty();
      for (const auto& [list, requirements] : is_empty ? JsonObject() : added.object()) {
        for (const Json& requirement : JsonView(requirements).array()) array_at(both, list).push_back(requirement);
      }
      combined.push_back(std::move(both));
    }
  }
  own = std::move(combined);
}

Json pinned(JsonView affinity, std::string_view node) {
  JsonObject spec{{"affinity", affinity.json()}};
  require_any(spec,
              JsonArray(1, JsonObject{{"matchFields", JsonArray(1, one_of("metadata.name", {std::string(node)}))}}));
  return spec["affinity"];
}

void set_protection(JsonObject& metadata, model::Protection protection, bool is_patch) {
  const auto set = [&](std::string_view map, std::string_view key, bool wanted, std::string_view value = "true") {
    JsonObject& values = object_at(metadata, map);
    if (wanted) values[key] = value;
    if (!wanted && is_patch) values[key] = nullptr;
    if (!wanted && !is_patch) values.erase(key);
  };
  const bool full = protection == model::Protection::full;
  set("labels", model::label::guarded, protection != model::Protection::none,
      protection == model::Protection::admission ? model::label::outside_budget : "true");
  set("annotations", model::annotation::do_not_disrupt, full);
  // Without "true", Cluster Autoscaler lets any pod of a custom controller hold its node.
  object_at(metadata, "annotations")[model::annotation::safe_to_evict] = full ? "false" : "true";
}

JsonView mount_at(const JsonObject& container, std::string_view path) {
  const Json* mounts = container.if_contains("volumeMounts");
  for (const JsonView mount : mounts != nullptr ? JsonView(*mounts).array() : JsonView().array()) {
    if (trim(mount["mountPath"].view(), "/") == trim(path, "/")) return mount;
  }
  return {};
}

void add_mount(JsonObject& container, const Json& mount) {
  if (!mount_at(container, JsonView(mount)["mountPath"].view()))
    add_unless_named(array_at(container, "volumeMounts"), mount);
}

}  // namespace berth::manifest
