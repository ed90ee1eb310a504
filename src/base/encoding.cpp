#include "base/encoding.hpp"

#include <memory>

#include <absl/strings/escaping.h>
#include <curl/curl.h>
#include <openssl/sha.h>

namespace berth {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

}  // namespace

std::string to_base64(std::string_view bytes) {
  return absl::Base64Escape(bytes);
}

std::string to_base64_url(std::string_view bytes) {
  return absl::WebSafeBase64Escape(bytes);
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes;
  if (absl::Base64Unescape(text, &bytes) || absl::WebSafeBase64Unescape(text, &bytes)) return bytes;
  return std::nullopt;
}

std::string to_hex(std::string_view bytes) {
  return absl::BytesToHexString(bytes);
}

std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.begin()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

std::string percent_encode(std::string_view text) {
  // For curl a length of 0 means "up to the NUL".
  if (text.empty()) return {};
  const CurlText encoded(curl_easy_escape(nullptr, text.begin(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

std::string percent_decode(std::string_view text) {
  if (text.empty()) return {};
  int length = 0;
  const CurlText decoded(curl_easy_unescape(nullptr, text.begin(), static_cast<int>(text.size()), &length), curl_free);
  if (!decoded) throw std::bad_alloc();
  return {decoded.get(), static_cast<std::size_t>(length)};
}

}  // namespace berth
