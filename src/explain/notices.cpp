#include <utility>

#include "base/text.hpp"
#include "explain/words.hpp"

namespace berth::explain {
namespace {

std::string message_of(const plan::RunnerGone& gone) {
  return formatted("Runner {} {}{}", gone.runner, in_words(gone.fate),
                   gone.job.empty() ? "" : "; its job was " + gone.job);
}

std::string message_of(const plan::PodRefused& refused) {
  if (!refused.node.empty()) return formatted("node {} did not run a placeholder: {}", refused.node, refused.words);
  return refused.role == model::Role::runner ? "could not create a runner: " + refused.words : refused.words;
}

std::string message_of(const plan::JobPodKilled& killed) {
  return formatted("Pod {} on node {} was killed: {}; its job was {}", killed.pod, killed.node, killed.words,
                   killed.job.empty() ? "that of runner " + killed.runner : killed.job);
}

std::string message_of(const plan::RoomLost& lost) {
  if (lost.runner.empty())
    return formatted("A pod of higher priority took a reserved slot on node {}; reserving it again", lost.node);
  return formatted("The workflow room of runner {} on node {} was lost{}{}; reserving it again", lost.runner, lost.node,
                   lost.words.empty() ? "" : " to ", lost.words);
}

std::string message_of(const plan::AssignedAboveOffer& above) {
  return formatted("GitHub has assigned {} against an offer of {}; reserving room for them",
                   counted(above.assigned, "job"), above.offer);
}

}  // namespace

std::string in_words(const plan::Fate& fate) {
  using enum plan::Fate::Kind;
  const std::string detail = fate.detail.empty() ? "" : ": " + fate.detail;
  switch (fate.kind) {
    case finished:
      return "finished";
    case exited_without_job:
      return "exited without running a job";
    case version_refused:
      return "exited with code 7: GitHub no longer accepts the version of the runner in " +
             (fate.detail.empty() ? "its image" : printable(fate.detail, 300));
    case deleted:
      return "was deleted" + detail;
    case failed_in_job:
    case failed_before_job:
      return "failed" + detail;
    case unschedulable:
      return "cannot be scheduled" + detail;
    case forgotten_by_scheduler:
      return formatted("was not bound although its room on node {} is free; making it again", fate.node);
    case turned_down:
      return formatted("did not get its room on node {}{}", fate.node, detail);
    case never_scheduled:
      return formatted("did not get its room on node {}: it was never scheduled", fate.node);
    case room_gone:
      return formatted("did not get its room on node {}: that room has gone", fate.node);
    case workflow_room_gone:
      return "lost its workflow pod's room before it started";
    case name_taken:
      return "has the name of another runner at GitHub; making it again";
    case on_bad_node:
      return "was starting on a node where pods do not start";
    case cannot_start:
      return "cannot start" + detail;
    case start_timed_out:
      return "did not start within " + format_duration(fate.limit) + detail;
    case never_registered:
      return "never registered: GitHub did not hear from it within " + format_duration(fate.limit);
    case outlived_cancelled_job:
      return "outlived its cancelled job";
    case outlived_job:
      return formatted("was still running {}after its job ended",
                       fate.limit > 0s ? format_duration(fate.limit) + " " : "");
    case node_lost:
      return formatted("lost its node, {}", fate.node);
    case not_needed:
      return "was not needed";
    case outdated:
      return "was idle on an earlier template";
    case in_way_of_trial:
      return "was idle, and in the way of a trial runner";
    case on_draining_node:
      return "was idle on a draining node";
    case on_unsuited_node:
      return "was idle on a node that its workflow pod cannot use";
    case on_needless_node:
      return "was idle on a node that could go";
    case without_workflow_room:
      return "was idle without workflow room";
    case room_yielded:
      return "was idle in room that " + fate.detail + " waits for";
  }
  std::unreachable();
}

Statement in_words(const plan::Failure& failure) {
  return {std::string(to_text(reason_of(failure))), std::visit([](const auto& it) { return message_of(it); }, failure)};
}

Statement in_words(const plan::Notice& notice) {
  const Overloaded cases{
      [](const plan::Failure& it) { return in_words(it); },
      [](const plan::NodeFailing& it) {
        return Statement{"NodeFailing", "Reserving elsewhere, as " + in_words(it.node, it.suspect)};
      },
      [](const plan::JobPodKilled& it) { return Statement{"JobPodKilled", message_of(it)}; },
      [](const plan::RoomLost& it) { return Statement{std::string(to_text(plan::Reason::room_lost)), message_of(it)}; },
      [](const plan::AssignedAboveOffer& it) { return Statement{"AssignedAboveOffer", message_of(it)}; },
      [](const plan::Surprise& it) { return Statement{it.reason, it.message}; }};
  return std::visit(cases, notice);
}

std::string in_words(const Name& node, const plan::Suspects::Node& suspect) {
  const Overloaded cases{[](const std::string& words) { return words; },
                         [](plan::Suspects::TimedOut) { return std::string("the last timed out"); },
                         [](const plan::Fate& fate) { return "the last " + in_words(fate); }};
  return formatted("{} do not start on node {}{}: {}", suspect.role == model::Role::runner ? "runners" : "placeholders",
                   node, suspect.is_proven ? ", though they do on others" : "", std::visit(cases, suspect.sign));
}

}  // namespace berth::explain
