#pragma once

#include "control/node_groups/target.hpp"
#include "control/report/events.hpp"

namespace berth::control {

/// Makes an action's writes. `target` may be null for one that only concerns a node.
net::Task<kube::Answer> carry_out(kube::Client* client, std::shared_ptr<ScaleTarget> target, plan::GroupAction action);

/// Records Events about groups and pods: 50 at once, then one every two seconds.
class GroupEvents {
 public:
  explicit GroupEvents(kube::Client* client) : writer_(client) {}

  void about_group(const plan::ObjectRef& group, bool warning, const explain::Statement& words);
  /// False if it is over the limit and was not sent.
  bool about_pod(const plan::PodNotice& notice);

 private:
  EventWriter writer_;
};

}  // namespace berth::control
