#pragma once

#include <set>

#include "plan/node_groups/node_group.hpp"

// The parts of plan_node_groups().
namespace berth::plan::groups {

using Because = GroupReason::Kind;

/// One of a group's replicas: a Machine, a node, or both.
struct Member {
  enum class State {
    coming,
    /// It did not come in time.
    overdue,
    arrived,
    /// Its node was there and is no more. That is for the provider to mend.
    lost,
    deleting,
  };

  const model::Machine* machine = nullptr;
  const Site* site = nullptr;
  State state = State::arrived;
};

/// One group, as this plan finds it.
struct Survey {
  const GroupState* group = nullptr;
  const model::NodeGroupSpec* spec = nullptr;
  const model::Node* new_node = nullptr;
  /// What DaemonSets leave of it.
  model::Resources new_room;
  std::vector<Member> members;
  /// Replicas with no member yet, and members beyond the replicas. One of the two is zero.
  int missing = 0;
  int surplus = 0;
  bool missing_overdue = false;
  /// This plan lowers its replicas.
  bool shrinking = false;
  GroupReport report;
};

struct Round {
  const Census* census = nullptr;
  const IsPromised* is_promised = nullptr;
  Duration delay{};
  Time now;
  std::vector<Survey> surveys;
  /// Nodes that this plan opens to pods again, or closes.
  std::set<const Site*> released;
  std::set<const Site*> cordoned;
  GroupPlan plan;

  /// If it is not, the plan is made again when it is.
  bool reached(Time time);
};

void plan_removals(Round& round);
void plan_growth(Round& round);

}  // namespace berth::plan::groups
