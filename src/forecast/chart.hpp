#pragma once

// Charts as data, and their drawing as SVG or as text.

#include <string>
#include <vector>

#include "base/time.hpp"

namespace berth::forecast {

struct Scale {
  struct Tick {
    double value = 0;
    std::string text;
  };

  std::string title;
  double low = 0;
  double high = 1;
  bool logarithmic = false;
  std::vector<Tick> ticks;

  /// From 0 at `low` to 1 at `high`.
  [[nodiscard]] double fraction(double value) const;
};

/// Each covers the range, and ends on round values.
Scale number_scale(std::string title, double low, double high);
/// As number_scale(), but logarithmic where a few large values would press the others together.
Scale spread_scale(std::string title, double low, double high);
/// In seconds, and logarithmic: waits of seconds and of hours have to show side by side.
Scale wait_scale(std::string title, double low, double high);
/// In seconds since 1970.
Scale time_scale(Time from, Time to);

struct Point {
  double x = 0;
  double y = 0;
  std::string tip;
};

struct Series {
  std::string name;
  /// A class of the page's style.
  std::string tone;
  /// How a terminal shows each point. A series without one is a line.
  char mark = 0;
  std::vector<Point> points;
};

struct Chart {
  std::string title;
  Scale x;
  Scale y;
  /// Later ones are drawn over earlier ones.
  std::vector<Series> series;
};

std::string escape_html(std::string_view text);

/// A figure with its caption and legend. The drawing scales; `width` sets how large its text is.
std::string to_html(const Chart& chart, int width, int height);
/// Only points are drawn.
std::string to_terminal(const Chart& chart);

}  // namespace berth::forecast
