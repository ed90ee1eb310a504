#include "forecast/charts.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "forecast/tables.hpp"

namespace berth::forecast {
namespace {

double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// The least and the greatest; zeros without any point.
std::pair<double, double> extent(const Chart& chart, double Point::* coordinate) {
  std::optional<std::pair<double, double>> range;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      const double value = point.*coordinate;
      range =
          range ? std::pair(std::min(range->first, value), std::max(range->second, value)) : std::pair(value, value);
    }
  }
  return range.value_or(std::pair(0.0, 0.0));
}

/// A line for each policy, Berth's on top.
std::vector<Series> lines(const Forecast& forecast,
                          const std::function<std::vector<Point>(const simulate::Replay&)>& points) {
  std::vector<Series> series;
  if (forecast.arc) series.push_back({std::string(arc_name), "arc", 0, points(*forecast.arc)});
  series.push_back({"Berth", "berth", 0, points(forecast.berth)});
  return series;
}

}  // namespace

Chart queue_chart(const Forecast& forecast) {
  Chart chart{"Queue time of completed jobs", number_scale("Percentile", 0, 100)};
  chart.series = lines(forecast, [](const simulate::Replay& replay) {
    std::vector<Point> points;
    points.reserve(replay.all.queue.percentiles.size());
    for (const Duration wait : replay.all.queue.percentiles)
      points.push_back({static_cast<double>(points.size()), in_seconds(wait)});
    return points;
  });
  const auto [low, high] = extent(chart, &Point::y);
  chart.y = wait_scale("Queue time", low, high);
  return chart;
}

Chart timeline_chart(const Forecast& forecast, std::string title, std::string unit, double simulate::Sample::* figure) {
  const Time end = std::max(forecast.berth.to, forecast.arc ? forecast.arc->to : Time());
  Chart chart{std::move(title), time_scale(forecast.berth.from, end)};
  chart.series = lines(forecast, [&](const simulate::Replay& replay) {
    std::vector<Point> points;
    points.reserve(replay.samples.size());
    for (const simulate::Sample& sample : replay.samples)
      points.push_back({in_seconds(sample.from.time_since_epoch()), sample.*figure});
    return points;
  });
  chart.y = number_scale(std::move(unit), 0, extent(chart, &Point::y).second);
  return chart;
}

Chart sweep_chart(const Forecast& forecast) {
  const Sweep& sweep = *forecast.sweep;
  const std::string unit = forecast.has_prices() ? "Cost" : "Node-hours";
  const auto point = [&](const simulate::Tally& tally, std::string_view name) {
    const std::int64_t lost = tally.total - tally.completed;
    return Point{in_seconds(tally.queue.p95), forecast.expense(tally),
                 formatted("{}\np95 {}, {} {:.2f}{}", name, wait_text(tally.queue.p95), lowercase(unit),
                           forecast.expense(tally), lost > 0 ? formatted(", {} lost", counted(lost, "job")) : "")};
  };
  const auto add = [&](Series& series, const Trial& trial) {
    if (trial.tally.completed > 0) series.points.push_back(point(trial.tally, settings_text(sweep, trial)));
  };
  Series losing{"loses jobs", "losing", 'x'};
  Series others{"others", "other", '.'};
  Series best{"best trade-offs", "best", 'o'};
  const bool arc_loses = forecast.arc && forecast.arc->all.completed < forecast.arc->all.total;
  Series arc{formatted("{}, as given{}", arc_name, arc_loses ? ", loses jobs" : ""), "arc", 'A'};
  Series given{sweep.trials.front().loses_jobs() ? "as given, loses jobs" : "as given", "berth", '@'};
  Series chosen{sweep.target ? "cheapest on target" : "best", "chosen", '*'};
  const std::vector<const Trial*> edge = frontier(sweep);
  for (const Trial* trial : edge) add(best, *trial);
  for (const Trial& trial : sweep.trials) {
    if (!std::ranges::contains(edge, &trial)) add(trial.loses_jobs() ? losing : others, trial);
  }
  if (forecast.arc && forecast.arc->all.completed > 0) arc.points.push_back(point(forecast.arc->all, arc_name));
  add(given, sweep.trials.front());
  if (const Trial* winner = best_of(sweep)) add(chosen, *winner);

  Chart chart{.title = unit + " against queue time",
              .series = {losing, others, {"", "best", 0, best.points}, best, arc, given, chosen}};
  const auto [cheapest, dearest] = extent(chart, &Point::y);
  chart.y = spread_scale(unit, cheapest, dearest);
  if (sweep.target) {
    const double x = in_seconds(*sweep.target);
    chart.series.insert(chart.series.begin(), {"target", "target", 0, {{x, chart.y.low}, {x, chart.y.high}}});
  }
  const auto [quickest, slowest] = extent(chart, &Point::x);
  chart.x = wait_scale("p95 queue time", quickest, slowest);
  return chart;
}

}  // namespace berth::forecast
