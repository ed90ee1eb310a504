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
  const StringMap labels = std::exchange(known, std::move(node)).labels;
  regroup(known, is_new ? nullptr : &labels, &known.labels);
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
  regroup(found->second, &found->second.labels, nullptr);
  by_name_.erase(name);
  nodes_.erase(found);
  return true;
}

void NodeIndex::Group::update(const model::Node& node, bool is_present) {
  const auto change = [&](List& list, bool belongs) {
    // The API server lists nodes by name.
    const bool is_last = list.empty() || list.back()->name < node.name;
    const auto place = is_last ? list.end() : std::ranges::lower_bound(list, node.name, {}, &model::Node::name);
    const bool is_listed = place != list.end() && *place == &node;
    if (belongs && !is_listed) list.insert(place, &node);
    if (!belongs && is_listed) list.erase(place);
  };
  change(nodes, is_present);
  for (auto& [shape, list] : open) change(list, is_present && is_open_to(node, shape));
}

void NodeIndex::regroup(const model::Node& node, const StringMap* before, const StringMap* after) {
  everyone_.update(node, after != nullptr);
  for (auto& [key, by_value] : by_label_) {
    const auto value_in = [&](const StringMap* labels) {
      return labels != nullptr && labels->contains(key) ? &labels->at(key) : nullptr;
    };
    const std::string* old_value = value_in(before);
    const std::string* value = value_in(after);
    if (value != nullptr) by_value[*value].update(node, true);
    if (old_value == nullptr || (value != nullptr && *value == *old_value)) continue;
    by_value.at(*old_value).update(node, false);
    if (by_value.at(*old_value).nodes.empty()) by_value.erase(*old_value);
  }
}

void NodeIndex::forget_selectors() {
  by_label_.clear();
  everyone_.open.clear();
}

const model::Node* NodeIndex::find(const Name& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

NodeIndex::Group* NodeIndex::labelled(const std::string& key, const std::string& value) const {
  const auto [entry, is_new] = by_label_.try_emplace(key);
  auto& by_value = entry->second;
  // All values at once, since pools mostly name the same few keys.
  for (const model::Node* node : is_new ? std::span(everyone_.nodes) : std::span<const model::Node*>()) {
    if (const auto label = node->labels.find(key); label != node->labels.end())
      by_value[label->second].nodes.push_back(node);
  }
  const auto found = by_value.find(value);
  return found == by_value.end() ? nullptr : &found->second;
}

std::span<const model::Node* const> NodeIndex::open_to(const model::PodShape& shape) const {
  Group* fewest = &everyone_;
  for (const auto& [key, value] : shape.node_selector) {
    Group* group = labelled(key, value);
    if (group == nullptr) return {};
    if (group->nodes.size() <= fewest->nodes.size()) fewest = group;
  }
  const auto [entry, is_new] = fewest->open.try_emplace(shape);
  const auto is_open = [&](const model::Node* node) { return is_open_to(*node, shape); };
  if (is_new) std::ranges::copy_if(fewest->nodes, std::back_inserter(entry->second), is_open);
  return entry->second;
}

}  // namespace berth::plan
