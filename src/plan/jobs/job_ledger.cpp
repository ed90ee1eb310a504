#include "plan/jobs/job_ledger.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::plan {

const Candidate* choose_pool(const std::vector<std::string>& labels, const std::optional<model::GitHubScope>& scope,
                             std::span<const Candidate> pools) {
  const Candidate* best = nullptr;
  std::tuple<bool, std::size_t, model::Key> best_rank;
  for (const Candidate& pool : pools) {
    const std::vector<std::string> offered = pool.spec->job_labels();
    const auto is_offered = [&](const std::string& label) {
      return std::ranges::contains(offered, lowercase(label), lowercase);
    };
    if (labels.empty() || (scope && !pool.spec->github.scope.covers(*scope)) ||
        !std::ranges::all_of(labels, is_offered))
      continue;
    std::tuple rank(pool.spec->paused || pool.spec->max_runners == 0, offered.size(), pool.key);
    if (best != nullptr && rank >= best_rank) continue;
    best = &pool;
    best_rank = std::move(rank);
  }
  return best;
}

std::optional<model::Key> JobLedger::add(std::int64_t job, const std::string& host, const model::Key& pool, Time now) {
  const JobId id(host, job);
  if (ended_.contains(id) || !jobs_.try_emplace(id, pool, now).second) return std::nullopt;
  auto& queue = by_pool_[pool];
  queue.emplace(now, id);
  if (jobs_.size() > capacity) erase(JobId(queue.begin()->second));
  return pool;
}

std::optional<model::Key> JobLedger::end(std::int64_t job, const std::string& host) {
  const JobId id(host, job);
  if (ended_.insert(id).second) ended_order_.push_back(id);
  if (ended_order_.size() > capacity) {
    ended_.erase(ended_order_.front());
    ended_order_.pop_front();
  }
  return erase(id);
}

std::optional<model::Key> JobLedger::erase(const JobId& id) {
  const auto node = jobs_.extract(id);
  if (!node) return std::nullopt;
  const auto queue = by_pool_.find(node.mapped().pool);
  queue->second.erase({node.mapped().at, id});
  if (queue->second.empty()) by_pool_.erase(queue);
  return node.mapped().pool;
}

void JobLedger::expire(const model::Key& pool, Time cut_off) {
  for (auto queue = by_pool_.find(pool); queue != by_pool_.end() && queue->second.begin()->first < cut_off;
       queue = by_pool_.find(pool)) {
    erase(JobId(queue->second.begin()->second));
  }
}

int JobLedger::queued(const model::Key& pool) const {
  const auto queue = by_pool_.find(pool);
  return queue == by_pool_.end() ? 0 : static_cast<int>(queue->second.size());
}

}  // namespace berth::plan
