// Which slots get the runners that are missing.

#include <algorithm>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Protection;

/// GitHub is being asked to let them go, and may answer that they have a job.
int parting_runners(const Draft& draft) {
  return count_of(draft.doomed | std::views::keys, [&](const Tracked* runner) {
    return runner->serving() && runner->at.running && !runner->at.node_lost && !runner->has_job() &&
           (runner->writes.stage == Writes::Stage::retiring || draft.has_action(*runner));
  });
}

bool may_launch(Draft& draft) {
  const Crew& crew = draft.crew;
  if (draft.spec.workers || !draft.state.statistics || crew.has_fresh_failure || draft.runner_launches <= 0 ||
      !draft.reached(draft.state.starts.retry_at))
    return false;
  // A runner on trial may take a job as well.
  const int others = count_of(crew.on_trial) + parting_runners(draft);
  if (others > 0 && crew.size() + crew.launched + others >= std::max(draft.limits.allowed, crew.jobs)) return false;
  return !draft.plan.failing || (crew.launched == 0 && std::ranges::all_of(crew.runners, &Tracked::has_job));
}

/// A runner goes only where a pod of the slot has run, so that room which the scheduler will not give costs no runner.
bool is_ready(const SlotView& slot) {
  if (is_mislabelled(slot)) return false;
  const auto* spent = std::get_if<Spent>(&slot.state);
  if (spent == nullptr) return true;
  return spent->vacant_since && std::ranges::all_of(slot.parts, [](const PartView& part) {
           return part.grade == Grade::vacant ? part.part->promise->cause == Promise::Cause::job_ended
                                              : part.part->tenant != nullptr && part.part->next == nullptr;
         });
}

bool launch(Draft& draft, const SlotView& slot) {
  if (!is_ready(slot) || !may_launch(draft)) return false;
  const Part& room = *slot.parts.front().part;
  NewPod runner = draft.new_pod(model::Role::runner, slot.slot->id, Slot::for_runner, slot.shape->id);
  runner.node = room.node();
  runner.rooms = rooms_of(*slot.slot, *slot.shape);
  // Born protected: a job may reach it before any later write could.
  runner.protection = draft.crew.waiting > 0 ? Protection::full : idle_protection(draft, runner.node);

  Successors successors{{runner, &room}};
  for (std::size_t index = Slot::for_workflow; index < slot.parts.size(); ++index) {
    const Tracked* old = slot.parts[index].placeholder;
    if (old != nullptr && old->pod.purpose == model::Purpose::claim && old->pod.shape == slot.shape->id) continue;
    const Protection protection = runner.protection == Protection::full ? Protection::full : Protection::none;
    successors.push_back(placeholder_for(draft, slot, index, runner.name, protection));
  }
  if (!swap(draft, std::move(successors), Why::claimed)) return false;
  ++draft.crew.launched;
  return true;
}

}  // namespace

bool launch_on_trial(Draft& draft, const SlotView& slot) {
  if (!launch(draft, slot)) return false;
  --draft.crew.launched;
  return true;
}

/// Only where nobody else has a use for the room.
bool reuse_if_undisputed(Draft& draft, SlotView& slot) {
  return draft.crew.missing() > 0 && is_undisputed(draft, slot) && launch(draft, slot);
}

bool hand_over_if_offered(Draft& draft, SlotView& slot) {
  if (draft.crew.missing() == 0 || slot.is_outgoing) return false;
  // An idle runner would only have to follow.
  return (draft.crew.jobs_without_runner() > 0 || !is_about_to_move(draft, slot)) && launch(draft, slot);
}

/// What is on its way out, or has been taken by another pool, serves only jobs that came while it was on offer.
bool hand_over_for_taken_job(Draft& draft, SlotView& slot) {
  const int better = slot.is<Spent>() ? draft.stock.usable() : draft.stock.secured;
  return draft.crew.jobs_without_runner() > better && !slot.is_shunned && launch(draft, slot);
}

}  // namespace berth::plan
