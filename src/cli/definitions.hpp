#pragma once

#include <vector>

#include "base/json.hpp"

namespace berth::cli {

/// The CRDs and priority classes under deploy/, which the program carries with it.
const std::vector<Json>& definitions();

}  // namespace berth::cli
