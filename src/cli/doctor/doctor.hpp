#pragma once

#include "cli/arch/flags.hpp"
#include "kube/client.hpp"
#include "model/pool_spec.hpp"

// The checks of `berth doctor`. None of them writes to the cluster or opens a session at GitHub.
namespace berth::cli {

struct Finding {
  enum class Verdict { ok, skipped, warning, failed };

  Verdict verdict = Verdict::ok;
  std::string subject;
  std::string message;
  /// Set for every warning and failure.
  std::string fix;
};
using Findings = std::vector<Finding>;

Finding passed(std::string subject, std::string message);
Finding skipped(std::string subject, std::string reason);
Finding doubted(std::string subject, std::string message, std::string fix);
Finding failed(std::string subject, std::string message, std::string fix);
/// Doctor itself was turned away, so nothing is known.
Finding unreadable(std::string subject, const kube::Error& error);

struct DoctorSettings {
  kube::ConfigChoice cluster;
  std::vector<std::string> pools;
  std::vector<std::string> files;
  /// Empty for all.
  std::vector<std::string> namespaces;
  /// Empty: the pools, and arch if its webhook is registered.
  std::vector<std::string> components;
  std::vector<std::string> checks;
  std::vector<std::string> skip;
  std::string own_namespace = "berth-system";
  std::string service_account = "berth";
  std::string user;
  std::vector<std::string> groups;
  bool self = false;
  std::string certificate_secret;
  Duration timeout = 45s;
  ArchSettings arch;
  std::string output;
};

struct ExaminedPool {
  model::Key key;
  model::PoolSpec spec;
  std::optional<model::Key> lease;

  /// "RunnerPool ci/linux".
  [[nodiscard]] std::string subject() const { return (spec.workers ? "WorkerPool " : "RunnerPool ") + key.text(); }
};

/// What all checks start from.
struct Examination {
  const DoctorSettings* settings = nullptr;
  kube::Client* client = nullptr;
  bool runs_pools = true;
  bool runs_arch = false;
  std::vector<ExaminedPool> pools;
  /// Those, and every other RunnerPool of the cluster: its jobs may reach their credentials.
  std::vector<ExaminedPool> neighbours;
  bool has_node_groups = false;
  /// The MutatingWebhookConfiguration.
  kube::Answer webhooks;
};

net::Task<Findings> check_definitions(const Examination* examination);
net::Task<Findings> check_rights(const Examination* examination);
net::Task<Findings> check_leader(const Examination* examination);
net::Task<Findings> check_priorities(const Examination* examination);
net::Task<Findings> check_autoscalers(const Examination* examination);
net::Task<Findings> check_credentials(const Examination* examination);
net::Task<Findings> check_github(const Examination* examination);
net::Task<Findings> check_registries(const Examination* examination);
net::Task<Findings> check_webhooks(const Examination* examination);

/// Runs them at once, and keeps their order.
net::Task<std::vector<Findings>> each_of(std::vector<net::Task<Findings>> tasks);
net::Task<Findings> all_of(std::vector<net::Task<Findings>> tasks);

/// "a, b, c and 4 more".
std::string first_of(std::vector<std::string> names, std::size_t most);

}  // namespace berth::cli
