#pragma once

#include <deque>

#include "bench/support/fleet_layout.hpp"
#include "plan/fleet.hpp"
#include "plan/node_groups/census.hpp"

namespace berth::bench {

/// The time spent inside plan::Fleet and plan::Census, and the inputs that they were given meanwhile.
struct Cost {
  double seconds = 0;
  int events = 0;
  /// Of a restart: the heap that the cache then holds.
  double heap_mib = 0;

  [[nodiscard]] double microseconds_each() const { return seconds * 1e6 / events; }
};

/// Plays the cluster, GitHub and the executor around a real plan::Fleet, in virtual time. Every write succeeds.
class Stage {
 public:
  /// With every job of the layout running, and a spare slot for each pool.
  explicit Stage(const FleetLayout& layout);

  /// What a new process does: takes in all nodes and pods, and decides for each pool.
  Cost restart();
  /// Takes one more job of the pool from its assignment until its room is reserved again.
  Cost run_job(std::size_t index);
  /// The node of the pool's spare slot gets a label and loses it again.
  Cost relabel(std::size_t index);
  /// Puts all pools under one ResourceQuota that is never reached.
  void add_quota();

 private:
  struct Pool {
    model::Key key;
    plan::Settings settings;
    int jobs = 0;
  };

  [[nodiscard]] model::Pod running_pod(const Pool& pool, model::Role role, const Name& name, const Name& node) const;
  /// Times one input and the decisions that it wakes.
  void feed(const std::function<void()>& input, const std::optional<model::Key>& woken = std::nullopt);
  void observe(const model::Pod& pod, bool adopted);
  void observe(const model::Node& node);
  void show(const model::Pod& pod);
  void remove(const model::Key& key);
  void tell(const Pool& pool, int running, std::optional<model::JobEvent> event);
  void settle();
  void carry_out(const model::Key& pool, const plan::Action& action);
  void create(const model::Key& pool, const plan::NewPod& fresh);
  void start(model::Pod pod, const std::string& node);

  std::vector<Pool> pools_;
  std::vector<model::Node> nodes_;
  /// By pool, and by whether it is the runner's side.
  std::map<std::pair<std::string, bool>, std::string> spare_nodes_;
  /// What a restart finds, in the API server's order.
  std::map<model::Key, model::Pod> pods_;
  std::optional<plan::Fleet> fleet_;
  /// The operator keeps it whether or not there are NodeGroups.
  std::optional<plan::Census> census_;
  std::deque<std::pair<model::Key, plan::Action>> actions_;
  model::Key newest_runner_;
  Time now_ = Time(std::chrono::sys_days(std::chrono::year(2026) / 1 / 5));
  Cost cost_;
};

}  // namespace berth::bench
