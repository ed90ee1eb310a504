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
  } else if (arrival.is_refill) {
    next.window = std::max(window, std::min(max_probe, std::max(spare, 1)));
  }
  next.is_sated = false;
  next.streak = 0;
  next.unused_since.reset();
  return next;
}

int Probe::most_slots(int jobs) const {
  if (node_slots == 0) return jobs + window;
  const auto in_nodes = [&](int slots, int rounding) { return ((slots + rounding) / node_slots) * node_slots; };
  const int after_full = full_at + in_nodes((full_at * 3 / 10) + node_slots, node_slots / 2);
  return std::max(in_nodes((jobs * 13 / 10) + node_slots, 0), jobs >= full_at ? after_full : 0);
}

Probe Probe::decayed(bool has_unused_offer, int spare, Time now) const {
  Probe next = *this;
  if (!has_unused_offer || window == 0) {
    next.unused_since.reset();
  } else if (!unused_since) {
    next.unused_since = now;
  } else if (now - *unused_since >= half_life) {
    next.window = window / 2 > spare ? window / 2 : 0;
    next.unused_since = now;
  }
  return next;
}

}  // namespace berth::plan
