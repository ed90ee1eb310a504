// A WorkerPool's Deployment makes the pods. Berth sends the gated ones to its warm room.

#include <algorithm>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;

/// False if the worker has to wait for a slot.
bool steer(Draft& draft, const Tracked& worker, Stock& stock) {
  if (!draft.can_write(worker)) return true;
  Steer action{.pod = worker.ref(), .role = Role::worker, .node = worker.steered_to.value_or(Name())};
  const auto slot = std::ranges::find_if(stock.slots, [&](const Slot& candidate) {
    const Tracked& placeholder = *candidate.parts.front().tracked;
    return candidate.standing == Standing::secured && draft.can_write(placeholder);
  });
  // A worker of an earlier template may not fit the slots of this one.
  const bool is_current = worker.pod.revision == draft.state.settings.revision;
  if (!worker.steered_to && is_current && slot != stock.slots.end()) {
    action.node = slot->parts.front().tracked->pod.node;
    action.first_remove.push_back(draft.remove(*slot->parts.front().tracked, Why::claimed));
    stock.slots.erase(slot);
  } else if (!worker.steered_to && is_current && (!stock.slots.empty() || draft.spec.placement.holds_overflow())) {
    return false;
  }
  draft.act(worker, std::move(action));
  return true;
}

}  // namespace

Crew tend_workers(Draft& draft, Stock& stock) {
  Crew crew(draft);
  for (const Tracked& worker : draft.pods()) {
    if (worker.pod.role != Role::worker || !worker.alive()) continue;
    ++crew.jobs;
    // A pin cannot be undone, so a worker that has lost its room makes way for a new one.
    const bool stuck = !worker.pod.pinned_to.empty() && worker.unschedulable_since &&
                       draft.reached(*worker.unschedulable_since + bind_patience * 2);
    if (stuck) draft.release(worker, Why::orphan);
    if (!worker.pod.gated || worker.steered) {
      crew.runners.push_back({.tracked = &worker, .has_room = true});
    } else if (steer(draft, worker, stock)) {
      ++crew.launched;
    }
  }
  crew.desired = crew.jobs;
  return crew;
}

}  // namespace berth::plan
