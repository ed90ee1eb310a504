#pragma once

#include <functional>

#include <boost/unordered/unordered_flat_map.hpp>

#include "simulate/cluster.hpp"
#include "simulate/github.hpp"

namespace berth::simulate {

/// The runner program and its container hook, in every runner pod.
class Runners : public Watcher {
 public:
  /// The workflow pod that a runner's hook will make.
  struct Hook {
    Mold* mold = nullptr;
    bool gated = false;
    bool shares_node = false;
    /// The middle of each job is two container steps, one after the other.
    bool has_steps = false;
  };

  Runners(Setting* setting, Cluster* cluster, GitHub* github);

  /// The runner has taken a job, and the job's steps have begun.
  std::function<void(const Pod& runner)> on_taken;
  std::function<void(JobId job, std::size_t pool)> on_work;

  std::function<bool(const Mold& workflow)> is_admitted;
  /// Their runners fail as they start.
  std::set<std::size_t> broken_pools;

  void equip(const Pod& runner, const Hook& hook) { programs_[runner.id].hook = hook; }
  /// Whether a job that is still running has this workflow or step pod.
  [[nodiscard]] bool needs(PodId pod) const;
  void pod_changed(const Pod& pod, Change change) override;
  /// Berth deletes what the runner's hook has made.
  void sweep_after(PodId runner);

 private:
  struct Program {
    Hook hook;
    bool stopped = false;
    bool working = false;
    std::optional<JobId> job;
    PodId workflow = 0;
    PodId step = 0;
    int steps_done = 0;
  };

  /// Null unless the program is still running.
  Program* running(PodId runner);
  void connect(PodId runner);
  void take(PodId runner, JobId job);
  void make_workflow_pod(PodId runner);
  PodId make_hook_pod(const Pod& owner, model::Role role, const std::string& name);
  void work(PodId runner);
  void make_step_pod(PodId runner, Time deadline);
  void run_step(PodId runner);
  void finish(PodId runner, GitHub::Ending ending);
  void runner_changed(const Pod& pod, Change change);
  void delete_hook_pod(PodId pod);

  Setting* setting_;
  Cluster* cluster_;
  GitHub* github_;
  boost::unordered_flat_map<PodId, Program> programs_;
  /// From a workflow or step pod to its runner.
  boost::unordered_flat_map<PodId, PodId> owners_;
};

}  // namespace berth::simulate
