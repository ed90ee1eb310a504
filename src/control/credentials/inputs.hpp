#pragma once

#include "control/credentials/job_reach.hpp"
#include "control/credentials/references.hpp"
#include "control/credentials/vaults.hpp"
#include "control/report/conditions.hpp"
#include "github/service.hpp"
#include "model/pool_spec.hpp"
#include "plan/decide.hpp"

namespace berth::control {

/// What a pool's spec points to, looked up.
struct Inputs {
  std::expected<github::Access, Problem> access;
  /// http_proxy and its kin, with their passwords.
  StringMap proxy_variables;
  Result<std::string> feed_token;
  Result<std::string> webhook_secret;
  /// The credentials are not to be used, so any that were read earlier are given up too.
  bool is_withheld = false;
  /// Set once a vault has been asked.
  std::optional<Condition> vault;
};

/// Follows the Secrets, the ConfigMap and the vault of one pool.
class InputReader {
 public:
  InputReader(References* references, Vaults* vaults, JobReach* reach)
      : references_(references), vaults_(vaults), reach_(reach) {}

  /// Nothing while one of them has not been read yet.
  std::optional<Inputs> read(const model::PoolSpec& spec, const model::Key& pool);
  /// GitHub has turned the credentials down.
  void doubt() {
    if (reading_) reading_->doubt();
  }

 private:
  const References::Reference& follow(kube::Resource resource, const std::string& name);
  std::optional<Problem> lack_of_consent(const model::PoolSpec& spec);
  Result<std::string> proxy_url(const model::ProxyServer& server);
  std::expected<net::Transport, Problem> read_trust(const model::GitHubSpec& github);
  std::expected<StringMap, Problem> read_vault(const model::PoolSpec& spec, const net::Transport& trust);
  std::expected<github::Credentials, Problem> read_credentials(const model::PoolSpec& spec,
                                                               const net::Transport& trust);
  std::expected<github::Access, Problem> read_access(const model::PoolSpec& spec, StringMap& proxy_variables);

  References* references_;
  Vaults* vaults_;
  JobReach* reach_;
  std::string space_;
  std::string secret_space_;
  std::vector<References::Handle> handles_;
  Vaults::Handle reading_;
  /// While read() runs, the one before.
  Vaults::Handle last_reading_;
};

/// Hands out one Service for each distinct access, so that pools share tokens and rate limits.
class Accounts {
 public:
  std::shared_ptr<github::Service> service_for(const github::Access& access);
  void fence(std::function<bool()> is_open) { http_.fence(std::move(is_open)); }

 private:
  net::HttpClient http_;
  std::vector<std::weak_ptr<github::Service>> services_;
};

}  // namespace berth::control
