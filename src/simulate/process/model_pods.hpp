#pragma once

#include "control/pool/pod_api.hpp"
#include "plan/state.hpp"
#include "simulate/molds.hpp"
#include "simulate/world.hpp"

namespace berth::simulate {

/// A pool's pods in the model cluster.
class ModelPods final : public control::PodApi {
 public:
  ModelPods(World* world, std::size_t pool, const plan::PoolState* state) : world_(world), pool_(pool), state_(state) {}

  /// Pods of this revision can be created from now on.
  void learn(const PoolModel& revision) { molds_.try_emplace(revision.shape.id, world_->cluster, revision); }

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
  [[nodiscard]] Pod draft(const plan::NewPod& pod) const;

  World* world_;
  std::size_t pool_;
  const plan::PoolState* state_;
  std::map<Name, Molds> molds_;
  /// What creations that seemed to fail have made, by the pod's name.
  std::map<Name, std::shared_ptr<Name>> uncertain_uids_;
};

}  // namespace berth::simulate
