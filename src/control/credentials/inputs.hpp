#pragma once

#include "control/credentials/job_reach.hpp"
#include "control/credentials/references.hpp"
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
};

/// Follows the Secrets and the ConfigMap of one pool.
class InputReader {
 public:
  InputReader(References* references, JobReach* reach) : references_(references), reach_(reach) {}

  /// Nothing while one of them has not been read yet.
  std::optional<Inputs> read(const model::PoolSpec& spec, const model::Key& pool);

 private:
  const References::Reference& follow(kube::Resource resource, const std::string& name);
  std::optional<Problem> lack_of_consent(const model::PoolSpec& spec);
  Result<std::string> proxy_url(const model::ProxyServer& server);
  std::expected<github::Access, Problem> read_access(const model::GitHubSpec& github, StringMap& proxy_variables);

  References* references_;
  JobReach* reach_;
  std::string space_;
  std::string secret_space_;
  std::vector<References::Handle> handles_;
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
