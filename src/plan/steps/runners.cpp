#include <algorithm>

#include "base/text.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Protection;
using model::Role;
using Verdict = Retire::Verdict;

constexpr int outdated_exit_code = 7;
/// A trial runner that stays up this long shows that runners start again.
constexpr Duration trial_time = 10s;
constexpr Duration node_patience = 1min;
/// For a pull or a configuration that fails. GitHub would take the job back long before the start time-out.
constexpr Duration trouble_patience = 30s;
/// For a pinned pod that the scheduler has not got to, or whose volume it waits for.
constexpr Duration scheduling_patience = 3min;
/// GitHub's counts and the cluster disagree for moments; a surplus must outlast those.
constexpr Duration surplus_patience = 2s;
constexpr Duration naming_patience = 30s;

constexpr std::string_view never_registered = "RunnerNeverRegistered";

/// For a runner that outlives its cancelled job. GitHub then says whether it has been given another.
constexpr Duration cancellation_patience = 5s;

/// Once runners have run without reaching GitHub, staying up proves nothing: GitHub has to count one as idle, or give
/// it a job.
bool awaits_registration(const PoolState& state) {
  return state.starts.reason == never_registered && (!state.statistics || state.statistics->idle_runners == 0);
}

/// GitHub may never count a runner as idle, so now and then a trial runner is offered for a job, and stays until one
/// comes. If it is broken that job is held up, so these trials grow rarer: the 4th failure, the 8th, and every 16th.
bool is_tried_with_job(const Setback& starts) {
  return starts.count < failures_to_stop_offering || starts.count == 4 || starts.count == 8 || starts.count % 16 == 0;
}

Retire retirement(const Tracked& runner, Verdict verdict, std::string reason, std::string cause) {
  return {.runner = runner.ref(),
          .verdict = verdict,
          .reason = std::move(reason),
          .cause = std::move(cause),
          .job = runner.job,
          .launched_at = runner.since,
          .loss_reported = runner.loss_reported};
}

Retire after_its_end(const Tracked& runner) {
  const model::Pod& pod = runner.pod;
  if (pod.exit_code == outdated_exit_code && runner.job.empty()) {
    return retirement(runner, Verdict::failed_to_start, "RunnerOutdated",
                      "exited with code 7: GitHub no longer accepts this version of the runner");
  }
  const bool clean = runner.exited_cleanly;
  if ((runner.job_done_at && runner.job_result == JobResult::succeeded) || (clean && !runner.job.empty()))
    return retirement(runner, Verdict::routine, "Finished", "finished");
  if (clean) return retirement(runner, Verdict::suspect, "RunnerFailed", "exited without running a job");
  if (pod.terminating) {
    return retirement(runner, Verdict::lost, "RunnerLost",
                      pod.trouble.empty() ? "was deleted" : "was deleted: " + pod.trouble);
  }
  return retirement(runner, runner.job.empty() ? Verdict::failed_to_start : Verdict::lost, "RunnerFailed",
                    pod.trouble.empty() ? "failed" : "failed: " + pod.trouble);
}

/// The scheduler can lose track of a pod whose victim was gone already, and try it again only after five minutes.
bool is_parked(Draft& draft, const Tracked& runner) {
  return runner.hold != 0 && !runner.pod.nominated_to.empty() && runner.pod.lacks_room() &&
         draft.world.holds->intruded_on(runner.place()).is_zero() && draft.can_take(runner.place(), runner);
}

std::optional<Retire> while_unbound(Draft& draft, const Tracked& runner) {
  const bool awaits_volume = runner.pod.unschedulable.contains("olume") && !runner.pod.lacks_room();
  const Duration grace = runner.pod.lacks_object() ? bind_patience : scheduling_patience;
  // No other slot would do better.
  if ((awaits_volume || runner.pod.lacks_object()) && draft.reached(runner.since + grace))
    return retirement(runner, Verdict::failed_to_start, "RunnerFailed",
                      "cannot be scheduled: " + runner.pod.unschedulable);
  const model::SlotShape* shape = draft.shape_of(runner);
  const bool patient = !runner.pod.nominated_to.empty() || (shape != nullptr && shape->runner.provisions_volume);
  const Duration patience = patient ? bind_patience * 6 : bind_patience;
  const bool refused =
      runner.unschedulable_since && !awaits_volume && draft.reached(*runner.unschedulable_since + patience);
  const bool closed = runner.unschedulable_since && !draft.is_open(runner.place(), shape, Role::runner);
  if (!refused && !closed && !draft.reached(runner.since + scheduling_patience)) return std::nullopt;
  Retire action =
      retirement(runner, Verdict::lost, "RoomLost",
                 formatted("did not get its room on node {}: {}", runner.place(),
                           runner.pod.unschedulable.empty() ? "it was never scheduled" : runner.pod.unschedulable));
  action.keeps_room = !closed && is_parked(draft, runner);
  if (action.keeps_room) {
    action.reason = "SchedulerStalled";
    action.cause = formatted("was not bound although its room on node {} is free; making it again", runner.place());
  }
  return action;
}

bool has_lost_node_for_good(Draft& draft, const Tracked& runner) {
  const bool is_back = runner.node_doubted_until.value_or(Time::max()) != Time::max();
  if (!runner.node_lost_at || is_back) return false;
  return draft.reached(*runner.node_lost_at + (draft.node(runner.pod.node) != nullptr ? node_patience : bind_patience));
}

/// Why a runner has to go whatever the demand, if it has.
std::optional<Retire> diagnose(Draft& draft, const Tracked& runner) {
  const model::LifecycleSpec& limits = draft.spec.lifecycle;
  if (runner.ended() || runner.pod.terminating) return after_its_end(runner);
  if (runner.registration == Registration::name_taken) {
    Retire action = retirement(runner, Verdict::lost, "RunnerNameTaken",
                               "has the name of another runner at GitHub; making it again");
    action.skip_github = true;
    return action;
  }
  if (runner.job_result == JobResult::canceled && !runner.node_lost_at) {
    if (!draft.reached(*runner.job_done_at + std::min(cancellation_patience, limits.linger_timeout)))
      return std::nullopt;
    return retirement(runner, Verdict::routine, "Cancelled", "outlived its cancelled job");
  }
  if (runner.job_done_at && !runner.node_lost_at) {
    if (!draft.reached(*runner.job_done_at + limits.linger_timeout)) return std::nullopt;
    return retirement(runner, Verdict::lost, "RunnerLingered",
                      formatted("was still running {} after its job ended", format_duration(limits.linger_timeout)));
  }
  if (has_lost_node_for_good(draft, runner))
    return retirement(runner, Verdict::lost, "RunnerLost", formatted("lost its node, {}", runner.pod.node));
  if (!runner.job.empty()) return std::nullopt;
  if (!runner.bound_at) return while_unbound(draft, runner);
  if (!runner.running_at) {
    if (runner.troubled_since && draft.reached(*runner.troubled_since + trouble_patience))
      return retirement(runner, Verdict::failed_to_start, "RunnerFailed", "cannot start: " + runner.pod.trouble);
    if (!draft.reached(*runner.bound_at + limits.start_timeout)) return std::nullopt;
    return retirement(runner, Verdict::failed_to_start, "RunnerFailed",
                      formatted("did not start within {}{}{}", format_duration(limits.start_timeout),
                                runner.pod.trouble.empty() ? "" : ": ", runner.pod.trouble));
  }
  const bool is_on_trial = awaits_registration(draft.state) && !is_tried_with_job(draft.state.starts);
  const auto waiting_since = is_on_trial ? runner.running_at : draft.state.jobs_waiting_since;
  if (!waiting_since || !draft.reached(std::max(*waiting_since, *runner.running_at) + limits.register_timeout))
    return std::nullopt;
  return retirement(
      runner, Verdict::failed_to_start, std::string(never_registered),
      formatted("never registered: GitHub did not hear from it within {}", format_duration(limits.register_timeout)));
}

/// Without GitHub's word, a runner that has a job, or was started for one, is left to end by itself.
bool may_be_working(Draft& draft, const Tracked& runner) {
  if (!runner.serving() || !runner.running_at || runner.node_lost_at) return false;
  return !runner.job.empty() || (runner.pod.protection == Protection::full &&
                                 !draft.reached(*runner.running_at + draft.spec.lifecycle.register_timeout));
}

bool retire(Draft& draft, const Tracked& runner, Retire action) {
  action.skip_github |= draft.state.settings.without_github;
  action.force = runner.node_lost_at.has_value();
  if ((action.skip_github && may_be_working(draft, runner)) || !draft.can_write(runner)) return false;
  draft.act(runner, std::move(action));
  return true;
}

int count_jobs(Draft& draft, Crew& crew, int busy) {
  const PoolState& state = draft.state;
  if (!state.statistics) return busy;
  int started = 0;
  int unknown = 0;
  for (const auto& [runner, job] : state.unreported) {
    if (!draft.reached(job.until)) ++(job.started ? started : unknown);
  }
  started = std::clamp(state.statistics->running_jobs - busy, 0, started);
  const int jobs = std::max(0, state.statistics->assigned_jobs - started - unknown);
  crew.presumed_ended = state.statistics->assigned_jobs - jobs;
  const int runners = crew.size() - crew.strays;
  // What was taken is finished, even by a pool that has since been paused or made smaller.
  const int credible = std::max({draft.limits.ceiling, runners, state.polls.exposure(draft.now), state.memory.jobs});
  draft.plan.memory.jobs = draft.limits.ceiling == 0 ? jobs : std::min(jobs, credible);
  return draft.plan.memory.jobs;
}

void judge_starts(Draft& draft, Crew& crew) {
  const Setback& starts = draft.state.starts;
  const bool stays_up =
      starts.count > 0 && std::ranges::any_of(crew.runners, [&](const Runner& runner) {
        const auto running_at = runner.tracked->running_at;
        return runner.tracked->since >= starts.at && running_at && draft.reached(*running_at + trial_time);
      });
  draft.plan.recovered = stays_up && !awaits_registration(draft.state);
  draft.plan.failing = starts.count >= failures_to_stop_offering && !draft.plan.recovered;
  crew.offers_trial_runner = draft.plan.failing && stays_up && is_tried_with_job(starts);
}

/// Why a runner without a job should make room even though the pool wants idle runners.
std::optional<Retire> misplaced(const Draft& draft, const Tracked& runner) {
  const model::Node* node = draft.node(runner.pod.node);
  if (runner.pod.revision != draft.state.settings.revision) {
    return retirement(runner, Verdict::routine, "Outdated", "was idle on an earlier template");
  }
  if (node != nullptr && model::is_draining(*node))
    return retirement(runner, Verdict::routine, "Drained", "was idle on a draining node");
  if (const Clearing* clearing = draft.obstructed_by(runner); clearing != nullptr && clearing->drain) {
    return retirement(runner, Verdict::routine, "Reclaimed",
                      "was idle in room that " + clearing->pool.text() + " waits for");
  }
  return std::nullopt;
}

void retire_idle(Draft& draft, Crew& crew) {
  List<const Tracked*> jobless(draft.scratch());
  for (const Runner& runner : crew.runners) {
    if (!runner.busy()) jobless.push_back(runner.tracked);
  }
  // Those furthest from taking a job go first.
  put_in_order(jobless, [](const Tracked* runner) { return std::pair(runner->running_at.has_value(), runner->since); });

  int dispensable = count_of(jobless) - crew.waiting;
  int surplus = std::min(dispensable, crew.size() - crew.desired);
  for (const Tracked* runner : jobless) {
    auto action = dispensable > 0 ? misplaced(draft, *runner) : std::nullopt;
    if (!action || !retire(draft, *runner, std::move(*action))) continue;
    --dispensable;
    --surplus;
  }
  if (draft.has_lasted(draft.plan.memory.idle_surplus_since, surplus > 0, surplus_patience)) {
    for (const Tracked* runner : jobless) {
      if (surplus > 0 && retire(draft, *runner, retirement(*runner, Verdict::routine, "Surplus", "was not needed")))
        --surplus;
    }
  }
  std::erase_if(crew.runners, [&](const Runner& runner) { return draft.has_action(*runner.tracked); });
}

/// More runners have jobs than GitHub counts, so the end of one was missed. GitHub lets only that one go.
void question_busy(Draft& draft, const Crew& crew, int busy) {
  auto& since = draft.plan.memory.busy_surplus_since;
  if (!draft.has_lasted(since, busy > crew.jobs && draft.state.statistics, draft.spec.lifecycle.linger_timeout)) return;
  since = draft.now + 1min;
  for (const Runner& runner : crew.runners) {
    if (!runner.busy()) continue;
    retire(draft, *runner.tracked,
           retirement(*runner.tracked, Verdict::lost, "RunnerLingered", "was still running after its job ended"));
  }
}

Protection protection_for(Draft& draft, const Tracked& runner, const Crew& crew) {
  const bool evictable = draft.spec.lifecycle.evict_idle_runners;
  if (!runner.job.empty() || (evictable && crew.waiting > 0)) return Protection::full;
  const bool was_started_for_job = runner.pod.protection == Protection::full;
  if (was_started_for_job &&
      (crew.waiting > 0 || !draft.state.statistics || !draft.reached(runner.since + surplus_patience * 2))) {
    return Protection::full;
  }
  return evictable ? Protection::none : Protection::budget;
}

/// One whose removal has failed stays for a back-off.
bool is_about_to_leave_room(Draft& draft, const Tracked& runner) {
  return runner.pod.occupies_node() && runner.failed_writes == 0 && !runner.node_lost_at &&
         draft.is_open(runner.pod.node, draft.shape, Role::runner) && draft.keeps_vacated_room(runner);
}

/// The API server is the limit in a burst, and naming a job on its pod is less urgent than starting the next.
bool is_held_up_by_launches(Draft& draft, const Tracked& runner, const Crew& crew) {
  return crew.waiting > 0 && draft.state.runner_window.in_flight > 0 && !draft.reached(runner.since + naming_patience);
}

void register_and_protect(Draft& draft, const Tracked& runner, const Crew& crew) {
  if (!runner.registered()) {
    draft.plan.registration_stalled |= runner.failed_writes > 0;
    if (!draft.state.settings.without_github && draft.can_write(runner)) {
      draft.act(runner, Register{.runner = runner.ref(), .check_first = runner.registration == Registration::perhaps});
    }
    return;
  }
  const Protection protection = protection_for(draft, runner, crew);
  const bool is_due = protection != runner.pod.protection ||
                      (runner.job != runner.pod.job && !is_held_up_by_launches(draft, runner, crew));
  if (is_due && draft.can_write(runner)) {
    draft.act(runner, Mark{.pod = runner.ref(), .protection = protection, .job = runner.job});
  }
}

bool has_room(Draft& draft, const Tracked& runner) {
  if (runner.bound_at) return !runner.node_lost_at;
  const model::SlotShape* shape = draft.shape_of(runner);
  return draft.can_take(runner.place(), runner) &&
         (shape == nullptr || draft.is_open(runner.place(), shape, Role::runner));
}

/// Retires the runner if it has to go, and gives it its place in the crew.
/// GitHub cuts a long list of events short, but its totals still say how many runners have been given jobs.
void count_unannounced_jobs(Draft& draft, const Crew& crew) {
  const auto& totals = draft.state.statistics;
  if (!totals) return;
  Counts& counts = draft.plan.counts;
  const int unannounced = std::min(totals->running_jobs - crew.presumed_ended - counts.busy_runners,
                                   counts.idle_runners - totals->idle_runners);
  counts.busy_runners += std::max(0, unannounced);
  counts.idle_runners -= std::max(0, unannounced);
}

void muster(Draft& draft, const Tracked& runner, Crew& crew) {
  Counts& counts = draft.plan.counts;
  auto action = runner.leaving ? std::nullopt : diagnose(draft, runner);
  // Nothing would remove a registration that is made for a pod that has gone.
  if (!action && !runner.leaving && runner.may_be_gone && !runner.registered() && runner.job.empty())
    action = retirement(runner, Verdict::routine, "Surplus", "was not needed");
  const bool doomed = action.has_value() || (runner.retiring && runner.job.empty());
  if (action && action->verdict != Verdict::routine && action->verdict != Verdict::suspect) ++counts.failed_runners;
  crew.has_fresh_failure |= action && action->verdict == Verdict::failed_to_start && runner.failed_writes == 0;
  const bool keeps_room = action && action->keeps_room;
  if (action) retire(draft, runner, std::move(*action));
  crew.dead +=
      runner.has_died() && !runner.job.empty() && !runner.job_done_at && !runner.stray && !runner.leaving ? 1 : 0;
  // A job on a lost node still counts at GitHub, and needs no second runner.
  if (runner.serving() && (!doomed || !runner.job.empty())) {
    crew.runners.push_back({.tracked = &runner, .has_room = has_room(draft, runner)});
    crew.lost += runner.node_lost_at && !runner.job.empty() ? 1 : 0;
    crew.strays += runner.stray && !runner.job.empty() ? 1 : 0;
  } else if (keeps_room || is_about_to_leave_room(draft, runner)) {
    crew.spent.push_back(&runner);
  }
}

}  // namespace

Crew tend_runners(Draft& draft) {
  Crew crew(draft);
  crew.steady = draft.steady_jobs();
  Counts& counts = draft.plan.counts;
  counts.busy_runners = crew.steady;
  for (const Tracked& runner : draft.pods()) {
    if (runner.pod.role == Role::runner) muster(draft, runner, crew);
  }

  const int busy = crew.steady + static_cast<int>(std::ranges::count_if(crew.runners, &Runner::busy));
  crew.jobs = crew.strays + count_jobs(draft, crew, busy - crew.strays);
  crew.waiting = std::max(0, crew.jobs - busy);
  if (draft.state.statistics) crew.dead = std::min(crew.dead, draft.state.statistics->assigned_jobs);
  crew.desired = std::max(crew.jobs, std::min(draft.limits.ceiling, crew.jobs + draft.limits.min_runners));
  judge_starts(draft, crew);
  if (draft.plan.failing && draft.limits.ceiling > busy) crew.desired = std::max(crew.desired, busy + 1);

  if (draft.state.statistics || draft.state.settings.closed) retire_idle(draft, crew);
  question_busy(draft, crew, busy);
  for (const Runner& runner : crew.runners) {
    register_and_protect(draft, *runner.tracked, crew);
    ++(runner.busy() ? counts.busy_runners
                     : (runner.tracked->running_at ? counts.idle_runners : counts.starting_runners));
  }
  count_unannounced_jobs(draft, crew);
  return crew;
}

}  // namespace berth::plan
