#pragma once

#include "sandbox/node/admission.hpp"
#include "sandbox/node/api.hpp"
#include "sandbox/web/github.hpp"

namespace berth::sandbox {

class PodWorker;

struct NodeSpec {
  std::string name;
  /// Quantities, by resource.
  StringMap allocatable;
  StringMap labels;
  /// Each as KEY[=VALUE]:EFFECT.
  std::vector<std::string> taints;
  std::string provider_id;
};

/// How pods go wrong on one node.
enum class NodeFault {
  none,
  /// It has the pause image, and can pull no other.
  pull,
  /// Runners exit as they start.
  crash,
};

struct Node {
  Object object;
  Resources used;
  bool lost = false;
  NodeFault fault = NodeFault::none;
  net::Signal restored;
};

/// How the next runners go wrong.
struct RunnerFault {
  enum class Kind { none, exit, never_register, linger };
  Kind kind = Kind::none;
  int exit_code = 1;
  /// Unset: until cleared.
  std::optional<std::int64_t> times;
};

/// The simulated nodes: one kubelet for them all.
class Cluster {
 public:
  Cluster(Api api, GitHub* github);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  /// Without them the node-lifecycle controller takes every node for lost.
  void start_heartbeats();

  net::Task<Result<>> add_node(NodeSpec spec);
  /// A lost node sends no heartbeat and no status, and its containers die.
  net::Task<Result<>> set_lost(std::string name, bool lost);
  Result<> set_fault(const std::string& name, NodeFault fault);
  net::Task<Result<>> remove_node(std::string name);

  /// Null unless the pod is on a simulated node.
  [[nodiscard]] PodWorker* worker(const std::string& name_space, const std::string& name) const;
  [[nodiscard]] const Mirror& pods() const { return pods_; }
  [[nodiscard]] const Api& api() const { return api_; }
  [[nodiscard]] GitHub& github() const { return *github_; }

  void set_runner_fault(RunnerFault fault) { runner_fault_ = fault; }
  RunnerFault take_runner_fault();

  [[nodiscard]] std::int64_t rejected_pods() const { return rejected_pods_; }
  void count_rejection() { ++rejected_pods_; }

 private:
  void on_pod(const Object& pod, bool gone);
  void on_node(const Object& object, bool gone);
  void run_kubelet(const Object& object);
  net::Task<> report_ready(std::string name);
  void silence(const std::string& name);
  net::Task<> renew_lease(std::string name);
  net::Task<> send_heartbeats();

  Api api_;
  GitHub* github_;
  RunnerFault runner_fault_;
  std::int64_t rejected_pods_ = 0;
  std::map<std::string, std::shared_ptr<Node>> nodes_;
  /// By the pod's UID.
  std::map<std::string, std::unique_ptr<PodWorker>> workers_;
  Mirror pods_;
  Mirror node_objects_;
  net::Scope scope_;
};

}  // namespace berth::sandbox
