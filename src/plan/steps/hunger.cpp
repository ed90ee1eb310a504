#include <algorithm>
#include <functional>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;

/// After such an action a Pending placeholder may be missing for a moment, which does not mean that there is room.
bool may_leave_a_gap(const Action& action) {
  const auto* release = std::get_if<Release>(&action);
  return release != nullptr ? release->removal.why != Why::excess
                            : std::holds_alternative<Reserve>(action) || std::holds_alternative<Swap>(action);
}

std::optional<Hunger> find_hunger(const Draft& draft) {
  const Crew& crew = draft.crew;
  const std::optional<Hunger>& before = draft.state.memory.hunger;
  const int known_jobs = crew.jobs_without_runner() + draft.plan.counts.queued;
  // Without a source, a full offer that was taken at once is the only sign of a queue.
  const bool has_hidden_jobs = draft.plan.memory.probe.window > 0 && !draft.plan.memory.offer_unused_since;
  const bool is_short = known_jobs > draft.stock.secured || has_hidden_jobs;
  // Each runner that starts sends the pool to the back of the line.
  bool starved = known_jobs > 0 && crew.launched == 0 && draft.stock.secured == 0;
  std::optional<Role> role;
  const auto note = [&](const SlotView& slot) {
    for (const auto& [part, grade, placeholder] : slot.parts) {
      if (placeholder == nullptr || slot.is<Sentry>()) continue;
      const model::Pod& pod = placeholder->pod;
      // One that has just replaced a timed-out placeholder has no verdict yet, and a squatter will give way.
      const bool refused = pod.unschedulable || (before && (pod.node.empty() || grade == Grade::squatting));
      if (refused && pod.pinned_to.empty() && role != Role::workflow_placeholder) role = pod.role;
    }
  };
  for (const SlotView& slot : draft.slots) {
    if (slot.runner != nullptr) note(slot);
  }
  starved |= role.has_value();
  if (is_short) std::ranges::for_each(draft.slots, note);
  if (!role && before && is_short && std::ranges::any_of(draft.plan.actions, may_leave_a_gap)) role = before->role;
  if (!role) return std::nullopt;
  return Hunger{.short_since = before ? before->short_since : draft.now,
                .since = before && starved ? before->since : draft.now,
                .role = *role};
}

}  // namespace

void tend_hunger(Draft& draft) {
  auto& hunger = draft.plan.memory.hunger;
  const Duration patience = draft.spec.reserve.reclaim_after;
  hunger = patience > 0s && draft.shape != nullptr ? find_hunger(draft) : std::nullopt;
  // A node is chosen before a decision, so come back for one, and again in case the cluster has changed.
  if (hunger && draft.reached(hunger->short_since + patience)) draft.reached(draft.now + clearing_review);

  const auto own = std::ranges::find(draft.world.clearings, draft.state.key, &Clearing::pool);
  const bool clearing = hunger && own != draft.world.clearings.end();
  // Room that an offer stands on comes first, even there.
  const bool stands_back = clearing && draft.ledger.expects(own->node, std::not_fn(&Tracked::has_job_priority)) &&
                           !draft.reached(draft.now + 5 * turn_review);
  if (const Tracked* beacon = draft.beacon) {
    if (!clearing || stands_back || beacon->place() != own->node) {
      draft.release(*beacon, Why::excess);
    } else if (beacon->at.turned_down && !draft.is_nominated(*beacon, own->node) && draft.can_write(*beacon)) {
      draft.act(*beacon, MakeWay{.pod = beacon->ref(), .slot = beacon->slot->id, .nomination = own->node});
    }
  } else if (clearing && !stands_back) {
    // The pool's other Pending placeholders stay as they are, so a node autoscaler still sees the need.
    NewPod pod = draft.new_placeholder({}, is_runner_side(hunger->role) ? Slot::for_runner : Slot::for_workflow,
                                       draft.shape->id);
    pod.node = own->node;
    pod.purpose = model::Purpose::beacon;
    pod.scout = draft.shape->layout == model::SlotShape::Layout::one_node;
    reserve(draft, std::move(pod));
  }
  if (clearing && draft.plan.room_wait)
    draft.plan.room_wait->message += " Other pools are making room on node " + own->node + ".";
}

}  // namespace berth::plan
