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

std::vector<const Slot*> PoolState::slots_by_id() const {
  std::vector<const Slot*> all;
  all.reserve(slots.size());
  for (const auto& [id, slot] : slots) all.push_back(&slot);
  std::ranges::sort(all, {}, &Slot::id);
  return all;
}

}  // namespace berth::plan
