#pragma once

#include "control/pool/equipment.hpp"
#include "control/report/events.hpp"
#include "control/setup/dry_runs.hpp"

namespace berth::control {

/// Compares a pool's pods, as the cluster admits them, with what its slots stand for, and says when the pool has to be
/// prepared again.
class TwinCheck {
 public:
  TwinCheck(Equipment* equipment, Events* events, const model::Nodes* nodes)
      : equipment_(equipment), events_(events), nodes_(nodes) {}

  /// For a pod that has just been created.
  void inspect(JsonView object, const model::Pod& pod);
  /// Something that bears on admission has changed.
  void doubt();

  /// For the next preparation.
  [[nodiscard]] Hindsight hindsight() const;
  /// What an earlier process had last made of the pool.
  void inherit(std::shared_ptr<const manifest::Blueprint> blueprint) { current_ = std::move(blueprint); }
  /// Makes the blueprint the current one. Those of the same spec go, as the cluster no longer admits such pods.
  void accept(const JudgedPods& pods);

  /// Ends once there is reason to prepare again, or after `pause`. True in the first case.
  net::Task<bool> wait(Duration pause);
  /// The same without an end. A pool that has no room makes no pod that could show a change, so it asks now and then.
  net::Task<> wait_for_doubt(const plan::Plan* plan);
  [[nodiscard]] Condition condition() const;

 private:
  [[nodiscard]] bool has_node_for(JsonView workflow) const;

  Equipment* equipment_;
  Events* events_;
  const model::Nodes* nodes_;
  std::shared_ptr<const manifest::Blueprint> current_;
  std::optional<std::string> mismatch_;
  Hindsight witnesses_;
  /// When to prepare again: at once, and once more when the API server has surely seen the change too.
  std::set<Time> doubts_;
  net::Signal doubted_;
};

}  // namespace berth::control
