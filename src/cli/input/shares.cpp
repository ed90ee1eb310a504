#include "cli/input/shares.hpp"

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "plan/sharing/portions.hpp"

namespace berth::cli {
namespace {

bool covers(const model::Budget& budget, const SurveyedPool& pool, const Survey& survey) {
  const auto space = survey.namespace_labels.find(pool.key.space);
  return budget.covers(pool.key.space, space != survey.namespace_labels.end() ? space->second : StringMap(),
                       pool.labels);
}

}  // namespace

std::vector<std::string> unused_budgets(const Survey& survey) {
  std::vector<std::string> notes;
  for (const model::Budget& budget : survey.budgets) {
    const auto is_covered = [&](const SurveyedPool& pool) { return covers(budget, pool, survey); };
    if (std::ranges::any_of(survey.pools, is_covered) || std::ranges::any_of(survey.other_pools, is_covered)) continue;
    notes.push_back(formatted("Budget {} covers no pool. Check its selectors, and give the Namespaces that they name.",
                              budget.name));
  }
  return notes;
}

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
      for (const model::Budget& budget : survey.budgets) {
        if (covers(budget, pool, survey)) contender.budgets.push_back(&budget);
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
