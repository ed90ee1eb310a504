#pragma once

#include "sandbox/node/cluster.hpp"
#include "sandbox/node/inputs.hpp"
#include "sandbox/node/status.hpp"

namespace berth::sandbox {

class RunnerProcess;

/// Takes one pod through its life on a node, from admission to the final delete.
class PodWorker {
 public:
  PodWorker(Cluster* cluster, std::shared_ptr<Node> node, Object pod);
  PodWorker(const PodWorker&) = delete;
  PodWorker& operator=(const PodWorker&) = delete;
  ~PodWorker();

  void update(Object pod);

  /// Ends the main container without warning. False if it is not running.
  bool crash(int exit_code, std::string reason);
  /// As under node pressure. False if the pod has stopped.
  bool evict();

  [[nodiscard]] const Node& node() const { return *node_; }

 private:
  [[nodiscard]] JsonView pod() const { return *pod_; }
  [[nodiscard]] std::string path() const;
  [[nodiscard]] const Settings& settings() const { return cluster_->github().broker.settings(); }

  net::Task<> supervise();
  net::Task<> admit();
  std::optional<Time> enforce_deadlines();
  net::Task<> publish();

  net::Task<> run_containers(Duration delay);
  net::Task<Sources> fetch_sources();
  bool is_startable(const Sources& sources);
  void handle_exit();
  void end_main(int exit_code, std::string reason);
  void stop(int exit_code, std::string reason = {}, std::string message = {});
  void release_room();
  void mark_changed();

  Cluster* cluster_;
  std::shared_ptr<Node> node_;
  Object pod_;
  /// What it holds of the node.
  Resources room_;
  PodState state_;
  bool unpublished_ = false;
  bool exit_unhandled_ = false;
  std::optional<Time> deletion_seen_at_;
  net::Signal wake_;
  std::unique_ptr<RunnerProcess> runner_;
  net::Scope containers_;
  net::Scope supervisor_;
};

}  // namespace berth::sandbox
