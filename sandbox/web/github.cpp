#include "sandbox/web/github.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "sandbox/web/endpoints.hpp"
#include "sandbox/web/keys.hpp"
#include "sandbox/web/wire.hpp"

namespace berth::sandbox {
namespace {

net::Response to_response(const Call& call, const Refusal& refusal) {
  JsonObject body{{"message", refusal.message}};
  if (!call.request.path.starts_with(rest_prefix)) {
    body["typeName"] = formatted("GitHub.Actions.Runtime.WebApi.{}, GitHub.Actions.Runtime.WebApi", refusal.exception);
  }
  net::Response response = call.reply(body);
  response.status = refusal.status;
  if (refusal.retry_after) {
    response.headers["retry-after"] =
        std::to_string(std::chrono::ceil<std::chrono::seconds>(*refusal.retry_after).count());
  }
  return response;
}

std::string http_date(Time time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", std::gmtime(&seconds));
  return text.data();
}

}  // namespace

std::optional<std::string> scope_of(std::string_view path) {
  std::string scope = lowercase(trim(path, "/"));
  if (scope.empty() || std::ranges::count(scope, '/') > 1) return std::nullopt;
  return scope;
}

std::string_view Call::token(std::string_view scheme) const {
  const std::string_view value = header("authorization");
  return value.starts_with(std::string(scheme) + " ") ? value.substr(scheme.size() + 1) : std::string_view();
}

Outcome<Grant> Call::authenticate(std::string_view scheme, std::initializer_list<TokenKind> kinds) const {
  if (token(scheme).empty()) return breach(formatted("the Authorization header must start with {}", scheme), 401);
  const Grant* grant = github->credentials.find(token(scheme));
  if (grant != nullptr && !std::ranges::contains(kinds, grant->kind)) return breach("wrong kind of token", 401);
  if (grant == nullptr || grant->expires_at <= net::now()) {
    return refuse(401, "InvalidTokenException", "Bad credentials");
  }
  return *grant;
}

Outcome<> Call::require_content_type(std::string_view type) const {
  const std::string_view given = header("content-type");
  if (given.substr(0, given.find(';')) == type) return {};
  return breach(formatted("Content-Type must be {}", type), 415);
}

std::unexpected<Refusal> Call::breach(std::string_view what, int status) const {
  github->broker.note_violation(formatted("{} {}: {}", request.method, printable(request.path, 200), what));
  return refuse(status, "InvalidRequestException", std::string(what));
}

net::Response Call::reply(const Json& body) const {
  return net::json_response(200, wire::with_key_case(body, github->broker.settings().key_case));
}

std::string Call::service_url(std::string_view scope) const {
  return formatted("{}{}{}/", github->origin, service_prefix, to_hex(sha256(scope)).substr(0, 12));
}

std::string Call::acquire_url(const ScaleSet& set) const {
  return formatted("{}_apis/runtime/runnerscalesets/{}/acquirejobs", service_url(set.scope), set.id);
}

GitHub::GitHub(std::string app_key) : credentials(std::move(app_key)) {
  broker.on_change = [this] {
    if (!soon_.due()) soon_.after(0s, [this] { after_change(); });
  };
}

void GitHub::after_change() {
  changed.notify();
  if (const auto next = broker.next_deadline()) {
    deadline_.after(*next - net::now(), [this] { broker.advance(net::now()); });
  }
}

std::optional<Fault> GitHub::take_fault(const net::ServerRequest& request) {
  const auto found = std::ranges::find_if(faults, [&](const Fault& fault) {
    return (fault.method.empty() || fault.method == request.method) && request.path.contains(fault.path_part);
  });
  if (found == faults.end()) return std::nullopt;
  ++faults_injected;
  Fault fault = *found;
  if (found->times && --*found->times <= 0) faults.erase(found);
  return fault;
}

net::Task<net::Response> GitHub::handle(net::ServerRequest request) {
  ++requests;
  const std::optional<Fault> fault = take_fault(request);
  if (!fault) co_return co_await route(std::move(request));

  std::optional<net::Response> real;
  if (fault->after_handling) real = co_await route(request);
  co_await net::sleep(fault->delay);
  if (fault->response) real = fault->response;
  if (real && fault->truncate) real->body.resize(real->body.size() / 2);
  if (real) co_return *real;
  co_return co_await route(std::move(request));
}

net::Task<net::Response> GitHub::route(net::ServerRequest request) {
  const Call call{.github = this, .request = std::move(request)};
  const std::string& path = call.request.path;
  Answer answer;
  if (call.header("user-agent").empty()) {
    answer = call.breach("a User-Agent header is required", 403);
  } else if (path.starts_with(rest_prefix)) {
    answer = answer_rest(call);
  } else if (path.starts_with(service_prefix)) {
    answer = answer_service(call);
  } else if (path.starts_with(queue_prefix)) {
    answer = co_await answer_queue(call);
  } else {
    answer = call.breach("no such endpoint", 404);
  }

  net::Response response = answer ? std::move(*answer) : to_response(call, answer.error());
  if (response.status == 202 && is_turn(++empty_polls_, broker.settings().empty_reply_every)) response.status = 200;
  if (broker.settings().byte_order_mark && !response.body.empty()) response.body.insert(0, "\xEF\xBB\xBF");
  response.headers["date"] = http_date(net::now());
  response.headers["x-github-request-id"] = random_token();
  response.headers["activityid"] = as_uuid(random_token());
  co_return response;
}

}  // namespace berth::sandbox
