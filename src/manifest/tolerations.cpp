#include "manifest/tolerations.hpp"

#include <algorithm>

#include "model/names.hpp"

namespace berth::manifest {
namespace {

constexpr std::string_view no_schedule = "NoSchedule";

void tolerate(JsonObject& spec, std::string_view key, std::string_view effect = no_schedule) {
  JsonObject toleration{{"operator", "Exists"}, {"effect", effect}};
  if (!key.empty()) toleration["key"] = key;
  JsonArray& list = array_at(spec, "tolerations");
  if (!std::ranges::contains(list, Json(toleration))) list.emplace_back(std::move(toleration));
}

bool drop_tolerations(JsonObject& spec, bool (*matches)(JsonView)) {
  if (!spec.contains("tolerations")) return false;
  JsonArray& list = array_at(spec, "tolerations");
  const std::size_t before = list.size();
  list.erase(std::remove_if(list.begin(), list.end(), matches), list.end());
  return list.size() < before;
}

bool is_for_every_key(JsonView toleration) {
  return toleration["key"].view().empty() && toleration["operator"].view() == "Exists";
}

}  // namespace

void drop_removal_tolerations(JsonObject& spec) {
  drop_tolerations(spec, [](JsonView it) { return std::ranges::contains(model::removal_taints, it["key"].view()); });
}

bool narrow_blanket_toleration(JsonObject& spec) {
  const bool had_every_effect =
      drop_tolerations(spec, [](JsonView it) { return is_for_every_key(it) && it["effect"].view().empty(); });
  if (had_every_effect) {
    tolerate(spec, "", "NoExecute");
    tolerate(spec, "", "PreferNoSchedule");
  }
  return drop_tolerations(spec,
                          [](JsonView it) { return is_for_every_key(it) && it["effect"].view() == no_schedule; }) ||
         had_every_effect;
}

void tolerate_taints_of(JsonObject& spec, const model::Node& node) {
  for (const model::Taint& taint : node.taints) {
    if (taint.effect == no_schedule && !std::ranges::contains(model::removal_taints, taint.key))
      tolerate(spec, taint.key);
  }
}

void tolerate_cordon(JsonObject& spec) {
  tolerate(spec, model::cordon_taint);
}

void tolerate_removal(JsonObject& spec) {
  for (const std::string_view key : model::removal_taints) tolerate(spec, key);
}

}  // namespace berth::manifest
