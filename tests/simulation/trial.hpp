#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "simulate/process/process.hpp"
#include "tests/simulation/deployment.hpp"
#include "tests/simulation/promises.hpp"
#include "tests/simulation/recipe.hpp"

namespace berth::test {

/// One seed's run: a storm of jobs and faults, then calm, in which all must end well, then the pools' deletion.
class Trial : public simulate::Watcher {
 public:
  Trial(Recipe recipe, std::uint64_t seed);

  /// Spoils plans, to show that a check can fire.
  std::function<void(std::size_t pool, plan::Plan& plan)> sabotage;
  /// Records every event in `story`.
  bool is_told = false;
  std::string story;

  struct Counts {
    std::int64_t steps = 0;
    std::int64_t handed_back = 0;
    int faults = 0;
    int succeeded = 0;
    int runners = 0;
  };
  Counts counts;

  /// By job. The start is known once it has ended.
  std::map<simulate::JobId, Time> assigned_at;
  std::map<simulate::JobId, Time> started_at;

  std::optional<Breach> run();
  /// Instead: starts with no storm, for the caller to go on.
  void begin_calm();
  /// Returns early once `is_done`, or at a breach.
  bool run_for(Duration duration, const std::function<bool()>& is_done = [] { return false; });
  /// Null while no operator writes one.
  Json status_of(std::size_t pool);
  void apply(std::size_t pool, const PoolRecipe& recipe);
  [[nodiscard]] const Promises& promises() const { return promises_; }
  simulate::World& world() { return world_; }
  /// A running operator does not see changes to it.
  simulate::Scenario& scenario() { return scenario_; }
  std::vector<simulate::PoolRecord>& records() { return records_; }
  [[nodiscard]] const plan::PoolState& state(std::size_t pool) const { return operator_->state(pool); }

  void pod_changed(const simulate::Pod& pod, Change change) override;
  void node_changed(const simulate::Node& node, Change change) override;

  /// It hears no more of the cluster, and does not know that.
  void deafen_operator() { world_.cluster.unwatch(&operator_->watches()); }

 private:
  void tell_scene();
  void tell(std::string_view words);
  void start_operator();
  void converge();
  /// A loop may be too slow to count as churn.
  void check_stillness();
  void check_nothing_is_left();

  // trial_faults.cpp
  void strike(Fault fault);
  void disturb_node(Fault fault);
  void add_rival();
  void crash_runner();
  void break_runners();
  void edit_pool();
  void scale_workers();
  /// The index of a RunnerPool.
  std::size_t draw_pool();
  void set_deleting(std::size_t pool, bool deleting);
  /// Undoes a fault after a while, or at the end of the storm, and says how long that is.
  Duration mend_after(Duration most, simulate::Agenda::Step mend);

  Recipe recipe_;
  simulate::Scenario scenario_;
  simulate::World world_;
  std::vector<simulate::PoolRecord> records_;
  Promises promises_;
  /// For the last pool, if that is a WorkerPool.
  std::optional<Deployment> deployment_;
  std::optional<simulate::Process> operator_;
  std::vector<PoolRecipe> current_;
  Time last_new_pod_at_;
};

}  // namespace berth::test
