#include "manifest/placement.hpp"

#include <algorithm>
#include <ranges>

#include "manifest/pod_edit.hpp"
#include "model/names.hpp"
#include "model/shape.hpp"

namespace berth::manifest {
namespace {

Json term_of(JsonArray expressions) {
  return JsonObject{{"matchExpressions", std::move(expressions)}};
}

Json eligible_term(const StringMap& eligibility) {
  JsonArray expressions;
  for (const auto& [key, value] : eligibility) expressions.push_back(one_of(key, {value}));
  return term_of(std::move(expressions));
}

constexpr std::string_view preferences = "preferredDuringSchedulingIgnoredDuringExecution";

Json preference_for_fixed(const model::BurstSpec& burst) {
  const Json absent{{"key", burst.node_label_key}, {"operator", "DoesNotExist"}};
  return {{"weight", 100}, {"preference", term_of(JsonArray(1, absent))}};
}

JsonObject& node_affinity(JsonObject& spec) {
  return object_at(object_at(spec, "affinity"), "nodeAffinity");
}

Json burst_term(const model::BurstSpec& burst) {
  const Json any_value{{"key", burst.node_label_key}, {"operator", "Exists"}};
  return term_of(JsonArray(
      1, burst.node_label_values.empty() ? any_value : one_of(burst.node_label_key, burst.node_label_values)));
}

bool is_about_system(std::string_view key) {
  return key == model::label::os || key == "beta.kubernetes.io/os" || key == "node.kubernetes.io/windows-build";
}

/// The scheduler heeds neither an image's system nor `spec.os`, and Windows nodes are seldom tainted.
void keep_to_system(JsonObject& spec, const model::PlacementSpec& placement) {
  const Json pod = spec;
  const model::PodShape shape = model::decode_shape(pod);
  const auto names_it = [](const model::NodeTerm& term) {
    return std::ranges::any_of(term.labels, is_about_system, &model::Requirement::key);
  };
  if (std::ranges::any_of(shape.node_selector | std::views::keys, is_about_system) ||
      std::ranges::any_of(placement.eligibility | std::views::keys, is_about_system) ||
      std::ranges::any_of(shape.terms, names_it))
    return;
  object_at(spec, "nodeSelector")[model::label::os] = JsonView(pod)["os"]["name"].string("linux");
}

}  // namespace

void keep_to_burst(JsonObject& spec, const model::BurstSpec& burst) {
  require_any(spec, JsonArray(1, burst_term(burst)));
  // Karpenter would take the two together for a wish that the label be absent.
  JsonArray& list = array_at(node_affinity(spec), preferences);
  list.erase(std::remove(list.begin(), list.end(), preference_for_fixed(burst)), list.end());
}

void drop_node_preferences(JsonObject& spec) {
  node_affinity(spec).erase(preferences);
}

void apply_placement(JsonObject& spec, const model::PlacementSpec& placement) {
  keep_to_system(spec, placement);
  if (!placement.burst) {
    for (const auto& [key, value] : placement.eligibility) object_at(spec, "nodeSelector").emplace(key, value);
    return;
  }
  const model::BurstSpec& burst = *placement.burst;
  if (burst.exclusive) {
    require_any(spec, JsonArray(1, burst_term(burst)));
  } else {
    if (!placement.eligibility.empty()) require_any(spec, {eligible_term(placement.eligibility), burst_term(burst)});
    array_at(node_affinity(spec), preferences).push_back(preference_for_fixed(burst));
  }
  for (const Json& toleration : burst.tolerations) {
    JsonArray& tolerations = array_at(spec, "tolerations");
    if (!std::ranges::contains(tolerations, toleration)) tolerations.push_back(toleration);
  }
}

}  // namespace berth::manifest
