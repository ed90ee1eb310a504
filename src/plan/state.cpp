#include "plan/state.hpp"

#include <algorithm>

namespace berth::plan {

std::vector<const Tracked*> PoolState::pods_by_name() const {
  std::vector<const Tracked*> all;
  all.reserve(pods.size());
  for (const auto& [name, tracked] : pods) all.push_back(&tracked);
  std::ranges::sort(all, {}, &Tracked::name);
  return all;
}

}  // namespace berth::plan
