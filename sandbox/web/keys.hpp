#pragma once

#include <string>
#include <string_view>

// Throw-away keys and secrets. Keys and certificates are PEM text.
namespace berth::sandbox {

struct Identity {
  std::string certificate;
  std::string key;
};

std::string make_ec_key();
/// In PKCS #1 form, as GitHub hands out an App's key.
std::string make_rsa_key();

Identity make_authority(const std::string& name);
/// Good for a client, and for a server on loopback.
Identity make_identity(const Identity& authority, const std::string& name, const std::string& organisation);

/// Checks with the public half of the key.
bool verify_rs256(const std::string& private_key, std::string_view message, std::string_view signature);

/// 32 hexadecimal digits.
std::string random_token();
/// Lays out 32 hexadecimal digits as a UUID.
std::string as_uuid(std::string_view digits);

}  // namespace berth::sandbox
