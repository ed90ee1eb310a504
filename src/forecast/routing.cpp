#include "forecast/routing.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "plan/jobs/job_ledger.hpp"

namespace berth::forecast {
namespace {

std::vector<std::size_t> pools_for(const std::vector<std::string>& labels,
                                   const std::vector<simulate::PoolModel>& pools) {
  std::vector<plan::Candidate> candidates;
  std::vector<std::size_t> positions;
  for (std::size_t index = 0; index < pools.size(); ++index) {
    if (pools[index].spec->workers) continue;
    candidates.push_back({pools[index].key, pools[index].spec.get()});
    positions.push_back(index);
  }
  std::vector<std::size_t> chosen;
  while (const plan::Candidate* best = plan::choose_pool(labels, std::nullopt, candidates)) {
    const auto place = best - candidates.data();
    chosen.push_back(positions[place]);
    candidates.erase(candidates.begin() + place);
    positions.erase(positions.begin() + place);
  }
  return chosen;
}

}  // namespace

Routed route(Trace trace, const std::vector<simulate::PoolModel>& pools) {
  std::vector<std::int64_t> counts(trace.label_sets.size());
  for (const simulate::Job& job : trace.jobs) ++counts[job.route];

  Routed routed;
  std::vector<std::optional<std::uint32_t>> routes(trace.label_sets.size());
  for (std::size_t set = 0; set < routes.size(); ++set) {
    if (auto chosen = pools_for(split(trace.label_sets[set], ','), pools); !chosen.empty()) {
      routes[set] = static_cast<std::uint32_t>(routed.workload.routes.size());
      routed.workload.routes.push_back(std::move(chosen));
    } else {
      routed.unmatched.push_back({trace.label_sets[set], counts[set]});
    }
  }
  std::ranges::stable_sort(routed.unmatched, std::greater(), &Unmatched::jobs);
  std::erase_if(trace.jobs, [&](const simulate::Job& job) { return !routes[job.route]; });
  for (simulate::Job& job : trace.jobs) job.route = *routes[job.route];
  routed.workload.jobs = std::move(trace.jobs);
  return routed;
}

}  // namespace berth::forecast
