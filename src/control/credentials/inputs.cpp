#include "control/credentials/inputs.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/hosts.hpp"

namespace berth::control {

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

std::expected<github::Access, Problem> InputReader::read_access(const model::GitHubSpec& github,
                                                                StringMap& proxy_variables) {
  const auto problem = [](std::string reason, std::string message) {
    return std::unexpected(Problem{std::move(reason), std::move(message)});
  };
  github::Access access{.scope = github.scope};

  const auto& secret = follow(kube::secrets, github.secret_name);
  const auto data = secret.data();
  if (!data) return problem("SecretMissing", data.error());
  const auto credentials = github::read_credentials(*data);
  if (!credentials) return problem("SecretInvalid", formatted("{}: {}", secret.description(), credentials.error()));
  access.credentials = *credentials;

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
  if (github.ca_bundle) {
    const auto& bundle = follow(kube::config_maps, github.ca_bundle->config_map_name);
    const auto files = bundle.data();
    if (!files) return problem("CABundleInvalid", files.error());
    access.transport.ca = net::value_of(*files, github.ca_bundle->key);
    access.transport.keep_system_roots = true;
    if (!access.transport.ca.contains("-----BEGIN CERTIFICATE-----")) {
      return problem("CABundleInvalid", formatted("{} has no PEM certificate under the key {}", bundle.description(),
                                                  github.ca_bundle->key));
    }
  }
  return access;
}

std::optional<Inputs> InputReader::read(const model::PoolSpec& spec, const model::Key& pool) {
  // The old handles go last, so that what is still named keeps its watch.
  const auto previous = std::exchange(handles_, {});
  space_ = pool.space;
  secret_space_ = model::secret_namespace(spec, pool);
  const JobReach::Verdict reach = reach_->judge(pool, secret_space_);

  Inputs inputs;
  if (const auto refusal = reach.exposure.or_else([&] { return lack_of_consent(spec); })) {
    inputs = {.access = std::unexpected(*refusal), .is_withheld = refusal->reason != "SecretMissing"};
    inputs.feed_token = inputs.webhook_secret = fail("the pool's Secrets are not used; see the condition Connected");
  } else {
    inputs.access = read_access(spec.github, inputs.proxy_variables);
    const model::DemandSpec& demand = spec.demand;
    if (demand.feed && !demand.feed->secret_name.empty())
      inputs.feed_token = follow(kube::secrets, demand.feed->secret_name).value("token");
    if (!demand.webhook_secret_name.empty())
      inputs.webhook_secret = follow(kube::secrets, demand.webhook_secret_name).value("secret");
  }
  if (!reach.is_known ||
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
