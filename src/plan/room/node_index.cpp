#include "plan/room/node_index.hpp"

#include <algorithm>

namespace berth::plan {

bool NodeIndex::put(model::Node node) {
  node.allocatable = node.allocatable.without(model::attached_volumes).of_node();
  if (const auto limit = volume_limits_.find(node.name); limit != volume_limits_.end())
    node.allocatable.set(model::attached_volumes, limit->second * model::one_unit);
  const auto [entry, is_new] = nodes_.try_emplace(node.name);
  model::Node& known = entry->second;
  if (known == node) return false;
  // A list is a sorted vector, so only a label that some selector names is worth moving a node for.
  const auto differs = [&](const auto& indexed) {
    const auto before = known.labels.find(indexed.first);
    const auto after = node.labels.find(indexed.first);
    if (before == known.labels.end() || after == node.labels.end())
      return before != known.labels.end() || after != node.labels.end();
    return before->second != after->second;
  };
  const bool is_relabelled = is_new || std::ranges::any_of(by_label_, differs);
  if (is_relabelled && !is_new) list(known, false);
  known = std::move(node);
  if (is_relabelled) list(known, true);
  if (is_new) by_name_.emplace(known.name, &known);
  return true;
}

bool NodeIndex::limit_volumes(const Name& name, std::optional<int> limit) {
  if (limit) volume_limits_[name] = *limit;
  if (!limit) volume_limits_.erase(name);
  const model::Node* node = find(name);
  return node != nullptr && put(*node);
}

bool NodeIndex::erase(const Name& name) {
  const auto found = nodes_.find(name.text());
  if (found == nodes_.end()) return false;
  list(found->second, false);
  by_name_.erase(name);
  nodes_.erase(found);
  return true;
}

void NodeIndex::list(const model::Node& node, bool is_present) {
  const auto change = [&](List& nodes) {
    // The API server lists nodes by name.
    const bool is_last = nodes.empty() || nodes.back()->name < node.name;
    const auto place = is_last ? nodes.end() : std::ranges::lower_bound(nodes, node.name, {}, &model::Node::name);
    is_present ? nodes.insert(place, &node) : nodes.erase(place);
  };
  change(listed_);
  for (auto& [key, by_value] : by_label_) {
    const auto label = node.labels.find(key);
    if (label == node.labels.end()) continue;
    List& nodes = by_value[label->second];
    change(nodes);
    if (nodes.empty()) by_value.erase(label->second);
  }
}

const model::Node* NodeIndex::find(const Name& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

const NodeIndex::List& NodeIndex::labelled(const std::string& key, const std::string& value) const {
  static const List none;
  const auto [entry, is_new] = by_label_.try_emplace(key);
  auto& by_value = entry->second;
  // All values at once, since pools mostly name the same few keys.
  for (const model::Node* node : is_new ? std::span(listed_) : std::span<const model::Node* const>()) {
    if (const auto label = node->labels.find(key); label != node->labels.end()) by_value[label->second].push_back(node);
  }
  const auto found = by_value.find(value);
  return found == by_value.end() ? none : found->second;
}

std::span<const model::Node* const> NodeIndex::candidates_for(const model::PodShape& shape) const {
  std::span<const model::Node* const> fewest = listed_;
  for (const auto& [key, value] : shape.node_selector) {
    if (const List& nodes = labelled(key, value); nodes.size() < fewest.size()) fewest = nodes;
  }
  return fewest;
}

}  // namespace berth::plan
