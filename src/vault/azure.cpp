// Entra's client credentials flow, and Key Vault's Get Secret.
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/crypto.hpp"
#include "net/loop.hpp"
#include "vault/visit.hpp"

namespace berth::vault {
namespace {

using model::AzureEntry;

/// A token is good for one cloud's vaults, whose names all end alike: vault.azure.net, or vault.azure.cn.
std::string scope_of(const std::string& vault_url) {
  const std::string host = net::parse_url(vault_url).value_or(net::Url()).host;
  return formatted("https://{}/.default", host.substr(host.find('.') + 1));
}

bool key_vault_refuses(JsonView body) {
  const std::string_view cause = body["error"]["innererror"]["code"].view();
  return body["error"]["code"] && cause != "ForbiddenByFirewall" && cause != "ForbiddenByConnection";
}

Outcome<std::string> signed_assertion(const Visit& visit, const AzureEntry& entry, const std::string& audience) {
  const std::string pem = visit.login("certificate");
  const auto mistake = [&](const std::string& error) {
    return Failure{.message = formatted("Secret {} needs the key client_secret, or certificate with a certificate "
                                        "and its key; that is {}",
                                        visit.spec().secret_name, error)};
  };
  const auto thumbprint = net::certificate_thumbprint(pem);
  if (!thumbprint) return std::unexpected(mistake(thumbprint.error()));
  const auto from = std::chrono::floor<std::chrono::seconds>(net::wall_time() - 1min).time_since_epoch();
  const Json claims{{"aud", audience},        {"iss", entry.client_id},
                    {"sub", entry.client_id}, {"jti", std::to_string(net::random_number())},
                    {"nbf", from.count()},    {"exp", (from + 10min).count()}};
  return net::sign_jwt(pem, {{"x5t", to_base64_url(*thumbprint)}}, claims).transform_error(mistake);
}

net::Task<Outcome<std::string>> sign_in_to_azure(Visit* visit, AzureEntry entry) {
  net::Request request{.method = "POST",
                       .url = formatted("{}/{}/oauth2/v2.0/token", entry.authority_url, entry.tenant_id)};
  request.headers["content-type"] = "application/x-www-form-urlencoded";
  request.body = formatted("grant_type=client_credentials&client_id={}&scope={}&", percent_encode(entry.client_id),
                           percent_encode(scope_of(visit->spec().url)));
  if (const std::string password = visit->login("client_secret"); !password.empty()) {
    request.body += "client_secret=" + visit->secret(percent_encode(password));
  } else {
    const auto assertion =
        visit->spec().secret_name.empty() ? visit->identity() : signed_assertion(*visit, entry, request.url);
    if (!assertion) co_return assertion;
    request.body += formatted("client_assertion_type={}&client_assertion={}",
                              percent_encode("urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
                              visit->secret(percent_encode(*assertion)));
  }
  const auto answer = co_await visit->call("signing in at " + entry.authority_url, std::move(request));
  if (!answer) co_return std::unexpected(answer.error());
  const std::string token = JsonView(*answer)["access_token"].string();
  if (token.empty()) co_return failed(entry.authority_url + " gave no token");
  co_return visit->secret(token);
}

}  // namespace

net::Task<Outcome<Entry>> read_from_azure(Visit* visit, AzureEntry entry) {
  const auto token = co_await sign_in_to_azure(visit, entry);
  if (!token) co_return std::unexpected(token.error());
  net::Request request{.url = formatted("{}/secrets/{}/?api-version=7.4", visit->spec().url, entry.secret)};
  request.headers["authorization"] = "Bearer " + *token;
  const auto answer = co_await visit->read(std::move(request), key_vault_refuses);
  if (!answer) co_return std::unexpected(answer.error());
  // As for ARC, the value is JSON with a Secret's keys.
  const Json value = parse_json(JsonView(*answer)["value"].view()).value_or(Json());
  if (!value.is_object()) co_return failed(visit->spec().description() + " does not hold a JSON object");
  Entry found{scalars_of(value), scalars_of(JsonView(*answer)["tags"])};
  // Go writes an App's missing ID as 0.
  if (net::value_of(found.data, "github_app_installation_id") == "0") found.data.erase("github_app_installation_id");
  co_return found;
}

}  // namespace berth::vault
