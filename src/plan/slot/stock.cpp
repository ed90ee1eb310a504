// Which slots without a runner stay.

#include <algorithm>

#include "plan/sharing/contender.hpp"
#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

int room_in_hand(const Stock& stock) {
  return stock.holders + stock.secured + stock.outgoing + stock.vacant;
}

/// The room that could go without breaking a promise.
int uncommitted_room(Draft& draft) {
  const int room = room_in_hand(draft.stock) - committed_room(draft);
  return draft.state.polls.has_unknown_offers(draft.now) ? std::min(room, -1) : room;
}

/// No job or live offer stands on it. Room on a shunned node does not stand in for better.
bool is_uncommitted(Draft& draft, const SlotView& slot) {
  return uncommitted_room(draft) > (slot.is_shunned ? 0 : draft.stock.shunned);
}

/// Its placeholders go together, or at a later decision.
bool release(Draft& draft, const SlotView& slot, Why why) {
  const auto stays = [&](const Tracked* pod) {
    return pod->is_placeholder() && pod->alive() && !draft.has_action(*pod);
  };
  auto placeholders = slot.slot->pods | std::views::filter(stays);
  if (!std::ranges::all_of(placeholders, [&](const Tracked* pod) { return draft.can_write(*pod); })) return true;
  for (const Tracked* pod : slot.slot->pods) {
    if (!stays(pod)) continue;
    // Room that has counted as the slot's may go to another pool at once, so its pod goes even if it has been bound.
    if (pod->is_successor() && pod->part < slot.parts.size() && slot.parts[pod->part].has_room()) {
      draft.plan.actions.emplace_back(Release{draft.remove(*pod, why)});
    } else {
      draft.release(*pod, why);
    }
  }
  for (std::size_t index = 0; index < slot.parts.size(); ++index) {
    const Part& part = *slot.parts[index].part;
    if (part.promise && part.next == nullptr) draft.drop_promise(*slot.slot, index);
  }
  return true;
}

/// A newcomer that a new process takes for a squatter may have been on offer.
bool may_back_an_offer(Draft& draft, const SlotView& slot) {
  const auto is_bound = [](const PartView& part) { return part.grade < Grade::wanting; };
  const auto is_unsettled = [](const PartView& part) {
    return part.placeholder != nullptr && part.placeholder->tenure != Tenure::settled;
  };
  if (slot.shape == nullptr || !std::ranges::all_of(slot.parts, is_bound) ||
      std::ranges::none_of(slot.parts, is_unsettled) || draft.state.polls.exposure(draft.now) == 0)
    return false;
  if (const auto lapse = draft.state.polls.next_lapse(draft.now)) draft.reached(*lapse);
  return true;
}

/// GitHub refills no slot as its job ends where it asks first, or while the pool gives others up, so that its offer is
/// below its jobs.
bool is_due_to_queue(const Draft& draft, const SlotView& slot) {
  const auto& portion = draft.state.grant.portion;
  const Claim& claim = draft.state.memory.claim;
  return portion && claim.has_queue && !slot.is_outgoing && claim.held - portion->whole_yields() <= portion->due &&
         (portion->whole_yields() > 0 || !draft.state.available.empty());
}

/// A squatter is offered as soon as the promise ends, and from then on no new process may find that promise again.
bool is_off_record(Draft& draft, const SlotView& slot) {
  constexpr int most_attempts = 5;
  const auto record = std::ranges::find_if(slot.slot->pods, [](const Tracked* pod) {
    return pod->has_finished() && pod->records_room() && pod->writes.failures < most_attempts;
  });
  if (record == slot.slot->pods.end() || !is_squatted(draft, slot)) return true;
  give_up_record(draft, **record);
  return false;
}

bool release_if_uncommitted(Draft& draft, const SlotView& slot) {
  const Spent& spent = std::get<Spent>(slot.state);
  if (!spent.vacant_since || spent.is_unreported || is_due_to_queue(draft, slot)) return false;
  // It is offered again only for a job that waits. A later poll may stand on it all the same, if newer room has gone.
  const Duration longest = draft.state.polls.lifetime() + vacancy_patience;
  const bool is_exposed = draft.state.polls.exposure(draft.now) >= room_in_hand(draft.stock);
  const bool is_free = is_uncommitted(draft, slot) || (draft.crew.jobs_without_runner() == 0 && !is_exposed &&
                                                       draft.reached(*spent.vacant_since + longest));
  // While it waits for that write, nothing else may be released on the strength of it.
  return is_free && (!is_off_record(draft, slot) || release(draft, slot, Why::excess));
}

/// A placeholder that has just started there may be swapped at once. The node's beacon stands back for that, and room
/// that came free meanwhile would go to the next Pending placeholder.
bool may_lack_beacon(Draft& draft, const SlotView& slot) {
  const auto is_new = [&](const Ledger::Resident& each) {
    const Tracked& pod = *each.tracked;
    return !pod.has_job_priority() && pod.at.running && !draft.reached(*pod.at.running + scheduler_turn);
  };
  return slot.is_yielding && std::ranges::any_of(slot.parts, [&](const PartView& part) {
           return std::ranges::any_of(draft.ledger.residents(part.part->node()), is_new);
         });
}

bool lacks_slots(const Draft& draft) {
  return draft.stock.secured + draft.stock.pending < draft.target.wanted();
}

bool fill_vacancies(Draft& draft, const SlotView& slot) {
  if (draft.placeholder_launches <= 0 || !draft.reached(draft.state.reservations.retry_at)) return false;
  Successors successors;
  for (std::size_t index = 0; index < slot.parts.size(); ++index) {
    if (slot.parts[index].grade == Grade::vacant) successors.push_back(placeholder_for(draft, slot, index));
  }
  return swap(draft, std::move(successors), Why::renewed);
}

}  // namespace

/// A slot that has lost some of its room, or will never be wanted, keeps none.
bool abandon(Draft& draft, SlotView& slot) {
  if (slot.runner != nullptr) return false;
  if (slot.is<Lost>()) return release(draft, slot, Why::broken);
  const bool is_empty = std::ranges::none_of(slot.slot->pods, [](const Tracked* pod) { return pod->alive(); });
  if (is_empty || !slot.is_outgoing) return is_empty;
  if (slot.shape != draft.shape || draft.shape == nullptr)
    return !may_back_an_offer(draft, slot) && release(draft, slot, Why::outdated);
  // A job that is taken may need it yet.
  if ((!slot.is_yielding || has_all_room(*slot.slot, *slot.shape)) && uncommitted_room(draft) < 0) return false;
  // So may one that a poll brings, where a fault has left several halves.
  const Polls& polls = draft.state.polls;
  const bool is_exposed = polls.exposure(draft.now) > room_in_hand(draft.stock) || polls.has_unknown_offers(draft.now);
  if (is_exposed && !draft.reached(polls.next_lapse(draft.now).value_or(draft.now))) return false;
  draft.plan.memory.next_refill_at = draft.now + scheduler_turn;
  return release(draft, slot, Why::reclaimed);
}

bool dismiss_sentry(Draft& draft, SlotView& slot) {
  // A paused pool still seeks room for a job that it has taken.
  const bool is_wanted = !slot.is_outgoing && (draft.limits.ceiling > 0 || draft.crew.jobs_without_runner() > 0);
  return !is_wanted && uncommitted_room(draft) >= 0 && release(draft, slot, Why::unusable);
}

/// Its swap was cut short, or a neighbour's preempted it.
bool restore(Draft& draft, SlotView& slot) {
  const bool was_cut_short = std::ranges::any_of(slot.parts, [](const PartView& part) {
    return part.grade == Grade::vacant && part.part->promise->cause == Promise::Cause::swap;
  });
  return was_cut_short && std::get<Spent>(slot.state).vacant_since && fill_vacancies(draft, slot);
}

bool is_undisputed(Draft& draft, const SlotView& slot) {
  return !slot.is_outgoing && !slot.is_misplaced && !is_squatted(draft, slot);
}

bool may_stay(Draft& draft, const SlotView& slot) {
  const auto is_wanted_by_others = [&](const PartView& view) {
    const model::Node* node = draft.node(view.part->node());
    return node == nullptr || draft.ledger.is_contested(*node, *view.part);
  };
  return is_undisputed(draft, slot) && std::ranges::none_of(slot.parts, is_wanted_by_others);
}

bool release_if_disputed(Draft& draft, SlotView& slot) {
  return !may_stay(draft, slot) && release_if_uncommitted(draft, slot);
}

/// A new slot would only take its place, and might land in the room of another that is on offer.
bool release_if_needless(Draft& draft, SlotView& slot) {
  return !lacks_slots(draft) && release_if_uncommitted(draft, slot);
}

/// The pool's own placeholder is as good a successor as any.
bool yield_to_own_placeholder(Draft& draft, SlotView& slot) {
  if (slot.parts.size() > 1 || slot.is_outgoing || !is_squatted(draft, slot)) return false;
  const Tracked& first = *draft.ledger.newcomers(slot.parts.front().part->node()).front().tracked;
  const bool is_successor = draft.pod(first.name()) == &first && first.tenure == Tenure::squatting &&
                            first.pod.shape == slot.shape->id && first.at.running && first.alive() &&
                            first.slot->parts.front().tenant == &first;
  // Beside another promise it might not be settled even then.
  if (!is_successor || draft.ledger.promises_on(first.pod.node) > 1 || !draft.can_write(first)) return false;
  // It counts as that room from now on, so that no more is let go for it, and it is not released as unwanted.
  const auto own = std::ranges::find(draft.slots, first.slot, &SlotView::slot);
  if (own == draft.slots.end() || !own->is<Pending>()) return false;
  move_to(draft, *own, Swapping());
  return release(draft, slot, Why::excess);
}

/// Room that is still on offer gets a placeholder, so that the scheduler, autoscalers and a new process see it. While
/// its finished runner is on record, it is left to another pool that has waited longer, unless a job comes.
bool reserve_again(Draft& draft, SlotView& slot) {
  const Spent& spent = std::get<Spent>(slot.state);
  if (!spent.vacant_since || spent.is_unreported) return false;
  if (is_due_to_queue(draft, slot) && draft.crew.jobs_without_runner() == 0) return fill_vacancies(draft, slot);
  // No runner will come for it during a back-off or on a shunned node, and a failed one is not kept as a record.
  const bool is_forsaken = draft.crew.has_fresh_failure || draft.now < draft.state.starts.retry_at || slot.is_shunned;
  const bool is_on_record = std::ranges::any_of(
      slot.slot->pods, [](const Tracked* pod) { return pod->has_finished() && !pod->pod.has_given_up_room; });
  const bool is_needed_later = is_forsaken && draft.crew.jobs_without_runner() > draft.stock.secured;
  if (is_on_record && !is_needed_later && (is_squatted(draft, slot) || slot.is_yielding)) return false;
  // Slow start is all that keeps a waiting job from it.
  if (draft.crew.jobs_without_runner() > 0 && draft.runner_launches <= 0) return false;
  const bool is_wanted = !slot.is_outgoing && !slot.is_misplaced && lacks_slots(draft);
  return (is_wanted || is_forsaken || draft.reached(*spent.vacant_since + vacancy_patience)) &&
         fill_vacancies(draft, slot);
}

bool release_if_unwanted(Draft& draft, SlotView& slot) {
  if (slot.is_outgoing || draft.stock.secured + draft.stock.pending <= draft.target.wanted()) return false;
  // One that is bound may sit in room which an offer stands on.
  const bool is_bound =
      std::ranges::any_of(slot.parts, [](const PartView& part) { return part.grade < Grade::wanting; });
  return (!is_bound || uncommitted_room(draft) >= 0) && release(draft, slot, Why::excess);
}

bool release_if_outgoing(Draft& draft, SlotView& slot) {
  return slot.is_outgoing && !slot.is_swapping_to_runner() && is_uncommitted(draft, slot) &&
         !may_lack_beacon(draft, slot) &&
         release(draft, slot, slot.shape == draft.shape ? Why::reclaimed : Why::outdated);
}

bool release_if_cold(Draft& draft, SlotView& slot) {
  return !slot.is_outgoing && !slot.is_swapping_to_runner() && draft.stock.secured > draft.target.keep &&
         is_uncommitted(draft, slot) && release(draft, slot, Why::excess);
}

}  // namespace berth::plan
