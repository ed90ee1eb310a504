#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/pod.hpp"
#include "plan/room/holds.hpp"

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
  orphan
};
std::string_view to_text(Why why);

struct Removal {
  PodRef pod;
  Why why = Why::excess;
};

struct NewPod {
  Name name;
  model::Role role = model::Role::runner_placeholder;
  Name shape;
  /// The node to pin it to, if any.
  Name node;
  /// The runner that has claimed this placeholder.
  Name runner;
  model::Protection protection = model::Protection::none;
  Duration lifetime{};
  bool scout = false;
  /// It takes over room that is already on offer or claimed, so it counts before it runs.
  bool inherits = false;
  /// It marks the node that is being cleared for its pool.
  bool beacon = false;
  /// The hold of the vacancy that it fills.
  HoldId hold = 0;
  /// The placeholder on a burst node that goes once this one is secured.
  Name replaces;

  /// How long its predecessors waited for room, and how much longer a node autoscaler is to let it wait.
  Duration waited{};
  Duration scale_up_delay{};
  /// The host names that it is kept to, while Berth itself holds the overflow back.
  std::optional<std::vector<std::string>> held_to;
};

/// How long a placeholder's deletion and a pod's creation are tried again after a failure that may pass.
inline constexpr Duration hand_over_patience = 10s;

/// Deletes placeholders, then creates pods: a hand-over, a renewal or a new reservation.
struct Launch {
  std::vector<Removal> first_remove;
  std::vector<NewPod> pods;
};

/// Deletes a placeholder, or a hook pod whose runner has gone.
struct Release {
  Removal removal;
};

/// Has the scheduler keep other placeholders out of a pinned pod's room, then deletes those that got in.
struct MakeWay {
  PodRef pod;
  /// Empty if it is nominated already.
  Name nominate_to;
  std::vector<Removal> intruders;
  /// Instead: an autoscaler has tainted the node, and the pod can go nowhere else.
  bool tolerate_removal = false;
};

/// Gets a runner its JIT config.
struct Register {
  PodRef runner;
  /// An earlier attempt may have succeeded.
  bool check_first = false;
};

/// Deregisters a runner and, unless GitHub calls it busy, deletes it.
struct Retire {
  enum class Verdict {
    routine,
    /// Worth a warning.
    lost,
    /// Counts towards backing off.
    failed_to_start,
    /// A clean exit with no job known: a failure to start if GitHub still had the runner.
    suspect,
  };

  PodRef runner;
  Verdict verdict = Verdict::routine;
  /// An Event's reason, and its words.
  std::string reason;
  std::string cause;
  std::string job;
  Time launched_at;
  bool loss_reported = false;
  bool skip_github = false;
  /// Its node cannot confirm that it has stopped.
  bool force = false;
  /// It is not bound although its room is there, so that room stays held for a successor.
  bool keeps_room = false;
};

/// Records a job or a claim on a pod, and sets its protection.
struct Mark {
  PodRef pod;
  model::Protection protection = model::Protection::none;
  std::string job;
  Name runner;
};

/// Frees a gated hook pod's room, then pins and ungates the pod.
struct Steer {
  PodRef pod;
  model::Role role = model::Role::workflow;
  PodRef runner;
  /// Empty: anywhere.
  Name node;
  std::vector<Removal> first_remove;
};

/// Takes jobs that GitHub has made available.
struct Acquire {
  std::vector<std::int64_t> requests;
  /// The jobs that the statistics count already.
  int assigned = 0;
};

using Action = std::variant<Launch, Release, MakeWay, Register, Retire, Mark, Steer, Acquire>;

/// How a write went.
struct Outcome {
  enum class Kind {
    done,
    /// There was no such thing, which for a removal is as good as done.
    absent,
    /// GitHub says that the runner has a job, or that another has its name.
    busy,
    over_quota,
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
