#pragma once

#include "control/budgets/budgets.hpp"
#include "control/demand/relay.hpp"
#include "control/history/keeper.hpp"
#include "control/leadership.hpp"
#include "control/node_groups/node_groups.hpp"
#include "control/orphans.hpp"
#include "control/pool/pool.hpp"
#include "control/restarts.hpp"
#include "control/setup/admission_watch.hpp"
#include "control/workers/worker_pools.hpp"

namespace berth::control {

/// One watch cache, one fleet, a Pool for each RunnerPool, the worker pools and the node groups.
class Operator {
 public:
  Operator(Options options, kube::Config config);

  /// Runs until SIGINT or SIGTERM. It fails if it cannot start, or loses the Lease.
  net::Task<Result<>> run();

 private:
  Result<> serve();
  /// The port; 0 if it is not served.
  Result<std::uint16_t> listen(std::string_view purpose, const Endpoint& endpoint, std::size_t max_body,
                               net::Handler handler);
  net::Task<net::Response> answer_probe(net::ServerRequest request);
  net::Task<net::Response> answer_scrape(net::ServerRequest request);
  net::Task<net::Response> answer_delivery(net::ServerRequest request);
  std::optional<net::Response> count_delivery(const net::ServerRequest& request);

  /// Where others reach a port of this process; empty for port 0.
  [[nodiscard]] std::string url_of(std::uint16_t port, std::string_view path) const;

  net::Task<> lead();
  net::Task<> await_termination();
  void start_watching();

  void watch(kube::Resource resource, const std::string& space, std::string label_selector,
             std::function<void(JsonView, bool)> on_object, std::function<void(const model::Key&)> on_removal,
             std::function<void(Time)> on_list = {});
  void watch_namespace(const std::string& space);
  [[nodiscard]] View view() const;
  void note_health();

  void observe_node(JsonView object);
  void forget_node(const model::Key& key);
  void observe_pod(JsonView object, bool listed);
  TwinCheck* twins_of(const model::Key& book);
  void doubt_twins(const std::string& space);
  void forget_pod(const model::Key& key);
  void observe_pool(JsonView object);
  void forget_pool(const model::Key& key);
  void observe_account(JsonView object);
  void forget_account(const model::Key& key);
  void watch_children(kube::Resource resource, const std::string& space);
  void show_child(kube::Resource resource, const model::Key& key, JsonView object);
  void reread_inputs();
  void hand_out_records();
  void review_records();
  void settle_claims();
  void wake(const std::optional<model::Key>& pool);
  net::Task<> stop_pools();

  Options options_;
  kube::Config cluster_;
  kube::Client client_;
  plan::Fleet fleet_;
  Metrics metrics_;
  References references_;
  Vaults vaults_;
  JobReach reach_;
  Accounts accounts_;
  DemandSources demand_;
  VolumeLimits volume_limits_;
  Orphans orphans_;
  Keeper keeper_;
  Services services_;
  /// The UID of each pool's service account.
  std::map<model::Key, std::string> pool_accounts_;
  std::map<model::Key, std::unique_ptr<Pool>> pools_;
  /// Unset with --namespaces: only who sees every pod can tell that a node is empty.
  std::optional<NodeGroups> node_groups_;
  WorkerPools workers_{&services_};
  std::set<model::Key> to_sweep_;
  bool trusted_ = false;
  net::Timer sweep_;
  std::vector<std::unique_ptr<kube::Watch>> watches_;
  /// Those of them that follow pools.
  std::vector<kube::Watch*> pool_watches_;
  /// They have no part in the view of the cluster.
  std::vector<std::unique_ptr<kube::Watch>> child_watches_;
  std::optional<AdmissionWatch> admission_;
  std::optional<Budgets> budgets_;
  Restarts restarts_{[this] {
    for (kube::Watch* pools : pool_watches_) pools->list_again();
  }};
  /// Unset without an election.
  std::optional<Leadership> leadership_;
  /// Why this process may no longer act.
  std::optional<std::string> lease_lost_;
  bool terminated_ = false;
  net::Signal ending_;
  std::uint16_t webhook_port_ = 0;
  std::uint16_t history_port_ = 0;
  bool takes_deliveries_ = false;
  Time deliveries_due_at_ = Time::max();
  Time next_signature_warning_;
  Relay relay_;
  std::vector<std::unique_ptr<net::HttpServer>> servers_;
};

}  // namespace berth::control
