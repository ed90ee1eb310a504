#pragma once

#include <string>
#include <string_view>

// Servers and proxies repeat parts of a request in their errors. Redact a text before cutting it, or half a secret
// would no longer match.
namespace berth::net {

/// The text with each occurrence of `secret` masked.
std::string without_secret(std::string_view text, std::string_view secret);

/// The text with whatever looks like a token masked: a run of 32 or more base64 characters that has a digit.
std::string without_tokens(std::string_view text);

}  // namespace berth::net
