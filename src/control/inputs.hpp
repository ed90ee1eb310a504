#pragma once

#include "control/conditions.hpp"
#include "control/references.hpp"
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
};

/// Follows the Secrets and the ConfigMap of one pool.
class InputReader {
 public:
  explicit InputReader(References* references) : references_(references) {}

  /// Nothing while one of them has not been read yet.
  std::optional<Inputs> read(const model::PoolSpec& spec, const std::string& space);

 private:
  const References::Reference& follow(kube::Resource resource, const std::string& name);
  Result<std::string> proxy_url(const model::ProxyServer& server);
  std::expected<github::Access, Problem> read_access(const model::GitHubSpec& github, StringMap& proxy_variables);

  References* references_;
  std::string space_;
  std::vector<References::Handle> handles_;
};

/// Hands out one Account for each distinct access, so that pools share tokens and rate limits.
class Accounts {
 public:
  github::Service service_for(const github::Access& access);
  void fence(std::function<bool()> is_open) { http_.fence(std::move(is_open)); }

 private:
  net::HttpClient http_;
  std::vector<std::weak_ptr<github::Account>> accounts_;
};

}  // namespace berth::control
