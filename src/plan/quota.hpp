#pragma once

#include <optional>
#include <span>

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

/// The quota's room after other people's pods, the pools' pods, their vacancies and their workflow pods' headroom.
QuotaRoom quota_room(const model::Quota& quota, std::span<const PoolState* const> pools);

/// Takes the charge out of every quota, or changes nothing and says which one is short of what.
std::optional<std::string> charge_quotas(std::vector<QuotaRoom>& quotas, const model::Resources& charge);

}  // namespace berth::plan
