#pragma once

#include "history/charge.hpp"

namespace berth::history {

/// What an hour costs: of a CPU, a GiB, a device or a whole node.
struct Prices {
  struct Rule {
    StringMap labels;
    Amounts hourly;
  };

  std::string currency;
  /// For what no rule gives a price.
  Amounts hourly;
  /// The first whose labels a node has gives its prices.
  std::vector<Rule> nodes;

  /// Null if it is none of `nodes`.
  [[nodiscard]] const Rule* rule_for(std::string_view node_labels) const;
  [[nodiscard]] Amounts hourly_on(std::string_view node_labels) const;
  /// Nothing if there are no prices for such nodes.
  [[nodiscard]] std::optional<double> cost_of(const Charge& charge) const;
};

/// Reads YAML or JSON. The error lists each mistake under its path.
Result<Prices> parse_prices(std::string_view text);

}  // namespace berth::history
