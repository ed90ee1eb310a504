#pragma once

#include "control/workers/worker_pool.hpp"

namespace berth::control {

/// Every WorkerPool, and the Deployments that carry Berth's labels.
class WorkerPools {
 public:
  explicit WorkerPools(const Services* services) : services_(services) {}

  /// With `afresh` it is run anew, as after a restart.
  void observe(JsonView object, bool afresh);
  void forget(const model::Key& key);
  void observe_deployment(JsonView object);
  void forget_deployment(const model::Key& key);

  /// False if no WorkerPool has this book.
  bool wake(const model::Key& book);
  void wake_all();
  void measure();
  /// Null if no WorkerPool has this book.
  TwinCheck* twins_of(const model::Key& book);
  /// Returns the paths of their objects.
  std::vector<std::string> stop();

 private:
  static model::Key book_of(const model::Key& pool) { return {pool.space, model::worker_book(pool.name)}; }
  void show_deployment(const model::Key& key);

  const Services* services_;
  std::map<model::Key, DeploymentReading> deployments_;
  /// By their books.
  std::map<model::Key, std::unique_ptr<WorkerPool>> pools_;
};

}  // namespace berth::control
