#pragma once

#include "cli/input/survey.hpp"

namespace berth::cli {

struct PoolShare {
  /// Its slots if all pools had queues without end. Unset without nodes.
  std::optional<int> fair;
  std::vector<std::string> budgets;
};

/// For each of the survey's chosen pools.
std::vector<PoolShare> shares_in(const Survey& survey);

/// A sentence for each Budget that covers no pool.
std::vector<std::string> unused_budgets(const Survey& survey);

}  // namespace berth::cli
