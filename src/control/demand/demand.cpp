#include "control/demand/demand.hpp"

#include <algorithm>

#include "base/encoding.hpp"

namespace berth::control {
namespace {

/// The same in every cluster, different from pool to pool, and moving on each hour.
std::uint64_t shard_rotation(std::string_view scale_set, Time wall_time) {
  return static_cast<unsigned char>(sha256(scale_set).front()) +
         std::chrono::floor<std::chrono::hours>(wall_time).time_since_epoch().count();
}

}  // namespace

std::shared_ptr<Feed> DemandSources::feed(const std::string& url, const std::string& token) {
  std::erase_if(feeds_, [](const auto& entry) { return entry.second.expired(); });
  auto& known = feeds_[{url, token}];
  auto shared = known.lock();
  if (!shared) known = shared = std::make_shared<Feed>(&http_, url, token);
  return shared;
}

std::shared_ptr<QueuePoll> DemandSources::poll(const github::Access& access) {
  std::erase_if(polls_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [known, poll] : polls_) {
    if (known.scope.host == access.scope.host && known.credentials == access.credentials) return poll.lock();
  }
  auto poll = std::make_shared<QueuePoll>();
  polls_.emplace_back(access, poll);
  return poll;
}

PoolDemand::PoolDemand(DemandSources* sources, model::Key pool, PoolMetrics* metrics, std::function<void()> on_change)
    : sources_(sources), pool_(std::move(pool)), metrics_(metrics), on_change_(std::move(on_change)) {}

PoolDemand::~PoolDemand() {
  if (feed_) feed_->leave(pool_);
  if (poll_) poll_->leave(pool_);
  sources_->webhook.leave(pool_);
}

void PoolDemand::configure(std::shared_ptr<const model::PoolSpec> spec, const Inputs& inputs) {
  spec_ = std::move(spec);
  configure_feed(inputs);
  configure_webhook(inputs);
}

void PoolDemand::poll_with(const std::shared_ptr<github::Account>& account) {
  auto poll = account && spec_->demand.poll ? sources_->poll(account->access()) : nullptr;
  if (poll_ != poll) {
    if (poll_) poll_->leave(pool_);
    polled_.reset();
    polled_at_ = net::now();
    poll_problem_.reset();
  }
  poll_ = std::move(poll);
  if (!poll_) return;
  const auto take = [this](const Result<int>& queued) {
    polled_ = queued ? std::optional(std::max(0, *queued - started_while_reading_)) : std::nullopt;
    polled_at_ = net::now();
    poll_problem_ =
        queued ? std::optional<Problem>() : Problem{"PollFailing", "queued jobs cannot be read: " + queued.error()};
    on_change_();
  };
  poll_->join(pool_, {spec_, account, [this] { started_while_reading_ = 0; }, take});
}

void PoolDemand::configure_feed(const Inputs& inputs) {
  const auto& wanted = spec_->demand.feed;
  auto feed = wanted && inputs.feed_token ? sources_->feed(wanted->url, *inputs.feed_token) : nullptr;
  if (feed_ && feed_ != feed) feed_->leave(pool_);
  feed_ = std::move(feed);
  if (feed_) {
    feed_->join(pool_, spec_,
                [this](const Result<plan::FeedReading>& reading, Duration took) { take_reading(reading, took); });
  } else if (wanted) {
    feed_state_.failing = true;
    feed_problem_ = {"FeedFailing", inputs.feed_token.error()};
  } else {
    feed_state_ = {};
    feed_problem_.reset();
  }
}

void PoolDemand::configure_webhook(const Inputs& inputs) {
  const bool wanted = !spec_->demand.webhook_secret_name.empty();
  webhook_problem_.reset();
  if (wanted && inputs.webhook_secret) {
    sources_->webhook.join(pool_, {spec_, *inputs.webhook_secret, on_change_});
    if (!sources_->webhook_served)
      webhook_problem_ = {"WebhookNotServed", "the operator does not listen for deliveries; see --job-webhook-addr"};
    return;
  }
  sources_->webhook.leave(pool_);
  if (wanted) webhook_problem_ = {"WebhookSecretMissing", inputs.webhook_secret.error()};
}

void PoolDemand::take_reading(const Result<plan::FeedReading>& reading, Duration took) {
  metrics_->count_feed_request(reading.has_value(), took);
  if (reading) {
    const std::uint64_t rotation = shard_rotation(spec_->github.scale_set_name, net::wall_time());
    feed_state_ = {.queued = plan::shard_of(*reading, spec_->demand.shard, rotation), .read_at = net::now()};
    feed_problem_.reset();
  } else {
    feed_state_.failing = true;
    feed_problem_ = {"FeedFailing", "the queue feed fails: " + reading.error()};
  }
  on_change_();
}

void PoolDemand::note_started_job() {
  ++feed_state_.started_since;
  ++started_while_reading_;
  if (polled_ > 0) --*polled_;
  inherited_ = std::max(0, inherited_ - 1);
}

plan::Demand PoolDemand::read(int spare, bool has_free_offer, Time now) {
  if (!spec_) return {};
  plan::Demand demand =
      spec_->demand.feed ? plan::feed_demand(feed_state_, *spec_->demand.feed, spare, now) : plan::Demand();

  plan::JobLedger& ledger = sources_->webhook.ledger();
  offer_free_since_ = has_free_offer ? offer_free_since_.value_or(now) : std::optional<Time>();
  const bool doubted = offer_free_since_ && now - *offer_free_since_ >= plan::JobLedger::doubt;
  ledger.expire(pool_, now - (doubted ? plan::JobLedger::doubt : plan::JobLedger::max_age));
  if (doubted || spec_->demand.webhook_secret_name.empty()) inherited_ = 0;
  const int delivered = std::max(ledger.queued(pool_) + inherited_, doubted ? 0 : polled_.value_or(0));
  if (poll_ && !poll_problem_ && now > polled_at_ + std::max<Duration>(3 * spec_->demand.poll->interval, 1min))
    poll_problem_ = {"PollFailing",
                     "queued jobs are read too seldom, as there are more runs than the rate limit allows for"};
  demand.is_unknown = !spec_->demand.feed && spec_->demand.webhook_secret_name.empty() && poll_problem_;
  if (delivered > 0 && has_free_offer && !doubt_.due()) doubt_.after(plan::JobLedger::doubt / 4, on_change_);

  // All sources report the same jobs.
  demand.queued = std::max(demand.queued, delivered);
  return demand;
}

int PoolDemand::find_stranded(int offer, const model::Statistics& counts, Time now) {
  // A webhook counts a job until it starts. A feed lags too far behind to tell.
  const int queued = sources_->webhook.ledger().queued(pool_) - (counts.assigned_jobs - counts.running_jobs);
  return stranding_.observe({.queued = queued, .offer = offer, .assigned = counts.assigned_jobs}, now);
}

}  // namespace berth::control
