#pragma once

#include "sandbox/node/cluster.hpp"
#include "sandbox/node/inputs.hpp"

namespace berth::sandbox {

inline constexpr std::string_view jit_config_variable = "ACTIONS_RUNNER_INPUT_JITCONFIG";

/// Plays the Actions runner in one container. Destroying it kills it: GitHub only sees it fall silent.
class RunnerProcess {
 public:
  RunnerProcess(Cluster* cluster, Object pod, StringMap environment, Sources sources);
  RunnerProcess(const RunnerProcess&) = delete;
  RunnerProcess& operator=(const RunnerProcess&) = delete;
  ~RunnerProcess();

  /// Gives the exit code.
  net::Task<int> run();
  /// SIGTERM: a job that it is running fails at once.
  void interrupt(const std::string& cause);

  [[nodiscard]] Cluster& cluster() const { return *cluster_; }
  [[nodiscard]] JsonView pod() const { return *pod_; }
  [[nodiscard]] const StringMap& environment() const { return environment_; }
  [[nodiscard]] std::string_view variable(std::string_view name) const { return net::value_of(environment_, name); }
  [[nodiscard]] Result<std::string> read_file(std::string_view path) const;

  /// Spends time on the job, less if it is hurried. It gives up as soon as `check` fails.
  net::Task<Result<>> work(Duration duration, std::function<Result<>()> check);

 private:
  [[nodiscard]] Broker& broker() const { return cluster_->github().broker; }
  Result<> connect();
  net::Task<Result<>> run_job();

  Cluster* cluster_;
  Object pod_;
  StringMap environment_;
  Sources sources_;
  /// 0 until it has connected.
  Id id_ = 0;
  Id job_ = 0;
};

/// Runs a container job as the hooks do, in a workflow pod.
net::Task<Result<>> run_with_hooks(RunnerProcess* runner, JobSpec job);

}  // namespace berth::sandbox
