// Why a pool has less room than it wants.

#include <algorithm>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

void for_each_without_room(Draft& draft, auto visit) {
  for (const bool for_job : {true, false}) {
    for (const SlotView& slot : draft.slots) {
      if (slot.is<Released>() || slot.is<Sentry>() || (slot.runner != nullptr) != for_job) continue;
      for (const PartView& part : slot.parts) {
        if (!part.has_room() && part.placeholder != nullptr && !draft.has_action(*part.placeholder))
          visit(*part.placeholder);
      }
    }
  }
}

void explain_squatters(Draft& draft) {
  const Tracked* example = nullptr;
  for_each_without_room(draft, [&](const Tracked& placeholder) {
    if (example == nullptr && placeholder.at.running && placeholder.tenure != Tenure::settled &&
        draft.reached(*placeholder.at.running + hand_over_time))
      example = &placeholder;
  });
  if (example != nullptr) draft.plan.room_wait = {RoomOnOffer{example->pod.node}};
}

void explain_pending(Draft& draft) {
  const Tracked* example = nullptr;
  int count = 0;
  for_each_without_room(draft, [&](const Tracked& placeholder) {
    if (!placeholder.pod.unschedulable && (placeholder.at.running || !placeholder.pod.trouble)) return;
    if (example == nullptr) example = &placeholder;
    count += example->pod.role == placeholder.pod.role ? 1 : 0;
  });
  if (example == nullptr) {
    explain_squatters(draft);
    return;
  }
  const model::Pod& pod = example->pod;
  PlaceholdersPending pending{.role = pod.role,
                              .are_for_workers = draft.spec.workers.has_value(),
                              .count = count,
                              .is_unschedulable = static_cast<bool>(pod.unschedulable),
                              .words = pod.unschedulable ? pod.unschedulable.words : pod.trouble.words};
  const Duration delay = draft.placement(pod.role).scale_up_delay;
  if (example->seeks_room() && delay > 0s && !draft.reached(example->waiting_since() + delay)) pending.delay = delay;
  draft.plan.room_wait = {std::move(pending)};
}

void explain_lost_jobs(Draft& draft) {
  const auto& statistics = draft.state.statistics;
  const int dead = draft.crew.dead;
  if (dead == 0 || !statistics || statistics->assigned_jobs < draft.plan.offer.total) return;
  if (!draft.plan.room_wait) draft.plan.room_wait = RoomWait();
  draft.plan.room_wait->lost_jobs = dead;
}

void explain_lost_nodes(Draft& draft) {
  const Crew& crew = draft.crew;
  if (draft.plan.room_wait || (crew.waiting == 0 && draft.plan.offer.total > crew.jobs)) return;
  const auto cut_off = std::ranges::find_if(
      crew.runners, [](const Tracked* runner) { return !runner->has_job() && runner->at.node_lost; });
  if (cut_off != crew.runners.end()) draft.plan.room_wait = {NodeNotReady{(*cut_off)->name(), (*cut_off)->pod.node}};
}

void explain_volumes(Draft& draft) {
  for (const Tracked* runner : draft.crew.runners) {
    if (runner->at.bound || runner->pod.requests[model::attached_volumes] == 0 || runner->pod.lacks_room() ||
        !draft.reached(runner->at.created + bind_patience))
      continue;
    draft.plan.room_wait = {VolumePending{runner->name(), runner->pod.unschedulable.words}};
    return;
  }
}

}  // namespace

void explain_placeholders(Draft& draft) {
  explain_pending(draft);
  if (draft.quota_shortage) draft.plan.room_wait = {*draft.quota_shortage};
  const Setback& setback = draft.state.reservations;
  if (setback.count > 0 && draft.stock.secured < draft.target.wanted()) draft.plan.room_wait = {setback.last};
}

void explain_losses(Draft& draft) {
  explain_volumes(draft);
  explain_lost_jobs(draft);
  explain_lost_nodes(draft);
}

void explain_hook_pods(Draft& draft) {
  for (const SlotView& slot : draft.slots) {
    for (const Tracked* pod : slot.slot->pods) {
      if (slot.runner == nullptr || pod->is_placeholder() || pod->part == Slot::for_runner || !pod->alive()) continue;
      const bool has_part = pod->part < slot.parts.size();
      if (pod->at.turned_down && draft.reached(*pod->at.turned_down + scheduler_turn)) {
        draft.plan.hook_wait = {pod->name(), pod->pod.role, has_part, pod->pod.unschedulable.words};
      } else if (pod->pod.gated && has_part && !slot.parts[pod->part].has_room() &&
                 draft.reached(pod->at.created + scheduler_turn)) {
        draft.plan.hook_wait = {pod->name(), pod->pod.role, has_part};
      }
      if (draft.plan.hook_wait) return;
    }
  }
}

}  // namespace berth::plan
