// Overflow: how long a Pending placeholder waits before it may buy a node, and the way back from burst nodes.

#include <algorithm>
#include <ranges>

#include "plan/sharing/turf.hpp"
#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Resources;
using model::Role;

/// The most nodes that a held placeholder names.
constexpr std::size_t max_named_nodes = 64;

/// Whether the node could take the pod, or in the one-node layout its whole job.
bool is_open(const Draft& draft, const model::Node& node, Role role) {
  return !draft.shuns(node.name) && (draft.home.empty() || node.name == draft.home) &&
         is_open_to(node, *draft.shape, role);
}

std::span<const model::Node* const> candidates_for(const Draft& draft, Role role) {
  return draft.ledger.nodes.candidates_for(side_of(*draft.shape, role));
}

/// The host names that a held placeholder is kept to.
struct Hosts {
  /// Those with room come first.
  std::vector<std::string> names;
  std::size_t with_room = 0;
};

Hosts existing_hosts(Draft& draft, Role role) {
  const Resources need = room_needed(*draft.shape, role);
  Hosts hosts;
  std::vector<std::string> full;
  for (const model::Node* node : candidates_for(draft, role)) {
    const auto host = node->labels.find(model::label::hostname);
    if (host == node->labels.end() || !is_open(draft, *node, role)) continue;
    (need.fits_in(draft.ledger.free_room(*node)) ? hosts.names : full).push_back(host->second);
  }
  hosts.with_room = std::min(hosts.names.size(), max_named_nodes);
  hosts.names.append_range(full);
  if (hosts.names.size() > max_named_nodes) draft.reached(draft.now + look_spacing);
  hosts.names.resize(std::min(hosts.names.size(), max_named_nodes));
  return hosts;
}

/// Hands out the free room of fixed nodes, once each.
class FixedRoom {
 public:
  explicit FixedRoom(const Draft& draft) : draft_(draft) {}

  Name take(Role role) {
    const Resources need = room_needed(*draft_.shape, role);
    for (const model::Node* node : candidates_for(draft_, role)) {
      const Resources free = draft_.ledger.free_room(*node);
      if (!need.fits_in(free) || draft_.placement(role).is_burst_node(*node) || !is_open(draft_, *node, role)) continue;
      if (!need.fits_in(free - taken_[node->name])) continue;
      taken_[node->name] += need;
      return node->name;
    }
    return {};
  }

 private:
  const Draft& draft_;
  NodeUse taken_;
};

void reserve_twin(Draft& draft, const Tracked& old, const Name& node) {
  NewPod twin = draft.new_placeholder(old.slot->id, old.part, draft.shape->id);
  twin.node = node;
  twin.purpose = model::Purpose::move;
  draft.has_moves = true;
  // So that it is not renewed meanwhile.
  draft.act(old, Reserve{std::move(twin)});
}

bool can_move(Draft& draft, const SlotView& slot) {
  return std::ranges::all_of(slot.parts, [&](const PartView& part) { return draft.can_write(*part.placeholder); });
}

/// Reserves a twin on a fixed node for each part that is on a burst node. False if there is no room for one.
bool move_slot(Draft& draft, const SlotView& slot, FixedRoom& room) {
  Name node;
  for (const PartView& part : slot.parts) {
    const Tracked& old = *part.placeholder;
    if (!draft.has_overflowed(old) && !slot.is_on_one_node()) continue;
    if (node.empty() || !slot.is_on_one_node()) node = room.take(old.pod.role);
    if (node.empty()) return false;
    reserve_twin(draft, old, node);
  }
  return true;
}

/// The larger of its shares of CPU and memory, as Cluster Autoscaler has it.
double load_of(const model::Node& node, const Resources& free) {
  double load = 0;
  for (const std::string_view name : {"cpu", "memory"}) {
    if (node.allocatable[name] > 0)
      load = std::max(load, 1 - static_cast<double>(free[name]) / static_cast<double>(node.allocatable[name]));
  }
  return load;
}

/// Null unless the pod's own node is less than half full, and another that has room is at least as full.
const model::Node* fullest_node_for(const Draft& draft, const model::Pod& pod) {
  const model::Node* own = draft.node(pod.node);
  if (own == nullptr) return nullptr;
  double most = load_of(*own, draft.ledger.free_room(*own));
  if (most >= 0.5) return nullptr;
  const Resources need = room_needed(*draft.shape, pod.role);
  const model::Node* best = nullptr;
  for (const model::Node* node : candidates_for(draft, pod.role)) {
    const Resources free = draft.ledger.free_room(*node);
    if (node == own || !need.fits_in(free) || load_of(*node, free) < most) continue;
    if (draft.is_overflow(node->name, pod.role) || !is_open(draft, *node, pod.role)) continue;
    best = node;
    most = load_of(*node, free);
  }
  return best;
}

}  // namespace

void delay_overflow(Draft& draft, NewPod& pod) {
  const model::PlacementSpec& placement = draft.placement(pod.role);
  if (placement.scale_up_delay == 0s || !pod.node.empty() || !pod.runner.empty() || draft.shape == nullptr) return;
  auto& waits = draft.plan.memory.unserved_waits;
  if (const auto oldest = waits.lower_bound({pod.role, Time::min()});
      oldest != waits.end() && oldest->first == pod.role)
    pod.waited = draft.now - waits.extract(oldest).value().second;
  if (pod.waited >= placement.scale_up_delay) return;
  if (placement.holds_overflow()) {
    pod.held_to = existing_hosts(draft, pod.role).names;
  } else {
    pod.scale_up_delay = std::chrono::ceil<std::chrono::seconds>(placement.scale_up_delay - pod.waited);
  }
}

void review_held(Draft& draft) {
  std::map<Role, Hosts> hosts;
  for (const Tracked& tracked : draft.pods()) {
    const model::Pod& pod = tracked.pod;
    if (!pod.held || !pod.node.empty() || !tracked.alive() || draft.shape == nullptr) continue;
    if (!hosts.contains(pod.role)) hosts[pod.role] = existing_hosts(draft, pod.role);
    const bool misses_room =
        !std::ranges::all_of(hosts[pod.role].names | std::views::take(hosts[pod.role].with_room),
                             [&](const std::string& host) { return std::ranges::contains(tracked.held_to, host); });
    const model::PlacementSpec& placement = draft.placement(pod.role);
    if (misses_room || !placement.holds_overflow() || draft.reached(tracked.waiting_since() + placement.scale_up_delay))
      draft.release(tracked, Why::renewed);
    // A node that arrived full is not named, and may have room later.
    if (hosts[pod.role].names.size() > tracked.held_to.size()) draft.reached(draft.now + look_spacing);
  }
}

bool gather(Draft& draft, SlotView& slot) {
  for (const PartView& part : slot.parts) {
    const Tracked& old = *part.placeholder;
    // A twin that is turned down must leave time for a renewal.
    const bool may_move = !draft.has_moves && !slot.is_outgoing && old.pod.lifetime >= move_back_off &&
                          draft.now >= draft.plan.memory.next_look_at;
    const model::Node* node =
        may_move && is_due(draft, old) && can_move(draft, slot) ? fullest_node_for(draft, old.pod) : nullptr;
    if (node == nullptr ||
        charge_quotas(draft.quotas, quota_commitment(draft.state, *draft.shape, Role::runner_placeholder, true)))
      continue;
    for (const PartView& moved : slot.parts) {
      if (&moved == &part || slot.is_on_one_node()) reserve_twin(draft, *moved.placeholder, node->name);
    }
  }
  return false;
}

bool is_about_to_move(Draft& draft, const SlotView& slot) {
  const auto part =
      std::ranges::find_if(slot.parts, [&](const PartView& each) { return draft.has_overflowed(*each.placeholder); });
  if (part == slot.parts.end()) return false;
  const Tracked& old = *part->placeholder;
  const bool is_backing_off = draft.plan.memory.next_look_at > draft.now + look_spacing;
  if (is_backing_off || !old.at.running || draft.reached(*old.at.running + runner_rest)) return false;
  return part->part->next != nullptr || !FixedRoom(draft).take(old.pod.role).empty();
}

void return_to_fixed_nodes(Draft& draft) {
  std::vector<const SlotView*> slots;
  int wanted = draft.target.wanted();
  for (const SlotView& slot : draft.slots) {
    if (slot.is<Secured>() && !slot.is_outgoing && wanted-- > 0 && slot.has_overflowed && can_move(draft, slot))
      slots.push_back(&slot);
  }
  const Crew& crew = draft.crew;
  const auto idle = std::ranges::find_if(crew.runners, [&](const Tracked* runner) {
    return runner->serving() && !runner->has_job() && crew.waiting == 0 && draft.has_overflowed(*runner);
  });
  if ((slots.empty() && idle == crew.runners.end()) || draft.has_moves || draft.shape == nullptr) return;
  Time& next_look = draft.plan.memory.next_look_at;
  if (!draft.reached(next_look)) return;
  next_look = draft.now + look_spacing;
  draft.reached(next_look);

  FixedRoom room(draft);
  const Resources charge = quota_commitment(draft.state, *draft.shape, Role::runner_placeholder, true);
  for (const SlotView* slot : slots) {
    if (charge_quotas(draft.quotas, charge) || !move_slot(draft, *slot, room)) return;
  }
  if (idle == crew.runners.end()) return;
  const Tracked& runner = **idle;
  if (draft.reached(runner.at.created + runner_rest) && draft.can_write(runner) && !room.take(Role::runner).empty())
    draft.act(runner, Retire{.runner = runner.ref(), .reason = Reason::moved, .cause = "was idle on a burst node"});
}

}  // namespace berth::plan
