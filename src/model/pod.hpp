#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"
#include "model/names.hpp"
#include "model/resources.hpp"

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
  /// Eviction is refused, but an autoscaler may choose its node.
  budget,
  full,
};

/// The fields of a pod that Berth reads.
struct Pod {
  Key key;
  Name uid;
  Role role = Role::foreign;
  Name pool;
  Name shape;
  Name revision;
  /// The runner that a workflow pod, a step pod or a claimed placeholder belongs to.
  Name runner;
  /// What a runner is running, in words.
  std::string job;
  bool scout = false;
  bool held = false;
  /// For room, before it was created.
  Duration waited{};
  Protection protection = Protection::none;

  Resources requests;
  Resources limits;
  Name node;
  Name pinned_to;
  Name nominated_to;
  bool gated = false;
  /// It has been let onto a node that an autoscaler is removing.
  bool tolerates_removal = false;
  /// The scheduler's message, while it finds no node.
  std::string unschedulable;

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
  /// Why it has ended or cannot start, in the words of the kubelet or of whoever evicted it.
  std::string trouble;

  [[nodiscard]] bool finished() const { return phase == Phase::succeeded || phase == Phase::failed; }
  /// Whether removing other pods could let it be scheduled.
  [[nodiscard]] bool lacks_room() const;
  /// Whether it waits for something that does not exist, such as a volume claim.
  [[nodiscard]] bool lacks_object() const { return unschedulable.contains("\" not found"); }
  [[nodiscard]] bool occupies_node() const { return !node.empty() && !finished(); }
  bool operator==(const Pod&) const = default;
};

/// Of a pod that is not Berth's, only what says how much room it takes is kept.
Pod decode_pod(JsonView object);

}  // namespace berth::model
