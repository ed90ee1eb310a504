#include "control/budgets/status.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace berth::control {
namespace {

constexpr std::size_t most_listed = 100;

Condition ready(const model::DecodedBudget& budget, int pools, const std::set<std::string>& others) {
  if (const auto problem = describe(budget.errors)) return fails("Ready", *problem);
  if (pools == 0) return fails("Ready", {"NoPools", "its selectors match no pool"});
  if (!others.empty()) {
    return holds("Ready", "Overlaps",
                 formatted("its weight and guarantee do not apply to the pools that share under Budget {}",
                           join({others.begin(), others.end()}, ", ")));
  }
  return holds("Ready", "Ready", formatted("it covers {}", counted(pools, "pool")));
}

}  // namespace

Json make_budget_status(const model::DecodedBudget& budget, std::int64_t generation, const plan::Fleet& fleet,
                        JsonView previous, Time wall_time) {
  model::Resources used{{std::string(model::runners_resource), 0}};
  int pools = 0;
  std::set<std::string> others;
  JsonArray waiting;
  for (const auto& [key, book] : fleet.books()) {
    const plan::PoolState& state = book.state();
    const model::SlotShape* shape = state.settings.shape_or_current(state.settings.shape);
    if (!std::ranges::contains(fleet.allocator().budgets_of(key), budget.budget.name, &model::Budget::name)) continue;
    ++pools;
    const plan::Claim& claim = state.memory.claim;
    used += shape == nullptr ? plan::use_by_pods(state)
                             : budget_charge(*shape).times(claim.held) + plan::excess_of_old_slots(state, *shape);
    if (const Name& first = fleet.allocator().budgets_of(key).front()->name; first != budget.budget.name)
      others.insert(first);
    const bool is_capped = state.grant.cap && state.grant.cap->slots < claim.want;
    if (claim.want <= claim.held || (!is_capped && !claim.shortage) || waiting.size() >= most_listed) continue;
    waiting.push_back({{"namespace", key.space},
                       {"name", key.name.text().substr(0, key.name.text().find('/'))},
                       {"slots", claim.want - claim.held},
                       {"for", is_capped && state.grant.cap->name == budget.budget.name ? "Budget" : "Room"}});
  }
  JsonObject amounts = used.to_json();
  for (const auto& member : previous["used"].object()) {
    if (!member.value().is_null()) amounts.emplace(member.key(), nullptr);
  }
  return {{"observedGeneration", generation},
          {"pools", pools},
          {"used", std::move(amounts)},
          {"waiting", std::move(waiting)},
          {"conditions", render({ready(budget, pools, others)}, previous, generation, wall_time)}};
}

}  // namespace berth::control
