#include "manifest/twin/storage.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "manifest/pod_edit.hpp"

namespace berth::manifest {
namespace {

using Sharing = model::SlotShape::Sharing;

std::string claim_in(JsonView volume) {
  return volume["persistentVolumeClaim"]["claimName"].string();
}

std::string label_for(const std::string& claim) {
  return formatted("{}{}", model::label::claim_prefix, fingerprint(Json(claim)));
}

Sharing sharing_of_volume(JsonView volume, const Storage& storage) {
  const auto claim = storage.claims.find(claim_in(volume));
  if (claim == storage.claims.end()) return Sharing::free;
  const auto allows = [&](std::string_view mode) { return std::ranges::contains(claim->second.access_modes, mode); };
  if (allows("ReadWriteOncePod")) return Sharing::one_pod;
  return allows("ReadWriteMany") || allows("ReadOnlyMany") ? Sharing::free : Sharing::one_node;
}

void keep_to(JsonObject& pod, const JsonArray& terms) {
  if (!terms.empty()) require_any(object_at(pod, "spec"), terms);
}

/// The scheduler does not heed ReadWriteOnce. It lets the first pod with such an affinity go anywhere.
void keep_with_users_of(JsonObject& pod, const std::string& claim) {
  object_at(object_at(pod, "metadata"), "labels")[label_for(claim)] = "true";
  array_at(object_at(object_at(object_at(pod, "spec"), "affinity"), "podAffinity"),
           "requiredDuringSchedulingIgnoredDuringExecution")
      .push_back({{"topologyKey", model::label::hostname},
                  {"labelSelector", JsonObject{{"matchLabels", JsonObject{{label_for(claim), "true"}}}}}});
}

}  // namespace

Json to_record(const Storage& storage) {
  JsonObject record{{"defaultClass", storage.default_class}};
  for (const auto& [name, claim] : storage.claims)
    object_at(record, "claims")[name] = {{"accessModes", to_json(claim.access_modes)}, {"terms", claim.terms}};
  for (const auto& [name, terms] : storage.classes) object_at(record, "classes")[name] = terms;
  return record;
}

Storage read_storage_record(JsonView record) {
  Storage storage{.default_class = record["defaultClass"].string()};
  for (const auto& [name, claim] : record["claims"].object())
    storage.claims[name] = {JsonView(claim)["accessModes"].strings(), JsonView(claim)["terms"].array()};
  for (const auto& [name, terms] : record["classes"].object()) storage.classes[name] = JsonView(terms).array();
  return storage;
}

void label_with_claims(JsonObject& pod) {
  const Json spec = pod["spec"];
  for (const JsonView volume : JsonView(spec)["volumes"].array()) {
    if (!claim_in(volume).empty())
      object_at(object_at(pod, "metadata"), "labels")[label_for(claim_in(volume))] = "true";
  }
}

Json with_storage_rules(JsonView outline, const Storage& storage) {
  JsonObject pod = outline.object();
  for (const JsonView volume : outline["spec"]["volumes"].array()) {
    if (sharing_of_volume(volume, storage) == Sharing::one_node) keep_with_users_of(pod, claim_in(volume));
    if (!volume["ephemeral"]) continue;
    const JsonView named = volume["ephemeral"]["volumeClaimTemplate"]["spec"]["storageClassName"];
    const std::string name = named ? named.string() : storage.default_class;
    if (const auto terms = storage.classes.find(name); terms != storage.classes.end()) keep_to(pod, terms->second);
    if (JsonObject* own = find_named(array_at(object_at(pod, "spec"), "volumes"), volume["name"].view()))
      object_at(object_at(object_at(*own, "ephemeral"), "volumeClaimTemplate"), "spec")["storageClassName"] = name;
  }
  return pod;
}

model::PodShape shape_with_claims(JsonView outline, const Storage& storage) {
  JsonObject pod = outline.object();
  for (const JsonView volume : outline["spec"]["volumes"].array()) {
    if (const auto claim = storage.claims.find(claim_in(volume)); claim != storage.claims.end())
      keep_to(pod, claim->second.terms);
  }
  return model::decode_shape(pod["spec"]);
}

Sharing sharing_of(JsonView pod, const Storage& storage) {
  Sharing strictest = Sharing::free;
  for (const JsonView volume : pod["spec"]["volumes"].array())
    strictest = std::max(strictest, sharing_of_volume(volume, storage));
  return strictest;
}

bool spans_nodes(JsonView volume, const Storage& storage) {
  const auto claim = storage.claims.find(claim_in(volume));
  return std::ranges::contains(claim != storage.claims.end()
                                   ? claim->second.access_modes
                                   : volume["ephemeral"]["volumeClaimTemplate"]["spec"]["accessModes"].strings(),
                               "ReadWriteMany");
}

}  // namespace berth::manifest
