#include "plan/jobs/stranding.hpp"

#include <algorithm>
#include <utility>

namespace berth::plan {

int Stranding::observe(Reading reading, Time now) {
  queued_at_zero_ = std::max(0, reading.offer == 0 ? reading.queued : std::min(queued_at_zero_, reading.queued));
  const bool is_passed_over = queued_at_zero_ > 0 && reading.offer > reading.assigned;
  passed_over_since_ = is_passed_over ? passed_over_since_.value_or(now) : std::optional<Time>();
  return passed_over_since_ && now - *passed_over_since_ >= patience ? std::exchange(queued_at_zero_, 0) : 0;
}

}  // namespace berth::plan
