#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/time.hpp"

namespace berth::net {

std::uint64_t random_number();
std::string hmac_sha256(std::string_view key, std::string_view message);
bool equal_in_constant_time(std::string_view left, std::string_view right);

/// RSASSA-PKCS1-v1_5 over SHA-256. The error never quotes the key.
Result<std::string> sign_rs256(std::string_view private_key_pem, std::string_view message);
/// A token with that signature. `header` has the fields besides the algorithm and the type.
Result<std::string> sign_jwt(std::string_view private_key_pem, const JsonObject& header, const Json& claims);

/// In PEM.
struct KeyPair {
  std::string certificate;
  std::string key;

  bool operator==(const KeyPair&) const = default;
};

/// A self-signed P-256 server certificate for these host names and IP addresses. It can sign no other.
Result<KeyPair> issue_certificate(const std::vector<std::string>& hosts, Time not_before, Time not_after);

struct Validity {
  Time not_before;
  Time not_after;
};

/// Of the first certificate in the text.
Result<Validity> certificate_validity(std::string_view pem);
/// Its SHA-1, by which Microsoft Entra knows it.
Result<std::string> certificate_thumbprint(std::string_view pem);
bool certificate_covers(std::string_view pem, const std::string& host);
bool key_matches(const KeyPair& pair);

}  // namespace berth::net
