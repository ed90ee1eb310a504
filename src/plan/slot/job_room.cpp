// The room of a job's other pods, from its runner's launch until the hooks have made them.

#include <algorithm>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Protection;
using model::Purpose;

/// So many in a row may come from a quota that is given back late.
constexpr int passing_refusals = 3;

bool names_its_slot(const Tracked& placeholder) {
  const Name& named = placeholder.pod.slot.empty() ? placeholder.name() : placeholder.pod.slot;
  return named == placeholder.slot->id && !placeholder.writes.is_slot_in_doubt;
}

Protection protection_with(const Tracked& runner) {
  return runner.pod.protection == Protection::full || runner.has_job() ? Protection::full : Protection::none;
}

/// It competes at its own priority, which takes nothing from other jobs: their room has that priority too.
void let_go(Draft& draft, const SlotView& slot, const Tracked& guest) {
  if (!draft.can_write(guest)) return;
  draft.act(guest, Steer{.pod = guest.ref(),
                         .role = guest.pod.role,
                         .runner = slot.runner->ref(),
                         .slot = slot.slot->id,
                         .node = slot.is_on_one_node() ? slot.runner->place() : Name()});
}

void admit(Draft& draft, const SlotView& slot, const PartView& view, const Tracked& guest) {
  const Tracked* tenant = view.part->tenant;
  const bool is_in_use = tenant != nullptr && !tenant->is_placeholder() && tenant->alive();
  if (view.has_room() && !is_in_use) {
    if (view.placeholder == tenant && tenant != nullptr && view.part->next == nullptr)
      make_way_for(draft, guest, *slot.slot);
  } else if (!guest.pod.nominated_to.empty() && draft.reached(guest.writes.nominated_until)) {
    if (draft.can_write(guest))
      draft.act(guest, MakeWay{.pod = guest.ref(), .slot = slot.slot->id, .nomination = Name()});
  } else {
    // Once let go, it would take any placeholder's room, although that may be on offer.
    const bool can_reserve = draft.state.reservations.count <= passing_refusals;
    const bool is_sought = !slot.is_on_one_node() && !is_in_use && (view.placeholder != nullptr || can_reserve);
    if (draft.reached(guest.at.created + (is_sought ? search_patience : gate_patience))) let_go(draft, slot, guest);
  }
}

/// It looks for room at a placeholder's priority, so that it takes none that is on offer.
void reserve_lost_room(Draft& draft, const SlotView& slot, std::size_t index) {
  NewPod pod = draft.new_placeholder(slot.slot->id, index, slot.shape->id);
  pod.node = slot.is_on_one_node() ? slot.runner->place() : Name();
  pod.runner = slot.runner->name();
  pod.protection = protection_with(*slot.runner);
  reserve(draft, std::move(pod));
}

/// Whether the part's room should pass to a new claim.
bool needs_claim(Draft& draft, const PartView& view, const Tracked& runner) {
  const Part& part = *view.part;
  if (part.guest != nullptr || part.next != nullptr) return false;
  // The hooks delete the workflow pod as the job ends, but another step may follow a step.
  if (view.grade == Grade::vacant)
    return part.promise->cause == Promise::Cause::swap || part.promise->runner != runner.name();
  if (!view.has_room() || view.placeholder == nullptr) return false;
  // While its label names another slot, the cluster would not show whose room it had left.
  return (view.placeholder->pod.purpose != Purpose::claim && names_its_slot(*view.placeholder)) ||
         is_due(draft, *view.placeholder);
}

/// Any job that the runner took would have no room, and its successor may find some elsewhere.
void leave_if_crowded_out(Draft& draft, const SlotView& slot) {
  const Tracked& runner = *slot.runner;
  // It is about to get a job that could go to no other node.
  const bool is_urgent = slot.is_on_one_node() && draft.crew.waiting > 0;
  const bool is_refused = std::ranges::any_of(slot.parts, [&](const PartView& part) {
    return !part.has_room() && part.placeholder != nullptr && part.placeholder->at.turned_down &&
           ((is_urgent && part.placeholder->part == Slot::for_workflow) ||
            draft.reached(*part.placeholder->at.turned_down + runner_rest));
  });
  if (is_refused && draft.can_write(runner)) draft.act(runner, retirement(runner, {Fate::Kind::without_workflow_room}));
}

void tend_part(Draft& draft, const SlotView& slot, std::size_t index, Successors& claims) {
  const PartView& view = slot.parts[index];
  const Part& part = *view.part;
  const bool may_create = draft.placeholder_launches > 0 && draft.reached(draft.state.reservations.retry_at);
  if (may_create && needs_claim(draft, view, *slot.runner))
    claims.push_back(placeholder_for(draft, slot, index, slot.runner->name(), protection_with(*slot.runner)));
  const auto is_gone = [&](const Tracked* pod) {
    return pod == nullptr || (pod->is_placeholder() && view.placeholder == nullptr && draft.has_action(*pod));
  };
  const bool is_let_go = part.guest != nullptr && part.guest->writes.stage == Writes::Stage::ungating;
  if (!view.has_room() && is_gone(part.tenant) && is_gone(part.next) && !is_let_go)
    reserve_lost_room(draft, slot, index);
  if (part.guest != nullptr) admit(draft, slot, view, *part.guest);
}

}  // namespace

/// Its job could go to no other node. Once the scheduler has the runner, a job may reach it at any moment.
bool withdraw_if_room_is_gone(Draft& draft, SlotView& slot) {
  const Tracked* runner = slot.runner;
  if (runner == nullptr || runner->pod.role != model::Role::runner || !runner->pod.gated || !slot.is_on_one_node() ||
      std::ranges::all_of(slot.parts, &PartView::has_room) || !draft.can_write(*runner))
    return false;
  draft.act(*runner, retirement(*runner, {Fate::Kind::workflow_room_gone}));
  return true;
}

bool keep_job_room(Draft& draft, SlotView& slot) {
  if (slot.runner == nullptr || slot.runner->pod.role != model::Role::runner) return false;
  Successors claims;
  for (std::size_t index = Slot::for_workflow; index < slot.slot->parts.size(); ++index) {
    const Tracked* guest = slot.slot->parts.at(index).guest;
    if (index < slot.parts.size()) tend_part(draft, slot, index, claims);
    if (index >= slot.parts.size() && guest != nullptr) let_go(draft, slot, *guest);
  }
  if (!claims.empty()) swap(draft, std::move(claims), Why::renewed);
  for (const Tracked* pod : slot.slot->pods) {
    const bool is_of_hooks = !pod->is_placeholder() && pod->part != Slot::for_runner;
    if (!is_of_hooks || !pod->alive() || pod->pod.protection == Protection::full || !draft.can_write(*pod)) continue;
    draft.act(*pod, Mark{.pod = pod->ref(), .slot = slot.slot->id, .protection = Protection::full});
  }
  if (slot.is<Starting>()) leave_if_crowded_out(draft, slot);
  return false;
}

bool is_mislabelled(const SlotView& slot) {
  return std::ranges::any_of(slot.parts, [&](const PartView& part) {
    return part.placeholder != nullptr && !names_its_slot(*part.placeholder);
  });
}

/// A placeholder names its slot and its runner. One that serves no job must not hold its node.
bool label_placeholders(Draft& draft, SlotView& slot) {
  const bool has_new_runner = slot.is_swapping_to_runner() && slot.runner == nullptr;
  if (has_new_runner || slot.is<Spent>()) return false;
  for (const PartView& part : slot.parts) {
    const Tracked* placeholder = part.placeholder;
    if (placeholder == nullptr) continue;
    const model::Pod& pod = placeholder->pod;
    const bool is_claimed = slot.runner != nullptr && placeholder->part != Slot::for_runner;
    const Name runner = is_claimed ? slot.runner->name() : Name();
    const Protection protection = is_claimed ? protection_with(*slot.runner) : Protection::none;
    const bool is_sentry = std::ranges::contains(draft.sentries, placeholder);
    const bool is_right = pod.sentry == is_sentry && names_its_slot(*placeholder) && pod.runner == runner &&
                          pod.protection == protection && pod.for_steps == (placeholder->part == Slot::for_steps);
    if (is_right || !draft.can_write(*placeholder)) continue;
    Mark mark = mark_of(*placeholder);
    mark.runner = runner;
    mark.protection = protection;
    mark.sentry = is_sentry;
    draft.act(*placeholder, std::move(mark));
  }
  return false;
}

}  // namespace berth::plan
