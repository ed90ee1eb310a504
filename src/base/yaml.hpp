#pragma once

#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace berth {

/// The most values that one text may expand to through aliases.
inline constexpr std::size_t max_yaml_values = 1'000'000;

/// Reads each non-empty document, with scalars typed and merge keys applied as kubectl does.
Result<std::vector<Json>> parse_yaml_documents(std::string_view text);

/// Reads the first document; null if there is none.
Result<Json> parse_yaml(std::string_view text);

}  // namespace berth
