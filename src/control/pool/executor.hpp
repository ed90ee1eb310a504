#pragma once

#include "control/listener/listener.hpp"
#include "control/pool/equipment.hpp"
#include "control/pool/pod_api.hpp"
#include "control/report/metrics.hpp"
#include "plan/fleet.hpp"

namespace berth::control {

/// Carries out one pool's actions, side by side, and tells the books how each went.
class Executor {
 public:
  struct Wiring {
    model::Key pool;
    PodApi* pods = nullptr;
    plan::Fleet* fleet = nullptr;
    Equipment* equipment = nullptr;
    /// A WorkerPool has neither.
    Listener* listener = nullptr;
    PoolMetrics* metrics = nullptr;
    /// Wakes this pool, if one is named, and all that the fleet has marked as changed.
    std::function<void(const std::optional<model::Key>&)> wake;
    net::OnException on_exception;
    /// These two may be empty. The second is the last chance to look at a runner's pod.
    std::function<void(const plan::Action&, const plan::Outcome&)> on_done;
    std::function<net::Task<>(plan::Retire, bool was_registered)> before_deletion;
  };

  explicit Executor(Wiring wiring) : wiring_(std::move(wiring)), running_(wiring_.on_exception) {}

  void start(std::vector<plan::Action> actions);
  [[nodiscard]] bool idle() const { return running_.empty(); }

 private:
  net::Task<> run(plan::Action action);
  net::Task<plan::Outcome> perform(plan::Reserve action);
  net::Task<plan::Outcome> perform(plan::Swap action);
  net::Task<plan::Outcome> perform(plan::Ungate action);
  net::Task<plan::Outcome> perform(plan::Release action);
  net::Task<plan::Outcome> perform(plan::MakeWay action);
  net::Task<plan::Outcome> perform(plan::Register action);
  net::Task<plan::Outcome> perform(plan::Retire action);
  net::Task<plan::Outcome> perform(plan::Mark action);
  net::Task<plan::Outcome> perform(plan::Steer action);
  net::Task<plan::Outcome> perform(plan::Acquire action);

  net::Task<plan::Outcome> delete_pod(plan::PodRef pod, bool at_once);
  net::Task<plan::Outcome> remove(std::vector<plan::Removal> removals);
  /// The pod has not been deleted after all.
  void keep(const plan::Removal& removal);
  /// `has_room`: a predecessor has just left the quota.
  net::Task<PodApi::Creation> create(plan::NewPod pod, bool has_room);
  net::Task<plan::Outcome> nominate(plan::PodRef pod, Name node);
  net::Task<plan::Outcome> give_jit_config(plan::Register action);
  net::Task<plan::Outcome> deregister(Name runner);
  net::Task<plan::Outcome> delete_runner(plan::Retire action);

  [[nodiscard]] plan::Book& book() const { return wiring_.fleet->book(wiring_.pool); }
  [[nodiscard]] const model::Pod* known_pod(const plan::PodRef& ref) const;

  Wiring wiring_;
  /// GitHub's IDs of the runners that this process registered, which saves a look-up.
  boost::unordered_flat_map<Name, std::int64_t> runner_ids_;
  net::Scope running_;
};

}  // namespace berth::control
