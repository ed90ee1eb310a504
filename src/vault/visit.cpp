#include "vault/visit.hpp"

#include "base/text.hpp"
#include "net/files.hpp"
#include "net/redact.hpp"

namespace berth::vault {
namespace {

constexpr Duration call_limit = 10s;
constexpr std::size_t most_reply_bytes = std::size_t{1} << 20U;

/// Vault's, Entra's or Key Vault's. Any other body stays unread, since the address may be no vault's.
std::string complaint_in(JsonView body) {
  if (body["errors"]) return join(body["errors"].strings(), "; ");
  return body["error_description"].string(body["error"]["message"].view());
}

}  // namespace

std::unexpected<Failure> failed(std::string message) {
  return std::unexpected(Failure{.message = std::move(message)});
}

StringMap scalars_of(JsonView mapping) {
  StringMap values;
  for (const auto& [key, value] : mapping.object()) values[key] = JsonView(value).scalar();
  return values;
}

Visit::Visit(net::HttpClient* http, Query query) : http_(http), query_(std::move(query)) {
  for (const auto& [key, value] : query_.login) secret(login(key));
}

std::string Visit::login(std::string_view key) const {
  return std::string(trim(net::value_of(query_.login, key)));
}

Outcome<std::string> Visit::identity() {
  const auto token = net::read_file(query_.identity_file);
  if (!token) return failed("Berth has no token to sign in with: " + token.error());
  return secret(std::string(trim(*token)));
}

std::string Visit::secret(std::string text) {
  if (!text.empty()) secrets_.push_back(text);
  return text;
}

net::Task<Outcome<Json>> Visit::call(std::string doing, net::Request request) {
  request.transport = std::make_shared<const net::Transport>(query_.transport);
  request.timeout = call_limit;
  request.max_body = most_reply_bytes;
  const net::Reply reply = co_await http_->send(std::move(request));
  denial_ = nullptr;
  if (!reply) co_return failed(formatted("{}: {}", doing, reply.error().message));
  Json body = parse_json(reply->body).value_or(Json());
  if (reply->ok()) co_return body;
  if (reply->status == 403 || reply->status == 404) denial_ = body;
  std::string complaint = complaint_in(body);
  for (const std::string& text : secrets_) complaint = net::without_secret(complaint, text);
  co_return failed(formatted("{}: HTTP {}{}{}", doing, reply->status, complaint.empty() ? "" : ": ",
                             printable(net::without_tokens(complaint), 300)));
}

net::Task<Outcome<Json>> Visit::read(net::Request request, bool (*is_refusal)(JsonView body)) {
  Outcome<Json> body = co_await call("reading " + spec().description(), std::move(request));
  if (!body) body.error().is_refusal = is_refusal(denial_);
  co_return body;
}

net::Task<Outcome<Entry>> read_entry(net::HttpClient* http, Query query) {
  Visit visit(http, std::move(query));
  if (const auto* azure = std::get_if<model::AzureEntry>(&visit.spec().entry))
    co_return co_await read_from_azure(&visit, *azure);
  co_return co_await read_from_hashicorp(&visit, std::get<model::HashiCorpEntry>(visit.spec().entry));
}

}  // namespace berth::vault
