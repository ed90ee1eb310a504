#include "registry/client.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "net/hosts.hpp"

namespace berth::registry {
namespace {

using enum Failure::Kind;

constexpr Duration resolve_patience = 2s;

constexpr Metric requests{"noe_registry_requests_total", "Requests to registries and their token services."};
constexpr Metric responses{"noe_registry_responses_total", "Their responses."};
constexpr Metric errors{"noe_registry_errors_total", "Requests that got no response."};
constexpr Metric http_count{"noe_http_client__count", "Responses, by host."};
constexpr Metric http_duration{"noe_http_client__duration_seconds", "How long requests took."};
constexpr Metric token_requests{"noe_registry_authentication_cache_requests_total", "Look-ups of a token."};
constexpr Metric token_responses{"noe_registry_authentication_cache_responses_total", "Their hits and misses."};
constexpr Metric rate_remaining{"noe_registry_rate_limit_remaining", "Pulls that the registry still allows."};
constexpr Metric rate_limit{"noe_registry_rate_limit_limit", "Pulls that the registry allows in a window."};
constexpr Metric rate_window{"noe_registry_rate_limit_window_seconds", "The length of that window."};

bool is_redirect(int status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

std::string kind_of(const net::Response& response) {
  const std::string_view type = net::value_of(response.headers, "content-type");
  if (type.contains("image.index") || type.contains("manifest.list")) return "manifest_list";
  return type.contains("manifest") ? "manifest" : "unknown";
}

std::string pause_key(const Reference& image, const Credential& credential) {
  return formatted("{} {}", image.host, credential.fingerprint());
}

/// " (MANIFEST_UNKNOWN)". Only a registry's error code passes, so that Berth relays no other server's text.
std::string error_code(std::string_view body) {
  const Json parsed = parse_json(body).value_or(Json());
  const JsonArray& listed = JsonView(parsed)["errors"].array();
  const std::string_view code = listed.empty() ? "" : JsonView(listed[0])["code"].view();
  const bool plain = code.size() <= 32 && code.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == std::string::npos;
  return plain && !code.empty() ? formatted(" ({})", code) : "";
}

net::Request token_request(net::Url realm, const Challenge& challenge, const Reference& image,
                           const Credential& credential) {
  // The challenge's own scope is not used: a token must open no more than the key that it is kept under says.
  const std::string scope = formatted("repository:{}:pull", image.repository);
  if (!credential.identity_token.empty()) {
    return {.method = "POST",
            .url = net::to_text(realm),
            .headers = {{"content-type", "application/x-www-form-urlencoded"}},
            .body = formatted("grant_type=refresh_token&client_id=berth&service={}&scope={}&refresh_token={}",
                              percent_encode(challenge.service), percent_encode(scope),
                              percent_encode(credential.identity_token))};
  }
  if (!challenge.service.empty()) net::set_parameter(realm, "service", challenge.service);
  net::set_parameter(realm, "scope", scope);
  net::Request request{.url = net::to_text(realm)};
  if (!credential.anonymous()) request.headers["authorization"] = credential.authorization;
  return request;
}

}  // namespace

Client::Client(ClientOptions options, Metrics* metrics)
    : options_(std::move(options)),
      metrics_(metrics),
      transport_(std::make_shared<net::Transport>(net::Transport{.ca = options_.ca, .keep_system_roots = true})) {
  for (std::string& host : options_.insecure_hosts) host = lowercase(host);
}

net::Task<Outcome<net::Response>> Client::fetch(std::string method, Reference image, std::string path,
                                                Credential credential) {
  if (const Pause* pause = pauses_.find(pause_key(image, credential)); pause != nullptr && net::now() < pause->until) {
    co_return failed(unavailable,
                     formatted("{} limits the rate of requests; asking again in {}", image.host,
                               format_duration(std::chrono::ceil<std::chrono::seconds>(pause->until - net::now()))));
  }
  const std::string host = image.api_host();
  const std::string_view scheme = std::ranges::contains(options_.insecure_hosts, host) ? "http" : "https";
  net::Request request{.method = std::move(method),
                       .url = formatted("{}://{}/v2/{}/{}", scheme, host, image.repository, path)};
  if (path.starts_with("manifests/")) request.headers["accept"] = accepted_manifests;

  const std::string grant_key = formatted("{} {}", image.name(), credential.fingerprint());
  const Grant* kept = grants_.find(grant_key);
  const bool granted = kept != nullptr && net::now() < kept->expires_at;
  if (granted || credential.up_front)
    request.headers["authorization"] = granted ? kept->authorization : credential.authorization;
  metrics_->count(token_requests);
  metrics_->count(token_responses, {{"cache", granted ? "hit" : "miss"}});

  auto arrival = co_await follow(request, host);
  // Only the registry itself may ask for its credentials.
  if (arrival && arrival->at_origin && arrival->response.status == 401) {
    const auto challenge = parse_challenge(net::value_of(arrival->response.headers, "www-authenticate"));
    if (!challenge) co_return failed(denied, formatted("{} answered 401 without a Basic or Bearer challenge", host));
    const auto grant = co_await answer(*challenge, image, credential);
    if (!grant) co_return std::unexpected(grant.error());
    request.headers["authorization"] = grant->authorization;
    grants_[grant_key] = *grant;
    arrival = co_await follow(request, host);
  }
  if (arrival && !arrival->at_origin && arrival->response.status == 401)
    arrival = co_await retry_anonymously(request, std::move(*arrival), image);
  if (!arrival) co_return std::unexpected(arrival.error());
  note_rate_limit(image.host, arrival->response.headers);
  if (!arrival->response.ok()) co_return std::unexpected(failure_of(arrival->response, host, image, credential));
  // A HEAD is often free, so only a GET shows that the limit has lifted.
  if (Pause* pause = pauses_.find(pause_key(image, credential)); pause != nullptr && request.method == "GET")
    pause->backoff.reset();
  co_return std::move(arrival->response);
}

net::Task<Outcome<Client::Arrival>> Client::retry_anonymously(net::Request request, Arrival refused, Reference image) {
  const auto challenge = parse_challenge(net::value_of(refused.response.headers, "www-authenticate"));
  if (!challenge || challenge->scheme != Challenge::Scheme::bearer) co_return refused;
  if (const auto scope = split(challenge->scope, ':'); scope.size() == 3) image.repository = scope[1];
  const auto grant = co_await answer(*challenge, image, Credential());
  if (!grant) co_return std::unexpected(grant.error());
  request.url = refused.url;
  request.headers["authorization"] = grant->authorization;
  co_return co_await follow(std::move(request), image.api_host());
}

net::Task<Outcome<Client::Grant>> Client::answer(Challenge challenge, Reference image, Credential credential) {
  if (challenge.scheme == Challenge::Scheme::basic) {
    if (credential.authorization.empty()) co_return failed(denied, image.host + " asks for a user name and password");
    co_return Grant{credential.authorization, net::now() + 1h};
  }
  const auto realm = net::parse_url(challenge.realm);
  if (!realm) co_return failed(invalid, formatted("the token realm of {} is {}", image.host, realm.error()));
  const Time asked_at = net::now();
  const auto arrival = co_await follow(token_request(*realm, challenge, image, credential), image.api_host());
  if (!arrival) co_return std::unexpected(arrival.error());
  if (!arrival->response.ok()) {
    Failure failure = failure_of(arrival->response, "the token service of " + image.host, image, credential);
    if (failure.kind != unavailable) failure.kind = denied;
    co_return std::unexpected(std::move(failure));
  }
  const Json parsed = parse_json(arrival->response.body).value_or(Json());
  const JsonView reply(parsed);
  const std::string token = reply["token"].string(reply["access_token"].view());
  if (token.empty()) co_return failed(unavailable, formatted("the token service of {} gave no token", image.host));
  const std::chrono::seconds lifetime(std::clamp<std::int64_t>(reply["expires_in"].integer(60), 0, 86'400));
  co_return Grant{"Bearer " + token, asked_at + lifetime};
}

net::Task<Outcome<Client::Arrival>> Client::follow(net::Request request, std::string registry) {
  auto url = net::parse_url(request.url);
  bool at_origin = true;
  for (int redirects = 0; url && redirects <= max_redirects; ++redirects) {
    auto response = co_await send(request, *url, registry);
    if (!response) co_return std::unexpected(response.error());
    if (!is_redirect(response->status)) co_return Arrival{std::move(*response), at_origin, net::to_text(*url)};
    auto next = resolve_location(*url, net::value_of(response->headers, "location"));
    if (next && !same_origin(*url, *next)) {
      if (!request.body.empty())
        co_return failed(invalid,
                         formatted("{} redirects a request that holds credentials to another host", url->host));
      request.headers.erase("authorization");
      at_origin = false;
    }
    url = std::move(next);
  }
  co_return failed(invalid,
                   url ? formatted("{} redirects more than {} times", registry, max_redirects)
                       : formatted("{} leads to {}", registry, "an address that is not valid: " + url.error()));
}

net::Task<Outcome<net::Response>> Client::send(net::Request request, net::Url url, std::string registry) {
  if (const auto allowed = check_destination(url, options_.insecure_hosts); !allowed)
    co_return failed(invalid, allowed.error());
  const std::string host = printable(url.authority, 80);
  if (url.authority != registry) {
    const auto addresses = co_await net::addresses_of(url.host, resolve_patience);
    if (std::ranges::any_of(addresses, is_link_local))
      co_return failed(invalid, formatted("refusing {}, which resolves to a link-local address", host));
  }
  request.url = net::to_text(url);
  request.headers["user-agent"] = formatted("berth/{}", version());
  request.transport = transport_;
  request.is_forbidden = is_link_local;
  request.timeout = options_.timeout;
  request.max_body = max_body_bytes;
  const std::string method = request.method;

  metrics_->count(requests);
  const auto started = std::chrono::steady_clock::now();
  auto reply = co_await http_.send(std::move(request));
  metrics_->observe(http_duration, {{"host", host}, {"method", method}}, std::chrono::steady_clock::now() - started);
  if (reply) {
    const std::string status = std::to_string(reply->status);
    metrics_->count(responses, {{"kind", kind_of(*reply)}, {"http_status", status}});
    metrics_->count(http_count, {{"host", host}, {"method", method}, {"code", status}});
    co_return std::move(*reply);
  }
  metrics_->count(errors, {{"errors", "request_failed"}});
  const net::TransportError& error = reply.error();
  std::string message = formatted("{}: {}", host, error.message);
  if (error.kind == net::TransportError::Kind::certificate) message += "; see --registry-ca";
  if (error.message.contains("wrong version number")) message += "; for plain HTTP, see --insecure-registries";
  co_return failed(error.kind == net::TransportError::Kind::too_large ? invalid : unavailable, std::move(message));
}

Failure Client::failure_of(const net::Response& response, std::string_view who, const Reference& image,
                           const Credential& credential) {
  const int status = response.status;
  std::string message = formatted("{} answered {}{}", who, status, error_code(response.body));
  if (status == 429) {
    Pause& pause = pauses_[pause_key(image, credential)];
    // Requests that were already under way count as one refusal.
    const Duration backoff = net::now() < pause.until ? 0s : pause.backoff.next();
    const Duration asked = net::retry_after(response.headers, net::wall_time()).value_or(backoff);
    pause.until = std::max(pause.until, net::now() + asked);
  }
  if (status == 401 || status == 403) return {denied, std::move(message)};
  if (status == 404) return {missing, std::move(message)};
  return {status == 408 || status == 429 || status >= 500 ? unavailable : invalid, std::move(message)};
}

/// The headers read "100;w=21600".
void Client::note_rate_limit(const std::string& host, const net::Headers& headers) {
  const auto note = [&](const Metric& metric, std::string_view text) {
    if (const auto number = parse_integer(trim(text.substr(0, text.find(';')))))
      metrics_->set(metric, {{"registry", host}}, static_cast<double>(*number));
  };
  const std::string_view limit = net::value_of(headers, "ratelimit-limit");
  note(rate_remaining, net::value_of(headers, "ratelimit-remaining"));
  note(rate_limit, limit);
  if (const auto window = limit.find("w="); window != std::string_view::npos)
    note(rate_window, limit.substr(window + 2));
}

}  // namespace berth::registry
