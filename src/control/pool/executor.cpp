#include "control/pool/executor.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "manifest/objects.hpp"
#include "net/log.hpp"
#include "net/redact.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

using plan::Outcome;
using Kind = Outcome::Kind;

constexpr auto briefly = kube::Client::Echo::metadata;

/// For writes that name a UID: a conflict means that the pod meant is gone.
Outcome outcome_of(const kube::Answer& answer) {
  if (answer) return {};
  const kube::Error& error = answer.error();
  const bool replaced = (error.conflict() || error.status == 422) && lowercase(error.message).contains("uid");
  if (error.not_found() || replaced) return {Kind::absent};
  if (error.over_quota()) return {Kind::over_quota, error.message};
  return {error.refusal() ? Kind::refused : Kind::failed, error.message};
}

/// For creations, "not found" is about the namespace.
Outcome outcome_of_creation(const kube::Answer& answer) {
  const Outcome outcome = outcome_of(answer);
  return outcome.kind == Kind::absent ? Outcome{Kind::refused, answer.error().message} : outcome;
}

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

}  // namespace

plan::Settings Equipment::settings(const plan::PoolState& state, const std::string& current_shape) {
  if (blueprints.size() > 1) {
    std::set<std::string_view> in_use{current_shape};
    for (const auto& [name, tracked] : state.pods) in_use.insert(tracked.pod.shape);
    for (const auto& [runner, vacancy] : state.vacancies) in_use.insert(vacancy.shape);
    std::erase_if(blueprints, [&](const auto& entry) { return !in_use.contains(entry.first); });
  }
  plan::Settings shapes{.shape = current_shape};
  for (const auto& [id, blueprint] : blueprints) shapes.shapes.emplace(id, blueprint->shape);
  return shapes;
}

std::string Equipment::revision_of(const manifest::Blueprint& blueprint) const {
  return formatted("{}-{}", blueprint.revision, scale_set.id);
}

std::optional<std::int64_t> Equipment::scale_set_of(const model::Pod& runner) {
  return parse_integer(runner.revision.text().substr(runner.revision.text().rfind('-') + 1));
}

void Executor::start(std::vector<plan::Action> actions) {
  for (plan::Action& action : actions) running_.spawn(run(std::move(action)));
}

net::Task<> Executor::run(plan::Action action) {
  co_await std::visit([this](auto& chosen) { return perform(std::move(chosen)); }, action);
  wiring_.on_outcome(wiring_.pool);
}

const model::Pod* Executor::known_pod(const plan::PodRef& ref) const {
  const plan::Tracked* known = book().state().pod(ref.key.name);
  return known == nullptr ? nullptr : &known->pod;
}

/// A deletion that seems to have failed may have freed the room, so giving up on a hand-over could lose it.
net::Task<Outcome> Executor::delete_pod(plan::PodRef pod, bool at_once) {
  const Time deadline = net::now() + plan::hand_over_patience;
  for (net::Backoff backoff(25ms, 500ms);; co_await net::sleep(backoff.next())) {
    Outcome outcome =
        outcome_of(co_await wiring_.client->remove(kube::pods.object(pod.key), {pod.uid, at_once}, briefly));
    if (outcome.kind != Kind::failed || net::now() >= deadline) co_return outcome;
  }
}

/// Tries them all, and returns the last failure.
net::Task<Outcome> Executor::remove(std::vector<plan::Removal> removals) {
  Outcome overall;
  for (const plan::Removal& removal : removals) {
    const bool is_placeholder = removal.why != plan::Why::orphan;
    log::debug("deleting a pod", {{"pod", removal.pod.key.text()}, {"reason", to_text(removal.why)}});
    const bool counts = is_placeholder && counts_as_slot(known_pod(removal.pod), removal.why);
    const Outcome outcome = co_await delete_pod(removal.pod, is_placeholder);
    if (counts && wiring_.metrics != nullptr) wiring_.metrics->count_deletion(removal.why, outcome.ok());
    if (outcome.ok()) continue;
    log_failure("cannot delete a pod", removal.pod.key, outcome);
    const model::Key pool{removal.pod.key.space, removal.pod.pool};
    wiring_.fleet->removal_failed(removal.pod, net::now());
    wiring_.on_outcome(pool);
    overall = outcome;
  }
  co_return overall;
}

net::Task<kube::Answer> Executor::create_pod(Json pod, bool has_room) {
  const model::Key key{wiring_.pool.space, JsonView(pod)["metadata"]["name"].string()};
  const Time deadline = net::now() + plan::hand_over_patience;
  net::Backoff backoff(25ms, 500ms);
  for (bool may_exist = false;; may_exist = true) {
    kube::Answer answer = co_await wiring_.client->create(kube::pods.collection(key.space), pod, briefly);
    if (!answer && answer.error().reason == "AlreadyExists") {
      if (may_exist) answer = co_await wiring_.client->get(kube::pods.object(key));
      co_return answer;
    }
    // The quota of a pod that was just deleted comes back a moment later.
    const bool passing = !answer && (!answer.error().refusal() || (has_room && answer.error().over_quota()));
    if (!passing || net::now() >= deadline) co_return answer;
    co_await net::sleep(backoff.next());
  }
}

Json Executor::manifest_of(const plan::NewPod& pod, const manifest::Blueprint& blueprint) const {
  const model::Nodes& nodes = wiring_.fleet->nodes();
  const auto node = nodes.find(pod.node.text());
  return manifest::make_pod(blueprint, wiring_.equipment->owner, pod, wiring_.equipment->revision_of(blueprint),
                            node != nodes.end() ? &node->second : nullptr);
}

net::Task<Outcome> Executor::nominate(plan::PodRef pod, std::string node) {
  const Outcome outcome = outcome_of(co_await wiring_.client->merge_patch(
      kube::pods.object(pod.key) + "/status", manifest::nomination_patch(pod.uid, node), briefly));
  log_failure("cannot nominate a pod", pod.key, outcome);
  co_return outcome;
}

/// A runner that does not preempt could not take its room back, so it is nominated before that room is free. False if
/// it cannot exist beside its placeholder, as at a full quota.
net::Task<bool> Executor::launch_before_removal(plan::Launch action) {
  const plan::NewPod& runner = action.pods.front();
  const auto created = co_await create_pod(manifest_of(runner, *wiring_.equipment->blueprints.at(runner.shape)), false);
  if (!created) co_return false;
  const plan::PodRef ref{{wiring_.pool.space, runner.name}, JsonView(*created)["metadata"]["uid"].string()};
  co_await nominate(ref, runner.node);
  co_await remove(action.first_remove);
  book().created(runner, ref.uid, {}, net::now());
  book().launched(action, true);
  co_return true;
}

net::Task<> Executor::perform(plan::Launch action) {
  const auto blueprint = wiring_.equipment->blueprints.at(action.pods.front().shape);
  if (blueprint->never_preempts && action.pods.front().role == model::Role::runner && !action.first_remove.empty()) {
    if (co_await launch_before_removal(action)) co_return;
  }
  Outcome outcome = co_await remove(action.first_remove);
  for (const plan::NewPod& pod : action.pods) {
    std::string uid;
    if (outcome.ok()) {
      log::debug("creating a pod", {{"pod", wiring_.pool.space + "/" + pod.name}, {"node", pod.node}});
      const bool has_room = pod.hold != 0 || !action.first_remove.empty();
      const auto answer = co_await create_pod(manifest_of(pod, *blueprint), has_room);
      outcome = outcome_of_creation(answer);
      if (answer) uid = JsonView(*answer)["metadata"]["uid"].string();
      const bool counts = pod.role == model::Role::runner_placeholder || (is_placeholder(pod.role) && !outcome.ok());
      if (counts && wiring_.metrics != nullptr) wiring_.metrics->count_creation(outcome.ok());
      log_failure("cannot create a pod", {wiring_.pool.space, pod.name}, outcome);
    }
    book().created(pod, uid, outcome, net::now());
  }
  book().launched(action, outcome.ok());
}

net::Task<> Executor::perform(plan::Release action) {
  co_await remove(std::vector(1, action.removal));
}

net::Task<Outcome> Executor::let_onto_removed_node(plan::PodRef pod) {
  const std::string path = kube::pods.object(pod.key);
  kube::Answer answer = co_await wiring_.client->get(path);
  if (answer) answer = co_await wiring_.client->merge_patch(path, manifest::removal_toleration_patch(*answer), briefly);
  log_failure("cannot let a pod onto its tainted node", pod.key, outcome_of(answer));
  co_return outcome_of(answer);
}

net::Task<> Executor::perform(plan::MakeWay action) {
  Outcome outcome;
  if (action.tolerate_removal) outcome = co_await let_onto_removed_node(action.pod);
  if (!action.nominate_to.empty()) outcome = co_await nominate(action.pod, action.nominate_to);
  co_await remove(action.intruders);
  book().finished(action, outcome, net::now());
}

net::Task<Outcome> Executor::give_jit_config(plan::Register action) {
  Equipment& equipment = *wiring_.equipment;
  const model::Key& runner = action.runner.key;
  if (action.check_first) {
    const Outcome found = outcome_of(co_await wiring_.client->get(kube::secrets.object(runner)));
    if (found.kind != Kind::absent) co_return found;
  }
  if (!equipment.github || equipment.scale_set.id == 0)
    co_return Outcome{Kind::failed, "the pool is not connected to GitHub"};

  const model::Pod* pod = known_pod(action.runner);
  const auto blueprint = equipment.blueprints.find(pod != nullptr ? pod->shape : "");
  const std::string work_folder = blueprint != equipment.blueprints.end() ? blueprint->second->work_folder : "";
  const std::int64_t scale_set = equipment.scale_set.id;
  const auto config = co_await equipment.github->register_runner(scale_set, runner.name, work_folder);
  if (!config) {
    const bool is_taken = config.error().kind == github::Error::Kind::runner_exists;
    co_return Outcome{is_taken ? Kind::busy : Kind::failed, config.error().message};
  }
  runner_ids_[runner.name] = config->runner_id;

  StringMap data = equipment.proxy_variables;
  data.insert({{"jitToken", config->encoded},
               {"runnerName", runner.name},
               {"runnerId", std::to_string(config->runner_id)},
               {"scaleSetId", std::to_string(scale_set)}});
  Outcome stored = outcome_of_creation(co_await wiring_.client->create(
      kube::secrets.collection(runner.space), manifest::runner_secret(action.runner, data), briefly));
  // An admission policy may quote the object that it refuses.
  for (const std::string& value : {config->encoded, data["http_proxy"], data["https_proxy"]}) {
    if (!value.empty())
      stored.message = net::without_secret(net::without_secret(stored.message, value), to_base64(value));
  }
  stored.message = net::without_tokens(stored.message);
  co_return stored;
}

net::Task<> Executor::perform(plan::Register action) {
  const Outcome outcome = co_await give_jit_config(action);
  log_failure("cannot register a runner", action.runner.key, outcome);
  book().finished(action, outcome, net::now());
}

net::Task<Outcome> Executor::deregister(std::string runner) {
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
  auto removed = co_await equipment.github->remove_runner(own_set, runner, id);
  // The scale set may have been replaced between the pod's creation and its registration.
  if (removed == false && id == 0 && own_set != current_set)
    removed = co_await equipment.github->remove_runner(current_set, runner, id);
  equipment.github_refuses = !removed && removed.error().kind == github::Error::Kind::unauthorized;
  if (removed) co_return Outcome{*removed ? Kind::done : Kind::absent};
  co_return Outcome{removed.error().kind == github::Error::Kind::job_still_running ? Kind::busy : Kind::failed,
                    removed.error().message};
}

/// The finalizer goes last, so that a crash at any point leaves the pod as a record of what is still to do.
net::Task<Outcome> Executor::delete_runner(plan::Retire action) {
  kube::Client& client = *wiring_.client;
  const model::Key& runner = action.runner.key;
  const model::Pod* pod = known_pod(action.runner);
  if (pod == nullptr) co_return Outcome();
  const bool needs_delete = !pod->terminating || action.force;

  // The hooks clean up after themselves, but only when the job ends in good order.
  const bool cut_short = action.verdict == plan::Retire::Verdict::lost ||
                         (!action.job.empty() && (pod->exit_code != 0 || pod->terminating));
  if (cut_short && book().state().settings.spec->has_workflow_pods()) {
    const std::string selector =
        "?labelSelector=" + percent_encode(formatted("{}={}", model::label::runner_pod, runner.name));
    for (const kube::Resource resource : {kube::jobs, kube::secrets, kube::pods}) {
      const Outcome swept = outcome_of(co_await client.remove(resource.collection(runner.space) + selector, {}));
      log_failure("cannot delete what a runner's hooks left", runner, swept);
    }
  }
  if (needs_delete) {
    Outcome deleted =
        outcome_of(co_await client.remove(kube::pods.object(runner), {action.runner.uid, action.force}, briefly));
    if (deleted.kind != Kind::done) co_return deleted;
  }
  co_return outcome_of(
      co_await client.strategic_patch(kube::pods.object(runner), manifest::finalizer_removal(action.runner), briefly));
}

net::Task<> Executor::perform(plan::Retire action) {
  log::debug("retiring a runner", {{"pod", action.runner.key.text()}, {"cause", action.cause}});
  Outcome outcome{Kind::absent};
  // A removal by ID succeeds for a runner that has gone, so only a look-up by name tells whether it took a job.
  if (action.verdict == plan::Retire::Verdict::suspect) runner_ids_.erase(action.runner.key.name);
  if (!action.skip_github) outcome = co_await deregister(action.runner.key.name);
  if (outcome.ok()) {
    runner_ids_.erase(action.runner.key.name);
    if (Outcome deleted = co_await delete_runner(action); !deleted.ok()) outcome = std::move(deleted);
  }
  log_failure("cannot retire a runner", action.runner.key, outcome);
  book().finished(action, outcome, net::now());
}

net::Task<> Executor::perform(plan::Mark action) {
  const Outcome outcome = outcome_of(
      co_await wiring_.client->merge_patch(kube::pods.object(action.pod.key), manifest::mark_patch(action), briefly));
  log_failure("cannot mark a pod", action.pod.key, outcome);
  book().finished(action, outcome, net::now());
}

net::Task<> Executor::perform(plan::Steer action) {
  const std::string path = kube::pods.object(action.pod.key);
  // The patch extends lists that the cache does not keep.
  kube::Answer answer = co_await wiring_.client->get(path);
  // A pod that does not preempt is nominated before its room is free.
  const bool goes_first =
      answer && !action.node.empty() && JsonView(*answer)["spec"]["preemptionPolicy"].view() == "Never";
  if (!goes_first) co_await remove(action.first_remove);
  if (answer && JsonView(*answer)["spec"]["schedulingGates"].find("name", model::slot_gate)) {
    log::debug("steering a pod", {{"pod", action.pod.key.text()}, {"node", action.node}});
    answer = co_await wiring_.client->merge_patch(path, manifest::steer_patch(action, *answer, wiring_.fleet->nodes()),
                                                  briefly);
  }
  if (goes_first && answer) co_await nominate(action.pod, action.node);
  if (goes_first) co_await remove(action.first_remove);
  const Outcome outcome = outcome_of(answer);
  log_failure("cannot steer a pod to its room", action.pod.key, outcome);
  book().finished(action, outcome, net::now());
}

net::Task<> Executor::perform(plan::Acquire action) {
  const auto won = co_await wiring_.listener->acquire(action.requests);
  if (!won) log::warning("cannot acquire jobs", {{"pool", wiring_.pool.text()}, {"error", won.error().message}});
  book().acquired(action, won ? std::optional(*won) : std::nullopt, net::now());
}

}  // namespace berth::control
