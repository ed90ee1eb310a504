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
  const bool needs_headroom = !is_runner_side(pod.role) &&
                              (!tracked.awaits_steering() || tracked.slot->parts.at(tracked.part).heir() == &tracked);
  return model::quota_charge(pod.requests, pod.limits).times(needs_headroom ? 2 : 1);
}

bool has_slack(const QuotaRoom& quota, const Resources& charge) {
  return std::ranges::none_of(charge.lacking_in(quota.left - quota.leaving),
                              [&](const std::string& name) { return quota.left.has(name); });
}

}  // namespace

Resources quota_commitment(const model::SlotShape& shape, Role role, bool scout) {
  Resources runner = model::quota_charge(shape.runner.requests, shape.runner.limits);
  const Resources workflow = model::quota_charge(shape.workflow.requests, shape.workflow.limits).times(2);
  if (scout) return runner + workflow.times(shape.workflow_pods);
  return role == Role::runner || role == Role::runner_placeholder ? runner : workflow;
}

QuotaUse quota_use(const Slot& slot, const Settings& settings) {
  QuotaUse use;
  for (const Tracked* tracked : slot.pods) {
    const model::Pod& pod = tracked->pod;
    if (pod.finished()) continue;
    const Resources charge = model::quota_charge(pod.requests, pod.limits);
    if (tracked->seen) use.charged += charge;
    if (tracked->leaving() && tracked->is_placeholder()) {
      use.leaving += charge;
    } else {
      use.committed += commitment_of(*tracked, settings);
    }
  }
  const model::SlotShape* shape = settings.shape_or_current(slot.shape);
  if (shape == nullptr) return use;
  const Tracked* runner = slot.runner();
  const bool is_in_use = runner != nullptr && runner->serving();
  for (std::size_t index = 0; index < slot.parts.size(); ++index) {
    const Part& part = slot.parts.at(index);
    // A job that has lost its room keeps the quota to reserve it again.
    const bool is_owed = is_in_use && std::cmp_less_equal(index, shape->workflow_pods) && part.tenant == nullptr &&
                         part.next == nullptr && !part.promise;
    if (is_owed || (part.promise && part.heir() == nullptr))
      use.committed += quota_commitment(*shape, index == Slot::for_runner ? Role::runner : Role::workflow, false);
  }
  if (!is_in_use) return use;
  const auto is_of_hooks = [](const Tracked* pod) { return !pod->is_placeholder() && pod->part != Slot::for_runner; };
  use.awaited = std::max(0, shape->workflow_pods - static_cast<int>(std::ranges::count_if(slot.pods, is_of_hooks)));
  return use;
}

QuotaUse quota_use(const PoolState& pool) {
  QuotaUse total = pool.steady_use;
  for (const Slot* slot : pool.active) {
    const QuotaUse use = quota_use(*slot, pool.settings);
    total.charged += use.charged;
    total.committed += use.committed;
    total.leaving += use.leaving;
    total.awaited += use.awaited;
  }
  return total;
}

QuotaRoom quota_room(const model::Quota& quota, const QuotaUse& pools) {
  QuotaRoom room{.name = quota.key.name, .leaving = pools.leaving, .is_awaited = pools.awaited > 0};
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

bool would_take_headroom(const std::vector<QuotaRoom>& quotas, const Resources& charge) {
  return std::ranges::any_of(quotas, [&](const QuotaRoom& it) { return it.is_awaited && !has_slack(it, charge); });
}

bool overlap_within(std::vector<QuotaRoom>& quotas, const Resources& charge) {
  if (!std::ranges::all_of(quotas, [&](const QuotaRoom& quota) { return has_slack(quota, charge); })) return false;
  for (QuotaRoom& quota : quotas) quota.leaving += charge;
  return true;
}

}  // namespace berth::plan
