#pragma once

#include <deque>

#include "control/report/journal.hpp"
#include "github/runs.hpp"
#include "history/record.hpp"
#include "model/pool_spec.hpp"
#include "net/loop.hpp"

namespace berth::control {

/// Has GitHub re-run one pool's jobs that died with their node. Those that wait are kept in the pool's status, and
/// whether one has been re-run is read from GitHub, so neither a restart nor the store matters.
class Reruns {
 public:
  static constexpr std::size_t capacity = 500;
  /// For the workflow run to end.
  static constexpr Duration patience = 48h;

  struct Wiring {
    Journal* events = nullptr;
    /// With words for the job's record.
    std::function<void(const std::string& runner, const std::string& words)> on_news;
    std::function<void()> on_change;
  };

  Reruns(Wiring wiring, JsonView status);

  /// Null while the pool has no credentials.
  void configure(const model::PoolSpec& spec, std::shared_ptr<github::Account> account);
  /// Takes it up if it has died with a node.
  void consider(const history::Record& record);
  /// `status.reruns`.
  [[nodiscard]] Json status() const;
  void stop() { running_.cancel(); }

 private:
  struct Entry {
    std::string repository;
    std::int64_t run = 0;
    std::string runner;
    Time since;
    /// The node was that of its workflow or step pod.
    bool runner_lived = false;
    /// Of the run while it has not ended. A reading that has not changed costs none of the rate limit.
    std::string etag;
  };

  void wake();
  net::Task<> run();
  /// Nothing if it has to wait.
  net::Task<std::optional<Result<std::string>>> attempt(Entry* entry);

  Wiring wiring_;
  model::RerunSpec spec_;
  bool has_step_pods_ = false;
  std::shared_ptr<github::Account> account_;
  std::list<Entry> waiting_;
  /// The latest runners that have been taken up.
  std::deque<std::string> seen_;
  net::Signal added_;
  net::Scope running_;
};

}  // namespace berth::control
