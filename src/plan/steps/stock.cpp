#include <algorithm>

#include "base/text.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;
using Layout = model::SlotShape::Layout;

/// A hand-over that takes longer no longer holds up refills.
constexpr Duration hand_over_time = 2s;

bool release_slot(Draft& draft, const Slot& slot, Why why) {
  if (!std::ranges::all_of(slot.parts, [&](const Placeholder& part) { return draft.can_write(*part.tracked); }))
    return false;
  for (const Placeholder& part : slot.parts) draft.release(*part.tracked, why);
  return true;
}

/// Pending slots go before Running ones, and room that a live offer stands on does not go at all.
void shrink(Draft& draft, const Crew& crew, const Target& target, Stock& stock) {
  const int firm = count_of(stock.slots) + stock.refilled;
  int uncommitted = holders(crew) + firm + count_of(stock.outgoing) + stock.vacancies - committed_room(draft, crew);

  if (draft.state.polls.has_unknown_offers(draft.now)) uncommitted = std::min(uncommitted, -1);
  for (int excess = firm + count_of(stock.partial) - target.wanted(); excess > 0 && !stock.partial.empty(); --excess) {
    // One that is bound may have taken over a vacancy which an offer stands on.
    const auto is_bound = [](const Placeholder& part) { return part.standing < Standing::unbound; };
    if (uncommitted < 0 && std::ranges::any_of(stock.partial.back().parts, is_bound)) break;
    release_slot(draft, stock.partial.back(), Why::excess);
    stock.partial.pop_back();
  }
  std::erase_if(stock.outgoing, [&](const Slot& slot) {
    const Why why = slot.shape() == draft.shape ? Why::reclaimed : Why::outdated;
    const bool released = uncommitted > 0 && release_slot(draft, slot, why);
    uncommitted -= released ? 1 : 0;
    return released;
  });
  for (int excess = firm - target.keep; excess > 0 && uncommitted > 0 && !stock.slots.empty();
       --excess, --uncommitted) {
    release_slot(draft, stock.slots.back(), Why::excess);
    stock.slots.pop_back();
  }
}

/// A scout has found a node with room for the whole job: it makes way for the slot's own parts.
void split_scout(Draft& draft, const Tracked& scout) {
  if (scout.pod.node.empty() || draft.world.holds->is_intruder(scout.pod.key, scout.pod.node) ||
      draft.placeholder_launches <= 0 || !draft.can_write(scout)) {
    return;
  }
  Launch launch{.first_remove = {draft.remove(scout, Why::renewed)}};
  for (int part = 0; part <= draft.shape->workflow_pods; ++part) {
    launch.pods.push_back(
        draft.new_pod(part == 0 ? Role::runner_placeholder : Role::workflow_placeholder, draft.shape->id));
    launch.pods.back().node = scout.pod.node;
  }
  --draft.placeholder_launches;
  draft.plan.actions.emplace_back(std::move(launch));
}

/// Charges `quotas`, or makes their shortage the pool's wait.
bool is_within_quota(Draft& draft, std::vector<QuotaRoom>& quotas, const model::SlotShape& shape, Role role,
                     bool whole_slot) {
  const auto shortage =
      quotas.empty() ? std::nullopt : charge_quotas(quotas, quota_commitment(shape, role, whole_slot));
  if (shortage) draft.plan.room_wait = {"QuotaExceeded", *shortage};
  return !shortage;
}

/// Reserves the parts that a slot lacks. False if one of them has to wait.
bool complete(Draft& draft, const Slot& slot) {
  const model::SlotShape& shape = *draft.shape;
  const auto has = [&](Role role) {
    return std::ranges::count(slot.parts, role, [](const Placeholder& part) { return part.tracked->pod.role; });
  };
  const auto add = [&](Role role) {
    NewPod pod = draft.new_pod(role, shape.id);
    if (shape.layout == Layout::one_node) {
      pod.scout = slot.parts.empty();
      pod.node = pod.scout ? Name() : slot.parts.front().tracked->place();
    }
    return reserve(draft, std::move(pod));
  };
  if (slot.parts.empty()) {
    if (shape.layout == Layout::one_node) return add(Role::workflow_placeholder);
    // Half a slot would use up quota and hold nothing.
    std::vector<QuotaRoom> trial = draft.quotas;
    if (!is_within_quota(draft, trial, shape, Role::runner_placeholder, true)) return false;
  } else if (const Tracked& first = *slot.parts.front().tracked;
             shape.layout == Layout::one_node && !draft.is_open(first.place(), &shape, first.pod.role)) {
    // Or each half would make the other again before it is dropped itself.
    return false;
  }
  for (auto part = has(Role::workflow_placeholder); part < shape.workflow_pods; ++part) {
    if (!add(Role::workflow_placeholder)) return false;
  }
  return has(Role::runner_placeholder) > 0 || add(Role::runner_placeholder);
}

/// A new placeholder could land in the room that a hand-over has just freed.
bool has_hand_over_in_flight(Draft& draft, const Crew& crew) {
  return crew.launched > 0 || std::ranges::any_of(crew.runners, [&](const Runner& runner) {
           return runner.tracked->hold != 0 && !draft.reached(runner.tracked->since + hand_over_time);
         });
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

void refill(Draft& draft, const Crew& crew, const Target& target, const Stock& stock) {
  bool all_complete = true;
  for (const Slot& slot : stock.partial) {
    const Tracked& first = *slot.parts.front().tracked;
    if (first.pod.scout) {
      split_scout(draft, first);
    } else if (!slot.complete) {
      all_complete &= complete(draft, slot);
    }
  }
  const int limit = has_hand_over_in_flight(draft, crew) ? target.owed : target.wanted();
  int slots = count_of(stock.slots) + count_of(stock.partial) + stock.refilled;
  for (; slots < limit; ++slots) {
    const bool is_spare = slots >= target.owed;
    if ((is_spare && !is_within_rate(draft)) || !complete(draft, {})) break;
    if (is_spare) pay_for_refill(draft);
  }
  if (slots >= target.wanted() && all_complete) draft.plan.memory.unserved_waits.clear();
}

void explain_intruders(Draft& draft, const Inventory& inventory) {
  for (const Placeholder& placeholder : inventory.unclaimed) {
    const Tracked& tracked = *placeholder.tracked;
    if (!tracked.running_at || !draft.world.holds->is_intruder(tracked.pod.key, tracked.pod.node)) continue;
    if (!draft.reached(*tracked.running_at + hand_over_time)) continue;
    draft.plan.room_wait = {"Yielding",
                            formatted("the room on node {} is still on offer for another job", tracked.pod.node)};
    return;
  }
}

void explain_pending(Draft& draft, const Inventory& inventory) {
  const Tracked* example = nullptr;
  int count = 0;
  const auto note = [&](const Placeholder& placeholder) {
    const Tracked& tracked = *placeholder.tracked;
    const bool stuck = !tracked.pod.unschedulable.empty() || (!tracked.running_at && !tracked.pod.trouble.empty());
    if (!stuck || placeholder.holds_room() || draft.has_action(tracked)) return;
    if (example == nullptr) example = &tracked;
    count += example->pod.role == tracked.pod.role ? 1 : 0;
  };
  for (const auto& [runner, placeholder] : inventory.claimed) note(placeholder);
  for (const Placeholder& placeholder : inventory.unclaimed) note(placeholder);
  if (example == nullptr) {
    explain_intruders(draft, inventory);
    return;
  }
  const bool unschedulable = !example->pod.unschedulable.empty();
  const std::string_view own_kind = draft.spec.workers ? "worker placeholder" : "runner placeholder";
  const std::string_view kind = example->pod.role == Role::runner_placeholder ? own_kind : "workflow placeholder";
  draft.plan.room_wait = {
      unschedulable ? "Unschedulable" : "PlaceholderNotStarting",
      counted(count, kind) + " Pending: " + (unschedulable ? example->pod.unschedulable : example->pod.trouble)};
  const Duration delay = draft.placement(example->pod.role).scale_up_delay;
  if (example->seeks_room() && delay > 0s && !draft.reached(example->waiting_since() + delay)) {
    draft.plan.room_wait->reason = "ScaleUpDelayed";
    draft.plan.room_wait->message += formatted(" A node is added after scaleUpDelay, {}.", format_duration(delay));
  }
}

}  // namespace

bool reserve(Draft& draft, NewPod pod) {
  const Setback& setback = draft.state.reservations;
  const model::SlotShape* shape = draft.known_shape(pod.shape);
  if (shape == nullptr || draft.placeholder_launches <= 0 || !draft.reached(setback.retry_at)) return false;
  if (!is_within_quota(draft, draft.quotas, *shape, pod.role, pod.scout)) return false;
  --draft.placeholder_launches;
  delay_overflow(draft, pod);
  draft.plan.actions.emplace_back(Launch{.pods = {std::move(pod)}});
  return true;
}

void balance_stock(Draft& draft, const Crew& crew, const Target& target, Stock& stock, const Inventory& inventory) {
  shrink(draft, crew, target, stock);
  for (const Slot& slot : stock.slots) gather(draft, slot);
  for (const auto* slots : {&stock.slots, &stock.outgoing, &stock.partial}) {
    for (const Slot& slot : *slots) {
      for (const Placeholder& part : slot.parts) {
        renew(draft, part);
        // A claim that its job never used must stop holding the node.
        const Tracked& tracked = *part.tracked;
        if (!tracked.pod.runner.empty() && draft.can_write(tracked)) draft.act(tracked, Mark{.pod = tracked.ref()});
      }
    }
  }
  explain_pending(draft, inventory);
  if (draft.shape != nullptr && draft.reached(draft.plan.memory.next_refill_at)) refill(draft, crew, target, stock);
  const Setback& setback = draft.state.reservations;
  if (setback.count > 0 && count_of(stock.slots) < target.wanted())
    draft.plan.room_wait = {setback.reason, setback.message};
}

}  // namespace berth::plan
