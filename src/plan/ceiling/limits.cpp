#include "plan/ceiling/limits.hpp"

#include <algorithm>
#include <limits>

#include "plan/ceiling/autoscale.hpp"

namespace berth::plan {

Limits limits_at(const PoolState& state, Time wall_time) {
  const Settings& settings = state.settings;
  const model::PoolSpec& spec = *settings.spec;
  if (settings.closed || spec.paused || spec.max_runners == 0) return {};
  Limits limits{.ceiling = ceiling_slots(state).value_or(std::numeric_limits<int>::max()),
                .spare = spec.reserve.spare,
                .min_runners = spec.min_runners,
                .floor = spec.reserve.floor};
  if (const model::Schedule* schedule = model::open_schedule(spec.reserve.schedules, wall_time)) {
    limits.spare = schedule->spare.value_or(limits.spare);
    limits.min_runners = schedule->min_runners.value_or(limits.min_runners);
  }
  limits.allowed = state.grant.cap ? std::min(limits.ceiling, state.grant.cap->slots) : limits.ceiling;
  // No cluster holds more, and below this no sum of limits overflows.
  constexpr int most = 1'000'000;
  limits.spare = std::min({limits.spare, spec.reserve.max.value_or(most), most});
  limits.min_runners = std::min(limits.min_runners, most);
  // With nothing on offer, GitHub would never tell the pool of a job.
  limits.floor = std::clamp(limits.floor, limits.spare == 0 ? 1 : 0, most);
  return limits;
}

Replicas replicas_of(const PoolState& state) {
  const int asked = state.settings.spec->workers->replicas;
  const bool is_measured = state.sized.basis == Ceiling::Basis::measured && !follows_memory_use(state);
  int bound = 0;
  int current = 0;
  for (const auto& [name, worker] : state.pods) {
    if (worker.pod.role != model::Role::worker || !worker.alive() || worker.pod.node.empty()) continue;
    ++bound;
    current += worker.pod.revision == state.settings.revision ? 1 : 0;
  }
  // A measured ceiling falls with every cordon, which is no reason to stop workers that are running. Nor is a share.
  const int own = std::min(asked, std::max(ceiling_slots(state).value_or(asked), is_measured ? bound : 0));
  const auto& [cap, portion] = state.grant;
  // A Pending worker outranks placeholders, and would take any room that a job leaves.
  const int share = portion && portion->offer_limit ? std::max(*portion->offer_limit, bound) : own;
  // An edit replaces the workers anyway, perhaps with larger ones.
  const int count = std::min({own, share, cap ? std::max(cap->slots, current) : own});
  return {count, count < own};
}

}  // namespace berth::plan
