#include "plan/clearing.hpp"

#include <algorithm>
#include <ranges>

#include "plan/draft.hpp"

namespace berth::plan {
namespace {

using model::Resources;

/// What Berth's pods take on one node.
struct Use {
  /// Other pools' unclaimed slots, other pools' jobs, and workers and the hungry pool's own pods.
  Resources idle;
  Resources working;
  Resources staying;
  int jobs = 0;
};

bool is_idle(const model::Pod& pod) {
  return is_placeholder(pod.role) && pod.runner.empty();
}

/// The placeholders of each pool's first slot.
std::set<model::Key> one_slot_each(std::span<const PoolState* const> pools) {
  std::set<model::Key> spared;
  for (const PoolState* pool : pools) {
    const auto shape = pool->settings.shapes.find(pool->settings.shape);
    if (shape == pool->settings.shapes.end() || pool->settings.spec->workers) continue;
    std::map<model::Role, int> left{{model::Role::runner_placeholder, 1},
                                    {model::Role::workflow_placeholder, shape->second.workflow_pods}};
    // By node, so that the halves of a one-node slot are found together.
    std::multimap<std::string_view, const model::Pod*> idle;
    for (const auto& [name, tracked] : pool->pods) {
      if (tracked.alive() && tracked.pod.occupies_node() && is_idle(tracked.pod))
        idle.emplace(tracked.pod.node, &tracked.pod);
    }
    for (const auto& [node, pod] : idle) {
      if (left[pod->role]-- > 0) spared.insert(pod->key);
    }
  }
  return spared;
}

/// The pool's own placeholders that wait for a partner of the kind that it lacks, but for those that one slot needs.
std::set<const Tracked*> unpaired_halves(const PoolState& hungry) {
  const model::SlotShape& shape = hungry.settings.shapes.at(hungry.settings.shape);
  if (shape.layout != model::SlotShape::Layout::two_nodes) return {};
  std::vector<const Tracked*> halves;
  int slots = 1;
  for (const Tracked* tracked : hungry.active) {
    if (!tracked->alive() || !tracked->pod.occupies_node() || !is_idle(tracked->pod)) continue;
    if (tracked->pod.role == hungry.memory.hunger->role) {
      ++slots;
    } else {
      halves.push_back(tracked);
    }
  }
  return {std::from_range, halves | std::views::drop(slots * shape.workflow_pods)};
}

std::map<std::string_view, Use> use_by_node(const PoolState& hungry, std::span<const PoolState* const> pools,
                                            const std::set<model::Key>& spared) {
  std::map<std::string_view, Use> uses;
  const std::set<const Tracked*> to_trade = unpaired_halves(hungry);
  for (const PoolState* pool : pools) {
    for (const auto& [name, tracked] : pool->pods) {
      if (!tracked.pod.occupies_node()) continue;
      Use& use = uses[tracked.pod.node];
      const bool idle = is_idle(tracked.pod);
      const bool stays = (pool == &hungry && !to_trade.contains(&tracked)) || tracked.pod.role == model::Role::worker ||
                         spared.contains(tracked.pod.key);
      (stays ? use.staying : (idle ? use.idle : use.working)) += with_pod_slot(tracked.pod.requests);
      use.jobs += !stays && !idle ? 1 : 0;
    }
  }
  return uses;
}

}  // namespace

std::optional<Clearing> choose_clearing(const PoolState& hungry, std::span<const PoolState* const> pools,
                                        const model::Nodes& nodes, const NodeUse& foreign,
                                        const std::set<std::string>& taken_nodes, std::string_view current_node,
                                        Time now) {
  const model::SlotShape& shape = hungry.settings.shapes.at(hungry.settings.shape);
  const model::PodShape& side = side_of(shape, hungry.memory.hunger->role);
  const bool whole_job = shape.layout == model::SlotShape::Layout::one_node;
  const Resources need =
      whole_job ? with_pod_slot(shape.runner.requests) + with_pod_slot(side.requests).times(shape.workflow_pods)
                : with_pod_slot(side.requests);
  const bool starved = now >= hungry.memory.hunger->since + hungry.settings.spec->reserve.reclaim_after;
  std::set<model::Key> spared = starved ? std::set<model::Key>() : one_slot_each(pools);
  auto uses = use_by_node(hungry, pools, spared);

  std::optional<Clearing> best;
  std::pair<int, bool> best_cost;
  for (const auto& [name, node] : nodes) {
    if (taken_nodes.contains(name) || !is_open_to(node, side) || (whole_job && !is_open_to(node, shape.runner)))
      continue;
    const Use& use = uses[name];
    Resources room = node.allocatable - use.staying;
    if (const auto others = foreign.find(name); others != foreign.end()) room -= others->second;
    auto lacking = need.lacking_in(room - use.working - use.idle);
    // Where it fits already and is still Pending, something else keeps it off, and clearing would not help.
    if (!need.fits_in(room) || lacking.empty()) continue;

    const bool drain = !need.fits_in(room - use.working);
    const std::pair cost(drain ? use.jobs : 0, name != current_node);
    if ((drain && !starved) || (best && cost >= best_cost)) continue;
    best_cost = cost;
    best = {.pool = hungry.key,
            .node = name,
            .waiting_since = hungry.memory.hunger->since,
            .lacking = std::move(lacking),
            .drain = drain};
  }
  if (best) best->spared = std::move(spared);
  return best;
}

}  // namespace berth::plan
