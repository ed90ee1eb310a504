#pragma once

#include <string>
#include <string_view>

namespace berth::history {

inline constexpr std::size_t max_log_bytes = 4096;

/// The last whole lines of a log that fit. Tokens, keys, passwords in URLs, and what follows a word such as "secret"
/// are masked.
std::string tail_of(std::string_view log);

}  // namespace berth::history
