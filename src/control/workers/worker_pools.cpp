#include "control/workers/worker_pools.hpp"

#include "kube/watch.hpp"

namespace berth::control {

void WorkerPools::observe(JsonView object, bool afresh) {
  const model::Key key = kube::key_of(object);
  const auto known = pools_.find(book_of(key));
  if (known != pools_.end() && !afresh && known->second->uid() == object["metadata"]["uid"].view()) {
    known->second->update(object);
    return;
  }
  if (known != pools_.end()) forget(key);
  pools_.emplace(book_of(key), std::make_unique<WorkerPool>(services_, object));
  show_deployment(key);
}

/// The garbage collector takes its Deployment and placeholders.
void WorkerPools::forget(const model::Key& key) {
  pools_.erase(book_of(key));
  if (services_->observer != nullptr) services_->observer->forgot(book_of(key));
  services_->fleet->close_book(book_of(key), net::now());
}

void WorkerPools::observe_deployment(JsonView object) {
  deployments_[kube::key_of(object)] = read_deployment(object);
  show_deployment(kube::key_of(object));
}

void WorkerPools::forget_deployment(const model::Key& key) {
  deployments_.erase(key);
  show_deployment(key);
}

void WorkerPools::show_deployment(const model::Key& key) {
  const auto pool = pools_.find(book_of(key));
  const auto deployment = deployments_.find(key);
  if (pool != pools_.end())
    pool->second->observe_deployment(deployment != deployments_.end() ? &deployment->second : nullptr);
}

bool WorkerPools::wake(const model::Key& book) {
  const auto pool = pools_.find(book);
  if (pool != pools_.end()) pool->second->wake();
  return pool != pools_.end();
}

TwinCheck* WorkerPools::twins_of(const model::Key& book) {
  const auto pool = pools_.find(book);
  return pool != pools_.end() ? &pool->second->twins() : nullptr;
}

std::vector<std::string> WorkerPools::stop() {
  std::vector<std::string> paths;
  paths.reserve(pools_.size());
  for (const auto& [book, pool] : pools_) paths.push_back(kube::worker_pools.object(pool->key()));
  pools_.clear();
  return paths;
}

void WorkerPools::wake_all() {
  for (const auto& [book, pool] : pools_) pool->wake();
}

void WorkerPools::measure() {
  for (const auto& [book, pool] : pools_) pool->measure();
}

}  // namespace berth::control
