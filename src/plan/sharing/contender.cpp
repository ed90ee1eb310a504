#include "plan/sharing/contender.hpp"

#include <algorithm>

namespace berth::plan {

bool has_all_room(const Slot& slot, const model::SlotShape& shape) {
  return std::ranges::all_of(slot.parts | std::views::take(slot.is_scouting() ? 1 : shape.workflow_pods + 1),
                             &Part::has_own_room);
}

bool is_half(const Slot& slot, const model::SlotShape& shape) {
  return slot.runner() == nullptr && slot.shape == shape.id && !has_all_room(slot, shape);
}

model::Resources use_by_pods(const PoolState& state) {
  model::Resources use{{std::string(model::runners_resource), count_of(state.slots) * model::one_unit}};
  for (const auto& [name, tracked] : state.pods) {
    if (tracked.alive()) use += with_pod_slot(tracked.pod.requests);
  }
  return use;
}

model::Resources excess_of_old_slots(const PoolState& state, const model::SlotShape& shape) {
  model::Resources excess;
  const model::Resources current = budget_charge(shape);
  for (const auto& [id, slot] : state.slots) {
    if (slot.shape == shape.id) continue;
    model::Resources taken;
    for (const Part& part : slot.parts) {
      if (!part.node().empty()) taken += with_pod_slot(part.requests());
    }
    taken.raise_to(current);
    excess += taken - current;
  }
  return excess;
}

}  // namespace berth::plan
