#include "control/workers/worker_pool.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "kube/watch.hpp"
#include "manifest/workers.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"
#include "plan/ceiling/limits.hpp"

namespace berth::control {

WorkerPool::WorkerPool(const Services* services, JsonView object)
    : services_(services),
      key_(kube::key_of(object)),
      book_key_{key_.space, model::worker_book(key_.name)},
      uid_(object["metadata"]["uid"].string()),
      report_{.pool = key_.name, .architectures = object["status"]["architectures"].json()},
      book_(services->fleet->book(book_key_)),
      equipment_{.owner = {.key = key_, .uid = uid_, .has_workers = true}},
      events_(services->client, "WorkerPool", key_, uid_),
      status_(
          services->client, kube::worker_pools.object(key_), uid_, object["status"].json(),
          [this](JsonView previous) { return next_status(previous); }, services->options->sign_of_life()),
      pilot_({.executor = {.pool = book_key_,
                           .pods = &pods_,
                           .fleet = services->fleet,
                           .equipment = &equipment_,
                           .wake = services->wake,
                           .on_exception = on_exception_,
                           .on_done = std::bind_front(&Services::show_outcome, services, book_key_)},
              .pass = [this] { pass(); }}) {
  read(object);
  keeping_.spawn(keep_deployment());
}

void WorkerPool::update(JsonView object) {
  try {
    read(object);
  } catch (...) {
    fail_with(net::report_exception());
  }
}

void WorkerPool::read(JsonView object) {
  services_->fleet->allocator().label_pool(book_key_, object["metadata"]["labels"].string_map());
  const bool was_judged = report_.generation == generation_;
  if (std::exchange(generation_, object["metadata"]["generation"].integer()) == generation_) return;
  deleting_ = static_cast<bool>(object["metadata"]["deletionTimestamp"]);
  model::DecodedSpec decoded = model::decode_worker_spec(object);
  const auto with_new_count = [&](model::PoolSpec spec) {
    spec.workers->replicas = decoded.spec.workers->replicas;
    return std::make_shared<const model::PoolSpec>(std::move(spec));
  };
  // Scaling waits for no registry and no dry run, and works while the rest of the spec is refused.
  if (accepted_spec_) accepted_spec_ = with_new_count(*accepted_spec_);
  const bool only_scaled = spec_ && *with_new_count(*spec_) == decoded.spec && was_judged;
  spec_ = std::make_shared<const model::PoolSpec>(decoded.spec);
  invalid_ = describe(decoded.errors);
  if (only_scaled) report_.generation = generation_;
  wake();
  if (only_scaled) return;
  preparing_.cancel();
  if (!deleting_) preparing_.spawn(prepare());
}

void WorkerPool::observe_deployment(const DeploymentReading* deployment) {
  const bool is_own = deployment != nullptr && deployment->owner_uid == uid_;
  report_.deployment = is_own ? *deployment : DeploymentReading();
  changed_.notify();
  wake();
}

void WorkerPool::fail_with(const std::string& what) {
  if (failure_) return;
  failure_ = {"InternalError", "a fault in Berth has stopped this pool, which starts again shortly: " + what};
  services_->restart(book_key_);
  events_.warning(failure_->reason, failure_->message);
  status_.touch();
}

net::Task<> WorkerPool::prepare() {
  net::Backoff backoff(250ms, 15s);
  net::Backoff second_looks(4s, 2min);
  for (int attempt = 1;; ++attempt) {
    std::expected<Preparation, SetupError> prepared = std::unexpected(SetupError{invalid_.value_or(Problem()), true});
    if (!invalid_)
      prepared = co_await prepare_pool(services_, spec_, equipment_.owner, twins_.hindsight(), report_.architectures);
    if (prepared) {
      // It may have been scaled meanwhile.
      model::PoolSpec accepted = *prepared->architecture.spec;
      accepted.workers->replicas = spec_->workers->replicas;
      if (!accepted_spec_ || *accepted_spec_ != accepted)
        accepted_spec_ = std::make_shared<const model::PoolSpec>(std::move(accepted));
      shape_ = prepared->pods.blueprint->shape.id;
      twins_.accept(prepared->pods);
      report_.twins = twins_.condition();
      report_.priority_problem = prepared->pods.priority_problem;
      report_.architectures = prepared->architecture.record;
      report_.architecture = prepared->architecture.condition;
      report_.rejection.reset();
      report_.generation = generation_;
    } else if (prepared.error().is_worth_telling(attempt) &&
               (prepared.error().refused || report_.generation != generation_)) {
      const Problem& problem = prepared.error().problem;
      if (!report_.rejection || report_.rejection->message != problem.message)
        events_.warning(problem.reason, problem.message);
      report_.rejection = problem;
      report_.generation = generation_;
    }
    wake();
    if (invalid_) co_return;
    const Duration pause = prepared ? second_looks.next() : backoff.next();
    if (prepared && !prepared->provisional) {
      backoff.reset();
      second_looks.reset();
      co_await twins_.wait_for_doubt(&pilot_.plan());
    } else {
      co_await twins_.wait(pause);
    }
  }
}

void WorkerPool::measure() {
  if (book_.state().settings.spec)
    metrics_.set_share(book_.state(), standing_of(*services_->fleet, book_key_, net::now()));
}

Json WorkerPool::next_status(JsonView previous) {
  report_.stale = services_->view().stale;
  const bool has_decided = book_.state().settings.spec != nullptr;
  std::optional<Problem> halt = has_decided ? std::nullopt : report_.stale.transform(stale_view);
  if (failure_) halt = failure_;
  if (deleting_) halt = Problem{"Deleting", "its workers end with its Deployment"};
  if (!halt && !has_decided) return previous.json();
  if (!halt) report_.standing = standing_of(*services_->fleet, book_key_, net::now());
  Json status = halt ? stored_but_not_ready(previous, *halt, generation_, net::wall_time())
                     : make_worker_status(report_, book_.state(), pilot_.plan(), previous, net::wall_time());
  if (deleting_ && !report_.stale) {
    JsonArray& conditions = status.at("conditions").as_array();
    conditions.erase(
        std::ranges::remove(conditions, "ClusterViewStale", [](JsonView it) { return it["reason"].view(); }).begin(),
        conditions.end());
    status.as_object()["replicas"] = report_.deployment.replicas;
    status.as_object()["readyReplicas"] = report_.deployment.ready;
  }
  if (has_decided && services_->observer != nullptr) services_->observer->reported(book_key_, status);
  return status;
}

void WorkerPool::pass() {
  const View view = services_->view();
  if (deleting_ || view.is_failing) status_.touch();
  // A stale view keeps the last counts, so the first decision needs a fresh one.
  const bool can_decide = view.stale ? book_.state().settings.spec != nullptr : view.consistent;
  if (failure_ || report_.generation == 0 || deleting_ || !can_decide) return;
  plan::Settings settings = equipment_.settings(book_.state(), shape_);
  settings.spec = accepted_spec_ ? accepted_spec_ : spec_;
  if (!shape_.empty()) settings.revision = equipment_.blueprints.at(shape_)->revision;
  book_.configure(std::move(settings));

  pilot_.decide(view.stale.has_value());
  for (const plan::Notice& notice : book_.take_notices()) {
    const explain::Statement words = explain::in_words(notice);
    events_.warning(words.reason, words.message);
  }
  if (accepted_spec_ && !view.stale) {
    const plan::Replicas replicas = plan::replicas_of(book_.state());
    report_.replicas = replicas.count;
    report_.is_held_back = replicas.is_held_back;
    wanted_ = manifest::worker_deployment(*accepted_spec_, equipment_.owner, book_.state().memory.replicas.value_or(0));
    changed_.notify();
  }
  status_.touch();
}

net::Task<std::optional<Problem>> WorkerPool::apply_deployment() {
  const std::string path = kube::deployments.object(key_);
  if (report_.deployment.owner_uid != uid_) {
    const auto existing = co_await services_->client->get(path);
    if (!existing && !existing.error().not_found()) co_return Problem{"ApplyFailed", existing.error().message};
    if (existing && read_deployment(*existing).owner_uid != uid_)
      co_return Problem{"NameTaken", formatted("Deployment {} exists and does not belong to this pool", key_.name)};
  }
  Json deployment = wanted_;
  const auto answer = co_await services_->client->apply(path, deployment);
  if (!answer) co_return Problem{answer.error().refusal() ? "ApplyRejected" : "ApplyFailed", answer.error().message};
  applied_ = std::move(deployment);
  const DeploymentReading applied = read_deployment(*answer);
  applied_generation_ = applied.generation;
  if (report_.deployment.owner_uid != uid_ || report_.deployment.generation < applied.generation)
    report_.deployment = applied;
  co_return std::nullopt;
}

net::Task<> WorkerPool::keep_deployment() {
  net::Backoff backoff(250ms, 15s);
  while (true) {
    // Any edit of its spec raises its generation.
    const bool has_drifted =
        report_.deployment.owner_uid != uid_ || report_.deployment.generation > applied_generation_;
    if (wanted_.is_null() || deleting_ || (wanted_ == applied_ && !has_drifted && !report_.apply_problem)) {
      co_await changed_.wait();
      continue;
    }
    const auto problem = co_await apply_deployment();
    if (problem && (!report_.apply_problem || report_.apply_problem->message != problem->message))
      events_.warning(problem->reason, problem->message);
    report_.apply_problem = problem;
    status_.touch();
    if (!problem) backoff.reset();
    // So that a fight with another controller stays slow.
    const Duration pause = problem ? backoff.next() : 100ms;
    co_await net::sleep(pause);
  }
}

}  // namespace berth::control
