#include "sandbox/web/credentials.hpp"

#include "base/encoding.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "sandbox/web/keys.hpp"

namespace berth::sandbox {
namespace {

constexpr std::int64_t longest_app_jwt_seconds = 600;

std::int64_t unix_seconds(Time time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

Json decode_jwt_part(std::string_view part) {
  return parse_json(from_base64(part).value_or("")).value_or(Json());
}

/// Clients read the expiry without checking the signature, so a random one will do.
std::string jwt_expiring_at(Time expiry) {
  return formatted("{}.{}.{}", to_base64_url(R"({"typ":"JWT","alg":"RS256"})"),
                   to_base64_url(formatted(R"({{"exp":{}}})", unix_seconds(expiry))), to_base64_url(random_token()));
}

std::string new_token(const Grant& grant) {
  switch (grant.kind) {
    case TokenKind::personal:
      return "ghp_" + random_token();
    case TokenKind::installation:
      return "ghs_" + random_token();
    case TokenKind::registration:
      return random_token();
    default:
      return jwt_expiring_at(grant.expires_at);
  }
}

}  // namespace

Credentials::Credentials(std::string app_key) : app_key_(std::move(app_key)) {
  rotate_personal_token();
}

void Credentials::rotate_personal_token() {
  expire(TokenKind::personal);
  personal_token_ = issue({});
}

std::string Credentials::issue(Grant grant) {
  std::string token = new_token(grant);
  grants_.emplace(token, std::move(grant));
  return token;
}

const Grant* Credentials::find(std::string_view token) const {
  const auto found = grants_.find(token);
  return found == grants_.end() ? nullptr : &found->second;
}

void Credentials::expire(TokenKind kind) {
  for (auto& [token, grant] : grants_) {
    if (grant.kind == kind) grant.expires_at = Time();
  }
}

Result<> Credentials::check_app_jwt(std::string_view jwt, Time now) const {
  const std::vector<std::string> parts = split(jwt, '.');
  if (parts.size() != 3 || jwt.find_first_of("+/=") != std::string_view::npos) {
    return fail("The JWT is not three parts in URL-safe base64.");
  }
  const Json header = decode_jwt_part(parts[0]);
  if (JsonView(header)["alg"].view() != "RS256") return fail("The JWT's algorithm must be RS256.");
  if (!verify_rs256(app_key_, parts[0] + "." + parts[1], from_base64(parts[2]).value_or(""))) {
    return fail("The JWT's signature does not match the App's key.");
  }
  const Json payload = decode_jwt_part(parts[1]);
  const JsonView claims = payload;
  if (const std::string issuer = claims["iss"].scalar(); issuer != std::to_string(app_id) && issuer != app_client_id) {
    return fail("The JWT's issuer is not the App.");
  }
  const std::int64_t seconds = unix_seconds(now);
  if (claims["iat"].integer(seconds + 1) > seconds) return fail("The JWT's iat must be a time in the past.");
  if (claims["exp"].integer() <= seconds) return fail("The JWT's exp must be a time in the future.");
  if (claims["exp"].integer() > seconds + longest_app_jwt_seconds) return fail("The JWT's exp is too far ahead.");
  return {};
}

std::string Credentials::issue_jit_config(const Runner& runner) {
  const JsonObject settings{{"AgentId", runner.id}, {"AgentName", runner.name}, {"Ephemeral", true}};
  // A real config has about 4,000 bytes, most of them a private key.
  const std::string key(2100, 'k');
  std::string config = to_base64(to_text(JsonObject{{".runner", to_base64(to_text(settings))},
                                                    {".credentials", to_base64(random_token())},
                                                    {".credentials_rsaparams", to_base64(key)}}));
  jit_configs_.emplace(config, runner.id);
  return config;
}

std::optional<Id> Credentials::runner_of(std::string_view jit_config) const {
  const auto found = jit_configs_.find(jit_config);
  return found == jit_configs_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace berth::sandbox
