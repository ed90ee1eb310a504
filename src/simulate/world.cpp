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
    const Molds molds(cluster, pool);
    const model::PlacementSpec& placement = pool.spec->placement;
    for (int worker = 0; worker < pool.spec->workers->replicas; ++worker) {
      cluster.create({.api = {.key = {pool.key.space, formatted("{}-worker-{}", pool.key.name, worker)},
                              .role = model::Role::worker,
                              .pool = book_of(pool).name,
                              .revision = pool.revision,
                              .gated = gate_workers && (pool.spec->workers->reserves || placement.holds_overflow())},
                      .mold = molds.runner,
                      .pool = index});
    }
  }
}

}  // namespace berth::simulate
