#include "dashboard/site.hpp"

#include <algorithm>
#include <array>

#include <arpa/inet.h>

#include "base/text.hpp"

namespace berth::dashboard {
namespace {

struct Asset {
  std::string_view path;
  std::string_view text;
};

constexpr auto assets = std::to_array<Asset>({
#include "assets.inc"
});

/// Trusted Types make the browser itself refuse a string as markup, should the script ever try.
constexpr std::string_view policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

std::string content_type(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

bool is_address(int family, const std::string& text) {
  in6_addr parsed{};
  return ::inet_pton(family, text.c_str(), &parsed) == 1;
}

bool is_from_another_site(const net::ServerRequest& request) {
  const std::string_view site = net::value_of(request.headers, "sec-fetch-site");
  return site == "cross-site" || site == "same-site";
}

net::Response route(const net::ServerRequest& request, const std::vector<std::string>& hosts,
                    const std::function<Json(const StringMap&)>& state) {
  if (!is_known_host(net::value_of(request.headers, "host"), hosts))
    return net::text_response(403, "the dashboard does not answer to this name; see --dashboard-hosts\n");
  if (request.method != "GET" && request.method != "HEAD") {
    net::Response refusal = net::text_response(405, "the dashboard is read-only\n");
    refusal.headers["allow"] = "GET, HEAD";
    return refusal;
  }
  if (request.path == "/api/state") {
    // Another site's page could not read the answer, but it could keep the operator busy making it.
    if (is_from_another_site(request)) return net::text_response(403, "only for the dashboard's own page\n");
    return net::json_response(200, state(request.query));
  }
  const std::string_view path = request.path == "/" ? std::string_view("/index.html") : request.path;
  const auto* const asset = std::ranges::find(assets, path, &Asset::path);
  if (asset == assets.end()) return net::text_response(404, "try /\n");
  return {.headers = {{"content-type", content_type(path)}}, .body = std::string(asset->text)};
}

}  // namespace

bool is_known_host(std::string_view header, const std::vector<std::string>& names) {
  if (const auto colon = header.find_last_not_of("0123456789"); colon != std::string::npos && header[colon] == ':')
    header = header.substr(0, colon);
  const std::string host = lowercase(header);
  if (host.starts_with('[') && host.ends_with(']')) return is_address(AF_INET6, host.substr(1, host.size() - 2));
  return host == "localhost" || is_address(AF_INET, host) ||
         std::ranges::any_of(names, [&](const std::string& name) { return lowercase(name) == host; });
}

net::Response respond(const net::ServerRequest& request, const std::vector<std::string>& hosts,
                      const std::function<Json(const StringMap&)>& state) {
  return confined(route(request, hosts, state));
}

bool is_for_records(const net::ServerRequest& request, const std::vector<std::string>& hosts) {
  return request.method == "POST" && (request.path == "/api/jobs" || request.path == "/api/usage") &&
         is_known_host(net::value_of(request.headers, "host"), hosts) && !is_from_another_site(request);
}

net::Response confined(net::Response response) {
  response.headers["content-security-policy"] = policy;
  response.headers["cache-control"] = "no-store";
  response.headers["cross-origin-resource-policy"] = "same-origin";
  response.headers["referrer-policy"] = "no-referrer";
  response.headers["x-content-type-options"] = "nosniff";
  return response;
}

}  // namespace berth::dashboard
