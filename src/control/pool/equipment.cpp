#include "control/pool/equipment.hpp"

#include "base/text.hpp"

namespace berth::control {

plan::Settings Equipment::settings(const plan::PoolState& state, const std::string& current_shape) {
  if (blueprints.size() > 1) {
    std::set<std::string_view> in_use{current_shape};
    for (const auto& [name, tracked] : state.pods) in_use.insert(tracked.pod.shape);
    for (const plan::Slot* slot : state.active) in_use.insert(slot->shape);
    std::erase_if(blueprints, [&](const auto& entry) { return !in_use.contains(entry.first); });
  }
  plan::Settings shapes{.shape = current_shape};
  for (const auto& [id, blueprint] : blueprints) shapes.shapes.emplace(id, blueprint->shape);
  return shapes;
}

std::string Equipment::revision_of(const manifest::Blueprint& blueprint) const {
  return formatted("{}-{}", blueprint.revision, scale_set.id);
}

std::optional<std::int64_t> Equipment::scale_set_of(const model::Pod& runner) {
  return parse_integer(runner.revision.text().substr(runner.revision.text().rfind('-') + 1));
}

}  // namespace berth::control
