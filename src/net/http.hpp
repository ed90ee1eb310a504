#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "base/time.hpp"

namespace berth::net {

/// Names are lower case in what was received.
using Headers = StringMap;

/// The value, or nothing. Also reads a query.
std::string_view value_of(const StringMap& map, std::string_view name);

struct Response {
  int status = 200;
  Headers headers;
  std::string body;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
};

Response text_response(int status, std::string text);
Response json_response(int status, const Json& body);

struct Url {
  std::string scheme;
  /// With the port, if one was given.
  std::string authority;
  std::string host;
  /// Still percent-encoded.
  std::string path;
  std::string query;
};

/// Takes absolute http and https addresses. The error does not quote the text, which may hold a secret.
Result<Url> parse_url(std::string_view text);
std::string to_text(const Url& url);

/// Decodes "a=1&b=2". Of a repeated name the last value counts.
StringMap parse_query(std::string_view query);

/// Sets one parameter and keeps the others as they were written.
void set_parameter(Url& url, std::string_view name, std::string_view value);

}  // namespace berth::net
