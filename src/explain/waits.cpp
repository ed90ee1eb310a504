#include "base/text.hpp"
#include "explain/words.hpp"

namespace berth::explain {
namespace {

Statement pending_in_words(const plan::PlaceholdersPending& pending) {
  const std::string_view own_kind = pending.are_for_workers ? "worker placeholder" : "runner placeholder";
  const std::string_view kind = pending.role == model::Role::runner_placeholder ? own_kind : "workflow placeholder";
  const std::string message = counted(pending.count, kind) + " Pending: " + pending.words;
  if (!pending.delay) return {pending.is_unschedulable ? "Unschedulable" : "PlaceholderNotStarting", message};
  return {"ScaleUpDelayed",
          formatted("{} A node is added after scaleUpDelay, {}.", message, format_duration(*pending.delay))};
}

Statement shortage_in_words(const plan::QuotaShortage& shortage) {
  return {std::string(to_text(plan::Reason::quota_exceeded)),
          formatted("ResourceQuota {} has {} of {} left, and the next {} needs {}{}", shortage.quota,
                    model::format_quantity(shortage.left), shortage.resource,
                    shortage.is_for_worker ? "worker" : "placeholder", model::format_quantity(shortage.needed),
                    shortage.has_replacement ? " with its replacement" : "")};
}

}  // namespace

Statement in_words(const plan::RoomWait& wait) {
  const Overloaded cases{
      [](std::monostate) { return Statement{"LostJobsCounted"}; },
      [](const plan::PlaceholdersPending& it) { return pending_in_words(it); },
      [](const plan::RoomOnOffer& it) {
        return Statement{"AwaitingIdleRoom",
                         formatted("the room on node {} is still on offer for another job", it.node)};
      },
      [](const plan::QuotaShortage& it) { return shortage_in_words(it); },
      [](const plan::Failure& it) { return in_words(it); },
      [](const plan::VolumePending& it) {
        return Statement{"VolumePending", formatted("runner {} waits for its volume{}{}", it.runner,
                                                    it.words.empty() ? "" : ": ", it.words)};
      },
      [](const plan::NodeNotReady& it) {
        return Statement{"NodeNotReady", formatted("runner {} is on node {}, which is not ready", it.runner, it.node)};
      }};
  Statement words = std::visit(cases, wait.cause);
  if (wait.lost_jobs > 0) {
    words.message += formatted("{}GitHub still counts {} against the offer", words.message.empty() ? "" : "; ",
                               counted(wait.lost_jobs, "lost job"));
  }
  return words;
}

Statement in_words(const plan::HookWait& wait) {
  if (!wait.refusal) return {"RoomLost", formatted("{} waits for its room to be reserved again", wait.pod)};
  return {wait.role == model::Role::step ? "StepPodPending" : "WorkflowPodPending",
          formatted("{} waits for room{}: {}", wait.pod, wait.has_part ? "" : " (reserve.containerSteps would hold it)",
                    *wait.refusal)};
}

}  // namespace berth::explain
