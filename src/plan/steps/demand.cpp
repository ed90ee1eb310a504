#include <algorithm>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

/// Jobs that are known to wait and that the pool has not taken. Sources overlap, so the largest counts.
int queued_jobs(const Draft& draft, const Crew& crew) {
  const PoolState& state = draft.state;
  // A source counts a job as queued until it starts.
  const int reported = state.demand.queued - crew.waiting;
  return std::max({reported, count_of(state.available), state.statistics ? state.statistics->available_jobs : 0});
}

int probe_window(Draft& draft, const Crew& crew, const Stock& stock) {
  Probe& probe = draft.plan.memory.probe;
  if (draft.spec.demand.has_source()) probe = {};
  const bool unused = draft.state.polls.last_total() > crew.jobs && (!stock.slots.empty() || draft.limits.floor > 0);
  probe = probe.decayed(unused || draft.limits.ceiling == 0, draft.limits.spare, draft.now);
  if (unused && probe.window > 0) draft.reached(probe.unused_since + Probe::half_life);
  // While an offer goes begging there is no queue, so the probe keeps its warm slots and asks for no node.
  const bool is_sated =
      draft.has_lasted(draft.plan.memory.offer_unused_since, unused && probe.window > 0, Probe::at_once);
  return is_sated ? std::min(probe.window, count_of(stock.slots)) : probe.window;
}

/// Idle spare pauses for as long as the pool that it gave way to goes on waiting.
bool is_yielding(Draft& draft) {
  auto& other = draft.plan.memory.yielded_to;
  if (other && !std::ranges::contains(draft.world.clearings, *other, &Clearing::pool)) other.reset();
  if (other && !draft.plan.room_wait) {
    draft.plan.room_wait = {"Yielding",
                            "spare slots are paused for pool " + other->text() + ", whose jobs have waited longer"};
  }
  return other.has_value();
}

int delayed_peak(Draft& draft, int ahead, const Stock& stock) {
  Memory& memory = draft.plan.memory;
  // What a new process finds warm is as good as recently wanted.
  const int peak = std::max(ahead, memory.peak.value_or(count_of(stock.slots)));
  memory.peak = draft.has_lasted(memory.below_peak_since, ahead < peak, draft.spec.reserve.shrink_delay) ? ahead : peak;
  if (memory.peak == ahead) memory.below_peak_since.reset();
  return *memory.peak;
}

/// Those with a pod on a node that is being drained for another pool.
int runners_in_the_way(const Draft& draft, const Crew& crew) {
  std::set<std::string_view> runners;
  for (const Clearing& clearing : draft.world.clearings) {
    if (!clearing.drain) continue;
    for (const auto& [book, tracked] : draft.world.occupancy->residents(clearing.node)) {
      const model::Pod& pod = tracked->pod;
      if (draft.pod(pod.key.name) != tracked || draft.obstructed_by(*tracked) == nullptr) continue;
      if (pod.role == model::Role::runner) runners.insert(pod.key.name);
      if (pod.role == model::Role::workflow) runners.insert(pod.runner);
    }
  }
  return static_cast<int>(std::ranges::count_if(
      crew.runners, [&](const Runner& runner) { return runner.has_room && runners.contains(runner.tracked->name()); }));
}

}  // namespace

Target set_target(Draft& draft, const Crew& crew, const Stock& stock) {
  Target target{.withheld = runners_in_the_way(draft, crew)};
  const int coming = count_of(crew.spent) + stock.vacancies - stock.settling;
  target.owed = std::max(0, crew.missing() - coming);

  const int queued = queued_jobs(draft, crew);
  // A dead job uses up a slot of the offer until GitHub gives it up, and that slot is then filled at once.
  const int usual = crew.dead + std::max({draft.limits.spare + queued, draft.state.demand.fallback,
                                          probe_window(draft, crew, stock)});
  const int headroom = draft.limits.ceiling - std::max(crew.desired, crew.size() + crew.launched);
  const int cap = std::max(0, std::min(headroom, draft.spec.reserve.max.value_or(headroom)));
  const bool yielding = is_yielding(draft);
  target.ahead = std::min(cap, usual + target.withheld - (yielding ? draft.limits.spare : 0));
  // Slots on other nodes are in nobody's way, so a yielding pool keeps those that it has.
  target.keep = target.owed + std::min(cap, delayed_peak(draft, std::min(cap, usual + target.withheld), stock));
  draft.plan.counts.queued = queued;
  return target;
}

}  // namespace berth::plan
