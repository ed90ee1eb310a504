#include "plan/jobs/probe.hpp"

#include <algorithm>

namespace berth::plan {

Probe Probe::after(const Arrival& arrival, int spare, int max_probe, Time now) const {
  if (arrival.jobs <= 0) return *this;
  Probe next = *this;
  next.streak = (now - last_arrival <= at_once ? streak : 0) + arrival.jobs;
  next.last_arrival = now;
  if (!arrival.filled_offer) return next;

  // One job on a slot that has long been on offer is no sign of a queue.
  if (next.streak > 1 || now - arrival.offer_raised_at <= at_once) {
    const int base = std::max(window, spare);
    next.window = std::min(max_probe, base + std::min(next.streak, std::max(base, 1)));
  }
  next.streak = 0;
  next.unused_since = now;
  return next;
}

Probe Probe::decayed(bool has_unused_offer, int spare, Time now) const {
  Probe next = *this;
  if (!has_unused_offer || window == 0) {
    next.unused_since = now;
  } else if (now - unused_since >= half_life) {
    next.window = window / 2 > spare ? window / 2 : 0;
    next.unused_since = now;
  }
  return next;
}

}  // namespace berth::plan
