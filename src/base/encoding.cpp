#include "base/encoding.hpp"

#include <absl/strings/escaping.h>
#include <boost/url/decode_view.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <openssl/sha.h>

namespace berth {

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
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

std::optional<std::string> percent_decode(std::string_view text) {
  const auto encoded = boost::urls::make_pct_string_view(text);
  return encoded ? std::optional(encoded->decode()) : std::nullopt;
}

}  // namespace berth
