#pragma once

#include <deque>

#include "sandbox/node/cluster.hpp"

namespace berth::sandbox {

/// Plays Cluster API and a cloud: keeps as many Machines as each MachineDeployment has replicas, and turns each into a
/// simulated node after its boot time.
class MachineProvider {
 public:
  explicit MachineProvider(Cluster* cluster) : cluster_(cluster) {}

  /// Creates a MachineDeployment with the node's name and no replicas.
  net::Task<Result<>> add(NodeSpec node, Duration boot_time);
  /// For machines that are made from now on.
  Result<> set_boot_time(const std::string& name, Duration boot_time);
  [[nodiscard]] JsonObject report() const;

 private:
  struct Machine {
    std::string name;
    /// Unset once it has booted, or failed to.
    std::optional<Time> boots_at;
    bool has_node = false;
  };
  struct Deployment {
    NodeSpec node;
    Duration boot_time{};
    /// Its one MachineSet.
    JsonArray owners;
    /// Oldest first.
    std::deque<Machine> machines;
    int serial = 0;
  };

  [[nodiscard]] net::Task<Result<>> install() const;
  [[nodiscard]] net::Task<ApiReply> patch(std::string path, Json body) const;
  net::Task<> run(Deployment* deployment);
  net::Task<> create_machine(Deployment* deployment);
  net::Task<> boot(Deployment* deployment, Machine* machine);
  net::Task<> delete_machine(Deployment* deployment);
  [[nodiscard]] std::int64_t replicas_of(const Deployment& deployment) const;
  [[nodiscard]] bool is_in_use(const std::string& node) const;

  Cluster* cluster_;
  std::map<std::string, Deployment> deployments_;
  std::int64_t created_ = 0;
  std::int64_t deleted_ = 0;
  std::int64_t deleted_in_use_ = 0;
  net::Signal changed_;
  /// Started with the first deployment, when its kind exists.
  std::optional<Mirror> objects_;
  net::Scope scope_;
};

}  // namespace berth::sandbox
