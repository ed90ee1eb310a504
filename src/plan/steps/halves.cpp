// The scheduler places a slot's parts one by one, so it may give each of several slots only some.

#include <algorithm>
#include <ranges>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using Layout = model::SlotShape::Layout;

/// Whether another slot's placeholder would be better than what the part has.
bool is_lacking(Draft& draft, const SlotView& slot, std::size_t index) {
  const auto& [part, grade, placeholder] = slot.parts[index];
  // Its pod is being pinned, and could not follow.
  if (part->guest != nullptr && part->guest->writes.stage == Writes::Stage::ungating) return false;
  if (placeholder == nullptr) return part->tenant == nullptr && part->next == nullptr && grade == Grade::wanting;
  if (placeholder->pod.scout || (part->tenant != nullptr && part->next != nullptr)) return false;
  if (slot.runner == nullptr)
    return grade == Grade::squatting ||
           (grade == Grade::wanting && placeholder->seeks_room() && placeholder->at.turned_down);
  const model::Node* node = draft.node(placeholder->pod.node);
  return grade > Grade::vacant || (!slot.is_on_one_node() && node != nullptr && is_draining(*node));
}

/// The node that all of the slot's parts must be on, if there is one.
Name node_of(const SlotView& slot) {
  if (!slot.is_on_one_node()) return {};
  if (slot.runner != nullptr) return slot.runner->place();
  const auto held = std::ranges::find_if(slot.parts, &PartView::has_room);
  return held != slot.parts.end() ? held->part->node() : Name();
}

/// It has the room that was cleared for its pool. Its own slot is one too many, and would go before it ran.
bool has_landed_beacon(const PartView& part) {
  const Tracked* pod = part.placeholder;
  return part.grade <= Grade::bound && pod != nullptr && pod->pod.purpose == model::Purpose::beacon && !pod->pod.scout;
}

bool is_better(const PartView& gift, const SlotView& needy, std::size_t index) {
  if (needy.runner == nullptr && has_landed_beacon(gift)) return true;
  // A squatter may yet be left its room.
  return gift.grade == Grade::held && (needy.runner != nullptr || needy.parts[index].grade != Grade::squatting);
}

/// Gives the part the first that suits it of the donor's. Its own may yet come good, and goes to the donor.
bool take_part(Draft& draft, const SlotView& needy, std::size_t index, const SlotView& donor) {
  const Tracked* own = needy.parts[index].placeholder;
  for (const PartView& part : donor.parts) {
    const Tracked* gift = part.placeholder;
    if (gift == nullptr || !is_better(part, needy, index) || gift->pod.role != role_for(index) ||
        part.part->next != nullptr)
      continue;
    if (!side_of(*needy.shape, gift->pod.role).requests.fits_in(gift->pod.requests) ||
        (needy.is_on_one_node() && gift->pod.node != node_of(needy)) || !draft.can_write(*gift))
      continue;
    const auto assign = [&](const Tracked& pod, const SlotView& slot, std::size_t to) {
      Mark mark = mark_of(pod);
      mark.slot = slot.slot->id;
      mark.for_steps = to == Slot::for_steps;
      draft.act(pod, std::move(mark));
    };
    if (own != nullptr && (own->seeks_room() || !own->pod.node.empty()) && donor.shape == needy.shape) {
      assign(*own, donor, gift->part);
    } else if (own != nullptr) {
      draft.release(*own, Why::unusable);
    }
    assign(*gift, needy, index);
    return true;
  }
  return false;
}

/// A job may take from any of the donors, and a Pending slot only from one that is behind it.
bool serve(Draft& draft, const SlotView& needy, std::size_t index, const List<const SlotView*>& donors) {
  const Tracked* own = needy.parts[index].placeholder;
  // Its own successor may have been bound unseen, until the cache shows that it has gone.
  const auto may_be_bound = [&](const Tracked* pod) {
    return pod->part == index && pod->is_placeholder() && pod->is_successor() && pod->pod.node.empty() &&
           !pod->pod.gated;
  };
  if (!is_lacking(draft, needy, index) || std::ranges::any_of(needy.slot->pods, may_be_bound) ||
      (own != nullptr && !draft.can_write(*own)))
    return false;
  for (const SlotView* donor : donors) {
    const bool is_behind = donor > &needy && donor->is<Pending>() && donor->shape == needy.shape;
    if ((needy.runner != nullptr || is_behind) && take_part(draft, needy, index, *donor)) return true;
  }
  // Every job needs its workflow pod, and only some then need a step's.
  return needy.runner != nullptr && index == Slot::for_workflow && !needy.parts[index].has_room() &&
         take_part(draft, needy, index, needy);
}

bool is_refused(Draft& draft, const PartView& part) {
  const Tracked* pod = part.placeholder;
  return pod != nullptr && pod->seeks_room() && pod->pod.lacks_room() &&
         draft.reached(*pod->at.turned_down + hand_over_time);
}

/// Gives up as few of the halves as makes room on their node. False if all of them would not.
bool trade_on(Draft& draft, const model::Node& node, const std::vector<const Tracked*>& halves,
              const Tracked& refused) {
  const model::Resources need = with_pod_slot(refused.pod.requests);
  model::Resources room = draft.ledger.free_room(node);
  std::size_t count = 0;
  for (; count < halves.size() && !need.fits_in(room); ++count) room += halves[count]->footprint.amount;
  if (count == 0 || !need.fits_in(room)) return false;

  NewPod pod = draft.new_placeholder(refused.slot->id, refused.part, draft.shape->id);
  pod.node = node.name;
  const Swap::Order order = guarded_order(draft.quotas, quota_charge(draft.state, pod), true);
  Swap action{.predecessors = {draft.remove(refused, Why::renewed)}, .successors = {std::move(pod)}, .order = order};
  for (const Tracked* half : halves | std::views::take(count))
    action.predecessors.push_back(draft.remove(*half, Why::gave_way));
  --draft.placeholder_launches;
  draft.plan.memory.next_refill_at = draft.now + scheduler_turn;
  draft.plan.actions.emplace_back(std::move(action));
  return true;
}

}  // namespace

bool regroup(Draft& draft) {
  const auto is_spare = [](const SlotView& slot) { return slot.is<Pending>() || slot.is<Secured>(); };
  const auto has_room = [](const PartView& part) { return part.grade == Grade::held || has_landed_beacon(part); };
  // Worst first.
  List<const SlotView*> donors(draft.scratch());
  for (const SlotView& slot : draft.slots | std::views::reverse) {
    if (slot.parts.size() > 1 && is_spare(slot) && std::ranges::any_of(slot.parts, has_room)) donors.push_back(&slot);
  }
  // One at a time, since each changes who is behind whom.
  for (const bool for_job : {true, false}) {
    for (const SlotView& needy : draft.slots) {
      const bool may_ask =
          for_job ? needy.runner != nullptr && !needy.is<Lost>() : needy.is<Pending>() && !donors.empty();
      for (std::size_t index = for_job ? 1 : 0; may_ask && index < needy.parts.size(); ++index) {
        if (needy.shape != nullptr && serve(draft, needy, index, donors)) return true;
      }
    }
  }
  return false;
}

/// Where a pool's two kinds of pod share nodes, placeholders of one kind can fill them, and no slot is ever complete.
void trade_halves(Draft& draft) {
  if (draft.shape == nullptr || draft.shape->layout != Layout::two_nodes) return;
  if (draft.stock.pending < 2 || draft.placeholder_launches <= 0) return;
  auto pending =
      draft.slots | std::views::filter([](const SlotView& slot) { return slot.is<Pending>() && !slot.is_outgoing; });
  const SlotView& first = pending.front();
  const auto lacking = std::ranges::find_if(first.parts, [&](const PartView& part) { return is_refused(draft, part); });
  if (lacking == first.parts.end() || !draft.can_write(*lacking->placeholder)) return;
  const Tracked& refused = *lacking->placeholder;

  std::map<Name, std::vector<const Tracked*>> halves;
  for (const SlotView& slot : pending | std::views::drop(1)) {
    for (const auto& [part, grade, half] : slot.parts) {
      if (grade == Grade::held && half->pod.role != refused.pod.role && draft.can_write(*half))
        halves[half->pod.node].push_back(half);
    }
  }
  for (const auto& [node, there] : halves) {
    if (draft.is_open(node, draft.shape, refused.pod.role) && trade_on(draft, *draft.node(node), there, refused))
      return;
  }
}

}  // namespace berth::plan
