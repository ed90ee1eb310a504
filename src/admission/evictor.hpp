#pragma once

#include "admission/notices.hpp"
#include "admission/registration.hpp"
#include "admission/resolver.hpp"
#include "kube/watch.hpp"
#include "net/retry.hpp"

namespace berth::admission {

/// A bound pod that is not Ready, and that its controller would make again somewhere else.
struct Suspect {
  model::Key key;
  std::string uid;
  std::string node;
  Json controller;
  arch::ArchSubject subject;
};

/// Every state of a pod is judged afresh, so one first seen unbound is checked once it is bound.
std::optional<Suspect> suspect_of(JsonView pod, const Reach& reach, const arch::ArchPolicy& policy);

/// Evicts pods that slipped past the webhook onto a node where an image of theirs cannot run.
class Evictor {
 public:
  Evictor(Reach reach, kube::Client* client, Resolver* resolver, Notices* notices, registry::Metrics* metrics);

 private:
  struct Case {
    std::string uid;
    std::vector<std::string> images;
    net::Scope checking;
  };
  /// A controller may put the next pod in the same place.
  struct Pace {
    Time next;
    net::Backoff backoff{2s, 10min};
  };
  enum class Verdict { fits, misfit, unsure };
  struct Finding {
    Verdict verdict = Verdict::unsure;
    std::string misfit;
  };

  void observe(JsonView pod);
  net::Task<> check(Suspect suspect);
  net::Task<Finding> examine(Suspect suspect, Duration max_age);
  net::Task<registry::Loaded<model::Platform>> read_node(std::string name);
  net::Task<registry::Loaded<bool>> evict(Suspect suspect, std::string why);

  Reach reach_;
  kube::Client* client_;
  Resolver* resolver_;
  Notices* notices_;
  registry::Metrics* metrics_;
  registry::Memo<model::Platform> nodes_{4096};
  /// By the pod's UID: whether it is gone. The watch may end a case before its eviction is answered and reported.
  registry::Memo<bool> evictions_{1024};
  registry::Lru<Pace> paces_{1024};
  std::map<model::Key, Case> cases_;
  std::vector<std::unique_ptr<kube::Watch>> watches_;
};

}  // namespace berth::admission
