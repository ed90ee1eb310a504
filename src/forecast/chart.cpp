#include "forecast/chart.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace berth::forecast {
namespace {

/// Where the data goes in an SVG.
struct Frame {
  const Chart* chart;
  double left, right, top, bottom;

  [[nodiscard]] double x(double value) const { return left + (chart->x.fraction(value) * (right - left)); }
  [[nodiscard]] double y(double value) const { return bottom - (chart->y.fraction(value) * (bottom - top)); }
};

std::string axes(const Frame& frame) {
  const auto label = [](std::string_view anchor, double x, double y, std::string_view text) {
    return formatted(R"(<text text-anchor="{}" x="{:.1f}" y="{:.1f}">{}</text>)", anchor, x, y, escape_html(text));
  };
  std::string grid;
  std::string labels;
  for (const Scale::Tick& tick : frame.chart->y.ticks) {
    grid += formatted("M{} {:.1f}H{}", frame.left, frame.y(tick.value), frame.right);
    labels += label("end", frame.left - 8, frame.y(tick.value) + 4, tick.text);
  }
  for (const Scale::Tick& tick : frame.chart->x.ticks) {
    grid += formatted("M{:.1f} {}v5", frame.x(tick.value), frame.bottom);
    labels += label("middle", frame.x(tick.value), frame.bottom + 18, tick.text);
  }
  return formatted(R"(<path class="grid" d="{}"/>{}{}{})", grid, labels,
                   label("middle", (frame.left + frame.right) / 2, frame.bottom + 36, frame.chart->x.title),
                   label("start", 0, 12, frame.chart->y.title));
}

std::string drawing(const Series& series, const Frame& frame) {
  std::string parts;
  for (const Point& point : series.points) {
    parts += series.mark == 0 ? formatted("{:.1f},{:.1f} ", frame.x(point.x), frame.y(point.y))
                              : formatted(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4"><title>{}</title></circle>)",
                                          frame.x(point.x), frame.y(point.y), escape_html(point.tip));
  }
  return series.mark == 0 ? formatted(R"(<polyline class="{}" points="{}"/>)", series.tone, parts)
                          : formatted(R"(<g class="{}">{}</g>)", series.tone, parts);
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    switch (letter) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '"':
        escaped += "&quot;";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string to_html(const Chart& chart, int width, int height) {
  const Frame frame{&chart, 56, width - 20.0, 28, height - 42.0};
  std::string legend;
  std::string body = axes(frame);
  for (const Series& series : chart.series) {
    if (series.points.empty()) continue;
    body += drawing(series, frame);
    if (!series.name.empty()) legend += formatted(R"(<li class="{}">{}</li>)", series.tone, escape_html(series.name));
  }
  return formatted(R"(<figure><figcaption><h3>{0}</h3><ul>{1}</ul></figcaption>)"
                   R"(<svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">{4}</svg></figure>)"
                   "\n",
                   escape_html(chart.title), legend, width, height, body);
}

std::string to_terminal(const Chart& chart) {
  constexpr std::size_t width = 67;
  constexpr std::size_t margin = 9;
  // A whole number of rows between ticks.
  const std::size_t gaps = std::clamp<std::size_t>(chart.y.ticks.size(), 2, 16) - 1;
  const std::size_t height = (gaps * (15 / gaps)) + 1;
  const auto column = [&](double x) {
    return static_cast<std::size_t>(std::lround(chart.x.fraction(x) * (width - 1)));
  };
  const auto row = [&](double y) {
    return static_cast<std::size_t>(std::lround((1 - chart.y.fraction(y)) * static_cast<double>(height - 1)));
  };

  std::vector<std::string> rows(height, std::string(width, ' '));
  std::vector<std::string> legend;
  for (const Series& series : chart.series) {
    if (series.mark == 0 || series.points.empty()) continue;
    legend.push_back(formatted("{} {}", series.mark, series.name));
    for (const Point& point : series.points) rows[row(point.y)][column(point.x)] = series.mark;
  }
  std::vector<std::string> labels(height);
  for (const Scale::Tick& tick : chart.y.ticks) labels[row(tick.value)] = tick.text;
  std::string rule(width, '-');
  std::string below;
  for (const Scale::Tick& tick : chart.x.ticks) {
    rule[column(tick.value)] = '+';
    const std::size_t start = margin + 2 + column(tick.value) - (tick.text.size() / 2);
    if (start > below.size()) below += std::string(start - below.size(), ' ') + tick.text;
  }

  std::string text = chart.y.title + "\n";
  for (std::size_t index = 0; index < height; ++index)
    text +=
        formatted("{:>{}} |{}\n", labels[index], margin, rows[index].substr(0, rows[index].find_last_not_of(' ') + 1));
  return formatted("{}{:{}}{}\n{}\n{:>{}}\n{}\n", text, "", margin + 2, rule, below, chart.x.title, margin + 2 + width,
                   join(legend, "   "));
}

}  // namespace berth::forecast
