#pragma once

// Which nodes a node autoscaler could remove, and which of them should stay.

#include <set>

#include "plan/steps/draft.hpp"

namespace berth::plan {

/// How likely a node is to stay.
struct NodeStanding {
  enum class Hold { none, idle_room, lodgers, job };

  Hold hold = Hold::none;
  double load = 0;
  model::Resources free;
  /// Of a node without a job.
  model::Resources idle_room;
  /// The part of that whose predecessors have yet to go.
  model::Resources twins;
  const model::Node* node = nullptr;
};

/// It neither runs a job nor keeps room for one that runs.
bool is_idle(const Tracked& pod);
/// As Cluster Autoscaler has it.
double load_of(const model::Node& node, const model::Resources& free);
NodeStanding standing_of(const Ledger& ledger, const model::Node& node);
/// Below Cluster Autoscaler's threshold, other people's pods may be moved too.
bool could_go(const NodeStanding& node);

/// The idle nodes that are to hold all idle room: the largest, until one can hold the rest, and then the smallest that
/// can. Fixed ones come first. Moves to them do not change the choice, so room does not go round in a circle.
std::set<Name> choose_keepers(const Draft& draft, model::Role role);

}  // namespace berth::plan
