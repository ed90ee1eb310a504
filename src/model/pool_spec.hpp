#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "model/github_scope.hpp"
#include "model/names.hpp"
#include "model/placement.hpp"
#include "model/schedule.hpp"
#include "model/vault_spec.hpp"

// A pool's spec. The CRD describes each field; a test holds its defaults and these together.
namespace berth::model {

enum class ContainerMode { none, dind, kubernetes, kubernetes_novolume };
enum class DeletionPolicy { by_origin, remove, retain };

struct ProxyServer {
  std::string url;
  std::string secret_name;

  bool operator==(const ProxyServer&) const = default;
};

struct ProxySpec {
  ProxyServer http;
  ProxyServer https;
  std::vector<std::string> no_proxy;

  bool operator==(const ProxySpec&) const = default;
};

struct CaBundle {
  std::string config_map_name;
  std::string key = "ca.crt";
  std::string runner_mount_path;

  bool operator==(const CaBundle&) const = default;
};

struct GitHubSpec {
  GitHubScope scope;
  /// Empty if the credentials are in a vault.
  std::string secret_name;
  std::optional<VaultSpec> vault;
  /// Of all the Secrets that the pool names. Empty for the pool's own.
  std::string secret_namespace;
  std::string scale_set_name;
  /// Empty for the default group.
  std::string runner_group;
  std::vector<std::string> labels;
  std::optional<ProxySpec> proxy;
  std::optional<CaBundle> ca_bundle;
  DeletionPolicy deletion_policy = DeletionPolicy::by_origin;

  bool operator==(const GitHubSpec&) const = default;
};

struct ReserveSpec {
  int spare = 1;
  std::optional<int> max;
  int floor = 0;
  int max_probe = 64;
  int max_per_second = 100;
  /// Zero for never.
  Duration pending_timeout = 5min;
  Duration shrink_delay = 30s;
  /// Zero for never.
  Duration reclaim_after = 10s;
  std::vector<Schedule> schedules;
  std::string image = "registry.k8s.io/pause:3.10";
  std::vector<std::string> prepull;
  bool container_steps = false;
  std::string priority_class{placeholder_class};
  std::string workflow_priority_class{placeholder_class};

  bool operator==(const ReserveSpec&) const = default;
};

struct FeedSpec {
  std::string url;
  std::string secret_name;
  Duration interval = 15s;
  double failure_multiplier = 3;
  int failure_base = 0;

  bool operator==(const FeedSpec&) const = default;
};

struct ShardSpec {
  int index = 0;
  int count = 1;
  /// Zero: no job counts as aged.
  Duration age_threshold = 15min;
  double fresh_multiplier = 1;
  double aged_multiplier = 1;

  bool operator==(const ShardSpec&) const = default;
};

/// Reading queued jobs from GitHub's REST API.
struct PollSpec {
  /// As OWNER/NAME, in lower case.
  std::vector<std::string> repositories;
  Duration interval = 15s;

  bool operator==(const PollSpec&) const = default;
};

struct DemandSpec {
  std::optional<PollSpec> poll;
  std::optional<FeedSpec> feed;
  /// Empty without a webhook.
  std::string webhook_secret_name;
  ShardSpec shard;

  [[nodiscard]] bool has_source() const { return feed || poll || !webhook_secret_name.empty(); }
  bool operator==(const DemandSpec&) const = default;
};

struct ShareSpec {
  int weight = 1;
  /// In slots.
  int guaranteed = 0;
  int priority = 0;

  bool operator==(const ShareSpec&) const = default;
};

struct LifecycleSpec {
  Duration start_timeout = 10min;
  Duration register_timeout = 3min;
  Duration linger_timeout = 30s;
  bool evict_idle_runners = false;

  bool operator==(const LifecycleSpec&) const = default;
};

struct RerunSpec {
  bool on_node_loss = false;
  /// For each job.
  int limit = 1;

  bool operator==(const RerunSpec&) const = default;
};

struct Metadata {
  StringMap labels;
  StringMap annotations;

  bool operator==(const Metadata&) const = default;
};

/// For the objects that Berth makes beside a pool's pods.
struct ResourceMeta {
  /// Of an account for runners to use instead of the pool's own. Berth keeps it too, but never deletes it.
  std::string account_name;
  Metadata service_account;
  Metadata role;
  Metadata role_binding;
  Metadata disruption_budget;
  Metadata runner_secret;

  bool operator==(const ResourceMeta&) const = default;
};

struct WorkerSpec {
  int replicas = 1;
  /// Whether the pool has a `reserve` at all.
  bool reserves = false;

  bool operator==(const WorkerSpec&) const = default;
};

/// A WorkerPool is a pool without GitHub, whose `runner_template` is its worker's.
struct PoolSpec {
  std::optional<WorkerSpec> workers;
  GitHubSpec github;
  Json runner_template;
  ContainerMode container_mode = ContainerMode::none;
  Json workflow_template;
  int min_runners = 0;
  std::optional<int> max_runners;
  bool paused = false;
  ReserveSpec reserve;
  ShareSpec share;
  DemandSpec demand;
  LifecycleSpec lifecycle;
  RerunSpec rerun;
  ResourceMeta resource_meta;
  std::optional<SizingSpec> sizing;
  std::optional<AutoscaleSpec> autoscale;
  PlacementSpec placement;
  /// The same as `placement`, unless the pool sets it.
  PlacementSpec workflow_placement;
  /// No field: where the runner's moving tags lead, once that has been looked up.
  StringMap digests;

  [[nodiscard]] bool has_workflow_pods() const {
    return container_mode == ContainerMode::kubernetes || container_mode == ContainerMode::kubernetes_novolume;
  }
  /// Every label that jobs may ask for: the scale set's name, then the others.
  [[nodiscard]] std::vector<std::string> job_labels() const;
  bool operator==(const PoolSpec&) const = default;
};

inline constexpr std::string_view needs_requests = "must request resources, or the pool cannot be sized";

struct DecodedSpec {
  /// A field with an error keeps its default.
  PoolSpec spec;
  std::vector<FieldError> errors;
};

/// Reads the spec of a RunnerPool object and lists every mistake in it.
DecodedSpec decode_pool_spec(JsonView pool);
/// The same for a WorkerPool.
DecodedSpec decode_worker_spec(JsonView pool);

}  // namespace berth::model
