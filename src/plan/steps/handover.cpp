#include <algorithm>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Protection;
using model::Role;

/// GitHub reports a job's end within moments of its runner's, and may refill it in the same message.
constexpr Duration report_delay = 1s;

using VacancyEntry = std::pair<const Name, Vacancy>;

bool may_launch(Draft& draft, const Crew& crew) {
  const PoolState& state = draft.state;
  if (!state.statistics || crew.has_fresh_failure || draft.runner_launches <= 0 ||
      !draft.reached(state.starts.retry_at))
    return false;
  const bool has_trial_runner = crew.launched > 0 || !std::ranges::all_of(crew.runners, &Runner::busy);
  return !draft.plan.failing || !has_trial_runner;
}

NewPod new_runner(Draft& draft, Crew& crew, const Name& shape, const Name& node) {
  NewPod runner = draft.new_pod(Role::runner, shape);
  runner.node = node;
  // Born protected: a job may reach it before any later write could.
  const Protection when_idle = draft.spec.lifecycle.evict_idle_runners ? Protection::none : Protection::budget;
  runner.protection = crew.waiting > 0 ? Protection::full : when_idle;
  ++crew.launched;
  --draft.runner_launches;
  return runner;
}

/// Launches up to `count` runners into the slots that are ready, and takes those out of the list.
void launch_into(Draft& draft, Crew& crew, List<Slot>& slots, int count) {
  if (count <= 0) return;
  std::erase_if(slots, [&](const Slot& slot) {
    if (count <= 0 || !may_launch(draft, crew)) return false;
    const bool ready = std::ranges::all_of(slot.parts, [&](const Placeholder& part) {
      return part.standing != Standing::inheriting && draft.can_write(*part.tracked);
    });
    // An idle runner would only have to follow.
    if (!ready || (crew.jobs_without_runner() == 0 && is_about_to_move(draft, slot))) return false;
    const Tracked& placeholder = *slot.parts.front().tracked;
    const NewPod runner = new_runner(draft, crew, slot.shape()->id, placeholder.pod.node);
    draft.plan.actions.emplace_back(
        Launch{.first_remove = {draft.remove(placeholder, Why::claimed)}, .pods = {runner}});
    const Protection protection = runner.protection == Protection::full ? Protection::full : Protection::none;
    for (std::size_t part = 1; part < slot.parts.size(); ++part) {
      const Tracked& claim = *slot.parts[part].tracked;
      draft.act(claim, Mark{.pod = claim.ref(), .protection = protection, .runner = runner.name});
    }
    --count;
    return true;
  });
}

/// The vacancies that a successor could use, newest first. Those of jobs that still run are left alone.
List<const VacancyEntry*> usable_vacancies(Draft& draft, const Inventory& inventory) {
  List<const VacancyEntry*> usable(draft.scratch());
  for (const VacancyEntry& entry : draft.state.vacancies) {
    const auto& [runner_name, vacancy] = entry;
    const Tracked* runner = draft.pod(runner_name);
    if (runner != nullptr && runner->pod.occupies_node()) continue;
    // The room of its workflow pod is about to join it.
    const Tracked* workflow = draft.spec.has_workflow_pods() ? draft.pod(vacancy.workflow_pod) : nullptr;
    if (workflow != nullptr && workflow->pod.occupies_node() && !draft.reached(vacancy.since + bind_patience)) continue;
    const model::SlotShape* shape = draft.known_shape(vacancy.shape);
    const auto [first_claim, last_claim] = inventory.claimed.equal_range(runner_name);
    const auto claims =
        std::count_if(first_claim, last_claim, [](const auto& claim) { return claim.second.holds_room(); });
    const bool is_whole = shape != nullptr &&
                          std::ranges::contains(vacancy.parts, Role::runner, &Vacancy::Part::role) &&
                          count_of(vacancy.parts) + claims > shape->workflow_pods;
    const bool good = is_whole && std::ranges::all_of(vacancy.parts, [&](const auto& part) {
                        // Its job may have been of a template with another layout.
                        const bool is_apart = part.node != vacancy.parts.front().node;
                        return (!is_apart || shape->layout != model::SlotShape::Layout::one_node) &&
                               draft.is_open(part.node, shape, part.role) &&
                               !draft.is_overbooked(part.node, side_of(*shape, part.role).requests);
                      });
    if (good) {
      usable.push_back(&entry);
    } else {
      draft.plan.dropped_vacancies.push_back(runner_name);
    }
  }
  put_in_order(usable, [&](const VacancyEntry* entry) { return draft.now - entry->second.since; });
  return usable;
}

bool is_being_cleared(const Draft& draft, const Vacancy& vacancy) {
  return std::ranges::any_of(draft.world.clearings, [&](const Clearing& clearing) {
    return clearing.pool != draft.state.key &&
           std::ranges::contains(vacancy.parts, clearing.node, &Vacancy::Part::node);
  });
}

/// A one-pod job goes straight into a vacancy. With `undisputed_only`, only where nobody else has a use for the room.
void launch_into_vacancies(Draft& draft, Crew& crew, List<const VacancyEntry*>& vacancies, int count,
                           bool undisputed_only) {
  std::erase_if(vacancies, [&](const VacancyEntry* entry) {
    const Vacancy& vacancy = entry->second;
    const Vacancy::Part& part = vacancy.parts.front();
    if (count <= 0 || draft.known_shape(vacancy.shape)->workflow_pods > 0 || !may_launch(draft, crew)) return false;
    const bool disputed = vacancy.shape != draft.state.settings.shape || is_being_cleared(draft, vacancy) ||
                          draft.is_overflow(part.node, part.role) ||
                          !draft.world.holds->to_give_way(part.hold, {}).empty();
    if (undisputed_only && disputed) return false;
    NewPod runner = new_runner(draft, crew, vacancy.shape, part.node);
    runner.hold = part.hold;
    draft.plan.actions.emplace_back(Launch{.first_remove = draft.intruders_of(part.hold), .pods = {runner}});
    --count;
    return true;
  });
}

/// Turns a vacancy into a slot, for a job that cannot go into it directly.
void refill(Draft& draft, const Vacancy& vacancy) {
  Launch launch;
  for (const Vacancy::Part& part : vacancy.parts) {
    NewPod successor =
        draft.new_pod(part.role == Role::runner ? Role::runner_placeholder : Role::workflow_placeholder, vacancy.shape);
    successor.node = part.node;
    successor.inherits = true;
    successor.hold = part.hold;
    launch.pods.push_back(std::move(successor));
    launch.first_remove.append_range(draft.intruders_of(part.hold));
  }
  draft.plan.actions.emplace_back(std::move(launch));
}

}  // namespace

void hand_over(Draft& draft, Crew& crew, Stock& stock, const Inventory& inventory) {
  auto vacancies = usable_vacancies(draft, inventory);
  launch_into_vacancies(draft, crew, vacancies, crew.missing(), true);
  launch_into(draft, crew, stock.slots, crew.missing());
  // What is on its way out serves only jobs that were taken while it was on offer.
  launch_into(draft, crew, stock.outgoing, crew.jobs_without_runner() - count_of(stock.slots));
  const int slots = count_of(stock.slots) + count_of(stock.outgoing);
  launch_into_vacancies(draft, crew, vacancies, crew.jobs_without_runner() - slots, false);

  int for_jobs = crew.jobs_without_runner() - slots;
  int for_offer = committed_room(draft, crew) - holders(crew) - slots;
  for (const VacancyEntry* entry : vacancies) {
    const auto& [runner, vacancy] = *entry;
    const bool only_slow_start = draft.runner_launches <= 0 && draft.known_shape(vacancy.shape)->workflow_pods == 0;
    const bool settling = draft.state.unreported.contains(runner) && !draft.reached(vacancy.since + report_delay);
    if (for_jobs > 0 && !only_slow_start) {
      refill(draft, vacancy);
      ++stock.refilled;
    } else if (for_offer > 0 || settling) {
      ++stock.vacancies;
      stock.settling += settling && for_jobs <= 0 && !is_being_cleared(draft, vacancy) ? 1 : 0;
    } else {
      draft.plan.dropped_vacancies.push_back(runner);
    }
    --for_jobs;
    --for_offer;
  }
  const auto frees_claim = [&](const Name& runner) { return inventory.claimed.contains(runner); };
  if (std::ranges::any_of(draft.plan.dropped_vacancies, frees_claim)) draft.reached(draft.now + 1ms);
}

}  // namespace berth::plan
