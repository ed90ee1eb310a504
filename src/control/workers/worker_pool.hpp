#pragma once

#include "control/pool/kube_pods.hpp"
#include "control/pool/pilot.hpp"
#include "control/report/events.hpp"
#include "control/report/status_writer.hpp"
#include "control/services.hpp"
#include "control/setup/setup.hpp"
#include "control/setup/twin_check.hpp"
#include "control/workers/status.hpp"

namespace berth::control {

/// Runs one WorkerPool: keeps its Deployment, and the warm room that new workers start on.
class WorkerPool {
 public:
  WorkerPool(const Services* services, JsonView object);

  void update(JsonView object);
  /// The Deployment of the pool's name; null if there is none with Berth's labels.
  void observe_deployment(const DeploymentReading* deployment);
  void wake() { pilot_.wake(); }
  /// Brings the pool's gauges up to date, for a scrape.
  void measure();
  TwinCheck& twins() { return twins_; }
  [[nodiscard]] const model::Key& key() const { return key_; }
  [[nodiscard]] const std::string& uid() const { return uid_; }

 private:
  void pass();
  Json next_status(JsonView previous);
  void read(JsonView object);
  void fail_with(const std::string& what);
  net::Task<> prepare();
  net::Task<> keep_deployment();
  net::Task<std::optional<Problem>> apply_deployment();

  const Services* services_;
  model::Key key_;
  model::Key book_key_;
  std::string uid_;
  std::int64_t generation_ = 0;
  bool deleting_ = false;
  std::shared_ptr<const model::PoolSpec> spec_;
  std::optional<Problem> invalid_;

  /// What the API server has last judged, and of that what it last accepted.
  WorkerReport report_;
  std::shared_ptr<const model::PoolSpec> accepted_spec_;
  std::string shape_;

  /// The Deployment as it should be, and as it was last applied, with the generation that that gave it.
  Json wanted_;
  Json applied_;
  std::int64_t applied_generation_ = 0;

  /// After an exception it decides nothing until it is replaced.
  std::optional<Problem> failure_;
  net::OnException on_exception_ = [this](const std::string& what) { fail_with(what); };

  plan::Book& book_;
  Equipment equipment_;
  PoolMetrics metrics_{services_->metrics, key_, {}};
  Events events_;
  TwinCheck twins_{&equipment_, &events_, &services_->fleet->nodes()};
  StatusWriter status_;
  KubePods pods_{services_->client, &equipment_, &services_->fleet->nodes()};
  Pilot pilot_;
  net::Signal changed_;
  net::Scope preparing_{on_exception_};
  net::Scope keeping_{on_exception_};
};

}  // namespace berth::control
