#include "control/pool/executor.hpp"

#include "explain/words.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

using plan::Outcome;
using Kind = Outcome::Kind;

/// A slot that goes as a whole is counted once, by its runner's half. A mishap to either half is a slot lost.
bool counts_as_slot(const model::Pod* placeholder, plan::Why why) {
  using enum plan::Why;
  const bool mishap =
      why == timeout || why == terminal || why == broken || why == unusable || why == gave_way || why == moved;
  return mishap || placeholder == nullptr || placeholder->role == model::Role::runner_placeholder;
}

void log_failure(std::string_view what, const model::Key& pod, const Outcome& outcome) {
  if (!outcome.ok() && outcome.kind != Kind::busy)
    log::warning(what, {{"pod", pod.text()}, {"error", outcome.message}});
}

/// Makes the write again while it goes that way, for as long as a swap may take.
net::Task<Outcome> insist(Kind passing, std::function<net::Task<Outcome>()> write) {
  const Time deadline = net::now() + plan::swap_patience;
  for (net::Backoff backoff(25ms, 500ms);; co_await net::sleep(backoff.next())) {
    Outcome outcome = co_await write();
    if (outcome.kind != passing || net::now() >= deadline) co_return outcome;
  }
}

}  // namespace

void Executor::start(std::vector<plan::Action> actions) {
  for (plan::Action& action : actions) running_.spawn(run(std::move(action)));
}

net::Task<> Executor::run(plan::Action action) {
  const std::optional<plan::Action> told = wiring_.on_done ? std::optional(action) : std::nullopt;
  const Outcome outcome = co_await std::visit([this](auto& chosen) { return perform(std::move(chosen)); }, action);
  if (told) wiring_.on_done(*told, outcome);
  wiring_.wake(wiring_.pool);
}

const model::Pod* Executor::known_pod(const plan::PodRef& ref) const {
  const plan::Tracked* known = book().state().pod(ref.key.name);
  return known == nullptr ? nullptr : &known->pod;
}

/// A deletion that seems to have failed may have freed the room, so giving up on a hand-over could lose it.
net::Task<Outcome> Executor::delete_pod(plan::PodRef pod, bool at_once) {
  return insist(Kind::failed, [this, pod = std::move(pod), at_once] { return wiring_.pods->remove(pod, at_once); });
}

void Executor::keep(const plan::Removal& removal) {
  wiring_.fleet->removal_failed(removal.pod, net::now());
  wiring_.wake(model::Key{removal.pod.key.space, removal.pod.pool});
}

/// Tries them all, and returns the last failure.
net::Task<Outcome> Executor::remove(std::vector<plan::Removal> removals) {
  Outcome overall;
  for (const plan::Removal& removal : removals) {
    const bool is_placeholder = removal.is_of_placeholder();
    if (log::is_debugging())
      log::debug("deleting a pod", {{"pod", removal.pod.key.text()}, {"reason", to_text(removal.why)}});
    const bool counts = is_placeholder && counts_as_slot(known_pod(removal.pod), removal.why);
    auto deletion = removal.is_for_want_of_a_node ? wiring_.pods->remove_unbound(removal.pod)
                                                  : delete_pod(removal.pod, is_placeholder);
    const Outcome outcome = co_await deletion;
    if (counts && wiring_.metrics != nullptr) wiring_.metrics->count_deletion(removal.why, outcome.ok());
    if (outcome.ok()) continue;
    log_failure("cannot delete a pod", removal.pod.key, outcome);
    keep(removal);
    overall = outcome;
  }
  co_return overall;
}

/// Its room is about to be free, so a failure that may pass is not given in to.
net::Task<Outcome> Executor::nominate(plan::PodRef pod, Name node) {
  const std::function<net::Task<Outcome>()> write = [&] { return wiring_.pods->nominate(pod, node); };
  const Outcome outcome = co_await insist(Kind::failed, write);
  log_failure("cannot nominate a pod", pod.key, outcome);
  co_return outcome;
}

net::Task<PodApi::Creation> Executor::create(plan::NewPod pod, bool has_room) {
  const model::Key key{wiring_.pool.space, pod.name};
  if (log::is_debugging()) log::debug("creating a pod", {{"pod", key.text()}, {"node", pod.node}});
  const Time deadline = net::now() + plan::swap_patience;
  // The quota of a pod that was just deleted comes back a moment later.
  const auto may_pass = [&](Kind kind) { return kind == Kind::failed || (has_room && kind == Kind::over_quota); };
  PodApi::Creation made = co_await wiring_.pods->create(pod, false);
  for (net::Backoff backoff(25ms, 500ms); may_pass(made.outcome.kind) && net::now() < deadline;) {
    co_await net::sleep(backoff.next());
    made = co_await wiring_.pods->create(pod, true);
  }
  const bool counts = pod.role == model::Role::runner_placeholder || (is_placeholder(pod.role) && !made.outcome.ok());
  if (counts && wiring_.metrics != nullptr) wiring_.metrics->count_creation(made.outcome.ok());
  log_failure("cannot create a pod", key, made.outcome);
  co_return made;
}

net::Task<Outcome> Executor::perform(plan::Reserve action) {
  const auto [outcome, uid] = co_await create(action.pod, false);
  book().created(action.pod, uid, outcome, net::now());
  book().finished(action, outcome, net::now());
  co_return outcome;
}

net::Task<Outcome> Executor::perform(plan::Swap action) {
  using Order = plan::Swap::Order;
  std::vector<plan::Removal> staying = action.predecessors;
  Outcome outcome;
  if (action.order != Order::guarded) outcome = co_await remove(std::exchange(staying, {}));
  if (action.order == Order::guarded_slow) co_await net::sleep(plan::quota_lag);
  std::vector<PodApi::Creation> made;
  for (const plan::NewPod& pod : action.successors) {
    PodApi::Creation creation{outcome};
    if (outcome.ok()) creation = co_await create(pod, staying.empty());
    // Somebody else may have taken the slack that the ledger saw.
    if (creation.outcome.kind == Kind::over_quota && !staying.empty()) {
      co_await remove(std::exchange(staying, {}));
      creation = co_await create(pod, true);
    }
    outcome = creation.outcome;
    if (outcome.ok() && action.order != Order::direct)
      co_await nominate({{wiring_.pool.space, pod.name}, creation.uid}, pod.node);
    made.push_back(std::move(creation));
  }
  if (outcome.ok()) co_await remove(std::exchange(staying, {}));
  for (const plan::Removal& removal : staying) keep(removal);
  for (std::size_t index = 0; index < made.size(); ++index)
    book().created(action.successors[index], made[index].uid, made[index].outcome, net::now());
  book().finished(action, outcome, net::now());
  co_return outcome;
}

net::Task<Outcome> Executor::perform(plan::Ungate action) {
  const Outcome outcome = co_await wiring_.pods->ungate(action.pod);
  log_failure("cannot ungate a pod", action.pod.key, outcome);
  book().finished(action, outcome, net::now());
  co_return outcome;
}

net::Task<Outcome> Executor::perform(plan::Release action) {
  co_return co_await remove(std::vector(1, action.removal));
}

net::Task<Outcome> Executor::perform(plan::MakeWay action) {
  Outcome outcome;
  if (action.tolerate_removal) outcome = co_await wiring_.pods->tolerate_removal(action.pod);
  log_failure("cannot let a pod onto its tainted node", action.pod.key, outcome);
  if (action.nomination) outcome = co_await nominate(action.pod, *action.nomination);
  co_await remove(action.predecessors);
  book().finished(action, outcome, net::now());
  co_return outcome;
}

net::Task<Outcome> Executor::give_jit_config(plan::Register action) {
  Equipment& equipment = *wiring_.equipment;
  const model::Key& runner = action.runner.key;
  if (action.check_first) {
    const Outcome found = co_await wiring_.pods->find_jit_config(action.runner);
    if (found.kind != Kind::absent) co_return found;
  }
  if (!equipment.github || equipment.scale_set.id == 0)
    co_return Outcome{Kind::failed, "the pool is not connected to GitHub"};

  const model::Pod* pod = known_pod(action.runner);
  const auto blueprint = equipment.blueprints.find(pod != nullptr ? pod->shape : "");
  const std::string work_folder = blueprint != equipment.blueprints.end() ? blueprint->second->work_folder : "";
  const std::int64_t scale_set = equipment.scale_set.id;
  const auto config = co_await equipment.github->register_runner(scale_set, runner.name, work_folder);
  plan::Registrations& registrations = wiring_.fleet->allocator().registrations_of(wiring_.pool);
  if (!config && config.error().kind == github::Error::Kind::rate_limited && !config.error().is_of_sign_in) {
    registrations.note_refusal(config.error().retry_after, net::now());
    co_return Outcome{Kind::throttled, config.error().message};
  }
  if (!config) {
    const bool is_taken = config.error().kind == github::Error::Kind::runner_exists;
    co_return Outcome{is_taken ? Kind::busy : Kind::failed, config.error().message};
  }
  registrations.note_success(net::now());
  runner_ids_[runner.name] = config->runner_id;
  // The Secret of the runner before it counts against a quota until the garbage collector has taken it.
  const std::function<net::Task<Outcome>()> store = [&] {
    return wiring_.pods->store_jit_config(action.runner, *config, scale_set);
  };
  co_return co_await insist(Kind::over_quota, store);
}

net::Task<Outcome> Executor::perform(plan::Register action) {
  const Outcome outcome = co_await give_jit_config(action);
  log_failure("cannot register a runner", action.runner.key, outcome);
  book().finished(action, outcome, net::now());
  co_return outcome;
}

net::Task<Outcome> Executor::deregister(Name runner) {
  Equipment& equipment = *wiring_.equipment;
  const model::Pod* pod = known_pod({.key = {wiring_.pool.space, runner}});
  if (!equipment.github) {
    // Its pod would keep the hooks' Role, and so the credentials withheld. GitHub drops a runner that stays offline.
    const bool has_ended = pod == nullptr || pod->finished() || pod->exit_code;
    if (equipment.are_credentials_withheld && has_ended) co_return Outcome{Kind::absent};
    co_return Outcome{Kind::failed, "the pool has no credentials"};
  }
  const std::int64_t id = runner_ids_.contains(runner) ? runner_ids_.at(runner) : 0;
  const std::int64_t current_set = equipment.scale_set.id;
  const std::int64_t own_set = pod != nullptr ? Equipment::scale_set_of(*pod).value_or(current_set) : current_set;
  const std::shared_ptr<github::Api> service = equipment.github;
  auto removed = co_await service->remove_runner(own_set, runner, id);
  // The scale set may have been replaced between the pod's creation and its registration.
  if (removed == false && id == 0 && own_set != current_set)
    removed = co_await service->remove_runner(current_set, runner, id);
  equipment.github_refuses = !removed && removed.error().kind == github::Error::Kind::unauthorized;
  if (removed) co_return Outcome{*removed ? Kind::done : Kind::absent};
  co_return Outcome{removed.error().kind == github::Error::Kind::job_still_running ? Kind::busy : Kind::failed,
                    removed.error().message};
}

/// The finalizer goes last, so that a crash at any point leaves the pod as a record of what is still to do.
net::Task<Outcome> Executor::delete_runner(plan::Retire action) {
  const model::Pod* pod = known_pod(action.runner);
  if (pod == nullptr) co_return Outcome();
  const bool needs_delete = !pod->terminating || action.force;

  // The hooks clean up after themselves, but only when the job ends in good order.
  const bool cut_short = action.fate.verdict() == plan::Verdict::lost ||
                         (!action.job.empty() && (pod->exit_code != 0 || pod->terminating));
  if (cut_short && book().state().settings.spec->has_workflow_pods()) {
    const Outcome swept = co_await wiring_.pods->sweep_after_hooks(action.runner);
    log_failure("cannot delete what a runner's hooks left", action.runner.key, swept);
  }
  if (needs_delete) {
    Outcome deleted = co_await wiring_.pods->remove(action.runner, action.force);
    if (deleted.kind != Kind::done) co_return deleted;
  }
  co_return co_await wiring_.pods->drop_finalizer(action.runner);
}

net::Task<Outcome> Executor::perform(plan::Retire action) {
  if (log::is_debugging())
    log::debug("retiring a runner", {{"pod", action.runner.key.text()}, {"cause", explain::in_words(action.fate)}});
  Outcome outcome{Kind::absent};
  // A removal by ID succeeds for a runner that has gone, so only a look-up by name tells whether it took a job.
  if (action.fate.verdict() == plan::Verdict::suspect) runner_ids_.erase(action.runner.key.name);
  if (!action.skip_github) outcome = co_await deregister(action.runner.key.name);
  if (outcome.ok()) {
    runner_ids_.erase(action.runner.key.name);
    if (wiring_.before_deletion) co_await wiring_.before_deletion(action, outcome.kind == Kind::done);
    if (Outcome deleted = co_await delete_runner(action); !deleted.ok()) outcome = std::move(deleted);
  }
  log_failure("cannot retire a runner", action.runner.key, outcome);
  book().finished(action, outcome, net::now());
  co_return outcome;
}

net::Task<Outcome> Executor::perform(plan::Mark action) {
  const Outcome outcome = co_await wiring_.pods->mark(action);
  log_failure("cannot mark a pod", action.pod.key, outcome);
  book().finished(action, outcome, net::now());
  co_return outcome;
}

net::Task<Outcome> Executor::perform(plan::Steer action) {
  if (log::is_debugging()) log::debug("steering a pod", {{"pod", action.pod.key.text()}, {"node", action.node}});
  const Outcome outcome = co_await wiring_.pods->steer(action);
  log_failure("cannot steer a pod to its room", action.pod.key, outcome);
  book().finished(action, outcome, net::now());
  co_return outcome;
}

net::Task<Outcome> Executor::perform(plan::Acquire action) {
  const auto won = co_await wiring_.listener->acquire(action.requests);
  if (!won) log::warning("cannot acquire jobs", {{"pool", wiring_.pool.text()}, {"error", won.error().message}});
  book().acquired(action, won ? std::optional(*won) : std::nullopt, net::now());
  co_return won ? Outcome() : Outcome{Kind::failed, won.error().message};
}

}  // namespace berth::control
