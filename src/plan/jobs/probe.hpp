#pragma once

#include <optional>

#include "base/time.hpp"
#include "plan/jobs/peak.hpp"

namespace berth::plan {

/// Finds demand that GitHub hides, as TCP's slow start finds bandwidth: each offered slot that is taken at once adds
/// one to the spare, which doubles it every round. Slots that sit unused halve it.
struct Probe {
  /// An offer that is taken within this time of being raised was waited for.
  static constexpr Duration at_once = 3s;
  /// Of a window whose slots sit unused. It is long enough to bridge the gaps within one burst.
  static constexpr Duration half_life = 10s;

  /// Zero while there is no sign of a queue.
  int window = 0;
  /// Jobs that arrived close together and have not yet filled the offer.
  int streak = 0;
  Time last_arrival;
  /// Since when slots have been on offer without the offer being filled.
  std::optional<Time> unused_since;

  /// An offer has gone begging since the last that was filled. So there is no queue, and the window asks for no node.
  bool is_sated = false;
  /// How many slots one of the pool's nodes holds, and its jobs when it last had no room left.
  int node_slots = 0;
  int full_at = 0;
  /// Of most_slots(), which moves by whole nodes as single jobs come and go, or land on nodes of another size.
  Peak reach;
  /// After the scheduler has turned down slots beyond that, for which the ledger had room.
  Time free_room_doubted_until;

  struct Arrival {
    int jobs = 0;
    bool filled_offer = false;
    Time offer_raised_at;
    /// They came with the news that others had ended.
    bool is_refill = false;
  };

  [[nodiscard]] Probe after(const Arrival& arrival, int spare, int max_probe, Time now) const;
  /// The slots, jobs included, that it may buy nodes for: 1.3 times the jobs and one node more, in whole nodes. That is
  /// rounded down, or to the nearest once all room has been used up.
  [[nodiscard]] int most_slots(int jobs) const;
  [[nodiscard]] Probe decayed(bool has_unused_offer, int spare, Time now) const;
};

}  // namespace berth::plan
