#pragma once

#include "control/report/conditions.hpp"
#include "plan/fleet.hpp"

// What a pool's status says of its place among the others.
namespace berth::control {

struct Standing {
  /// Its slots if all pools had queues without end.
  std::optional<int> fair;
  std::vector<std::string> budgets;
  plan::RegistrationLimit registration_limit;
  /// The decisions' clock, at the status's wall time.
  Time now;
};

Standing standing_of(plan::Fleet& fleet, const model::Key& pool, Time now);

/// The room that it has beyond its fair share.
int borrowed_slots(const plan::PoolState& state, const Standing& standing);
/// As NAMESPACE/NAME.
std::vector<std::string> awaited_pools(const plan::PoolState& state);

/// `status.share`.
Json share_field(const plan::PoolState& state, const Standing& standing);
/// RoomGranted: false while the pool waits for other pools, or for a limit that it shares with them.
Condition room_granted(const plan::PoolState& state, const plan::Plan& plan, const Standing& standing, Time wall_time);

}  // namespace berth::control
