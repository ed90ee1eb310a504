#include "simulate/molds.hpp"

#include "manifest/blueprint.hpp"

namespace berth::simulate {

Priority priority_of(const model::PodShape& shape, bool is_placeholder) {
  const std::string& name = shape.traits.priority_class;
  if (name == model::protected_placeholder_class) return {10, false};
  if (name == model::protected_job_class) return {20, false};
  return is_placeholder ? placeholder_priority : Priority();
}

Molds::Molds(Cluster& cluster, const PoolModel& pool)
    : shares_node(pool.shape.layout == model::SlotShape::Layout::one_node), has_steps(pool.shape.workflow_pods > 1) {
  const model::PoolSpec& spec = *pool.spec;
  const manifest::Blueprint blueprint =
      manifest::draw_blueprint(spec, {.key = pool.key, .has_workers = spec.workers.has_value()}, {});
  const auto mold_of = [&](const Json& pod, const model::PlacementSpec& placement) {
    model::PodShape shape = model::decode_shape(JsonView(pod)["spec"]);
    shape.requests = model::room_taken(pod);
    return cluster.mold(shape, placement);
  };
  runner = cluster.mold(pool.shape.runner, spec.placement);
  runner_placeholder = mold_of(blueprint.runner_placeholder, spec.placement);
  if (pool.shape.workflow_pods == 0) return;
  workflow = cluster.mold(pool.shape.workflow, spec.workflow_placement);
  workflow_placeholder = mold_of(blueprint.workflow_placeholder, spec.workflow_placement);
  if (shares_node) scout = mold_of(blueprint.scout, spec.placement);
}

Mold* Molds::of(model::Role role, bool is_scout) const {
  if (is_scout) return scout;
  if (is_placeholder(role)) return is_runner_side(role) ? runner_placeholder : workflow_placeholder;
  return is_runner_side(role) ? runner : workflow;
}

model::Key book_of(const PoolModel& pool) {
  return {pool.key.space, pool.spec->workers ? model::worker_book(pool.key.name) : pool.key.name.text()};
}

}  // namespace berth::simulate
