// The swap: create the successor pinned, nominate it, delete its predecessor.
//
// The scheduler keeps a nominated pod's room from all pods of the same or a lower priority, even while its predecessor
// is still there. So a successor that could preempt is gated until its node has room for every such pod, or it would
// find none, and take a bystander's. While one is with the scheduler, no other is nominated there.

#include <algorithm>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Purpose;
using model::Resources;
using model::Role;

bool has_job_priority(const NewPod& pod) {
  return pod.role == Role::runner || pod.purpose == Purpose::claim;
}

bool has_turn(Draft& draft, const Name& node) {
  const auto is_with_scheduler = [&](const Tracked& heir) {
    const bool is_being_ungated = heir.pod.gated && heir.writes.stage == Writes::Stage::ungating;
    const bool is_shown = !heir.pod.gated && !heir.at.turned_down && draft.now < heir.shown_at() + scheduler_turn;
    return heir.has_job_priority() && (is_being_ungated || is_shown);
  };
  if (!draft.nodes[node].ungates && !draft.ledger.expects(node, is_with_scheduler)) return true;
  draft.reached(draft.now + turn_review);
  return false;
}

Resources room_on(Draft& draft, const Name& name) {
  const model::Node* node = draft.node(name);
  return node != nullptr ? draft.ledger.room_after_swaps(*node) + draft.nodes[name].freed : Resources();
}

void evict(Draft& draft, const Tracked& newcomer, std::vector<Removal>& removals) {
  removals.push_back(draft.remove(newcomer, Why::gave_way));
  draft.nodes[newcomer.pod.node].freed += newcomer.footprint.visible_amount();
}

bool may_be_evicted(const Draft& draft, const Tracked& newcomer) {
  return newcomer.alive() && !draft.has_action(newcomer);
}

/// Deletes the fewest of the latest squatters that leave room for the node's successors.
void evict_squatters(Draft& draft, const Name& node, const Resources& requests, std::vector<Removal>& removals) {
  for (const auto& [book, newcomer] : draft.ledger.newcomers(node) | std::views::reverse) {
    if (newcomer->tenure != Tenure::squatting || !may_be_evicted(draft, *newcomer)) continue;
    if (!with_pod_slot(requests).meets_debt_in(room_on(draft, node))) return;
    evict(draft, *newcomer, removals);
  }
}

/// There is room by the ledger and the scheduler says no, so a newcomer is in the way by some other rule.
void evict_latest(Draft& draft, const Name& node, std::vector<Removal>& removals) {
  for (const auto& [book, newcomer] : draft.ledger.newcomers(node) | std::views::reverse) {
    if (!may_be_evicted(draft, *newcomer)) continue;
    evict(draft, *newcomer, removals);
    return;
  }
}

const Resources& requests_of(const Draft& draft, const NewPod& pod) {
  return side_of(*draft.known_shape(pod.shape), pod.role).requests;
}

bool can_clear(Draft& draft, const Part& part) {
  return std::ranges::all_of(std::array{part.tenant, part.next},
                             [&](const Tracked* old) { return old == nullptr || draft.can_write(*old); });
}

/// Whether the room could go to another pod if it were free for a moment.
bool needs_guard(Draft& draft, const Successor& successor) {
  const NewPod& pod = successor.pod;
  const model::Node* node = draft.node(pod.node);
  if (node == nullptr) return true;
  // It would be bound even beside its predecessor, so it is in nobody's way, and nobody in its.
  const bool has_plenty = with_pod_slot(requests_of(draft, pod))
                              .fits_in(draft.ledger.visible_room(*node) - draft.ledger.promised_room(pod.node) +
                                       draft.nodes[pod.node].freed);
  if (!has_plenty && !draft.ledger.newcomers(pod.node).empty()) return true;
  if (has_job_priority(pod)) {
    const Tracked* runner = draft.pod(pod.runner);
    const bool is_for_started_job = runner != nullptr && runner->at.running;
    const bool has_gated_neighbour = draft.nodes[pod.node].nominates ||
                                     draft.ledger.expects(pod.node, [](const Tracked& heir) { return heir.pod.gated; });
    if (is_for_started_job || (has_gated_neighbour && !has_plenty) || draft.known_shape(pod.shape)->never_preempts)
      return true;
  }
  return draft.ledger.is_contested(*node, *successor.part);
}

/// Whether the pod is pinned to a node that an autoscaler has tainted since its job began.
bool is_shut_out(const Draft& draft, const Tracked& pod) {
  if (!pod.at.turned_down || pod.pod.runner.empty() || pod.pod.tolerates_removal) return false;
  const model::Node* node = draft.node(pod.place());
  return node != nullptr && is_being_removed(*node);
}

/// A pod that a hook has made may have outgrown its room. A pin cannot be undone, so it is then left free to find more.
Name pin_for(Draft& draft, const SlotView& slot, const Tracked& guest, const model::Room& room) {
  const bool fits = guest.pod.requests.fits_in(room.requests) ||
                    guest.pod.requests.fits_in(room_on(draft, room.node) + room.requests);
  return fits || slot.is_on_one_node() ? room.node : Name();
}

void ungate(Draft& draft, const SlotView& slot, const Tracked& heir, const Promise& promise) {
  NodeDraft& node = draft.nodes[promise.room.node];
  const bool has_way = !node.nominates && draft.ledger.has_way_for(promise);
  if (!has_way && !draft.reached(std::max(heir.at.created, promise.since) + successor_patience)) return;
  node.ungates = true;
  if (!heir.awaits_steering()) {
    draft.act(heir, Ungate{heir.ref()});
    return;
  }
  draft.act(heir, Steer{.pod = heir.ref(),
                        .role = heir.pod.role,
                        .runner = slot.runner->ref(),
                        .slot = slot.slot->id,
                        .node = pin_for(draft, slot, heir, promise.room)});
}

/// What is left to do for a successor that is not bound, after a failure, a crash or a newcomer.
void carry_on(Draft& draft, const SlotView& slot, const Part& part, const Tracked& heir) {
  const Name& node = part.node();
  const bool is_refused = heir.pod.lacks_room();
  const bool has_predecessor = part.tenant != nullptr && part.tenant->is_placeholder();
  if (!heir.pod.gated && !is_refused && !has_predecessor) return;
  const bool is_nominated = draft.is_nominated(heir, node);
  const bool has_waited = is_refused && draft.reached(*heir.at.turned_down + scheduler_turn);
  if (is_refused && is_nominated && heir.has_job_priority() && !has_waited && !has_predecessor) return;
  if (has_predecessor && !draft.can_write(*part.tenant)) return;
  if (heir.pod.gated && !is_nominated && !has_turn(draft, node)) return;

  MakeWay action{.pod = heir.ref(), .slot = slot.slot->id};
  if (has_predecessor)
    action.predecessors.push_back(draft.remove(*part.tenant, heir.has_job_priority() ? Why::claimed : Why::renewed));
  evict_squatters(draft, node, part.requests(), action.predecessors);
  if (action.predecessors.empty() && has_waited) evict_latest(draft, node, action.predecessors);
  // The scheduler withdraws the nomination of a pod for which it can make no room, which says that there is none.
  const bool needs_nomination = heir.pod.gated || !heir.has_job_priority() || !action.predecessors.empty();
  if (!is_nominated && needs_nomination && heir.pod.node.empty()) {
    action.nomination = node;
    draft.nodes[node].nominates |= heir.has_job_priority();
  }
  if (action.nomination || !action.predecessors.empty()) {
    draft.act(heir, std::move(action));
  } else if (heir.pod.gated && part.promise) {
    ungate(draft, slot, heir, *part.promise);
  }
}

/// Each part has its successor. A crash or a refusal can leave a scout with only some.
bool is_being_split(const SlotView& slot) {
  return slot.slot->is_scouting() && std::ranges::all_of(slot.parts, [](const PartView& view) {
           return view.part->next != nullptr || (view.part->tenant != nullptr && !view.part->tenant->pod.scout);
         });
}

/// Whether no more than this fraction of its lifetime is left.
bool is_near_its_end(Draft& draft, const Tracked& placeholder, int divisor) {
  const Duration lifetime = placeholder.pod.lifetime;
  if (lifetime == 0s || !placeholder.at.started) return false;
  return draft.reached(*placeholder.at.started + lifetime - std::max<Duration>(lifetime / divisor, least_renewal_time));
}

}  // namespace

Successor placeholder_for(Draft& draft, const SlotView& slot, std::size_t part, const Name& runner,
                          model::Protection protection) {
  const Part& room = slot.slot->parts.at(part);
  NewPod pod = draft.new_pod(role_for(part), slot.slot->id, part, slot.shape->id);
  pod.node = room.node();
  pod.purpose = runner.empty() ? Purpose::succeed : Purpose::claim;
  pod.runner = runner;
  pod.protection = protection;
  keep_node_quiet(draft, pod);
  return {std::move(pod), &room};
}

bool swap(Draft& draft, Successors successors, Why why) {
  Resources charge;
  bool is_guarded = false;
  for (const Successor& each : successors) {
    if (!can_clear(draft, *each.part)) return false;
    is_guarded = is_guarded || needs_guard(draft, each);
    charge += quota_charge(draft.state, each.pod);
  }
  is_guarded |= would_take_headroom(draft.quotas, charge);
  const auto must_wait = [&](const Successor& each) {
    return has_job_priority(each.pod) && !has_turn(draft, each.pod.node);
  };
  if (is_guarded && std::ranges::any_of(successors, must_wait)) return false;

  Swap action;
  for (const auto& [pod, part] : successors) {
    if (part->tenant != nullptr) {
      action.predecessors.push_back(draft.remove(*part->tenant, why));
      draft.nodes[pod.node].freed += part->tenant->footprint.visible_amount();
    }
    if (part->next != nullptr) action.predecessors.push_back(draft.remove(*part->next, Why::excess));
    draft.nodes[pod.node].freed -= with_pod_slot(requests_of(draft, pod));
  }
  const bool overlaps = !action.predecessors.empty();
  for (auto& [pod, part] : successors) {
    evict_squatters(draft, pod.node, requests_of(draft, pod), action.predecessors);
    if (has_job_priority(pod)) (is_guarded ? draft.nodes[pod.node].nominates : draft.nodes[pod.node].ungates) = true;
    pod.gated = is_guarded && has_job_priority(pod);
    action.successors.push_back(std::move(pod));
  }
  const Swap::Order order = guarded_order(draft.quotas, charge, overlaps);
  if (is_guarded) action.order = order;
  --(action.successors.front().role == Role::runner ? draft.runner_launches : draft.placeholder_launches);
  draft.plan.actions.emplace_back(std::move(action));
  return true;
}

bool make_way_for(Draft& draft, const Tracked& guest, const Slot& slot) {
  const Tracked& tenant = *slot.parts.at(guest.part).tenant;
  if (!draft.can_write(guest) || !draft.can_write(tenant) || !has_turn(draft, tenant.pod.node)) return false;
  draft.nodes[tenant.pod.node].nominates = true;
  draft.act(guest, MakeWay{.pod = guest.ref(),
                           .slot = slot.id,
                           .nomination = tenant.pod.node,
                           .predecessors = {draft.remove(tenant, Why::claimed)}});
  return true;
}

bool carry_on_swaps(Draft& draft, SlotView& slot) {
  for (const PartView& view : slot.parts) {
    const Part& part = *view.part;
    const Tracked* heir = part.next != nullptr ? part.next : part.heir();
    if (heir == nullptr || draft.doomed.contains(heir) || !draft.can_write(*heir)) continue;
    if (is_shut_out(draft, *heir)) {
      draft.act(*heir, MakeWay{.pod = heir->ref(), .slot = slot.slot->id, .tolerate_removal = true});
    } else if (heir->awaits_steering() ? slot.runner != nullptr : heir->is_successor()) {
      if (view.has_room() || (part.tenant != nullptr && is_being_split(slot))) carry_on(draft, slot, part, *heir);
    }
  }
  return false;
}

bool is_squatted(Draft& draft, const SlotView& slot) {
  return std::ranges::any_of(slot.parts, [&](const PartView& part) {
    const Name& node = part.part->node();
    return part.grade == Grade::vacant && !draft.ledger.newcomers(node).empty() &&
           !with_pod_slot(part.part->requests())
                .fits_in(room_on(draft, node) - model::pod_slots(draft.ledger.unseen_pods(node)));
  });
}

bool is_due(Draft& draft, const Tracked& placeholder) {
  return is_near_its_end(draft, placeholder, 4);
}

bool renew(Draft& draft, SlotView& slot) {
  if (slot.shape == nullptr || slot.is_swapping_to_runner()) return false;
  Successors successors;
  Why why = Why::renewed;
  for (std::size_t index = 0; index < slot.parts.size(); ++index) {
    const auto& [part, grade, old] = slot.parts[index];
    if (grade != Grade::held || old == nullptr || part->next != nullptr || draft.has_action(*old)) continue;
    const bool is_outdated = !slot.is<Spent>() && old->pod.shape != slot.shape->id;
    // A claim that its job never used goes back to where any ordinary pod may take it.
    const bool is_claim = !slot.is<Spent>() && old->pod.purpose == Purpose::claim;
    const bool lacks_protection =
        slot.is<Secured>() && !slot.is_outgoing && old->pod.has_default_class && draft.is_protected(old->pod.role);
    const bool is_wrong = (is_outdated || is_claim || lacks_protection) && !is_mislabelled(slot);
    if ((!is_wrong && !is_due(draft, *old)) || draft.placeholder_launches <= 0) continue;
    if (is_outdated) why = Why::outdated;
    successors.push_back(placeholder_for(draft, slot, index));
  }
  return !successors.empty() && swap(draft, std::move(successors), why);
}

/// A scout runs, so its node has the images and room for the whole job: it makes way for the slot's own parts.
bool split_scout(Draft& draft, SlotView& slot) {
  const auto& [part, grade, scout] = slot.parts.front();
  if (!slot.slot->is_scouting() || scout == nullptr || scout != part->tenant || is_being_split(slot) ||
      scout->tenure != Tenure::settled || !scout->at.running || !scout->node_is_open || draft.placeholder_launches <= 0)
    return false;
  // One that is on its way out stays for a taken job, which could never use it whole.
  if (slot.is_outgoing && (slot.shape != draft.shape || draft.crew.jobs_without_runner() <= draft.stock.usable()))
    return false;
  Successors successors;
  for (std::size_t index = 0; index < slot.parts.size(); ++index) {
    successors.push_back(placeholder_for(draft, slot, index));
    successors.back().pod.node = scout->pod.node;
  }
  return swap(draft, std::move(successors), Why::renewed);
}

/// The old placeholders go once all their twins are secured. The twins go if that holds up a renewal, if their node is
/// shunned, or if a slot for one node would be torn apart.
bool finish_move(Draft& draft, SlotView& slot) {
  boost::container::static_vector<const Part*, 3> moving;
  for (const PartView& part : slot.parts) {
    if (part.part->next != nullptr && !draft.has_action(*part.part->next)) moving.push_back(part.part);
  }
  const auto is_hopeless = [&](const Part* part) {
    return is_near_its_end(draft, *part->tenant, 8) || draft.shuns(part->next->place());
  };
  const bool is_given_up =
      (slot.is_on_one_node() && moving.size() < slot.parts.size()) || std::ranges::any_of(moving, is_hopeless);
  const bool has_arrived = std::ranges::all_of(moving, [&](const Part* part) {
    const Tracked& twin = *part->next;
    return twin.at.running && twin.tenure == Tenure::settled && twin.node_is_open && draft.can_write(*part->tenant);
  });
  for (const Part* part : moving) {
    if (has_arrived && !is_given_up && draft.release(*part->tenant, Why::moved)) draft.plan.memory.failed_moves = 0;
    if (!is_given_up) continue;
    draft.release(*part->next, Why::broken);
    draft.note_failed_move();
  }
  return false;
}

std::vector<model::Room> rooms_of(const Slot& slot, const model::SlotShape& shape) {
  std::vector<model::Room> rooms;
  for (const Part& part : std::span(slot.parts).subspan(Slot::for_workflow, shape.workflow_pods))
    rooms.push_back({part.has_own_room() ? part.node() : Name(), shape.workflow.requests});
  return rooms;
}

}  // namespace berth::plan
