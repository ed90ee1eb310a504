#include <algorithm>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;

/// How long a successor counts as its predecessor's room without running.
constexpr Duration inheritance = 30s;
/// After a fixed node has turned down a placeholder that it had room for by Berth's count.
constexpr Duration move_back_off = 1min;

bool covers(const model::SlotShape& old, const model::SlotShape& current) {
  return old.layout == current.layout && old.workflow_pods == current.workflow_pods &&
         current.runner.requests.fits_in(old.runner.requests) &&
         current.workflow.requests.fits_in(old.workflow.requests);
}

/// A placeholder of an earlier template serves the current one if the new pod would fit in its room.
const model::SlotShape* shape_served(const Draft& draft, const Tracked& placeholder) {
  const model::Pod& pod = placeholder.pod;
  const model::SlotShape* old = draft.known_shape(pod.shape);
  if (draft.shape == nullptr || old == draft.shape || pod.scout) return old;
  const bool has_side = pod.role == Role::runner_placeholder || draft.shape->workflow_pods > 0;
  const bool adequate = has_side && (old == nullptr || covers(*old, *draft.shape)) &&
                        side_of(*draft.shape, pod.role).requests.fits_in(pod.requests) &&
                        draft.is_open(placeholder.place(), draft.shape, pod.role);
  return adequate ? draft.shape : old;
}

/// A claim that was never used lasts as long as its runner's room is held, since an offer may stand on the two.
bool is_claimed(const Draft& draft, const Tracked& placeholder) {
  if (placeholder.pod.runner.empty()) return false;
  const Tracked* runner = draft.pod(placeholder.pod.runner);
  const bool is_there =
      runner != nullptr && (runner->serving() || (runner->pod.occupies_node() && !runner->node_lost_at));
  return is_there || draft.state.vacancies.contains(placeholder.pod.runner);
}

/// A drain waits for a job, so claimed room on a draining node is still good. An autoscaler that has begun to remove a
/// node waits only for what is there already, so there it takes the runner to hold the node.
bool is_usable(const Draft& draft, const Tracked& placeholder, bool claimed) {
  if (placeholder.place().empty()) return false;
  if (!claimed && !placeholder.pod.node.empty()) return placeholder.node_is_open;
  if (!claimed) return draft.is_open(placeholder.place(), draft.shape_of(placeholder), placeholder.pod.role);
  const model::Node* node = draft.node(placeholder.place());
  if (node == nullptr || !node->ready) return false;
  const Tracked* runner = draft.pod(placeholder.pod.runner);
  return !is_being_removed(*node) || (runner != nullptr && runner->pod.node == node->name);
}

std::optional<Why> reason_to_drop(Draft& draft, const Tracked& placeholder, bool claimed, bool usable) {
  if (placeholder.ended()) return Why::terminal;
  if (placeholder.beacon) return std::nullopt;
  if (!placeholder.place().empty() && !usable &&
      draft.reached(placeholder.bound_at.value_or(placeholder.since) + node_cache_lag)) {
    return Why::unusable;
  }
  const bool pinned = !placeholder.pod.pinned_to.empty();
  // A nomination that cannot be met keeps other placeholders off the node.
  const bool may_wait = claimed && placeholder.pod.nominated_to.empty();
  if (pinned && !may_wait && placeholder.unschedulable_since &&
      draft.reached(*placeholder.unschedulable_since + bind_patience)) {
    return Why::broken;
  }
  const Duration timeout = draft.spec.reserve.pending_timeout;
  // One that has only just found room, perhaps room that is on offer, gets its time to start.
  const Time waiting_since = placeholder.bound_at.value_or(placeholder.since);
  if (!placeholder.running_at && timeout > 0s && draft.reached(waiting_since + timeout)) return Why::timeout;
  return std::nullopt;
}

Standing grade(Draft& draft, const Tracked& placeholder, bool claimed, bool usable) {
  const model::Pod& pod = placeholder.pod;
  const bool intrudes = !pod.node.empty() && draft.world.holds->is_intruder(pod.key, pod.node);
  if (usable && pod.phase == model::Phase::running && !pod.scout && !intrudes) {
    return !claimed && draft.obstructed_by(placeholder) != nullptr ? Standing::yielding : Standing::secured;
  }
  if (usable && placeholder.inherits && !placeholder.running_at &&
      !draft.reached(placeholder.bound_at.value_or(placeholder.since) + inheritance)) {
    const bool turned_down =
        placeholder.unschedulable_since && draft.reached(*placeholder.unschedulable_since + bind_patience);
    if (!turned_down && (!pod.node.empty() || !draft.is_overbooked(pod.pinned_to, pod.requests)))
      return Standing::inheriting;
  }
  if (intrudes) return Standing::intruding;
  return pod.node.empty() ? Standing::unbound : Standing::bound;
}

/// Of a placeholder and its twin on a fixed node only one counts: the twin, once all twins on that node are secured.
void settle_moves(Draft& draft, Inventory& inventory) {
  std::set<Name> unsettled;
  std::vector<const Tracked*> twins;
  const auto name_of = [](const Placeholder& placeholder) -> const Name& { return placeholder.tracked->name(); };
  for (const Placeholder& twin : inventory.unclaimed) {
    const Name& old = twin.tracked->replaces;
    if (old.empty() || !std::ranges::contains(inventory.unclaimed, old, name_of)) continue;
    twins.push_back(twin.tracked);
    draft.twinned.insert(old);
    if (twin.standing != Standing::secured) unsettled.insert(twin.tracked->place());
  }
  for (const Tracked* twin : twins) {
    const bool failed = inventory.given_up.contains(twin->place());
    if (failed) draft.release(*twin, Why::broken);
    const bool moved =
        !failed && !unsettled.contains(twin->place()) && draft.release(*draft.pod(twin->replaces), Why::moved);
    const Name& uncounted = moved ? twin->replaces : twin->name();
    std::erase_if(inventory.unclaimed, [&](const Placeholder& p) { return name_of(p) == uncounted; });
  }
}

}  // namespace

Inventory take_inventory(Draft& draft) {
  Inventory inventory(draft);
  inventory.unclaimed.reserve(draft.pods().size());
  for (const Tracked& tracked : draft.pods()) {
    if (!is_placeholder(tracked.pod.role) || tracked.leaving || tracked.pod.terminating || draft.has_action(tracked))
      continue;
    const bool claimed = is_claimed(draft, tracked);
    const bool usable = is_usable(draft, tracked, claimed);

    if (const auto why = reason_to_drop(draft, tracked, claimed, usable)) {
      draft.release(tracked, *why);
      if (why == Why::broken) inventory.given_up.insert(tracked.place());
      if (!tracked.replaces.empty()) draft.plan.memory.next_look_at = draft.now + move_back_off;
    } else if (tracked.beacon) {
      inventory.beacon = &tracked;
    } else {
      const Placeholder graded{.tracked = &tracked,
                               .shape = shape_served(draft, tracked),
                               .standing = grade(draft, tracked, claimed, usable),
                               .overflowed = draft.has_overflowed(tracked)};
      if (claimed) {
        inventory.claimed.emplace(tracked.pod.runner, graded);
      } else {
        inventory.unclaimed.push_back(graded);
      }
    }
  }
  settle_moves(draft, inventory);
  put_in_order(inventory.unclaimed,
               [](const Placeholder& p) { return std::tuple(p.standing, p.overflowed, p.tracked->waiting_since()); });
  return inventory;
}

}  // namespace berth::plan
