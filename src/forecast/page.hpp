#pragma once

#include "forecast/forecast.hpp"

namespace berth::forecast {

/// One HTML page that has no script and fetches nothing.
std::string to_page(const Forecast& forecast);

}  // namespace berth::forecast
