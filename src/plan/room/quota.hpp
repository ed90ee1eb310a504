#pragma once

#include <optional>

#include "model/quota.hpp"
#include "plan/state.hpp"

namespace berth::plan {

/// What one quota has left for new placeholders.
struct QuotaRoom {
  std::string name;
  model::Resources left;
};

/// What a placeholder commits a quota to. The hook creates its pod while the placeholder still exists, and does not
/// try again, so a workflow placeholder needs the room twice.
model::Resources quota_commitment(const model::SlotShape& shape, model::Role role, bool scout);

/// What pools take of a quota.
struct QuotaUse {
  /// For the pods that the API server has counted.
  model::Resources charged;
  /// For their pods, their vacancies and their workflow pods' headroom.
  model::Resources committed;
};

QuotaUse quota_use(const PoolState& pool);

/// The quota's room after other people's pods and what the pools are committed to.
QuotaRoom quota_room(const model::Quota& quota, const QuotaUse& pools);

/// Takes the charge out of every quota, or changes nothing and says which one is short of what.
std::optional<std::string> charge_quotas(std::vector<QuotaRoom>& quotas, const model::Resources& charge);

}  // namespace berth::plan
