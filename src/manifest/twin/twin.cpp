#include "manifest/twin/twin.hpp"

#include <algorithm>
#include <functional>

#include "base/text.hpp"
#include "manifest/pod_edit.hpp"
#include "manifest/twin/outline.hpp"
#include "model/shape.hpp"

namespace berth::manifest {
namespace {

using model::Resources;

constexpr std::array container_lists{"initContainers", "containers"};
/// The user of the pause image.
constexpr int idle_user = 65535;

void erase_where(JsonObject& spec, std::string_view list, auto test) {
  JsonArray& items = array_at(spec, list);
  items.erase(std::remove_if(items.begin(), items.end(), test), items.end());
  if (items.empty()) spec.erase(list);
}

bool is_sidecar(JsonView container) {
  return container["restartPolicy"].view() == "Always";
}

bool is_for_windows(JsonView spec) {
  const model::PodShape shape = model::decode_shape(spec);
  const auto needs_it = [](const model::NodeTerm& term) {
    return std::ranges::contains(term.labels, model::Requirement{std::string(model::label::os), "In", {"windows"}});
  };
  return spec["os"]["name"].view() == "windows" || spec["nodeSelector"][model::label::os].view() == "windows" ||
         spec["nodeSelector"]["node.kubernetes.io/windows-build"] ||
         (!shape.terms.empty() && std::ranges::all_of(shape.terms, needs_it));
}

/// An idle container never ends, so what a step before the others needs goes to one that runs on.
void fold_init_steps(JsonObject& spec) {
  const Resources wanted = requests_in(spec);
  erase_where(spec, "initContainers", std::not_fn(is_sidecar));
  make_up(spec, wanted);
}

JsonObject source_of(const Likeness& pod, Recipe::Source source) {
  JsonObject outline = (source == Recipe::Source::drafted ? pod.drafted : pod.admitted).as_object();
  fold_init_steps(object_at(outline, "spec"));
  if (source != Recipe::Source::uninjected) return outline;
  outline["metadata"] = JsonView(pod.drafted)["metadata"].json();
  for (const char* list : container_lists) {
    erase_where(object_at(outline, "spec"), list, [&](JsonView container) {
      return !JsonView(pod.drafted)["spec"][list].find("name", container["name"].view());
    });
  }
  return outline;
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

void place_like_both(JsonObject& spec, JsonView theirs) {
  const Json before = spec;
  const JsonView mine = before;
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

  constexpr std::string_view required = "requiredDuringSchedulingIgnoredDuringExecution";
  for (const char* kind : {"podAffinity", "podAntiAffinity"}) {
    for (const Json& term : theirs["affinity"][kind][required].array())
      array_at(object_at(object_at(spec, "affinity"), kind), required).push_back(term);
  }
  for (const JsonView rule : theirs["topologySpreadConstraints"].array()) {
    if (!mine["topologySpreadConstraints"].find("topologyKey", rule["topologyKey"].view()))
      array_at(spec, "topologySpreadConstraints").push_back(rule.json());
  }
  for (const Json& secret : theirs["imagePullSecrets"].array())
    add_unless_named(array_at(spec, "imagePullSecrets"), secret);
}

/// Adds another pod's containers, volumes and device claims under names that start with `prefix`.
void take_in(JsonObject& spec, JsonView guest, std::string_view prefix) {
  JsonObject theirs = guest.object();
  const Resources wanted = requests_in(theirs);
  for (const char* key : {"resources", "overhead"}) theirs.erase(key);
  erase_where(theirs, "initContainers", std::not_fn(is_sidecar));
  make_up(theirs, wanted);
  for (const char* list : {"initContainers", "containers", "volumes", "resourceClaims"}) {
    for (Json& item : array_at(theirs, list)) {
      const JsonView claim = JsonView(item)["persistentVolumeClaim"];
      const auto names_it = [&](JsonView own) { return own["persistentVolumeClaim"].json() == claim.json(); };
      if (claim && std::ranges::any_of(array_at(spec, list), names_it)) continue;
      if (!item.is_object()) continue;
      item.as_object()["name"] = formatted("{}{}", prefix, trim(JsonView(item)["name"].view().substr(0, 50), "-"));
      array_at(spec, list).push_back(item);
    }
  }
}

void drop_root(JsonObject& context, bool is_windows) {
  if (const Json* user = context.if_contains("runAsUser"); user != nullptr && *user == 0) context.erase("runAsUser");
  for (const auto& [key, value] : is_windows ? JsonObject(context) : JsonObject()) {
    if (key != "runAsNonRoot") context.erase(key);
  }
}

/// Not for the whole pod, since a container that a webhook injects may need root.
void confine(JsonObject& container, bool is_windows) {
  JsonObject& context = object_at(container, "securityContext");
  drop_root(context, is_windows);
  context["runAsNonRoot"] = true;
  if (is_windows) {
    context["windowsOptions"] = JsonObject{{"runAsUserName", "ContainerUser"}};
    return;
  }
  context["allowPrivilegeEscalation"] = false;
  context["readOnlyRootFilesystem"] = true;
  context["capabilities"] = JsonObject{{"drop", JsonArray(1, "ALL")}};
}

void make_idle(JsonObject& container, std::string_view image, bool is_windows) {
  container["image"] = image;
  confine(container, is_windows);
  // It would keep the containers after it from starting.
  if (container.contains("restartPolicy")) container.erase("startupProbe");
  // A policy may demand probes. These never run.
  for (const char* probe : {"livenessProbe", "readinessProbe", "startupProbe"}) {
    if (container.contains(probe))
      container[probe] = {{"tcpSocket", JsonObject{{"port", 1}}}, {"initialDelaySeconds", 1'000'000'000}};
  }
}

/// The kubelet pulls a container's image before it finds out whether the command exists, and the pod counts as Running
/// only after that. So a slot is secured once its images are there.
JsonObject pulling_container(JsonView spec, std::string_view image, bool is_beside, bool is_windows) {
  const JsonView main = spec["containers"].array().front();
  JsonObject container{{"image", image},
                       {"command", is_windows ? JsonArray{"cmd", "/c", "exit"} : JsonArray(1, "true")},
                       {"securityContext", main["securityContext"].json()}};
  if (!is_windows && !spec["securityContext"]["runAsUser"])
    object_at(container, "securityContext").emplace("runAsUser", idle_user);
  for (const std::string_view name : elastic_resources) {
    for (const std::string_view side : {"requests", "limits"}) {
      const JsonView own = main["resources"][side][name];
      // An init container may take what the first container will.
      if (own || (is_beside && side == "requests" && name != "ephemeral-storage"))
        object_at(object_at(container, "resources"), side)[name] = is_beside ? Json("0") : own.json();
    }
  }
  for (const char* probe : {"livenessProbe", "readinessProbe"}) {
    if (is_beside && main[probe]) container[probe] = main[probe].json();
  }
  return container;
}

void add_pulling(JsonObject& spec, const TwinOrder& order, bool is_windows) {
  const Json idle = spec;
  if (JsonView(idle)["containers"].array().empty()) return;
  const bool is_beside = order.recipe.pulling == Recipe::Pulling::beside;
  const auto add = [&](std::string_view name, std::string_view image) -> JsonObject& {
    JsonArray& list = array_at(spec, is_beside ? "containers" : "initContainers");
    JsonObject container = pulling_container(idle, image, is_beside, is_windows);
    container["name"] = formatted("{}{}", model::pulling_prefix, name);
    return list.insert(is_beside ? list.end() : list.begin(), std::move(container))->as_object();
  };
  for (std::size_t index = 0; order.prepulls && index < order.reserve->prepull.size(); ++index)
    add(std::to_string(index), order.reserve->prepull[index]);
  if (!order.own_image.empty() && order.recipe.pulling != Recipe::Pulling::on_request)
    add("runner", order.own_image)["imagePullPolicy"] = "IfNotPresent";
}

Json as_placeholder(JsonObject pod, const TwinOrder& order) {
  JsonObject& spec = object_at(pod, "spec");
  const Json before = spec;
  const bool is_windows = is_for_windows(before);
  // The API server sets these from the classes.
  for (const char* key : {"priority", "preemptionPolicy", "overhead", "activeDeadlineSeconds"}) spec.erase(key);
  spec["priorityClassName"] = order.priority_class;
  spec["restartPolicy"] = "Never";
  spec["terminationGracePeriodSeconds"] = 0;
  spec["automountServiceAccountToken"] = false;
  spec["enableServiceLinks"] = false;
  spec["readinessGates"] = JsonArray(1, JsonObject{{"conditionType", model::readiness_gate}});
  if (is_windows) spec["os"] = JsonObject{{"name", "windows"}};
  drop_root(object_at(spec, "securityContext"), is_windows);
  for (const char* list : container_lists) {
    if (!spec.contains(list)) continue;
    for (Json& container : array_at(spec, list)) make_idle(container.as_object(), order.reserve->image, is_windows);
  }
  add_pulling(spec, order, is_windows);

  // A disk for each placeholder would cost money and minutes. The ledger and the quotas count them instead.
  const auto is_ephemeral = [](JsonView volume) { return static_cast<bool>(volume["ephemeral"]); };
  const auto disks = std::ranges::count_if(array_at(spec, "volumes"), is_ephemeral);
  erase_where(spec, "volumes", is_ephemeral);
  if (disks > 0)
    object_at(object_at(pod, "metadata"), "annotations")[model::annotation::volumes] = std::to_string(disks);
  return pod;
}

}  // namespace

Recipe Recipe::numbered(int number) {
  return {static_cast<Source>(number % 3), static_cast<Pulling>(number / 3 % 3), number >= count};
}

Json twin_of(const Likeness& pod, const TwinOrder& order) {
  return as_placeholder(source_of(pod, order.recipe.source), order);
}

Json scout_of(const Likeness& workflow, int count, JsonView runner, const TwinOrder& order) {
  JsonObject scout = source_of(workflow, order.recipe.source);
  for (const auto& [key, value] : runner["metadata"]["labels"].object())
    object_at(object_at(scout, "metadata"), "labels").emplace(key, value);
  JsonObject& spec = object_at(scout, "spec");
  place_like_both(spec, runner["spec"]);
  if (order.recipe.is_alone) return as_placeholder(std::move(scout), order);

  // A figure for the whole pod would hide the other pods' containers.
  const Resources wanted = requests_in(spec);
  spec.erase("resources");
  make_up(spec, wanted);
  take_in(spec, runner["spec"], "runner-");
  if (count > 1) take_in(spec, JsonView(workflow.admitted)["spec"], "step-");
  return as_placeholder(std::move(scout), order);
}

}  // namespace berth::manifest
