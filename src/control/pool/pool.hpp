#pragma once

#include "control/demand/demand.hpp"
#include "control/history/chronicle.hpp"
#include "control/options.hpp"
#include "control/pool/children.hpp"
#include "control/pool/kube_pods.hpp"
#include "control/pool/pilot.hpp"
#include "control/pool/runner_version.hpp"
#include "control/pool/status.hpp"
#include "control/report/events.hpp"
#include "control/report/status_writer.hpp"
#include "control/services.hpp"
#include "control/setup/setup.hpp"
#include "control/setup/twin_check.hpp"

namespace berth::control {

/// Runs one RunnerPool: gathers what its decisions need, has them carried out, and reports.
class Pool {
 public:
  Pool(const Services* services, JsonView object);

  void update(JsonView object);
  void wake() { pilot_.wake(); }
  void reread_inputs();
  /// For when its service account has gone, which its pods name as an owner.
  void prepare_again();
  TwinCheck& twins() { return twins_; }
  Children& children() { return children_; }
  Chronicle& chronicle() { return chronicle_; }

  /// Equal for pools that name the same scale set.
  [[nodiscard]] std::string claim() const;
  /// Of such pools the least has it: one that holds it already, else the oldest.
  [[nodiscard]] std::tuple<bool, Time, model::Key> seniority() const;
  void set_rival(std::optional<model::Key> rival);

  /// Whether the object is still the pool that this was made for. Until it has a scale set, its URL can be corrected.
  [[nodiscard]] bool is_for(JsonView object) const;
  [[nodiscard]] bool awaits_webhook_secret() const {
    return !inputs_read_ && !spec_->demand.webhook_secret_name.empty();
  }
  /// Brings the pool's gauges up to date, for a scrape.
  void measure();
  /// Finishes the writes under way and closes the session. Pods stay, for the next process.
  net::Task<> stop();
  void stop_reporting() { status_.stop(); }

 private:
  void pass();
  Json next_status(JsonView previous);
  void read(JsonView object);
  void fail_with(const std::string& what);
  void tell_notices();
  [[nodiscard]] bool has_earlier_pods() const;
  void apply_inputs();
  void decide();
  void hear(const model::JobNews& news);
  void configure_book();
  [[nodiscard]] Report report() const;
  [[nodiscard]] bool is_without_github() const;
  [[nodiscard]] bool is_done_with_session() const;

  net::Task<> prepare();
  net::Task<std::expected<Preparation, SetupError>> prepare_once();
  net::Task<> follow_tags();
  net::Task<> follow_memory_use();
  net::Task<> sign_off();
  net::Task<> wind_up();
  net::Task<bool> delete_scale_set();

  const Services* services_;
  model::Key key_;
  std::string uid_;
  std::string url_;
  Time created_;
  StringMap labels_;
  std::int64_t generation_ = 0;
  bool deleting_ = false;
  bool has_finalizer_ = false;
  std::shared_ptr<const model::PoolSpec> spec_;
  std::optional<Problem> invalid_;
  std::optional<model::Key> rival_;

  /// The spec that decisions are made on: the latest one that the API server has judged.
  std::shared_ptr<const model::PoolSpec> judged_spec_;
  std::int64_t judged_generation_ = 0;
  std::optional<Problem> rejection_;
  std::optional<std::string> priority_problem_;
  Json architectures_;
  Json defaults_;
  StringMap digests_;
  std::optional<Condition> architecture_;
  /// Of the latest template that was accepted, which still serves jobs that are taken.
  std::string shape_;

  bool inputs_changed_ = true;
  bool inputs_read_ = false;
  std::optional<Problem> access_problem_;
  std::optional<Condition> vault_;
  /// Null while the credentials cannot be used.
  std::shared_ptr<github::Account> account_;
  bool winding_up_ = false;
  bool stopping_ = false;
  /// After an exception its state cannot be trusted. It offers nothing and decides nothing until it is replaced.
  std::optional<Problem> failure_;
  net::OnException on_exception_ = [this](const std::string& what) { fail_with(what); };

  plan::Book& book_;
  Equipment equipment_;
  PoolMetrics metrics_;
  Events events_;
  TwinCheck twins_{&equipment_, &events_, &services_->fleet->nodes()};
  InputReader inputs_;
  PoolDemand demand_;
  Chronicle chronicle_;
  RunnerVersion version_;
  StatusWriter status_;
  Children children_;
  Revisions revisions_{services_->client, key_, on_exception_};
  Listener listener_;
  KubePods pods_{services_->client, &equipment_, &services_->fleet->nodes()};
  Pilot pilot_;
  net::Signal passed_;
  net::Scope preparing_{on_exception_};
  net::Scope following_{on_exception_};
  net::Scope measuring_{on_exception_};
  net::Scope ending_{on_exception_};
};

}  // namespace berth::control
