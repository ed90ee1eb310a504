#pragma once

#include <functional>
#include <span>
#include <variant>

#include "model/node_group.hpp"
#include "plan/node_groups/census.hpp"
#include "plan/node_groups/reasons.hpp"
#include "plan/timing.hpp"

// Which node groups grow and which nodes go. docs/node-groups.md gives the rules.
namespace berth::plan {

/// What a group carries from one plan to the next. The operator keeps it in the group's status.
struct GroupMemory {
  /// Since when replicas have been asked for that have neither a Machine nor a node.
  std::optional<Time> waiting_since;
  int failures = 0;
  Time failed_at;
  Time retry_at;
  GroupReason failure;

  bool operator==(const GroupMemory&) const = default;
};

/// Begins a wait, twice as long as the last, unless one is running.
void back_off(GroupMemory& memory, const model::NodeGroupSpec& spec, GroupReason failure, Time now);

/// A group whose target is known. It borrows what it points to.
struct GroupState {
  std::string name;
  const model::NodeGroupSpec* spec = nullptr;
  /// As model::new_node_of(*spec).
  const model::Node* new_node = nullptr;
  int replicas = 0;
  /// Null if the target has none; the group's nodes are then those with its labels.
  const model::Machines* machines = nullptr;
  GroupMemory memory;
  /// Machines that are left out of `machines`, so that a plan's cost need not grow with them. Each must be in order,
  /// and have an unmarked, Ready node that holds pods.
  int busy = 0;
};

struct ObjectRef {
  std::string name;
  std::string uid;

  bool operator==(const ObjectRef&) const = default;
};

struct GrowGroup {
  int from = 0;
  int to = 0;
};
/// Cordons and marks an empty node.
struct CordonNode {
  ObjectRef node;
};
/// Lifts Berth's cordon and mark.
struct ReleaseNode {
  ObjectRef node;
};
/// Takes back a delete-machine annotation for which replicas were never lowered.
struct SpareMachine {
  ObjectRef machine;
};
/// In this order, stopping at a failure: check that the nodes are still cordoned and empty, name the machines, check
/// hazard_of(), and lower the replicas if they are still `from`.
struct ShrinkGroup {
  int from = 0;
  int to = 0;
  std::vector<ObjectRef> nodes;
  std::vector<ObjectRef> machines;
};

/// Why the step could remove other machines than it means to, judged by a list that was read after they were named.
std::optional<GroupReason> hazard_of(const ShrinkGroup& step, const model::Machines& machines);

/// Each can be repeated without harm, so a plan made before the watches show the last one's writes is safe.
struct GroupAction {
  std::string group;
  std::variant<GrowGroup, CordonNode, ReleaseNode, SpareMachine, ShrinkGroup> step;
  /// A ShrinkGroup speaks for itself.
  GroupReason why;
};

struct GroupReport {
  GroupMemory memory;
  int replicas = 0;
  int ready = 0;
  int coming = 0;
  int empty = 0;
  int leaving = 0;
  /// Pods that a node of the group would take: those within their delay, and those past it with no room in sight.
  int delayed_pods = 0;
  int unplaced_pods = 0;
  std::optional<GroupReason> cannot_grow;
  std::optional<GroupReason> cannot_shrink;
};

/// Something to tell a pod's owner. It recurs in every plan while it holds.
struct PodNotice {
  struct DelayIgnored {
    /// As the pod's annotation was read.
    Result<Duration> own;
    Duration least{};
  };
  struct NotModelled {
    std::string constraint;
  };
  struct NoGroupFits {
    /// The first groups, each with model::misfit() of its declared node.
    std::vector<std::pair<std::string, std::string>> misfits;
    std::size_t more = 0;
  };

  model::Key pod;
  std::string uid;
  std::variant<DelayIgnored, NotModelled, NoGroupFits> finding;
};

struct GroupPlan {
  std::vector<GroupAction> actions;
  /// One for each group, in the order given.
  std::vector<GroupReport> reports;
  std::vector<PodNotice> notices;
  /// When time alone will change the plan.
  std::optional<Time> next;
};

/// Whether a pool has room on the node although none of its pods is bound there.
using IsPromised = std::function<bool(const Name& node)>;

/// `delay` is --new-pod-scale-up-delay. Ties go to the group that comes first. The caller carries out the actions, and
/// brings each group's replicas and memory up to date, before it plans again.
GroupPlan plan_node_groups(const Census& census, const IsPromised& is_promised, std::span<const GroupState> groups,
                           Duration delay, Time now);

}  // namespace berth::plan
