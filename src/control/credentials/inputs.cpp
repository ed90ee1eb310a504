#include "control/credentials/inputs.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/hosts.hpp"

namespace berth::control {
namespace {

std::unexpected<Problem> problem(std::string reason, std::string message) {
  return std::unexpected(Problem{std::move(reason), std::move(message)});
}

bool consents(const vault::Entry& entry, std::string_view space, const model::SecretUse& use) {
  const StringMap annotations{
      {std::string(model::annotation::for_namespaces),
       std::string(net::value_of(entry.metadata, vault::for_namespaces))},
      {std::string(model::annotation::for_url), std::string(net::value_of(entry.metadata, vault::for_url))}};
  return model::consents(annotations, space, use);
}

Condition vault_condition(const Vaults::Reading& reading) {
  constexpr std::string_view type = "VaultRead";
  if (!reading.failure())
    return holds(type, "Read", "the credentials are those of " + reading.query().spec.description());
  return fails(type,
               {"VaultUnavailable", reading.failure()->message + "; the last credentials that were read stay in use"});
}

}  // namespace

const References::Reference& InputReader::follow(kube::Resource resource, const std::string& name) {
  const bool is_secret = resource.plural == kube::secrets.plural;
  return *handles_.emplace_back(references_->follow(resource, {is_secret ? secret_space_ : space_, name}));
}

/// It does not tell whether the Secret exists, which is none of the pool's business.
std::optional<Problem> InputReader::lack_of_consent(const model::PoolSpec& spec) {
  if (secret_space_ == space_) return std::nullopt;
  for (const model::SecretUse& use : model::secret_uses(spec)) {
    const auto& secret = follow(kube::secrets, use.name);
    if (!secret.is_readable()) return Problem{"SecretMissing", secret.data().error()};
    if (model::consents(secret.annotations(), space_, use)) continue;
    return Problem{"SecretNotShared", formatted("{} in namespace {} does not exist, or does not consent: its "
                                                "annotation {} must list {}, and {} must list {}",
                                                secret.description(), secret_space_, model::annotation::for_namespaces,
                                                space_, model::annotation::for_url, join(use.urls, " and "))};
  }
  return std::nullopt;
}

Result<std::string> InputReader::proxy_url(const model::ProxyServer& server) {
  if (server.url.empty()) return "";
  auto url = net::parse_url(server.url);
  if (!url) return fail("the proxy's url is " + url.error());
  if (server.secret_name.empty()) return server.url;
  const auto& secret = follow(kube::secrets, server.secret_name);
  const auto data = secret.data();
  if (!data) return fail(data.error());
  if (!data->contains("username")) return fail(secret.description() + " needs the keys username and password");
  const auto part = [&](std::string_view key) { return percent_encode(trim(net::value_of(*data, key), "\r\n")); };
  url->authority =
      formatted("{}:{}@{}", part("username"), part("password"), url->authority.substr(url->authority.rfind('@') + 1));
  return net::to_text(*url);
}

std::expected<net::Transport, Problem> InputReader::read_trust(const model::GitHubSpec& github) {
  if (!github.ca_bundle) return {};
  const auto& bundle = follow(kube::config_maps, github.ca_bundle->config_map_name);
  const auto files = bundle.data();
  if (!files) return problem("CABundleInvalid", files.error());
  const std::string_view pem = net::value_of(*files, github.ca_bundle->key);
  if (pem.contains("-----BEGIN CERTIFICATE-----"))
    return net::Transport{.ca = std::string(pem), .keep_system_roots = true};
  return problem("CABundleInvalid",
                 formatted("{} has no PEM certificate under the key {}", bundle.description(), github.ca_bundle->key));
}

/// Never through the pool's proxy, whose owner could read the login. Nor may the pool vouch for who gets Berth's token.
std::expected<StringMap, Problem> InputReader::read_vault(const model::PoolSpec& spec, const net::Transport& trust) {
  vault::Query query{.spec = *spec.github.vault};
  const bool is_itself = query.spec.secret_name.empty();
  if (is_itself) {
    const auto identity = vaults_->identity_for(query.spec);
    if (!identity) return problem("VaultNotAllowed", identity.error());
    query.identity_file = *identity;
  } else {
    const auto login = follow(kube::secrets, query.spec.secret_name).data();
    if (!login) return problem("SecretMissing", login.error());
    query.login = *login;
    query.transport = trust;
  }
  reading_ = vaults_->follow(query, last_reading_.get());
  const auto& entry = reading_->entry();
  const vault::Failure failure = reading_->failure().value_or(vault::Failure());
  if (!entry && !failure.is_refusal) return problem("VaultUnavailable", failure.message);
  if (!is_itself)
    return entry ? std::expected<StringMap, Problem>(entry->data) : problem("VaultRefused", failure.message);
  // What Berth can read is not thereby every pool's to use, nor to know of.
  const model::SecretUse use = model::github_use(spec);
  if (entry && consents(*entry, space_, use)) return entry->data;
  return problem(
      "VaultRefused",
      formatted("{} does not exist, is not Berth's to read, or does not consent: its metadata {} must list "
                "{}, and {} must list {}",
                query.spec.description(), vault::for_namespaces, space_, vault::for_url, join(use.urls, " and ")));
}

std::expected<github::Credentials, Problem> InputReader::read_credentials(const model::PoolSpec& spec,
                                                                          const net::Transport& trust) {
  const model::GitHubSpec& github = spec.github;
  const auto from_secret = [&] {
    return follow(kube::secrets, github.secret_name).data().transform_error([](const std::string& error) {
      return Problem{"SecretMissing", error};
    });
  };
  const auto data = github.vault ? read_vault(spec, trust) : from_secret();
  if (!data) return std::unexpected(data.error());
  return github::read_credentials(*data).transform_error([&](const std::string& error) {
    const std::string source = github.vault ? github.vault->description() : "Secret " + printable(github.secret_name);
    return Problem{"SecretInvalid", formatted("{}: {}", source, error)};
  });
}

std::expected<github::Access, Problem> InputReader::read_access(const model::PoolSpec& spec,
                                                                StringMap& proxy_variables) {
  const model::GitHubSpec& github = spec.github;
  const auto trust = read_trust(github);
  if (!trust) return std::unexpected(trust.error());
  const auto credentials = read_credentials(spec, *trust);
  if (!credentials) return std::unexpected(credentials.error());
  github::Access access{github.scope, *credentials, *trust};
  if (github.proxy) {
    const auto http = proxy_url(github.proxy->http);
    const auto https = proxy_url(github.proxy->https);
    if (!http || !https) return problem("ProxyInvalid", http ? https.error() : http.error());
    access.transport.proxy = github.scope.scheme == "https" ? *https : *http;
    access.transport.no_proxy = join(github.proxy->no_proxy, ",");
    proxy_variables = {{"http_proxy", *http},
                       {"https_proxy", *https},
                       {"no_proxy", net::without_wildcards(access.transport.no_proxy)}};
  }
  return access;
}

std::optional<Inputs> InputReader::read(const model::PoolSpec& spec, const model::Key& pool) {
  // The old handles go last, so that what is still named keeps its watch.
  const auto previous = std::exchange(handles_, {});
  last_reading_ = std::exchange(reading_, nullptr);
  space_ = pool.space;
  secret_space_ = model::secret_namespace(spec, pool);
  const JobReach::Verdict reach =
      model::secret_uses(spec).empty() ? JobReach::Verdict() : reach_->judge(pool, secret_space_);

  Inputs inputs;
  if (const auto refusal = reach.exposure.or_else([&] { return lack_of_consent(spec); })) {
    inputs = {.access = std::unexpected(*refusal), .is_withheld = refusal->reason != "SecretMissing"};
    inputs.feed_token = inputs.webhook_secret = fail("the pool's Secrets are not used; see the condition Connected");
  } else {
    inputs.access = read_access(spec, inputs.proxy_variables);
    if (reading_ && inputs.access) inputs.vault = vault_condition(*reading_);
    inputs.is_withheld = !inputs.access && inputs.access.error().reason == "VaultRefused";
    const model::DemandSpec& demand = spec.demand;
    if (demand.feed && !demand.feed->secret_name.empty())
      inputs.feed_token = follow(kube::secrets, demand.feed->secret_name).value("token");
    if (!demand.webhook_secret_name.empty())
      inputs.webhook_secret = follow(kube::secrets, demand.webhook_secret_name).value("secret");
  }
  last_reading_ = nullptr;
  if (!reach.is_known || (reading_ && !reading_->settled()) ||
      !std::ranges::all_of(handles_, [](const References::Handle& handle) { return handle->settled(); }))
    return std::nullopt;
  return inputs;
}

std::shared_ptr<github::Service> Accounts::service_for(const github::Access& access) {
  std::erase_if(services_, [](const auto& service) { return service.expired(); });
  for (const auto& known : services_) {
    if (auto service = known.lock(); service->access() == access) return service;
  }
  auto service = std::make_shared<github::Service>(std::make_shared<github::Account>(&http_, access));
  services_.push_back(service);
  return service;
}

}  // namespace berth::control
