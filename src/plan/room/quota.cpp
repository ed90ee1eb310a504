#include "plan/room/quota.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::plan {
namespace {

using model::Resources;
using model::Role;

Resources commitment_of(const Tracked& tracked, const Settings& settings) {
  const model::Pod& pod = tracked.pod;
  const model::SlotShape* shape = settings.shape_or_current(pod.shape);
  if (pod.scout && shape != nullptr) return quota_commitment(*shape, pod.role, true);
  // A workflow pod keeps its placeholder's headroom, for its step pods.
  const bool needs_headroom = !is_runner_side(pod.role) && !tracked.awaits_steering();
  return model::quota_charge(pod.requests, pod.limits).times(needs_headroom ? 2 : 1);
}

Resources charge_of(const PodSums& sums) {
  Resources charge = model::quota_charge(sums.requests, sums.limits);
  charge.set("pods", sums.pods * model::one_unit);
  return charge;
}

}  // namespace

Resources quota_commitment(const model::SlotShape& shape, Role role, bool scout) {
  Resources runner = model::quota_charge(shape.runner.requests, shape.runner.limits);
  const Resources workflow = model::quota_charge(shape.workflow.requests, shape.workflow.limits).times(2);
  if (scout) return runner + workflow.times(shape.workflow_pods);
  return role == Role::runner || role == Role::runner_placeholder ? runner : workflow;
}

QuotaUse quota_use(const PoolState& pool) {
  const Resources workflows = charge_of(pool.steady_workflows);
  const Resources steady = charge_of(pool.steady_runners) + workflows;
  QuotaUse use{.charged = steady, .committed = steady + workflows};
  for (const Tracked* tracked : pool.active) {
    const model::Pod& pod = tracked->pod;
    if (pod.finished()) continue;
    if (tracked->seen) use.charged += model::quota_charge(pod.requests, pod.limits);
    if (!tracked->leaving || !is_placeholder(pod.role)) use.committed += commitment_of(*tracked, pool.settings);
  }
  for (const auto& [runner, vacancy] : pool.vacancies) {
    const model::SlotShape* shape = pool.settings.shape_or_current(vacancy.shape);
    if (shape == nullptr) continue;
    for (const Vacancy::Part& part : vacancy.parts) use.committed += quota_commitment(*shape, part.role, false);
  }
  return use;
}

QuotaRoom quota_room(const model::Quota& quota, const QuotaUse& pools) {
  QuotaRoom room{.name = quota.key.name};
  for (const auto& [name, hard] : quota.hard.entries()) {
    const model::Milli others = std::max<model::Milli>(0, quota.used[name] - pools.charged[name]);
    room.left.set(name, hard - others - pools.committed[name]);
  }
  return room;
}

std::optional<std::string> charge_quotas(std::vector<QuotaRoom>& quotas, const Resources& charge) {
  for (const QuotaRoom& quota : quotas) {
    for (const std::string& name : charge.lacking_in(quota.left)) {
      if (!quota.left.has(name)) continue;
      return formatted("ResourceQuota {} has {} of {} left, and the next placeholder needs {}", quota.name,
                       model::format_quantity(std::max<model::Milli>(0, quota.left[name])), name,
                       model::format_quantity(charge[name]));
    }
  }
  for (QuotaRoom& quota : quotas) {
    for (const auto& [name, amount] : charge.entries()) {
      if (quota.left.has(name)) quota.left.set(name, quota.left[name] - amount);
    }
  }
  return std::nullopt;
}

}  // namespace berth::plan
