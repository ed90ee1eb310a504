// Berth's own writes, from the decision until the cache shows them.

#include <algorithm>

#include "plan/book/book.hpp"

namespace berth::plan {
namespace {

using model::Role;
using Stage = Writes::Stage;

void back_off(Writes& writes, Time now) {
  writes.retry_at = now + write_back_off.after(++writes.failures);
}

void note_nomination(Writes& writes, const Name& node, Time now) {
  writes.nominated_until = now + cache_lag;
  writes.nominated_to = node;
}

Window& window_for(PoolState& state, const NewPod& first) {
  return first.role == Role::runner ? state.runner_window : state.placeholder_window;
}

void land(Window& window, bool succeeded) {
  --window.in_flight;
  window.size = succeeded ? std::min(window.size + 1, Window::widest) : 1;
}

}  // namespace

void Book::commit(const Plan& plan, Time now) {
  if (plan.memory.replicas != state_.memory.replicas) account_.outdate();
  state_.memory = plan.memory;
  if (plan.recovered) state_.starts = {};
  for (const auto& [id, part] : plan.dropped_promises) {
    const auto slot = state_.slots.find(id);
    if (slot == state_.slots.end()) continue;
    drop_promise(slot->second.parts.at(part));
    close_if_empty(slot->second);
  }
  std::erase_if(state_.unreported, [&](const auto& entry) { return entry.second.until <= now; });

  const Overloaded record{[&](const Reserve& action) {
                            ++state_.placeholder_window.in_flight;
                            begin(action.pod, now);
                          },
                          [&](const Swap& swap) {
                            ++window_for(state_, swap.successors.front()).in_flight;
                            for (const NewPod& pod : swap.successors) begin(pod, now);
                          },
                          [&](const MakeWay& action) { begin(action, now); },
                          [&](const Ungate& action) { begin_write(action.pod)->writes.stage = Stage::ungating; },
                          [](const Release&) {},
                          [&](const Register& action) { begin_write(action.runner); },
                          [&](const Retire& action) {
                            Tracked* runner = begin_write(action.runner);
                            runner->writes.stage = Stage::retiring;
                            runner->writes.retired_for = action.fate.reason();
                            // The back-off begins when GitHub has answered, and no successor is to start before.
                            if (action.fate.verdict() == Verdict::failed_to_start && !runner->is_hard_to_retire())
                              state_.starts.retry_at = std::max(state_.starts.retry_at, now + start_back_off.first);
                          },
                          [&](const Mark& action) { begin(action, now); },
                          [&](const Steer& action) { begin_write(action.pod)->writes.stage = Stage::ungating; },
                          [&](const Acquire& action) {
                            state_.polls.allow(action.assigned + count_of(action.requests));
                            state_.acquisition = state_.acquisition.next(action.requests, action.assigned, now);
                          }};
  for (const Action& action : plan.actions) std::visit(record, action);
  set_steady_jobs_aside();
}

void Book::begin(const NewPod& pod, Time now) {
  const model::PodShape& side = side_of(state_.settings.shapes.at(pod.shape), pod.role);
  model::Pod made = as_created(pod, state_.key.space);
  made.pool = state_.key.name;
  made.revision = state_.settings.revision;
  made.requests = side.requests;
  made.limits = side.limits;
  Tracked& tracked = add(made, now);
  tracked.pod = std::move(made);
  tracked.seen = false;
  tracked.writes.stage = Stage::under_way;
  tracked.held_to = pod.held_to.value_or(std::vector<std::string>());
  // A successor may be smaller than the room that it is given.
  Part& part = tracked.slot->parts.at(tracked.part);
  const std::optional<Promise> before = part.promise;
  if (tracked.is_successor()) drop_promise(part);
  review(tracked, now);
  if (part.promise && before) part.promise->stale_at = std::min(part.promise->stale_at, before->stale_at);
}

void Book::begin(const MakeWay& action, Time now) {
  Tracked* tracked = begin_write(action.pod);
  if (!tracked->awaits_steering() || action.nomination.value_or(Name()).empty()) return;
  house(*tracked, action.slot, tracked->part, now);
  Part& part = tracked->slot->parts.at(tracked->part);
  // Its predecessor is on the books as leaving only once the whole plan is.
  for (const Removal& removal : action.predecessors) {
    if (part.tenant == nullptr || part.tenant->pod.key != removal.pod.key) continue;
    const model::Room room{part.node(), part.requests()};
    mark_leaving(removal.pod.key.name, now);
    set_promise(part, Promise{.room = room, .since = now});
  }
}

void Book::begin(const Mark& action, Time now) {
  Tracked* tracked = begin_write(action.pod);
  if (!tracked->is_placeholder()) return;
  house(
      *tracked, action.slot,
      tracked->part == Slot::for_runner ? Slot::for_runner : (action.for_steps ? Slot::for_steps : Slot::for_workflow),
      now);
}

Tracked* Book::begin_write(const PodRef& ref) {
  Tracked* tracked = edit(ref.key.name);
  tracked->writes.stage = Stage::under_way;
  return tracked;
}

Tracked* Book::end_write(const PodRef& ref, const Outcome& outcome, Time now) {
  Tracked* tracked = edit(ref);
  if (tracked == nullptr) return nullptr;
  Writes& writes = tracked->writes;
  // A write that seemed to fail may have worked, and then is not made again.
  // A finished runner's writes take turns, and share one back-off.
  if ((outcome.ok() || writes.failed != writes.stage) && !tracked->pod.finished()) writes.failures = 0;
  writes.failed = outcome.ok() ? Stage::none : writes.stage;
  if (!tracked->leaving()) writes.stage = Stage::none;
  if (!outcome.ok()) back_off(tracked->writes, now);
  const bool holds_up_job = tracked->pod.gated && tracked->pod.role != Role::worker;
  if (holds_up_job) tracked->writes.retry_at = std::min(tracked->writes.retry_at, now + longest_steering_pause);
  return tracked;
}

void Book::keeping_promise(Tracked& heir, const std::function<void()>& change) {
  const Name id = heir.slot->id;
  const Name shape = heir.slot->shape;
  const std::size_t index = heir.part;
  const Part& before = heir.slot->parts.at(index);
  std::optional<Promise> promise = before.heir() == &heir ? before.promise : std::nullopt;
  change();
  if (!promise || promise->is_lost) return;
  const auto [entry, is_new] = state_.slots.try_emplace(id, Slot{.id = id, .shape = shape});
  Slot& slot = entry->second;
  if (is_new) state_.active.insert(std::ranges::lower_bound(state_.active, id, {}, &Slot::id), &slot);
  Part& part = slot.parts.at(index);
  if (part.tenant == nullptr && part.next == nullptr) set_promise(part, std::move(promise));
}

void Book::mark_leaving(const Name& name, Time now) {
  Tracked* tracked = edit(name);
  if (tracked == nullptr) return;
  tracked->writes.stage = Stage::deleted;
  review(*tracked, now);
}

void Book::removal_failed(const PodRef& pod, Time now) {
  Tracked* tracked = edit(pod);
  if (tracked == nullptr) return;
  tracked->writes.stage = Stage::none;
  back_off(tracked->writes, now);
  review(*tracked, now);
  // Its room may have been promised to another meanwhile.
  const bool has_heir = tracked->slot->parts.at(tracked->part).next != nullptr;
  if (tracked->is_placeholder() && tracked->pod.occupies_node() && (tracked->tenure != Tenure::settled || !has_heir) &&
      tracked->slot->parts.at(tracked->part).guest == nullptr)
    ledger_->note_newcomer({this, tracked});
}

void Book::created(const NewPod& pod, const Name& uid, const Outcome& outcome, Time now) {
  Tracked* tracked = edit(pod.name);
  if (tracked == nullptr) return;
  if (!tracked->leaving()) tracked->writes.stage = Stage::none;
  // It was turned down while its predecessor was there.
  if (tracked->at.turned_down && tracked->is_successor()) tracked->at.turned_down = now;
  if (tracked->seen) return;
  if (outcome.ok()) {
    tracked->pod.uid = uid;
    tracked->writes.created_at = now;
    return;
  }
  const Time since = tracked->at.created;
  if (tracked->seeks_room() && pod.waited > 0s)
    state_.memory.unserved_waits.emplace(pod.role, tracked->waiting_since());
  keeping_promise(*tracked, [&] { erase(*tracked, now); });

  Reason reason = pod.role == Role::runner ? Reason::runner_refused : Reason::placeholder_refused;
  if (outcome.kind == Outcome::Kind::over_quota) reason = Reason::quota_exceeded;
  if (outcome.kind == Outcome::Kind::failed) reason = Reason::api_server_failed;
  PodRefused refusal{.reason = reason, .role = pod.role, .words = outcome.message};
  if (pod.role == Role::runner) {
    note_failed_start(since, std::move(refusal), now);
  } else {
    note_failed_reservation(std::move(refusal), now);
  }
}

void Book::finished(const Reserve& /*action*/, const Outcome& outcome, Time /*now*/) {
  land(state_.placeholder_window, outcome.ok());
}

void Book::finished(const Swap& action, const Outcome& outcome, Time now) {
  land(window_for(state_, action.successors.front()), outcome.ok());
  if (action.order == Swap::Order::direct || !outcome.ok()) return;
  for (const NewPod& pod : action.successors) {
    if (Tracked* tracked = edit(pod.name)) note_nomination(tracked->writes, pod.node, now);
  }
}

void Book::finished(const MakeWay& action, const Outcome& outcome, Time now) {
  Tracked* tracked = end_write(action.pod, outcome, now);
  if (tracked == nullptr) return;
  if (action.tolerate_removal && outcome.ok()) tracked->pod.tolerates_removal = true;
  // Where nominations are refused, a swap goes on without.
  if (action.nomination && outcome.kind != Outcome::Kind::failed)
    note_nomination(tracked->writes, *action.nomination, now);
  // Its room was not free, or went to the next Pending placeholder, so the scheduler's refusal says nothing yet.
  if (tracked->at.turned_down && (!outcome.ok() || !action.predecessors.empty())) tracked->at.turned_down = now;
}

void Book::finished(const Ungate& action, const Outcome& outcome, Time now) {
  Tracked* tracked = end_write(action.pod, outcome, now);
  if (tracked == nullptr || !outcome.ok()) return;
  tracked->pod.gated = false;
  tracked->writes.ungated_at = now;
  review(*tracked, now);
}

void Book::finished(const Steer& action, const Outcome& outcome, Time now) {
  Tracked* tracked = end_write(action.pod, outcome, now);
  if (tracked == nullptr || !outcome.ok()) return;
  if (std::exchange(tracked->pod.gated, false)) tracked->pod.pinned_to = action.node;
  tracked->writes.ungated_at = now;
  review(*tracked, now);
}

void Book::finished(const Register& action, const Outcome& outcome, Time now) {
  Tracked* runner = end_write(action.runner, outcome, now);
  if (runner == nullptr) return;
  if (outcome.kind == Outcome::Kind::throttled || (outcome.kind == Outcome::Kind::busy && !runner->registered())) {
    if (outcome.kind == Outcome::Kind::busy) runner->work.registration = Registration::name_taken;
    runner->writes.failures = 0;
    runner->writes.retry_at = now;
    return;
  }
  if (!runner->registered()) runner->work.registration = outcome.ok() ? Registration::done : Registration::failed;
  state_.registration_problem = outcome.ok() ? "" : outcome.message;
}

void Book::finished(const Retire& action, const Outcome& outcome, Time now) {
  Tracked* runner = end_write(action.runner, outcome, now);
  // GitHub may call a dead runner busy for minutes; its loss is told at once, and once.
  const bool is_over = runner != nullptr && (!runner->alive() || runner->at.node_lost);
  if (runner != nullptr && outcome.kind == Outcome::Kind::busy) note_still_busy(*runner, now);
  if (runner != nullptr && outcome.kind == Outcome::Kind::failed && !runner->registered())
    runner->work.registration = Registration::unwanted;
  if (runner != nullptr && outcome.ok()) mark_leaving(runner->name(), now);
  const Verdict verdict = action.fate.verdict();
  const bool never_ran = verdict == Verdict::suspect && outcome.kind == Outcome::Kind::done;
  if (never_ran) state_.unreported.erase(action.runner.key.name);
  const auto story = [&] { return Failure(RunnerGone{action.runner.key.name, action.fate, action.job}); };
  if (outcome.ok() && (never_ran || verdict == Verdict::failed_to_start)) {
    Suspects& suspects = state_.memory.suspects;
    // What fails on a bad node says nothing against the template.
    suspects.is_proven_bad(action.node) ? notices_.push_back(story())
                                        : note_failed_start(action.launched_at, story(), now);
    if (!action.node.empty() && action.fate.kind != Fate::Kind::version_refused)
      suspects.note_failure(action.node, Role::runner, action.launched_at, action.fate, now);
  } else if (verdict == Verdict::lost && !action.loss_reported && (outcome.ok() || is_over)) {
    notices_.emplace_back(story());
    if (runner != nullptr) runner->work.loss_reported = true;
  }
}

void Book::note_still_busy(Tracked& runner, Time now) {
  if (runner.at.node_lost) note_node(runner, now);
  if (runner.work.ended_as(JobResult::canceled) && runner.alive()) runner.work.forget_job();
  // A new process cannot tell a runner that was deleted in its job from one that finished, but GitHub can.
  if (!runner.alive() && runner.writes.failures > 3) runner.work.exited_cleanly = false;
  if (runner.has_job()) return;
  runner.work.job = "a job that GitHub has not named";
  if (!runner.alive() && !runner.work.stray) state_.unreported[runner.name()] = {.started = true, .until = Time::max()};
}

void Book::finished(const Mark& action, const Outcome& outcome, Time now) {
  Tracked* tracked = end_write(action.pod, outcome, now);
  if (tracked == nullptr) return;
  const model::Pod& pod = tracked->pod;
  bool& is_in_doubt = tracked->writes.is_slot_in_doubt;
  is_in_doubt = !outcome.ok() && (is_in_doubt || (outcome.kind == Outcome::Kind::failed && action.slot != pod.slot));
  if (!outcome.ok()) return;
  // The cache may have shown it before the reply came.
  if (!is_shown(action, pod)) tracked->writes.mark = std::make_shared<Mark>(action);
  const bool was_sentry = pod.sentry;
  show(action, tracked->pod);
  if (pod.sentry != was_sentry) review(*tracked, now);
}

void Book::note_failed_start(Time runner_since, Failure failure, Time now) {
  Setback& starts = state_.starts;
  notices_.emplace_back(failure);
  // Runners that were launched together and fail together are one failure.
  if (starts.count > 0 && runner_since <= starts.at) return;
  starts.count =
      std::max(starts.count + 1, reason_of(failure) == Reason::runner_outdated ? failures_to_stop_offering : 0);
  starts.at = now;
  starts.retry_at = now + start_back_off.after(starts.count);
  starts.last = std::move(failure);
}

void Book::note_failed_reservation(PodRefused refusal, Time now) {
  Setback& setback = state_.reservations;
  if (now < setback.retry_at) return;
  ++setback.count;
  setback.at = now;
  setback.retry_at = now + reservation_back_off.after(setback.count);
  setback.last = std::move(refusal);
}

}  // namespace berth::plan
