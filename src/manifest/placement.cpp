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

Json burst_term(const model::BurstSpec& burst) {
  const Json any_value{{"key", burst.node_label_key}, {"operator", "Exists"}};
  return term_of(JsonArray(
      1, burst.node_label_values.empty() ? any_value : one_of(burst.node_label_key, burst.node_label_values)));
}

void prefer_fixed_nodes(JsonObject& spec, const model::BurstSpec& burst) {
  const Json absent{{"key", burst.node_label_key}, {"operator", "DoesNotExist"}};
  array_at(object_at(object_at(spec, "affinity"), "nodeAffinity"), "preferredDuringSchedulingIgnoredDuringExecution")
      .push_back({{"weight", 100}, {"preference", term_of(JsonArray(1, absent))}});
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
    // Karpenter drops required terms from the front, so only this order ever reaches a burst node.
    if (!placement.eligibility.empty()) require_any(spec, {eligible_term(placement.eligibility), burst_term(burst)});
    prefer_fixed_nodes(spec, burst);
  }
  for (const Json& toleration : burst.tolerations) {
    JsonArray& tolerations = array_at(spec, "tolerations");
    if (!std::ranges::contains(tolerations, toleration)) tolerations.push_back(toleration);
  }
}

}  // namespace berth::manifest
