#include "simulate/fixed_maximum.hpp"

#include <algorithm>
#include <limits>

#include "plan/ceiling/sizing.hpp"

namespace berth::simulate {

FixedMaximum::FixedMaximum(World* world) : world_(world) {
  model::Nodes nodes;
  plan::NodeUse others;
  for (const FixedNode& fixed : world->scenario->nodes) {
    nodes[fixed.node.name] = fixed.node;
    others[fixed.node.name] = fixed.others;
  }
  for (const PoolModel& pool : world->scenario->pools) {
    const auto ceiling = plan::size_pool(*pool.spec, pool.shape, nodes, others).ceiling.slots;
    pools_.push_back({.molds = Molds(world->cluster, pool),
                      .maximum = pool.spec->paused ? 0 : ceiling.value_or(std::numeric_limits<int>::max())});
    if (pool.spec->workers) continue;
    poll(pools_.size() - 1);
    wake(pools_.size() - 1);
  }
  world->cluster.watch(this);
}

void FixedMaximum::poll(std::size_t pool) {
  world_->github.poll(pool, pools_[pool].maximum, [this, pool](const model::JobNews* message) {
    if (message != nullptr) wake(pool);
    world_->github.acknowledge(pool);
    poll(pool);
  });
}

void FixedMaximum::pod_changed(const Pod& pod, Change change) {
  if (pod.api.role != model::Role::runner || change != Change::vacated) return;
  pools_[*pod.pool].runners.erase(pod.id);
  wake(*pod.pool);
  world_->agenda.after(0s, [this, id = pod.id] {
    if (Pod* ended = world_->cluster.pod(id)) world_->cluster.remove(*ended, Actor::other, true);
  });
}

void FixedMaximum::wake(std::size_t pool) {
  if (!std::exchange(pools_[pool].is_woken, true)) world_->agenda.lastly([this, pool] { scale(pool); });
}

void FixedMaximum::scale(std::size_t pool) {
  Pool& it = pools_[pool];
  it.is_woken = false;
  const std::int64_t jobs = world_->github.statistics(pool).assigned_jobs;
  const auto wanted = std::min<std::int64_t>(it.maximum, jobs + world_->scenario->pools[pool].spec->min_runners);
  while (std::ssize(it.runners) < wanted) add_runner(pool);
  // The newest go first, as they are the least likely to have started.
  for (auto next = it.runners.end(); std::ssize(it.runners) > wanted && next != it.runners.begin();) {
    Pod& runner = *world_->cluster.pod(*--next);
    if (!world_->github.deregister(pool, runner.name()).ok()) continue;
    next = it.runners.erase(next);
    world_->cluster.remove(runner, Actor::other, true);
  }
}

void FixedMaximum::add_runner(std::size_t pool) {
  const PoolModel& declared = world_->scenario->pools[pool];
  const Molds& molds = pools_[pool].molds;
  Pod& runner = world_->cluster.create(
      {.api = {.key = {declared.key.space, std::to_string(++runners_made_)}, .role = model::Role::runner},
       .mold = molds.runner,
       .pool = pool,
       .priority = priority_of(molds.runner->shape, false)});
  pools_[pool].runners.insert(runner.id);
  world_->runners.equip(runner, {.mold = molds.workflow, .shares_node = molds.shares_node});
  world_->cluster.give_secret(runner, world_->github.register_runner(pool, runner.name()));
}

}  // namespace berth::simulate
