#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "net/server.hpp"

namespace berth::admission {
class Resolver;
}

namespace berth::control {

struct Endpoint {
  /// "0" for none.
  std::string address;
  /// An address that somebody chose must work. A default one may be taken by another process on the same machine.
  bool required = false;
};

/// Null if it is not to be served, or is a default that is taken.
Result<std::unique_ptr<net::HttpServer>> serve_endpoint(std::string_view purpose, const Endpoint& endpoint,
                                                        net::ServerOptions options, net::Handler handler);
/// `problem` is why the process is not ready.
net::Response probe_response(const net::ServerRequest& request, const std::optional<std::string>& problem);
net::Response scrape_response(const net::ServerRequest& request, const std::function<std::string()>& render);

/// Another component in the operator's process, which shares its probes and its metrics endpoint.
struct Companion {
  std::function<std::optional<std::string>()> problem = [] { return std::nullopt; };
  std::function<std::string()> metrics = [] { return ""; };
};

class Observer;

struct ElectionOptions {
  bool enabled = false;
  /// Of the Lease.
  std::string space = "berth-system";
  std::string name = "berth";
  Duration lease_duration = 15s;
  /// Where the other replicas reach this one's job webhook.
  std::string host = "127.0.0.1";
};

/// How a reader tells that a status has outlived its operator: by that one's Lease, or else by a time that it renews.
struct SignOfLife {
  /// As NAMESPACE/NAME. Empty without an election.
  std::string lease;
  Duration validity{};
};

struct HistoryOptions {
  /// A file, or the URL of PostgreSQL or of `berth serve-history`. Empty: in memory.
  std::string location;
  Duration keep = std::chrono::days(90);
  std::int64_t most_records = 5'000'000;
  Endpoint endpoint{"0"};
  /// Empty: the start of the UID of the namespace kube-system.
  std::string cluster;
  /// In Berth's own namespace. Empty: the key lives and dies with the process.
  std::string key_secret;
  std::vector<std::string> node_labels{"node.kubernetes.io/instance-type", "kubernetes.io/arch",
                                       "karpenter.sh/capacity-type",       "eks.amazonaws.com/capacityType",
                                       "cloud.google.com/gke-spot",        "kubernetes.azure.com/scalesetpriority"};
  /// A collector of traces.
  std::string otlp_endpoint;
};

/// For signing in to vaults as Berth itself.
struct VaultOptions {
  /// The only addresses that get its token.
  std::vector<std::string> urls;
  /// For HashiCorp Vault. It has an audience of its own, so that it is no use at the API server.
  std::string token_file;
};

struct JobMetricOptions {
  /// Of ARC's labels for jobs and workflows, those that are wanted.
  std::vector<std::string> labels;
  /// For each pool.
  std::int64_t most_label_sets = 25;
};

struct Options {
  /// Empty for all.
  std::vector<std::string> namespaces;
  /// Berth's own, which no job may reach, and so the place to move credentials to.
  std::string own_namespace = "berth-system";
  Endpoint health;
  Endpoint metrics;
  Endpoint job_webhook;
  bool restart_polls = true;
  Duration stale_after = 30s;
  /// How old an unschedulable pod must be before a NodeGroup grows for it.
  Duration new_pod_scale_up_delay{};
  /// The runners that GitHub registers for one scope in a window. Zero for any number.
  std::int64_t registration_limit = 1500;
  Duration registration_window = 5min;
  /// How sessions name their owner.
  std::string identity;
  /// Null without the arch component. It outlives the operator.
  admission::Resolver* architectures = nullptr;
  Companion companion;
  /// Null for none. It outlives the operator.
  Observer* observer = nullptr;
  ElectionOptions election;
  HistoryOptions history;
  VaultOptions vaults;
  JobMetricOptions job_metrics;

  [[nodiscard]] SignOfLife sign_of_life() const {
    return {.lease = election.enabled ? election.space + "/" + election.name : "", .validity = 4 * stale_after};
  }
};

}  // namespace berth::control
