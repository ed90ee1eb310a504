#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"

namespace berth::cli {

/// Block style. Any string that a reader could take for something else is quoted.
std::string to_yaml(const Json& value);

/// As "yaml" or "json".
std::string to_format(const Json& value, std::string_view format);

/// Columns two spaces apart.
std::string to_table(const std::vector<std::vector<std::string>>& rows);

std::string indented(std::string_view text);

/// On standard output.
void print(std::string_view text);

}  // namespace berth::cli
