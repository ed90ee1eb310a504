#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/placement.hpp"
#include "model/pod.hpp"
#include "plan/reasons.hpp"

namespace berth::plan {

/// One pod, not merely its name.
struct PodRef {
  model::Key key;
  Name uid;
  Name pool;
};

/// Why a placeholder goes. The words are metric labels.
enum class Why {
  claimed,
  renewed,
  excess,
  timeout,
  terminal,
  broken,
  outdated,
  unusable,
  gave_way,
  reclaimed,
  moved,
  orphan,
  /// A worker that the scheduler will not place.
  stuck
};
std::string_view to_text(Why why);

struct Removal {
  PodRef pod;
  Why why = Why::excess;
  /// It stays if it has been bound meanwhile, which a silent watch would hide.
  bool is_for_want_of_a_node = false;

  [[nodiscard]] bool is_of_placeholder() const { return why != Why::orphan && why != Why::stuck; }
};

struct NewPod {
  Name name;
  model::Role role = model::Role::runner_placeholder;
  Name slot;
  Name shape;
  /// The node to pin it to, if any.
  Name node;
  model::Purpose purpose = model::Purpose::reserve;
  /// The runner of this placeholder's slot.
  Name runner;
  /// As in model::Pod.
  std::vector<model::Room> rooms;
  model::Protection protection = model::Protection::none;
  Duration lifetime{};
  bool for_steps = false;
  bool scout = false;
  /// It could preempt, so the scheduler is not to see it before its room is free.
  bool gated = false;
  /// Whatever priority class its pool's placeholders have.
  bool has_default_class = false;
  /// It keeps off the nodes on which its pool has a sentry.
  bool avoids_sentries = false;

  /// How long its predecessors waited for room.
  Duration waited{};
  /// The host names that it is kept to, so that no node is bought for it.
  std::optional<std::vector<std::string>> held_to;
  /// Or it is kept to these nodes, so that no other kind is.
  std::shared_ptr<const model::BurstSpec> burst_only;
};

/// The pod as the cache will first show it, but for its pool, revision and amounts.
model::Pod as_created(const NewPod& pod, const Name& space);

/// Creates a placeholder that has yet to find its room.
struct Reserve {
  NewPod pod;
};

/// Passes a slot's room on to new pods, which are pinned to it.
struct Swap {
  enum class Order {
    /// Create, nominate, delete: the room is never free.
    guarded,
    /// Delete, create, nominate: a quota has no room for both.
    guarded_late,
    /// The same with a pause before creating. The quota comes back late, and until then only a hook's headroom is left.
    guarded_slow,
    /// Delete, create: no other pod waits for the room.
    direct,
  };

  /// Its own predecessors, and other placeholders that have got into its room.
  std::vector<Removal> predecessors;
  std::vector<NewPod> successors;
  Order order = Order::direct;
};

/// The rest of a swap, for a successor that exists already: nominates it, then deletes the placeholders in its room.
struct MakeWay {
  PodRef pod;
  /// The slot whose room it gets.
  Name slot;
  /// Unset: it stays as it is. Empty: it is withdrawn.
  std::optional<Name> nomination;
  std::vector<Removal> predecessors;
  /// Instead: an autoscaler has tainted the node, and the pod can go nowhere else.
  bool tolerate_removal = false;
};

/// Shows the scheduler a successor that Berth created gated.
struct Ungate {
  PodRef pod;
};

/// Deletes a placeholder, or a hook pod whose runner has gone.
struct Release {
  Removal removal;
};

/// Gets a runner its JIT config.
struct Register {
  PodRef runner;
  /// An earlier attempt may have succeeded.
  bool check_first = false;
};

/// Deregisters a runner and, unless GitHub calls it busy, deletes it.
struct Retire {
  PodRef runner;
  Fate fate;
  std::string job;
  Time launched_at;
  /// Empty unless it was bound.
  Name node;
  bool loss_reported = false;
  bool skip_github = false;
  /// Its node cannot confirm that it has stopped.
  bool force = false;
};

/// Writes on a pod what it serves, and sets its protection.
struct Mark {
  PodRef pod;
  Name slot;
  model::Protection protection = model::Protection::none;
  /// For a runner.
  std::string job;
  std::vector<model::Room> rooms;
  bool gives_up_room = false;
  /// For a placeholder.
  Name runner;
  bool for_steps = false;
  bool sentry = false;
};

/// Makes the pod as it will be once the cache shows the mark.
void show(const Mark& mark, model::Pod& pod);
/// Whether the cache has caught up with a mark on a job's own pod. One on a placeholder stands for good.
bool is_shown(const Mark& mark, const model::Pod& pod);

/// Pins and ungates a pod that a hook or a Deployment has made.
struct Steer {
  PodRef pod;
  model::Role role = model::Role::workflow;
  PodRef runner;
  Name slot;
  /// Empty: anywhere.
  Name node;
};

/// Takes jobs that GitHub has made available.
struct Acquire {
  std::vector<std::int64_t> requests;
  /// The jobs that the statistics count already.
  int assigned = 0;
};

using Action = std::variant<Reserve, Swap, MakeWay, Ungate, Release, Register, Retire, Mark, Steer, Acquire>;

/// How a write went.
struct Outcome {
  enum class Kind {
    done,
    /// There was no such thing, which for a removal is as good as done.
    absent,
    /// GitHub says that the runner has a job, or that another has its name.
    busy,
    over_quota,
    /// GitHub's limit on registrations has been reached.
    throttled,
    /// The server said no, and will again.
    refused,
    /// It may work next time, and may even have worked.
    failed,
  };

  Kind kind = Kind::done;
  std::string message;

  [[nodiscard]] bool ok() const { return kind == Kind::done || kind == Kind::absent; }
};

}  // namespace berth::plan
