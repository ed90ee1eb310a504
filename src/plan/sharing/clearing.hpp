#pragma once

#include "plan/room/ledger.hpp"
#include "plan/sharing/deal.hpp"
#include "plan/sharing/turf.hpp"

namespace berth::plan {

/// Finds the nodes on which pools get the slots that they were dealt and lack, with the least harm to the others. It
/// fills in the portions' yields, clearings and what follows from those. All three lists are in the order of the pools.
void choose_clearings(std::span<const Contender> pools, std::span<const Hand> hands, const Turf& turf,
                      const Ledger& ledger, Time now, std::span<Portion> portions);

}  // namespace berth::plan
