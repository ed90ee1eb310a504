#pragma once

#include <span>

#include "plan/room/node_index.hpp"
#include "plan/sharing/contender.hpp"

namespace berth::plan {

/// The nodes as pools compete for them. Those that suit the same pods are one patch, whose room is one sum.
class Turf {
 public:
  /// Where a pool's slots can be.
  struct Ground {
    /// Indices of sides: where its runner goes, and its workflow pods. They are the same if those share a node.
    std::size_t runner = 0;
    std::size_t workflow = 0;
    /// Pools whose larger pods meet on some node, directly or through others, are in one zone.
    std::size_t zone = 0;
    /// A slot's share of that zone, by its dominant resource.
    double size = 1;
    /// The nodes that there are would hold one slot beside the workers.
    bool fits = false;
  };

  /// `others` is what pods that are not Berth's take.
  Turf(std::span<const Contender> pools, const NodeIndex& nodes, const NodeUse& others);

  /// In the order of the pools.
  [[nodiscard]] const Ground& ground(std::size_t pool) const { return grounds_[pool]; }
  /// Whether that pool has some pod for the nodes which pods of this one in that role can use.
  [[nodiscard]] bool meets(std::size_t pool, model::Role role, std::size_t other) const;

  /// Room that is being dealt out.
  class Table {
   public:
    explicit Table(const Turf* turf);
    /// Takes room for that many slots, or none and returns false.
    bool take(std::size_t pool, int slots);
    /// Gives back what the last call took.
    void undo();

   private:
    struct Taken {
      std::size_t side = 0;
      std::size_t place = 0;
      int pods = 0;
    };
    bool take_pods(std::size_t side, int pods);
    void book(const Taken& taken, int sign);

    const Turf* turf_;
    std::vector<model::Resources> room_;
    /// By side, and then as its places.
    std::vector<std::vector<int>> pods_left_;
    std::vector<Taken> taken_;
  };

 private:
  struct Place {
    std::size_t patch = 0;
    /// How many pods its nodes hold. A sum of room would count what is left over on each.
    int pods = 0;
  };
  /// Pods that are alike.
  struct Side {
    model::Resources need;
    /// The patches that fewest others can use come first.
    std::vector<Place> places;
  };
  class Survey;

  void find_zones(std::span<const Contender> pools);
  void find_misfits(std::span<const Contender> pools);

  std::vector<model::Resources> patches_;
  std::vector<Side> sides_;
  std::vector<Ground> grounds_;
  /// By pool: how many pods of its workflow side a slot has, if that is not its runner's.
  std::vector<int> workflow_pods_;
};

/// What one pod of this role takes of a node, or its whole job where that has to be on one.
model::Resources room_needed(const model::SlotShape& shape, model::Role role);
/// Where a job has to be on one node, whether all its pods may go there.
bool suits_whole_job(const model::Node& node, const model::SlotShape& shape);

}  // namespace berth::plan
