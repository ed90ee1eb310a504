#pragma once

#include <string>

#include "base/result.hpp"

namespace berth::net {

inline constexpr std::size_t max_file_bytes = std::size_t{64} << 20U;

Result<std::string> read_file(const std::string& path);

/// Replaces the file in one step, readable by its owner alone.
Result<> write_file(const std::string& path, std::string_view content);

}  // namespace berth::net
