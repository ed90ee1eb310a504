#pragma once

#include <span>

#include "plan/sharing/turf.hpp"

namespace berth::plan {

/// A limit that some pools share, whatever nodes there are.
struct Limit {
  struct Member {
    std::size_t pool = 0;
    /// Of one slot.
    model::Resources charge;
  };

  Cap::Kind kind = Cap::Kind::budget;
  Name name;
  /// What it does not name is free.
  model::Resources room;
  std::vector<Member> members;
  /// A member has yet to hear which jobs an earlier process took, so no cap rises.
  bool is_use_unknown = false;
};

/// One for each Budget that has a `max`.
std::vector<Limit> limits_of_budgets(std::span<const Contender> pools);

/// What is left of some limits, while they are dealt out.
class LimitTable {
 public:
  LimitTable(std::span<const Limit> limits, std::size_t pools);

  /// The index of the first limit that lacks room for that many of the pool's slots, if any does.
  [[nodiscard]] std::optional<std::size_t> lacking(std::size_t pool, int slots) const;
  void take(std::size_t pool, int slots);
  void give_back(std::size_t pool, int slots);

 private:
  std::vector<model::Resources> left_;
  /// By pool: each of its limits, and its charge in just what that names.
  std::vector<std::vector<std::pair<std::size_t, model::Resources>>> charges_;
};

/// Each pool's part of its limits, in the order of the pools. A pool that is over its part shrinks only as its jobs
/// end, and the others grow only as it does.
std::vector<std::optional<Cap>> share_limits(std::span<const Contender> pools, std::span<const Limit> limits,
                                             const Turf& turf, Time now);

}  // namespace berth::plan
