#include "plan/room/clearing.hpp"

#include <algorithm>
#include <ranges>

#include "plan/book/book.hpp"

namespace berth::plan {
namespace {

using model::Resources;
using model::Role;
using Layout = model::SlotShape::Layout;

bool is_idle(const model::Pod& pod) {
  return is_placeholder(pod.role) && pod.runner.empty();
}

std::vector<const Tracked*> idle_placeholders(const PoolState& pool) {
  std::vector<const Tracked*> idle;
  for (const Tracked& tracked : pods_of(pool.active)) {
    if (is_idle(tracked.pod) && tracked.pod.occupies_node() && tracked.alive()) idle.push_back(&tracked);
  }
  return idle;
}

/// The pool's unclaimed placeholders, but for those of its first slot.
std::vector<const Tracked*> beyond_one_slot(const PoolState& pool) {
  std::vector<const Tracked*> idle = idle_placeholders(pool);
  const auto shape = pool.settings.shapes.find(pool.settings.shape);
  if (shape == pool.settings.shapes.end() || pool.settings.spec->workers) return idle;
  int runners = 1;
  int workflows = shape->second.workflow_pods;
  std::erase_if(idle, [&](const Tracked* tracked) {
    return (tracked->pod.role == Role::runner_placeholder ? runners : workflows)-- > 0;
  });
  return idle;
}

/// The pool's own placeholders that wait for a partner of the kind that it lacks, but for those that one slot needs.
std::vector<const Tracked*> unpaired_halves(const PoolState& hungry, const model::SlotShape& shape) {
  if (shape.layout != Layout::two_nodes) return {};
  std::vector<const Tracked*> halves = idle_placeholders(hungry);
  const auto paired =
      std::erase_if(halves, [&](const Tracked* tracked) { return tracked->pod.role == hungry.memory.hunger->role; });
  const auto needed = static_cast<std::ptrdiff_t>(paired + 1) * shape.workflow_pods;
  halves.erase(halves.begin(), halves.begin() + std::min(std::ssize(halves), needed));
  return halves;
}

class Search {
 public:
  Search(const PoolState& hungry, const Surroundings& world, const std::set<Name>& taken_nodes,
         const Name& current_node)
      : hungry_(hungry),
        world_(world),
        taken_nodes_(taken_nodes),
        current_node_(current_node),
        shape_(hungry.settings.shapes.at(hungry.settings.shape)),
        side_(side_of(shape_, hungry.memory.hunger->role)),
        need_(with_pod_slot(side_.requests)) {
    if (shape_.layout == Layout::one_node)
      need_ = need_.times(shape_.workflow_pods) + with_pod_slot(shape_.runner.requests);
  }

  /// Only nodes that have an unclaimed placeholder are looked at, so the cost does not grow with running jobs.
  void try_idle_room(std::span<const PoolState* const> pools, bool is_starved) {
    for (const PoolState* pool : pools) {
      const auto idle = pool == &hungry_ ? unpaired_halves(hungry_, shape_)
                                         : (is_starved ? idle_placeholders(*pool) : beyond_one_slot(*pool));
      for (const Tracked* tracked : idle) {
        const model::Node* node = world_.ledger->nodes.find(tracked->pod.node);
        if (node != nullptr && is_eligible(*node)) may_go_[node->name].push_back(tracked);
      }
    }
    for (const auto& [name, idle] : may_go_) consider(*world_.ledger->nodes.find(name), false);
  }

  void try_draining() {
    const model::Node* current = world_.ledger->nodes.find(current_node_);
    if (current != nullptr && is_eligible(*current)) consider(*current, true);
    for (const model::Node* node : world_.ledger->nodes.candidates_for(side_)) {
      if (best && best_cost_.first <= 1) return;
      if (is_eligible(*node)) consider(*node, true);
    }
  }

  std::optional<Clearing> best;

 private:
  [[nodiscard]] bool is_eligible(const model::Node& node) const {
    return is_open_to(node, side_) && (shape_.layout != Layout::one_node || is_open_to(node, shape_.runner)) &&
           !taken_nodes_.contains(node.name) && !hungry_.memory.suspects.nodes.contains(node.name);
  }

  void consider(const model::Node& node, bool may_drain) {
    const auto may_go = may_go_.find(node.name);
    Resources working = world_.ledger->promised_room(node.name);
    const Resources free = world_.ledger->visible_room(node) - working;
    Resources idle;
    int jobs = 0;
    std::vector<const Tracked*> spared;
    for (const auto& [book, tracked] : world_.ledger->residents(node.name)) {
      const model::Pod& pod = tracked->pod;
      if (!pod.occupies_node()) continue;
      const Resources size = with_pod_slot(pod.requests);
      const bool is_other = &book->state() != &hungry_;
      if (!is_idle(pod)) {
        if (!is_other || pod.role == Role::worker) continue;
        working += size;
        ++jobs;
      } else if ((is_other ? !tracked->alive() : tracked->tenure == Tenure::squatting) ||
                 (may_go != may_go_.end() && std::ranges::contains(may_go->second, tracked))) {
        idle += size;
      } else if (is_other) {
        spared.push_back(tracked);
      }
    }
    // Where it fits already and is still Pending, something else keeps it off, and clearing would not help.
    if (need_.fits_in(free) || !need_.fits_in(free + idle + working)) return;
    const bool drain = !need_.fits_in(free + idle);
    const std::pair cost(drain ? jobs : 0, node.name != current_node_);
    if ((drain && !may_drain) || (best && cost >= best_cost_)) return;
    best_cost_ = cost;
    best = {.pool = hungry_.key,
            .node = node.name,
            .waiting_since = hungry_.memory.hunger->since,
            .lacking = need_.lacking_in(free),
            .drain = drain};
    for (const Tracked* tracked : spared) best->spared.insert(tracked->pod.key);
  }

  const PoolState& hungry_;
  const Surroundings& world_;
  const std::set<Name>& taken_nodes_;
  const Name& current_node_;
  const model::SlotShape& shape_;
  const model::PodShape& side_;
  Resources need_;
  /// Unclaimed placeholders that need not stay, by eligible node.
  std::map<Name, std::vector<const Tracked*>> may_go_;
  std::pair<int, bool> best_cost_;
};

}  // namespace

std::optional<Clearing> choose_clearing(const PoolState& hungry, std::span<const PoolState* const> pools,
                                        const Surroundings& world, const std::set<Name>& taken_nodes,
                                        const Name& current_node, Time now) {
  const bool is_starved = now >= hungry.memory.hunger->since + hungry.settings.spec->reserve.reclaim_after;
  Search search(hungry, world, taken_nodes, current_node);
  search.try_idle_room(pools, is_starved);
  if (!search.best && is_starved) search.try_draining();
  return std::move(search.best);
}

}  // namespace berth::plan
