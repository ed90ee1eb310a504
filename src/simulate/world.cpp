#include "simulate/world.hpp"

#include "base/text.hpp"
#include "simulate/molds.hpp"

namespace berth::simulate {

World::World(const Scenario* scenario, const Workload* workload, Time start, std::uint64_t seed, const Mishaps& mishaps)
    : Setting{.agenda = Agenda(start), .dice = Dice(seed), .timings = scenario->timings, .mishaps = mishaps},
      scenario(scenario),
      cluster(this),
      github(this, workload, scenario->pools.size()),
      runners(this, &cluster, &github),
      cloud(this, &cluster, scenario) {
  runners.is_admitted = [this](const Mold& mold) { return admits(mold); };
}

void World::populate(bool gate_workers) {
  for (std::size_t index = 0; index < scenario->nodes.size(); ++index) {
    const auto& [node, others, price] = scenario->nodes[index];
    cluster.add_node(node, scenario->groups.size() + index);
    if (others.is_zero()) continue;
    // One pod stands for them all. Its selector keeps the mold off every node, where it would cost time.
    Mold* mold = cluster.mold({.requests = others, .node_selector = {{"", "none"}}});
    cluster.create({.api = {.key = {"", node.name}, .node = node.name}, .mold = mold});
  }
  for (std::size_t index = 0; index < scenario->pools.size(); ++index) {
    const PoolModel& pool = scenario->pools[index];
    if (!pool.spec->workers) continue;
    for (int worker = 0; worker < pool.spec->workers->replicas; ++worker) add_worker(index, gate_workers);
  }
}

bool World::add_worker(std::size_t index, bool may_be_gated) {
  const PoolModel& pool = scenario->pools[index];
  Mold* mold = cluster.mold(pool.shape.runner, pool.spec->placement);
  if (!admits(*mold)) return false;
  const bool waits_for_berth = pool.spec->workers->reserves || pool.spec->placement.holds_overflow();
  cluster.create({.api = {.key = {pool.key.space, formatted("{}-worker-{}", pool.key.name, workers_made++)},
                          .role = model::Role::worker,
                          .pool = book_of(pool).name,
                          .revision = pool.revision,
                          .gated = may_be_gated && waits_for_berth},
                  .mold = mold,
                  .pool = index,
                  .priority = priority_of(mold->shape, false)});
  return true;
}

}  // namespace berth::simulate
