#include <algorithm>

#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

/// Jobs that are known to wait and that the pool has not taken. Sources overlap, so the largest counts.
int queued_jobs(const Draft& draft) {
  const PoolState& state = draft.state;
  // A source counts a job as queued until it starts.
  const int reported = state.demand.queued - draft.crew.waiting;
  return std::max({reported, count_of(state.available), state.statistics ? state.statistics->available_jobs : 0});
}

int probe_window(Draft& draft) {
  Probe& probe = draft.plan.memory.probe;
  if (draft.spec.demand.has_source()) probe = {};
  const bool unused =
      draft.state.polls.last_total() > draft.crew.jobs && (draft.stock.secured > 0 || draft.limits.floor > 0);
  probe = probe.decayed(unused || draft.limits.ceiling == 0, draft.limits.spare, draft.now);
  if (unused && probe.window > 0) draft.reached(probe.unused_since + Probe::half_life);
  // While an offer goes begging there is no queue, so the probe keeps its warm slots and asks for no node.
  const bool is_sated =
      draft.has_lasted(draft.plan.memory.offer_unused_since, unused && probe.window > 0, Probe::at_once);
  return is_sated ? std::min(probe.window, draft.stock.secured) : probe.window;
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

int delayed_peak(Draft& draft, int ahead) {
  Memory& memory = draft.plan.memory;
  // What a new process finds warm is as good as recently wanted.
  const int peak = std::max(ahead, memory.peak.value_or(draft.stock.secured));
  memory.peak = draft.has_lasted(memory.below_peak_since, ahead < peak, draft.spec.reserve.shrink_delay) ? ahead : peak;
  if (memory.peak == ahead) memory.below_peak_since.reset();
  return *memory.peak;
}

/// Whether it has room on a node that is being drained for another pool, of a kind that this lacks.
bool is_in_the_way(const Draft& draft, const SlotView& slot) {
  return std::ranges::any_of(draft.world.clearings, [&](const Clearing& clearing) {
    const auto obstructs = [&](const Part& part) {
      const auto uses = [&](const std::string& name) { return name == "pods" || part.requests()[name] > 0; };
      return part.node() == clearing.node && std::ranges::any_of(clearing.lacking, uses);
    };
    return clearing.drain && clearing.pool != draft.state.key && std::ranges::any_of(slot.slot->parts, obstructs);
  });
}

void withhold(Draft& draft) {
  if (draft.world.clearings.empty()) return;
  for (const SlotView& slot : draft.slots) {
    if (!slot.has_room || !is_in_the_way(draft, slot)) continue;
    const auto* swapping = std::get_if<Swapping>(&slot.state);
    const bool is_holder = slot.is<Starting>() || slot.is<Busy>() || (swapping != nullptr && swapping->is_for_runner);
    draft.target.withheld += is_holder ? 1 : 0;
    draft.target.withheld_spent += slot.is<Spent>() ? 1 : 0;
  }
}

/// The slots beyond the jobs' own that the quotas still allow, if they have fallen below what the pool counts on.
std::optional<int> slots_within_quota(Draft& draft) {
  std::int64_t excess = 0;
  for (const QuotaRoom& quota : draft.world.quotas) {
    if (!quota.left.has_debt() || draft.shape == nullptr) continue;
    const model::Resources slot = quota_commitment(draft.state, *draft.shape, model::Role::runner, true);
    for (const auto& [name, left] : quota.left.entries()) {
      if (left < 0 && slot[name] > 0) excess = std::max(excess, ((-left - 1) / slot[name]) + 1);
    }
  }
  if (!draft.has_lasted(draft.plan.memory.overdrawn_since, excess > 0, overdraft_patience)) return std::nullopt;
  const std::int64_t slots = draft.stock.secured + draft.stock.pending - draft.target.owed;
  return static_cast<int>(std::max<std::int64_t>(0, slots - excess));
}

}  // namespace

int uncounted_jobs(const Draft& draft) {
  const auto& statistics = draft.state.statistics;
  return draft.state.acquisition.uncounted_jobs(statistics ? statistics->assigned_jobs : 0, draft.now);
}

int discounted_jobs(const PoolState& state) {
  if (!state.statistics || !state.heard) return 0;
  return std::max(0, state.heard->assigned_jobs - state.statistics->assigned_jobs);
}

int committed_room(const Draft& draft) {
  const Crew& crew = draft.crew;
  const int taken = crew.jobs - crew.lost + crew.presumed_ended + uncounted_jobs(draft) + discounted_jobs(draft.state) +
                    draft.state.unconfirmed_jobs;
  // Jobs outlast the session in which they were taken.
  const int last_known = draft.state.statistics || draft.state.settings.closed ? 0 : draft.state.memory.jobs;
  return std::max({taken, last_known, draft.state.polls.exposure(draft.now) + crew.strays});
}

int settling_slots(const Draft& draft) {
  const Stock& stock = draft.stock;
  const int for_jobs = std::max(0, draft.crew.jobs_without_runner() - stock.secured - stock.outgoing);
  return std::clamp(stock.vacant - for_jobs, 0, stock.unreported);
}

void set_target(Draft& draft) {
  const Crew& crew = draft.crew;
  Target& target = draft.target;
  withhold(draft);
  const int coming = draft.stock.emptying + draft.stock.vacant - settling_slots(draft);
  target.owed = std::max(0, crew.missing() - coming);

  const int queued = queued_jobs(draft);
  // A dead job uses up a slot of the offer until GitHub gives it up, and that slot is then filled at once.
  const int usual =
      crew.dead + std::max({draft.limits.spare + queued, draft.state.demand.fallback, probe_window(draft)});
  const int headroom = draft.limits.ceiling - std::max(crew.desired, crew.size() + crew.launched);
  const int cap = std::max(
      0, std::min({headroom, draft.spec.reserve.max.value_or(headroom), slots_within_quota(draft).value_or(headroom)}));
  const bool yielding = is_yielding(draft);
  target.ahead = std::min(cap, usual + target.withheld - (yielding ? draft.limits.spare : 0));
  // Slots on other nodes are in nobody's way, so a yielding pool keeps those that it has.
  target.keep = target.owed + std::min(cap, delayed_peak(draft, std::min(cap, usual + target.withheld)));
  draft.plan.counts.queued = queued;
}

}  // namespace berth::plan
