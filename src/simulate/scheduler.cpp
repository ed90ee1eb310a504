#include "simulate/scheduler.hpp"

#include <algorithm>
#include <ranges>

#include "simulate/cluster.hpp"

namespace berth::simulate {
namespace {

using Amounts = std::vector<model::Milli>;

/// The real one stops looking once it has found this many nodes that fit, in a cluster of up to a few hundred.
constexpr std::size_t most_compared = 100;

bool fits(const Mold& mold, const Amounts& free) {
  return std::ranges::all_of(mold.size, [&](const auto& need) { return need.second <= free[need.first]; });
}

void add(Amounts& free, const Mold& mold, int count) {
  for (const auto& [resource, amount] : mold.size) free[resource] += amount * count;
}

/// Nominated pods keep their room from all that do not outrank them.
Amounts room_for(const Pod& pod, const Node& node) {
  Amounts free = node.free;
  for (const Pod* nominee : node.nominees) {
    if (nominee != &pod && nominee->priority.value >= pod.priority.value) add(free, *nominee->mold, -1);
  }
  return free;
}

bool has_room(const Pod& pod, const Node& node) {
  return fits(*pod.mold, node.free) && (node.nominees.empty() || fits(*pod.mold, room_for(pod, node)));
}

bool is_allowed(const Pod& pod, const Node& node) {
  const auto repels = [&](const Pod* other) { return other->api.sentry && other->pool == pod.pool; };
  if (pod.avoids_sentries && std::ranges::any_of(node.pods, repels)) return false;
  if (pod.burst_only) return pod.burst_only->has(node.api);
  if (!pod.api.held) return true;
  const auto host = node.api.labels.find(model::label::hostname);
  return host != node.api.labels.end() && std::ranges::contains(pod.held_to, host->second);
}

bool may_use(const Pod& pod, const Node& node) {
  return (pod.api.pinned_to.empty() || pod.api.pinned_to == node.api.name) &&
         std::ranges::contains(node.seats, pod.mold, &Node::Seat::mold) && is_allowed(pod, node);
}

/// Takes away all that the pod outranks, and puts back what still fits, the most important first. Empty if that does
/// not make room.
std::vector<Pod*> victims_on(const Node& node, const Pod& pod) {
  Amounts free = room_for(pod, node);
  std::vector<Pod*> victims;
  for (Pod* other : node.pods) {
    if (other->priority.value >= pod.priority.value) continue;
    victims.push_back(other);
    add(free, *other->mold, 1);
  }
  if (!fits(*pod.mold, free)) return {};
  std::ranges::stable_sort(victims, {}, [](const Pod* victim) {
    return std::tuple(victim->api.protection == model::Protection::none, -victim->priority.value, victim->bound_at);
  });
  std::erase_if(victims, [&](const Pod* victim) {
    add(free, *victim->mold, -1);
    if (fits(*pod.mold, free)) return true;
    add(free, *victim->mold, 1);
    return false;
  });
  return victims;
}

}  // namespace

Mold* Scheduler::mold(const model::PodShape& shape, const model::PlacementSpec& placement) {
  for (Mold& known : molds_) {
    if (known.shape == shape && known.placement.burst == placement.burst) return &known;
  }
  Mold& made = molds_.emplace_back(Mold{.shape = shape, .placement = placement, .index = molds_.size()});
  for (const auto& [name, amount] : with_pod_slot(shape.requests).entries()) {
    if (amount <= 0) continue;
    if (!std::ranges::contains(resources_, name)) resources_.push_back(name);
    made.size.emplace_back(std::ranges::find(resources_, name) - resources_.begin(), amount);
  }
  for (auto& [name, node] : cluster_->nodes_) review(node);
  return &made;
}

void Scheduler::review(Node& node) {
  const model::Resources allocatable = node.api.allocatable.of_node();
  while (node.free.size() < resources_.size()) node.free.push_back(allocatable[resources_[node.free.size()]]);
  node.per_cpu = 1 / static_cast<double>(std::max<model::Milli>(1, allocatable.cpu()));
  node.per_memory = 1 / static_cast<double>(std::max<model::Milli>(1, allocatable.memory()));
  for (const Node::Seat& seat : std::exchange(node.seats, {})) {
    if (seat.roomy) std::erase_if(seat.mold->roomy, [&](const auto& entry) { return entry.first == &node; });
  }
  for (Mold& each : molds_) {
    if (model::is_open_to(node.api, each.shape)) node.seats.push_back({.mold = &each});
  }
  note_room(node);
  if (auto waiting = nodeless_.extract(node.api.name)) {
    for (const Turn& turn : waiting.mapped()) {
      if (const Pod* pod = cluster_->pod(turn.second)) enqueue(*pod);
    }
  }
  wake(node);
}

void Scheduler::forget(Node& node) {
  if (!node.parked.empty()) nodeless_[node.api.name] = node.parked;
  while (!node.nominees.empty()) nominate(*node.nominees.back(), "");
}

void Scheduler::note_room(Node& node) {
  node.free_cpu = static_cast<double>(node.free[0]) * node.per_cpu;
  node.free_memory = static_cast<double>(node.free[1]) * node.per_memory;
  for (Node::Seat& seat : node.seats) {
    Mold& mold = *seat.mold;
    if (seat.roomy == fits(mold, node.free)) continue;
    seat.roomy = !seat.roomy;
    if (seat.roomy) {
      mold.roomy.emplace_back(&node, mold.placement.overflows() && mold.placement.is_burst_node(node.api));
    } else {
      std::erase_if(mold.roomy, [&](const auto& entry) { return entry.first == &node; });
    }
  }
}

void Scheduler::wake(Node& node) {
  for (const Turn& turn : node.parked) enqueue(*cluster_->pod(turn.second));
  for (const Node::Seat& seat : node.seats) {
    const auto& parked = seat.mold->parked;
    const bool may_help = !parked.empty() && (seat.roomy || -parked.begin()->first > lowest_priority_);
    if (may_help) enqueue(*cluster_->pod(parked.begin()->second));
  }
}

void Scheduler::enqueue(const Pod& pod) {
  queue_.push_back(pod.turn());
  std::ranges::push_heap(queue_, std::greater());
  if (std::exchange(running_, true)) return;
  const Duration delay = setting_->timings.binding + setting_->dice.up_to(setting_->mishaps.scheduling_time);
  setting_->agenda.after(delay, [this] { run(); });
}

void Scheduler::dequeue(Pod& pod) {
  drop_nomination(pod);
  if (pod.api.pinned_to.empty()) {
    auto& parked = pod.mold->parked;
    // Only the first of a mold's parked pods is woken; each then passes the turn on.
    if (parked.erase(pod.turn()) > 0 && !pod.mold->roomy.empty()) {
      if (const auto next = parked.upper_bound(pod.turn()); next != parked.end()) enqueue(*cluster_->pod(next->second));
    }
  } else if (Node* pin = cluster_->node(pod.api.pinned_to)) {
    pin->parked.erase(pod.turn());
  }
}

void Scheduler::drop_nomination(Pod& pod) {
  if (pod.api.nominated_to.empty()) return;
  Node& node = *cluster_->node(std::exchange(pod.api.nominated_to, {}));
  std::erase(node.nominees, &pod);
  wake(node);
}

void Scheduler::nominate(Pod& pod, const Name& node) {
  if (!pod.api.node.empty() || pod.api.terminating) return;
  drop_nomination(pod);
  if (Node* chosen = cluster_->node(node)) {
    pod.api.nominated_to = node;
    chosen->nominees.push_back(&pod);
  }
  cluster_->update(pod);
}

void Scheduler::charge(Pod& pod, Node& node) {
  pod.node = &node;
  node.pods.push_back(&pod);
  add(node.free, *pod.mold, -1);
  note_room(node);
  lowest_priority_ = std::min(lowest_priority_, pod.priority.value);
  dequeue(pod);
}

void Scheduler::refund(Pod& pod) {
  Node& node = *std::exchange(pod.node, nullptr);
  std::erase(node.pods, &pod);
  add(node.free, *pod.mold, 1);
  note_room(node);
  wake(node);
}

void Scheduler::run() {
  while (!queue_.empty()) {
    std::ranges::pop_heap(queue_, std::greater());
    const Turn turn = queue_.back();
    queue_.pop_back();
    Pod* pod = cluster_->pod(turn.second);
    if (pod == nullptr || !pod->api.node.empty() || pod->api.terminating || pod->api.gated || place(*pod)) continue;
    turn_down(*pod);
    if (pod->priority.preempts && pod->priority.value > lowest_priority_) preempt(*pod);
    // What kept this one out may not hold for the next.
    const auto& parked = pod->mold->parked;
    if (const auto next = parked.upper_bound(turn); next != parked.end() && !pod->mold->roomy.empty())
      enqueue(*cluster_->pod(next->second));
  }
  running_ = false;
}

bool Scheduler::place(Pod& pod) {
  const Name& wish = pod.api.pinned_to.empty() ? pod.api.nominated_to : pod.api.pinned_to;
  Node* node = wish.empty() ? nullptr : cluster_->node(wish);
  if (node == nullptr || !may_use(pod, *node) || !has_room(pod, *node))
    node = pod.api.pinned_to.empty() ? best_node(pod) : nullptr;
  if (node != nullptr) cluster_->bind(pod, *node);
  return node != nullptr;
}

Node* Scheduler::best_node(const Pod& pod) {
  const auto& roomy = pod.mold->roomy;
  Node* best = nullptr;
  double best_score = 0;
  std::size_t compared = 0;
  std::size_t at = roomy.size() > most_compared ? (next_start_ += most_compared) % roomy.size() : 0;
  for (std::size_t left = roomy.size(); left > 0 && compared < most_compared; --left) {
    const auto& [node, overflow] = roomy[at];
    at = at + 1 == roomy.size() ? 0 : at + 1;
    if (!is_allowed(pod, *node) || (!node->nominees.empty() && !has_room(pod, *node))) continue;
    ++compared;
    // The preference for fixed nodes outweighs the free shares of CPU and memory.
    const double score = (overflow ? 0 : 4) + node->free_cpu + node->free_memory;
    if (best != nullptr && score <= best_score) continue;
    best = node;
    best_score = score;
  }
  return best;
}

void Scheduler::turn_down(Pod& pod) {
  Node* pin = pod.api.pinned_to.empty() ? nullptr : cluster_->node(pod.api.pinned_to);
  if (pod.api.pinned_to.empty()) pod.mold->parked.insert(pod.turn());
  if (!pod.api.pinned_to.empty()) (pin != nullptr ? pin->parked : nodeless_[pod.api.pinned_to]).insert(pod.turn());
  const bool has_node = pod.api.pinned_to.empty() || (pin != nullptr && may_use(pod, *pin));
  const std::string_view verdict = has_node ? "Insufficient" : "no node suits";
  if (pod.api.unschedulable.words == verdict) return;
  pod.api.unschedulable = model::Refusal(std::string(verdict));
  cluster_->tell(pod, Watcher::Change::turned_down);
}

void Scheduler::preempt(Pod& pod) {
  Node* chosen = nullptr;
  std::vector<Pod*> victims;
  const auto cost = [](const std::vector<Pod*>& pods) {
    return std::pair(std::ranges::max(pods | std::views::transform([](const Pod* it) { return it->priority.value; })),
                     pods.size());
  };
  const auto consider = [&](Node& node) {
    std::vector<Pod*> there = may_use(pod, node) ? victims_on(node, pod) : std::vector<Pod*>();
    if (there.empty() || (chosen != nullptr && cost(there) >= cost(victims))) return;
    chosen = &node;
    victims = std::move(there);
  };
  if (pod.api.pinned_to.empty()) {
    for (auto& [name, node] : cluster_->nodes_) consider(node);
  } else if (Node* pin = cluster_->node(pod.api.pinned_to)) {
    consider(*pin);
  }
  if (chosen == nullptr) {
    if (!pod.api.nominated_to.empty()) nominate(pod, "");
    return;
  }
  for (Pod* nominee : auto(chosen->nominees)) {
    if (nominee->priority.value < pod.priority.value) nominate(*nominee, "");
  }
  if (pod.api.nominated_to != chosen->api.name) nominate(pod, chosen->api.name);
  for (Pod* victim : victims) {
    if (victim->api.terminating) continue;
    victim->api.trouble = model::Trouble("PreemptionByScheduler");
    victim->preemptor = std::make_shared<const Pod>(pod);
    cluster_->update(*victim);
    cluster_->remove(*victim, Actor::scheduler, is_placeholder(victim->api.role));
  }
}

}  // namespace berth::simulate
