#pragma once

#include <optional>

#include "model/quota.hpp"
#include "plan/state.hpp"
#include "plan/waits.hpp"

namespace berth::plan {

/// What one quota has left for new placeholders.
struct QuotaRoom {
  std::string name;
  model::Resources left;
  /// The part of it that deleted pods have yet to give back.
  model::Resources leaving;
  /// A hook may need its headroom at any moment.
  bool is_awaited = false;
  /// Of the resources that hooks need, what more workers and their replacements may take however few jobs run.
  model::Resources beside_hooks;
};

/// What the API server will charge for this pod.
model::Resources quota_charge(const PoolState& pool, const NewPod& pod);
model::Resources quota_charge(const PoolState& pool, const model::Pod& pod);

/// The same for a worker of the current template. Nothing if that is not known.
model::Resources worker_charge(const PoolState& pool);

/// What a placeholder commits the quotas to: itself, and the pod that it stands for with its belongings. The hook
/// creates its pod while the placeholder still exists, and does not try again, so a workflow placeholder needs the room
/// twice.
model::Resources quota_commitment(const PoolState& pool, const model::SlotShape& shape, model::Role role, bool scout);

/// Nothing is counted in a namespace that has no quota.
QuotaUse quota_use(const Slot& slot, const PoolState& pool);
QuotaUse quota_use(const PoolState& pool);

/// The quota's room after other people's pods and what the pools are committed to. A hook does not try again, so what
/// it needs is also set aside for workers' replacements.
QuotaRoom quota_room(const model::Quota& quota, const QuotaUse& pools);

/// The part of a worker's charge that is set aside once more.
model::Resources replacement_charge(const std::vector<QuotaRoom>& quotas, const model::Resources& worker);

/// Takes the charge out of every quota, or changes nothing and says which one is short of what.
std::optional<QuotaShortage> charge_quotas(std::vector<QuotaRoom>& quotas, const model::Resources& charge);

/// Whether these pods, made while their predecessors are still charged, could leave too little for a hook's pod.
bool would_take_headroom(const std::vector<QuotaRoom>& quotas, const model::Resources& charge);

/// The safest order that the quotas allow for a swap to these pods. If they may exist beside their predecessors, they
/// count as leaving from now on.
Swap::Order guarded_order(std::vector<QuotaRoom>& quotas, const model::Resources& charge, bool has_predecessor);

}  // namespace berth::plan
