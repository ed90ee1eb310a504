#include "control/history/chronicle.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "control/history/keeper.hpp"
#include "explain/explain.hpp"
#include "history/recording/log_tail.hpp"
#include "kube/resource.hpp"

namespace berth::control {
namespace {

using history::Cause;
using Kind = plan::Outcome::Kind;

/// A crashed runner's pod waits this long at most.
constexpr Duration log_patience = 3s;
constexpr std::size_t most_logs_at_once = 8;
constexpr std::size_t most_log_bytes_read = std::size_t{1} << 20U;
/// A running job is written every five minutes, in case the process dies. Each review takes its share of them.
constexpr std::size_t reviews_per_write = history::Record::refresh_spacing / Keeper::review_spacing;
constexpr Duration metrics_api_patience = 5min;

std::vector<std::string> kept_labels(const Options& options, const model::PoolSpec& spec) {
  std::set<std::string> keys(options.history.node_labels.begin(), options.history.node_labels.end());
  if (spec.placement.burst) keys.insert(spec.placement.burst->node_label_key);
  return {keys.begin(), keys.end()};
}

/// Why a job that was queued now would not be taken.
Problem what_holds(const model::PoolSpec& spec, JsonView status, Time now) {
  const explain::PoolStatus read = explain::read_pool_status(status);
  if (read.offered > read.assigned && read.without_room == 0)
    return {std::string(history::awaiting_github), "room was on offer, and GitHub had not handed the job over"};
  const explain::Explanation explanation = explain::explain({.status = &read, .spec = &spec}, now);
  if (explanation.health == explain::Health::ok) return {"Reserving", "the pool was reserving more room"};
  return {explanation.findings.front().reason, explanation.findings.front().message};
}

}  // namespace

Chronicle::Chronicle(const Services* services, model::Key pool, JsonView object, Journal* events,
                     std::function<void()> on_change)
    : services_(services),
      key_(std::move(pool)),
      recorder_(&services->fleet->nodes(), kept_labels(*services->options, model::decode_pool_spec(object).spec)),
      reruns_({.events = events,
               .on_news =
                   [this](const std::string& runner, const std::string& words) {
                     services_->keeper->keep(
                         labelled({.runner = runner, .outcome = history::Outcome::unknown, .rerun = words}));
                   },
               .on_change = std::move(on_change)},
              object["status"]["reruns"]) {
  if (const auto scope = model::parse_github_scope(object["spec"]["github"]["url"].view()))
    server_ = formatted("{}://{}", scope->scheme, scope->host);
}

void Chronicle::follow(const plan::PoolState& state) {
  if (std::exchange(is_following_, true)) return;
  for (const plan::Tracked* tracked : state.pods_by_name()) {
    if (tracked->seen) observe(tracked->pod, true);
  }
  for (const history::Record& record : std::exchange(inherited_, {})) inherit(record);
}

void Chronicle::observe(const model::Pod& pod, bool is_listed) {
  if (!is_following_) return;
  if (recorder_.observe(pod, is_listed, net::wall_time())) fetch_log(pod.key);
  publish();
}

void Chronicle::forget_pod(const std::string& name) {
  recorder_.forget_pod(name, net::wall_time());
  publish();
}

void Chronicle::hear(const model::JobNews& news) {
  recorder_.hear(news, net::wall_time());
  publish();
}

void Chronicle::inherit(const history::Record& record) {
  if (!is_following_) return inherited_.push_back(record);
  recorder_.inherit(record, net::wall_time());
  publish();
}

void Chronicle::note_outcome(const plan::Action& action, const plan::Outcome& outcome) {
  const auto* retire = std::get_if<plan::Retire>(&action);
  if (retire == nullptr) return;
  const std::string& runner = retire->runner.key.name;
  if (outcome.kind == Kind::busy && recorder_.note_still_busy(runner, net::wall_time())) fetch_log(retire->runner.key);
  if (retire->fate.verdict() == plan::Verdict::suspect && outcome.kind == Kind::absent && !retire->skip_github)
    recorder_.note_spent(runner);
  publish();
}

net::Task<> Chronicle::before_deletion(plan::Retire action, bool was_registered) {
  const std::string& runner = action.runner.key.name;
  if (action.force) recorder_.note_mishap(runner, {Cause::node_lost, "runner", runner}, net::wall_time());
  if (action.fate.kind == plan::Fate::Kind::never_registered) {
    recorder_.note_mishap(runner, {Cause::never_registered, "runner", runner}, net::wall_time());
    fetch_log(action.runner.key);
  }
  // The runner's start script turns most failures into a clean exit.
  if (action.fate.verdict() == plan::Verdict::suspect && was_registered) {
    recorder_.note_mishap(runner, {Cause::crashed, "runner", runner, "", "it exited without a job"}, net::wall_time());
    fetch_log(action.runner.key);
  }
  recorder_.note_retirement(runner);
  publish();
  while (logs_due_.contains(runner)) co_await log_read_.wait();
}

void Chronicle::fetch_log(const model::Key& runner) {
  if (logs_due_.size() < most_logs_at_once && logs_due_.insert(runner.name).second)
    reading_logs_.spawn(read_log(runner));
}

net::Task<> Chronicle::read_log(model::Key runner) {
  std::string log;
  const std::function<bool(std::string_view)> append = [&log](std::string_view piece) {
    log += piece;
    return log.size() < most_log_bytes_read;
  };
  const std::string path =
      formatted("{}/log?container={}&tailLines=60", kube::pods.object(runner), model::runner_container);
  const kube::Answer answer = co_await services_->client->stream(path, log_patience, append);
  // A line that was cut off could hold half a secret.
  if (!answer || log.size() >= most_log_bytes_read) log.erase(log.rfind('\n') + 1);
  if (!log.empty()) recorder_.note_log(runner.name, history::tail_of(log));
  logs_due_.erase(runner.name);
  log_read_.notify();
  publish();
}

void Chronicle::report(const model::PoolSpec& spec, JsonObject& status) {
  const Json whole = status;
  const Problem holding = what_holds(spec, whole, net::wall_time());
  recorder_.waits().note(holding.reason, holding.message, net::wall_time());
  status["history"] = services_->keeper->access_to(key_);
  status["reruns"] = reruns_.status();
}

net::Task<> Chronicle::read_use() {
  const std::string selector =
      formatted("{}={},{} in (runner,workflow,step)", model::label::pool, key_.name, model::label::role);
  const auto pods = co_await services_->client->get(kube::pod_metrics.collection(key_.space) +
                                                    "?labelSelector=" + percent_encode(selector));
  if (!pods) {
    if (pods.error().refusal()) next_reading_ = net::now() + metrics_api_patience;
    co_return;
  }
  for (const JsonView pod : JsonView(*pods)["items"].array()) {
    for (const JsonView container : pod["containers"].array())
      recorder_.note_use(pod["metadata"]["name"].string(), printable(container["name"].view(), 63),
                         model::Resources::from_json(container["usage"]));
  }
}

void Chronicle::review() {
  if (!is_following_) return;
  recorder_.review(net::wall_time());
  recorder_.touch_running(++reviews_ % reviews_per_write, reviews_per_write, net::wall_time());
  publish();
  publish_idle_room();
  if (reading_use_.empty() && net::now() >= next_reading_ && recorder_.has_running_jobs())
    reading_use_.spawn(read_use());
}

void Chronicle::stop() {
  reruns_.stop();
  reading_use_.cancel();
  recorder_.touch_running(0, 1, net::wall_time());
  publish();
  publish_idle_room();
}

void Chronicle::finish() {
  recorder_.finish(net::wall_time());
  publish();
  publish_idle_room();
}

std::vector<history::Record> Chronicle::open_records() const {
  std::vector<history::Record> records = recorder_.open_records();
  for (history::Record& record : records) record = labelled(std::move(record));
  return records;
}

std::string Chronicle::budget() const {
  std::vector<std::string> names;
  for (const model::Budget* budget : services_->fleet->allocator().budgets_of(key_)) names.push_back(budget->name);
  return join(names, "+");
}

history::Record Chronicle::labelled(history::Record record) const {
  record.pool = key_.text();
  record.server = server_;
  record.budget = budget();
  return record;
}

void Chronicle::publish() {
  if (!recorder_.has_changes()) return;
  history::Recorder::Changes changes = recorder_.take_changes();
  for (history::Record& record : changes.changed) {
    reruns_.consider(record);
    services_->keeper->keep(labelled(std::move(record)));
  }
  for (history::Record& record : changes.settled) services_->keeper->trace(labelled(std::move(record)));
}

void Chronicle::publish_idle_room() {
  for (auto& [labels, amounts] : recorder_.idle().read(net::wall_time())) {
    services_->keeper->keep(
        history::Charge{{.pool = key_.text(), .budget = budget(), .node_labels = labels, .is_idle = true},
                        net::wall_time(),
                        std::move(amounts)});
  }
}

}  // namespace berth::control
