#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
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
  /// Those that such a pod could be bound to if they had room, by name.
  [[nodiscard]] std::span<const model::Node* const> open_to(const model::PodShape& shape) const;
  /// Drops what has been kept for the selectors asked about so far.
  void forget_selectors();

 private:
  using List = std::vector<const model::Node*>;

  struct ByConstraints {
    bool operator()(const model::PodShape& left, const model::PodShape& right) const {
      return std::tie(left.node_selector, left.terms, left.tolerations) <
             std::tie(right.node_selector, right.terms, right.tolerations);
    }
  };
  /// All nodes, or those with one label.
  struct Group {
    List nodes;
    /// Its parts that have been asked about.
    std::map<model::PodShape, List, ByConstraints> open;

    void update(const model::Node& node, bool is_present);
  };

  /// Null if no node has it.
  [[nodiscard]] Group* labelled(const std::string& key, const std::string& value) const;
  /// Moves a node between the groups. Without labels it is in none.
  void regroup(const model::Node& node, const StringMap* before, const StringMap* after);

  model::Nodes nodes_;
  boost::unordered_flat_map<Name, model::Node*> by_name_;
  /// They come through a watch of their own, perhaps before their node.
  boost::unordered_flat_map<Name, int> volume_limits_;
  mutable Group everyone_;
  /// By key and value, for the labels that have been asked about.
  mutable std::map<std::string, std::map<std::string, Group>> by_label_;
};

}  // namespace berth::plan
