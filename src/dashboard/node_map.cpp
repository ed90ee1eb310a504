#include "dashboard/node_map.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/text.hpp"

namespace berth::dashboard {
namespace {

std::string_view state_of(const model::Node& node) {
  if (!node.ready) return "not ready";
  return is_draining(node) ? "cordoned" : "";
}

/// Whole numbers stay integers, which are shorter to write.
Json in_units(model::Milli amount) {
  return amount % model::one_unit == 0 ? Json(amount / model::one_unit)
                                       : Json(static_cast<double>(amount) / model::one_unit);
}

}  // namespace

NodeMap::NodeMap(const plan::Fleet* fleet, const model::Key* focus) : fleet_(fleet), uses_(fleet->nodes().size()) {
  std::unordered_map<std::string_view, Use*> by_name;
  for (const auto& [name, node] : fleet->nodes()) {
    by_name.emplace(name, &uses_[rooms_.size()]);
    rooms_.push_back({&node, node.allocatable});
  }
  for (const auto& [name, taken] : fleet->ledger().foreign_use()) {
    if (const auto use = by_name.find(name); use != by_name.end()) use->second->others = taken;
  }
  const model::Resources pod_slot = model::with_pod_slot({});
  for (const auto& [key, book] : fleet->books()) {
    const bool is_in_focus = focus == nullptr || *focus == key;
    for (const auto& [name, tracked] : book.state().pods) {
      const auto found = tracked.pod.occupies_node() ? by_name.find(tracked.pod.node) : by_name.end();
      if (found == by_name.end()) continue;
      Use& use = *found->second;
      model::Resources& own = is_placeholder(tracked.pod.role) ? use.reserved : use.jobs;
      ((is_in_focus ? own : use.others) += tracked.pod.requests) += pod_slot;
    }
  }
  for (std::size_t index = 0; index < rooms_.size(); ++index)
    ((rooms_[index].free -= uses_[index].jobs) -= uses_[index].reserved) -= uses_[index].others;
}

Json NodeMap::overview(std::string_view resource) const {
  std::set<std::string, std::less<>> resources{"cpu", "memory"};
  for (const explain::NodeRoom& room : rooms_) {
    for (const auto& [name, amount] : room.node->allocatable.entries()) {
      if (amount > 0) resources.insert(name);
    }
  }
  if (!resources.contains(resource)) resource = "cpu";
  JsonArray rows;
  rows.reserve(rooms_.size());
  for (std::size_t index = 0; index < rooms_.size(); ++index) {
    const model::Node& node = *rooms_[index].node;
    const Use& use = uses_[index];
    rows.push_back({node.name, state_of(node), in_units(node.allocatable[resource]), in_units(use.jobs[resource]),
                    in_units(use.reserved[resource]), in_units(use.others[resource])});
  }
  return {
      {"resource", resource}, {"resources", JsonArray(resources.begin(), resources.end())}, {"rows", std::move(rows)}};
}

Json NodeMap::detail(std::string_view name) const {
  const auto room =
      std::ranges::find_if(rooms_, [&](const explain::NodeRoom& each) { return each.node->name == name; });
  if (room == rooms_.end()) return nullptr;
  const model::Node& node = *room->node;
  const Use& use = uses_[room - rooms_.begin()];
  JsonArray resources;
  for (const auto& [resource, amount] : node.allocatable.entries()) {
    if (amount == 0) continue;
    resources.push_back({resource, "", in_units(amount), in_units(use.jobs[resource]), in_units(use.reserved[resource]),
                         in_units(use.others[resource])});
  }
  JsonArray taints;
  for (const model::Taint& taint : node.taints) taints.emplace_back(taint.key + ":" + taint.effect);
  std::map<std::pair<model::Key, Name>, const plan::Tracked*> residents;
  for (const auto& [book, tracked] : fleet_->ledger().residents(node.name)) {
    if (tracked->pod.occupies_node()) residents[{book->state().key, tracked->name()}] = tracked;
  }
  JsonArray pods;
  for (const auto& [order, tracked] : residents)
    pods.push_back({{"name", tracked->pod.key.text()},
                    {"role", to_text(tracked->pod.role)},
                    {"job", printable(tracked->work.job)}});
  return {{"name", node.name},
          {"state", state_of(node)},
          {"resources", std::move(resources)},
          {"taints", std::move(taints)},
          {"pods", std::move(pods)}};
}

}  // namespace berth::dashboard
