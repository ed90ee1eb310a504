#include "plan/sharing/claim.hpp"

#include <algorithm>
#include <cmath>

#include "plan/timing.hpp"

namespace berth::plan {

bool Claim::has_lately_waited_in_vain(Time now) const {
  return waited_in_vain_at && now < *waited_in_vain_at + node_retry_pause;
}

Served Served::until(Time now, int current) const {
  const double kept = std::exp2(-std::chrono::duration<double>(now - at) / served_half_life);
  return {(jobs * kept) + (current * (1 - kept)), now};
}

int Portion::whole_yields() const {
  return static_cast<int>(std::ranges::count(yields, false, &Yield::is_half));
}

const Yield* Grant::yield_of(const Name& slot) const {
  if (!portion) return nullptr;
  const auto found = std::ranges::lower_bound(portion->yields, slot, {}, &Yield::slot);
  return found != portion->yields.end() && found->slot == slot ? &*found : nullptr;
}

}  // namespace berth::plan
