#include <algorithm>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;
using Layout = model::SlotShape::Layout;

/// Placeholders that may be paired with each other, each side best first.
struct Sides {
  explicit Sides(Draft& draft) : runners(draft.scratch()), workflows(draft.scratch()) {}

  List<const Placeholder*> runners;
  List<const Placeholder*> workflows;
};

/// The best runner side with the best workflow side, and so on. It has no parts if both have run out.
Slot nth_slot(const Sides& sides, std::size_t index, std::size_t workflow_pods) {
  Slot slot;
  const std::size_t per_slot = std::max<std::size_t>(workflow_pods, 1);
  if (index < sides.runners.size()) slot.parts.push_back(*sides.runners[index]);
  for (std::size_t part = index * per_slot; part < std::min((index + 1) * per_slot, sides.workflows.size()); ++part)
    slot.parts.push_back(*sides.workflows[part]);
  slot.complete = index < sides.runners.size() && slot.parts.size() == workflow_pods + 1;
  if (!slot.parts.empty()) slot.standing = std::ranges::max(slot.parts, {}, &Placeholder::standing).standing;
  return slot;
}

/// A node can have room for both a hold and its intruder, which shows only when the hold has ended.
bool may_back_an_offer(Draft& draft, const Slot& slot) {
  if (!slot.complete || slot.standing != Standing::intruding || draft.state.polls.exposure(draft.now) == 0)
    return false;
  if (const auto lapse = draft.state.polls.next_lapse(draft.now)) draft.reached(*lapse);
  return true;
}

void file_slot(Draft& draft, Stock& stock, const Slot& slot) {
  const bool current = draft.shape != nullptr && slot.shape() == draft.shape;
  const auto in_the_way = [&](const Placeholder& part) { return draft.obstructed_by(*part.tracked); };
  const auto yielding = std::ranges::find_if(slot.parts, in_the_way);
  if (yielding != slot.parts.end()) draft.plan.memory.yielded_to = in_the_way(*yielding)->pool;

  if (slot.holds_room()) {
    (current && yielding == slot.parts.end() ? stock.slots : stock.outgoing).push_back(slot);
  } else if (current && yielding == slot.parts.end()) {
    stock.partial.push_back(slot);
  } else if (current || !may_back_an_offer(draft, slot)) {
    for (const Placeholder& part : slot.parts) draft.release(*part.tracked, current ? Why::reclaimed : Why::outdated);
    if (current) draft.plan.memory.next_refill_at = draft.now + 1s;
  }
}

/// `given_up`: no slot could be completed on their node.
void pair_up(Draft& draft, Stock& stock, const Sides& sides, const model::SlotShape* shape, bool given_up) {
  for (std::size_t index = 0;; ++index) {
    Slot slot = nth_slot(sides, index, shape != nullptr ? shape->workflow_pods : 0);
    if (slot.parts.empty()) return;
    // No runner can be built for a forgotten shape, so its room serves nobody.
    slot.complete &= shape != nullptr;
    if (!slot.complete && given_up) {
      for (const Placeholder& part : slot.parts) draft.release(*part.tracked, Why::broken);
    } else {
      file_slot(draft, stock, slot);
    }
  }
}

}  // namespace

Stock form_slots(Draft& draft, Inventory& inventory) {
  Stock stock(draft);
  stock.slots.reserve(inventory.unclaimed.size());
  stock.partial.reserve(inventory.unclaimed.size());
  // By shape and, where a slot's parts must share one, by node.
  std::pmr::map<std::pair<Name, Name>, Sides> groups(draft.scratch());
  auto group = groups.end();
  for (const Placeholder& placeholder : inventory.unclaimed) {
    const Tracked& tracked = *placeholder.tracked;
    if (tracked.pod.scout) {
      file_slot(draft, stock, {.parts = {placeholder}, .standing = placeholder.standing});
      continue;
    }
    const model::SlotShape* shape = placeholder.shape;
    const Name& id = shape != nullptr ? shape->id : tracked.pod.shape;
    const bool by_node = shape != nullptr && shape->layout == Layout::one_node;
    if (by_node || group == groups.end() || group->first.first != id)
      group = groups.try_emplace({id, by_node ? tracked.place() : Name()}, draft).first;
    Sides& sides = group->second;
    (tracked.pod.role == Role::runner_placeholder ? sides.runners : sides.workflows).push_back(&placeholder);
  }

  for (const auto& [key, sides] : groups)
    pair_up(draft, stock, sides, draft.known_shape(key.first), inventory.given_up.contains(key.second));
  // Jobs take slots from the front, and shrinking from the back, so burst nodes are filled last and emptied first.
  const auto progress = [](const Slot& slot) {
    return std::tuple(slot.standing, std::ranges::any_of(slot.parts, &Placeholder::overflowed),
                      slot.parts.front().tracked->waiting_since());
  };
  put_in_order(stock.slots, progress);
  put_in_order(stock.partial, progress);
  return stock;
}

}  // namespace berth::plan
