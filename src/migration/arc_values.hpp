#pragma once

#include "model/pool_spec.hpp"

namespace berth::migration {

struct ArcValues {
  /// For ARC's chart gha-runner-scale-set.
  Json values;
  /// What the pool asks for that ARC cannot do.
  std::vector<std::string> warnings;
};

ArcValues arc_values(const model::PoolSpec& spec, std::string_view pool, std::optional<int> ceiling);

}  // namespace berth::migration
