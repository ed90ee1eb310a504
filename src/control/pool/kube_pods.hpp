#pragma once

#include "control/pool/equipment.hpp"
#include "control/pool/pod_api.hpp"
#include "kube/client.hpp"

namespace berth::control {

/// A pool's pods on the real API server.
class KubePods final : public PodApi {
 public:
  KubePods(kube::Client* client, const Equipment* equipment, const model::Nodes* nodes)
      : client_(client), equipment_(equipment), nodes_(nodes) {}

  net::Task<Creation> create(plan::NewPod pod, bool may_exist) override;
  net::Task<plan::Outcome> remove(plan::PodRef pod, bool at_once) override;
  net::Task<plan::Outcome> remove_unbound(plan::PodRef pod) override;
  net::Task<plan::Outcome> nominate(plan::PodRef pod, Name node) override;
  net::Task<plan::Outcome> ungate(plan::PodRef pod) override;
  net::Task<plan::Outcome> steer(plan::Steer action) override;
  net::Task<plan::Outcome> mark(plan::Mark action) override;
  net::Task<plan::Outcome> tolerate_removal(plan::PodRef pod) override;
  net::Task<plan::Outcome> find_jit_config(plan::PodRef runner) override;
  net::Task<plan::Outcome> store_jit_config(plan::PodRef runner, github::JitConfig config,
                                            std::int64_t scale_set) override;
  net::Task<plan::Outcome> sweep_after_hooks(plan::PodRef runner) override;
  net::Task<plan::Outcome> drop_finalizer(plan::PodRef runner) override;

 private:
  kube::Client* client_;
  const Equipment* equipment_;
  const model::Nodes* nodes_;
};

}  // namespace berth::control
