#pragma once

#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

std::string format_arguments(std::string_view pattern, std::format_args arguments);

/// std::format, with its machinery compiled once instead of in every file.
template <class... Args>
std::string formatted(std::format_string<const Args&...> pattern, const Args&... args) {
  return format_arguments(pattern.get(), std::make_format_args(args...));
}

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text, std::string_view characters = " \t\r\n");
std::string_view without_byte_order_mark(std::string_view text);

/// Keeps empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// The whole text as a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// Other people's text, made fit for a status or a log: valid UTF-8 on one line, cut to about `limit` bytes.
std::string printable(std::string_view text, std::size_t limit = 500);

/// "1 job", "2 jobs".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace berth
