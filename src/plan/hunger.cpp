#include <algorithm>

#include "plan/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;

std::optional<Hunger> find_hunger(const Draft& draft, const Crew& crew, const Stock& stock,
                                  const Inventory& inventory) {
  const std::optional<Hunger>& before = draft.state.memory.hunger;
  const bool has_waiting_jobs = crew.jobs_without_runner() > 0 || draft.plan.counts.queued > 0;
  // Each runner that starts sends the pool to the back of the line.
  const bool starved = has_waiting_jobs && crew.launched == 0 && stock.slots.empty();

  std::optional<Role> role;
  const auto note = [&](const Placeholder& placeholder) {
    const model::Pod& pod = placeholder.tracked->pod;
    // One that has just replaced a timed-out placeholder has no verdict yet.
    const bool refused = !pod.unschedulable.empty() || (before && pod.node.empty());
    if (refused && pod.pinned_to.empty() && role != Role::workflow_placeholder) role = pod.role;
  };
  for (const auto& [runner, placeholder] : inventory.claimed) note(placeholder);
  if (starved) std::ranges::for_each(inventory.unclaimed, note);
  if (!role) return starved && before && !draft.plan.actions.empty() ? before : std::nullopt;
  return Hunger{.since = before ? before->since : draft.now, .role = *role};
}

}  // namespace

void tend_hunger(Draft& draft, const Crew& crew, const Stock& stock, const Inventory& inventory) {
  auto& hunger = draft.plan.memory.hunger;
  const Duration patience = draft.spec.reserve.reclaim_after;
  hunger = patience > 0s && draft.shape != nullptr ? find_hunger(draft, crew, stock, inventory) : std::nullopt;
  // A node is chosen before a decision, so come back for one, and again in case the cluster has changed.
  if (hunger && draft.reached(hunger->since + patience)) draft.reached(draft.now + clearing_review);

  const auto own = std::ranges::find(draft.world.clearings, draft.state.key, &Clearing::pool);
  const bool clearing = hunger && own != draft.world.clearings.end();
  if (const Tracked* beacon = inventory.beacon) {
    if (!clearing || beacon->place() != own->node) {
      draft.release(*beacon, Why::excess);
    } else if (beacon->pod.nominated_to.empty() && beacon->unschedulable_since && draft.can_write(*beacon)) {
      draft.act(*beacon, MakeWay{.pod = beacon->ref(), .nominate_to = own->node});
    }
  } else if (clearing) {
    // The pool's other Pending placeholders stay as they are, so a node autoscaler still sees the need.
    NewPod pod = draft.new_pod(hunger->role, draft.shape->id);
    pod.node = own->node;
    pod.beacon = true;
    pod.scout = draft.shape->layout == model::SlotShape::Layout::one_node;
    reserve(draft, std::move(pod));
  }
  if (clearing && draft.plan.room_wait)
    draft.plan.room_wait->message += " Other pools are making room on node " + own->node + ".";
}

}  // namespace berth::plan
