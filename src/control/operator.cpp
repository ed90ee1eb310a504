#include "control/operator.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/version.hpp"
#include "manifest/templates.hpp"
#include "net/crypto.hpp"
#include "net/log.hpp"

namespace berth::control {
namespace {

/// Well within a pod's default grace period.
constexpr Duration stop_patience = 10s;
constexpr Duration hand_over_patience = 5s;
/// For the store's own pod to be replaced. The chart's grace period allows for it.
constexpr Duration flush_patience = 45s;

net::Task<> stop_one(Pool* pool, net::Signal* stopped) {
  co_await pool->stop();
  stopped->notify();
}

}  // namespace

Operator::Operator(Options options, kube::Config config)
    : options_(std::move(options)),
      cluster_(std::move(config)),
      client_(cluster_),
      fleet_(net::random_number()),
      metrics_(options_.job_metrics),
      references_(&client_, [this] { reread_inputs(); }),
      vaults_(options_.vaults, [this] { reread_inputs(); }),
      reach_(&client_, options_.own_namespace, [this] { reread_inputs(); }),
      volume_limits_(&client_,
                     [this](const Name& node, std::optional<int> limit) {
                       fleet_.limit_volumes(node, limit, net::now());
                       wake(std::nullopt);
                     }),
      orphans_(&client_, &fleet_),
      keeper_({.client = &client_,
               .options = &options_,
               .metrics = &metrics_,
               .review = [this] { review_records(); },
               .on_change =
                   [this] {
                     hand_out_records();
                     for (const auto& [key, pool] : pools_) pool->wake();
                   }}),
      services_{.options = &options_,
                .client = &client_,
                .fleet = &fleet_,
                .references = &references_,
                .vaults = &vaults_,
                .reach = &reach_,
                .accounts = &accounts_,
                .demand = &demand_,
                .volume_limits = &volume_limits_,
                .metrics = &metrics_,
                .keeper = &keeper_,
                .observer = options_.observer,
                .view = [this] { return view(); },
                .wake = [this](const std::optional<model::Key>& pool) { wake(pool); },
                .restart = [this](const model::Key& book) { restarts_.ask(book); }},
      relay_({.receive = std::bind_front(&Operator::count_delivery, this),
              .leader = [this] { return leadership_ ? leadership_->leaders_webhook() : ""; },
              .is_starting = [this] { return !terminated_ && leadership_ && leadership_->leads(); },
              .count = [this](std::string_view result) { metrics_.count_delivery(result); }}) {}

net::Task<Result<>> Operator::run() {
  if (auto served = serve(); !served) co_return served;
  log::info("starting", {{"version", version()},
                         {"server", client_.server()},
                         {"namespaces", options_.namespaces.empty() ? "all" : join(options_.namespaces, ",")}});
  net::Scope running([this](const std::string& what) {
    lease_lost_ = what;
    ending_.notify();
  });
  running.spawn(await_termination());
  running.spawn(lead());
  while (!terminated_ && !lease_lost_) co_await ending_.wait();

  log::info("stopping");
  keeper_.save_charts();
  if (options_.observer != nullptr) {
    options_.observer->attach(nullptr);
    options_.observer->open_records(nullptr);
  }
  if (!leadership_ || !leadership_->leads()) running.cancel();
  // No pool may go while it is being stopped.
  pool_watches_.clear();
  watches_.clear();
  child_watches_.clear();
  admission_.reset();
  budgets_.reset();
  volume_limits_.stop();
  node_groups_.reset();
  std::vector<std::string> reported = workers_.stop();
  // The sessions are the next leader's now, and closing them would cut it off.
  if (lease_lost_) {
    co_await relay_.drain(options_.election.lease_duration);
    co_return fail("lost the Lease: " + *lease_lost_);
  }
  if (!co_await net::within(stop_patience, stop_pools()))
    log::warning("stopped with work under way; the next process takes it over");
  running.cancel();
  for (const auto& [key, pool] : pools_) {
    pool->stop_reporting();
    reported.push_back(kube::runner_pools.object(key));
  }
  if (!leadership_) co_await net::within(hand_over_patience, expire_statuses(&client_, std::move(reported)));
  // The next leader need not wait for the store.
  if (leadership_) co_await net::within(hand_over_patience, leadership_->release());
  if (leadership_) co_await relay_.drain(hand_over_patience);
  co_await net::within(flush_patience, keeper_.flush());
  keeper_.stop();
  co_return Result<>();
}

net::Task<> Operator::await_termination() {
  co_await net::termination_signal();
  terminated_ = true;
  ending_.notify();
}

net::Task<> Operator::lead() {
  const ElectionOptions& election = options_.election;
  if (!election.enabled) {
    start_watching();
    co_return;
  }
  leadership_.emplace(cluster_, election, formatted("{}_{:x}", options_.identity, net::random_number()),
                      url_of(webhook_port_, "/webhooks/github"));
  const auto leads = [this] { return leadership_->leads(); };
  client_.fence(leads);
  accounts_.fence(leads);
  co_await leadership_->acquire();
  log::info("leading");
  start_watching();
  lease_lost_ = co_await leadership_->hold();
  ending_.notify();
}

void Operator::start_watching() {
  metrics_.set_leading(true);
  if (options_.observer != nullptr) {
    options_.observer->attach(&fleet_);
    options_.observer->open_records(&keeper_.desk());
  }
  keeper_.start(url_of(history_port_, ""));
  fleet_.allocator().registration_limit = {
      .runners = static_cast<int>(std::min<std::int64_t>(options_.registration_limit, 1'000'000)),
      .window = options_.registration_window};
  budgets_.emplace(Budgets::Wiring{.client = &client_,
                                   .fleet = &fleet_,
                                   .writes_status = options_.namespaces.empty(),
                                   .on_change = [this] { wake(std::nullopt); },
                                   .on_known = [this] { note_health(); }});
  watch(
      kube::nodes, "", "", [this](JsonView object, bool) { observe_node(object); },
      [this](const model::Key& key) { forget_node(key); });
  if (options_.namespaces.empty()) {
    node_groups_.emplace(&client_, &options_,
                         [this](const Name& node) { return fleet_.ledger().promises_on(node) > 0; });
    options_.companion.metrics = [this, others = options_.companion.metrics] {
      return others() + (node_groups_ ? node_groups_->metrics() : "");
    };
    watch_namespace("");
  } else {
    log::info("NodeGroups are left alone, as they need a view of all namespaces");
  }
  for (const std::string& space : options_.namespaces) watch_namespace(space);
  admission_.emplace(&client_, options_.namespaces, [this](const std::string& space) { doubt_twins(space); });
}

net::Task<> Operator::stop_pools() {
  net::Signal stopped;
  net::Scope stopping([&stopped](const std::string&) { stopped.notify(); });
  for (const auto& [key, pool] : pools_) stopping.spawn(stop_one(pool.get(), &stopped));
  while (!stopping.empty()) co_await stopped.wait();
}

void Operator::watch(kube::Resource resource, const std::string& space, std::string label_selector,
                     std::function<void(JsonView, bool)> on_object, std::function<void(const model::Key&)> on_removal,
                     std::function<void(Time)> on_list) {
  const auto then_wake = [this](auto handler) {
    return [this, handler = std::move(handler)](const auto&... arguments) {
      handler(arguments...);
      wake(std::nullopt);
    };
  };
  watches_.push_back(
      std::make_unique<kube::Watch>(&client_, kube::WatchOptions{.resource = resource,
                                                                 .space = space,
                                                                 .label_selector = std::move(label_selector),
                                                                 .stale_after = options_.stale_after,
                                                                 .on_object = then_wake(std::move(on_object)),
                                                                 .on_removal = then_wake(std::move(on_removal)),
                                                                 .on_list = std::move(on_list),
                                                                 .on_health = [this] { note_health(); }}));
}

void Operator::watch_namespace(const std::string& space) {
  watch(
      kube::runner_pools, space, "", [this](JsonView object, bool) { observe_pool(object); },
      [this](const model::Key& key) {
        restarts_.forget(key);
        forget_pool(key);
      });
  pool_watches_.push_back(watches_.back().get());
  watch(
      kube::pods, space, "", [this](JsonView object, bool listed) { observe_pod(object, listed); },
      [this](const model::Key& key) { forget_pod(key); },
      [this, space](Time began) { fleet_.pods_listed(space, began, net::now()); });
  watch(
      kube::worker_pools, space, "",
      [this](JsonView object, bool) {
        const model::Key key = kube::key_of(object);
        workers_.observe(object, restarts_.take({key.space, model::worker_book(key.name)}));
      },
      [this](const model::Key& key) {
        restarts_.forget({key.space, model::worker_book(key.name)});
        workers_.forget(key);
      });
  pool_watches_.push_back(watches_.back().get());
  watch(
      kube::deployments, space, formatted("{}={}", model::label::role, to_text(model::Role::worker)),
      [this](JsonView object, bool) { workers_.observe_deployment(object); },
      [this](const model::Key& key) { workers_.forget_deployment(key); });
  watch(
      kube::resource_quotas, space, "", [this](JsonView object, bool) { fleet_.observe(model::decode_quota(object)); },
      [this](const model::Key& key) { fleet_.forget_quota(key); });
  watch(
      kube::service_accounts, space, std::string(model::label::pool),
      [this](JsonView object, bool) { observe_account(object); },
      [this](const model::Key& key) { forget_account(key); });
  for (const kube::Resource resource : {kube::disruption_budgets, kube::roles, kube::role_bindings})
    watch_children(resource, space);
}

void Operator::watch_children(kube::Resource resource, const std::string& space) {
  child_watches_.push_back(std::make_unique<kube::Watch>(
      &client_,
      kube::WatchOptions{
          .resource = resource,
          .space = space,
          .label_selector = std::string(model::label::pool),
          .stale_after = 3min,
          // Without container hooks, Berth has no rights over RBAC.
          .may_be_forbidden = resource.group_path == kube::roles.group_path,
          .on_object = [this, resource](JsonView object, bool) { show_child(resource, kube::key_of(object), object); },
          .on_removal = [this, resource](const model::Key& key) { show_child(resource, key, {}); }}));
}

void Operator::show_child(kube::Resource resource, const model::Key& key, JsonView object) {
  for (auto pool = pools_.lower_bound({key.space, ""}); pool != pools_.end() && pool->first.space == key.space;
       ++pool) {
    Children& children = pool->second->children();
    if (children.has(resource, key.name.text())) children.observe(resource, key.name, object);
  }
}

void Operator::reread_inputs() {
  for (const auto& [key, pool] : pools_) pool->reread_inputs();
}

View Operator::view() const {
  View view{.consistent = !budgets_ || budgets_->are_known()};
  for (const auto& watch : watches_) {
    view.consistent &= watch->consistent();
    if (watch->fresh() || (view.stale && watch->problem().empty())) continue;
    view.is_failing = !watch->problem().empty();
    view.stale = "the view of the cluster is stale: " +
                 (watch->problem().empty() ? "the API server has not been heard from" : watch->problem());
  }
  return view;
}

void Operator::note_health() {
  const View now = view();
  const bool trusted = now.consistent && !now.stale;
  if (trusted != trusted_)
    trusted ? log::info("the view of the cluster is fresh")
            : log::warning(now.stale.value_or("listing the cluster again"));
  trusted_ = trusted;
  metrics_.set_view_fresh(trusted);
  if (options_.observer != nullptr) options_.observer->saw(now.stale);
  if (node_groups_) node_groups_->set_view_trusted(trusted);
  hand_out_records();
  for (const auto& [key, pool] : pools_) pool->wake();
  workers_.wake_all();
  wake(std::nullopt);
}

void Operator::observe_node(JsonView object) {
  model::Node node = model::decode_node(object);
  if (node_groups_) node_groups_->observe(object, node);
  fleet_.observe(std::move(node), net::now());
}

void Operator::forget_node(const model::Key& key) {
  if (node_groups_) node_groups_->forget_node(key.name);
  fleet_.forget_node(key.name, net::now());
}

void Operator::observe_pod(JsonView object, bool listed) {
  model::Pod pod = model::decode_pod(object);
  if (node_groups_) node_groups_->observe(object, pod);
  if (pod.role != model::Role::foreign && !listed) {
    const model::Key book{pod.key.space, pod.pool};
    const plan::Tracked* known = fleet_.book(book).state().pod(pod.key.name);
    TwinCheck* twins = known == nullptr || !known->seen ? twins_of(book) : nullptr;
    if (twins != nullptr) twins->inspect(object, pod);
  }
  fleet_.observe(pod, listed, net::now());
  if (pod.role == model::Role::foreign) return;
  if (const auto pool = pools_.find({pod.key.space, pod.pool}); pool != pools_.end())
    pool->second->chronicle().observe(pod, listed);
}

TwinCheck* Operator::twins_of(const model::Key& book) {
  const auto pool = pools_.find(book);
  return pool != pools_.end() ? &pool->second->twins() : workers_.twins_of(book);
}

void Operator::doubt_twins(const std::string& space) {
  for (const auto& [key, book] : fleet_.books()) {
    TwinCheck* twins = space.empty() || key.space == space ? twins_of(key) : nullptr;
    if (twins != nullptr) twins->doubt();
  }
}

void Operator::forget_pod(const model::Key& key) {
  if (node_groups_) node_groups_->forget_pod(key);
  const plan::Book* book = fleet_.book_of(key);
  const auto pool = book != nullptr ? pools_.find(book->state().key) : pools_.end();
  fleet_.forget_pod(key, net::now());
  if (pool != pools_.end()) pool->second->chronicle().forget_pod(key.name);
}

void Operator::hand_out_records() {
  if (!trusted_) return;
  for (history::Record& record : keeper_.take_inherited()) {
    const std::vector<std::string> name = split(record.pool, '/');
    if (const auto pool = pools_.find({name.front(), name.back()}); pool != pools_.end()) {
      pool->second->chronicle().inherit(record);
    } else if (options_.namespaces.empty() || std::ranges::contains(options_.namespaces, name.front())) {
      record.outcome = history::Outcome::unknown;
      keeper_.keep(std::move(record));
    }
  }
}

void Operator::review_records() {
  hand_out_records();
  // What a stale view lacks is not overdue.
  if (!trusted_) return;
  for (const auto& [key, pool] : pools_) pool->chronicle().review();
}

void Operator::observe_pool(JsonView object) {
  const model::Key key = kube::key_of(object);
  const bool is_restart_due = restarts_.take(key);
  const auto known = pools_.find(key);
  if (known != pools_.end() && known->second->is_for(object) && !is_restart_due) {
    const std::string claim = known->second->claim();
    known->second->update(object);
    if (known->second->claim() != claim) settle_claims();
    return;
  }
  if (known != pools_.end()) forget_pool(key);
  try {
    pools_.emplace(key, std::make_unique<Pool>(&services_, object));
  } catch (...) {
    restarts_.ask(key);
    throw;
  }
  settle_claims();
}

void Operator::forget_pool(const model::Key& key) {
  if (const auto pool = pools_.extract(key)) keeper_.bequeath(pool.mapped()->chronicle().open_records());
  reach_.forget(key);
  if (options_.observer != nullptr) options_.observer->forgot(key);
  fleet_.close_book(key, net::now());
  settle_claims();
  wake(key);
}

void Operator::settle_claims() {
  std::map<std::string, std::tuple<bool, Time, model::Key>> senior;
  for (const auto& [key, pool] : pools_) {
    const auto entry = senior.try_emplace(pool->claim(), pool->seniority()).first;
    entry->second = std::min(entry->second, pool->seniority());
  }
  for (const auto& [key, pool] : pools_) {
    const model::Key& holder = std::get<model::Key>(senior.at(pool->claim()));
    pool->set_rival(holder == key ? std::nullopt : std::optional(holder));
  }
}

void Operator::observe_account(JsonView object) {
  const model::Key account = kube::key_of(object);
  show_child(kube::service_accounts, account, object);
  const model::Key pool{account.space, object["metadata"]["labels"][model::label::pool].string()};
  if (account.name != manifest::account_name(pool.name)) return;
  pool_accounts_[pool] = object["metadata"]["uid"].string();
  wake(pool);
}

void Operator::forget_account(const model::Key& key) {
  show_child(kube::service_accounts, key, {});
  const auto found = std::ranges::find(pool_accounts_, key, [](const auto& entry) {
    return model::Key{entry.first.space, manifest::account_name(entry.first.name)};
  });
  if (found == pool_accounts_.end()) return;
  if (const auto pool = pools_.find(found->first); pool != pools_.end()) pool->second->prepare_again();
  pool_accounts_.erase(found);
}

void Operator::wake(const std::optional<model::Key>& pool) {
  if (budgets_ && trusted_) budgets_->touch();
  std::set<model::Key> changed;
  for (const plan::Book* book : fleet_.take_changed()) changed.insert(book->state().key);
  if (pool) changed.insert(*pool);
  for (const model::Key& key : changed) {
    const auto found = pools_.find(key);
    if (found == pools_.end() && !workers_.wake(key)) to_sweep_.insert(key);
    if (found != pools_.end()) found->second->wake();
  }
  if (to_sweep_.empty() || !trusted_ || sweep_.due()) return;
  // A moment later, in case the pool's own watch is only behind.
  sweep_.after(2s, [this] {
    if (!trusted_) return;
    for (const model::Key& key : std::exchange(to_sweep_, {})) {
      const auto account = pool_accounts_.find(key);
      if (!pools_.contains(key) && !workers_.wake(key) && !restarts_.is_pending(key))
        orphans_.sweep(key, account != pool_accounts_.end() ? account->second : "");
    }
  });
}

}  // namespace berth::control
