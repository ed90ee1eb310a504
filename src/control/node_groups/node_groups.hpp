#pragma once

#include "control/node_groups/actions.hpp"
#include "control/node_groups/status.hpp"
#include "control/options.hpp"

namespace berth::control {

/// Runs every NodeGroup, one plan at a time. Its own watches are no part of the pools' view, so pools carry on where
/// NodeGroups are not installed or not permitted.
class NodeGroups {
 public:
  NodeGroups(kube::Client* client, const Options* options, plan::IsPromised is_promised);

  // The operator's watches, which must cover the whole cluster.
  void observe(JsonView object, const model::Node& node);
  void forget_node(const std::string& name);
  void observe(JsonView object, const model::Pod& pod);
  void forget_pod(const model::Key& key);
  void set_view_trusted(bool trusted);

  /// In Prometheus's text format.
  [[nodiscard]] std::string metrics() const;

 private:
  struct Group {
    std::string uid;
    Time created;
    model::DecodedNodeGroup decoded;
    /// Null while the spec is invalid. Writes under way share it.
    std::shared_ptr<ScaleTarget> target;
    GroupReading reading;
    Json written_status;
    /// So that a failure that repeats is told once.
    std::string last_error;
  };
  /// Each group's target at the time of a plan.
  using Targets = std::map<std::string, std::shared_ptr<ScaleTarget>>;

  void observe_group(JsonView object);
  void watch_daemons();
  void wake();
  void wake_if_changed();

  [[nodiscard]] bool can_plan() const;
  [[nodiscard]] std::optional<explain::Statement> problem_of(const std::string& name, const Group& group) const;
  /// Makes a plan, and keeps its reports.
  plan::GroupPlan decide();
  void tell_pods(const std::vector<plan::PodNotice>& notices);
  void note_outcome(const plan::GroupAction& action, const kube::Answer& answer);

  net::Task<> run();
  /// Each is false if a write failed.
  net::Task<bool> act(std::vector<plan::GroupAction> actions, Targets targets);
  net::Task<bool> write_statuses();

  kube::Client* client_;
  const Options* options_;
  plan::IsPromised is_promised_;
  plan::Census census_;
  std::map<std::string, Group> groups_;
  GroupEvents events_;
  /// The last plan's notices that have been passed on.
  std::set<std::string> told_;
  bool trusted_ = false;
  bool due_ = false;
  net::Signal woken_;
  net::Timer deadline_;
  net::Timer untold_;
  kube::Watch group_watch_;
  /// Started by the first group.
  std::optional<kube::Watch> daemon_watch_;
  net::Scope scope_;
};

}  // namespace berth::control
