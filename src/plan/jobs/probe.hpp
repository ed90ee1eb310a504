#pragma once

#include "base/time.hpp"

namespace berth::plan {

/// Finds demand that GitHub hides, as TCP's slow start finds bandwidth: each offered slot that is taken at once adds
/// one to the spare, which doubles it every round. Slots that sit unused halve it.
struct Probe {
  /// An offer that is taken within this time of being raised was waited for.
  static constexpr Duration at_once = 3s;
  static constexpr Duration half_life = 10s;

  /// Zero while there is no sign of a queue.
  int window = 0;
  /// Jobs that arrived close together and have not yet filled the offer.
  int streak = 0;
  Time last_arrival;
  /// Since when slots have been on offer without the offer being filled.
  Time unused_since;

  struct Arrival {
    int jobs = 0;
    bool filled_offer = false;
    Time offer_raised_at;
  };

  [[nodiscard]] Probe after(const Arrival& arrival, int spare, int max_probe, Time now) const;
  [[nodiscard]] Probe decayed(bool has_unused_offer, int spare, Time now) const;
};

}  // namespace berth::plan
