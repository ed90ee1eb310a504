#include "plan/room/quota.hpp"

#include <algorithm>

namespace berth::plan {
namespace {

using model::Resources;
using model::Role;

using Traits = std::initializer_list<model::QuotaTraits>;

/// `charge`, and the same under each quota with scopes that counts a pod with any of these traits.
Resources with_scopes(const PoolState& pool, const Resources& charge, Traits traits) {
  Resources all = charge;
  for (const model::Quota& quota : pool.quotas) {
    const auto is_counted = [&](const model::QuotaTraits& each) { return quota.covers(each); };
    if (!quota.scopes.empty() && std::ranges::any_of(traits, is_counted)) all += quota.own(charge);
  }
  return all;
}

model::QuotaTraits traits_of(const PoolState& pool, const model::SlotShape& shape, Role role, model::Purpose purpose) {
  model::QuotaTraits traits = side_of(shape, role).traits;
  if (!is_placeholder(role)) return traits;
  const model::ReserveSpec& reserve = pool.settings.spec->reserve;
  traits.has_deadline = reserve.pending_timeout > 0s;
  if (purpose != model::Purpose::claim)
    traits.priority_class = is_runner_side(role) ? reserve.priority_class : reserve.workflow_priority_class;
  return traits;
}

/// `Pod` is a model::Pod or a NewPod.
template <class Pod>
model::QuotaTraits traits_of(const PoolState& pool, const model::SlotShape& shape, const Pod& pod) {
  model::QuotaTraits traits = traits_of(pool, shape, pod.role, pod.purpose);
  if (pod.has_default_class) traits.priority_class = model::placeholder_class;
  return traits;
}

Resources commitment_for(const PoolState& pool, const model::SlotShape& shape, Role placeholder) {
  const model::PodShape& side = side_of(shape, placeholder);
  const Resources charge =
      with_scopes(pool, model::quota_charge(side.requests, side.limits),
                  {side.traits, traits_of(pool, shape, placeholder, model::Purpose::reserve),
                   traits_of(pool, shape, placeholder,
                             is_runner_side(placeholder) ? model::Purpose::reserve : model::Purpose::claim)});
  return charge.times(is_runner_side(placeholder) ? 1 : 2) + side.belongings;
}

void count(QuotaUse& use, const Tracked& tracked, const PoolState& pool) {
  const model::Pod& pod = tracked.pod;
  const model::SlotShape* shape = pool.settings.shape_or_current(pod.shape);
  const Resources charge = quota_charge(pool, pod);
  if (tracked.seen) use.charged += charge;
  if (tracked.leaving() && tracked.is_placeholder()) {
    use.leaving += charge;
    return;
  }
  // A workflow pod keeps its placeholder's headroom, for its step pods.
  const bool needs_headroom = !is_runner_side(pod.role) && !pod.scout &&
                              (!tracked.awaits_steering() || tracked.slot->parts.at(tracked.part).heir() == &tracked);
  Resources committed = charge.times(needs_headroom ? 2 : 1);
  if (shape != nullptr && tracked.is_placeholder()) {
    committed.raise_to(quota_commitment(pool, *shape, pod.role, pod.scout));
  } else if (shape != nullptr) {
    const Resources& belongings = side_of(*shape, pod.role).belongings;
    committed += belongings;
    // They are made after the pod.
    if (!pod.node.empty()) use.charged += tracked.registered() ? belongings : belongings.without("secrets");
  }
  use.committed += committed;
}

/// A new process knows a pool's pods before its template.
Resources hook_slot(const PoolState& pool) {
  Resources slot;
  for (const auto& [id, shape] : pool.settings.shapes) {
    if (shape.workflow_pods > 0) slot.raise_to(quota_commitment(pool, shape, Role::runner, true));
  }
  if (!pool.settings.shapes.empty()) return slot;
  for (const auto& [name, tracked] : pool.pods) {
    if (!is_runner_side(tracked.pod.role)) slot.raise_to(quota_charge(pool, tracked.pod));
  }
  return slot;
}

/// The Deployment may make the missing ones at any moment, and a replacement for each that it has.
void count_workers(QuotaUse& use, const PoolState& pool) {
  int missing = pool.memory.replicas.value_or(0);
  Resources ending;
  for (const auto& [name, worker] : pool.pods) {
    if (worker.pod.role != Role::worker || worker.pod.finished()) continue;
    (worker.alive() ? use.workers : ending) += quota_charge(pool, worker.pod);
    missing -= worker.alive() ? 1 : 0;
  }
  const Resources coming = worker_charge(pool).times(std::max(missing, 0));
  use.committed += coming;
  use.workers += coming;
  for (const auto& [name, amount] : use.workers.entries())
    use.replacements.set(name, std::max<model::Milli>(0, amount - ending[name]));
  use.workers += ending;
}

bool has_slack(const QuotaRoom& quota, const Resources& charge) {
  return std::ranges::none_of(charge.lacking_in(quota.left - quota.leaving),
                              [&](const std::string& name) { return quota.left.has(name); });
}

}  // namespace

Resources quota_charge(const PoolState& pool, const NewPod& pod) {
  if (pool.quotas.empty()) return {};
  const model::SlotShape& shape = pool.settings.shapes.at(pod.shape);
  const model::PodShape& side = side_of(shape, pod.role);
  return with_scopes(pool, model::quota_charge(side.requests, side.limits), {traits_of(pool, shape, pod)});
}

Resources quota_charge(const PoolState& pool, const model::Pod& pod) {
  const model::SlotShape* shape = pool.settings.shape_or_current(pod.shape);
  const Resources charge = model::quota_charge(pod.requests, pod.limits);
  return shape != nullptr ? with_scopes(pool, charge, {traits_of(pool, *shape, pod)}) : charge;
}

Resources worker_charge(const PoolState& pool) {
  if (!pool.settings.shapes.contains(pool.settings.shape)) return {};
  return quota_charge(pool, NewPod{.role = Role::worker, .shape = pool.settings.shape});
}

Resources quota_commitment(const PoolState& pool, const model::SlotShape& shape, Role role, bool scout) {
  if (pool.quotas.empty()) return {};
  if (!scout)
    return commitment_for(pool, shape, is_runner_side(role) ? Role::runner_placeholder : Role::workflow_placeholder);
  return commitment_for(pool, shape, Role::runner_placeholder) +
         commitment_for(pool, shape, Role::workflow_placeholder).times(shape.workflow_pods);
}

QuotaUse quota_use(const Slot& slot, const PoolState& pool) {
  QuotaUse use;
  if (pool.quotas.empty()) return use;
  for (const Tracked* tracked : slot.pods) {
    if (!tracked->pod.finished()) count(use, *tracked, pool);
  }
  const model::SlotShape* shape = pool.settings.shape_or_current(slot.shape);
  if (shape == nullptr) return use;
  const Tracked* runner = slot.runner();
  const bool is_in_use = runner != nullptr && runner->serving();
  for (std::size_t index = 0; index < slot.parts.size(); ++index) {
    const Part& part = slot.parts.at(index);
    // A job that has lost its room keeps the quota to reserve it again.
    const bool is_owed = is_in_use && std::cmp_less_equal(index, shape->workflow_pods) && part.tenant == nullptr &&
                         part.next == nullptr && !part.promise;
    if (is_owed || (part.promise && part.heir() == nullptr))
      use.committed += quota_commitment(pool, *shape, index == Slot::for_runner ? Role::runner : Role::workflow, false);
  }
  if (!is_in_use) return use;
  const auto is_of_hooks = [](const Tracked* pod) { return !pod->is_placeholder() && pod->part != Slot::for_runner; };
  use.awaited = std::max(0, shape->workflow_pods - count_of(slot.pods, is_of_hooks));
  return use;
}

QuotaUse quota_use(const PoolState& pool) {
  QuotaUse total = pool.steady_use;
  for (const auto& [due, charge] : pool.refunds) total.leaving += charge;
  for (const Slot* slot : pool.active) {
    const QuotaUse use = quota_use(*slot, pool);
    total.charged += use.charged;
    total.committed += use.committed;
    total.leaving += use.leaving;
    total.awaited += use.awaited;
  }
  if (pool.quotas.empty()) return total;
  total.hook_slots = hook_slot(pool);
  if (!pool.settings.spec || pool.settings.spec->workers) count_workers(total, pool);
  return total;
}

QuotaRoom quota_room(const model::Quota& quota, const QuotaUse& pools) {
  QuotaRoom room{.name = quota.key.name, .leaving = pools.leaving, .is_awaited = pools.awaited > 0};
  for (const auto& [name, hard] : quota.hard.entries()) {
    const model::Milli others = std::max<model::Milli>(0, quota.used[name] - pools.charged[name]);
    model::Milli set_aside = 0;
    if (pools.hook_slots[name] > 0) {
      // Workers that were there first may be too many, and must not shut the runners out.
      const model::Milli most = hard - others - pools.workers[name] - std::min(pools.hook_slots[name], hard / 2);
      set_aside = std::clamp<model::Milli>(most, 0, pools.replacements[name]);
      room.beside_hooks.set(name, most - pools.replacements[name]);
    }
    room.left.set(name, hard - others - pools.committed[name] - set_aside);
  }
  return room;
}

Resources replacement_charge(const std::vector<QuotaRoom>& quotas, const Resources& worker) {
  Resources charge;
  for (const QuotaRoom& quota : quotas) {
    for (const auto& [name, left] : quota.beside_hooks.entries()) charge.set(name, worker[name]);
  }
  return charge;
}

std::optional<QuotaShortage> charge_quotas(std::vector<QuotaRoom>& quotas, const Resources& charge) {
  for (const QuotaRoom& quota : quotas) {
    for (const std::string& name : charge.lacking_in(quota.left)) {
      if (!quota.left.has(name)) continue;
      return QuotaShortage{quota.name, std::string(model::unscoped(name)), std::max<model::Milli>(0, quota.left[name]),
                           charge[name]};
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

Swap::Order guarded_order(std::vector<QuotaRoom>& quotas, const Resources& charge, bool has_predecessor) {
  using enum Swap::Order;
  if (would_take_headroom(quotas, charge)) return guarded_slow;
  if (!std::ranges::all_of(quotas, [&](const QuotaRoom& quota) { return has_slack(quota, charge); }))
    return has_predecessor ? guarded_late : guarded;
  for (QuotaRoom& quota : quotas) quota.leaving += charge;
  return guarded;
}

}  // namespace berth::plan
