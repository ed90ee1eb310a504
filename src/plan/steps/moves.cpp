// Idle room leaves burst nodes, and nodes that could go but for it. No autoscaler does that for it in time: Cluster
// Autoscaler cannot move a pinned pod, and each renewal restarts Karpenter's clock.

#include <algorithm>
#include <ranges>

#include "plan/sharing/turf.hpp"
#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Resources;
using model::Role;

/// How likely a node is to stay.
struct Standing {
  enum class Hold { none, idle_room, lodgers, job };

  Hold hold = Hold::none;
  double load = 0;
  Resources free;
  /// Of a node without a job.
  Resources idle_room;
  const model::Node* node = nullptr;
};

bool is_idle(const Tracked& pod) {
  const bool is_unclaimed = pod.is_placeholder() && pod.pod.runner.empty();
  return is_unclaimed || !pod.alive() ||
         ((pod.is_placeholder() || pod.serving()) && !pod.has_job() && pod.pod.protection != model::Protection::full);
}

/// The larger of its shares of CPU and memory, as Cluster Autoscaler has it.
double load_of(const model::Node& node, const Resources& free) {
  const auto share = [](model::Milli left, model::Milli all) {
    return all > 0 ? 1 - (static_cast<double>(left) / static_cast<double>(all)) : 0;
  };
  return std::max({0.0, share(free.cpu(), node.allocatable.cpu()), share(free.memory(), node.allocatable.memory())});
}

Standing standing_of(const Ledger& ledger, const model::Node& node) {
  using enum Standing::Hold;
  Standing standing{.free = ledger.free_room(node), .node = &node};
  standing.load = load_of(node, standing.free);
  if (ledger.has_lodgers(node.name)) standing.hold = lodgers;
  for (const auto& [book, pod] : ledger.residents(node.name)) {
    if (pod->footprint.kind != Footprint::Kind::taken) continue;
    standing.hold = std::max(standing.hold, is_idle(*pod) ? idle_room : job);
    if (standing.hold == job) return standing;
    standing.idle_room += pod->footprint.amount;
  }
  if (has_taint(node, model::unneeded_taint)) standing.hold = none;
  return standing;
}

/// Below Cluster Autoscaler's threshold, other people's pods may be moved too.
bool could_go(const Standing& node) {
  return node.hold < Standing::Hold::lodgers || (node.hold == Standing::Hold::lodgers && node.load < 0.5);
}

/// Each node has one rank, and moves keep the order, so that room never goes round in a circle. Of idle nodes the
/// smallest that could hold all idle room stays, or else the largest.
bool outlasts(const Standing& one, const Standing& other, const std::function<Resources()>& all_idle_room) {
  if (one.hold != other.hold || one.hold == Standing::Hold::none) return one.hold > other.hold;
  const auto rank = [&](const Standing& it) {
    if (it.hold != Standing::Hold::idle_room) return std::tuple(false, model::Milli(0), it.load);
    const bool holds_all = all_idle_room().fits_in(it.free + it.idle_room);
    const model::Milli size = it.node->allocatable.cpu();
    return std::tuple(holds_all, holds_all ? -size : size, it.load);
  };
  return rank(one) != rank(other) ? rank(one) > rank(other) : one.node->name < other.node->name;
}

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
    const Standing own = standing_of(draft_.ledger, from);
    if (!could_go(own)) return nullptr;
    // Other people's pods stay for longer than a job does.
    const auto rank = [](const Standing& it) {
      return std::tuple(!could_go(it), it.hold == Standing::Hold::lodgers, it.load);
    };
    const std::function all_idle_room = [&] {
      if (!idle_room_.contains(role)) idle_room_[role] = room_on_idle_nodes(role);
      return idle_room_[role];
    };
    const Ledger& ledger = draft_.ledger;
    std::optional<Standing> best;
    for (const model::Node* node : with_room(role)) {
      if (node == &from || (draft_.is_overflow(node->name, role) && !draft_.is_overflow(from.name, role))) continue;
      // Reading a node's pods takes most of the time, and most nodes would lose whatever those are.
      if (best &&
          std::tuple(true, ledger.has_lodgers(node->name), load_of(*node, ledger.free_room(*node))) <= rank(*best))
        continue;
      const Standing other = standing_of(ledger, *node);
      if ((!best || rank(other) > rank(*best)) && outlasts(other, own, all_idle_room)) best = other;
    }
    return best ? best->node : nullptr;
  }

  /// Full nodes count too, or pools of different sizes would disagree on which node stays.
  [[nodiscard]] Resources room_on_idle_nodes(Role role) const {
    const auto is_busy = [](const Ledger::Resident& each) { return !is_idle(*each.tracked); };
    Resources sum;
    for (const model::Node* node : draft_.open_nodes(role)) {
      if (std::ranges::any_of(draft_.ledger.residents(node->name), is_busy)) continue;
      const Standing standing = standing_of(draft_.ledger, *node);
      if (standing.hold == Standing::Hold::idle_room) sum += standing.idle_room;
    }
    return sum;
  }

  const Draft& draft_;
  NodeUse taken_;
  std::map<Role, Resources> idle_room_;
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
