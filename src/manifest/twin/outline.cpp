#include "manifest/twin/outline.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "model/names.hpp"
#include "model/shape.hpp"

namespace berth::manifest {
namespace {

using model::Resources;
using Keys = std::initializer_list<std::string_view>;

constexpr std::string_view required = "requiredDuringSchedulingIgnoredDuringExecution";

JsonObject only(JsonView object, Keys keys) {
  JsonObject kept;
  for (const std::string_view key : keys) {
    if (const JsonView value = object[key]) kept[key] = value.json();
  }
  return kept;
}

bool is_of_one_pod(std::string_view key) {
  // The API server has put these into fields, and refuses them for a container that is not there.
  const bool is_profile = key.contains("apparmor.security.") || key.contains("seccomp.security.");
  return is_profile || (key.starts_with("berth.dev/") && !key.starts_with(model::label::claim_prefix)) ||
         key == model::label::runner_pod || key == model::annotation::safe_to_evict ||
         key == model::annotation::do_not_disrupt;
}

JsonObject metadata_of(JsonView pod) {
  JsonObject metadata;
  for (const char* map : {"labels", "annotations"}) {
    StringMap entries = pod["metadata"][map].string_map();
    // A monitor would try to scrape the placeholder.
    std::erase_if(entries, [](const auto& it) { return is_of_one_pod(it.first) || it.first.ends_with("/scrape"); });
    metadata[map] = to_json(entries);
  }
  return metadata;
}

/// What a policy may demand of a pod's or a container's security context.
JsonObject identity_in(JsonView context) {
  JsonObject kept = only(context, {"fsGroup", "runAsGroup", "runAsNonRoot", "runAsUser", "seLinuxOptions",
                                   "supplementalGroups", "sysctls"});
  for (const char* profile : {"appArmorProfile", "seccompProfile"}) {
    if (context[profile] && context[profile]["type"].view() != "Unconfined") kept[profile] = context[profile].json();
  }
  return kept;
}

/// The API server writes these keys into their selector, and refuses a pod that has one in both.
void drop_merged_keys(Json& rules) {
  if (JsonArray* list = rules.if_array()) std::ranges::for_each(*list, drop_merged_keys);
  JsonObject* rule = rules.if_object();
  if (rule == nullptr) return;
  for (auto& member : *rule) drop_merged_keys(member.value());
  for (const char* field : {"matchLabelKeys", "mismatchLabelKeys"}) {
    std::vector<std::string> keys = JsonView(rules)[field].strings();
    const auto is_merged = [&](const std::string& key) {
      return static_cast<bool>(JsonView(rules)["labelSelector"]["matchExpressions"].find("key", key));
    };
    if (std::erase_if(keys, is_merged) > 0) (*rule)[field] = to_json(keys);
  }
}

JsonObject container_of(JsonView container, bool has_host_network) {
  JsonObject kept = only(container, {"name", "image", "restartPolicy"});
  kept["resources"] = only(container["resources"], {"requests", "limits"});
  kept["securityContext"] = identity_in(container["securityContext"]);
  for (const char* probe : {"livenessProbe", "readinessProbe", "startupProbe"}) {
    if (container[probe]) kept[probe] = JsonObject();
  }
  for (const JsonView port : container["ports"].array()) {
    // Without its name, which a Service could send traffic to.
    if (has_host_network || port["hostPort"].integer() > 0)
      array_at(kept, "ports").push_back(only(port, {"containerPort", "hostPort", "hostIP", "protocol"}));
  }
  return kept;
}

/// The scheduler looks at no other kind.
bool is_scheduled(JsonView volume) {
  return !only(volume, {"persistentVolumeClaim", "ephemeral", "awsElasticBlockStore", "azureDisk", "cinder",
                        "gcePersistentDisk", "iscsi", "portworxVolume", "rbd", "vsphereVolume"})
              .empty();
}

/// Berth's pin is the last field requirement of every term, and may be all there is.
void unpin(JsonObject& spec) {
  JsonObject& affinity = object_at(object_at(spec, "affinity"), "nodeAffinity");
  JsonArray& terms = array_at(object_at(affinity, required), "nodeSelectorTerms");
  for (Json& term : terms) {
    JsonArray& fields = array_at(term.as_object(), "matchFields");
    if (!fields.empty()) fields.pop_back();
    if (fields.empty()) term.as_object().erase("matchFields");
  }
  if (terms.size() == 1 && terms.front().as_object().empty()) affinity.erase(required);
}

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

/// The same text whatever the order of its lists, and however often an item stands in them. A webhook that appends to a
/// list does so again for a pod that has the item already.
std::string as_sets(const Json& value) {
  if (value.is_null()) return {};
  if (!value.is_structured()) return to_text(value);
  std::set<std::string> parts;
  for (const Json& item : JsonView(value).array()) parts.insert(as_sets(item));
  for (const auto& [key, member] : JsonView(value).object()) {
    if (const std::string text = as_sets(member); !text.empty()) parts.insert(formatted("{}: {}", key, text));
  }
  return parts.empty() ? "" : "{" + join({parts.begin(), parts.end()}, ", ") + "}";
}

}  // namespace

Resources requests_in(const JsonObject& spec) {
  const Json whole = spec;
  return model::effective_requests(whole);
}

void make_up(JsonObject& spec, const Resources& wanted) {
  JsonArray& containers = array_at(spec, "containers");
  if (containers.empty()) return;
  for (const auto& [name, lack] : (wanted - requests_in(spec)).entries()) {
    if (lack <= 0) continue;
    const JsonView own = JsonView(containers.front())["resources"];
    const Resources limits = Resources::from_json(own["limits"]);
    const model::Milli amount = lack + (own["requests"][name] ? Resources::from_json(own["requests"]) : limits)[name];
    JsonObject& resources = object_at(containers.front().as_object(), "resources");
    object_at(resources, "requests")[name] = model::format_quantity(amount);
    if (limits.has(name) || !std::ranges::contains(elastic_resources, name))
      object_at(resources, "limits")[name] = model::format_quantity(std::max(amount, limits[name]));
  }
}

Json outline_of(JsonView pod) {
  const JsonView whole = pod["spec"];
  JsonObject spec = only(
      whole, {"activeDeadlineSeconds", "affinity", "hostNetwork", "hostUsers", "imagePullSecrets", "nodeSelector", "os",
              "overhead", "preemptionPolicy", "priority", "priorityClassName", "resourceClaims", "resources",
              "runtimeClassName", "schedulerName", "serviceAccountName", "tolerations", "topologySpreadConstraints"});
  spec["securityContext"] = identity_in(whole["securityContext"]);
  for (const char* key : {"affinity", "topologySpreadConstraints"}) {
    if (Json* rules = spec.if_contains(key)) drop_merged_keys(*rules);
  }
  for (const char* list : {"initContainers", "containers"}) {
    for (const JsonView container : whole[list].array())
      array_at(spec, list).push_back(container_of(container, whole["hostNetwork"].boolean()));
  }
  for (const JsonView volume : whole["volumes"].array()) {
    if (is_scheduled(volume)) array_at(spec, "volumes").push_back(volume.json());
  }
  // Only a runner is born pinned to its slot.
  const JsonView labels = pod["metadata"]["labels"];
  if (labels[model::label::slot] && labels[model::label::role].view() == "runner") unpin(spec);
  return {{"metadata", metadata_of(pod)}, {"spec", std::move(spec)}};
}

Json holding_both(JsonView expected, JsonView found) {
  JsonObject pod = found.object();
  JsonObject& spec = object_at(pod, "spec");
  for (Json& container : array_at(spec, "containers")) {
    const JsonView known = expected["spec"]["containers"].find("name", JsonView(container)["name"].view());
    container.as_object().erase("ports");
    if (known["ports"]) container.as_object()["ports"] = known["ports"].json();
  }
  make_up(spec, model::effective_requests(expected["spec"]));
  return pod;
}

Json corrected(JsonView outline, JsonView witness) {
  JsonObject pod = outline.object();
  JsonObject& spec = object_at(pod, "spec");
  for (const char* key : {"affinity", "containers", "hostNetwork", "initContainers", "nodeSelector", "overhead",
                          "resources", "runtimeClassName", "schedulerName", "topologySpreadConstraints"}) {
    spec.erase(key);
    if (const JsonView value = witness["spec"][key]) spec[key] = value.json();
  }
  return pod;
}

Json room_facts(JsonView outline) {
  const JsonView spec = outline["spec"];
  JsonObject facts = only(spec, {"affinity", "nodeSelector", "priorityClassName", "resourceClaims", "runtimeClassName",
                                 "schedulerName", "tolerations", "topologySpreadConstraints", "volumes"});
  std::set<std::string> selected;
  collect_selected_keys(facts, selected);
  for (const std::string& key : selected) object_at(facts, "labels")[key] = outline["metadata"]["labels"][key].json();
  facts["requests"] = model::room_taken(outline).to_json();
  facts["limits"] = model::effective_limits(spec).to_json();
  return facts;
}

std::string difference_in_place(JsonView expected, JsonView found) {
  const auto rules_of = [](JsonView pod) -> std::array<std::pair<std::string_view, std::string>, 7> {
    const JsonView spec = pod["spec"];
    return {{{"node selector", as_sets(spec["nodeSelector"].json())},
             {"node affinity", as_sets(model::required_terms(spec).json())},
             {"pod affinity", as_sets(spec["affinity"]["podAffinity"][required].json())},
             {"pod anti-affinity", as_sets(spec["affinity"]["podAntiAffinity"][required].json())},
             {"topology spread", as_sets(spec["topologySpreadConstraints"].json())},
             {"runtime class", spec["runtimeClassName"].string()},
             {"scheduler", spec["schedulerName"].string("default-scheduler")}}};
  };
  const auto or_none = [](const std::string& text) { return text.empty() ? "none" : printable(text, 300); };
  for (const auto& [wanted, given] : std::views::zip(rules_of(expected), rules_of(found))) {
    if (wanted != given)
      return formatted("its {} is {}, not {}", wanted.first, or_none(given.second), or_none(wanted.second));
  }
  return {};
}

std::string difference(JsonView expected, JsonView found) {
  const model::Resources wanted = model::room_taken(expected);
  const model::Resources given = model::room_taken(found);
  for (const auto& [name, excess] : (given - wanted).entries()) {
    if (excess == 0) continue;
    return formatted("it takes {} of {}, not {}", model::format_quantity(given[name]), printable(name),
                     model::format_quantity(wanted[name]));
  }
  return difference_in_place(expected, found);
}

}  // namespace berth::manifest
