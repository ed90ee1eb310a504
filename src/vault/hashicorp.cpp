#include "base/text.hpp"
#include "vault/visit.hpp"

namespace berth::vault {
namespace {

using model::HashiCorpEntry;

net::Request request_to(const Visit& visit, const HashiCorpEntry& entry, std::string method, std::string_view path,
                        const std::string& token) {
  net::Request request{.method = std::move(method), .url = formatted("{}/v1/{}", visit.spec().url, path)};
  if (!token.empty()) request.headers["x-vault-token"] = token;
  if (!entry.space.empty()) request.headers["x-vault-namespace"] = entry.space;
  return request;
}

/// A deleted version still has its metadata.
bool vault_refuses(JsonView body) {
  return body["data"]["metadata"] || (body["errors"] && !to_text(body["errors"].json()).contains("invalid token"));
}

net::Task<Outcome<std::string>> sign_in(Visit* visit, HashiCorpEntry entry) {
  const bool is_itself = visit->spec().secret_name.empty();
  JsonObject proof;
  if (is_itself) {
    const auto token = visit->identity();
    if (!token) co_return token;
    proof = {{"role", entry.role}, {"jwt", *token}};
  } else if (visit->login("role_id").empty()) {
    co_return failed(formatted("Secret {} needs the key token, or role_id and secret_id", visit->spec().secret_name));
  } else {
    proof = {{"role_id", visit->login("role_id")}, {"secret_id", visit->login("secret_id")}};
  }
  if (entry.auth_mount.empty()) entry.auth_mount = is_itself ? "kubernetes" : "approle";
  net::Request request = request_to(*visit, entry, "POST", formatted("auth/{}/login", entry.auth_mount), "");
  request.headers["content-type"] = "application/json";
  request.body = to_text(proof);
  const auto answer = co_await visit->call("signing in at " + visit->spec().url, std::move(request));
  if (!answer) co_return std::unexpected(answer.error());
  const std::string token = JsonView(*answer)["auth"]["client_token"].string();
  if (token.empty()) co_return failed(visit->spec().url + " gave no token");
  co_return visit->secret(token);
}

}  // namespace

net::Task<Outcome<Entry>> read_from_hashicorp(Visit* visit, HashiCorpEntry entry) {
  Outcome<std::string> token = visit->login("token");
  const bool is_ours = token->empty();
  if (is_ours) token = co_await sign_in(visit, entry);
  if (!token) co_return std::unexpected(token.error());
  const std::string path = formatted("{}/data/{}", entry.mount, entry.path);
  const auto answer = co_await visit->read(request_to(*visit, entry, "GET", path, *token), vault_refuses);
  // Vault would keep each token for its lifetime, which is 32 days by default.
  if (is_ours) co_await visit->call("signing out", request_to(*visit, entry, "POST", "auth/token/revoke-self", *token));
  if (!answer) co_return std::unexpected(answer.error());
  const JsonView version = JsonView(*answer)["data"];
  if (!version["data"]) co_return failed(visit->spec().description() + " is not in a key/value engine of version 2");
  co_return Entry{scalars_of(version["data"]), scalars_of(version["metadata"]["custom_metadata"])};
}

}  // namespace berth::vault
