#pragma once

#include "arch/architecture.hpp"
#include "kube/client.hpp"
#include "registry/catalog.hpp"

namespace berth::admission {

/// Takes a pod to its decision: reads its pull secrets, looks up its images and decides. The webhook, eviction, pools
/// and `berth arch` all ask here, so they agree and share one cache.
class Resolver {
 public:
  /// A pod is refused or evicted only after a look-up this recent, since a tag may have moved.
  static constexpr Duration recent = 10s;
  static constexpr Duration secret_lifetime = 30s;
  static constexpr std::size_t max_pull_secrets = 32;

  /// Without a client no pull secrets are read.
  Resolver(arch::ArchPolicy policy, registry::CatalogOptions options, kube::Client* client, registry::Metrics* metrics);

  /// Always ends within `patience`. What is not known by then makes the decision incomplete, and its look-up goes on.
  net::Task<arch::ArchDecision> decide(std::string space, arch::ArchSubject subject, Duration patience);

  net::Task<std::vector<model::ImagePlatforms>> look_up(std::string space, arch::ArchSubject subject, Time deadline,
                                                        Duration max_age = Duration::max());

  /// Whether the subject's one image runs more than a shell by itself. Nothing if the registry has not said.
  net::Task<std::optional<bool>> starts_by_itself(std::string space, arch::ArchSubject subject, Duration patience);

  [[nodiscard]] Duration cache_lifetime() const { return catalog_.cache_lifetime(); }
  [[nodiscard]] const arch::ArchPolicy& policy() const { return policy_; }

 private:
  using Names = std::vector<std::string>;
  using Keyring = std::shared_ptr<const registry::Keyring>;

  net::Task<std::vector<model::ImagePlatforms>> ask(std::string space, arch::ArchSubject subject,
                                                    registry::Catalog::Query query);
  net::Task<std::vector<Keyring>> keyrings(model::Key account, Names secrets, Time deadline);
  net::Task<registry::Loaded<Names>> read_account(model::Key key, Names previous);
  net::Task<registry::Loaded<Keyring>> read_secret(model::Key key, Keyring previous);

  arch::ArchPolicy policy_;
  kube::Client* client_;
  registry::Metrics* metrics_;
  registry::Catalog catalog_;
  registry::Memo<Names> accounts_{4096};
  /// Null for one that cannot be used.
  registry::Memo<Keyring> secrets_{1024};
};

}  // namespace berth::admission
