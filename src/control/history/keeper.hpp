#pragma once

#include "control/history/outbox.hpp"
#include "control/options.hpp"
#include "control/report/conditions.hpp"
#include "control/report/metrics.hpp"
#include "history/access/desk.hpp"
#include "kube/client.hpp"
#include "net/loop.hpp"
#include "tracing/job_traces.hpp"

namespace berth::control {

/// Takes all pools' records to the store, and never makes one wait. Here a pool is NAMESPACE/NAME, without its cluster.
class Keeper {
 public:
  /// For peak use, idle room and overdue news. The metrics API has new figures about this often.
  static constexpr Duration review_spacing = 15s;

  struct Wiring {
    kube::Client* client = nullptr;
    const Options* options = nullptr;
    Metrics* metrics = nullptr;
    /// Has the pools look over their jobs.
    std::function<void()> review;
    /// The condition or the tickets have changed, or there are records to inherit.
    std::function<void()> on_change;
  };

  explicit Keeper(Wiring wiring);

  /// For the replica that runs the pools. `url` is where this process serves the records, if it does.
  void start(std::string url);
  /// Has the observer's charts go with the next batch.
  void save_charts();
  /// Ends when all is stored. A store that fails is waited for only if it has just worked, as in an upgrade.
  net::Task<> flush();
  void stop() { running_.cancel(); }

  void keep(history::Record record);
  void keep(const history::Charge& idle);
  void trace(history::Record record);
  void bequeath(std::vector<history::Record> open) { inherited_.append_range(std::move(open)); }
  /// What earlier processes, or pools that were replaced, have left open. Each comes once.
  std::vector<history::Record> take_inherited() { return std::exchange(inherited_, {}); }

  /// Recorded; nothing until the store has been tried.
  [[nodiscard]] std::optional<Condition> condition() const;
  /// `status.history`.
  [[nodiscard]] Json access_to(const model::Key& pool) const;
  history::Desk& desk() { return desk_; }

 private:
  net::Task<> run();
  net::Task<> review();
  net::Task<> recall();
  net::Task<Result<>> introduce();
  net::Task<Result<std::string>> read_key();
  net::Task<Result<>> write();
  history::Batch next_batch();
  void note(Result<> health);
  [[nodiscard]] std::size_t waiting_records() const;
  void measure();

  Wiring wiring_;
  const HistoryOptions* options_;
  std::string cluster_;
  std::string key_;
  std::string url_;
  std::string writer_;
  std::int64_t batches_ = 0;
  std::unique_ptr<history::Archive> archive_;
  history::Desk desk_;
  std::unique_ptr<tracing::JobTraces> traces_;

  Outbox outbox_;
  /// It is sent again as it is until the store has it.
  std::optional<history::Batch> unsent_;
  std::int64_t dropped_ = 0;
  std::optional<Result<>> health_;
  std::optional<Time> worked_at_;
  bool is_flushing_ = false;
  std::vector<history::Record> inherited_;
  /// Until the last process's charts are back, saving would overwrite them.
  Time charts_due_at_ = Time::max();
  JsonObject charts_;
  net::Signal stirred_;
  net::Signal tried_;
  net::Scope running_;
};

}  // namespace berth::control
