#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include "plan/room/ledger.hpp"
#include "plan/sharing/contender.hpp"

namespace berth::plan {

/// A slot's room on one node.
struct Occupant {
  /// The cheapest to give up comes first.
  enum class Kind {
    /// The slot lacks some other part, so it is not offered.
    half,
    spare,
    idle_runner,
    job,
  };

  /// An index of the pools.
  std::size_t pool = 0;
  const Slot* slot = nullptr;
  model::Resources room;
  Kind kind = Kind::spare;
  bool was_yielding = false;
};

/// Reads from the ledger which slots could make way on a node. Workers and sentries never do.
class Occupancy {
 public:
  struct OfNode {
    model::Resources free;
    /// Those that should go first come first.
    std::vector<Occupant> occupants;
  };

  Occupancy(std::span<const Contender> pools, const Ledger* ledger);

  /// It stays where it is, and keeps what is written to it.
  OfNode& of(const model::Node& node);
  /// False only if the node lacks that room even without all slots that are not steady, and all jobs of those pools. It
  /// reads none of the node's pods.
  [[nodiscard]] bool may_have_room(const model::Node& node, const model::Resources& need,
                                   std::span<const PoolState* const> givers) const;

 private:
  void add(OfNode& there, const PoolState& state, const Slot& slot, const model::Resources& room) const;

  std::span<const Contender> pools_;
  const Ledger* ledger_;
  std::map<const PoolState*, std::size_t> indices_;
  boost::unordered_node_map<const model::Node*, OfNode> nodes_;
  /// The nodes of slots that are not steady.
  boost::unordered_flat_set<Name> astir_;
};

}  // namespace berth::plan
