// Idle room leaves burst nodes, and nodes that could go but for it. No autoscaler does that for it in time: Cluster
// Autoscaler cannot move a pinned pod, and each renewal restarts Karpenter's clock.

#include <algorithm>
#include <ranges>

#include "plan/sharing/turf.hpp"
#include "plan/slot/rules.hpp"
#include "plan/steps/standing.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Resources;
using model::Role;

/// Hands out free room on better nodes, once each.
class Destinations {
 public:
  explicit Destinations(const Draft& draft) : draft_(draft) {}

  /// Empty if there is none.
  Name take(const model::Pod& pod) {
    const model::Node* from = draft_.node(pod.node);
    if (from == nullptr || stuck_.contains({pod.node, pod.role})) return {};
    const model::Node* best = draft_.is_overflow(pod.node, pod.role) ? first_fixed(pod.role) : nullptr;
    if (best == nullptr && std::ranges::contains(draft_.plan.memory.needless_nodes, pod.node))
      best = likeliest_to_stay(*from, pod.role);
    if (best == nullptr) {
      stuck_.emplace(pod.node, pod.role);
      return {};
    }
    taken_[best->name] += room_needed(*draft_.shape, pod.role);
    return best->name;
  }

 private:
  [[nodiscard]] auto with_room(Role role) const {
    const auto has_room = [this, need = room_needed(*draft_.shape, role)](const model::Node* node) {
      const Resources free = draft_.ledger.unsought_room(*node);
      const auto taken = taken_.find(node->name);
      return need.fits_in(taken == taken_.end() ? free : free - taken->second) && draft_.could_reserve_on(*node);
    };
    return draft_.open_nodes(role) | std::views::filter(has_room);
  }

  [[nodiscard]] const model::Node* first_fixed(Role role) const {
    for (const model::Node* node : with_room(role)) {
      if (!draft_.is_overflow(node->name, role) && !has_taint(*node, model::unneeded_taint)) return node;
    }
    return nullptr;
  }

  [[nodiscard]] const model::Node* likeliest_to_stay(const model::Node& from, Role role) {
    const NodeStanding own = standing_of(draft_.ledger, from);
    if (!could_go(own)) return nullptr;
    // Other people's pods stay for longer than a job does.
    const auto rank = [&](const NodeStanding& it) {
      return std::tuple(!could_go(it), it.hold == NodeStanding::Hold::lodgers, is_keeper(it, role), it.load);
    };
    const Ledger& ledger = draft_.ledger;
    std::optional<NodeStanding> best;
    for (const model::Node* node : with_room(role)) {
      if (node == &from || (draft_.is_overflow(node->name, role) && !draft_.is_overflow(from.name, role))) continue;
      // Reading a node's pods takes most of the time, and most nodes would lose whatever those are.
      if (best && std::tuple(true, ledger.has_lodgers(node->name), false, load_of(*node, ledger.free_room(*node))) <=
                      rank(*best))
        continue;
      const NodeStanding other = standing_of(ledger, *node);
      if ((!best || rank(other) > rank(*best)) && outlasts(other, own, role)) best = other;
    }
    return best ? best->node : nullptr;
  }

  [[nodiscard]] bool is_keeper(const NodeStanding& node, Role role) {
    if (node.hold != NodeStanding::Hold::idle_room) return false;
    if (!keepers_.contains(role)) keepers_[role] = choose_keepers(draft_, role);
    return keepers_[role].contains(node.node->name);
  }

  [[nodiscard]] bool outlasts(const NodeStanding& one, const NodeStanding& other, Role role) {
    if (one.hold != other.hold || one.hold == NodeStanding::Hold::none) return one.hold > other.hold;
    if (is_keeper(other, role)) return false;
    if (is_keeper(one, role)) return true;
    return one.load != other.load ? one.load > other.load : one.node->name < other.node->name;
  }

  const Draft& draft_;
  NodeUse taken_;
  std::map<Role, std::set<Name>> keepers_;
  std::set<std::pair<Name, Role>> stuck_;
};

void reserve_twin(Draft& draft, const Tracked& old, const Name& node) {
  NewPod twin = draft.new_placeholder(old.slot->id, old.part, draft.shape->id);
  twin.node = node;
  twin.purpose = model::Purpose::move;
  keep_node_quiet(draft, twin);
  draft.has_moves = true;
  // So that it is not renewed meanwhile.
  draft.act(old, Reserve{std::move(twin)});
}

bool can_move(Draft& draft, const SlotView& slot) {
  return std::ranges::all_of(slot.parts, [&](const PartView& part) { return draft.can_write(*part.placeholder); });
}

/// Reserves a twin for each part that is misplaced, as far as there is room.
void move_slot(Draft& draft, const SlotView& slot, Destinations& room) {
  Name node;
  for (const PartView& part : slot.parts) {
    const Tracked& old = *part.placeholder;
    if (!draft.is_misplaced(old) && !slot.is_on_one_node()) continue;
    if (node.empty() || !slot.is_on_one_node()) node = room.take(old.pod);
    if (node.empty()) return;
    reserve_twin(draft, old, node);
  }
}

Duration gathering_spacing(const Draft& draft) {
  return std::max(least_gathering_spacing, gathering_spacing_per_node * count_of(draft.ledger.nodes.all()));
}

/// It is not about to get a job, as far as anybody can tell.
bool has_rested(Draft& draft, const Tracked& pod) {
  const bool is_spare = (pod.is_placeholder() || pod.serving()) && is_idle(pod);
  return is_spare && pod.alive() && pod.at.running &&
         (pod.pod.purpose == model::Purpose::succeed || draft.reached(*pod.at.running + runner_rest));
}

/// An idle runner, and a pod of its slot.
using IdlePod = std::pair<const Tracked*, const Tracked*>;

std::vector<IdlePod> misplaced_idle_pods(Draft& draft) {
  std::vector<IdlePod> idle;
  for (const Tracked* runner : draft.crew.runners) {
    if (!runner->serving() || runner->has_job() || draft.crew.waiting > 0) continue;
    for (const Tracked* pod : runner->slot->pods) {
      if (pod->alive() && draft.is_misplaced(*pod)) idle.emplace_back(runner, pod);
    }
  }
  return idle;
}

}  // namespace

void keep_node_quiet(const Draft& draft, NewPod& pod) {
  const model::Node* node = draft.node(pod.node);
  if (node == nullptr || !is_karpenters(*node) || pod.lifetime == 0s) return;
  const Duration period = draft.spec.reserve.pending_timeout * quiet_timeouts;
  const Duration offset(std::hash<std::string_view>()(pod.node.text()) % static_cast<std::size_t>(period.count()));
  const Duration soonest = pod.lifetime * 3 / 4;
  const Duration past = (draft.world.wall_time.time_since_epoch() + soonest + offset) % period;
  pod.lifetime = std::chrono::ceil<std::chrono::seconds>((soonest + period - past) * 4 / 3);
}

void find_needless_nodes(Draft& draft) {
  Memory& memory = draft.plan.memory;
  if (draft.now < memory.next_gathering_at || draft.shape == nullptr) return;
  memory.next_gathering_at = draft.now + gathering_spacing(draft);
  memory.needless_nodes.clear();
  // While some pool waits, free room is not to be had for long.
  if (draft.crew.waiting > 0 || draft.state.grant.portion) return;
  Destinations room(draft);
  for (const Tracked& pod : draft.pods()) {
    if (std::ranges::contains(memory.needless_nodes, pod.pod.node) || !has_rested(draft, pod)) continue;
    memory.needless_nodes.push_back(pod.pod.node);
    if (room.take(pod.pod).empty()) memory.needless_nodes.pop_back();
  }
}

bool is_about_to_move(Draft& draft, const SlotView& slot) {
  const auto part =
      std::ranges::find_if(slot.parts, [&](const PartView& each) { return draft.is_misplaced(*each.placeholder); });
  if (part == slot.parts.end()) return false;
  const Tracked& old = *part->placeholder;
  if (part->part->next != nullptr) return true;
  return !draft.is_backing_off_moves() && old.at.running && !draft.reached(*old.at.running + runner_rest) &&
         !Destinations(draft).take(old.pod).empty();
}

void move_idle_room(Draft& draft) {
  const Crew& crew = draft.crew;
  Memory& memory = draft.plan.memory;
  // Nothing tells of a node's last job ending, if that was another pool's.
  if (draft.stock.secured + count_of(crew.runners) > 0)
    draft.reached(memory.next_gathering_at + 2 * gathering_spacing(draft));
  std::vector<const SlotView*> slots;
  int wanted = draft.target.wanted();
  // Room that stays only for a poll is not moved, and the next runner would start in it.
  bool has_leftover = false;
  for (const SlotView& slot : draft.slots) {
    if (slot.runner != nullptr || slot.is_outgoing || !(slot.is<Secured>() || slot.is<Swapping>())) continue;
    const bool is_wanted = wanted-- > 0;
    has_leftover |= !is_wanted && slot.is_misplaced;
    if (is_wanted && slot.is_misplaced && slot.is<Secured>() && can_move(draft, slot)) slots.push_back(&slot);
  }
  const auto idle = has_leftover ? std::vector<IdlePod>() : misplaced_idle_pods(draft);
  if ((slots.empty() && idle.empty()) || draft.has_moves || draft.shape == nullptr) return;
  if (!draft.reached(memory.next_look_at)) return;
  memory.next_look_at = draft.now + look_spacing;
  draft.reached(memory.next_look_at);

  Destinations room(draft);
  const Resources charge = quota_commitment(draft.state, *draft.shape, Role::runner_placeholder, true);
  for (const SlotView* slot : slots) {
    if (would_take_headroom(draft.quotas, charge) || charge_quotas(draft.quotas, charge)) return;
    move_slot(draft, *slot, room);
  }
  // Spare slots go first, so that the next runner has a better one to start in. Then one runner goes at a time.
  for (const auto& [runner, pod] : idle) {
    if (draft.has_moves || !draft.reached(runner->at.created + runner_rest) || !draft.can_write(*runner) ||
        room.take(pod->pod).empty())
      continue;
    draft.act(*runner, retirement(*runner, {Fate::Kind::on_needless_node}));
    return;
  }
}

}  // namespace berth::plan
