#include "base/encoding.hpp"

#include <algorithm>
#include <cctype>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/text.hpp"

namespace berth {
namespace {

const unsigned char* bytes_of(const char* text) {
  return reinterpret_cast<const unsigned char*>(text);
}
unsigned char* bytes_of(char* text) {
  return reinterpret_cast<unsigned char*>(text);
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(bytes_of(text.data()), bytes_of(bytes.begin()), static_cast<int>(bytes.size())));
  return text;
}

std::string to_base64_url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string plain(text);
  std::erase_if(plain, [](char c) { return c == '\n' || c == '\r' || c == ' ' || c == '\t'; });
  while (plain.ends_with('=')) plain.pop_back();
  if (plain.size() % 4 == 1 || plain.contains('=')) return std::nullopt;
  std::ranges::replace(plain, '-', '+');
  std::ranges::replace(plain, '_', '/');

  const std::size_t length = plain.size() * 3 / 4;
  plain.resize((plain.size() + 3) / 4 * 4, 'A');
  std::string bytes(plain.size(), '\0');
  if (EVP_DecodeBlock(bytes_of(bytes.data()), bytes_of(plain.data()), static_cast<int>(plain.size())) < 0) {
    return std::nullopt;
  }
  bytes.resize(length);
  return bytes;
}

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += formatted("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(bytes_of(bytes.begin()), bytes.size(), bytes_of(digest.data()));
  return digest;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || std::string_view("-._~").contains(c)) {
      encoded += c;
    } else {
      encoded += formatted("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace berth
