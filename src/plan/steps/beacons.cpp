// A beacon is a placeholder that is pinned and nominated to a node which is being cleared for its pool. The scheduler
// keeps other placeholders out of its room as that comes free. The pool's other Pending placeholders stay as they are,
// so a node autoscaler still sees the need.

#include <algorithm>
#include <functional>

#include "plan/sharing/contender.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

/// Room that an offer stands on comes first, even there.
bool must_stand_back(Draft& draft, const Name& node) {
  return draft.ledger.expects(node, std::not_fn(&Tracked::has_job_priority)) &&
         !draft.reached(draft.now + 5 * turn_review);
}

void send_beacon(Draft& draft, const Clearing& clearing) {
  // It would land in the room that is being made for that pod, and be deleted for it.
  const auto is_gated = [](const Tracked& heir) { return heir.pod.gated; };
  if (draft.ledger.expects(clearing.node, is_gated) && !draft.reached(draft.now + 5 * turn_review)) return;
  NewPod pod =
      draft.new_placeholder({}, is_runner_side(clearing.role) ? Slot::for_runner : Slot::for_workflow, draft.shape->id);
  pod.node = clearing.node;
  pod.purpose = model::Purpose::beacon;
  pod.scout = draft.shape->layout == model::SlotShape::Layout::one_node;
  reserve(draft, std::move(pod));
}

void make_way(Draft& draft, const Clearing& clearing) {
  for (const Name& name : clearing.in_the_way) {
    const Tracked* pod = draft.pod(name);
    // The grant may be a second old.
    if (pod != nullptr && pod->alive() && is_half(*pod->slot, *draft.shape) && draft.release(*pod, Why::gave_way))
      draft.plan.memory.next_refill_at = draft.now + scheduler_turn;
  }
}

}  // namespace

void tend_beacons(Draft& draft) {
  const Claim& claim = draft.plan.memory.claim;
  const auto& portion = draft.state.grant.portion;
  List<const Clearing*> unmarked(draft.scratch());
  if (portion && claim.shortage && claim.held < portion->goal) {
    for (const Clearing& clearing : portion->clearings) {
      if (clearing.has_beacon && clearing.role == claim.shortage->role && !must_stand_back(draft, clearing.node))
        unmarked.push_back(&clearing);
    }
  }
  int slots = claim.held;
  std::pmr::map<Name, int> landed(draft.scratch());
  put_in_order(draft.beacons, [](const Tracked* beacon) { return beacon->pod.node.empty(); });
  for (const Tracked* beacon : draft.beacons) {
    const auto is_its_own = [&](const Clearing* it) {
      return it->node == beacon->place() && it->role == beacon->pod.role;
    };
    const auto own = std::ranges::find_if(unmarked, is_its_own);
    if (own == unmarked.end()) {
      draft.release(*beacon, Why::excess);
      continue;
    }
    if (beacon->pod.nominated_to == beacon->place()) make_way(draft, **own);
    // One that sits in room which is still on offer keeps nobody out of the rest.
    if (beacon->pod.node.empty() || ++landed[beacon->pod.node] == (*own)->slots) unmarked.erase(own);
    ++slots;
    if (beacon->at.turned_down && !draft.is_nominated(*beacon, beacon->place()) && draft.can_write(*beacon))
      draft.act(*beacon, MakeWay{.pod = beacon->ref(), .slot = beacon->slot->id, .nomination = beacon->place()});
  }
  for (const Clearing* clearing : unmarked) {
    if (slots++ < portion->goal) send_beacon(draft, *clearing);
  }
}

}  // namespace berth::plan
