#pragma once

#include <optional>

#include "base/time.hpp"

namespace berth::plan {

/// A count of slots that rises at once, and falls only after it has been too high for a while.
struct Peak {
  int slots = 0;
  std::optional<Time> too_high_since;
};

}  // namespace berth::plan
