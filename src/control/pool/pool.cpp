#include "control/pool/pool.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "control/history/keeper.hpp"
#include "control/pool/memory_use.hpp"
#include "control/setup/moving_tags.hpp"
#include "kube/watch.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"
#include "plan/ceiling/limits.hpp"

namespace berth::control {
namespace {

std::string group_identity(std::string_view group) {
  return group.empty() ? "default" : lowercase(group);
}

}  // namespace

Pool::Pool(const Services* services, JsonView object)
    : services_(services),
      key_(kube::key_of(object)),
      uid_(object["metadata"]["uid"].string()),
      url_(object["spec"]["github"]["url"].string()),
      created_(parse_time(object["metadata"]["creationTimestamp"].view()).value_or(Time())),
      book_(services->fleet->book(key_)),
      equipment_{.scale_set = read_scale_set_record(object["status"])},
      metrics_(services->metrics, key_, model::decode_pool_spec(object).spec.github.scope),
      events_(services->client, "RunnerPool", key_, uid_),
      inputs_(services->references, services->vaults, services->reach),
      demand_(services->demand, key_, &metrics_, [this] { wake(); }),
      chronicle_(services, key_, object, &events_, [this] { wake(); }),
      version_(
          object["status"], &events_, [this] { wake(); }, on_exception_),
      status_(
          services->client, kube::runner_pools.object(key_), uid_, object["status"].json(),
          [this](JsonView previous) { return next_status(previous); }, services->options->sign_of_life()),
      children_(services, key_, on_exception_),
      listener_(
          {.book = &book_,
           .keeping = {.record = &equipment_.scale_set, .events = &events_, .save = [this] { return status_.flush(); }},
           .owner = services->options->identity,
           .restart_polls = services->options->restart_polls,
           .on_news = [this](const model::JobNews& news) { hear(news); },
           .on_change = [this] { wake(); },
           .on_exception = on_exception_}),
      pilot_({.executor = {.pool = key_,
                           .pods = &pods_,
                           .fleet = services->fleet,
                           .equipment = &equipment_,
                           .listener = &listener_,
                           .metrics = &metrics_,
                           .wake = services->wake,
                           .on_exception = on_exception_,
                           .on_done =
                               [this](const plan::Action& action, const plan::Outcome& outcome) {
                                 chronicle_.note_outcome(action, outcome);
                                 services_->show_outcome(key_, action, outcome);
                               },
                           .before_deletion = std::bind_front(&Chronicle::before_deletion, &chronicle_)},
              .pass = [this] { pass(); }}) {
  // A session on record was not closed, so its last poll may still be open.
  if (!equipment_.scale_set.session.empty()) book_.polls().inherit(read_live_offer(object["status"]), net::now());
  book_.set_autoscaled({.slots = static_cast<int>(object["status"]["ceiling"].integer())});
  architectures_ = object["status"]["architectures"].json();
  defaults_ = object["status"]["defaults"].json();
  digests_ = read_image_records(object["status"]["images"]);
  // A source counts a job until it starts.
  const JsonView jobs = object["status"]["jobs"];
  demand_.inherit(static_cast<int>(std::clamp<std::int64_t>(
      jobs["queued"].integer() + jobs["assigned"].integer() - jobs["running"].integer(), 0, 100'000)));
  read(object);
}

void Pool::update(JsonView object) {
  try {
    read(object);
  } catch (...) {
    fail_with(net::report_exception());
  }
}

void Pool::read(JsonView object) {
  const JsonView metadata = object["metadata"];
  has_finalizer_ = std::ranges::contains(metadata["finalizers"].strings(), model::pool_finalizer);
  services_->fleet->allocator().label_pool(key_, metadata["labels"].string_map());
  if (metadata["generation"].integer() == generation_) return;
  generation_ = metadata["generation"].integer();
  deleting_ = static_cast<bool>(metadata["deletionTimestamp"]);
  labels_ = metadata["labels"].string_map();
  model::DecodedSpec decoded = model::decode_pool_spec(object);
  spec_ = std::make_shared<const model::PoolSpec>(std::move(decoded.spec));
  invalid_ = describe(decoded.errors);
  services_->reach->observe(key_, spec_);
  reread_inputs();
  prepare_again();
}

bool Pool::is_for(JsonView object) const {
  return object["metadata"]["uid"].view() == uid_ && object["spec"]["github"]["url"].view() == url_;
}

void Pool::fail_with(const std::string& what) {
  if (failure_) return;
  failure_ = {"InternalError",
              formatted("a fault in Berth has stopped this pool, which starts again shortly: {}", what)};
  services_->restart(key_);
  listener_.set_offer({});
  events_.warning(failure_->reason, failure_->message);
  if (book_.state().settings.spec) status_.touch();
}

void Pool::reread_inputs() {
  inputs_changed_ = true;
  wake();
}

void Pool::prepare_again() {
  if (winding_up_ || stopping_) return;
  preparing_.cancel();
  preparing_.spawn(prepare());
}

std::string Pool::claim() const {
  const model::GitHubSpec& github = spec_->github;
  return formatted("{}\n{}\n{}", github.scope.identity(), group_identity(github.runner_group),
                   lowercase(github.scale_set_name));
}

std::tuple<bool, Time, model::Key> Pool::seniority() const {
  const ScaleSetRecord& record = equipment_.scale_set;
  const bool holds_it = lowercase(record.name) == lowercase(spec_->github.scale_set_name) &&
                        (record.id == 0 || group_identity(record.group) == group_identity(spec_->github.runner_group));
  return {!holds_it, created_, key_};
}

void Pool::set_rival(std::optional<model::Key> rival) {
  if (rival == rival_) return;
  rival_ = std::move(rival);
  if (rival_)
    events_.warning("Conflict",
                    formatted("Pool {} already has scale set {}", rival_->text(), spec_->github.scale_set_name));
  reread_inputs();
}

/// Where Berth may not keep revisions, the pool does without them.
net::Task<std::expected<Preparation, SetupError>> Pool::prepare_once() {
  const auto trouble = [](const kube::Error& error) {
    return std::unexpected(SetupError{{"SetupFailed", "cannot keep the template's revisions: " + error.message}});
  };
  const auto account = co_await children_.apply();
  if (!account) co_return std::unexpected(account.error());
  const manifest::Owner owner{key_, uid_, labels_, *account};
  const auto earlier = co_await revisions_.recover();
  if (!earlier && !earlier.error().refusal()) co_return trouble(earlier.error());
  if (earlier && !earlier->empty()) {
    equipment_.owner = owner;
    for (const auto& blueprint : *earlier) equipment_.blueprints[blueprint->shape.id] = blueprint;
    twins_.inherit(earlier->back());
  }
  auto prepared =
      co_await prepare_pool(services_, spec_, owner, twins_.hindsight(), architectures_, defaults_, digests_);
  if (!prepared) co_return prepared;
  const kube::Answer stored = co_await revisions_.store(prepared->pods.blueprint, owner, generation_);
  if (!stored && !stored.error().refusal()) co_return trouble(stored.error());
  if (!stored) log::warning(trouble(stored.error()).error().problem.message, {{"pool", key_.text()}});
  co_return prepared;
}

net::Task<> Pool::prepare() {
  const auto judge = [this](std::optional<Problem> rejection) {
    if (rejection && (!rejection_ || rejection_->message != rejection->message))
      events_.warning(rejection->reason, rejection->message);
    rejection_ = std::move(rejection);
    judged_spec_ = spec_;
    judged_generation_ = generation_;
    reread_inputs();
  };
  net::Backoff backoff(250ms, 15s);
  // Nothing is made before the finalizer is there to see it cleaned up.
  while (!has_finalizer_ && !deleting_) {
    const auto added = co_await set_pool_finalizer(services_->client, key_, uid_, true);
    if (added) break;
    log::warning("cannot add the finalizer", {{"pool", key_.text()}, {"error", added.error()}});
    co_await net::sleep(backoff.next());
  }
  children_.keep(*spec_);
  if (invalid_) {
    judge(invalid_);
    co_return;
  }
  net::Backoff second_looks(4s, 2min);
  for (int attempt = 1;; ++attempt) {
    const auto prepared = co_await prepare_once();
    if (prepared) {
      shape_ = prepared->pods.blueprint->shape.id;
      equipment_.owner = prepared->owner;
      twins_.accept(prepared->pods);
      priority_problem_ = prepared->pods.priority_problem;
      architectures_ = prepared->architecture.record;
      defaults_ = prepared->defaults;
      digests_ = prepared->digests;
      equipment_.secret_meta = spec_->resource_meta.runner_secret;
      following_.cancel();
      if (!prepared->provisional) following_.spawn(follow_tags());
      architecture_ = prepared->architecture.condition;
      judge(std::nullopt);
      backoff.reset();
    } else if (prepared.error().refused ||
               (prepared.error().is_worth_telling(attempt) && judged_generation_ != generation_)) {
      judge(prepared.error().problem);
    } else {
      log::warning("cannot prepare the pool", {{"pool", key_.text()}, {"error", prepared.error().problem.message}});
    }
    const Duration pause = prepared ? second_looks.next() : backoff.next();
    if (prepared && !prepared->provisional) {
      second_looks.reset();
      co_await twins_.wait_for_doubt(&pilot_.plan());
    } else {
      co_await twins_.wait(pause);
    }
  }
}

net::Task<> Pool::follow_tags() {
  const StringMap moved = co_await await_moved_tags(services_->options->architectures, spec_, key_, digests_);
  for (const auto& [image, digest] : moved) events_.normal("ImageMoved", formatted("{} is now {}", image, digest));
  if (!moved.empty()) twins_.doubt();
}

void Pool::apply_inputs() {
  const auto inputs = inputs_.read(*judged_spec_, key_);
  if (!inputs) return;
  inputs_changed_ = false;
  inputs_read_ = true;
  equipment_.are_credentials_withheld = inputs->is_withheld;
  demand_.configure(judged_spec_, *inputs);
  vault_ = inputs->vault;
  account_ = nullptr;
  if (!inputs->access) {
    demand_.poll_with(nullptr);
    chronicle_.reruns().configure(*judged_spec_, nullptr);
    const Problem& problem = inputs->access.error();
    if (!access_problem_ || access_problem_->message != problem.message)
      events_.warning(problem.reason, problem.message);
    access_problem_ = problem;
    return;
  }
  access_problem_.reset();
  const auto service = services_->accounts->service_for(*inputs->access);
  account_ = service->account();
  demand_.poll_with(account_);
  chronicle_.reruns().configure(*judged_spec_, account_);
  equipment_.github = service;
  equipment_.proxy_variables = inputs->proxy_variables;

  // A pool that is being deleted or has been refused makes no scale set, but still sees its jobs out.
  const bool may_connect = equipment_.scale_set.id != 0 || (!deleting_ && !invalid_);
  const model::GitHubSpec& github = judged_spec_->github;
  if (may_connect && !rival_ && !winding_up_ && ending_.empty() && judged_generation_ == generation_) {
    listener_.aim(equipment_.github, {github.scale_set_name, github.runner_group, judged_spec_->job_labels()});
  }
}

void Pool::configure_book() {
  const plan::Settings& known = book_.state().settings;
  const bool is_closed = deleting_ || rejection_ || rival_ || access_problem_;
  const Name revision = shape_.empty() ? Name() : Name(equipment_.revision_of(*equipment_.blueprints.at(shape_)));
  if (!shape_.empty()) revisions_.keep_only(equipment_.blueprints);
  // Shapes are too large to copy for each decision.
  if (equipment_.blueprints.size() == 1 && known.shapes.size() == 1 && known.shape == shape_ &&
      known.spec == judged_spec_ && known.revision == revision && known.closed == is_closed &&
      known.without_github == is_without_github())
    return;
  plan::Settings settings = equipment_.settings(book_.state(), shape_);
  if (!shape_.empty()) revisions_.keep_only(equipment_.blueprints);
  settings.spec = judged_spec_;
  settings.closed = is_closed;
  settings.without_github = is_without_github();
  settings.revision = revision;
  book_.configure(std::move(settings));
}

net::Task<> Pool::follow_memory_use() {
  while (book_.state().settings.spec->autoscale) {
    const auto use = co_await read_memory_use(services_->client, key_);
    const auto spec = book_.state().settings.spec;
    if (!spec->autoscale) break;
    if (!services_->view().stale) book_.set_autoscaled(plan::autoscale(book_.state(), services_->fleet->nodes(), use));
    wake();
    co_await net::sleep(spec->autoscale->interval);
  }
}

void Pool::pass() {
  passed_.notify();
  const View view = services_->view();
  // An earlier leader's status must not pass for this one's.
  if (view.is_failing) status_.touch();
  if (!judged_spec_ || stopping_ || failure_) return;
  // Until every pool has been listed, this one's rival may be unknown.
  if (inputs_changed_ && view.consistent) apply_inputs();
  if (!inputs_read_) return;
  if (view.consistent) chronicle_.follow(book_.state());
  decide();
  if (!view.consistent || view.stale || winding_up_) return;
  version_.follow(book_.state(), account_);
  if (!book_.state().registration_problem.empty() || equipment_.github_refuses ||
      (listener_.problem() && listener_.problem()->reason == "CredentialsRejected"))
    inputs_.doubt();
  if (children_.has_leftovers() && !has_earlier_pods()) children_.drop_leftovers();
  const bool signs_off = equipment_.are_credentials_withheld && equipment_.github && book_.state().pods.empty();
  if (!(deleting_ || signs_off) || !ending_.empty() || !is_done_with_session()) return;
  winding_up_ = deleting_;
  ending_.spawn(deleting_ ? wind_up() : sign_off());
}

bool Pool::has_earlier_pods() const {
  const plan::Settings& current = book_.state().settings;
  return judged_generation_ != generation_ || std::ranges::any_of(book_.state().pods, [&](const auto& entry) {
           const model::Pod& pod = entry.second.pod;
           return rejection_ || pod.shape != current.shape ||
                  (pod.role == model::Role::runner && pod.revision != current.revision);
         });
}

void Pool::tell_notices() {
  const model::Statistics counts = book_.state().statistics.value_or(model::Statistics());
  if (const int stranded = demand_.find_stranded(listener_.advertised(), counts, net::now())) {
    book_.note_surprise(
        "JobsStranded",
        formatted(
            "GitHub does not assign {} from when the pool offered 0, although there is room now. Cancel and re-run "
            "what is still queued, and check that the runner group admits its repository",
            counted(stranded, "job")));
  }
  for (const plan::Notice& notice : book_.take_notices()) {
    const explain::Statement words = explain::in_words(notice);
    events_.warning(words.reason, words.message);
    metrics_.count_notice(notice);
  }
}

void Pool::decide() {
  const View view = services_->view();
  if (stopping_ || failure_ || (!view.consistent && !view.stale)) return;
  configure_book();
  const auto& statistics = book_.state().statistics;
  const bool has_free_offer = statistics && listener_.advertised() > statistics->assigned_jobs;
  book_.set_demand(demand_.read(plan::limits_at(book_.state(), net::wall_time()).spare, has_free_offer, net::now()));
  pilot_.decide(view.stale.has_value());

  if (judged_spec_->autoscale && !shape_.empty() && !view.stale && measuring_.empty())
    measuring_.spawn(follow_memory_use());
  tell_notices();
  status_.touch();
}

void Pool::hear(const model::JobNews& news) {
  book_.hear(news, net::now(), net::wall_time());
  chronicle_.hear(news);
  for (const model::JobEvent& event : news.events) {
    metrics_.count_job(event);
    if (event.kind == model::JobEvent::Kind::started) demand_.note_started_job();
  }
  // The next poll must carry the offer that follows from this news. The rest of a pass cannot be done from here.
  decide();
  wake();
}

Json Pool::next_status(JsonView previous) {
  const auto& spec = book_.state().settings.spec;
  const auto stale = services_->view().stale;
  if (!spec)
    return stale ? stored_but_not_ready(previous, stale_view(*stale), generation_, net::wall_time()) : previous.json();
  Json status = make_status(report(), previous, net::wall_time());
  chronicle_.report(*spec, status.as_object());
  if (services_->observer != nullptr) services_->observer->reported(key_, status);
  return status;
}

Report Pool::report() const {
  return {.generation = judged_generation_,
          .state = &book_.state(),
          .plan = &pilot_.plan(),
          .scale_set = equipment_.scale_set,
          .advertised = listener_.advertised(),
          .live_offer = listener_.highest_offer(),
          .deleting = deleting_,
          .stale = services_->view().stale,
          .rejection = failure_ ? failure_ : rejection_,
          .priority_problem = priority_problem_,
          .twins = twins_.condition(),
          .architectures = architectures_,
          .defaults = defaults_,
          .images = to_image_records(digests_),
          .runner_version = version_.status(),
          .runner_current = version_.condition(net::wall_time()),
          .vault = vault_,
          .architecture = architecture_,
          .connected = listener_.connected(),
          .connection_problem = access_problem_ ? access_problem_ : listener_.problem(),
          .rival = rival_,
          .demand_problem = demand_.problem(),
          .is_demand_read = demand_.is_read(),
          .recorded = services_->keeper->condition(),
          .standing = standing_of(*services_->fleet, key_, net::now())};
}

void Pool::measure() {
  if (!book_.state().settings.spec) return;
  metrics_.set_gauges({.state = &book_.state(),
                       .counts = pilot_.plan().counts,
                       .advertised = listener_.advertised(),
                       .connected = listener_.connected(),
                       .registrations = services_->fleet->allocator().find_registrations(key_),
                       .runner_version = version_.version(),
                       .runner_accepted_until = version_.accepted_until()});
  metrics_.set_share(book_.state(), standing_of(*services_->fleet, key_, net::now()));
}

net::Task<> Pool::stop() {
  stopping_ = true;
  measuring_.cancel();
  following_.cancel();
  version_.stop();
  preparing_.cancel();
  ending_.cancel();
  children_.stop();
  co_await listener_.close();
  while (!pilot_.idle()) co_await passed_.wait();
  chronicle_.stop();
  if (book_.state().settings.spec) co_await status_.flush();
}

}  // namespace berth::control
