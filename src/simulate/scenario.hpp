#pragma once

// What a simulation is given: the cluster, how long things take, and the jobs.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "model/budget.hpp"
#include "model/names.hpp"
#include "model/node_group.hpp"
#include "model/pool_spec.hpp"
#include "model/shape.hpp"
#include "plan/sharing/registrations.hpp"

namespace berth::simulate {

/// A RunnerPool, or a WorkerPool that keeps its replicas throughout.
struct PoolModel {
  model::Key key;
  std::shared_ptr<const model::PoolSpec> spec;
  model::SlotShape shape;
  std::string revision;
  StringMap labels;
};

struct FixedNode {
  model::Node node;
  /// What pods that are not Berth's take of it.
  model::Resources others;
  double hourly_price = 0;
};

struct GroupModel {
  std::string name;
  model::NodeGroupSpec spec;
  /// From higher replicas to a Ready node.
  Duration boot_time = 2min;
  double hourly_price = 0;
};

struct Timings {
  /// From asking for a pod until it is bound, where there is room.
  Duration binding{};
  /// From a pod's binding until it runs, and from a runner's start until GitHub hears from it.
  Duration pod_start = 2s;
  Duration runner_connect = 5s;
  /// From a job's start until the hook creates its workflow pod, and how long the hook then waits for that.
  Duration hook_start = 1s;
  Duration hook_timeout = 10min;
  /// How long GitHub holds an empty poll, and leaves a job with a pool that gives it no runner.
  Duration poll_timeout = 50s;
  Duration assignment_timeout = 5min;
  /// Every so many polls, one is held for longer; 0 for never.
  int long_poll_every = 10;
  /// In proportion, as 88 s is to 50 s.
  [[nodiscard]] Duration long_poll_timeout() const { return poll_timeout * 88 / 50; }
  /// Until a job that was taken back is queued again. It doubles each time.
  Duration reassignment_delay = 5min;
  /// How long a runner that has died in a job still counts as busy.
  Duration dead_runner_busy = 570s;
  /// For all pools together. The operator is not told.
  plan::RegistrationLimit registration_limit{.runners = 0};
};

struct Scenario {
  std::vector<PoolModel> pools;
  std::vector<FixedNode> nodes;
  std::vector<GroupModel> groups;
  std::vector<model::Budget> budgets;
  std::map<Name, StringMap> namespace_labels;
  Timings timings;
  /// As `berth run --new-pod-scale-up-delay`.
  Duration new_pod_scale_up_delay{};
  /// Jobs have container steps where their pool reserves room for one. A trace does not say, so a forecast has none.
  bool runs_steps = false;
};

struct Job {
  Time queued_at;
  Duration duration{};
  /// An index into Workload::routes.
  std::uint32_t route = 0;
};

struct Workload {
  /// For each set of labels, the RunnerPools that can run it, as indices into Scenario::pools. None is empty. A demand
  /// source counts the job for the first.
  std::vector<std::vector<std::size_t>> routes;
  /// In the order of `queued_at`.
  std::vector<Job> jobs;
};

/// Indices into a workload's jobs, without `end` itself.
struct JobRange {
  std::size_t first = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - first; }
  [[nodiscard]] bool contains(std::size_t job) const { return first <= job && job < end; }
  bool operator==(const JobRange&) const = default;
};

}  // namespace berth::simulate
