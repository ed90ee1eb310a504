#pragma once

// Ranges of settings, and the merge patches that each combination of them stands for.

#include <string>
#include <vector>

#include "base/json.hpp"

namespace berth::forecast {

inline constexpr std::size_t max_combinations = 1000;

struct Patch {
  /// An index into the objects.
  std::size_t object = 0;
  JsonObject body;
};

struct Combination {
  /// One for each range, as it was written.
  std::vector<std::string> values;
  std::vector<Patch> patches;
};

/// The names that a range may have.
std::vector<std::string> setting_names();

/// Those of the usual ranges that mean something for these RunnerPools and NodeGroups.
std::vector<std::string> usual_ranges(const std::vector<Json>& objects);

/// Whether the pool has a schedule that overrides what the patch sets.
bool is_overridden(JsonView object, const JsonObject& patch);

/// Every combination of ranges such as "spare=0..8/2" and "burst:emptyFor=1m,10m". Nothing holds the values to the
/// schema here.
Result<std::vector<Combination>> combine(const std::vector<std::string>& ranges, const std::vector<Json>& objects);

/// As the API server applies a JSON merge patch.
Json patched(Json object, const JsonObject& patch);

/// The flags that chose the cluster, and the namespace of objects that name none. Each may be empty.
struct Destination {
  std::string kubeconfig;
  std::string context;
  std::string space;
};

/// "kubectl patch runnerpool linux -n ci --type merge -p '…'".
std::string patch_command(JsonView object, const JsonObject& patch, const Destination& destination = {});

}  // namespace berth::forecast
