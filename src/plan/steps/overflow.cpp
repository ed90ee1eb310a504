// When a Pending placeholder may buy a node, and which. Karpenter and Cluster Autoscaler share no way to be told, so
// the placeholder says it by the nodes that it can use. With burst, any other node that they bought would count as
// fixed.

#include <algorithm>
#include <ranges>

#include "plan/sharing/turf.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;

/// The most nodes that a held placeholder names.
constexpr std::size_t max_named_nodes = 64;
constexpr int most_slots_on_node = 1000;

Hosts find_hosts(const Draft& draft, Role role) {
  const model::Resources need = room_needed(*draft.shape, role);
  Hosts hosts;
  std::vector<std::string> full;
  for (const model::Node* node : draft.open_nodes(role)) {
    const auto host = node->labels.find(model::label::hostname);
    if (host == node->labels.end() || !draft.could_reserve_on(*node)) continue;
    const int slots = need.copies_in(draft.ledger.unsought_room(*node), most_slots_on_node);
    if (slots == 0 && full.size() < max_named_nodes) full.push_back(host->second);
    if (slots == 0) continue;
    hosts.names.push_back(host->second);
    hosts.slots += slots;
    hosts.fixed_slots += draft.placement(role).is_burst_node(*node) ? 0 : slots;
    if (hosts.names.size() == max_named_nodes) break;
  }
  hosts.with_room = hosts.names.size();
  hosts.has_fixed_room = hosts.fixed_slots > 0;
  hosts.names.append_range(full | std::views::take(max_named_nodes - hosts.with_room));
  for (const Tracked& other : draft.pods()) {
    if (!other.pod.held || !other.seeks_room() || other.pod.role != role || other.at.turned_down) continue;
    --hosts.slots;
    --hosts.fixed_slots;
  }
  return hosts;
}

Hosts& hosts_for(Draft& draft, Role role) {
  const auto known = draft.hosts.find(role);
  return known != draft.hosts.end() ? known->second : draft.hosts[role] = find_hosts(draft, role);
}

bool trusts_fixed_room(const Draft& draft) {
  return draft.now >= draft.plan.memory.fixed_room_doubted_until;
}

/// `free` is how many more may be replaced for room that they miss.
bool should_be_replaced(Draft& draft, const Tracked& placeholder, int& free) {
  const Role role = placeholder.pod.role;
  const model::PlacementSpec& placement = draft.placement(role);
  const Hosts& hosts = hosts_for(draft, role);
  if (placeholder.pod.burst_only) return !placement.overflows() || (trusts_fixed_room(draft) && free-- > 0);
  if (!placement.holds_overflow()) return true;
  const auto is_named = [&](const std::string& host) { return std::ranges::contains(placeholder.held_to, host); };
  const bool misses_room = !std::ranges::all_of(hosts.names | std::views::take(hosts.with_room), is_named);
  if (misses_room && free-- > 0) return true;
  if (!draft.reached(placeholder.waiting_since() + placement.scale_up_delay) || !placeholder.at.turned_down)
    return false;
  if (!placement.overflows() || !hosts.has_fixed_room || misses_room) return true;
  if (!draft.reached(*placeholder.at.turned_down + hand_over_time)) return false;
  // Something that the ledger does not know of keeps it out of that room.
  draft.plan.memory.fixed_room_doubted_until = draft.now + move_back_off;
  return true;
}

}  // namespace

void hold_overflow(Draft& draft, NewPod& pod) {
  const model::PlacementSpec& placement = draft.placement(pod.role);
  if (!placement.holds_overflow() || !pod.node.empty() || !pod.runner.empty() || draft.shape == nullptr) return;
  auto& waits = draft.plan.memory.unserved_waits;
  if (const auto oldest = waits.lower_bound({pod.role, Time::min()});
      oldest != waits.end() && oldest->first == pod.role)
    pod.waited = draft.now - waits.extract(oldest).value().second;
  const bool is_delayed = pod.waited < placement.scale_up_delay;
  if (!is_delayed && !placement.overflows()) return;
  Hosts& hosts = hosts_for(draft, pod.role);
  if (is_delayed || (hosts.fixed_slots-- > 0 && trusts_fixed_room(draft))) {
    pod.held_to = hosts.names;
  } else {
    pod.burst_only = {draft.state.settings.spec, &*placement.burst};
  }
}

void review_overflow(Draft& draft) {
  std::map<std::pair<Role, bool>, int> free;
  for (const Tracked& tracked : draft.pods()) {
    if (!tracked.is_held_back() || !tracked.alive() || draft.shape == nullptr) continue;
    const Hosts& hosts = hosts_for(draft, tracked.pod.role);
    const bool burst_only = tracked.pod.burst_only;
    int& slots =
        free.try_emplace({tracked.pod.role, burst_only}, burst_only ? hosts.fixed_slots : hosts.slots).first->second;
    if (should_be_replaced(draft, tracked, slots)) draft.release(tracked, Why::renewed);
    // A node that it cannot use may have room later.
    if (burst_only || hosts.names.size() > tracked.held_to.size() || hosts.names.size() == max_named_nodes)
      draft.reached(draft.now + look_spacing);
  }
}

}  // namespace berth::plan
