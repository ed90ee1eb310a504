#pragma once

#include <string>

#include "base/time.hpp"

namespace berth::plan {

/// Why a node group does something, or cannot. explain/node_groups.cpp has the sentences.
struct GroupReason {
  enum class Kind {
    // A failure to grow.
    reported,
    machine_failed,
    machine_late,
    node_unfinished,
    nodes_missing,
    // It cannot grow.
    backed_off,
    shrinking,
    at_max_size,
    node_mismatch,
    // It cannot shrink.
    shrinking_disabled,
    machine_named,
    rolling_out,
    replicas_unaccounted,
    // It grows.
    pods_wait,
    below_min_size,
    // A node goes.
    never_usable,
    stayed_empty,
    // A node that was to go stays.
    pod_came,
    uncordoned,
    kept,
    at_min_size,
    wanted_by_pod,
    removal_timed_out,
    resized_by_other,
    removal_cut_short,
    only_together,
    unclaimed,
    // Lower replicas might remove the wrong machine.
    also_named,
    not_named,
    node_came,
    rollout_began,
    too_many_stay,
  };

  Kind kind = Kind::reported;
  /// The machine, node or target that it is about.
  std::string subject;
  /// What a provider, the API server or the model has said of that.
  std::string words;
  int count = 0;
  Duration limit{};

  bool operator==(const GroupReason&) const = default;
};

}  // namespace berth::plan
