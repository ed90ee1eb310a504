#include <algorithm>
#include <functional>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Protection;
using model::Role;

constexpr int outdated_exit_code = 7;

/// Once runners have run without reaching GitHub, staying up proves nothing: GitHub has to count one as idle, or give
/// it a job.
bool awaits_registration(const PoolState& state) {
  return reason_of(state.starts.last) == Reason::runner_never_registered &&
         (!state.statistics || state.statistics->idle_runners == 0);
}

/// GitHub may never count a runner as idle, so now and then a trial runner is offered for a job, and stays until one
/// comes. If it is broken that job is held up, so these trials grow rarer: the 4th failure, the 8th, and every 16th.
bool is_tried_with_job(const Setback& starts) {
  return starts.count < failures_to_stop_offering || starts.count == 4 || starts.count == 8 || starts.count % 16 == 0;
}

Fate after_its_end(const Draft& draft, const Tracked& runner) {
  using enum Fate::Kind;
  const model::Pod& pod = runner.pod;
  if (pod.exit_code == outdated_exit_code && !runner.has_job()) {
    const model::SlotShape* shape = draft.shape_of(runner);
    return {version_refused, shape != nullptr ? shape->image : ""};
  }
  const bool clean = runner.work.exited_cleanly;
  if (runner.work.ended_as(JobResult::succeeded) || (clean && runner.has_job())) return {finished};
  if (clean) return {exited_without_job};
  if (pod.terminating) return {deleted, pod.trouble.words};
  return {runner.has_job() ? failed_in_job : failed_before_job, pod.trouble.words};
}

/// The slot's promise to it, while that holds.
bool has_room_coming(const Draft& draft, const Tracked& runner) {
  const Part& part = runner.slot->parts[Slot::for_runner];
  const model::SlotShape* shape = draft.shape_of(runner);
  return part.next == &runner && (part.tenant != nullptr || (part.promise && !part.promise->is_lost)) &&
         (shape == nullptr || draft.is_open(runner.place(), shape, Role::runner));
}

std::optional<Fate> while_unbound(Draft& draft, const Tracked& runner) {
  using enum Fate::Kind;
  using Refusal = model::Refusal::Kind;
  const model::Refusal& refusal = runner.pod.unschedulable;
  // No other slot would do better.
  if ((refusal.kind == Refusal::volume && draft.reached(runner.at.created + scheduling_patience)) ||
      (refusal.kind == Refusal::object && draft.reached(runner.at.created + bind_patience)))
    return Fate{unschedulable, refusal.words};
  const model::SlotShape* shape = draft.shape_of(runner);
  const bool has_room = has_room_coming(draft, runner);
  const bool is_nominated = !runner.pod.nominated_to.empty();
  const bool patient = has_room && (is_nominated || (shape != nullptr && shape->runner.provisions_volume));
  const bool refused = refusal && refusal.kind != Refusal::volume &&
                       draft.reached(*runner.at.turned_down + (patient ? slow_bind_patience : bind_patience));
  const bool is_hopeless =
      runner.pod.gated ? !has_room : refusal && !draft.is_open(runner.place(), shape, Role::runner);
  if (!refused && !is_hopeless && !draft.reached(runner.at.created + scheduling_patience)) return std::nullopt;
  // The scheduler can lose track of a pod whose victim was gone already, and try it again only after five minutes.
  if (has_room && is_nominated && refusal.kind == Refusal::room) return Fate{forgotten_by_scheduler};
  return refusal ? Fate{turned_down, refusal.words} : Fate{has_room ? never_scheduled : room_gone};
}

bool has_lost_node_for_good(Draft& draft, const Tracked& runner) {
  const bool is_back = runner.at.node_doubted_until.value_or(Time::max()) != Time::max();
  if (!runner.at.node_lost || is_back) return false;
  return draft.reached(*runner.at.node_lost + (draft.node(runner.pod.node) != nullptr ? node_patience : bind_patience));
}

bool is_on_trial(const Draft& draft, const Tracked& runner) {
  if (runner.has_job() || !draft.shuns(runner.place())) return false;
  return runner.at.created > draft.plan.memory.suspects.nodes.at(runner.place()).at;
}

/// Why a runner has to go whatever the demand, if it has.
std::optional<Fate> diagnose(Draft& draft, const Tracked& runner) {
  using enum Fate::Kind;
  const model::LifecycleSpec& limits = draft.spec.lifecycle;
  if (runner.ended() || runner.pod.terminating) return after_its_end(draft, runner);
  if (runner.work.registration == Registration::name_taken) return Fate{name_taken};
  if (runner.work.ended_as(JobResult::canceled) && !runner.at.node_lost) {
    if (!draft.reached(runner.work.end->at + std::min(report_patience, limits.linger_timeout))) return std::nullopt;
    return Fate{outlived_cancelled_job};
  }
  if (runner.work.end && !runner.at.node_lost) {
    if (!draft.reached(runner.work.end->at + limits.linger_timeout)) return std::nullopt;
    return Fate{.kind = outlived_job, .limit = limits.linger_timeout};
  }
  if (has_lost_node_for_good(draft, runner)) return Fate{node_lost};
  if (runner.has_job()) return std::nullopt;
  if (!runner.at.running && runner.at.troubled && draft.shuns(runner.place()) && !is_on_trial(draft, runner))
    return Fate{on_bad_node};
  if (!runner.at.bound) return while_unbound(draft, runner);
  if (!runner.at.running) {
    if (runner.at.troubled && draft.reached(*runner.at.troubled + trouble_patience))
      return Fate{cannot_start, runner.pod.trouble.words};
    if (!draft.reached(*runner.at.bound + limits.start_timeout)) return std::nullopt;
    return Fate{start_timed_out, runner.pod.trouble.words, limits.start_timeout};
  }
  const bool is_probing = awaits_registration(draft.state) && !is_tried_with_job(draft.state.starts);
  const auto waiting_since = is_probing ? runner.at.running : draft.state.jobs_waiting_since;
  if (!waiting_since || !draft.reached(std::max(*waiting_since, *runner.at.running) + limits.register_timeout))
    return std::nullopt;
  return Fate{.kind = never_registered, .limit = limits.register_timeout};
}

/// Without GitHub's word, a runner that has a job, or was started for one, is left to end by itself.
bool may_be_working(Draft& draft, const Tracked& runner) {
  if (!runner.serving() || !runner.at.running || runner.at.node_lost) return false;
  return runner.has_job() || (runner.pod.protection == Protection::full &&
                              !draft.reached(*runner.at.running + draft.spec.lifecycle.register_timeout));
}

bool retire(Draft& draft, const Tracked& runner, Fate fate) {
  Retire action = retirement(runner, std::move(fate));
  action.skip_github = draft.state.settings.without_github || action.fate.kind == Fate::Kind::name_taken;
  action.force = runner.at.node_lost.has_value();
  if ((action.skip_github && may_be_working(draft, runner)) || !draft.can_write(runner)) return false;
  draft.doomed.emplace(&runner, action.fate.reason());
  draft.act(runner, std::move(action));
  return true;
}

/// Its job may have gone unrecorded before a restart. GitHub tells when it is retired.
bool may_have_crashed_in_job(const Tracked& runner) {
  return runner.pod.role == Role::runner && runner.ended() && runner.at.running && !runner.work.exited_cleanly &&
         !runner.has_job() && !runner.leaving() && !runner.work.stray;
}

int count_jobs(Draft& draft, Crew& crew, int busy) {
  const PoolState& state = draft.state;
  if (!state.statistics) return busy;
  int started = count_of(draft.pods(), may_have_crashed_in_job);
  int unknown = 0;
  for (const auto& [runner, job] : state.unreported) {
    if (!draft.reached(job.until)) ++(job.started ? started : unknown);
  }
  started = std::clamp(state.statistics->running_jobs - busy, 0, started);
  const int jobs = std::max(0, state.statistics->assigned_jobs - started - unknown);
  crew.presumed_ended = state.statistics->assigned_jobs - jobs;
  const int runners = crew.size() - crew.strays;
  // An earlier process may have offered any of the slots.
  const int offered = state.polls.has_unknown_offers(draft.now) ? count_of(state.slots) : 0;
  // What was taken is finished, even by a pool that has since been paused or made smaller.
  const int credible =
      std::max({draft.limits.ceiling, runners, offered, state.polls.exposure(draft.now), state.memory.jobs});
  const auto believed = [&](int count) { return draft.limits.ceiling == 0 ? count : std::min(count, credible); };
  // With those that are presumed to have ended, which may turn out to be new ones.
  draft.plan.memory.jobs = believed(state.statistics->assigned_jobs);
  return believed(jobs);
}

void judge_starts(Draft& draft, Crew& crew) {
  const Setback& starts = draft.state.starts;
  const bool stays_up =
      starts.count > 0 && std::ranges::any_of(crew.runners, [&](const Tracked* runner) {
        const auto running_at = runner->at.running;
        return runner->at.created >= starts.at && running_at && draft.reached(*running_at + trial_time);
      });
  draft.plan.recovered = stays_up && !awaits_registration(draft.state);
  draft.plan.failing = starts.count >= failures_to_stop_offering && !draft.plan.recovered;
  crew.offers_trial_runner = draft.plan.failing && stays_up && is_tried_with_job(starts);
}

/// Why a runner without a job should make room even though the pool wants idle runners.
std::optional<Fate> misplaced(const Draft& draft, const Tracked& runner) {
  using enum Fate::Kind;
  const model::Node* node = draft.node(runner.pod.node);
  if (runner.pod.revision != draft.state.settings.revision) return Fate{outdated};
  // Only a new one can show that runners start again.
  if (draft.plan.failing && runner.at.created < draft.state.starts.at) return Fate{in_way_of_trial};
  if (node != nullptr && model::is_draining(*node)) return Fate{on_draining_node};
  const model::SlotShape* shape = draft.shape_of(runner);
  if (node != nullptr && shape != nullptr && shape->layout == model::SlotShape::Layout::one_node &&
      !suits_started_job(*node, shape->workflow))
    return Fate{on_unsuited_node};
  if (const Yield* yield = draft.state.grant.yield_of(runner.slot->id)) return Fate{room_yielded, yield->to.text()};
  return std::nullopt;
}

void retire_idle(Draft& draft, Crew& crew) {
  List<const Tracked*> jobless(draft.scratch());
  std::ranges::copy_if(crew.runners, std::back_inserter(jobless), std::not_fn(&Tracked::has_job));
  // Those furthest from taking a job go first.
  put_in_order(jobless,
               [](const Tracked* runner) { return std::pair(runner->at.running.has_value(), runner->at.created); });

  int dispensable = count_of(jobless) - crew.waiting;
  int surplus = std::min(dispensable, crew.size() - crew.desired);
  for (const Tracked* runner : jobless) {
    auto fate = dispensable > 0 ? misplaced(draft, *runner) : std::nullopt;
    if (!fate || !retire(draft, *runner, std::move(*fate))) continue;
    --dispensable;
    --surplus;
  }
  if (draft.has_lasted(draft.plan.memory.idle_surplus_since, surplus > 0, surplus_patience)) {
    for (const Tracked* runner : jobless) {
      if (surplus > 0 && retire(draft, *runner, {Fate::Kind::not_needed})) --surplus;
    }
  }
  std::erase_if(crew.runners,
                [&](const Tracked* runner) { return !runner->has_job() && draft.doomed.contains(runner); });
}

/// More runners have jobs than GitHub counts, so the end of one was missed, or the pool has given up its session and
/// would miss it. GitHub lets only that one go.
void question_busy(Draft& draft, const Crew& crew, int busy) {
  auto& since = draft.plan.memory.busy_surplus_since;
  const bool is_in_doubt = draft.state.statistics ? busy > crew.jobs : busy > 0 && draft.state.settings.closed;
  if (!draft.has_lasted(since, is_in_doubt, draft.spec.lifecycle.linger_timeout)) return;
  since = draft.now + questioning_pause;
  for (const Tracked* runner : crew.runners) {
    if (runner->has_job()) retire(draft, *runner, {Fate::Kind::outlived_job});
  }
}

Protection protection_for(Draft& draft, const Tracked& runner, const Crew& crew) {
  if (runner.has_job() || (draft.spec.lifecycle.evict_idle_runners && crew.waiting > 0)) return Protection::full;
  const bool was_started_for_job = runner.pod.protection == Protection::full;
  if (was_started_for_job &&
      (crew.waiting > 0 || !draft.state.statistics || !draft.reached(runner.at.created + surplus_patience * 2))) {
    return Protection::full;
  }
  return idle_protection(draft, runner.place());
}

/// Its pod is all that tells a new process of the room that it has left, so it stays until a successor does that.
bool is_record_of_room(Draft& draft, const Tracked& runner) {
  if (!runner.has_finished() || runner.pod.has_running_helper) return false;
  if (runner.slot->parts[Slot::for_runner].tenant == &runner)
    return !runner.at.node_lost && !draft.reached(*runner.at.ended + wind_down_patience);
  return std::ranges::any_of(runner.slot->parts, [&](const Part& part) {
    const Tracked* heir = part.heir();
    return heir != nullptr ? heir->pod.uid.empty() : part.promise && part.promise->runner == runner.name();
  });
}

/// The API server is the limit in a burst, and naming a job on its pod is less urgent than starting the next.
bool is_held_up_by_launches(Draft& draft, const Tracked& runner, const Crew& crew) {
  return crew.waiting > 0 && draft.state.runner_window.in_flight > 0 &&
         !draft.reached(runner.at.created + naming_patience);
}

/// Whether the runner's pod is wrong about the room of its job's other pods. A new process would count on lost room.
bool has_unrecorded_rooms(const Tracked& runner, const model::SlotShape& shape) {
  const auto parts = std::span(runner.slot->parts).subspan(Slot::for_workflow, shape.workflow_pods);
  const auto is_recorded = [&](const Part& part, const model::Room& room) {
    return (part.has_own_room() ? part.node() == room.node : room.node.empty()) &&
           shape.workflow.requests == room.requests;
  };
  return !std::ranges::equal(parts, runner.pod.rooms, is_recorded);
}

void register_and_protect(Draft& draft, const Tracked& runner, const Crew& crew) {
  if (!runner.registered()) {
    draft.plan.registration_stalled |= runner.work.registration == Registration::failed;
    // A registration would hold up the write that lets it go to its node.
    if (draft.state.settings.without_github || runner.pod.gated || !draft.can_write(runner)) return;
    if (draft.registrations-- <= 0) {
      // Those of this plan count only once they are made.
      draft.plan.registrations_resume_at = draft.world.registrations->next_try(draft.now);
      draft.reached(std::max(*draft.plan.registrations_resume_at, draft.now + scheduler_turn));
    } else {
      draft.act(runner,
                Register{.runner = runner.ref(), .check_first = runner.work.registration != Registration::none});
    }
    return;
  }
  const Protection protection = protection_for(draft, runner, crew);
  const model::SlotShape* shape = draft.shape_of(runner);
  const bool has_moved = shape != nullptr && has_unrecorded_rooms(runner, *shape);
  const bool is_due = protection != runner.pod.protection || has_moved ||
                      (runner.work.job != runner.pod.job && !is_held_up_by_launches(draft, runner, crew));
  if (!is_due || !draft.can_write(runner)) return;
  Mark mark = mark_of(runner);
  mark.protection = protection;
  mark.job = runner.work.job;
  if (has_moved) mark.rooms = rooms_of(*runner.slot, *shape);
  draft.act(runner, std::move(mark));
}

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

/// Retires the runner if it has to go, and gives it its place in the crew.
void muster(Draft& draft, const Tracked& runner, Crew& crew) {
  if (runner.leaving()) return;
  // Its pod may wait for GitHub until long after that room has gone to another pool.
  if (runner.records_room() && runner.is_hard_to_retire()) give_up_record(draft, runner);
  auto fate = diagnose(draft, runner);
  if (!fate && runner.work.registration == Registration::unwanted && !runner.has_job()) fate = {Fate::Kind::not_needed};
  if (fate || runner.writes.stage == Writes::Stage::retiring)
    draft.doomed.emplace(&runner, fate ? fate->reason() : Reason::surplus);
  if (fate) {
    const Verdict verdict = fate->verdict();
    draft.plan.counts.failed_runners += verdict != Verdict::routine && verdict != Verdict::suspect ? 1 : 0;
    crew.has_fresh_failure |= verdict == Verdict::failed_to_start && !runner.is_hard_to_retire();
    if (fate->kind != Fate::Kind::finished || !is_record_of_room(draft, runner))
      retire(draft, runner, std::move(*fate));
  }
  crew.dead += runner.has_died() && runner.has_job() && !runner.work.end && !runner.work.stray ? 1 : 0;
  // A job on a lost node still counts at GitHub, and needs no second runner.
  if (!runner.serving() || (!runner.has_job() && draft.doomed.contains(&runner))) return;
  (is_on_trial(draft, runner) ? crew.on_trial : crew.runners).push_back(&runner);
  crew.lost += runner.at.node_lost && runner.has_job() ? 1 : 0;
  crew.strays += runner.work.stray && runner.has_job() ? 1 : 0;
}

}  // namespace

void give_up_record(Draft& draft, const Tracked& runner) {
  if (!draft.can_write(runner)) return;
  Mark mark = mark_of(runner);
  mark.gives_up_room = true;
  draft.act(runner, std::move(mark));
}

Protection idle_protection(const Draft& draft, const Name& node_name) {
  if (draft.spec.lifecycle.evict_idle_runners) return Protection::none;
  const model::Node* node = draft.node(node_name);
  return node != nullptr && is_karpenters(*node) ? Protection::admission : Protection::budget;
}

void tend_runners(Draft& draft) {
  Crew& crew = draft.crew;
  crew.steady = draft.steady_jobs();
  Counts& counts = draft.plan.counts;
  counts.busy_runners = crew.steady;
  for (const Tracked& runner : draft.pods()) {
    if (runner.pod.role == Role::runner) muster(draft, runner, crew);
  }

  const int busy = crew.steady + count_of(crew.runners, &Tracked::has_job);
  crew.jobs = crew.strays + count_jobs(draft, crew, busy - crew.strays);
  crew.waiting = std::max(0, crew.jobs - busy);
  if (draft.state.statistics)
    crew.dead = std::min(crew.dead, draft.state.statistics->assigned_jobs + discounted_jobs(draft.state));
  // An idle runner takes a job whatever the offer.
  const auto& portion = draft.state.grant.portion;
  const int most =
      std::min(draft.allowed(), portion ? portion->offer_limit.value_or(draft.allowed()) : draft.allowed());
  const int idle = std::min(draft.limits.min_runners, draft.state.memory.most_idle.value_or(draft.limits.min_runners));
  crew.desired = std::max(crew.jobs, std::min(most, crew.jobs + idle));
  judge_starts(draft, crew);
  if (draft.plan.failing && draft.limits.allowed > busy) crew.desired = std::max(crew.desired, busy + 1);

  if (draft.state.statistics || draft.state.settings.closed) retire_idle(draft, crew);
  question_busy(draft, crew, busy);
  for (const Tracked* runner : crew.runners) {
    register_and_protect(draft, *runner, crew);
    ++(runner->has_job() ? counts.busy_runners : (runner->at.running ? counts.idle_runners : counts.starting_runners));
  }
  for (const Tracked* runner : crew.on_trial) register_and_protect(draft, *runner, crew);
  count_unannounced_jobs(draft, crew);
}

}  // namespace berth::plan
