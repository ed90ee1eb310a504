#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <span>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <boost/unordered/unordered_node_map.hpp>

#include "base/time.hpp"
#include "model/pod.hpp"

namespace berth::plan {

/// Zero is no hold.
using HoldId = std::uint64_t;
using KeySet = boost::unordered_flat_set<model::Key>;

/// Room that is promised to a pod which is not on its node yet. The scheduler sees it as free and may put a Pending
/// placeholder there. Such an intruder is not offered while the hold lasts, and gives way when the room is needed.
class Holds {
 public:
  HoldId open(const Name& node, const model::Resources& room);
  void close(HoldId id);
  /// A placeholder is going there. Unlike a job's pod, it does not outrank a beacon that is nominated to the node.
  void expect_placeholder(HoldId id);
  [[nodiscard]] bool expects_placeholder(const Name& node) const;
  /// Closes a hold whose pod is bound. With intruders still there it may have taken another hold's room, so they pass
  /// to the node's other holds.
  void fulfil(HoldId id, Time now);
  /// The scheduler deletes its victims in the background, at times after the pod that they made way for is bound.
  [[nodiscard]] bool was_just_fulfilled(const Name& node, Time now) const;

  /// A placeholder that had no hold has been bound.
  void note_arrival(const model::Pod& placeholder);
  void note_departure(const model::Key& placeholder, const Name& node);
  /// Makes the intruders of the node's other holds count against this one too.
  void share_intruders(HoldId id);
  [[nodiscard]] model::Resources room_on(const Name& node) const;
  /// What the node's intruders take, each counted once.
  [[nodiscard]] model::Resources intruded_on(const Name& node) const;
  [[nodiscard]] bool has_any(const Name& node) const { return by_node_.contains(node); }

  [[nodiscard]] bool is_intruder(const model::Key& placeholder, const Name& node) const;

  struct Intruder {
    model::Key key;
    Name pool;
    Name uid;
    model::Resources room;
  };
  /// The fewest of the latest intruders that free the hold's room, leaving out those in `spoken_for`.
  [[nodiscard]] std::vector<Intruder> to_give_way(HoldId id, const KeySet& spoken_for) const;

  /// The pools whose placeholders a closed hold has stopped blocking, since the last call.
  std::set<model::Key> take_unblocked() { return std::exchange(unblocked_, {}); }
  [[nodiscard]] bool empty() const { return holds_.empty(); }

 private:
  struct Hold {
    Name node;
    model::Resources room;
    std::vector<Intruder> intruders;
    bool for_placeholder = false;
  };

  [[nodiscard]] std::span<const HoldId> on(const Name& node) const;

  boost::unordered_node_map<HoldId, Hold> holds_;
  boost::unordered_flat_map<Name, std::vector<HoldId>> by_node_;
  std::set<model::Key> unblocked_;
  std::deque<std::pair<Time, Name>> fulfilled_;
  HoldId last_id_ = 0;
};

}  // namespace berth::plan
