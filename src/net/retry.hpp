#pragma once

#include <optional>

#include "net/http.hpp"

namespace berth::net {

/// Doubling delays. Each is drawn from the upper half of its range, so that clients that failed together part ways.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), next_(first) {}

  Duration next();
  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
};

/// Between half of `delay` and all of it.
Duration jittered(Duration delay);

/// The wait that a Retry-After header asks for, in seconds or as a date; an hour at most.
std::optional<Duration> retry_after(const Headers& headers, Time wall_time);

}  // namespace berth::net
