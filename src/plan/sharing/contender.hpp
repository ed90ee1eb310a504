#pragma once

#include "model/budget.hpp"
#include "plan/state.hpp"

namespace berth::plan {

/// Of the pools that another waits for.
inline constexpr std::size_t most_named = 5;

/// A pool as the allocator sees it. It borrows all that it points to.
struct Contender {
  const PoolState* state = nullptr;
  const model::SlotShape* shape = nullptr;
  /// By name. It shares under the first, and the caps of all apply.
  std::vector<const model::Budget*> budgets;

  [[nodiscard]] const model::Key& key() const { return state->key; }
  [[nodiscard]] const model::PoolSpec& spec() const { return *state->settings.spec; }
  [[nodiscard]] const Claim& claim() const { return state->memory.claim; }
};

/// What a pool holds while it has no shape or no claim to count by.
model::Resources use_by_pods(const PoolState& state);
/// What slots of earlier templates take beyond what as many of this shape would.
model::Resources excess_of_old_slots(const PoolState& state, const model::SlotShape& shape);

/// Whether each of the slot's pods has a place on some node, running or not.
bool has_all_room(const Slot& slot, const model::SlotShape& shape);
/// Whether it is a slot of that shape which has no runner, and lacks some of its room.
bool is_half(const Slot& slot, const model::SlotShape& shape);

}  // namespace berth::plan
