#pragma once

#include "control/options.hpp"
#include "control/report/observer.hpp"
#include "dashboard/history.hpp"
#include "dashboard/journal.hpp"
#include "history/reports/prices.hpp"
#include "net/loop.hpp"

namespace berth::dashboard {

/// A read-only page about the pools. As an observer it only notes figures and decisions, in bounded space; all else is
/// worked out from the fleet when somebody asks.
class Dashboard final : public control::Observer {
 public:
  /// `hosts` are the names that it answers to, besides localhost and IP addresses.
  explicit Dashboard(std::vector<std::string> hosts = {}, std::function<Time()> clock = net::now)
      : hosts_(std::move(hosts)), clock_(std::move(clock)) {}

  /// Returns the port; none if it is not to be served, or is a default that is taken.
  Result<std::optional<std::uint16_t>> serve(const control::Endpoint& endpoint);
  [[nodiscard]] net::Response answer(const net::ServerRequest& request) const;

  void set_prices(std::optional<history::Prices> prices) { prices_ = std::move(prices); }

  void attach(const plan::Fleet* fleet) override;
  void open_records(history::Desk* desk) override { desk_ = desk; }
  /// Ends the requests that are under way, which may wait on the operator.
  void close() { server_.reset(); }
  void saw(const std::optional<std::string>& staleness) override { staleness_ = staleness; }
  void performed(const model::Key& book, const plan::Action& action, const plan::Outcome& outcome) override;
  void reported(const model::Key& book, JsonView status) override;
  void forgot(const model::Key& book) override;
  void reported_group(const std::string& name, JsonView status) override;
  [[nodiscard]] JsonObject save() const override;
  void restore(const JsonObject& saved) override;

 private:
  struct Pool {
    explain::PoolStatus status;
    History history;
    Journal journal;
  };

  net::Task<net::Response> handle(net::ServerRequest request);
  [[nodiscard]] Json state(const StringMap& query) const;
  [[nodiscard]] JsonArray describe_pools(const std::vector<explain::NodeRoom>& rooms, std::size_t range,
                                         Time now) const;
  /// Of one pool, or of all; newest first.
  [[nodiscard]] JsonArray decisions(const model::Key* focus, Time now) const;

  std::vector<std::string> hosts_;
  std::function<Time()> clock_;
  const plan::Fleet* fleet_ = nullptr;
  history::Desk* desk_ = nullptr;
  std::optional<history::Prices> prices_;
  std::optional<std::string> staleness_;
  std::map<model::Key, Pool> pools_;
  /// Their statuses.
  std::map<std::string, Json> groups_;
  std::unique_ptr<net::HttpServer> server_;
};

}  // namespace berth::dashboard
