#include "github/account.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "base/version.hpp"
#include "net/date.hpp"
#include "net/retry.hpp"

namespace berth::github {
namespace {

using Kind = Error::Kind;

constexpr Duration renewal_margin = 60s;
/// Also the token's life as Berth sees it when the clocks are so far apart that it looks expired on arrival.
constexpr Duration least_token_life = 10s;
/// An installation's token lasts an hour.
constexpr Duration reading_token_life = 50min;
constexpr Duration refusal_memory = 2s;
constexpr Duration longest_wait = 30s;
/// Half of what an App's JWT is backdated by.
constexpr Duration harmless_skew = 30s;
constexpr int max_redirects = 3;

std::string user_agent(std::int64_t scale_set) {
  return to_text({{"system", "berth"},
                  {"version", std::string(version())},
                  {"commit_sha", ""},
                  {"scale_set_id", scale_set},
                  {"subsystem", "operator"},
                  {"build_version", std::string(version())},
                  {"build_commit_sha", ""},
                  {"kind", "scaleset"}});
}

/// GitHub redirects calls for a renamed repository. Another origin must not get the token.
std::optional<std::string> redirection(const net::Request& request, const net::Response& response) {
  const bool is_moved = response.status == 301 && request.method == "GET";
  if (response.status != 307 && response.status != 308 && !is_moved) return std::nullopt;
  const auto from = net::parse_url(request.url);
  const auto to = net::parse_url(net::value_of(response.headers, "location"));
  if (!from || !to || from->scheme != to->scheme || from->authority != to->authority) return std::nullopt;
  return net::to_text(*to);
}

/// Callers must not take a failure to sign in for news of their own object.
Error as_sign_in_error(Error error, Kind when_not_found) {
  error.is_of_sign_in = true;
  if (error.kind == Kind::not_found) {
    error.kind = when_not_found;
  } else if (error.kind != Kind::unavailable && error.kind != Kind::rate_limited && error.kind != Kind::unauthorized) {
    error.kind = Kind::other;
  }
  return error;
}

}  // namespace

Account::Account(net::HttpClient* http, Access access)
    : http_(http), access_(std::move(access)), transport_(std::make_shared<const net::Transport>(access_.transport)) {}

Time Account::github_time() const {
  return clock_offset_ ? net::now() + *clock_offset_ : net::wall_time();
}

net::Task<Answer<Reply>> Account::exchange(Call call) {
  if (access_.scope.scheme == "https" && call.target.starts_with("http:")) {
    co_return std::unexpected(Error{.message = call.doing + ": GitHub named an address without TLS"});
  }
  net::Request request{.method = call.method,
                       .url = call.target,
                       .headers = call.headers,
                       .body = call.body.is_null() ? "" : to_text(call.body),
                       .transport = transport_,
                       .timeout = call.timeout};
  request.headers["authorization"] = call.scheme + " " + call.token;
  request.headers["user-agent"] = user_agent(call.scale_set);
  request.headers.try_emplace("content-type", "application/json");

  net::Reply reply = co_await http_->send(request);
  for (int redirects = 0; reply && redirects < max_redirects; ++redirects) {
    const auto next = redirection(request, *reply);
    if (!next) break;
    request.url = *next;
    reply = co_await http_->send(request);
  }
  if (!reply) {
    using enum net::TransportError::Kind;
    const bool passing = reply.error().kind == network || reply.error().kind == timeout;
    co_return std::unexpected(
        Error{.kind = passing ? Kind::unavailable : Kind::other, .message = call.doing + ": " + reply.error().message});
  }
  if (const auto date = net::server_time(reply->headers)) clock_offset_ = *date - net::now();
  if (reply->status == 304 && call.headers.contains("if-none-match"))
    co_return Reply{.status = reply->status, .headers = std::move(reply->headers)};
  if (!reply->ok()) co_return std::unexpected(decode_error(call.doing, *reply, call.token, github_time()));
  const bool empty = trim(without_byte_order_mark(reply->body)).empty();
  if (empty || reply->status == 202) co_return Reply{.status = reply->status};
  auto body = parse_json(reply->body);
  if (!body) co_return malformed("reply while " + call.doing);
  co_return Reply{.status = reply->status, .body = std::move(*body), .headers = std::move(reply->headers)};
}

net::Task<Answer<Reply>> Account::attempt(Call call, bool counted) {
  net::Semaphore::Permit of_set;
  net::Semaphore::Permit of_account;
  if (counted) {
    net::Semaphore& slots = slots_by_set_.try_emplace(call.scale_set, max_concurrent_calls_per_set).first->second;
    of_set = co_await slots.acquire();
    of_account = co_await slots_.acquire();
  }
  // A limit on one pool's queue token must not silence the other pools.
  const std::string kind = formatted("{} {}", call.doing, counted ? 0 : call.scale_set);
  if (const auto limit = rate_limits_.find(kind); limit != rate_limits_.end()) {
    Error error = limit->second.first;
    error.retry_after = limit->second.second - net::now();
    if (error.retry_after > 0s) co_return std::unexpected(error);
  }
  Answer<Reply> reply = co_await exchange(std::move(call));
  if (!reply && reply.error().kind == Kind::rate_limited) {
    rate_limits_[kind] = {reply.error(), net::now() + reply.error().retry_after};
  }
  co_return reply;
}

net::Task<Answer<Reply>> Account::send(Call call) {
  return persist(std::move(call), false);
}

net::Task<Answer<Reply>> Account::persist(Call call, bool counted) {
  net::Backoff backoff(1s, longest_wait);
  for (int retries = call.retries;; --retries) {
    Answer<Reply> reply = co_await attempt(call, counted);
    if (reply) co_return reply;

    const Error& error = reply.error();
    const bool worth_retrying = error.kind == Kind::unavailable ||
                                (error.kind == Kind::rate_limited && call.waits_out_limits) ||
                                (error.kind == Kind::unauthorized && call.retry_refusals);
    if (!worth_retrying || retries <= 0 || error.retry_after > longest_wait) co_return reply;
    const Duration pause = error.retry_after > 0s ? error.retry_after : backoff.next();
    co_await net::sleep(pause);
  }
}

net::Task<Answer<std::string>> Account::fetch_token(Call call) {
  const std::string doing = call.doing;
  const auto reply = co_await send(std::move(call));
  if (!reply) co_return std::unexpected(reply.error());
  std::string token = JsonView(reply->body).any_case("token").string();
  if (token.empty()) co_return malformed("reply while " + doing);
  if (const JsonView granted = JsonView(reply->body).any_case("permissions")) permissions_ = granted.string_map();
  co_return token;
}

std::string Account::rest_url() const {
  return rest_base(access_.scope, std::getenv("GITHUB_ACTIONS_FORCE_GHES") != nullptr);
}

net::Task<Answer<Reply>> Account::rest(std::string doing, const std::string& path, std::string etag) {
  Call call{.doing = std::move(doing), .target = rest_url() + path, .retries = 1};
  if (!etag.empty()) call.headers["if-none-match"] = std::move(etag);
  return call_rest(std::move(call));
}

net::Task<Answer<Reply>> Account::post(std::string doing, const std::string& path) {
  return call_rest(
      {.doing = std::move(doing), .method = "POST", .target = rest_url() + path, .body = JsonObject(), .retries = 0});
}

net::Task<Answer<std::optional<bool>>> Account::may_write_actions() {
  if (access_.credentials.token.empty()) {
    const auto token = co_await rest_token();
    if (!token) co_return std::unexpected(token.error());
    co_return std::optional(lowercase(net::value_of(permissions_, "actions")) == "write");
  }
  const auto reply = co_await rest("reading the token's scopes", "/user");
  if (!reply) co_return std::unexpected(reply.error());
  const auto scopes = reply->headers.find("x-oauth-scopes");
  if (scopes == reply->headers.end()) co_return std::optional<bool>();
  co_return std::optional(
      std::ranges::any_of(split(scopes->second, ','), [](std::string_view scope) { return trim(scope) == "repo"; }));
}

net::Task<Answer<Reply>> Account::call_rest(Call call) {
  call.headers["accept"] = "application/vnd.github+json";
  for (bool is_fresh = false;;) {
    if (net::now() >= reading_token_.second) {
      const auto token = co_await rest_token();
      if (!token) co_return std::unexpected(token.error());
      reading_token_ = {*token, net::now() + reading_token_life};
      is_fresh = true;
    }
    call.token = reading_token_.first;
    Answer<Reply> reply = co_await send(call);
    if (reply || reply.error().status != 401) co_return reply;
    reading_token_ = {};
    if (is_fresh) co_return reply;
  }
}

net::Task<Answer<std::string>> Account::rest_token() {
  if (!access_.credentials.token.empty()) co_return access_.credentials.token;
  for (bool corrected = false;; corrected = true) {
    const Duration assumed_offset = github_time() - net::now();
    const auto jwt = app_jwt(access_.credentials, github_time());
    if (!jwt) co_return std::unexpected(Error{.kind = Kind::unauthorized, .message = jwt.error()});
    Answer<std::string> token = co_await fetch_token(
        {.doing = "getting the App's installation token",
         .method = "POST",
         .target = formatted("{}/app/installations/{}/access_tokens", rest_url(), access_.credentials.installation_id),
         .token = *jwt,
         .headers = {{"content-type", "application/vnd.github+json"}}});
    const bool was_misdated = std::chrono::abs(github_time() - net::now() - assumed_offset) > harmless_skew;
    if (token || token.error().status != 401 || !was_misdated || corrected) co_return token;
  }
}

net::Task<Answer<Account::Admin>> Account::sign_in() {
  const std::string rest = rest_url();
  Answer<std::string> token = co_await rest_token();
  if (token) {
    token = co_await fetch_token({.doing = "getting a registration token",
                                  .method = "POST",
                                  .target = rest + scope_path(access_.scope) + "/actions/runners/registration-token",
                                  .token = *token,
                                  .headers = {{"content-type", "application/vnd.github.v3+json"}}});
    const bool is_withheld = !token && (token.error().status == 403 || token.error().status == 404);
    if (is_withheld && token.error().kind != Kind::rate_limited)
      token.error().message += formatted("; the URL must exist, and the credentials need {} for {}",
                                         needed_permission(access_.scope), access_.scope.url());
  }
  // GitHub answers 404 for what the credentials may not see.
  if (!token) co_return std::unexpected(as_sign_in_error(token.error(), Kind::unauthorized));

  auto reply = co_await send({.doing = "signing in to the Actions service",
                              .method = "POST",
                              .target = rest + "/actions/runner-registration",
                              .body = {{"url", access_.scope.url()}, {"runner_event", "register"}},
                              .token = *token,
                              .scheme = "RemoteAuth",
                              .retry_refusals = true});
  if (!reply) co_return std::unexpected(as_sign_in_error(reply.error(), Kind::other));
  auto base = net::parse_url(JsonView(reply->body).any_case("url").view());
  const std::string admin_token = JsonView(reply->body).any_case("token").string();
  if (!base || admin_token.empty()) co_return malformed("reply while signing in to the Actions service");
  while (base->path.ends_with('/')) base->path.pop_back();
  const Duration life = expiry_of(admin_token).value_or(github_time() + 10min) - github_time();
  co_return Admin{.base = *base,
                  .token = admin_token,
                  .renew_at = net::now() + std::max(life - renewal_margin, least_token_life),
                  .expires_at = net::now() + life};
}

net::Task<Answer<Account::Admin>> Account::admin() {
  const auto turn = co_await signing_in_.acquire();
  if (admin_ && net::now() < admin_->renew_at) co_return *admin_;
  if (!refusal_ || net::now() >= refusal_->second) {
    Answer<Admin> fresh = co_await sign_in();
    if (fresh) {
      admin_ = *fresh;
      co_return fresh;
    }
    refusal_ = {fresh.error(), net::now() + refusal_memory};
  }
  if (admin_ && net::now() < admin_->expires_at) co_return *admin_;
  co_return std::unexpected(refusal_->first);
}

net::Task<Answer<Reply>> Account::service(Call call) {
  for (bool renewed = false;; renewed = true) {
    const auto current = co_await admin();
    if (!current) co_return std::unexpected(current.error());
    net::Url url = current->base;
    const auto question = call.target.find('?');
    url.path += call.target.substr(0, question);
    if (question != std::string::npos) url.query += (url.query.empty() ? "" : "&") + call.target.substr(question + 1);
    net::set_parameter(url, "api-version", "6.0-preview");

    Call addressed = call;
    addressed.target = net::to_text(url);
    if (call.token.empty()) addressed.token = current->token;
    Answer<Reply> reply = co_await persist(std::move(addressed), call.token.empty());
    // Tokens have been seen to expire early.
    if (reply || reply.error().status != 401 || !call.token.empty()) co_return reply;
    if (renewed) keep_token_until_ = net::now() + least_token_life;
    if (net::now() < keep_token_until_) co_return reply;
    if (admin_ && admin_->token == current->token) admin_.reset();
  }
}

}  // namespace berth::github
