#pragma once

#include "history/query.hpp"
#include "history/reports/prices.hpp"

// Usage, summed and priced.
namespace berth::history {

std::vector<std::string> dimensions();

struct Bill {
  struct Line {
    /// One for each of `by`; empty where it is not known, or does not apply.
    std::vector<std::string> names;
    bool is_idle = false;
    Amounts amounts;
    /// Unset if none of its room has a price.
    std::optional<double> cost;
  };

  Time from;
  Time to;
  std::vector<std::string> by;
  /// Unset without prices.
  std::optional<std::string> currency;
  /// Those that any line has: CPU and memory first.
  std::vector<std::string> resources;
  /// Jobs, the dearest first, and then idle room.
  std::vector<Line> lines;
  Line total;
  /// What the prices leave out, as sentences.
  std::vector<std::string> notes;
};

/// `prices` may be null.
Bill make_bill(const Usage& usage, const std::vector<std::string>& by, const Prices* prices);

/// With a heading and the total. Figures have this many decimals.
std::vector<std::vector<std::string>> to_rows(const Bill& bill, int decimals);
/// Without the total, so that a column can be summed. A name that a spreadsheet would run as a formula gets an
/// apostrophe.
std::string to_csv(const Bill& bill);
JsonObject describe(const Bill& bill);

}  // namespace berth::history
