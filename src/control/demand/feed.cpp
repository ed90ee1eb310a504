#include "control/demand/feed.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/version.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

constexpr int most_jobs = 1'000'000;

/// The age above which all clusters claim a pool's jobs; zero where that does not apply.
Duration aged_after(const model::PoolSpec& spec) {
  return spec.demand.shard.count > 1 ? spec.demand.shard.age_threshold : 0s;
}

}  // namespace

Result<std::string> feed_query(std::string_view url, std::span<const plan::Candidate> pools, Duration older_than) {
  auto parsed = net::parse_url(url);
  if (!parsed) return fail("its url is " + parsed.error());
  const StringMap query = net::parse_query(parsed->query);
  auto own = parse_json(query.contains("parameters") ? net::value_of(query, "parameters") : "{}");
  if (!own || !own->is_object()) return fail("the parameters in its url are not a JSON object");

  std::set<std::string> labels;
  std::set<std::string> organizations;
  for (const plan::Candidate& pool : pools) {
    labels.insert_range(pool.spec->job_labels());
    if (!pool.spec->github.scope.organization.empty()) organizations.insert(pool.spec->github.scope.organization);
  }
  JsonObject& parameters = own->get_object();
  if (older_than > 0s)
    parameters["queuedThresholdMinutes"] = std::chrono::floor<std::chrono::minutes>(older_than).count();
  parameters.emplace("queuedThresholdMinutes", 0);
  parameters.emplace("maxAgeDays", 1);
  parameters.emplace("orgs", JsonArray(organizations.begin(), organizations.end()));
  parameters.emplace("repo", "");
  parameters.emplace("runnerLabels", JsonArray(labels.begin(), labels.end()));
  net::set_parameter(*parsed, "parameters", to_text(*own));
  return net::to_text(*parsed);
}

Result<std::vector<FeedRow>> parse_feed(std::string_view body) {
  const auto reply = parse_json(body);
  if (!reply) return fail("its reply is " + reply.error());
  if (!reply->is_array()) return fail("its reply is not an array of rows");
  std::vector<FeedRow> rows;
  for (const JsonView row : reply->get_array()) {
    // ClickHouse writes 64-bit numbers as strings.
    const auto queued = parse_integer(row["num_queued_jobs"].scalar());
    if (!row["runner_label"].json().is_string() || queued.value_or(-1) < 0) {
      return fail(formatted("row {} of its reply lacks a runner_label or a whole num_queued_jobs", rows.size() + 1));
    }
    const std::string repository = row["repo"].string();
    rows.push_back(
        {.label = row["runner_label"].string(),
         .scope = {.organization = row["org"].string(), .repository = repository.substr(repository.find('/') + 1)},
         .queued = static_cast<int>(std::min<std::int64_t>(*queued, most_jobs))});
  }
  return rows;
}

std::map<model::Key, int> share_out(const std::vector<FeedRow>& rows, std::span<const plan::Candidate> pools) {
  std::map<model::Key, int> queued;
  for (const FeedRow& row : rows) {
    const plan::Candidate* pool = plan::choose_pool({row.label}, row.scope, pools);
    if (pool == nullptr) pool = plan::choose_pool({row.label}, std::nullopt, pools);
    if (pool != nullptr) queued[pool->key] = std::min(most_jobs, queued[pool->key] + row.queued);
  }
  return queued;
}

Feed::Feed(net::HttpClient* http, std::string url, std::string token)
    : http_(http), url_(std::move(url)), token_(std::move(token)) {}

void Feed::join(const model::Key& pool, std::shared_ptr<const model::PoolSpec> spec, OnReading on_reading) {
  Member& member = members_[pool];
  has_newcomer_ |= member.spec != spec;
  member = {std::move(spec), std::move(on_reading)};
  if (has_newcomer_) joined_.notify();
  if (running_.empty()) running_.spawn(net::keep_running([this] { return run(); }));
}

net::Task<> Feed::run() {
  net::Backoff backoff(1s, 1min);
  while (true) {
    // Pools that start together should share the first request too.
    if (has_newcomer_) co_await net::sleep(200ms);
    has_newcomer_ = false;
    const bool succeeded = co_await read_for(members_);
    Duration interval = 1h;
    for (const auto& [key, member] : members_) interval = std::min(interval, member.spec->demand.feed->interval);
    if (succeeded) backoff.reset();
    if (!succeeded) interval = std::min(interval, backoff.next());
    if (!has_newcomer_) co_await joined_.wait(interval);
  }
}

net::Task<Result<std::map<model::Key, int>>> Feed::fetch(std::vector<plan::Candidate> pools, Duration older_than) {
  const auto url = feed_query(url_, pools, older_than);
  if (!url) co_return fail(url.error());
  net::Request request{.url = *url,
                       .headers = {{"user-agent", formatted("berth/{}", version())}},
                       .timeout = timeout,
                       .max_body = max_reply_bytes};
  if (!token_.empty()) request.headers["x-hud-internal-bot"] = token_;
  const net::Reply reply = co_await http_->send(std::move(request));
  if (!reply) co_return fail(reply.error().message);
  if (reply->status != 200) co_return fail(formatted("it answered HTTP {}", reply->status));
  co_return parse_feed(reply->body).transform([&](const std::vector<FeedRow>& rows) { return share_out(rows, pools); });
}

net::Task<bool> Feed::read_for(Members members) {
  const Time started = net::now();
  std::vector<plan::Candidate> pools;
  std::map<Duration, std::map<model::Key, int>> by_age{{0s, {}}};
  for (const auto& [key, member] : members) {
    pools.push_back({key, member.spec.get()});
    by_age[aged_after(*member.spec)];
  }
  Result<> outcome;
  for (auto& [age, queued] : by_age) {
    outcome = (co_await fetch(pools, age)).transform([&](auto counts) { queued = std::move(counts); });
    if (!outcome) break;
  }
  for (const auto& [key, member] : members_) {
    if (!members.contains(key)) continue;
    const Duration age = aged_after(*members.at(key).spec);
    member.on_reading(
        outcome.transform([&] { return plan::FeedReading{by_age[0s][key], age > 0s ? by_age[age][key] : 0}; }),
        net::now() - started);
  }
  co_return outcome.has_value();
}

}  // namespace berth::control
