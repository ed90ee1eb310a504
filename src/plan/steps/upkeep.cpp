#include <algorithm>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

/// How long a nominated pod is left to the scheduler's own preemption.
constexpr Duration preemption_time = 1s;

/// A pod of a running job that is pinned to a node which an autoscaler has tainted since.
bool is_shut_out(const Draft& draft, const Tracked& tracked) {
  if (!tracked.unschedulable_since || tracked.pod.runner.empty() || tracked.pod.tolerates_removal || !tracked.alive())
    return false;
  const model::Node* node = draft.node(tracked.place());
  return node != nullptr && is_being_removed(*node);
}

}  // namespace

bool is_due(Draft& draft, const Tracked& placeholder) {
  const Duration lifetime = placeholder.pod.lifetime;
  if (lifetime == 0s || !placeholder.started_at) return false;
  return draft.reached(*placeholder.started_at + lifetime - std::max<Duration>(lifetime / 4, 700ms));
}

void renew(Draft& draft, const Placeholder& placeholder) {
  const Tracked& old = *placeholder.tracked;
  if (!placeholder.holds_room() || !old.running_at || placeholder.shape == nullptr) return;
  if (draft.twinned.contains(old.name())) return;
  const bool outdated = placeholder.shape->id != old.pod.shape;
  if ((!outdated && !is_due(draft, old)) || draft.placeholder_launches <= 0 || !draft.can_write(old)) return;

  NewPod successor = draft.new_pod(old.pod.role, placeholder.shape->id);
  successor.node = old.pod.node;
  successor.inherits = true;
  if (const Tracked* claimant = draft.pod(old.pod.runner); claimant != nullptr && claimant->serving()) {
    successor.runner = old.pod.runner;
    successor.protection = old.pod.protection;
  }
  --draft.placeholder_launches;
  draft.plan.actions.emplace_back(Launch{.first_remove = {draft.remove(old, outdated ? Why::outdated : Why::renewed)},
                                         .pods = {std::move(successor)}});
}

Plan restore(const PoolState& state, const Surroundings& world, Time now) {
  Draft draft(state, world, now);
  for (NewPod pod : state.displaced) {
    if (draft.known_shape(pod.shape) == nullptr) continue;
    const NewPod named = draft.new_pod(pod.role, pod.shape);
    pod.name = named.name;
    pod.lifetime = named.lifetime;
    draft.plan.actions.emplace_back(Launch{.first_remove = draft.intruders_of(pod.hold), .pods = {pod}});
  }
  return std::move(draft.plan);
}

void make_way(Draft& draft) {
  for (const Tracked& tracked : draft.pods()) {
    if (is_shut_out(draft, tracked) && draft.can_write(tracked))
      draft.act(tracked, MakeWay{.pod = tracked.ref(), .tolerate_removal = true});
    if (tracked.hold == 0 || !tracked.pod.lacks_room() || !tracked.alive()) continue;
    const bool nominated = draft.is_nominated(tracked);
    if (nominated && !is_placeholder(tracked.pod.role) &&
        !draft.reached(*tracked.unschedulable_since + preemption_time))
      continue;
    if (!draft.can_write(tracked)) continue;
    MakeWay action{.pod = tracked.ref(),
                   .nominate_to = nominated ? Name() : tracked.place(),
                   .intruders = draft.intruders_of(tracked.hold)};
    // Unless it is nominated, a Pending placeholder takes whatever room another hold's intruders give up.
    const bool needs_guard =
        !nominated && is_placeholder(tracked.pod.role) && !draft.is_overbooked(tracked.place(), tracked.pod.requests);
    if (!action.intruders.empty() || needs_guard) draft.act(tracked, std::move(action));
  }
}

}  // namespace berth::plan
