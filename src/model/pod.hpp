#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "model/names.hpp"
#include "model/resources.hpp"
#include "model/verdicts.hpp"

namespace berth::model {

enum class Role { foreign, runner, workflow, step, worker, runner_placeholder, workflow_placeholder };
enum class Phase { pending, running, succeeded, failed };

std::string_view to_text(Role role);
inline bool is_placeholder(Role role) {
  return role == Role::runner_placeholder || role == Role::workflow_placeholder;
}

/// A worker stands where a runner would.
inline bool is_runner_side(Role role) {
  return role == Role::runner || role == Role::worker || role == Role::runner_placeholder;
}

/// How a pod stands against drains and node autoscalers.
enum class Protection {
  none,
  /// Eviction is refused on admission. Karpenter would not choose the node of a pod that is in a budget.
  admission,
  /// Eviction is refused by the disruption budget too, so a drain waits.
  budget,
  full,
};

/// What a placeholder was made for.
enum class Purpose {
  /// To find room.
  reserve,
  /// To take over room that its slot has already.
  succeed,
  /// The same, for a slot that has a runner. It has the priority of the pod that it stands for.
  claim,
  /// To find room on a better node, after which its predecessor goes.
  move,
  /// To mark a node that is being cleared for its pool.
  beacon,
};

std::string_view to_text(Purpose purpose);

/// Room for one pod.
struct Room {
  Name node;
  Resources requests;

  bool operator==(const Room&) const = default;
};

std::string to_text(const std::vector<Room>& rooms);

/// The fields of a pod that Berth reads.
struct Pod {
  Key key;
  Name uid;
  Role role = Role::foreign;
  Name pool;
  Name slot;
  Name shape;
  Name revision;
  /// The runner that a workflow pod, a step pod or a claimed placeholder belongs to.
  Name runner;
  /// What a runner is running, in words.
  std::string job;
  /// For a runner: where its slot has room for the job's other pods.
  std::vector<Room> rooms;
  bool has_given_up_room = false;
  Purpose purpose = Purpose::reserve;
  bool for_steps = false;
  bool scout = false;
  bool held = false;
  bool burst_only = false;
  /// As a placeholder's priority class.
  bool has_default_class = false;
  /// A DaemonSet's or static pod, which keeps no autoscaler from removing its node.
  bool comes_with_node = false;
  bool sentry = false;
  /// For room, before it was created.
  Duration waited{};
  Protection protection = Protection::none;

  /// All that it takes of its node.
  Resources requests;
  Resources limits;
  Name node;
  Name pinned_to;
  Name nominated_to;
  bool gated = false;
  /// It has been let onto a node that an autoscaler is removing.
  bool tolerates_removal = false;
  Refusal unschedulable;

  Phase phase = Phase::pending;
  bool terminating = false;
  bool has_finalizer = false;
  Time created;
  std::optional<Time> started;
  /// Its active deadline; zero for none.
  Duration lifetime{};
  /// Of the runner container.
  bool container_started = false;
  std::optional<int> exit_code;
  std::optional<Time> exited;
  /// Another of its containers runs, which may go on until the pod is deleted.
  bool has_running_helper = false;
  Trouble trouble;

  [[nodiscard]] bool finished() const { return phase == Phase::succeeded || phase == Phase::failed; }
  [[nodiscard]] bool lacks_room() const { return unschedulable.kind == Refusal::Kind::room; }
  [[nodiscard]] bool occupies_node() const { return !node.empty() && !finished(); }
  bool operator==(const Pod&) const = default;
};

/// Of a pod that is not Berth's, only what says how much room it takes or waits for is kept.
Pod decode_pod(JsonView object);

}  // namespace berth::model
