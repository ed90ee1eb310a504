#include "plan/decide.hpp"

#include <algorithm>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

/// Silence confirms a count only if GitHub has had a poll on which to correct it.
bool is_count_doubted(Draft& draft) {
  const PoolState& state = draft.state;
  return (state.fall_doubted_until != Time() || state.acquisition.is_contradicted()) &&
         !draft.reached(std::max(state.fall_doubted_until, state.polls.open_since().value_or(draft.now) + Polls::echo));
}

/// In the flow in which GitHub asks first, the pool takes only what its offer covers.
void acquire_jobs(Draft& draft) {
  const PoolState& state = draft.state;
  const Acquisition& last = state.acquisition;
  if (uncounted_jobs(draft) > 0) draft.reached(last.lapses_at());
  if (!draft.reached(last.closes_at()) || !state.statistics) return;
  const int assigned = state.statistics->assigned_jobs;
  const int taken = assigned + discounted_jobs(state) + last.uncounted_jobs_to_keep(assigned, draft.now);
  const int count = std::min(count_of(state.available), draft.plan.offer.total - taken);
  if (count <= 0 || is_count_doubted(draft)) return;
  draft.plan.actions.emplace_back(
      Acquire{.requests = {state.available.begin(), state.available.begin() + count}, .assigned = assigned});
}

void count_slots(Draft& draft) {
  const Crew& crew = draft.crew;
  const Stock& stock = draft.stock;
  Counts& counts = draft.plan.counts;
  counts.wanted = draft.target.wanted();
  const auto has_no_pod = [&](const SlotView& slot) {
    return slot.is_swapping_to_placeholders() && !slot.is_outgoing && awaits_successor(draft, slot);
  };
  counts.reserved = stock.secured - count_of(draft.slots, has_no_pod);
  counts.pending = stock.pending;
  counts.starting_runners += crew.launched;
  counts.desired_runners = crew.desired;
  const auto is_lost = [](const SlotView& slot) {
    return slot.runner != nullptr && slot.runner->has_job() && !slot.has_room && slot.runner->has_died();
  };
  const int live_jobs = crew.jobs - count_of(draft.slots, is_lost);
  counts.without_room = std::max(0, live_jobs - stock.holders - stock.usable() - stock.vacant - stock.emptying);
  counts.spare = draft.limits.spare;
  counts.min_runners = draft.limits.min_runners;
}

}  // namespace

Plan decide(const PoolState& state, const Surroundings& world, Time now) {
  // On a stale view any action might be wrong, and no room is certain.
  if (world.stale) return {.memory = state.memory};

  Draft draft(state, world, now);
  judge_nodes(draft);
  draft.spec.workers ? count_workers(draft) : tend_runners(draft);
  review_overflow(draft);
  find_needless_nodes(draft);
  read_slots(draft);
  draft.plan.regroups = regroup(draft);
  if (draft.plan.regroups) return std::move(draft.plan);

  apply_job_rules(draft);
  if (draft.spec.workers) steer_workers(draft);
  set_target(draft);
  apply_stock_rules(draft);
  refill(draft);
  trade_halves(draft);
  move_idle_room(draft);
  explain_placeholders(draft);

  draft.plan.offer = make_offer(draft);
  explain_losses(draft);
  explain_hook_pods(draft);
  acquire_jobs(draft);
  count_slots(draft);
  state_claim(draft);
  tend_beacons(draft);

  const Stock& stock = draft.stock;
  const bool holds_back_room = stock.vacant > 0 || stock.outgoing > 0 || stock.pending > 0 ||
                               stock.secured > draft.target.keep || state.grant.cap;
  if (const auto lapse = state.polls.next_lapse(now); lapse && holds_back_room) draft.reached(*lapse);
  if (!draft.spec.reserve.schedules.empty()) {
    draft.reached(now + (std::chrono::floor<std::chrono::minutes>(world.wall_time) + 1min - world.wall_time));
  }
  return std::move(draft.plan);
}

}  // namespace berth::plan
