#include <algorithm>

#include "base/text.hpp"
#include "plan/book/book.hpp"
#include "plan/steps/draft.hpp"

namespace berth::plan {
namespace {

using model::Role;
using Verdict = Retire::Verdict;

/// A created pod that the cache has not shown by then came and went as a list began.
constexpr Duration cache_patience = 2min;
/// Until the cache shows a write, the same one must not be made again.
constexpr Duration cache_lag = 3s;
/// Shorter than for other writes, as a running job waits for this one and its room has no placeholder meanwhile.
constexpr Duration longest_steering_pause = 4s;

Duration doubled(Duration first, int failures, Duration longest) {
  return std::min(longest, first * (std::int64_t{1} << std::clamp(failures - 1, 0, 16)));
}

bool has_runner(const Launch& launch) {
  return launch.pods.front().role == Role::runner;
}

}  // namespace

void Book::commit(const Plan& plan, Time now) {
  state_.memory = plan.memory;
  if (plan.recovered) state_.starts = {};
  for (const Name& runner : plan.dropped_vacancies) drop_vacancy(runner);
  std::erase_if(state_.unreported, [&](const auto& entry) { return entry.second.until <= now; });

  const Overloaded record{
      [&](const Launch& launch) {
        ++(has_runner(launch) ? state_.runner_window : state_.placeholder_window).in_flight;
        for (const NewPod& pod : launch.pods) begin(pod, !launch.first_remove.empty(), now);
      },
      [](const Release&) {},
      [&](const MakeWay& action) { begin_write(action.pod); },
      [&](const Register& action) { begin_write(action.runner)->registration = Registration::perhaps; },
      [&](const Retire& action) {
        Tracked* runner = begin_write(action.runner);
        runner->retiring = true;
        runner->keeps_room = action.keeps_room;
        // The back-off begins when GitHub has answered, and no successor is to start before.
        if (action.verdict == Verdict::failed_to_start && runner->failed_writes == 0)
          state_.starts.retry_at = std::max(state_.starts.retry_at, now + 1s);
      },
      [&](const Mark& action) {
        Tracked* tracked = begin_write(action.pod);
        if (!is_placeholder(tracked->pod.role)) return;
        tracked->pod.runner = action.runner;
        tracked->mark = action;
        tracked->mark->protection = tracked->pod.protection;
      },
      [&](const Steer& action) {
        Tracked* tracked = begin_write(action.pod);
        if (!tracked->steered_to && !action.node.empty())
          tracked->hold = holds_->open(action.node, tracked->pod.requests);
        tracked->inherits |= !action.first_remove.empty();
        tracked->steered_to = action.node;
      },
      [&](const Acquire& action) {
        state_.polls.allow(action.assigned + count_of(action.requests));
        state_.acquisition = state_.acquisition.next(action.requests, action.assigned, now);
      }};
  for (const Action& action : plan.actions) std::visit(record, action);
  set_steady_jobs_aside();
}

void Book::forget_displaced() {
  for (const NewPod& pod : std::exchange(state_.displaced, {})) holds_->close(pod.hold);
}

void Book::begin(const NewPod& pod, bool has_room, Time now) {
  const model::SlotShape& shape = state_.settings.shapes.at(pod.shape);
  const model::PodShape& side = side_of(shape, pod.role);
  const model::Key key{state_.key.space, pod.name};
  Tracked& tracked = add(key);
  tracked = {.pod = {.key = key,
                     .role = pod.role,
                     .pool = state_.key.name,
                     .shape = pod.shape,
                     .revision = state_.settings.revision,
                     .runner = pod.runner,
                     .scout = pod.scout,
                     .held = pod.held_to.has_value(),
                     .waited = pod.waited,
                     .protection = pod.protection,
                     .requests = side.requests,
                     .limits = side.limits,
                     .pinned_to = pod.node},
             .seen = false,
             .writing = true,
             .since = now,
             .hold = pod.hold,
             .inherits = pod.inherits,
             .beacon = pod.beacon,
             .replaces = pod.replaces,
             .held_to = pod.held_to.value_or(std::vector<std::string>())};
  if (pod.hold != 0) {
    std::erase_if(state_.displaced, [&](const NewPod& other) { return other.hold == pod.hold; });
    for (auto& [runner, vacancy] : state_.vacancies) {
      std::erase_if(vacancy.parts, [&](const Vacancy::Part& part) { return part.hold == pod.hold; });
    }
    std::erase_if(state_.vacancies, [](const auto& entry) { return entry.second.parts.empty(); });
  } else if (!pod.node.empty() && has_room) {
    tracked.hold = holds_->open(pod.node, side.requests);
  }
  if (is_placeholder(pod.role)) holds_->expect_placeholder(tracked.hold);
}

Tracked* Book::begin_write(const PodRef& ref) {
  Tracked* tracked = find(ref.key.name);
  tracked->writing = true;
  return tracked;
}

Tracked* Book::end_write(const PodRef& ref, const Outcome& outcome, Time now) {
  Tracked* tracked = find(ref);
  if (tracked == nullptr) return nullptr;
  tracked->writing = false;
  tracked->failed_writes = outcome.ok() ? 0 : tracked->failed_writes + 1;
  if (!outcome.ok()) tracked->retry_at = now + doubled(500ms, tracked->failed_writes, 30s);
  return tracked;
}

void Book::mark_leaving(const Name& name) {
  Tracked* tracked = find(name);
  if (tracked == nullptr) return;
  tracked->leaving = true;
  close_hold(*tracked);
  holds_->note_departure(tracked->pod.key, tracked->pod.node);
}

void Book::removal_failed(const PodRef& pod, Time now) {
  Tracked* tracked = find(pod);
  if (tracked == nullptr) return;
  tracked->leaving = false;
  tracked->retry_at = now + doubled(500ms, ++tracked->failed_writes, 30s);
}

void Book::created(const NewPod& pod, const Name& uid, const Outcome& outcome, Time now) {
  Tracked* tracked = find(pod.name);
  if (tracked == nullptr) return;
  tracked->writing = false;
  if (tracked->seen) return;
  if (outcome.ok()) {
    tracked->pod.uid = uid;
    tracked->confirmed_at = now;
    return;
  }
  const Time since = tracked->since;
  if (tracked->seeks_room() && pod.waited > 0s)
    state_.memory.unserved_waits.emplace(pod.role, tracked->waiting_since());
  close_hold(*tracked);
  erase(*tracked);

  const bool over_quota = outcome.kind == Outcome::Kind::over_quota;
  if (pod.role == Role::runner) {
    note_failed_start(since, over_quota ? "QuotaExceeded" : "RunnerRefused",
                      "could not create a runner: " + outcome.message, now);
  } else {
    note_failed_reservation(over_quota ? "QuotaExceeded" : "PlaceholderRefused", outcome.message, now);
  }
}

void Book::launched(const Launch& launch, bool succeeded) {
  Window& window = has_runner(launch) ? state_.runner_window : state_.placeholder_window;
  --window.in_flight;
  window.size = succeeded ? std::min(window.size + 1, Window::widest) : 1;
}

void Book::finished(const MakeWay& action, const Outcome& outcome, Time now) {
  Tracked* tracked = end_write(action.pod, outcome, now);
  if (tracked == nullptr) return;
  if (action.tolerate_removal && outcome.ok()) tracked->pod.tolerates_removal = true;
  if (action.nominate_to.empty()) return;
  if (outcome.ok()) tracked->nominated_until = now + cache_lag;
  // Unguarded, its room went to the next Pending placeholder, so the scheduler's refusal says nothing yet.
  if (!outcome.ok() && tracked->unschedulable_since) tracked->unschedulable_since = now;
}

void Book::finished(const Register& action, const Outcome& outcome, Time now) {
  Tracked* runner = end_write(action.runner, outcome, now);
  if (runner == nullptr) return;
  if (outcome.kind == Outcome::Kind::busy && !runner->registered()) {
    runner->registration = Registration::name_taken;
    runner->failed_writes = 0;
    runner->retry_at = now;
    return;
  }
  if (outcome.ok()) runner->registration = Registration::done;
  state_.registration_problem = outcome.ok() ? "" : outcome.message;
}

void Book::finished(const Retire& action, const Outcome& outcome, Time now) {
  Tracked* runner = end_write(action.runner, outcome, now);
  // GitHub may call a dead runner busy for minutes; its loss is told at once, and once.
  const bool is_over = runner != nullptr && (!runner->alive() || runner->node_lost_at);
  if (runner != nullptr) {
    runner->retiring = false;
    runner->may_be_gone |= outcome.kind == Outcome::Kind::failed;
    if (outcome.ok()) mark_leaving(runner->name());
    if (outcome.kind == Outcome::Kind::busy && runner->node_lost_at) note_node(*runner, now);
    if (outcome.kind == Outcome::Kind::busy && runner->job_result == JobResult::canceled && runner->alive())
      runner->forget_job();
    if (outcome.kind == Outcome::Kind::busy && runner->job.empty()) {
      runner->job = "a job that GitHub has not named";
      if (!runner->alive() && !runner->stray)
        state_.unreported[runner->name()] = {.started = true, .until = Time::max()};
    }
  }
  const bool never_ran = action.verdict == Verdict::suspect && outcome.kind == Outcome::Kind::done;
  if (never_ran) state_.unreported.erase(action.runner.key.name);
  const auto story = [&] {
    return formatted("Runner {} {}{}", action.runner.key.name, action.cause,
                     action.job.empty() ? "" : "; its job was " + action.job);
  };
  if (outcome.ok() && (never_ran || action.verdict == Verdict::failed_to_start)) {
    note_failed_start(action.launched_at, action.reason, story(), now);
  } else if (action.verdict == Verdict::lost && !action.loss_reported && (outcome.ok() || is_over)) {
    notices_.push_back({action.reason, story()});
    if (runner != nullptr) runner->loss_reported = true;
  }
}

void Book::finished(const Mark& action, const Outcome& outcome, Time now) {
  Tracked* tracked = end_write(action.pod, outcome, now);
  if (tracked == nullptr || !outcome.ok()) return;
  // The cache may have shown it before the reply came.
  const bool is_shown = tracked->pod.protection == action.protection && tracked->pod.job == action.job;
  if (is_placeholder(tracked->pod.role) || !is_shown) tracked->mark = action;
  tracked->pod.protection = action.protection;
  tracked->pod.job = action.job;
}

void Book::finished(const Steer& action, const Outcome& outcome, Time now) {
  Tracked* tracked = end_write(action.pod, outcome, now);
  if (tracked == nullptr) return;
  tracked->steered |= outcome.ok();
  if (action.role != Role::worker) tracked->retry_at = std::min(tracked->retry_at, now + longest_steering_pause);
}

void Book::note_failed_start(Time runner_since, std::string reason, std::string message, Time now) {
  Setback& starts = state_.starts;
  notices_.push_back({reason, message});
  // Runners that were launched together and fail together are one failure.
  if (starts.count > 0 && runner_since <= starts.at) return;
  starts.count = reason == "RunnerOutdated" ? std::max(starts.count + 1, failures_to_stop_offering) : starts.count + 1;
  starts.at = now;
  starts.retry_at = now + doubled(1s, starts.count, 80s);
  starts.reason = std::move(reason);
  starts.message = std::move(message);
}

void Book::note_failed_reservation(std::string reason, std::string message, Time now) {
  Setback& setback = state_.reservations;
  if (now < setback.retry_at) return;
  ++setback.count;
  setback.at = now;
  setback.retry_at = now + doubled(500ms, setback.count, 15s);
  setback.reason = std::move(reason);
  setback.message = std::move(message);
}

void Book::forget_unlisted(Time began, Time now) {
  std::vector<Name> gone;
  for (const Tracked* tracked : state_.active) {
    if (!tracked->seen && tracked->confirmed_at && *tracked->confirmed_at < began) gone.push_back(tracked->name());
  }
  for (const Name& name : gone) forget(name, now);
}

std::optional<Time> Book::expire(Time now) {
  std::optional<Time> next;
  const auto is_past = [&](Time time) {
    if (time > now && time != Time::max()) next = std::min(next.value_or(time), time);
    return time <= now;
  };
  std::vector<Name> expired;
  for (const Tracked* tracked : state_.active) {
    if (!tracked->seen && !tracked->writing && is_past(tracked->since + cache_patience))
      expired.push_back(tracked->name());
    if (tracked->node_doubted_until && is_past(*tracked->node_doubted_until)) note_node(*find(tracked->name()), now);
  }
  for (const Name& name : expired) forget(name, now);
  return next;
}

}  // namespace berth::plan
