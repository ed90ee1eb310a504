#include <algorithm>

#include "plan/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;
using Layout = model::SlotShape::Layout;

/// Placeholders that may be paired with each other, each side best first.
struct Sides {
  std::vector<Placeholder> runners;
  std::vector<Placeholder> workflows;
};

std::vector<Slot> pair_up(const Sides& sides, std::size_t workflow_pods) {
  std::vector<Slot> slots;
  const std::size_t per_slot = std::max<std::size_t>(workflow_pods, 1);
  for (std::size_t index = 0; index < sides.runners.size() || index * per_slot < sides.workflows.size(); ++index) {
    Slot& slot = slots.emplace_back();
    if (index < sides.runners.size()) slot.parts.push_back(sides.runners[index]);
    for (std::size_t part = index * per_slot; part < std::min((index + 1) * per_slot, sides.workflows.size()); ++part) {
      slot.parts.push_back(sides.workflows[part]);
    }
    slot.complete = index < sides.runners.size() && slot.parts.size() == workflow_pods + 1;
    slot.standing = std::ranges::max(slot.parts, {}, &Placeholder::standing).standing;
  }
  return slots;
}

void file_slot(Draft& draft, Stock& stock, Slot slot) {
  const bool current = draft.shape != nullptr && slot.shape() == draft.shape->id;
  const auto in_the_way = [&](const Placeholder& part) { return draft.obstructed_by(*part.tracked); };
  const auto yielding = std::ranges::find_if(slot.parts, in_the_way);
  if (yielding != slot.parts.end()) draft.plan.memory.yielded_to = in_the_way(*yielding)->pool;

  if (slot.holds_room()) {
    (current && yielding == slot.parts.end() ? stock.slots : stock.outgoing).push_back(std::move(slot));
  } else if (current && yielding == slot.parts.end()) {
    stock.partial.push_back(std::move(slot));
  } else {
    for (const Placeholder& part : slot.parts) draft.release(*part.tracked, current ? Why::reclaimed : Why::outdated);
    if (current) draft.plan.memory.next_refill_at = draft.now + 1s;
  }
}

}  // namespace

Stock form_slots(Draft& draft, Inventory& inventory) {
  Stock stock;
  std::map<std::pair<std::string_view, std::string_view>, Sides> groups;
  for (const Placeholder& placeholder : inventory.unclaimed) {
    const Tracked& tracked = *placeholder.tracked;
    if (tracked.pod.scout) {
      file_slot(draft, stock, {.parts = {placeholder}, .standing = placeholder.standing});
      continue;
    }
    const model::SlotShape* shape = draft.known_shape(placeholder.shape);
    const bool by_node = shape != nullptr && shape->layout == Layout::one_node;
    Sides& sides = groups[{placeholder.shape, by_node ? std::string_view(tracked.place()) : std::string_view()}];
    (tracked.pod.role == Role::runner_placeholder ? sides.runners : sides.workflows).push_back(placeholder);
  }

  for (const auto& [key, sides] : groups) {
    const model::SlotShape* shape = draft.known_shape(key.first);
    for (Slot& slot : pair_up(sides, shape != nullptr ? shape->workflow_pods : 0)) {
      // No runner can be built for a forgotten shape, so its room serves nobody.
      slot.complete &= shape != nullptr;
      if (!slot.complete && inventory.given_up.contains(key.second)) {
        for (const Placeholder& part : slot.parts) draft.release(*part.tracked, Why::broken);
      } else {
        file_slot(draft, stock, std::move(slot));
      }
    }
  }
  // Jobs take slots from the front, and shrinking from the back, so burst nodes are filled last and emptied first.
  const auto progress = [&](const Slot& slot) {
    const bool overflowed =
        std::ranges::any_of(slot.parts, [&](const Placeholder& p) { return draft.has_overflowed(*p.tracked); });
    return std::tuple(slot.standing, overflowed, slot.parts.front().tracked->waiting_since());
  };
  std::ranges::stable_sort(stock.slots, {}, progress);
  std::ranges::stable_sort(stock.partial, {}, progress);
  return stock;
}

}  // namespace berth::plan
