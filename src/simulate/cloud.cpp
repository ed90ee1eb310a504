#include "simulate/cloud.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace berth::simulate {

Cloud::Cloud(Setting* setting, Cluster* cluster, const Scenario* scenario)
    : setting_(setting), cluster_(cluster), scenario_(scenario) {
  for (const GroupModel& group : scenario->groups) groups_.push_back({.new_node = model::new_node_of(group.spec)});
  form_zones();
  if (!groups_.empty()) cluster->watch(this);
  for (Zone& zone : zones_) plan_at(zone, setting->now());
}

void Cloud::form_zones() {
  std::vector<std::size_t> leaders(groups_.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto join_groups_for = [&](const model::PodShape& shape) {
    std::optional<std::size_t> first;
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      if (!suits(groups_[group].new_node, shape)) continue;
      first = first.value_or(leaders[group]);
      std::ranges::replace(leaders, std::size_t(leaders[group]), *first);
    }
  };
  for (const PoolModel& pool : scenario_->pools) {
    join_groups_for(pool.shape.runner);
    if (pool.shape.workflow_pods > 0) join_groups_for(pool.shape.workflow);
  }
  std::map<std::size_t, Zone*> by_leader;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    Zone*& zone = by_leader[leaders[group]];
    if (zone == nullptr) zone = &zones_.emplace_back();
    zone->groups.push_back(group);
    groups_[group].zone = zone;
  }
}

Cloud::Zone* Cloud::zone_of(const Mold& mold) {
  if (zones_by_mold_.size() <= mold.index) zones_by_mold_.resize(mold.index + 1);
  std::optional<Zone*>& zone = zones_by_mold_[mold.index];
  if (!zone) {
    const auto group = std::ranges::find_if(groups_, [&](const Group& it) { return suits(it.new_node, mold.shape); });
    zone = group == groups_.end() ? nullptr : group->zone;
  }
  return *zone;
}

namespace {

void keep_to(const model::BurstSpec& burst, model::PodShape& shape) {
  if (shape.terms.empty()) shape.terms.emplace_back();
  for (model::NodeTerm& term : shape.terms) {
    term.labels.push_back(
        {burst.node_label_key, burst.node_label_values.empty() ? "Exists" : "In", burst.node_label_values});
  }
}

}  // namespace

void Cloud::pod_changed(const Pod& pod, Change change) {
  Zone* zone = zone_of(*pod.mold);
  const model::Pod& api = pod.api;
  const bool waits = api.node.empty() && api.unschedulable;
  if (zone == nullptr) return;
  if (change == Change::bound && pod.node->pods.size() == 1) note_use(*pod.node, true);
  if (change == Change::vacated && pod.node->pods.size() == 1) note_use(*pod.node, false);
  if (change == Change::vacated || (change == Change::removed && waits)) {
    zone->census.forget_pod(api.key, setting_->now());
  } else if (change == Change::bound) {
    zone->census.observe({.key = api.key, .node = api.node, .requests = api.requests}, setting_->now());
  } else if (change == Change::turned_down && api.pinned_to.empty() && !api.held) {
    model::Tenant::Need need{pod.mold->shape, {.uid = api.uid, .created = api.created}};
    if (pod.burst_only) keep_to(*pod.burst_only, need.shape);
    zone->census.observe({.key = api.key, .need = std::move(need)}, setting_->now());
  }
  if (zone->census.take_changed()) plan_at(*zone, setting_->now());
}

void Cloud::note_use(const Node& node, bool holds_pods) {
  if (node.supply >= groups_.size()) return;
  Group& group = groups_[node.supply];
  if (holds_pods && node.api.ready && !marked_.contains(node.api.name)) {
    if (auto machine = group.machines.extract(node.api.name.text()))
      group.busy.emplace(node.api.name, std::move(machine));
  } else if (const auto machine = group.busy.find(node.api.name); machine != group.busy.end()) {
    group.machines.insert(std::move(machine->second));
    group.busy.erase(machine);
  }
}

void Cloud::node_changed(const Node& node, Change change) {
  if (node.supply >= groups_.size()) return;
  note_use(node, false);
  Zone& zone = *groups_[node.supply].zone;
  if (change == Change::removed) {
    zone.census.forget_node(node.api.name);
    marked_.erase(node.api.name);
    if (groups_[node.supply].machines.erase(node.api.name) > 0 && on_machines) on_machines(node.supply, -1);
  } else {
    zone.census.observe({.node = node.api,
                         .uid = node.api.name,
                         .created = groups_[node.supply].machines.at(node.api.name).created,
                         .removing_for = marked_.contains(node.api.name) ? scenario_->groups[node.supply].name : ""},
                        setting_->now());
  }
  plan_at(zone, setting_->now());
}

void Cloud::plan_at(Zone& zone, Time time) {
  time = std::max(time, zone.planned_at + plan::group_plan_spacing);
  if (zone.next_plan && *zone.next_plan <= time) return;
  zone.next_plan = time;
  setting_->agenda.at(time, [this, &zone] {
    setting_->agenda.lastly([this, &zone] {
      if (zone.next_plan == setting_->now()) plan(zone);
    });
  });
}

void Cloud::plan(Zone& zone) {
  zone.next_plan.reset();
  zone.planned_at = setting_->now();
  if (is_unattended) {
    plan_at(zone, setting_->now());
    return;
  }
  std::vector<plan::GroupState> states;
  for (const std::size_t index : zone.groups) {
    const GroupModel& declared = scenario_->groups[index];
    const Group& group = groups_[index];
    const bool has_machines = declared.spec.target.has_machines();
    states.push_back({declared.name, &declared.spec, &group.new_node,
                      static_cast<int>(group.machines.size() + group.busy.size()),
                      has_machines ? &group.machines : nullptr, group.memory,
                      has_machines ? static_cast<int>(group.busy.size()) : 0});
  }
  const auto is_promised = [this](const Name& node) { return ledger != nullptr && ledger->promises_on(node) > 0; };
  const plan::GroupPlan decided =
      plan::plan_node_groups(zone.census, is_promised, states, scenario_->new_pod_scale_up_delay, setting_->now());
  for (std::size_t at = 0; at < states.size(); ++at) {
    groups_[zone.groups[at]].memory = decided.reports[at].memory;
    for (const plan::GroupAction& action : decided.actions) {
      if (action.group == states[at].name) carry_out(zone.groups[at], action);
    }
  }
  if (!decided.actions.empty()) plan_at(zone, setting_->now());
  if (decided.next) plan_at(zone, *decided.next);
}

void Cloud::carry_out(std::size_t group, const plan::GroupAction& action) {
  const auto grow = [&](const plan::GrowGroup& step) {
    for (int count = step.from; count < step.to; ++count) order(group);
  };
  const auto cordon = [&](const plan::CordonNode& step) {
    marked_.insert(step.node.name);
    cluster_->cordon(*cluster_->node(step.node.name), true);
  };
  const auto release = [&](const plan::ReleaseNode& step) {
    marked_.erase(step.node.name);
    cluster_->cordon(*cluster_->node(step.node.name), false);
  };
  // A machine has its node's name, and is named for removal and deleted in one step.
  const auto shrink = [&](const plan::ShrinkGroup& step) {
    const auto& chosen = step.machines.empty() ? step.nodes : step.machines;
    for (std::size_t at = 0; at < chosen.size() && std::cmp_less(at, step.from - step.to); ++at)
      dismiss(group, chosen[at].name);
  };
  std::visit(Overloaded{grow, cordon, release, shrink, [](const plan::SpareMachine&) {}}, action.step);
}

void Cloud::order(std::size_t group) {
  const GroupModel& declared = scenario_->groups[group];
  std::string name;
  do {
    name = formatted("{}-{}", declared.name, ++groups_[group].ordered);
  } while (cluster_->node(name) != nullptr);
  groups_[group].machines[name] = {.name = name, .uid = name, .created = setting_->now()};
  if (on_machines) on_machines(group, 1);
  setting_->agenda.after(declared.boot_time, [this, group, name] {
    const auto machine = groups_[group].machines.find(name);
    if (machine == groups_[group].machines.end()) return;
    machine->second.node = name;
    model::Node node = groups_[group].new_node;
    node.name = name;
    node.labels[std::string(model::label::hostname)] = name;
    cluster_->add_node(std::move(node), group);
  });
}

void Cloud::dismiss(std::size_t group, const std::string& machine) {
  if (Node* node = cluster_->node(machine)) {
    cluster_->remove(*node);
  } else if (groups_[group].machines.erase(machine) > 0 && on_machines) {
    on_machines(group, -1);
  }
}

}  // namespace berth::simulate
