// What the pool tells the allocator.

#include <algorithm>

#include "plan/sharing/contender.hpp"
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

/// One that has just replaced another has no verdict yet.
bool is_turned_down(const PartView& part, bool was_short) {
  const Tracked* pod = part.placeholder;
  if (pod == nullptr) {
    const Tracked* worker = part.part->next;
    return worker != nullptr && worker->pod.role == Role::worker && worker->pod.unschedulable;
  }
  const bool is_waiting = pod->pod.unschedulable || (was_short && pod->pod.node.empty());
  return pod->pod.pinned_to.empty() && (is_waiting || part.grade == Grade::squatting);
}

struct Lacks {
  /// What the first slot in line lacks: a job's, or else the one that is furthest on.
  std::optional<Role> first;
  int runners = 0;
  int workflows = 0;
};

Lacks count_lacks(const Draft& draft, bool was_short) {
  const auto is_lacking = [&](const PartView& part) { return is_turned_down(part, was_short); };
  Lacks lacks;
  for (const bool for_job : {true, false}) {
    for (const SlotView& slot : draft.slots) {
      if ((slot.runner != nullptr) != for_job || slot.is<Sentry>() || slot.is<Released>()) continue;
      const bool lacks_workflow = std::ranges::any_of(slot.parts | std::views::drop(1), is_lacking);
      const bool lacks_runner = is_lacking(slot.parts.front());
      lacks.runners += lacks_runner ? 1 : 0;
      lacks.workflows += lacks_workflow ? 1 : 0;
      if (!lacks.first && (lacks_runner || lacks_workflow))
        lacks.first = role_for(lacks_workflow ? Slot::for_workflow : Slot::for_runner);
    }
  }
  return lacks;
}

std::optional<Shortage> find_shortage(const Draft& draft) {
  const std::optional<Shortage>& before = draft.state.memory.claim.shortage;
  const auto [role, runners, workflows] = count_lacks(draft, before.has_value());
  const Time since = before ? before->since : draft.now;
  // A scout stands for the whole job.
  if (role && draft.shape->layout == model::SlotShape::Layout::one_node)
    return Shortage{since, Role::workflow_placeholder, std::max(runners, workflows)};
  if (role) return Shortage{since, *role, is_runner_side(*role) ? runners : workflows};
  const bool lacks_slots = draft.stock.secured < draft.target.wanted();
  const bool has_gap =
      draft.now < draft.plan.memory.next_refill_at || std::ranges::any_of(draft.plan.actions, may_leave_a_gap);
  return lacks_slots && has_gap ? before : std::nullopt;
}

std::optional<Sight> find_sight(const Draft& draft, int want) {
  const Plan& plan = draft.plan;
  if (!draft.state.statistics || plan.failing || plan.registration_stalled || plan.registrations_resume_at ||
      want >= draft.limits.ceiling)
    return std::nullopt;
  using enum Sight::Kind;
  const std::optional<Sight>& before = draft.state.memory.claim.sight;
  const bool is_open = draft.state.polls.last_total() > draft.crew.jobs - draft.crew.strays;
  if (before && (before->kind == open) == is_open) return before;
  const bool was_filled = !before || draft.now <= plan.memory.probe.last_arrival + Probe::at_once;
  return Sight{is_open ? open : (was_filled ? filled : withdrawn), draft.now};
}

void count_room(const Draft& draft, Claim& claim) {
  claim.held = draft.steady_jobs();
  claim.committed = claim.held;
  for (const SlotView& slot : draft.slots) {
    if (slot.is<Released>() || slot.is<Sentry>()) continue;
    ++claim.committed;
    const bool has_some = std::ranges::any_of(
        slot.parts, [](const PartView& part) { return part.grade <= Grade::bound && !part.part->node().empty(); });
    if (has_some)
      ++(has_all_room(*slot.slot, slot.shape != nullptr ? *slot.shape : *draft.shape) ? claim.held : claim.halves);
  }
  const auto starts_slot = [](const Action& action) {
    const auto* reserve = std::get_if<Reserve>(&action);
    return reserve != nullptr && reserve->pod.slot == reserve->pod.name;
  };
  claim.committed += count_of(draft.plan.actions, starts_slot);
  const int offered =
      std::max({committed_room(draft), draft.plan.offer.total, draft.state.polls.live_total(draft.now)});
  claim.committed = std::max(claim.committed, offered + count_of(draft.crew.on_trial));
}

}  // namespace

void state_claim(Draft& draft) {
  Memory& memory = draft.plan.memory;
  const Claim& before = draft.state.memory.claim;
  memory.served = memory.served.until(draft.now, before.working);
  Claim& claim = memory.claim = {};
  if (draft.shape == nullptr) return;
  const Crew& crew = draft.crew;
  count_room(draft, claim);
  claim.working = std::min(crew.jobs, draft.spec.workers ? claim.held : crew.size() + crew.launched);
  claim.registered = crew.steady + count_of(crew.runners, &Tracked::registered);
  claim.owed = draft.spec.workers ? 0 : draft.plan.counts.without_room;
  claim.want = draft.plan.failing ? std::min(draft.limits.ceiling, claim.working + 1) : draft.target.want;
  claim.wish = std::max(claim.want, draft.target.wish);
  claim.has_queue = draft.target.has_queue;
  if (claim.want > 0 && claim.working == 0) claim.starved_since = before.starved_since.value_or(draft.now);
  claim.sight = find_sight(draft, claim.want);
  claim.shortage = find_shortage(draft);
  // To the minute, so that the claim does not change with every decision.
  const bool is_in_vain =
      claim.shortage &&
      draft.now >= claim.shortage->since + draft.placement(claim.shortage->role).scale_up_delay + node_order_wait;
  if (claim.held == 0)
    claim.waited_in_vain_at =
        is_in_vain ? std::chrono::floor<std::chrono::minutes>(draft.now) : before.waited_in_vain_at;
  claim.lacks_quota = draft.quota_shortage.has_value();
}

}  // namespace berth::plan
