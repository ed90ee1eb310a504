#pragma once

#include "plan/room/ledger.hpp"
#include "plan/sharing/turf.hpp"

namespace berth::plan {

/// How many slots each pool should have on the nodes, and which room moves for that. In the order of the pools, and
/// unset for one that meets no pool which lacks room. `elapsed` is the time since the portions that they have now.
std::vector<std::optional<Portion>> share_nodes(std::span<const Contender> pools, const Turf& turf,
                                                const Ledger& ledger, Duration elapsed, Time now);

/// The slots that each would have if all had queues without end.
std::vector<int> fair_shares(std::span<const Contender> pools, const Turf& turf);

}  // namespace berth::plan
