#include "sandbox/web/demand.hpp"

#include <algorithm>
#include <tuple>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/crypto.hpp"
#include "sandbox/web/keys.hpp"
#include "sandbox/web/wire.hpp"

namespace berth::sandbox {
namespace {

constexpr Duration webhook_timeout = 10s;
constexpr Duration slow_feed_delay = 60s;
constexpr std::size_t oversized_feed_bytes = std::size_t{20} << 20U;

/// An absent or empty list allows everything.
bool allows(JsonView list, const std::string& value) {
  return list.array().empty() || std::ranges::contains(list.strings(), value);
}

}  // namespace

Webhooks::Webhooks(const Settings* settings, net::HttpClient* client) : settings_(settings), client_(client) {
  scope_.spawn(deliver());
}

void Webhooks::announce(const Job& job) {
  if (settings_->webhook_url.empty()) return;
  const Delivery delivery{.id = as_uuid(random_token()), .body = to_text(wire::workflow_job_event(job))};
  ++events_;
  if (is_turn(events_, settings_->webhook_lose_every)) {
    ++lost_;
  } else if (is_turn(events_, settings_->webhook_reorder_every) && !job.finished_at && !held_.contains(job.id)) {
    held_.emplace(job.id, delivery);
    return;
  } else {
    outbox_.insert(outbox_.end(), is_turn(events_, settings_->webhook_duplicate_every) ? 2 : 1, delivery);
  }
  release(job.id);
  filled_.notify();
}

void Webhooks::release(Id job) {
  if (auto overtaken = held_.extract(job)) outbox_.push_back(std::move(overtaken.mapped()));
}

net::Task<> Webhooks::deliver() {
  const auto direct = std::make_shared<const net::Transport>(net::Transport{.proxy = ""});
  while (true) {
    while (outbox_.empty()) co_await filled_.wait();
    const Delivery delivery = outbox_.front();
    net::Request request{.method = "POST",
                         .url = settings_->webhook_url,
                         .headers = {{"Content-Type", "application/json"},
                                     {"User-Agent", "GitHub-Hookshot/sandbox"},
                                     {"X-GitHub-Event", "workflow_job"},
                                     {"X-GitHub-Delivery", delivery.id},
                                     {"X-Hub-Signature-256",
                                      "sha256=" + to_hex(net::hmac_sha256(settings_->webhook_secret, delivery.body))}},
                         .body = delivery.body,
                         .transport = direct,
                         .timeout = webhook_timeout};
    const net::Reply reply = co_await client_->send(std::move(request));
    ++(reply && reply->ok() ? accepted_ : refused_);
    outbox_.pop_front();
  }
}

JsonObject Webhooks::report() const {
  return {{"accepted", accepted_}, {"refused", refused_}, {"lost", lost_}, {"pending", outbox_.size() + held_.size()}};
}

JsonArray feed_rows(const Broker& broker, JsonView parameters, Time now) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<std::int64_t>> waits;
  for (const Job& job : broker.jobs()) {
    // The HUD sees a job as queued until a runner starts it, also when a scale set has it.
    if (job.state > JobState::assigned) continue;
    const auto [owner, repository] = wire::repository_of(job);
    const std::string& label = job.spec.labels.back();
    const std::int64_t minutes = std::chrono::floor<std::chrono::minutes>(now - job.queued_at).count();
    if (minutes >= parameters["queuedThresholdMinutes"].integer() && allows(parameters["orgs"], owner) &&
        allows(parameters["runnerLabels"], label) && parameters["repo"].string(repository) == repository) {
      waits[{label, owner, repository}].push_back(minutes);
    }
  }
  JsonArray rows;
  for (const auto& [key, minutes] : waits) {
    const auto& [label, owner, repository] = key;
    rows.push_back(JsonObject{{"runner_label", label},
                              {"org", owner},
                              {"repo", repository},
                              {"num_queued_jobs", minutes.size()},
                              {"min_queue_time_minutes", std::ranges::min(minutes)},
                              {"max_queue_time_minutes", std::ranges::max(minutes)}});
  }
  return rows;
}

Feed::Feed(const Broker* broker) : broker_(broker), token_(random_token()) {}

net::Task<net::Response> Feed::handle(net::ServerRequest request) {
  if (request.method != "GET" || request.path != path) co_return net::text_response(404, "no such endpoint\n");
  ++requests_;
  last_query_ = request.query;
  if (net::value_of(request.headers, "x-hud-internal-bot") != token_) co_return net::text_response(401, "bad token\n");
  const Json parameters = parse_json(net::value_of(request.query, "parameters")).value_or(Json());
  if (!parameters.is_object()) co_return net::text_response(400, "parameters must be a JSON object\n");

  const std::string fault = broker_->settings().feed_fault;
  if (fault == "failing") co_return net::text_response(500, "the query failed\n");
  if (fault == "slow") co_await net::sleep(slow_feed_delay);
  net::Response response = net::json_response(200, feed_rows(*broker_, parameters, net::now()));
  if (fault == "malformed") response.body.pop_back();
  if (fault == "oversized") response.body.append(oversized_feed_bytes, ' ');
  co_return response;
}

JsonObject Feed::report() const {
  return {{"requests", requests_}, {"lastQuery", to_json(last_query_)}};
}

}  // namespace berth::sandbox
