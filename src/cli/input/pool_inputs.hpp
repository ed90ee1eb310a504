#pragma once

#include "control/credentials/inputs.hpp"
#include "net/loop.hpp"

namespace berth::cli {

/// Reads pools' Secrets with the operator's own code, so that a command never uses one that the operator would refuse.
class PoolInputs {
 public:
  PoolInputs(kube::Client* client, const std::string& own_namespace, Duration timeout)
      : timeout_(timeout),
        references_(client, [this] { changed_.notify(); }),
        vaults_({}, [this] { changed_.notify(); }),
        reach_(client, own_namespace, [this] { changed_.notify(); }) {}

  /// For every pool whose jobs might reach the Secrets, before prepare().
  void observe(const model::Key& pool, const model::PoolSpec& spec) {
    if (!spec.workers) reach_.observe(pool, std::make_shared<const model::PoolSpec>(spec));
  }
  net::Task<bool> prepare() { return net::within(timeout_, reach_.review_all()); }

  /// Nothing if the API server does not answer.
  net::Task<std::optional<control::Inputs>> read(model::Key pool, const model::PoolSpec* spec) {
    control::InputReader reader(&references_, &vaults_, &reach_);
    const Time deadline = net::now() + timeout_;
    while (true) {
      auto inputs = reader.read(*spec, pool);
      if (inputs || net::now() >= deadline) co_return inputs;
      co_await changed_.wait(deadline - net::now());
    }
  }

 private:
  Duration timeout_;
  net::Signal changed_;
  control::References references_;
  control::Vaults vaults_;
  control::JobReach reach_;
};

}  // namespace berth::cli
