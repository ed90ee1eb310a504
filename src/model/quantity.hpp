#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace berth::model {

/// Thousandths of a resource's unit, so that all arithmetic is exact. It holds up to 8 PiB.
using Milli = std::int64_t;
inline constexpr Milli one_unit = 1000;

/// A Kubernetes quantity that is not negative: "500m", "2", "1.5Gi", "1e3". Finer parts round up.
Result<Milli> parse_quantity(std::string_view text);

std::string format_quantity(Milli amount);

}  // namespace berth::model
