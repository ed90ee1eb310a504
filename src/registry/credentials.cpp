#include "registry/credentials.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"

namespace berth::registry {
namespace {

Result<Provider> decode_provider(JsonView entry) {
  Provider provider{.name = entry["name"].string(),
                    .api_version = entry["apiVersion"].string(),
                    .patterns = entry["matchImages"].strings()};
  if (provider.name.empty() || provider.name.contains('/') || provider.name.starts_with('.'))
    return fail("name must be that of a program in --image-credential-provider-bin-dir");
  if (!provider.api_version.starts_with("credentialprovider.kubelet.k8s.io/"))
    return fail("apiVersion must be one such as credentialprovider.kubelet.k8s.io/v1");
  if (provider.patterns.empty()) return fail("matchImages must list at least one pattern");
  const auto duration = parse_duration(entry["defaultCacheDuration"].scalar());
  if (!duration) return fail("defaultCacheDuration: " + duration.error());
  provider.cache_duration = *duration;
  for (const JsonView argument : entry["args"].array()) provider.arguments.push_back(argument.scalar());
  for (const JsonView variable : entry["env"].array())
    provider.environment[variable["name"].string()] = variable["value"].scalar();
  return provider;
}

}  // namespace

std::string Credential::fingerprint() const {
  return anonymous() ? "" : sha256(formatted("{}:{}{}", authorization.size(), authorization, identity_token));
}

Result<Credential> decode_credential(JsonView entry, std::string source) {
  Credential credential{.source = std::move(source), .identity_token = entry.any_case("identitytoken").string()};
  if (const std::string_view token = entry.any_case("registrytoken").view(); !token.empty()) {
    credential.authorization = formatted("Bearer {}", token);
    credential.up_front = true;
  } else if (const std::string_view auth = entry.any_case("auth").view(); !auth.empty()) {
    const auto login = from_base64(auth);
    if (!login || !login->contains(':')) return fail("auth is not USER:PASSWORD in base64");
    // `echo user:password | base64` leaves a line break that no password has.
    credential.authorization = "Basic " + to_base64(trim(*login, "\r\n"));
  } else if (const std::string password = entry.any_case("password").scalar(); !password.empty()) {
    credential.authorization = "Basic " + to_base64(entry.any_case("username").scalar() + ":" + password);
  }
  return credential;
}

void Keyring::add(std::string pattern, Credential credential) {
  if (credential.anonymous()) return;
  const auto shorter = std::ranges::find_if(entries_, [&](const auto& it) { return it.first.size() < pattern.size(); });
  entries_.emplace(shorter, std::move(pattern), std::move(credential));
}

void Keyring::add(const Keyring& other) {
  for (const auto& [pattern, credential] : other.entries_) add(pattern, credential);
}

std::vector<Credential> Keyring::find(const Reference& image) const {
  std::vector<Credential> found;
  for (const auto& [pattern, credential] : entries_) {
    if (matches(pattern, image)) found.push_back(credential);
  }
  return found;
}

Result<DockerConfig> parse_docker_config(std::string_view text, const std::string& source) {
  if (trim(text).empty()) return DockerConfig();
  const auto parsed = parse_json(text);
  if (!parsed) return fail(parsed.error());
  const JsonView file(*parsed);
  if (!parsed->is_object()) return fail("not a JSON object");
  if (file["auths"] && !file["auths"].json().is_object()) return fail("auths must map servers to credentials");
  DockerConfig config{.helpers = file["credHelpers"].string_map()};
  for (const auto& [server, entry] : (file["auths"] ? file["auths"] : file).object()) {
    auto credential = decode_credential(entry, source);
    if (!credential) return fail(formatted("for {}, {}", printable(server, 80), credential.error()));
    config.keyring.add(server, std::move(*credential));
    // Some helpers give their token whatever host is named, so the store is asked only about those that were logged in
    // to.
    if (!file["credsStore"].view().empty()) config.helpers.emplace(server, file["credsStore"].string());
  }
  return config;
}

Result<Keyring> decode_pull_secret(JsonView secret) {
  const std::string_view type = secret["type"].view();
  if (type != "kubernetes.io/dockerconfigjson" && type != "kubernetes.io/dockercfg")
    return fail("its type is not kubernetes.io/dockerconfigjson or kubernetes.io/dockercfg");
  const auto text = from_base64(secret["data"][type.ends_with("json") ? ".dockerconfigjson" : ".dockercfg"].view());
  return parse_docker_config(text.value_or(""), "the Secret " + secret["metadata"]["name"].string())
      .transform([](DockerConfig config) { return std::move(config.keyring); });
}

Result<std::vector<Provider>> parse_provider_config(std::string_view text) {
  const auto parsed = parse_yaml(text);
  if (!parsed) return fail(parsed.error());
  const JsonView file(*parsed);
  if (file["kind"].view() != "CredentialProviderConfig") return fail("kind must be CredentialProviderConfig");
  if (file["providers"].array().empty()) return fail("providers must list at least one");
  std::vector<Provider> providers;
  for (std::size_t index = 0; const JsonView entry : file["providers"].array()) {
    auto provider = decode_provider(entry);
    if (!provider) return fail(formatted("providers[{}].{}", index, provider.error()));
    if (!entry["tokenAttributes"]["requireServiceAccount"].boolean()) providers.push_back(std::move(*provider));
    ++index;
  }
  return providers;
}

}  // namespace berth::registry
