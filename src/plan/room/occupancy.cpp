#include "plan/room/occupancy.hpp"

namespace berth::plan {

const Occupancy::Place& Occupancy::at(const Name& node) const {
  static const Place empty;
  const auto found = places_.find(node);
  return found == places_.end() ? empty : found->second;
}

void Occupancy::change(const Name& node, auto edit) {
  const auto entry = places_.try_emplace(node).first;
  Place& place = entry->second;
  edit(place);
  if (place.residents.empty() && place.use.is_zero()) places_.erase(entry);
}

void Occupancy::admit(const Name& node, Resident resident) {
  change(node, [&](Place& place) { place.residents.push_back(resident); });
}

void Occupancy::evict(const Name& node, const Tracked& tracked) {
  change(node, [&](Place& place) {
    std::erase_if(place.residents, [&](const Resident& resident) { return resident.tracked == &tracked; });
  });
}

void Occupancy::count(const Name& node, const model::Resources& use, bool is_present) {
  change(node, [&](Place& place) { is_present ? place.use += use : place.use -= use; });
}

std::span<const Occupancy::Resident> Occupancy::residents(const Name& node) const {
  return at(node).residents;
}

const model::Resources& Occupancy::use(const Name& node) const {
  return at(node).use;
}

}  // namespace berth::plan
