#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace berth {

std::string to_base64(std::string_view bytes);
/// The URL-safe alphabet without padding, as in a JWT.
std::string to_base64_url(std::string_view bytes);
/// Takes either alphabet, with or without padding and line breaks.
std::optional<std::string> from_base64(std::string_view text);

std::string to_hex(std::string_view bytes);
std::string sha256(std::string_view bytes);

/// Escapes all but the unreserved characters, so that the text is safe as a path segment or query value.
std::string percent_encode(std::string_view text);
/// A percent sign that starts no escape stays.
std::string percent_decode(std::string_view text);

}  // namespace berth
