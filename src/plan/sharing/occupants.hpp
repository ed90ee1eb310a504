#pragma once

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

 private:
  void add(OfNode& there, const PoolState& state, const Slot& slot, const model::Resources& room) const;

  std::span<const Contender> pools_;
  const Ledger* ledger_;
  std::map<const PoolState*, std::size_t> indices_;
  boost::unordered_node_map<const model::Node*, OfNode> nodes_;
};

}  // namespace berth::plan
