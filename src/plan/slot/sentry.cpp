// The scheduler does not know that a node is bad, that placeholders stand for volumes, or that a scout is several pods.
// So one placeholder stays on such a node, with a label that the pool's new ones keep away from.

#include <algorithm>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

bool can_be_overbooked(const model::SlotShape& shape) {
  return shape.layout == model::SlotShape::Layout::one_node || shape.runner.requests.has(model::attached_volumes) ||
         shape.workflow.requests.has(model::attached_volumes);
}

/// Whether its node is short of something that the scheduler did not check.
bool is_overbooked(Draft& draft, const Tracked& placeholder) {
  const model::Pod& pod = placeholder.pod;
  if (!pod.sentry && placeholder.tenure != Tenure::crowded_out) return false;
  const model::Node* node = draft.node(pod.node);
  const model::SlotShape* split = pod.scout ? draft.shape_of(placeholder) : nullptr;
  const model::Resources unchecked{{std::string(model::attached_volumes), pod.requests[model::attached_volumes]},
                                   {"pods", split != nullptr ? split->workflow_pods * model::one_unit : 0}};
  if (node == nullptr || unchecked.is_zero()) return false;
  // A sentry's own are not counted. Others come free as any pod ends.
  if (pod.sentry) draft.reached(draft.now + look_spacing);
  const model::Resources room = draft.ledger.free_room(*node);
  return unchecked.meets_debt_in(pod.sentry ? room - unchecked : room);
}

bool has_stranded_job(const Draft& draft) {
  const Stock& stock = draft.stock;
  const int coming = stock.secured + stock.emptying + stock.vacant + count_of(draft.crew.on_trial);
  const Claim& claim = draft.state.memory.claim;
  return draft.crew.jobs_without_runner() > coming && (claim.shortage || (claim.lacks_quota && stock.pending == 0));
}

bool may_run_another_job(const Draft& draft) {
  const Crew& crew = draft.crew;
  return std::max({crew.desired, crew.size() + crew.launched, draft.state.polls.live_total(draft.now)}) <
         draft.allowed();
}

}  // namespace

List<const Slot*> choose_sentries(Draft& draft) {
  List<const Slot*> chosen(draft.scratch());
  if (draft.plan.shunned.empty() && (draft.shape == nullptr || !can_be_overbooked(*draft.shape))) return chosen;
  const auto rank = [](const Tracked* pod) { return std::pair(!pod->pod.sentry, pod->at.created); };
  // Such room must first get its placeholder.
  const auto is_vacant = [](const Part& part) { return part.promise && part.next == nullptr; };
  std::pmr::map<Name, const Tracked*> by_node(draft.scratch());
  for (const Tracked& pod : draft.pods()) {
    const bool is_idle = pod.is_placeholder() && pod.alive() && pod.slot->runner() == nullptr &&
                         std::ranges::none_of(pod.slot->parts, is_vacant);
    const Tracked* tenant = pod.slot->parts.at(pod.part).tenant;
    if (!is_idle || (tenant != nullptr ? tenant != &pod : !pod.is_successor())) continue;
    if (!draft.shuns(pod.place()) && !is_overbooked(draft, pod)) continue;
    const Tracked*& best = by_node[pod.place()];
    if (best == nullptr || rank(&pod) < rank(best)) best = &pod;
  }
  for (const auto& [node, pod] : by_node) {
    chosen.push_back(pod->slot);
    draft.sentries.push_back(pod);
  }
  return chosen;
}

/// Only its other pods would go to the node that it marks, and their placeholders run there.
bool hand_over_for_stranded_job(Draft& draft, SlotView& slot) {
  const auto is_sound = [&](const PartView& part) {
    return part.grade == Grade::held && part.placeholder != nullptr && !is_overbooked(draft, *part.placeholder);
  };
  return has_stranded_job(draft) && std::ranges::all_of(slot.parts, is_sound) && hand_over_for_taken_job(draft, slot);
}

/// Where runners have failed, only a runner can show that they start again. No job is taken for it, but one that is
/// taken and has no other room is better off with any slot there than with none.
bool try_node_again(Draft& draft, SlotView& slot) {
  const Name& node = slot.parts.front().part->node();
  if (!draft.shuns(node)) return false;
  const Suspects::Node& suspect = draft.plan.memory.suspects.nodes.at(node);
  if (suspect.role != model::Role::runner || !draft.reached(suspect.retry_at)) return false;
  if (std::ranges::contains(draft.crew.on_trial, node, &Tracked::place) || draft.tries_runner) return false;
  if (!has_stranded_job(draft) && !(slot.is<Sentry>() && may_run_another_job(draft))) return false;
  if (slot.slot->is_scouting()) {
    split_scout(draft, slot);
  } else if (std::ranges::all_of(slot.parts, [](const PartView& part) { return part.grade == Grade::held; })) {
    draft.tries_runner = launch_on_trial(draft, slot);
  } else {
    complete(draft, slot);
  }
  return false;
}

}  // namespace berth::plan
