#include "model/consent.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace berth::model {
namespace {

using SecretPurpose = SecretUse::Purpose;

/// In lower case, and without a login, a query or a slash at the end.
std::string plain_url(std::string_view url) {
  std::string plain = lowercase(trim(url.substr(0, url.find_first_of("?#")), " /"));
  const std::size_t scheme = plain.find("://");
  if (scheme == std::string::npos) return "";
  const std::size_t host = scheme + 3;
  const std::size_t login = plain.substr(0, plain.find('/', host)).rfind('@');
  if (login != std::string::npos && login >= host) plain.erase(host, login + 1 - host);
  return plain;
}

bool covers(std::string_view entry, const std::string& url) {
  const auto is_within = [&](const std::string& base) {
    return !base.empty() && (url == base || url.starts_with(base + "/"));
  };
  const auto scope = parse_github_scope(entry);
  return is_within(plain_url(entry)) || (scope && is_within(plain_url(scope->url())));
}

std::vector<std::string> listed(const StringMap& annotations, std::string_view key) {
  const auto found = annotations.find(key);
  std::vector<std::string> entries = split(found != annotations.end() ? found->second : "", ',');
  for (std::string& entry : entries) entry = std::string(trim(entry));
  return entries;
}

}  // namespace

std::string_view SecretUse::field() const {
  constexpr std::array fields{"github.secretName",      "github.proxy.http.secretName", "github.proxy.https.secretName",
                              "demand.feed.secretName", "demand.webhook.secretName",    "github.vault.secretName"};
  return fields.at(std::to_underlying(purpose));
}

SecretUse github_use(const PoolSpec& spec) {
  const GitHubSpec& github = spec.github;
  SecretUse use{SecretPurpose::github, github.secret_name, {plain_url(github.scope.url())}};
  // A proxy can read what passes in plain HTTP, or under a certificate that the pool's author has vouched for.
  const ProxySpec proxy = github.proxy.value_or(ProxySpec());
  const bool is_plain = github.scope.scheme == "http";
  const std::string& route = is_plain ? proxy.http.url : proxy.https.url;
  if (!route.empty() && (is_plain || github.ca_bundle)) use.urls.push_back(plain_url(route));
  if (!github.vault) return use;
  use.purpose = SecretPurpose::vault;
  use.name = github.vault->secret_name;
  if (use.name.empty()) return use;
  for (const std::string& url : github.vault->recipients()) use.urls.push_back(plain_url(url));
  return use;
}

std::vector<SecretUse> secret_uses(const PoolSpec& spec) {
  const GitHubSpec& github = spec.github;
  const ProxySpec proxy = github.proxy.value_or(ProxySpec());
  std::vector<SecretUse> uses;
  const auto add = [&](SecretPurpose purpose, const std::string& name, std::string_view url) {
    if (!name.empty()) uses.push_back({purpose, name, {plain_url(url)}});
  };
  if (SecretUse use = github_use(spec); !use.name.empty()) uses.push_back(std::move(use));
  add(SecretPurpose::http_proxy, proxy.http.secret_name, proxy.http.url);
  add(SecretPurpose::https_proxy, proxy.https.secret_name, proxy.https.url);
  if (spec.demand.feed) add(SecretPurpose::feed, spec.demand.feed->secret_name, spec.demand.feed->url);
  add(SecretPurpose::webhook, spec.demand.webhook_secret_name, github.scope.url());
  return uses;
}

std::string secret_namespace(const PoolSpec& spec, const Key& pool) {
  return spec.github.secret_namespace.empty() ? pool.space.text() : spec.github.secret_namespace;
}

bool consents(const StringMap& annotations, std::string_view space, const SecretUse& use) {
  const std::vector<std::string> spaces = listed(annotations, annotation::for_namespaces);
  const std::vector<std::string> entries = listed(annotations, annotation::for_url);
  return (std::ranges::contains(spaces, space) || std::ranges::contains(spaces, "*")) &&
         std::ranges::all_of(use.urls, [&](const std::string& url) {
           return std::ranges::any_of(entries, [&](const std::string& entry) { return covers(entry, url); });
         });
}

}  // namespace berth::model
