#include "migration/pools_values.hpp"

#include <algorithm>

#include "manifest/pod_edit.hpp"
#include "migration/import.hpp"

namespace berth::migration {
namespace {

/// Lists do not merge, so what differs most between sizes is taken out of theirs.
void lift_resources(JsonObject& size, std::string_view pod, std::string_view container, std::string_view key) {
  const Json spec = size["spec"];
  const JsonView resources = JsonView(spec)[pod]["spec"]["containers"].find("name", container)["resources"];
  if (!resources) return;
  JsonArray& containers = array_at(object_at(object_at(object_at(size, "spec"), pod), "spec"), "containers");
  manifest::find_named(containers, container)->erase("resources");
  size[key] = resources.json();
}

JsonObject size_of(JsonView pool) {
  JsonObject size = pool["metadata"].object();
  size["spec"] = pool["spec"].json();
  if (pool["spec"]["github"]["scaleSetName"].json() == pool["metadata"]["name"].json())
    object_at(object_at(size, "spec"), "github").erase("scaleSetName");
  lift_resources(size, "template", model::runner_container, "resources");
  lift_resources(size, "workflowTemplate", model::job_container, "jobResources");
  return size;
}

/// Its name, its scale set's and its service account.
JsonObject take_identity(JsonObject& size) {
  JsonObject identity{{"name", size["name"]}};
  size.erase("name");
  JsonObject& spec = object_at(size, "spec");
  for (const auto& [parent, key] : {std::pair("github", "scaleSetName"), std::pair("resourceMeta", "serviceAccount")}) {
    JsonObject& fields = object_at(spec, parent);
    if (fields.contains(key)) object_at(object_at(identity, "spec"), parent)[key] = fields[key];
    fields.erase(key);
    if (fields.empty()) spec.erase(parent);
  }
  return identity;
}

/// Takes what all the mappings have out of each, and gives that.
JsonObject take_common(const std::vector<JsonObject*>& mappings) {
  JsonObject common;
  for (const auto& [key, first] : JsonObject(*mappings.front())) {
    const auto has = [&](const JsonObject* it) { return it->contains(key) && it->at(key) == first; };
    const auto has_mapping = [&](const JsonObject* it) { return it->contains(key) && it->at(key).is_object(); };
    if (std::ranges::all_of(mappings, has)) {
      common[key] = first;
      for (JsonObject* mapping : mappings) mapping->erase(key);
    } else if (std::ranges::all_of(mappings, has_mapping)) {
      std::vector<JsonObject*> inner;
      inner.reserve(mappings.size());
      for (JsonObject* mapping : mappings) inner.push_back(&object_at(*mapping, key));
      JsonObject shared = take_common(inner);
      if (shared.empty()) continue;
      common[key] = std::move(shared);
      for (JsonObject* mapping : mappings) {
        if (object_at(*mapping, key).empty()) mapping->erase(key);
      }
    }
  }
  return common;
}

}  // namespace

Json pools_values(const JsonArray& objects) {
  JsonArray sizes;
  JsonArray others;
  for (const Json& object : objects) {
    const bool is_pool = JsonView(object)["kind"].view() == "RunnerPool";
    is_pool ? sizes.push_back(size_of(object)) : others.push_back(object);
  }
  std::vector<JsonObject*> mappings;
  for (Json& size : sizes) mappings.push_back(&size.get_object());
  // A size that is added later must not inherit another's identity.
  std::vector<JsonObject> identities;
  identities.reserve(mappings.size());
  for (JsonObject* size : mappings) identities.push_back(take_identity(*size));
  JsonObject defaults = take_common(mappings);
  for (std::size_t index = 0; index < mappings.size(); ++index) {
    merge_values(identities[index], *mappings[index]);
    *mappings[index] = std::move(identities[index]);
  }
  JsonObject values{{"defaults", std::move(defaults)}, {"sizes", std::move(sizes)}};
  if (!others.empty()) values["extraObjects"] = std::move(others);
  return values;
}

}  // namespace berth::migration
