#pragma once

#include "net/client.hpp"
#include "net/loop.hpp"
#include "net/server.hpp"
#include "sandbox/github/broker.hpp"

// The two ways in which the stand-in tells of jobs that no scale set has taken.
namespace berth::sandbox {

/// Delivers `workflow_job` events, one at a time, while the webhook-url switch is set.
class Webhooks {
 public:
  Webhooks(const Settings* settings, net::HttpClient* client);

  void announce(const Job& job);
  [[nodiscard]] JsonObject report() const;

 private:
  struct Delivery {
    std::string id;
    std::string body;
  };

  void release(Id job);
  net::Task<> deliver();

  const Settings* settings_;
  net::HttpClient* client_;
  std::deque<Delivery> outbox_;
  /// By job: an event that waits to be overtaken by the job's next.
  std::map<Id, Delivery> held_;
  std::int64_t events_ = 0;
  std::int64_t accepted_ = 0;
  std::int64_t refused_ = 0;
  std::int64_t lost_ = 0;
  net::Signal filled_;
  net::Scope scope_;
};

/// Queued jobs in the format of PyTorch's HUD.
class Feed {
 public:
  static constexpr std::string_view path = "/api/clickhouse/queued_jobs_aggregate";

  explicit Feed(const Broker* broker);

  net::Task<net::Response> handle(net::ServerRequest request);
  [[nodiscard]] const std::string& token() const { return token_; }
  [[nodiscard]] JsonObject report() const;

 private:
  const Broker* broker_;
  std::string token_;
  std::int64_t requests_ = 0;
  StringMap last_query_;
};

/// The feed's rows for its `parameters`.
JsonArray feed_rows(const Broker& broker, JsonView parameters, Time now);

}  // namespace berth::sandbox
