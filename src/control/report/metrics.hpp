#pragma once

#include <memory>

#include "control/options.hpp"
#include "control/report/sharing.hpp"
#include "model/jobs.hpp"
#include "plan/book/book.hpp"

namespace berth::control {

/// The process's Prometheus registry. docs/metrics.md lists what is in it.
class Metrics {
 public:
  explicit Metrics(JobMetricOptions jobs = {});
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  [[nodiscard]] std::string render() const;
  void set_view_fresh(bool fresh);
  void set_leading(bool leading);
  void count_delivery(std::string_view result);
  /// `dropped` since the last call.
  void set_history(bool is_up, std::size_t waiting, std::int64_t dropped);

 private:
  friend class PoolMetrics;
  class Store;
  std::unique_ptr<Store> store_;
};

/// One pool's series. They go when it does, and those of jobs are bounded.
class PoolMetrics {
 public:
  PoolMetrics(Metrics* metrics, const model::Key& pool, const model::GitHubScope& scope);
  PoolMetrics(const PoolMetrics&) = delete;
  PoolMetrics& operator=(const PoolMetrics&) = delete;
  ~PoolMetrics();

  struct Reading {
    const plan::PoolState* state = nullptr;
    plan::Counts counts;
    int advertised = 0;
    bool connected = false;
    const plan::Registrations* registrations = nullptr;
    std::string runner_version;
    std::optional<Time> runner_accepted_until;
  };
  void set_gauges(const Reading& reading);
  /// For pools of either kind.
  void set_share(const plan::PoolState& state, const Standing& standing);

  void count_decision(std::chrono::duration<double> took, Time wall_time);
  void count_skipped_decision();
  /// A replayed event is counted once.
  void count_job(const model::JobEvent& event);
  void count_creation(bool succeeded);
  void count_deletion(plan::Why why, bool succeeded);
  void count_notice(const plan::Notice& notice);
  void count_feed_request(bool succeeded, std::chrono::duration<double> took);

 private:
  class Series;
  std::unique_ptr<Series> series_;
};

}  // namespace berth::control
