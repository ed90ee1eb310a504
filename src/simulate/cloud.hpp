#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "plan/node_groups/node_group.hpp"
#include "plan/room/ledger.hpp"
#include "simulate/cluster.hpp"

namespace berth::simulate {

/// The NodeGroups: the operator's own decisions about them, and a provider that always has machines.
class Cloud : public Watcher {
 public:
  Cloud(Setting* setting, Cluster* cluster, const Scenario* scenario);

  /// A machine of this group has been ordered, or deleted.
  std::function<void(std::size_t group, int change)> on_machines;
  /// The operator's, while one runs.
  const plan::Ledger* ledger = nullptr;
  /// The operator plans for the groups, and has crashed.
  bool is_unattended = false;

  void pod_changed(const Pod& pod, Change change) override;
  void node_changed(const Node& node, Change change) override;

 private:
  /// Groups that some pod could choose between. Nothing in one zone bears on another, so each is planned alone.
  struct Zone {
    std::vector<std::size_t> groups;
    plan::Census census;
    Time planned_at;
    std::optional<Time> next_plan;
  };
  struct Group {
    model::Node new_node;
    Zone* zone = nullptr;
    /// Those whose nodes simply hold pods lie apart, where a plan does not look.
    model::Machines machines;
    boost::unordered_flat_map<Name, model::Machines::node_type> busy;
    plan::GroupMemory memory;
    int ordered = 0;
  };

  void form_zones();
  Zone* zone_of(const Mold& mold);
  void note_use(const Node& node, bool holds_pods);
  void plan_at(Zone& zone, Time time);
  void plan(Zone& zone);
  void carry_out(std::size_t group, const plan::GroupAction& action);
  void order(std::size_t group);
  void dismiss(std::size_t group, const std::string& machine);

  Setting* setting_;
  Cluster* cluster_;
  const Scenario* scenario_;
  std::vector<Group> groups_;
  std::deque<Zone> zones_;
  /// By a mold's index; unset until it is known, and null where no group suits.
  std::vector<std::optional<Zone*>> zones_by_mold_;
  std::set<Name> marked_;
};

}  // namespace berth::simulate
