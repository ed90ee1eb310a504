#include "github/credentials.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/crypto.hpp"
#include "net/http.hpp"

namespace berth::github {

Result<Credentials> read_credentials(const StringMap& data) {
  // Files and `echo` leave a line break at the end.
  const auto value = [&](std::string_view key) {
    return std::string(trim(without_byte_order_mark(net::value_of(data, key))));
  };
  Credentials credentials{value("github_token"), value("github_app_id"), value("github_app_installation_id"),
                          value("github_app_private_key")};
  const bool has_app =
      !credentials.app_id.empty() || !credentials.installation_id.empty() || !credentials.private_key.empty();
  if (!credentials.token.empty()) {
    if (has_app) return fail("it has both github_token and github_app_* keys; keep one kind");
    if (std::ranges::any_of(credentials.token, [](char c) { return c <= ' ' || c > '~'; })) {
      return fail("github_token holds a space or a character that no token has");
    }
    return credentials;
  }
  if (!has_app)
    return fail("it needs github_token, or github_app_id, github_app_installation_id and github_app_private_key");
  if (credentials.app_id.empty()) return fail("github_app_id is missing");
  if (parse_integer(credentials.installation_id).value_or(0) <= 0)
    return fail("github_app_installation_id must be a number");
  if (const auto signature = net::sign_rs256(credentials.private_key, ""); !signature) {
    return fail("github_app_private_key is " + signature.error());
  }
  return credentials;
}

Result<std::string> app_jwt(const Credentials& credentials, Time wall_time) {
  // Backdated against clock skew, and within GitHub's limit of ten minutes.
  const auto issued = std::chrono::floor<std::chrono::seconds>(wall_time - 60s).time_since_epoch();
  const Json claims{{"iss", credentials.app_id}, {"iat", issued.count()}, {"exp", (issued + 9min).count()}};
  return net::sign_jwt(credentials.private_key, {}, claims);
}

}  // namespace berth::github
