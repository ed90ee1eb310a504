#pragma once

#include <set>

#include "simulate/world.hpp"

namespace berth::test {

/// Kubernetes' controllers for a WorkerPool's Deployment, which go on while the operator is down.
class Deployment : public simulate::Watcher {
 public:
  Deployment(simulate::World* world, std::size_t pool);

  void scale(int replicas);
  [[nodiscard]] int running() const;
  [[nodiscard]] bool is_refused() const { return refusals_ > 0; }
  void pod_changed(const simulate::Pod& pod, Change change) override;

 private:
  void reconcile_soon();
  void reconcile();

  simulate::World* world_;
  std::size_t pool_;
  int replicas_;
  std::set<simulate::PodId> workers_;
  bool is_due_ = false;
  int refusals_ = 0;
};

}  // namespace berth::test
