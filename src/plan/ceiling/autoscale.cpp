#include "plan/ceiling/autoscale.hpp"

#include <algorithm>

namespace berth::plan {
namespace {

using model::Milli;

constexpr int calm_readings_to_rise = 2;

Milli most_memory(const model::Resources& requests, const model::Resources& limits) {
  return std::max(requests["memory"], limits["memory"]);
}

struct Load {
  int runners = 0;
  bool unschedulable = false;
  Milli measured = 0;
  /// Pods that have no reading yet count at their limits.
  Milli unmeasured = 0;
};

Load weigh_pods(const PoolState& state, const MemoryUse& use) {
  Load load;
  for (const auto& [name, tracked] : state.pods) {
    if (is_placeholder(tracked.pod.role) || !tracked.alive()) continue;
    load.runners += tracked.serving() && !tracked.pod.node.empty() ? 1 : 0;
    load.unschedulable |= tracked.pod.unschedulable.kind != model::Refusal::Kind::none;
    const auto reading = use.pods.find(name);
    if (reading != use.pods.end()) load.measured += reading->second;
    if (reading == use.pods.end()) load.unmeasured += most_memory(tracked.pod.requests, tracked.pod.limits);
  }
  return load;
}

struct Room {
  Milli available = 0;
  std::string pressed_node;
};

Room weigh_nodes(const model::SlotShape& shape, const model::Nodes& nodes, const MemoryUse& use, model::Percent least) {
  Room room;
  for (const auto& [name, used] : use.nodes) {
    const auto node = nodes.find(name);
    if (node == nodes.end()) continue;
    if (!is_open_to(node->second, shape.runner) &&
        (shape.workflow_pods == 0 || !is_open_to(node->second, shape.workflow)))
      continue;
    const Milli allocatable = node->second.allocatable["memory"];
    const Milli available = std::max<Milli>(0, allocatable - used);
    room.available += std::min(available, std::numeric_limits<Milli>::max() - room.available);
    if (available < least.of(allocatable)) room.pressed_node = name;
  }
  return room;
}

}  // namespace

Autoscaled autoscale(const PoolState& state, const model::Nodes& nodes, const Result<MemoryUse>& use) {
  using enum Autoscaled::Trend;
  const model::AutoscaleSpec& rule = *state.settings.spec->autoscale;
  const model::SlotShape& shape = state.settings.shapes.at(state.settings.shape);
  const int sized = state.sized.slots.value_or(0);
  const int now = std::clamp(state.autoscaled.slots, std::min(rule.floor, sized), sized);
  const Load load = weigh_pods(state, use.value_or(MemoryUse()));
  const auto fall = [&](Autoscaled::Trend trend, std::string detail = {}) {
    return Autoscaled{.slots = std::min(now, std::max(rule.floor, load.runners)),
                      .trend = trend,
                      .detail = std::move(detail),
                      .blind = !use};
  };
  if (load.unschedulable) return fall(pod_unschedulable);
  if (!use) return fall(use_unknown, use.error());

  const Room room = weigh_nodes(shape, nodes, *use, rule.min_available);
  if (!room.pressed_node.empty()) return fall(node_pressed, room.pressed_node);
  const Milli headroom =
      rule.memory_budget ? std::min(room.available, *rule.memory_budget - load.measured) : room.available;
  const Milli job = most_memory(shape.runner.requests, shape.runner.limits) +
                    most_memory(shape.workflow.requests, shape.workflow.limits) * shape.workflow_pods;
  if (headroom < job) return fall(no_headroom);
  if (now == sized || headroom - load.unmeasured < job) return {.slots = now, .trend = steady};

  const int calm = state.autoscaled.calm_readings + 1;
  const bool rises = calm >= calm_readings_to_rise;
  return {.slots = rises ? now + 1 : now, .calm_readings = rises ? 0 : calm, .trend = rising};
}

bool follows_memory_use(const PoolState& state) {
  return state.settings.spec->autoscale && !state.settings.spec->max_runners && state.sized.slots;
}

std::optional<int> ceiling_slots(const PoolState& state) {
  if (!follows_memory_use(state)) return state.sized.slots;
  return std::min(*state.sized.slots, std::max(state.autoscaled.slots, state.settings.spec->autoscale->floor));
}

}  // namespace berth::plan
