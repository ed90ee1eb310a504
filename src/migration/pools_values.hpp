#pragma once

#include "base/json.hpp"

namespace berth::migration {

/// Values with which the chart berth-pools makes these objects. What all the pools share is said once.
Json pools_values(const JsonArray& objects);

}  // namespace berth::migration
