#include "cli/input/shares.hpp"

#include <deque>

#include "plan/sharing/portions.hpp"

namespace berth::cli {

std::vector<PoolShare> shares_in(const Survey& survey) {
  std::deque<plan::PoolState> states;
  std::vector<plan::Contender> pools;
  for (const auto* list : {&survey.pools, &survey.other_pools}) {
    for (const SurveyedPool& pool : *list) {
      plan::PoolState& state = states.emplace_back();
      state.key = pool.key;
      state.settings.spec = std::make_shared<const model::PoolSpec>(pool.spec);
      state.sized = plan::size_pool(pool.spec, pool.blueprint.shape, survey.nodes, survey.others).ceiling;
      state.autoscaled.slots = state.sized.slots.value_or(0);
      plan::Contender& contender = pools.emplace_back(&state, &pool.blueprint.shape);
      const auto space = survey.namespace_labels.find(pool.key.space);
      for (const model::Budget& budget : survey.budgets) {
        if (budget.covers(pool.key.space, space != survey.namespace_labels.end() ? space->second : StringMap(),
                          pool.labels))
          contender.budgets.push_back(&budget);
      }
    }
  }
  plan::NodeIndex nodes;
  for (const auto& [name, node] : survey.nodes) nodes.put(completed(node));
  const std::vector<int> fair = plan::fair_shares(pools, plan::Turf(pools, nodes, survey.others));
  std::vector<PoolShare> shares(survey.pools.size());
  for (std::size_t pool = 0; pool < shares.size(); ++pool) {
    if (!survey.nodes.empty()) shares[pool].fair = fair[pool];
    for (const model::Budget* budget : pools[pool].budgets) shares[pool].budgets.push_back(budget->name);
  }
  return shares;
}

}  // namespace berth::cli
