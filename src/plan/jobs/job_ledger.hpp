#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/pool_spec.hpp"

namespace berth::plan {

struct Candidate {
  model::Key key;
  const model::PoolSpec* spec = nullptr;
};

/// The one pool that a job counts for: of those that can run it, an active one, then the one with the fewest labels
/// to spare, then the first by name. Without a scope, labels alone decide.
const Candidate* choose_pool(const std::vector<std::string>& labels, const std::optional<model::GitHubScope>& scope,
                             std::span<const Candidate> pools);

/// The jobs that webhooks have reported as queued. Deliveries may repeat, come in any order or not come at all.
class JobLedger {
 public:
  /// GitHub cancels a job that has queued for a day.
  static constexpr Duration max_age = 24h;
  /// Beyond this many jobs, and as many ended ones, the oldest are forgotten.
  static constexpr std::size_t capacity = 100'000;
  /// A job that leaves free capacity untaken for this long is not queued any more, whatever was delivered.
  static constexpr Duration doubt = 1min;

  /// Both return the pool whose count changed, if one did.
  std::optional<model::Key> add(std::int64_t job, const std::string& host, const model::Key& pool, Time now);
  std::optional<model::Key> end(std::int64_t job, const std::string& host);

  /// Forgets the pool's jobs that were reported before the cut-off.
  void expire(const model::Key& pool, Time cut_off);
  [[nodiscard]] int queued(const model::Key& pool) const;

 private:
  /// Job numbers are unique only within one GitHub.
  using JobId = std::pair<std::string, std::int64_t>;
  struct Entry {
    model::Key pool;
    Time at;
  };

  std::map<JobId, Entry> jobs_;
  std::map<model::Key, std::set<std::pair<Time, JobId>>> by_pool_;
  std::set<JobId> ended_;
  std::deque<JobId> ended_order_;

  std::optional<model::Key> erase(const JobId& id);
};

}  // namespace berth::plan
