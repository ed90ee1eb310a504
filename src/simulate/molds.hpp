#pragma once

#include "simulate/cluster.hpp"

namespace berth::simulate {

inline constexpr Priority placeholder_priority{-10, false};

/// That of one of Berth's classes. Any other counts as the default for a placeholder, or for an ordinary pod.
Priority priority_of(const model::PodShape& shape, bool is_placeholder);

/// The pods of one version of a pool. The placeholders' come from the manifests that the operator would write.
struct Molds {
  Mold* runner = nullptr;
  Mold* runner_placeholder = nullptr;
  /// Null where the pool has no such pod.
  Mold* workflow = nullptr;
  Mold* workflow_placeholder = nullptr;
  Mold* scout = nullptr;
  /// The workflow pod has to run on its runner's node.
  bool shares_node = false;
  bool has_steps = false;

  Molds(Cluster& cluster, const PoolModel& pool);
  [[nodiscard]] Mold* of(model::Role role, bool is_scout) const;
};

/// The name of the pool's book, which its pods carry.
model::Key book_of(const PoolModel& pool);

}  // namespace berth::simulate
