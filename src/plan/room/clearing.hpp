#pragma once

#include <span>

#include "plan/decide.hpp"

namespace berth::plan {

/// The node on which a hungry pool gets room with the least harm to others: one that is free once unclaimed slots go,
/// else the one with the fewest jobs in the way. None if no node could ever hold its pod. A pool that still starts jobs
/// gets only idle room, and leaves each other pool one slot, without which that might never hear of a job.
std::optional<Clearing> choose_clearing(const PoolState& hungry, std::span<const PoolState* const> pools,
                                        const Surroundings& world, const std::set<Name>& taken_nodes,
                                        const Name& current_node, Time now);

}  // namespace berth::plan
