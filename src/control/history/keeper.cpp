#include "control/history/keeper.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "control/report/observer.hpp"
#include "history/access/ticket.hpp"
#include "kube/resource.hpp"
#include "net/crypto.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

/// A burst's records go together, and a crash loses little.
constexpr Duration batch_spacing = 50ms;
constexpr Duration chart_spacing = 1min;
constexpr Duration restart_patience = 3min;
constexpr std::size_t charts_per_batch = 50;
constexpr std::int64_t most_in_memory = 5000;
constexpr std::int64_t most_inherited = 50'000;

std::string random_text(int words) {
  std::string text;
  for (int word = 0; word < words; ++word) text += formatted("{:016x}", net::random_number());
  return text;
}

std::unique_ptr<history::Archive> open_archive(const HistoryOptions& options, const std::string* key) {
  if (history::is_http_url(options.location)) {
    return std::make_unique<history::RemoteArchive>(options.location, [key] {
      return std::vector{history::issue_ticket(*key, history::the_operator, net::wall_time())};
    });
  }
  history::Retention retention{options.keep, options.most_records};
  if (!options.location.empty()) return std::make_unique<history::LocalArchive>(options.location, retention);
  retention.records = std::min(retention.records, most_in_memory);
  return std::make_unique<history::LocalArchive>(std::string(history::in_memory), retention);
}

}  // namespace

Keeper::Keeper(Wiring wiring)
    : wiring_(std::move(wiring)),
      options_(&wiring_.options->history),
      cluster_(options_->cluster),
      writer_(random_text(1)),
      archive_(open_archive(*options_, &key_)),
      desk_(archive_.get(), [this] { return key_; }) {}

void Keeper::start(std::string url) {
  url_ = std::move(url);
  if (history::is_http_url(options_->location)) url_ = options_->location;
  if (!options_->otlp_endpoint.empty() || tracing::JobTraces::is_asked_for_by_environment())
    traces_ = std::make_unique<tracing::JobTraces>(options_->otlp_endpoint);
  running_.spawn(net::keep_running([this] { return run(); }));
  running_.spawn(net::keep_running([this] { return review(); }));
  running_.spawn(net::keep_running([this] { return recall(); }));
}

void Keeper::keep(history::Record record) {
  if (!outbox_.add(std::move(record))) ++dropped_;
  stirred_.notify();
}

void Keeper::keep(const history::Charge& idle) {
  outbox_.add(idle);
  stirred_.notify();
}

void Keeper::trace(history::Record record) {
  if (!traces_) return;
  record.pool = cluster_ + "/" + record.pool;
  traces_->send(record);
}

net::Task<> Keeper::review() {
  for (auto period = net::wall_time().time_since_epoch() / history::ticket_period;;) {
    co_await net::sleep(review_spacing);
    wiring_.review();
    if (net::now() >= charts_due_at_) save_charts();
    measure();
    stirred_.notify();
    const auto current = net::wall_time().time_since_epoch() / history::ticket_period;
    if (std::exchange(period, current) != current) wiring_.on_change();
  }
}

net::Task<Result<std::string>> Keeper::read_key() {
  if (options_->key_secret.empty()) co_return random_text(4);
  const model::Key name{wiring_.options->own_namespace, options_->key_secret};
  kube::Answer secret = co_await wiring_.client->get(kube::secrets.object(name));
  if (!secret && secret.error().not_found()) {
    const Json fresh{{"metadata", JsonObject{{"name", options_->key_secret}}},
                     {"stringData", JsonObject{{"key", random_text(4)}}}};
    secret = co_await wiring_.client->create(kube::secrets.collection(name.space), fresh);
  }
  // A refusal may quote the object.
  if (!secret)
    co_return fail(formatted("cannot read or create the Secret {}: HTTP {}", name.text(), secret.error().status));
  const std::string key(trim(from_base64(JsonView(*secret)["data"]["key"].view()).value_or("")));
  if (key.size() < 32) co_return fail(formatted("the Secret {} needs a `key` of 32 characters or more", name.text()));
  co_return key;
}

net::Task<Result<>> Keeper::introduce() {
  if (cluster_.empty()) {
    const auto spaces =
        co_await wiring_.client->get(kube::namespaces.collection("") + "?fieldSelector=metadata.name%3Dkube-system");
    if (!spaces) co_return fail("cannot tell which cluster this is; set --cluster-name: " + spaces.error().message);
    for (const JsonView space : JsonView(*spaces)["items"].array())
      cluster_ = space["metadata"]["uid"].view().substr(0, 8);
    if (cluster_.empty()) co_return fail("cannot tell which cluster this is; set --cluster-name");
  }
  const auto key = co_await read_key();
  if (!key) co_return fail(key.error());
  if (std::exchange(key_, *key) != *key) wiring_.on_change();
  co_return Result<>();
}

history::Batch Keeper::next_batch() {
  history::Batch batch = outbox_.take();
  batch.writer = writer_;
  batch.sequence = ++batches_;
  for (history::Record& record : batch.records) record.pool.insert(0, cluster_ + "/");
  for (history::Charge& charge : batch.idle) charge.account.pool.insert(0, cluster_ + "/");
  for (; !charts_.empty() && batch.charts.size() < charts_per_batch; charts_.erase(charts_.begin()))
    batch.charts.emplace(charts_.begin()->key(), std::move(charts_.begin()->value()));
  return batch;
}

void Keeper::save_charts() {
  const Observer* observer = wiring_.options->observer;
  if (charts_due_at_ == Time::max() || observer == nullptr || options_->location.empty()) return;
  charts_due_at_ = net::now() + chart_spacing;
  for (const auto& [book, chart] : observer->save()) charts_[formatted("{}/{}", cluster_, std::string(book))] = chart;
}

net::Task<Result<>> Keeper::write() {
  // The store may have been given a new key.
  if (key_.empty() || (!*health_ && !options_->key_secret.empty())) {
    if (Result<> introduced = co_await introduce(); !introduced) co_return introduced;
  }
  if (!unsent_) unsent_ = next_batch();
  const auto stored = co_await archive_->ask("put", encode(*unsent_));
  if (!stored) co_return fail(stored.error());
  unsent_.reset();
  co_return Result<>();
}

net::Task<> Keeper::run() {
  net::Backoff backoff(500ms, 10s);
  while (true) {
    note(co_await write());
    if (*health_ || is_flushing_) backoff.reset();
    const Duration pause = *health_ ? batch_spacing : backoff.next();
    if (!*health_ || outbox_.records() < Outbox::batch_size) co_await net::sleep(pause);
    // Each review brings a write, if need be an empty one, so that the condition stays true.
    if (*health_ && outbox_.empty() && charts_.empty()) co_await stirred_.wait();
  }
}

net::Task<> Keeper::recall() {
  for (net::Backoff backoff(1s, 1min);; co_await net::sleep(backoff.next())) {
    while (!health_ || !*health_) co_await tried_.wait();
    const history::Query charted{.cluster = cluster_, .since = net::wall_time() - 24h};
    const history::Query unfinished{.cluster = cluster_, .only_open = true};
    const auto charts = co_await archive_->ask("charts", encode(charted));
    auto open = co_await archive_->find_all(unfinished, most_inherited);
    if (!charts || !open) continue;
    for (history::Record& record : open->records) record.pool.erase(0, cluster_.size() + 1);
    bequeath(std::move(open->records));
    JsonObject saved;
    for (const auto& [pool, chart] : JsonView(*charts).object()) saved[pool.substr(cluster_.size() + 1)] = chart;
    if (Observer* observer = wiring_.options->observer) observer->restore(saved);
    charts_due_at_ = net::now() + chart_spacing;
    wiring_.on_change();
    co_return;
  }
}

net::Task<> Keeper::flush() {
  if (running_.empty()) co_return;
  is_flushing_ = true;
  stirred_.notify();
  while (unsent_ || !outbox_.empty() || !charts_.empty()) {
    const bool may_come_back = waiting_records() > 0 && worked_at_ && net::now() < *worked_at_ + restart_patience;
    if (!co_await tried_.wait(3s) && !may_come_back) co_return;
    if (health_ && !*health_ && !may_come_back) co_return;
  }
}

void Keeper::note(Result<> health) {
  // A message may differ each time, by a port or a duration.
  const bool is_news = !health_ || health_->has_value() != health.has_value();
  if (is_news && !health) log::warning("cannot keep job records", {{"error", health.error()}});
  if (is_news && health && health_) log::info("job records are kept again");
  if (health) worked_at_ = net::now();
  health_ = std::move(health);
  measure();
  tried_.notify();
  if (is_news) wiring_.on_change();
}

std::size_t Keeper::waiting_records() const {
  return outbox_.records() + (unsent_ ? unsent_->records.size() : 0);
}

void Keeper::measure() {
  wiring_.metrics->set_history(health_ && *health_, waiting_records(), std::exchange(dropped_, 0));
}

std::optional<Condition> Keeper::condition() const {
  if (!health_) return std::nullopt;
  if (!*health_) return fails("Recorded", {"StoreUnavailable", "job records are not stored: " + health_->error()});
  return options_->location.empty()
             ? holds("Recorded", "InMemory", "job records last as long as the operator's process")
             : holds("Recorded", "Stored", "job records are stored");
}

Json Keeper::access_to(const model::Key& pool) const {
  if (url_.empty() || key_.empty()) return {};
  const std::string& secret = options_->key_secret;
  return JsonObject{{"url", url_},
                    {"ticket", history::issue_ticket(key_, cluster_ + "/" + pool.text(), net::wall_time())},
                    {"keySecret", secret.empty() ? Json() : Json(wiring_.options->own_namespace + "/" + secret)}};
}

}  // namespace berth::control
