#include "manifest/pod_edit.hpp"

#include <algorithm>

#include "model/names.hpp"
#include "model/node.hpp"

namespace berth::manifest {

Json literal(std::string_view text) {
  return parse_json(text).value();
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

Json pinned(JsonView affinity, std::string_view node) {
  JsonObject result = affinity.object();
  JsonArray& terms =
      array_at(object_at(object_at(result, "nodeAffinity"), "requiredDuringSchedulingIgnoredDuringExecution"),
               "nodeSelectorTerms");
  if (terms.empty()) terms.emplace_back(JsonObject());
  for (Json& term : terms) {
    if (!term.is_object()) continue;
    array_at(term.get_object(), "matchFields")
        .push_back({{"key", "metadata.name"}, {"operator", "In"}, {"values", JsonArray(1, Json(node))}});
  }
  return result;
}

void set_protection(JsonObject& metadata, model::Protection protection, bool is_patch) {
  const auto set = [&](std::string_view map, std::string_view key, bool wanted) {
    JsonObject& values = object_at(metadata, map);
    if (wanted) values[key] = "true";
    if (!wanted && is_patch) values[key] = nullptr;
    if (!wanted && !is_patch) values.erase(key);
  };
  const bool full = protection == model::Protection::full;
  set("labels", model::label::budgeted, protection != model::Protection::none);
  set("annotations", model::annotation::do_not_disrupt, full);
  // Without "true", Cluster Autoscaler lets any pod of a custom controller hold its node.
  object_at(metadata, "annotations")[model::annotation::safe_to_evict] = full ? "false" : "true";
}

void tolerate_cordon(JsonObject& spec) {
  for (const std::string_view taint : model::drain_taints)
    array_at(spec, "tolerations").push_back({{"key", taint}, {"operator", "Exists"}, {"effect", "NoSchedule"}});
}

}  // namespace berth::manifest
