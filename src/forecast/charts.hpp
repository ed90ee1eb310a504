#pragma once

#include "forecast/chart.hpp"
#include "forecast/forecast.hpp"

// A forecast's charts.
namespace berth::forecast {

/// Queue time by percentile.
Chart queue_chart(const Forecast& forecast);

/// One of the samples' figures over time.
Chart timeline_chart(const Forecast& forecast, std::string title, std::string unit, double simulate::Sample::* figure);

/// Cost against queue time. Needs a sweep.
Chart sweep_chart(const Forecast& forecast);

}  // namespace berth::forecast
