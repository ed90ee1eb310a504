#include "plan/reasons.hpp"

#include <array>
#include <utility>

namespace berth::plan {
namespace {

std::pair<Verdict, Reason> meaning_of(Fate::Kind kind) {
  using enum Fate::Kind;
  switch (kind) {
    case finished:
      return {Verdict::routine, Reason::finished};
    case workflow_room_gone:
      return {Verdict::routine, Reason::room_lost};
    case on_bad_node:
    case on_unsuited_node:
    case on_needless_node:
    case without_workflow_room:
      return {Verdict::routine, Reason::moved};
    case outlived_cancelled_job:
      return {Verdict::routine, Reason::cancelled};
    case not_needed:
    case in_way_of_trial:
      return {Verdict::routine, Reason::surplus};
    case outdated:
      return {Verdict::routine, Reason::outdated};
    case on_draining_node:
      return {Verdict::routine, Reason::drained};
    case room_yielded:
      return {Verdict::routine, Reason::reclaimed};
    case exited_without_job:
      return {Verdict::suspect, Reason::runner_failed};
    case deleted:
    case node_lost:
      return {Verdict::lost, Reason::runner_lost};
    case failed_in_job:
      return {Verdict::lost, Reason::runner_failed};
    case forgotten_by_scheduler:
      return {Verdict::lost, Reason::scheduler_stalled};
    case turned_down:
    case never_scheduled:
    case room_gone:
      return {Verdict::lost, Reason::room_lost};
    case name_taken:
      return {Verdict::lost, Reason::runner_name_taken};
    case outlived_job:
      return {Verdict::lost, Reason::runner_lingered};
    case version_refused:
      return {Verdict::failed_to_start, Reason::runner_outdated};
    case failed_before_job:
    case unschedulable:
    case cannot_start:
    case start_timed_out:
      return {Verdict::failed_to_start, Reason::runner_failed};
    case never_registered:
      return {Verdict::failed_to_start, Reason::runner_never_registered};
  }
  std::unreachable();
}

}  // namespace

std::string_view to_text(Reason reason) {
  constexpr std::array<std::string_view, 20> words{"Finished",
                                                   "Cancelled",
                                                   "Surplus",
                                                   "Outdated",
                                                   "Drained",
                                                   "Reclaimed",
                                                   "Moved",
                                                   "RoomLost",
                                                   "SchedulerStalled",
                                                   "RunnerLost",
                                                   "RunnerLingered",
                                                   "RunnerFailed",
                                                   "RunnerOutdated",
                                                   "RunnerNeverRegistered",
                                                   "RunnerNameTaken",
                                                   "RunnerRefused",
                                                   "PlaceholderRefused",
                                                   "PlaceholderRejected",
                                                   "QuotaExceeded",
                                                   "ApiServerFailed"};
  return words.at(static_cast<std::size_t>(reason));
}

Verdict Fate::verdict() const {
  return meaning_of(kind).first;
}

Reason Fate::reason() const {
  return meaning_of(kind).second;
}

Reason reason_of(const Failure& failure) {
  const auto* gone = std::get_if<RunnerGone>(&failure);
  return gone != nullptr ? gone->fate.reason() : std::get<PodRefused>(failure).reason;
}

}  // namespace berth::plan
