#pragma once

#include "model/pool_spec.hpp"

// Which Secrets hold a pool's credentials, and what one in another namespace has to consent to.

namespace berth::model {

struct SecretUse {
  enum class Purpose { github, http_proxy, https_proxy, feed, webhook, vault };

  Purpose purpose = Purpose::github;
  std::string name;
  /// Whoever gets to see the credentials. For a webhook's secret, which is not sent, the pool's URL.
  std::vector<std::string> urls;

  /// The field of the spec that names the Secret, such as "demand.feed.secretName".
  [[nodiscard]] std::string_view field() const;
};

/// Of the Secret that has GitHub's credentials or opens the vault with them. Where Berth signs in to a vault as itself,
/// it has no name, and the vault's entry has to consent.
SecretUse github_use(const PoolSpec& spec);
std::vector<SecretUse> secret_uses(const PoolSpec& spec);

std::string secret_namespace(const PoolSpec& spec, const Key& pool);

/// Whether a Secret with these annotations lets the pools of that namespace use it so.
bool consents(const StringMap& annotations, std::string_view space, const SecretUse& use);

}  // namespace berth::model
