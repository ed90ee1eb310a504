#pragma once

#include <map>
#include <set>

#include "kube/client.hpp"
#include "manifest/blueprint.hpp"

namespace berth::control {

/// By shape.
using Blueprints = std::map<std::string, std::shared_ptr<const manifest::Blueprint>>;

/// Keeps a pool's blueprints in the cluster for as long as slots stand for them, so that a new process can build the
/// runner that an old offer has brought a job for.
class Revisions {
 public:
  Revisions(kube::Client* client, model::Key pool, net::OnException on_exception)
      : client_(client), pool_(std::move(pool)), pruning_(std::move(on_exception)) {}

  /// The first call that succeeds gives what earlier processes have stored, oldest first.
  net::Task<std::expected<std::vector<std::shared_ptr<const manifest::Blueprint>>, kube::Error>> recover();
  net::Task<kube::Answer> store(std::shared_ptr<const manifest::Blueprint> blueprint, manifest::Owner owner,
                                std::int64_t generation);
  /// Deletes all others.
  void keep_only(const Blueprints& blueprints);

 private:
  net::Task<> remove(std::string name);

  kube::Client* client_;
  model::Key pool_;
  /// Their names. Unset until they have been listed.
  std::optional<std::set<std::string>> stored_;
  net::Scope pruning_;
};

}  // namespace berth::control
