#pragma once

#include <string>
#include <variant>

#include "model/pod.hpp"

// Why a runner goes, or a pod could not be had. src/explain has the sentences.
namespace berth::plan {

/// The words are the reasons of Events and conditions.
enum class Reason {
  finished,
  cancelled,
  surplus,
  outdated,
  drained,
  reclaimed,
  moved,
  room_lost,
  /// It was not bound although its room is there, so its slot keeps that room.
  scheduler_stalled,
  runner_lost,
  runner_lingered,
  runner_failed,
  runner_outdated,
  runner_never_registered,
  runner_name_taken,
  runner_refused,
  placeholder_refused,
  placeholder_rejected,
  quota_exceeded,
  /// It gave no answer, or one that may be different next time.
  api_server_failed,
};

std::string_view to_text(Reason reason);

/// Whether a runner that goes for this reason before it is bound may have been failed by its room. If not, that stays.
constexpr bool may_be_its_room(Reason reason) {
  return reason == Reason::room_lost || reason == Reason::runner_lost || reason == Reason::runner_failed;
}

/// What a runner's going counts as.
enum class Verdict {
  routine,
  /// Worth a warning.
  lost,
  /// Counts towards backing off.
  failed_to_start,
  /// A clean exit with no job known: a failure to start if GitHub still had the runner.
  suspect,
};

/// What has become of a runner that has to go.
struct Fate {
  enum class Kind {
    // It has ended.
    finished,
    exited_without_job,
    version_refused,
    deleted,
    failed_in_job,
    failed_before_job,
    // It has no node.
    unschedulable,
    forgotten_by_scheduler,
    turned_down,
    never_scheduled,
    room_gone,
    workflow_room_gone,
    // It does not start.
    name_taken,
    on_bad_node,
    cannot_start,
    start_timed_out,
    never_registered,
    // It does not end.
    outlived_cancelled_job,
    outlived_job,
    node_lost,
    // It is idle.
    not_needed,
    outdated,
    in_way_of_trial,
    on_draining_node,
    on_unsuited_node,
    on_needless_node,
    without_workflow_room,
    room_yielded,
  };

  Kind kind = Kind::finished;
  /// The kubelet's or the scheduler's words, the image that GitHub refuses, or the pool that gets the room.
  std::string detail;
  /// The time-out that has passed, if one has.
  Duration limit{};
  /// Where it is, or was going.
  Name node;

  [[nodiscard]] Verdict verdict() const;
  [[nodiscard]] Reason reason() const;
};

struct RunnerGone {
  Name runner;
  Fate fate;
  std::string job;
};

/// By the API server, or by the pod's node if it had one.
struct PodRefused {
  Reason reason = Reason::placeholder_refused;
  model::Role role = model::Role::runner_placeholder;
  Name node;
  std::string words;
};

using Failure = std::variant<RunnerGone, PodRefused>;

Reason reason_of(const Failure& failure);

}  // namespace berth::plan
