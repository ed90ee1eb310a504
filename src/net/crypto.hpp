#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace berth::net {

std::uint64_t random_number();
std::string hmac_sha256(std::string_view key, std::string_view message);
bool equal_in_constant_time(std::string_view left, std::string_view right);

/// RSASSA-PKCS1-v1_5 over SHA-256. The error never quotes the key.
Result<std::string> sign_rs256(std::string_view private_key_pem, std::string_view message);

}  // namespace berth::net
