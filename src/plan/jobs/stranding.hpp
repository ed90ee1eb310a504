#pragma once

#include <optional>

#include "base/time.hpp"

namespace berth::plan {

/// GitHub has been seen never to assign a job that was queued while every matching scale set offered 0. Only a source
/// of demand shows such a job: it stays queued although the offer has room for it.
class Stranding {
 public:
  /// GitHub acts on a raised offer with the next poll.
  static constexpr Duration patience = 30s;

  struct Reading {
    /// Jobs that are reported as queued, and that the pool has not taken.
    int queued = 0;
    int offer = 0;
    /// Jobs that GitHub counts against the offer.
    int assigned = 0;
  };

  /// The number of jobs that have just been found stranded. Each is told once.
  int observe(Reading reading, Time now);

 private:
  int queued_at_zero_ = 0;
  std::optional<Time> passed_over_since_;
};

}  // namespace berth::plan
