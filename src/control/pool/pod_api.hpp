#pragma once

#include "github/wire.hpp"
#include "net/task.hpp"
#include "plan/actions.hpp"

namespace berth::control {

/// What the executor asks of Kubernetes, for one pool. Nothing is tried twice here. A write on a pod names its UID,
/// and the outcome is `absent` if that pod has gone.
class PodApi {
 public:
  struct Creation {
    plan::Outcome outcome;
    Name uid;
  };

  PodApi() = default;
  PodApi(const PodApi&) = delete;
  PodApi& operator=(const PodApi&) = delete;
  virtual ~PodApi() = default;

  /// `may_exist`: an earlier attempt has failed, so a pod of that name is the one that it made.
  virtual net::Task<Creation> create(plan::NewPod pod, bool may_exist) = 0;
  virtual net::Task<plan::Outcome> remove(plan::PodRef pod, bool at_once) = 0;
  /// Refused if it has a node, which the cache may not show yet.
  virtual net::Task<plan::Outcome> remove_unbound(plan::PodRef pod) = 0;
  /// An empty node withdraws the nomination. A pod that is bound needs none.
  virtual net::Task<plan::Outcome> nominate(plan::PodRef pod, Name node) = 0;
  virtual net::Task<plan::Outcome> ungate(plan::PodRef pod) = 0;
  virtual net::Task<plan::Outcome> steer(plan::Steer action) = 0;
  virtual net::Task<plan::Outcome> mark(plan::Mark action) = 0;
  /// Lets it onto a node that an autoscaler has tainted.
  virtual net::Task<plan::Outcome> tolerate_removal(plan::PodRef pod) = 0;

  virtual net::Task<plan::Outcome> find_jit_config(plan::PodRef runner) = 0;
  virtual net::Task<plan::Outcome> store_jit_config(plan::PodRef runner, github::JitConfig config,
                                                    std::int64_t scale_set) = 0;
  /// Deletes the pods, Jobs and Secrets that the runner's hooks have made.
  virtual net::Task<plan::Outcome> sweep_after_hooks(plan::PodRef runner) = 0;
  virtual net::Task<plan::Outcome> drop_finalizer(plan::PodRef runner) = 0;
};

}  // namespace berth::control
