#include "forecast/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace berth::forecast {
namespace {

/// The order of a sum must not decide between settings that cost the same.
auto rank(const Trial* trial) {
  const simulate::Tally& tally = trial->tally;
  return std::tuple(std::llround(tally.cost * 1e4), std::llround(tally.node_hours * 1e4), tally.queue.p95,
                    std::llround(tally.unused_cpu_hours * 1e4));
}

}  // namespace

std::int64_t Forecast::unmatched_jobs() const {
  std::int64_t jobs = 0;
  for (const Unmatched& entry : unmatched) jobs += entry.jobs;
  return jobs;
}

bool Forecast::has_prices() const {
  const auto is_priced = [](const auto& nodes) { return nodes.hourly_price > 0; };
  return std::ranges::any_of(scenario.groups, is_priced) || std::ranges::any_of(scenario.nodes, is_priced);
}

double Forecast::expense(const simulate::Tally& tally) const {
  return has_prices() ? tally.cost : tally.node_hours;
}

std::vector<std::size_t> excuse_hopeless_pools(Sweep& sweep) {
  std::vector<std::size_t> hopeless;
  for (std::size_t pool = 0; pool < sweep.trials.front().pools.size(); ++pool) {
    const auto loses_all = [&](const Trial& it) { return it.pools[pool].total > 0 && it.pools[pool].completed == 0; };
    if (!std::ranges::all_of(sweep.trials, loses_all)) continue;
    hopeless.push_back(pool);
    for (Trial& trial : sweep.trials) trial.hopeless_jobs += trial.pools[pool].total;
  }
  return hopeless;
}

std::vector<const Trial*> frontier(const Sweep& sweep) {
  std::vector<const Trial*> whole;
  for (const Trial& trial : sweep.trials) {
    if (!trial.loses_jobs()) whole.push_back(&trial);
  }
  std::ranges::stable_sort(whole, {}, rank);
  std::vector<const Trial*> best;
  for (const Trial* trial : whole) {
    if (best.empty() || trial->tally.queue.p95 < best.back()->tally.queue.p95) best.push_back(trial);
  }
  return best;
}

const Trial* cheapest_on_target(const Sweep& sweep) {
  for (const Trial* trial : frontier(sweep)) {
    if (sweep.target && trial->tally.queue.p95 <= *sweep.target) return trial;
  }
  return nullptr;
}

const Trial* best_of(const Sweep& sweep) {
  if (sweep.target) return cheapest_on_target(sweep);
  const std::vector<const Trial*> edge = frontier(sweep);
  const auto is_quick = [&](const Trial* trial) {
    return trial->tally.queue.p95 * 10 <= edge.back()->tally.queue.p95 * 11;
  };
  return edge.empty() ? nullptr : *std::ranges::find_if(edge, is_quick);
}

}  // namespace berth::forecast
