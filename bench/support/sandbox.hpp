#pragma once

#include <memory>

#include "bench/support/harness.hpp"
#include "kube/client.hpp"

namespace berth::bench {

/// Where pools and their pods live.
inline constexpr std::string_view pool_namespace = "default";

/// A sandbox in fleet mode, with no limit on registrations and with the token in the Secret "github", here
/// for ARC and in berth-system for Berth. If an exception
/// ends it, its logs are kept.
class Sandbox {
 public:
  /// Each switch is NAME=VALUE.
  explicit Sandbox(const Words& switches = {});
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  [[nodiscard]] std::string file(std::string_view name) const { return folder_ + "/" + std::string(name); }
  /// A value from env.json.
  [[nodiscard]] std::string setting(std::string_view key) const { return JsonView(settings_)[key].string(); }

  /// The control API: a POST, or without a body a GET.
  Json control(std::string_view path, const Json& body = {});
  /// Each as the body of POST /nodes.
  void add_nodes(const JsonArray& nodes);
  /// `more` holds other fields of POST /jobs.
  void queue_jobs(std::string_view label, int count, Duration duration, const Json& more = JsonObject());
  /// A current count or a total from the report's "jobs".
  std::int64_t jobs(std::string_view state);

  /// The benchmark's own access. The audit log tells it from that of file("kubeconfig"), which operators use.
  kube::Client& cluster() { return *cluster_; }
  /// Server-side, in the pools' namespace unless the object names another.
  void apply(kube::Resource resource, const Json& object);
  JsonArray list(kube::Resource resource, std::string_view label_selector = "");
  void kubectl(Words arguments);

  /// The operators' writes since the last call, but for leases, counted by verb and resource, as in "create pods".
  std::map<std::string, int> take_writes();

 private:
  net::Task<Result<Json>> call(std::string path, Json body);
  net::Task<std::string> add_node(Json node);

  std::string folder_;
  Json settings_;
  net::HttpClient http_;
  std::unique_ptr<kube::Client> cluster_;
  std::int64_t audit_read_ = 0;
};

/// Installs Berth and starts the real `berth run`, which logs to berth.log.
std::unique_ptr<Process> start_berth(Sandbox& sandbox, const Words& flags = {});
/// A RunnerPool that uses the sandbox's GitHub, with `spec` laid over it.
void apply_pool(Sandbox& sandbox, std::string_view name, const Json& spec);

}  // namespace berth::bench
