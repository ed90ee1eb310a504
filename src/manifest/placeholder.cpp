#include "manifest/placeholder.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "manifest/pod_edit.hpp"
#include "model/shape.hpp"

namespace berth::manifest {
namespace {

/// The labels that the pod's own spread constraints and pod affinity look at.
void collect_selected_keys(const Json& value, std::set<std::string>& keys) {
  const JsonView view(value);
  for (const auto& label : view["labelSelector"]["matchLabels"].object()) keys.emplace(label.key());
  for (const JsonView expression : view["labelSelector"]["matchExpressions"].array())
    keys.insert(expression["key"].string());
  keys.insert_range(view["matchLabelKeys"].strings());
  for (const Json& element : view.array()) collect_selected_keys(element, keys);
  for (const auto& member : view.object()) collect_selected_keys(member.value(), keys);
}

Json idle_container(std::string_view name, std::string_view image, const Room& room) {
  const Json security = literal(
      R"({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}})");
  return {{"name", name},
          {"image", image},
          {"resources", {{"requests", room.requests.to_json()}, {"limits", room.limits.to_json()}}},
          {"securityContext", security}};
}

/// The kubelet pulls a container's image before it finds out whether the command exists, and the pod counts as Running
/// only after that. So a slot is secured once its images are there.
Json pulling_container(std::size_t index, std::string_view image, const Room& main) {
  Room nothing{.requests = {{"cpu", 0}, {"memory", 0}}};
  for (const std::string_view name : {"cpu", "memory"}) {
    if (main.limits.has(name)) nothing.limits.set(name, 0);
  }
  Json container = idle_container(formatted("prepull-{}", index), image, nothing);
  container.as_object()["command"] = JsonArray(1, "true");
  object_at(container.as_object(), "securityContext")["runAsUser"] = 65535;
  return container;
}

/// Those of `narrow` that tolerate nothing that `wide` does not.
JsonArray tolerations_within(JsonView narrow, JsonView wide) {
  JsonArray kept;
  for (const Json& candidate : narrow.array()) {
    const model::Toleration inner = model::decode_toleration(candidate);
    const bool covered = std::ranges::any_of(wide.array(), [&](const Json& other) {
      const model::Toleration outer = model::decode_toleration(other);
      return (outer.any_value || !inner.any_value) && tolerates(outer, {inner.key, inner.value, inner.effect});
    });
    if (covered) kept.push_back(candidate);
  }
  return kept;
}

}  // namespace

Room room_of(JsonView pod_spec) {
  JsonObject bare = pod_spec.object();
  bare.erase("overhead");
  const Json spec = std::move(bare);
  Room room{model::effective_requests(spec), model::effective_limits(spec)};
  for (const auto& [name, amount] : room.requests.entries()) {
    // Only these three may be overcommitted. A limit that some containers lack can sum to less than the requests.
    const bool elastic = name == "cpu" || name == "memory" || name == "ephemeral-storage";
    if (!elastic || room.limits.has(name))
      room.limits.set(name, elastic ? std::max(amount, room.limits[name]) : amount);
  }
  return room;
}

JsonObject placeholder_template(JsonView real, const Room& room, const model::ReserveSpec& reserve,
                                std::string_view priority_class, bool prepull) {
  JsonObject spec = literal(R"({"restartPolicy": "Never", "terminationGracePeriodSeconds": 0,
    "automountServiceAccountToken": false, "enableServiceLinks": false,
    "securityContext": {"runAsNonRoot": true,  "seccompProfile": {"type": "RuntimeDefault"}}})")
                        .as_object();
  spec["priorityClassName"] = priority_class;
  for (const std::string_view key : {"nodeSelector", "affinity", "tolerations", "topologySpreadConstraints",
                                     "schedulerName", "runtimeClassName", "imagePullSecrets"}) {
    if (const JsonView value = real["spec"][key]) spec[key] = value.json();
  }
  // Other labels stay off, or Services and network policies would take placeholders for runners.
  std::set<std::string> selected;
  collect_selected_keys(spec, selected);
  StringMap labels = real["metadata"]["labels"].string_map();
  std::erase_if(labels, [&](const auto& label) { return !selected.contains(label.first); });

  JsonArray containers(1, idle_container("placeholder", reserve.image, room));
  for (std::size_t index = 0; prepull && index < reserve.prepull.size(); ++index) {
    containers.push_back(pulling_container(index, reserve.prepull[index], room));
  }
  spec["containers"] = std::move(containers);
  return {{"metadata", JsonObject{{"labels", to_json(labels)}}}, {"spec", std::move(spec)}};
}

JsonObject placed_like_both(JsonView first, JsonView second) {
  JsonObject both = first.object();
  JsonObject& spec = object_at(both, "spec");
  const JsonView mine = first["spec"];
  const JsonView theirs = second["spec"];

  if (const JsonArray& terms = model::required_terms(theirs).array(); !terms.empty()) require_any(spec, terms);
  // As terms, so that a clash between the two selectors holds for no node.
  for (const auto& [key, value] : theirs["nodeSelector"].string_map()) {
    if (mine["nodeSelector"][key].json() == Json(value)) continue;
    require_any(spec, JsonArray(1, JsonObject{{"matchExpressions", JsonArray(1, one_of(key, {value}))}}));
  }

  JsonArray tolerations = tolerations_within(mine["tolerations"], theirs["tolerations"]);
  for (const Json& toleration : tolerations_within(theirs["tolerations"], mine["tolerations"])) {
    if (!std::ranges::contains(tolerations, toleration)) tolerations.push_back(toleration);
  }
  spec["tolerations"] = std::move(tolerations);
  return both;
}

}  // namespace berth::manifest
