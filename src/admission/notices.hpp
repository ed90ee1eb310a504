#pragma once

#include "kube/client.hpp"
#include "registry/memo.hpp"

namespace berth::admission {

/// The owner reference of the pod's controller; null without one.
JsonView controller_of(JsonView pod);

/// Records Warning Events on a pod's controller, whose user never sees what a request was told. One a minute for each
/// controller and reason, and 16 under way at most.
class Notices {
 public:
  explicit Notices(kube::Client* client) : client_(client) {}

  void warn(const std::string& space, JsonView controller, std::string_view reason, std::string_view message);

 private:
  kube::Client* client_;
  registry::Lru<Time> quiet_until_{1024};
  net::Scope sending_;
};

}  // namespace berth::admission
