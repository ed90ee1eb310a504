#pragma once

#include "migration/import.hpp"

namespace berth::migration {

struct PodDifference {
  /// Such as spec.containers[runner].env[NAME].
  std::string path;
  /// Null where the pod has nothing. Neither holds a credential that the import has recognised.
  Json arc;
  Json berth;
  /// Empty if none is known.
  std::string_view reason;
};

/// Items of lists that have names are compared by name, and an empty list or mapping is the same as none.
std::vector<PodDifference> differences(JsonView arc, JsonView berth);

/// Between the release's runner and its pool's, as they are before admission. `imported` has no errors.
std::vector<PodDifference> compare_runners(const Imported& imported);

}  // namespace berth::migration
