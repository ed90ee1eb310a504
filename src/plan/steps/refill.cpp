// Placeholders that have yet to find their room.

#include <algorithm>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;
using Layout = model::SlotShape::Layout;

bool is_within_quota(Draft& draft, std::vector<QuotaRoom>& quotas, const model::SlotShape& shape, Role role,
                     bool whole_slot) {
  return quotas.empty() || take_quota(draft, quotas, quota_commitment(draft.state, shape, role, whole_slot));
}

bool send_scout(Draft& draft, const Name& slot) {
  NewPod scout = draft.new_placeholder(slot, Slot::for_workflow, draft.shape->id);
  scout.scout = true;
  return reserve(draft, std::move(scout));
}

/// The larger pods go first, as they are the harder to place.
bool add_slot(Draft& draft) {
  const model::SlotShape& shape = *draft.shape;
  if (shape.layout == Layout::one_node) return send_scout(draft, {});
  // Half a slot would use up quota and hold nothing.
  std::vector<QuotaRoom> trial = draft.quotas;
  if (!is_within_quota(draft, trial, shape, Role::runner_placeholder, true)) return false;
  Name slot;
  for (auto part = static_cast<std::size_t>(shape.workflow_pods) + 1; part-- > 0;) {
    NewPod pod = draft.new_placeholder(slot, part, shape.id);
    slot = pod.slot;
    if (!reserve(draft, std::move(pod))) return false;
  }
  return true;
}

/// A new placeholder could land in the room that a hand-over has just freed.
bool has_hand_over_in_flight(Draft& draft) {
  return draft.crew.launched > 0 || std::ranges::any_of(draft.pods(), [&](const Tracked& pod) {
           return !pod.at.bound && pod.is_successor() && pod.has_job_priority() && pod.alive() &&
                  !draft.reached(pod.at.created + hand_over_time);
         });
}

/// Spent slots that no job needs, and that are about to get their placeholders back.
int returning_slots(Draft& draft) {
  const auto returns = [&](const SlotView& slot) {
    const auto* spent = std::get_if<Spent>(&slot.state);
    if (spent == nullptr || spent->is_stuck || !may_stay(draft, slot)) return false;
    const Tracked* runner = slot.slot->runner();
    if (runner == nullptr) return spent->vacant_since.has_value();
    return runner->work.end && !draft.reached(runner->work.end->at + wind_down_patience);
  };
  return std::max(0, count_of(draft.slots, returns) - draft.crew.missing());
}

/// A full quota may allow no beacon, and a new placeholder would then take the room that is cleared for another pool.
int slots_ahead(const Draft& draft) {
  const auto& [cap, portion] = draft.state.grant;
  if (!cap || cap->kind != Cap::Kind::quota || !portion || !portion->offer_limit) return draft.target.ahead;
  return std::clamp(portion->due - draft.crew.members() + draft.crew.dead, 0, draft.target.ahead);
}

/// A token bucket that holds one second's worth.
bool is_within_rate(Draft& draft) {
  return draft.reached(std::chrono::ceil<Duration>(draft.plan.memory.refills_paid_at) - 999ms);
}

void pay_for_refill(Draft& draft) {
  auto& paid_at = draft.plan.memory.refills_paid_at;
  paid_at = std::max<std::remove_reference_t<decltype(paid_at)>>(paid_at, draft.now) +
            std::chrono::microseconds(1s) / draft.spec.reserve.max_per_second;
}

}  // namespace

bool take_quota(Draft& draft, std::vector<QuotaRoom>& quotas, const model::Resources& charge) {
  std::vector<QuotaRoom> charged = quotas;
  if (const auto shortage = charge_quotas(charged, charge)) {
    draft.quota_shortage = shortage;
    return false;
  }
  // What placeholders on their way out still take would come out of a hook's headroom.
  if (would_take_headroom(quotas, charge)) return draft.reached(draft.now + quota_lag);
  quotas = std::move(charged);
  return true;
}

bool reserve(Draft& draft, NewPod pod) {
  const Setback& setback = draft.state.reservations;
  const model::SlotShape* shape = draft.known_shape(pod.shape);
  if (shape == nullptr || draft.placeholder_launches <= 0 || !draft.reached(setback.retry_at)) return false;
  // It would land beside a sentry that has yet to get its label.
  const auto is_posted = [](const Tracked* sentry) { return sentry->pod.sentry || sentry->writes.failures > 0; };
  if (pod.node.empty() && pod.runner.empty() && !std::ranges::all_of(draft.sentries, is_posted)) return false;
  pod.avoids_sentries = pod.node.empty() && (!draft.sentries.empty() || !draft.plan.shunned.empty());
  const bool is_committed = !pod.runner.empty();
  if (!is_committed && !is_within_quota(draft, draft.quotas, *shape, pod.role, pod.scout)) return false;
  --draft.placeholder_launches;
  hold_overflow(draft, pod);
  draft.plan.actions.emplace_back(Reserve{std::move(pod)});
  return true;
}

bool complete(Draft& draft, const SlotView& slot) {
  const auto is_lacking = [&](const PartView& part) {
    const auto is_gone = [&](const Tracked* pod) { return pod == nullptr || draft.has_action(*pod); };
    return part.placeholder == nullptr && is_gone(part.part->tenant) && is_gone(part.part->next);
  };
  Name node;
  if (slot.is_on_one_node()) {
    if (std::ranges::all_of(slot.parts, is_lacking)) return send_scout(draft, slot.slot->id);
    const auto kept =
        std::ranges::find_if(slot.parts, [](const PartView& part) { return part.placeholder != nullptr; });
    if (kept == slot.parts.end() || kept->placeholder->pod.scout) return true;
    node = kept->placeholder->place();
    // Or each half would make the other again before it is dropped itself.
    if (!draft.is_open(node, slot.shape, kept->placeholder->pod.role)) return false;
  }
  for (std::size_t index = slot.parts.size(); index-- > 0;) {
    if (!is_lacking(slot.parts[index])) continue;
    NewPod pod = draft.new_placeholder(slot.slot->id, index, slot.shape->id);
    pod.node = node;
    if (!reserve(draft, std::move(pod))) return false;
  }
  return true;
}

void refill(Draft& draft) {
  if (draft.shape == nullptr || !draft.reached(draft.plan.memory.next_refill_at)) return;
  const Target& target = draft.target;
  int slots = draft.stock.secured + draft.stock.pending;
  const bool may_add_spare = slots < target.wanted() && !has_hand_over_in_flight(draft);
  const int limit = target.owed + (may_add_spare ? std::max(0, slots_ahead(draft) - returning_slots(draft)) : 0);
  for (; slots < limit; ++slots) {
    const bool is_spare = slots >= target.owed;
    if ((is_spare && !is_within_rate(draft)) || !add_slot(draft)) break;
    if (is_spare) pay_for_refill(draft);
  }
  const auto is_whole = [](const SlotView& slot) {
    return !slot.is<Pending>() || slot.slot->is_scouting() ||
           std::ranges::none_of(slot.parts, [](const PartView& part) { return part.placeholder == nullptr; });
  };
  if (slots >= target.wanted() && std::ranges::all_of(draft.slots, is_whole)) draft.plan.memory.unserved_waits.clear();
}

}  // namespace berth::plan
