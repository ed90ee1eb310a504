// Where a pool's two kinds of pod share nodes, placeholders of one kind can fill them, and no slot is ever complete.

#include <algorithm>
#include <ranges>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;

/// Room that comes free by itself usually does so at once.
constexpr Duration trade_patience = 2s;

bool is_refused(Draft& draft, const Placeholder& part) {
  const Tracked& tracked = *part.tracked;
  return tracked.seeks_room() && tracked.pod.lacks_room() &&
         draft.reached(*tracked.unschedulable_since + trade_patience);
}

/// Gives up as few of the halves as makes room on their node. False if all that may go would not.
bool trade_on(Draft& draft, const model::Node& node, const std::vector<const Tracked*>& halves, int may_go,
              const Tracked& refused) {
  const model::Resources need = with_pod_slot(refused.pod.requests);
  model::Resources room = draft.world.free_room(node);
  int count = 0;
  for (; count < std::min(may_go, count_of(halves)) && !need.fits_in(room); ++count)
    room += with_pod_slot(halves[count]->pod.requests);
  if (count == 0 || !need.fits_in(room)) return false;

  Launch launch{.first_remove = {draft.remove(refused, Why::renewed)},
                .pods = {draft.new_pod(refused.pod.role, draft.shape->id)}};
  for (const Tracked* half : halves | std::views::take(count))
    launch.first_remove.push_back(draft.remove(*half, Why::gave_way));
  launch.pods.front().node = node.name;
  --draft.placeholder_launches;
  draft.plan.actions.emplace_back(std::move(launch));
  return true;
}

}  // namespace

void trade_halves(Draft& draft, const Stock& stock) {
  if (draft.shape == nullptr || draft.shape->layout != model::SlotShape::Layout::two_nodes) return;
  if (stock.partial.size() < 2 || draft.placeholder_launches <= 0) return;
  const auto parts = stock.partial | std::views::transform(&Slot::parts) | std::views::join;
  const auto first =
      std::ranges::find_if(stock.partial.front().parts, [&](const auto& part) { return is_refused(draft, part); });
  if (first == stock.partial.front().parts.end() || !draft.can_write(*first->tracked)) return;
  const Tracked& refused = *first->tracked;

  std::map<Name, std::vector<const Tracked*>> halves;
  int count = 0;
  for (const Placeholder& part : parts) {
    const Tracked& half = *part.tracked;
    // One trade at a time.
    if (half.pod.role == refused.pod.role && !half.seeks_room() && half.pod.node.empty()) return;
    if (half.pod.role == refused.pod.role || part.standing != Standing::secured || !draft.can_write(half)) continue;
    halves[half.pod.node].push_back(&half);
    ++count;
  }
  const int kept = refused.pod.role == Role::runner_placeholder ? draft.shape->workflow_pods : 1;
  for (const auto& [node, there] : halves) {
    if (draft.is_open(node, draft.shape, refused.pod.role) &&
        trade_on(draft, *draft.node(node), there, count - kept, refused))
      return;
  }
}

}  // namespace berth::plan
