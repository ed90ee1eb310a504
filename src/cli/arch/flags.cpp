#include "cli/arch/flags.hpp"

#include <cstdlib>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "net/crypto.hpp"
#include "net/files.hpp"

namespace berth::cli {
namespace {

constexpr auto namespace_file = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

Result<> check_label_key(std::string_view key) {
  if (lowercase(key).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-/") == std::string::npos) return {};
  return fail(formatted("\"{}\" is not the key of a label", printable(key, 70)));
}

Flag checked(Flag flag, Check check) {
  flag.take = [check, take = flag.take](const std::string& value) {
    return check(value).and_then([&] { return take(value); });
  };
  return flag;
}

void add_policy_flags(Command& command, arch::ArchPolicy* policy) {
  command.add(list_flag("--cluster-schedulable-archs", "ARCH",
                        "The architectures that the cluster has or can get, perhaps with a CPU level as in amd64/v3; "
                        "by default all",
                        &policy->schedulable, model::check_architecture_and_level));
  command.add(checked(
      text_flag("--preferred-arch", "ARCH", "Pin pods to it where all their images support it", &policy->preferred),
      [](std::string_view name) { return name.empty() ? Result<>() : model::check_architecture(name); }));
  command.add(toggle_flag("--soft-preferred-arch",
                          "Give a preferred architecture a weight instead of pinning pods to it",
                          &policy->soft_preference));
  command.add(choice_flag("--system-os", {"linux", "windows"}, "The system of pods that name none", &policy->os));
  command.add(list_flag("--match-node-labels", "KEY", "Copy these labels of a pod to its node selector",
                        &policy->match_node_labels, check_label_key));
}

void add_registry_flags(Command& command, registry::CatalogOptions* catalog) {
  command.add({.names = "--registry-proxies",
               .value_name = "PATTERN=HOST,…",
               .help = "Look up the images of matching registries at another",
               .kind = Flag::Kind::list,
               .take = [catalog](const std::string& text) {
                 return registry::parse_proxy(text).transform(
                     [&](registry::Proxy proxy) { catalog->proxies.push_back(std::move(proxy)); });
               }});
  command.add(list_flag("--private-registries", "PATTERN", "Never look up matching images anonymously",
                        &catalog->private_patterns));
  command.add(list_flag("--insecure-registries", "HOST[:PORT]", "Speak plain HTTP to these",
                        &catalog->client.insecure_hosts, registry::check_host));
  command.add(certificates_flag("--registry-ca", "Trust these certificates beside the system's", &catalog->client.ca));
  command.add(duration_flag("--registry-timeout", "The limit for one request", 100ms, &catalog->client.timeout));
  command.add(duration_flag("--registry-cache-ttl", "How long an image's platforms are kept before they are checked",
                            1s, &catalog->cache_lifetime));
  command.add(integer_flag("--registry-cache-size", "How many images' platforms are kept", 1, &catalog->cache_size));

  registry::CredentialPaths& paths = catalog->paths;
  command.add(text_flag("--docker-config", "PATH", "A Docker config; by default as Docker or the kubelet finds one",
                        &paths.docker_config));
  command.add(text_flag("--containerd-config", "PATH", "containerd's TOML files; by default /etc/containerd",
                        &paths.containerd_config));
  command.add(text_flag("--image-credential-provider-config", "PATH", "The kubelet's CredentialProviderConfig",
                        &paths.provider_config));
  command.add(
      text_flag("--image-credential-provider-bin-dir", "DIR", "Where its providers are", &paths.provider_bin_dir));
}

}  // namespace

void add_arch_flags(Command& command, ArchSettings* settings) {
  add_policy_flags(command, &settings->policy);
  add_registry_flags(command, &settings->catalog);
}

Result<> complete(ArchSettings& settings) {
  const arch::ArchPolicy& policy = settings.policy;
  if (!policy.preferred.empty() && !policy.can_have(policy.preferred)) {
    return fail(formatted("--preferred-arch={} is not in --cluster-schedulable-archs={}", policy.preferred,
                          join(policy.schedulable, ",")));
  }
  return registry::read_credential_files(settings.catalog.paths).transform([&](registry::CredentialFiles files) {
    settings.catalog.files = std::move(files);
  });
}

void add_reach_flags(Command& command, admission::Reach* reach) {
  if (std::getenv("KUBERNETES_SERVICE_HOST") != nullptr)
    reach->own_namespace = trim(net::read_file(namespace_file).value_or(reach->own_namespace));
  command.add(list_flag("--arch-namespaces", "NAME", "The webhook acts in these namespaces only", &reach->namespaces,
                        check_namespace));
  command.add(list_flag("--arch-exclude-namespaces", "NAME", "It leaves these alone, as it does kube-system",
                        &reach->excluded, check_namespace));
  command.add(namespace_flag("--own-namespace",
                             "Berth's namespace, which holds the webhook's certificate and which no job may reach",
                             &reach->own_namespace));
}

Flag certificates_flag(std::string names, std::string help, std::string* pem) {
  return {.names = std::move(names),
          .value_name = "FILE",
          .help = std::move(help),
          .kind = Flag::Kind::repeated,
          .take = [pem](const std::string& path) -> Result<> {
            const auto text = net::read_file(path);
            if (!text) return fail(text.error());
            if (const auto valid = net::certificate_validity(*text); !valid)
              return fail(formatted("{} is {}", path, valid.error()));
            if (text->contains("PRIVATE KEY")) return fail(formatted("{} also holds a private key", path));
            pem->append(without_byte_order_mark(*text)).push_back('\n');
            return {};
          }};
}

}  // namespace berth::cli
