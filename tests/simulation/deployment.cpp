#include "tests/simulation/deployment.hpp"

#include <algorithm>

namespace berth::test {

using simulate::Pod;

Deployment::Deployment(simulate::World* world, std::size_t pool)
    : world_(world), pool_(pool), replicas_(world->scenario->pools[pool].spec->workers->replicas) {
  world->cluster.watch(this);
  reconcile_soon();
}

void Deployment::scale(int replicas) {
  if (std::exchange(replicas_, replicas) != replicas) reconcile_soon();
}

int Deployment::running() const {
  const auto runs = [&](simulate::PodId id) { return world_->cluster.pod(id)->api.phase == model::Phase::running; };
  return static_cast<int>(std::ranges::count_if(workers_, runs));
}

void Deployment::pod_changed(const Pod& pod, Change change) {
  if (pod.api.role != model::Role::worker) return;
  if (change == Change::created) workers_.insert(pod.id);
  if (change == Change::removed) workers_.erase(pod.id);
  if (pod.api.terminating || pod.api.finished()) reconcile_soon();
}

void Deployment::reconcile_soon() {
  if (!std::exchange(is_due_, true)) world_->agenda.after(10ms, [this] { reconcile(); });
}

void Deployment::reconcile() {
  is_due_ = false;
  std::vector<Pod*> live;
  for (const simulate::PodId id : auto(workers_)) {
    Pod& worker = *world_->cluster.pod(id);
    if (worker.api.terminating) continue;
    worker.api.finished() ? world_->cluster.remove(worker, simulate::Actor::other, true) : live.push_back(&worker);
  }
  // Those that have no node go first, then those that do not run, then the youngest.
  std::ranges::stable_sort(live, {}, [](const Pod* pod) {
    return std::pair(pod->api.node.empty(), pod->api.phase != model::Phase::running);
  });
  for (; std::ssize(live) > replicas_; live.pop_back())
    world_->cluster.remove(*live.back(), simulate::Actor::other, false);
  auto count = std::ssize(live);
  while (count < replicas_ && world_->add_worker(pool_, true)) ++count;
  refusals_ = count < replicas_ ? refusals_ + 1 : 0;
  if (refusals_ == 0) return;
  const Duration back_off = std::min<Duration>(1000s, 5ms * (1 << std::min(refusals_, 20)));
  world_->agenda.after(back_off, [this, refusals = refusals_] {
    if (refusals == refusals_) reconcile_soon();
  });
}

}  // namespace berth::test
