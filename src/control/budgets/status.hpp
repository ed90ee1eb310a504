#pragma once

#include "control/report/sharing.hpp"

namespace berth::control {

/// The whole status, as a merge patch would set it.
Json make_budget_status(const model::DecodedBudget& budget, std::int64_t generation, const plan::Fleet& fleet,
                        JsonView previous, Time wall_time);

}  // namespace berth::control
