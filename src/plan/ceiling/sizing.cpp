#include "plan/ceiling/sizing.hpp"

#include <algorithm>

namespace berth::plan {
namespace {

using model::Resources;
using Basis = Ceiling::Basis;
using Layout = model::SlotShape::Layout;

/// No cluster holds more, and below this no sum overflows.
constexpr std::int64_t most_slots = 100'000'000;

int capped(std::int64_t slots) {
  return static_cast<int>(std::min(slots, most_slots));
}

struct Side {
  std::string name;
  Resources request;
  std::vector<const model::PodShape*> shapes;
  const model::PlacementSpec* placement = nullptr;
  int pods_per_slot = 1;
};

std::vector<Side> sides_of(const model::PoolSpec& spec, const model::SlotShape& shape, const model::Nodes& nodes) {
  const auto limits_volumes = [](const auto& entry) { return entry.second.allocatable.has(model::attached_volumes); };
  const auto request_of = [&](const model::PodShape& pod) {
    const bool is_limited = pod.requests.has(model::attached_volumes) && std::ranges::any_of(nodes, limits_volumes);
    return with_pod_slot(is_limited ? pod.requests : pod.requests.without(model::attached_volumes));
  };
  const Side runner{spec.workers ? "worker" : "runner", request_of(shape.runner), {&shape.runner}, &spec.placement};
  const Side workflow{
      "workflow", request_of(shape.workflow), {&shape.workflow}, &spec.workflow_placement, shape.workflow_pods};
  if (shape.layout == Layout::one_pod) return {runner};
  if (shape.layout == Layout::two_nodes) return {runner, workflow};
  return {{"job",
           runner.request + workflow.request.times(shape.workflow_pods),
           {&shape.runner, &shape.workflow},
           &spec.placement}};
}

/// The pod count is named as the limit only when it is below every other bound.
std::pair<int, std::string> fit_in(const Resources& free, const Resources& request) {
  const auto bound = [&](const std::string& name) { return std::max<model::Milli>(0, free[name]) / request[name]; };
  std::int64_t fits = most_slots;
  std::string limit;
  for (const auto& [name, amount] : request.entries()) {
    if (name == "pods" || amount <= 0 || bound(name) >= fits) continue;
    fits = bound(name);
    limit = name;
  }
  if (free.has("pods") && bound("pods") < fits) return {capped(bound("pods")), "pods"};
  return {capped(fits), limit};
}

NodeFit uniform_node(const model::UniformSizing& uniform, const Resources& request) {
  NodeFit fit{.name = "uniform", .count = uniform.nodes, .free = uniform.allocatable.of_node()};
  for (const auto& [name, taken] : uniform.baseline)
    if (fit.free.has(name))
      fit.free.set(name, model::Percent{model::Percent::whole - taken.thousandths}.of(fit.free[name]));
  // Every node has a disk, whereas a device that is not listed is not there.
  if (!fit.free.has("ephemeral-storage") && request.has("ephemeral-storage"))
    fit.free.set("ephemeral-storage", std::numeric_limits<model::Milli>::max());
  return fit;
}

std::optional<LeftOut> why_left_out(model::Node node, const Side& side, ClosedNodes closed) {
  if (side.placement->is_burst_node(node)) return LeftOut::burst_node;
  if (closed == ClosedNodes::left_out && !node.ready) return LeftOut::not_ready;
  if (closed == ClosedNodes::left_out && model::is_draining(node)) return LeftOut::cordoned;
  if (closed == ClosedNodes::counted)
    std::erase_if(node.taints, [](const model::Taint& taint) { return taint.key.starts_with("node.kubernetes.io/"); });
  const auto suits = [&] {
    return std::ranges::all_of(side.shapes, [&](auto* pod) { return model::suits(node, *pod); });
  };
  if (suits()) return std::nullopt;
  node.taints.clear();
  return suits() ? LeftOut::tainted : LeftOut::not_selected;
}

std::vector<NodeFit> measured_nodes(const Side& side, const model::Nodes& nodes, const NodeUse& others,
                                    const Resources& headroom, ClosedNodes closed) {
  std::vector<NodeFit> fits;
  for (const auto& [name, node] : nodes) {
    NodeFit& fit = fits.emplace_back(NodeFit{.name = name, .left_out = why_left_out(node, side, closed)});
    if (fit.left_out) continue;
    const auto use = others.find(name);
    const Resources taken = use == others.end() ? headroom : headroom + use->second;
    for (const auto& [resource, amount] : (node.allocatable + side.request).entries()) {
      if (node.allocatable.has(resource) || node.allocatable[resource] > 0)
        fit.free.set(resource, std::max<model::Milli>(0, node.allocatable[resource] - taken[resource]));
    }
  }
  return fits;
}

/// The margin is for use that outruns requests, so it leaves alone a measured node that is limited by its pod count,
/// and any that is by ports or volumes.
void add_up(SideSizing& sizing, const Side& side, const model::SizingSpec& spec) {
  std::int64_t exact = 0;
  std::int64_t elastic = 0;
  for (NodeFit& node : sizing.nodes) {
    if (node.left_out) continue;
    std::tie(node.fits, node.limited_by) = fit_in(node.free, side.request);
    const bool is_counted = (node.limited_by == "pods" && !spec.uniform) ||
                            node.limited_by == model::attached_volumes ||
                            node.limited_by.starts_with(model::port_prefix);
    (is_counted ? exact : elastic) += std::int64_t{node.fits} * node.count;
  }
  sizing.fits = capped((exact + elastic) / side.pods_per_slot);
  sizing.usable = capped((exact + spec.usable.of(elastic)) / side.pods_per_slot);
}

/// Whether the runners fit beside the workflow pods, when those go first to nodes that only they can use, and then
/// evenly or tightly onto the shared ones.
bool both_fit(std::int64_t slots, const SideSizing& runners, const SideSizing& workflows, int pods_per_slot) {
  std::int64_t unplaced = slots * pods_per_slot;
  std::int64_t runner_room = 0;
  std::vector<const NodeFit*> shared;
  for (std::size_t index = 0; index < runners.nodes.size(); ++index) {
    const NodeFit& runner = runners.nodes[index];
    const NodeFit& workflow = workflows.nodes[index];
    runner_room += std::int64_t{runner.fits} * runner.count;
    if (runner.fits == 0) unplaced -= std::int64_t{workflow.fits} * workflow.count;
    if (runner.fits > 0 && workflow.fits > 0) shared.insert(shared.end(), workflow.count, &workflow);
  }
  const auto runners_beside = [&](const NodeFit& node, std::int64_t pods) {
    Resources free = node.free;
    for (const auto& [name, amount] : workflows.request.entries())
      if (free.has(name)) free.set(name, free[name] - amount * pods);
    return fit_in(free, runners.request).first;
  };
  const Resources job = runners.request + workflows.request.times(pods_per_slot);
  return std::ranges::any_of(std::array{true, false}, [&](bool evenly) {
    std::int64_t left = std::max<std::int64_t>(unplaced, 0);
    std::int64_t room = runner_room;
    for (const NodeFit* node : shared) {
      const int most = evenly ? fit_in(node->free, job).first * pods_per_slot : node->fits;
      const std::int64_t pods = std::min<std::int64_t>(left, most);
      room -= runners_beside(*node, 0) - runners_beside(*node, pods);
      left -= pods;
    }
    return left == 0 && room >= slots;
  });
}

/// The most whole slots, where the two sides compete for nodes.
int slots_together(const SideSizing& runners, const SideSizing& workflows, int pods_per_slot) {
  int low = 0;
  for (int high = std::min(runners.fits, workflows.fits); low < high;) {
    const int middle = (low + high + 1) / 2;
    both_fit(middle, runners, workflows, pods_per_slot) ? low = middle : high = middle - 1;
  }
  return low;
}

Working working_of(const SideSizing& figures, const Side& side, const model::SizingSpec& spec) {
  Working working{.side = side.name,
                  .selector = side.shapes.front()->node_selector,
                  .fits = figures.fits,
                  .usable = figures.usable,
                  .burst = figures.burst,
                  .margin = spec.usable};
  for (const NodeFit& node : figures.nodes) {
    working.nodes += node.left_out ? 0 : node.count;
    if (!node.limited_by.empty()) working.limited_by.insert(node.limited_by);
  }
  return working;
}

void limit_by_sharing(Sizing& sizing, const model::SizingSpec& spec, int pods_per_slot) {
  const SideSizing& runners = sizing.sides[0];
  const SideSizing& workflows = sizing.sides[1];
  if (runners.nodes.size() != workflows.nodes.size()) return;
  const int together = slots_together(runners, workflows, pods_per_slot);
  const int slots = capped(spec.usable.of(together) + std::max(runners.burst, workflows.burst));
  if (together == std::min(runners.fits, workflows.fits) || slots >= sizing.ceiling.slots) return;
  sizing.ceiling.slots = slots;
  sizing.ceiling.working = {.fits = together, .is_shared = true};
}

}  // namespace

Sizing size_pool(const model::PoolSpec& spec, const model::SlotShape& shape, const model::Nodes& nodes,
                 const NodeUse& others, ClosedNodes closed) {
  Sizing sizing;
  const auto lower_to = [&](int slots, Basis basis, Working working) {
    if (slots < sizing.ceiling.slots.value_or(slots + 1)) sizing.ceiling = {slots, basis, std::move(working)};
  };
  for (const Side& side : sides_of(spec, shape, nodes)) {
    const auto& burst = side.placement->burst;
    SideSizing& figures = sizing.sides.emplace_back(
        SideSizing{.name = side.name, .request = side.request, .burst = burst ? capped(burst->max) : 0});
    if (side.placement->is_exclusive()) {
      lower_to(figures.burst, Basis::burst, {.side = side.name, .burst = figures.burst});
    } else if (const auto& rule = spec.sizing) {
      figures.nodes = rule->uniform
                          ? std::vector{uniform_node(*rule->uniform, shape.runner.requests + shape.workflow.requests)}
                          : measured_nodes(side, nodes, others, rule->headroom, closed);
      add_up(figures, side, *rule);
      lower_to(figures.usable + figures.burst, rule->uniform ? Basis::uniform : Basis::measured,
               working_of(figures, side, *rule));
    }
  }
  if (sizing.sides.size() == 2 && spec.sizing) limit_by_sharing(sizing, *spec.sizing, shape.workflow_pods);
  if (spec.max_runners) sizing.ceiling = {spec.max_runners, Basis::max_runners};
  if (shape.sharing == model::SlotShape::Sharing::one_pod) lower_to(1, Basis::volume, {});
  return sizing;
}

std::optional<std::string> unsizable_template(const model::PoolSpec& spec, const model::SlotShape& shape) {
  if (!spec.sizing) return std::nullopt;
  if (shape.runner.requests.is_zero()) return "spec.template";
  if (shape.workflow_pods > 0 && shape.workflow.requests.is_zero()) return "spec.workflowTemplate";
  return std::nullopt;
}

}  // namespace berth::plan
