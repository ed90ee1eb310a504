#include <algorithm>

#include "plan/sharing/turf.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

/// Jobs that are known to wait and that the pool has not taken. Sources overlap, so the largest counts.
int queued_jobs(const Draft& draft) {
  const PoolState& state = draft.state;
  if (const auto& workers = draft.spec.workers) {
    // Those that its share holds back wait as placeholders, which a node autoscaler sees too.
    const bool is_held_back = state.grant.portion && state.grant.portion->is_contested;
    return is_held_back ? std::max(0, workers->replicas - draft.crew.jobs) : 0;
  }
  // A source counts a job as queued until it starts.
  const int reported = state.demand.queued - draft.crew.waiting;
  return std::max({reported, count_of(state.available), state.statistics ? state.statistics->available_jobs : 0});
}

/// A slot's size is that of its largest pods. Where they are placed apart, there can be two.
int pieces_in_slot(const model::SlotShape& shape) {
  return shape.layout == model::SlotShape::Layout::one_node ? 1 : std::max(1, shape.workflow_pods);
}

int placed_pieces(const SlotView& slot) {
  const auto is_placed = [](const PartView& part) { return part.grade < Grade::squatting; };
  if (slot.slot->is_scouting() || slot.parts.size() == 1) return is_placed(slot.parts.front()) ? 1 : 0;
  return count_of(slot.parts | std::views::reverse | std::views::take(pieces_in_slot(*slot.shape)), is_placed);
}

/// How many of the pool's jobs a node holds, going by the last that one of its pods was bound to.
void note_node_size(const Draft& draft, Probe& probe) {
  const Tracked* latest = nullptr;
  for (const Tracked& pod : draft.pods()) {
    const bool is_largest = is_runner_side(pod.pod.role) == (draft.shape->workflow_pods == 0);
    if (is_largest && pod.at.bound && (latest == nullptr || pod.at.bound > latest->at.bound)) latest = &pod;
  }
  const model::Node* node = latest != nullptr ? draft.node(latest->pod.node) : nullptr;
  if (node == nullptr) return;
  const auto others = draft.ledger.foreign_use().find(node->name);
  const model::Resources room =
      others == draft.ledger.foreign_use().end() ? node->allocatable : node->allocatable - others->second;
  const int each = pieces_in_slot(*draft.shape);
  const model::Resources piece = room_needed(*draft.shape, latest->pod.role);
  probe.node_slots = std::max(piece.times(each).copies_in(room, draft.spec.reserve.max_probe),
                              piece.copies_in(room, std::min(1, draft.spec.reserve.max_probe)));
}

/// Up to `most`.
int pieces_in_free_room(const Draft& draft, int most) {
  const model::Role role = draft.shape->workflow_pods > 0 ? model::Role::workflow : model::Role::runner;
  const model::Resources need = room_needed(*draft.shape, role);
  int pieces = 0;
  for (const model::Node* node : draft.open_nodes(role)) {
    if (pieces >= most) break;
    const int fitting = need.copies_in(draft.ledger.unsought_room(*node), most - pieces);
    if (fitting > 0 && draft.could_reserve_on(*node)) pieces += fitting;
  }
  return pieces;
}

int follow(Draft& draft, Peak& peak, int slots, Duration delay) {
  if (draft.has_lasted(peak.too_high_since, slots < peak.slots, delay) || slots > peak.slots) peak = {slots};
  return peak.slots;
}

/// Room that is there costs nothing to try, but each slot beyond it may buy a node.
int affordable_window(Draft& draft, Probe& probe) {
  const int jobs = draft.crew.jobs;
  const Claim& last = draft.state.memory.claim;
  note_node_size(draft, probe);
  if (last.shortage && last.held <= jobs && draft.state.polls.last_total() <= jobs) probe.full_at = jobs;
  const int bought = follow(draft, probe.reach, probe.most_slots(jobs), Probe::half_life) - jobs;
  if (bought >= probe.window) return probe.window;
  const int each = pieces_in_slot(*draft.shape);
  int pieces = draft.stock.secured * each;
  for (const SlotView& slot : draft.slots) pieces += slot.is<Pending>() ? placed_pieces(slot) : 0;
  if (last.shortage && draft.stock.secured + draft.stock.pending > std::max(bought, pieces / each))
    probe.free_room_doubted_until = draft.now + Probe::half_life;
  const bool may_fit_more = !last.shortage && draft.reached(probe.free_room_doubted_until);
  if (may_fit_more) pieces += pieces_in_free_room(draft, probe.window * each);
  return std::min(probe.window, std::max(bought, pieces / each));
}

int probe_window(Draft& draft) {
  Probe& probe = draft.plan.memory.probe;
  if (draft.state.has_source()) probe = {};
  const bool unused = draft.state.polls.last_total() > draft.crew.jobs;
  probe.is_sated |= draft.has_lasted(draft.plan.memory.offer_unused_since, unused && probe.window > 0, Probe::at_once);
  probe = probe.decayed(unused || probe.is_sated || draft.limits.ceiling == 0, draft.limits.spare, draft.now);
  if (probe.window == 0 || probe.is_sated) probe.reach = {};
  if (probe.window == 0) return 0;
  if (probe.unused_since) draft.reached(*probe.unused_since + Probe::half_life);
  if (probe.is_sated || draft.shape == nullptr) return std::min(probe.window, draft.stock.secured);
  return affordable_window(draft, probe);
}

int warm_slots(Draft& draft, int ahead) {
  std::optional<Peak>& warm = draft.plan.memory.warm;
  // What a new process finds warm is as good as recently wanted.
  if (!warm) warm = {draft.stock.secured};
  return follow(draft, *warm, ahead, draft.spec.reserve.shrink_delay);
}

void withhold(Draft& draft) {
  const auto& portion = draft.state.grant.portion;
  if (!portion) return;
  for (const Yield& yield : portion->yields) {
    const auto slot = draft.state.slots.find(yield.slot);
    draft.target.withheld +=
        slot != draft.state.slots.end() && slot->second.is_steady && draft.steady_jobs() > 0 ? 1 : 0;
  }
  for (const SlotView& slot : draft.slots) {
    if (!slot.has_room || !draft.yields(*slot.slot)) continue;
    draft.target.withheld += slot.is_holder() ? 1 : 0;
    draft.target.withheld_spent += slot.is<Spent>() ? 1 : 0;
  }
}

/// An idle runner would take a job whose hook the quota then refuses. Slots without a runner go first.
void limit_idle_runners(Draft& draft, std::int64_t excess) {
  const Stock& stock = draft.stock;
  std::optional<int>& most = draft.plan.memory.most_idle;
  most.reset();
  if (excess > 0 && draft.shape->workflow_pods > 0) {
    const int unused = stock.secured + stock.pending + stock.outgoing + stock.emptying + stock.vacant;
    const std::int64_t left = stock.holders - draft.crew.jobs - std::max<std::int64_t>(0, excess - unused);
    most = static_cast<int>(std::max<std::int64_t>(0, left));
  }
  if (most != draft.state.memory.most_idle) draft.reached(draft.now + turn_review);
}

/// How many of the `wanted` slots beyond the jobs' own the quotas still allow. Others may have overdrawn them.
int slots_within_quota(Draft& draft, int wanted) {
  std::int64_t excess = 0;
  QuotaShortage worst;
  for (const QuotaRoom& quota : draft.world.quotas) {
    if (!quota.left.has_debt() || draft.shape == nullptr) continue;
    const model::Resources slot = quota_commitment(draft.state, *draft.shape, model::Role::runner, true);
    for (const auto& [name, left] : quota.left.entries()) {
      const std::int64_t slots = left < 0 && slot[name] > 0 ? ((-left - 1) / slot[name]) + 1 : 0;
      if (slots > excess) worst = {quota.name, std::string(model::unscoped(name)), 0, slot[name]};
      excess = std::max(excess, slots);
    }
  }
  const bool is_overdrawn = draft.has_lasted(draft.plan.memory.overdrawn_since, excess > 0, overdraft_patience);
  limit_idle_runners(draft, is_overdrawn ? excess : 0);
  if (!is_overdrawn) return wanted;
  const std::int64_t slots = draft.stock.secured + draft.stock.pending - draft.target.owed;
  const bool holds_runners_back =
      draft.plan.memory.most_idle.value_or(draft.limits.min_runners) < draft.limits.min_runners;
  if ((slots - excess < wanted && wanted > 0) || holds_runners_back) draft.quota_shortage = std::move(worst);
  return static_cast<int>(std::clamp<std::int64_t>(slots - excess, 0, wanted));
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
  const int last_known = draft.state.statistics ? 0 : draft.state.memory.jobs;
  return std::max({taken, last_known, draft.state.polls.exposure(draft.now) + crew.strays});
}

int settling_slots(const Draft& draft) {
  const Stock& stock = draft.stock;
  const int for_jobs = std::max(0, draft.crew.jobs_without_runner() - stock.usable());
  return std::clamp(stock.vacant - for_jobs, 0, stock.unreported);
}

void set_target(Draft& draft) {
  const Crew& crew = draft.crew;
  Target& target = draft.target;
  withhold(draft);
  const int coming = draft.stock.emptying + draft.stock.vacant - settling_slots(draft);
  target.owed = std::max(0, crew.missing() - coming);

  const Limits& limits = draft.limits;
  const int queued = queued_jobs(draft);
  const int guessed = probe_window(draft);
  // A dead job uses up a slot of the offer until GitHub gives it up, and that slot is then filled at once.
  const int usual =
      crew.dead + target.withheld + std::max({limits.spare + queued, draft.state.demand.fallback, guessed});
  const int members = crew.members();
  const int own_most = std::max(0, std::min(limits.ceiling - members, draft.spec.reserve.max.value_or(limits.ceiling)));
  const int warm = std::min(own_most, warm_slots(draft, std::min(own_most, usual)));
  // Spare slots must not use up the quota that workers are waiting for.
  const bool yields_to_workers = draft.quota_shortage && draft.quota_shortage->is_for_worker;
  const int most = slots_within_quota(draft, yields_to_workers ? 0 : std::clamp(limits.allowed - members, 0, warm));
  target.ahead = std::min(most, usual);
  target.keep = target.owed + most;
  draft.plan.counts.queued = queued;

  const Probe& probe = draft.plan.memory.probe;
  const int queue = std::max(queued, probe.is_sated ? 0 : probe.window);
  int work = draft.spec.workers ? std::min(limits.ceiling, draft.spec.workers->replicas) : crew.jobs - crew.lost;
  if (target.has_most_workers) work = draft.plan.memory.replicas.value_or(0);
  const auto with_work = [&](int more) { return work + std::clamp(limits.ceiling - work, 0, more); };
  target.has_queue = queue > 0;
  target.want = with_work(draft.spec.workers ? 0 : queue);
  // Idle runners that a cap holds back count too, or the cap would change the wish that it is made from.
  const int spares = std::clamp(limits.ceiling - crew.jobs - limits.min_runners, 0, warm);
  target.wish = with_work(draft.spec.workers ? limits.spare : spares + limits.min_runners + limits.floor);
}

}  // namespace berth::plan
