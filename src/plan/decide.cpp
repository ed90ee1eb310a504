#include "plan/decide.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

Offer make_offer(const Draft& draft, const Crew& crew, const Target& target, const Stock& stock) {
  const int slots = std::min(count_of(stock.slots) + stock.refilled, target.keep);
  // Room that is about to be free counts only for a job that is already waiting for it.
  const int inherited =
      std::clamp(crew.jobs_without_runner() - slots, 0, count_of(crew.spent) + stock.vacancies - stock.settling);
  const int room = holders(crew) - target.withheld + slots + inherited + stock.settling;
  if (crew.offers_trial_runner) {
    const int runners = std::max(0, std::min(draft.limits.ceiling, holders(crew)) - crew.strays);
    return {.total = runners, .backed = runners};
  }
  if (draft.plan.failing || draft.plan.registration_stalled) return {};
  const int floor = target.withheld > 0 ? 0 : draft.limits.floor;
  const int total = std::min(draft.limits.ceiling, room + floor);
  return {.total = std::max(0, total - crew.strays), .backed = std::max(0, std::min(total, room) - crew.strays)};
}

void explain_lost_jobs(Draft& draft, const Crew& crew) {
  const auto& statistics = draft.state.statistics;
  if (crew.dead == 0 || !statistics || statistics->assigned_jobs < draft.plan.offer.total) return;
  const std::string message = formatted("GitHub still counts {} against the offer", counted(crew.dead, "lost job"));
  if (draft.plan.room_wait) {
    draft.plan.room_wait->message += "; " + message;
  } else {
    draft.plan.room_wait = {"LostJobsCounted", message};
  }
}

void explain_lost_nodes(Draft& draft, const Crew& crew) {
  if (draft.plan.room_wait || crew.waiting == 0) return;
  const auto cut_off = std::ranges::find_if(
      crew.runners, [](const Runner& runner) { return !runner.busy() && runner.tracked->node_lost_at; });
  if (cut_off == crew.runners.end()) return;
  draft.plan.room_wait = {"NodeNotReady", formatted("runner {} is on node {}, which is not ready",
                                                    cut_off->tracked->name(), cut_off->tracked->pod.node)};
}

int uncounted_jobs(const Draft& draft) {
  const auto& statistics = draft.state.statistics;
  return draft.state.acquisition.uncounted_jobs(statistics ? statistics->assigned_jobs : 0, draft.now);
}

/// Jobs that GitHub counts, and that the pool only infers to have ended. They get no runner, but keep their room.
int discounted_jobs(const PoolState& state) {
  if (!state.statistics || !state.heard) return 0;
  return std::max(0, state.heard->assigned_jobs - state.statistics->assigned_jobs);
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
  if (count <= 0 || !draft.reached(state.fall_doubted_until)) return;
  draft.plan.actions.emplace_back(
      Acquire{.requests = {state.available.begin(), state.available.begin() + count}, .assigned = assigned});
}

void count_slots(Draft& draft, const Crew& crew, const Target& target, const Stock& stock) {
  Counts& counts = draft.plan.counts;
  counts.wanted = target.wanted();
  counts.reserved = count_of(stock.slots);
  counts.pending = count_of(stock.partial);
  counts.starting_runners += crew.launched;
  counts.desired_runners = crew.desired;
  const auto is_lost = [](const Runner& runner) {
    return runner.busy() && !runner.has_room && runner.tracked->has_died();
  };
  const int live_jobs = crew.jobs - static_cast<int>(std::ranges::count_if(crew.runners, is_lost));
  counts.without_room = std::max(0, live_jobs - holders(crew) - count_of(stock.slots) - count_of(stock.outgoing) -
                                        stock.refilled - stock.vacancies - count_of(crew.spent));
  counts.spare = draft.limits.spare;
  counts.min_runners = draft.limits.min_runners;
}

}  // namespace

int holders(const Crew& crew) {
  return static_cast<int>(std::ranges::count_if(crew.runners, &Runner::has_room)) + crew.steady + crew.launched;
}

int committed_room(const Draft& draft, const Crew& crew) {
  const int taken = crew.jobs - crew.lost + crew.presumed_ended + uncounted_jobs(draft) + discounted_jobs(draft.state);
  return std::max(taken, draft.state.polls.exposure(draft.now) + crew.strays);
}

Plan decide(const PoolState& state, const Surroundings& world, Time now) {
  // On a stale view any action might be wrong, and no room is certain.
  if (world.stale) return {.memory = state.memory};

  Draft draft(state, world, now);
  Crew crew = tend_runners(draft);
  review_held(draft);
  Inventory inventory = take_inventory(draft);
  tend_workflows(draft, crew, inventory);
  Stock stock = form_slots(draft, inventory);
  if (draft.spec.workers) {
    crew = tend_workers(draft, stock);
  } else {
    hand_over(draft, crew, stock, inventory);
  }
  const Target target = set_target(draft, crew, stock);
  balance_stock(draft, crew, target, stock, inventory);
  trade_halves(draft, stock);
  return_to_fixed_nodes(draft, crew, target, stock);
  tend_hunger(draft, crew, stock, inventory);
  make_way(draft);

  draft.plan.offer = make_offer(draft, crew, target, stock);
  explain_lost_jobs(draft, crew);
  explain_lost_nodes(draft, crew);
  acquire_jobs(draft);
  count_slots(draft, crew, target, stock);

  const bool holds_back_room =
      stock.vacancies > 0 || !stock.outgoing.empty() || !stock.partial.empty() || count_of(stock.slots) > target.keep;
  if (const auto lapse = state.polls.next_lapse(now); lapse && holds_back_room) draft.reached(*lapse);
  if (!draft.spec.reserve.schedules.empty()) {
    draft.reached(now + (std::chrono::floor<std::chrono::minutes>(world.wall_time) + 1min - world.wall_time));
  }
  return std::move(draft.plan);
}

}  // namespace berth::plan
