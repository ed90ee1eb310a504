#pragma once

#include "control/credentials/inputs.hpp"
#include "control/demand/feed.hpp"
#include "control/demand/queue_poll.hpp"
#include "control/demand/webhook.hpp"
#include "control/report/metrics.hpp"
#include "plan/jobs/stranding.hpp"

namespace berth::control {

/// The sources of demand that pools share.
class DemandSources {
 public:
  JobWebhook webhook;
  /// Whether anything listens for its deliveries.
  bool webhook_served = false;

  /// One Feed for each URL and token, for as long as a pool holds it.
  std::shared_ptr<Feed> feed(const std::string& url, const std::string& token);
  /// One for each server and credentials, which is what GitHub's rate limit goes by.
  std::shared_ptr<QueuePoll> poll(const github::Access& access);

 private:
  net::HttpClient http_;
  std::vector<std::pair<github::Access, std::weak_ptr<QueuePoll>>> polls_;
  std::map<std::pair<std::string, std::string>, std::weak_ptr<Feed>> feeds_;
};

/// One pool's view of its sources.
class PoolDemand {
 public:
  PoolDemand(DemandSources* sources, model::Key pool, PoolMetrics* metrics, std::function<void()> on_change);
  PoolDemand(const PoolDemand&) = delete;
  PoolDemand& operator=(const PoolDemand&) = delete;
  ~PoolDemand();

  void configure(std::shared_ptr<const model::PoolSpec> spec, const Inputs& inputs);
  /// Null while the pool has no credentials.
  void poll_with(const std::shared_ptr<github::Account>& account);
  /// Takes on the queue that an earlier process's webhook had counted.
  void inherit(int queued) { inherited_ = queued; }
  void note_started_job();

  /// `has_free_offer`: GitHub could assign the pool a job now, and has not.
  plan::Demand read(int spare, bool has_free_offer, Time now);
  /// The jobs that a webhook has reported, and that have just been found stranded at GitHub.
  int find_stranded(int offer, const model::Statistics& counts, Time now);
  [[nodiscard]] std::optional<Problem> problem() const {
    return feed_problem_.or_else([&] { return webhook_problem_; }).or_else([&] { return poll_problem_; });
  }
  /// Some source has told of the queue.
  [[nodiscard]] bool is_read() const {
    return polled_ || feed_state_.queued || (spec_ && !spec_->demand.webhook_secret_name.empty());
  }

 private:
  void configure_feed(const Inputs& inputs);
  void configure_webhook(const Inputs& inputs);
  void take_reading(const Result<plan::FeedReading>& reading, Duration took);

  DemandSources* sources_;
  model::Key pool_;
  PoolMetrics* metrics_;
  std::function<void()> on_change_;
  std::shared_ptr<const model::PoolSpec> spec_;
  std::shared_ptr<Feed> feed_;
  plan::FeedState feed_state_;
  std::optional<Problem> feed_problem_;
  std::optional<Problem> webhook_problem_;
  std::shared_ptr<QueuePoll> poll_;
  /// Unset until the poll has been read, and while it fails.
  std::optional<int> polled_;
  Time polled_at_;
  /// Jobs that have started since the reading under way began, which it may still count.
  int started_while_reading_ = 0;
  std::optional<Problem> poll_problem_;
  std::optional<Time> offer_free_since_;
  int inherited_ = 0;
  plan::Stranding stranding_;
  net::Timer doubt_;
};

}  // namespace berth::control
