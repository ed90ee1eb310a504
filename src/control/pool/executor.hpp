#pragma once

#include "control/listener/listener.hpp"
#include "control/report/metrics.hpp"
#include "manifest/blueprint.hpp"
#include "plan/fleet.hpp"

namespace berth::control {

/// What carrying out a pool's actions takes. The pool keeps it current.
struct Equipment {
  manifest::Owner owner;
  /// By shape.
  std::map<std::string, std::shared_ptr<const manifest::Blueprint>> blueprints;
  /// The last credentials that could be read. They outlive their Secret, for winding down.
  std::optional<github::Service> github;
  ScaleSetRecord scale_set;
  StringMap proxy_variables;
  /// GitHub turned the credentials down at the last attempt.
  bool github_refuses = false;
  /// The pool may not use its Secrets.
  bool are_credentials_withheld = false;

  /// The shapes for the planner. It drops the blueprints that no pod needs any more.
  plan::Settings settings(const plan::PoolState& state, const std::string& current_shape);
  /// Runners of a scale set that has been replaced are outdated too.
  [[nodiscard]] std::string revision_of(const manifest::Blueprint& blueprint) const;
  static std::optional<std::int64_t> scale_set_of(const model::Pod& runner);
};

/// Carries out one pool's actions, side by side, and tells the books how each went.
class Executor {
 public:
  struct Wiring {
    model::Key pool;
    kube::Client* client = nullptr;
    plan::Fleet* fleet = nullptr;
    Equipment* equipment = nullptr;
    /// A WorkerPool has neither.
    Listener* listener = nullptr;
    PoolMetrics* metrics = nullptr;
    /// A pool's book has changed: this one's, or that of a pool whose placeholder gave way.
    std::function<void(const model::Key&)> on_outcome;
    net::OnException on_exception;
  };

  explicit Executor(Wiring wiring) : wiring_(std::move(wiring)), running_(wiring_.on_exception) {}

  void start(std::vector<plan::Action> actions);
  [[nodiscard]] bool idle() const { return running_.empty(); }

 private:
  net::Task<> run(plan::Action action);
  net::Task<> perform(plan::Launch action);
  net::Task<> perform(plan::Release action);
  net::Task<> perform(plan::MakeWay action);
  net::Task<> perform(plan::Register action);
  net::Task<> perform(plan::Retire action);
  net::Task<> perform(plan::Mark action);
  net::Task<> perform(plan::Steer action);
  net::Task<> perform(plan::Acquire action);

  net::Task<plan::Outcome> delete_pod(plan::PodRef pod, bool at_once);
  net::Task<plan::Outcome> remove(std::vector<plan::Removal> removals);
  net::Task<kube::Answer> create_pod(Json pod, bool has_room);
  net::Task<bool> launch_before_removal(plan::Launch action);
  net::Task<plan::Outcome> nominate(plan::PodRef pod, std::string node);
  net::Task<plan::Outcome> let_onto_removed_node(plan::PodRef pod);
  [[nodiscard]] Json manifest_of(const plan::NewPod& pod, const manifest::Blueprint& blueprint) const;
  net::Task<plan::Outcome> give_jit_config(plan::Register action);
  net::Task<plan::Outcome> deregister(std::string runner);
  net::Task<plan::Outcome> delete_runner(plan::Retire action);

  [[nodiscard]] plan::Book& book() const { return wiring_.fleet->book(wiring_.pool); }
  [[nodiscard]] const model::Pod* known_pod(const plan::PodRef& ref) const;

  Wiring wiring_;
  /// GitHub's IDs of the runners that this process registered, which saves a look-up.
  std::map<std::string, std::int64_t> runner_ids_;
  net::Scope running_;
};

}  // namespace berth::control
