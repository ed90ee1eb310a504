#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "model/shape.hpp"

namespace berth::plan {

/// The cluster's nodes, found by name or by a pod's selector at a cost that does not grow with the others.
class NodeIndex {
 public:
  NodeIndex() = default;
  NodeIndex(const NodeIndex&) = delete;
  NodeIndex& operator=(const NodeIndex&) = delete;
  ~NodeIndex() = default;

  /// All three are false if that changes nothing.
  bool put(model::Node node);
  bool erase(const Name& name);
  bool limit_volumes(const Name& name, std::optional<int> limit);

  [[nodiscard]] const model::Nodes& all() const { return nodes_; }
  [[nodiscard]] const model::Node* find(const Name& name) const;
  /// By name: all that suit the shape, and perhaps others.
  [[nodiscard]] std::span<const model::Node* const> candidates_for(const model::PodShape& shape) const;
  /// Drops what has been kept for the selectors asked about so far.
  void forget_selectors() { by_label_.clear(); }

 private:
  using List = std::vector<const model::Node*>;

  void list(const model::Node& node, bool is_present);
  [[nodiscard]] const List& labelled(const std::string& key, const std::string& value) const;

  model::Nodes nodes_;
  boost::unordered_flat_map<Name, model::Node*> by_name_;
  /// They come through a watch of their own, perhaps before their node.
  boost::unordered_flat_map<Name, int> volume_limits_;
  List listed_;
  /// By key and value, for the labels that have been asked about.
  mutable std::map<std::string, std::map<std::string, List>> by_label_;
};

}  // namespace berth::plan
