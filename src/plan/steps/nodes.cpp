// The nodes that a pool keeps off, although the scheduler would use them.

#include <algorithm>

#include "plan/sharing/turf.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;

void note_starts_and_failures(Draft& draft) {
  Suspects& suspects = draft.plan.memory.suspects;
  for (const Tracked& pod : draft.pods()) {
    const History& at = pod.at;
    if (!pod.alive() || !at.bound || at.node_lost || (!pod.is_placeholder() && pod.pod.role != Role::runner)) continue;
    const bool is_stuck = !at.running && at.troubled && pod.pod.trouble.kind == model::Trouble::Kind::other;
    if (is_stuck && draft.reached(*at.troubled + suspicion_patience))
      suspects.note_failure(pod.pod.node, pod.pod.role, at.created, pod.pod.trouble.words, draft.now);
    const auto own = suspects.nodes.find(pod.pod.node);
    const bool is_on_trial = own != suspects.nodes.end() && pod.pod.role == Role::runner && at.created > own->second.at;
    if (is_on_trial && at.running && draft.reached(*at.running + trial_time)) suspects.nodes.erase(own);
  }
}

/// Whether a whole job would fit on the nodes that are not suspected. They need not have room now.
bool has_other_nodes(const Draft& draft) {
  const model::SlotShape& shape = *draft.shape;
  const int others = shape.layout == model::SlotShape::Layout::two_nodes ? shape.workflow_pods : 0;
  std::map<const model::Node*, model::Resources> taken;
  const auto place = [&](Role role) {
    const model::Resources need = room_needed(shape, role);
    const auto nodes = draft.open_nodes(role);
    const auto host = std::ranges::find_if(nodes, [&](const model::Node* node) {
      return !draft.plan.memory.suspects.nodes.contains(node->name) && suits_whole_job(*node, shape) &&
             (taken[node] + need).fits_in(node->allocatable);
    });
    if (host != nodes.end()) taken[*host] += need;
    return host != nodes.end();
  };
  return std::ranges::all_of(std::views::repeat(Role::workflow, others), place) && place(Role::runner);
}

/// The scheduler keeps placeholders beside the pods that use the claim, but not while a swap has left none there.
void find_home(Draft& draft) {
  const auto rank = [](const Tracked& pod) {
    return std::tuple(pod.is_placeholder(), !pod.is_successor(), pod.at.created, pod.name());
  };
  const Tracked* first = nullptr;
  for (const auto& [name, pod] : draft.state.pods) {
    const bool counts = pod.alive() && !pod.at.node_lost && pod.part == Slot::for_runner && !pod.place().empty();
    if (counts && pod.pod.shape == draft.shape->id && (first == nullptr || rank(pod) < rank(*first))) first = &pod;
  }
  if (first != nullptr) draft.home = first->place();
}

}  // namespace

void judge_nodes(Draft& draft) {
  if (draft.shape == nullptr) return;
  if (draft.shape->sharing == model::SlotShape::Sharing::one_node) find_home(draft);
  note_starts_and_failures(draft);
  Suspects& suspects = draft.plan.memory.suspects;
  if (suspects.nodes.empty()) return;
  // One that the pool has had no use for since gets a fresh start.
  std::erase_if(suspects.nodes, [&](const auto& entry) {
    return draft.node(entry.first) == nullptr || draft.reached(entry.second.retry_at + longest_node_pause);
  });
  const auto is_guess = [](const auto& entry) { return !entry.second.is_proven; };
  const bool has_choice = has_other_nodes(draft);
  if (std::ranges::count_if(suspects.nodes, is_guess) > (has_choice ? Suspects::most_guesses : 0))
    suspects.blame_template(draft.now);
  if (has_choice || has_other_nodes(draft)) draft.plan.shunned.assign_range(suspects.nodes | std::views::keys);
}

}  // namespace berth::plan
