#include "plan/room/holds.hpp"

#include <algorithm>
#include <ranges>

namespace berth::plan {

namespace {

constexpr Duration preemption_lag = 3s;

void add_missing(std::vector<Holds::Intruder>& to, const std::vector<Holds::Intruder>& from) {
  for (const Holds::Intruder& intruder : from) {
    if (!std::ranges::contains(to, intruder.key, &Holds::Intruder::key)) to.push_back(intruder);
  }
}

}  // namespace

HoldId Holds::open(const Name& node, const model::Resources& room) {
  holds_.emplace(++last_id_, Hold{.node = node, .room = room});
  by_node_[node].push_back(last_id_);
  return last_id_;
}

void Holds::close(HoldId id) {
  const auto found = holds_.find(id);
  if (found == holds_.end()) return;
  for (const Intruder& intruder : found->second.intruders) unblocked_.insert({intruder.key.space, intruder.pool});
  const auto others = by_node_.find(found->second.node);
  std::erase(others->second, id);
  if (others->second.empty()) by_node_.erase(others);
  holds_.erase(found);
}

void Holds::expect_placeholder(HoldId id) {
  if (const auto found = holds_.find(id); found != holds_.end()) found->second.for_placeholder = true;
}

bool Holds::expects_placeholder(const Name& node) const {
  return std::ranges::any_of(on(node), [&](HoldId id) { return holds_.at(id).for_placeholder; });
}

bool Holds::was_just_fulfilled(const Name& node, Time now) const {
  return std::ranges::any_of(
      fulfilled_, [&](const auto& entry) { return entry.second == node && now < entry.first + preemption_lag; });
}

void Holds::fulfil(HoldId id, Time now) {
  const auto found = holds_.find(id);
  if (found == holds_.end()) return;
  for (const HoldId other : on(found->second.node)) add_missing(holds_.at(other).intruders, found->second.intruders);
  while (!fulfilled_.empty() && fulfilled_.front().first + preemption_lag <= now) fulfilled_.pop_front();
  fulfilled_.emplace_back(now, found->second.node);
  close(id);
}

std::span<const HoldId> Holds::on(const Name& node) const {
  const auto found = by_node_.find(node);
  return found == by_node_.end() ? std::span<const HoldId>() : found->second;
}

model::Resources Holds::room_on(const Name& node) const {
  model::Resources room;
  for (const HoldId id : on(node)) room += holds_.at(id).room;
  return room;
}

model::Resources Holds::intruded_on(const Name& node) const {
  model::Resources room;
  KeySet counted;
  for (const HoldId id : on(node)) {
    for (const Intruder& intruder : holds_.at(id).intruders) {
      if (counted.insert(intruder.key).second) room += intruder.room;
    }
  }
  return room;
}

void Holds::note_arrival(const model::Pod& placeholder) {
  for (const HoldId id : on(placeholder.node)) {
    holds_.at(id).intruders.push_back({placeholder.key, placeholder.pool, placeholder.uid, placeholder.requests});
  }
}

void Holds::note_departure(const model::Key& placeholder, const Name& node) {
  for (const HoldId id : on(node)) {
    std::erase_if(holds_.at(id).intruders, [&](const Intruder& intruder) { return intruder.key == placeholder; });
  }
}

void Holds::share_intruders(HoldId id) {
  Hold& hold = holds_.at(id);
  for (const HoldId other : on(hold.node)) add_missing(hold.intruders, holds_.at(other).intruders);
}

bool Holds::is_intruder(const model::Key& placeholder, const Name& node) const {
  return std::ranges::any_of(
      on(node), [&](HoldId id) { return std::ranges::contains(holds_.at(id).intruders, placeholder, &Intruder::key); });
}

std::vector<Holds::Intruder> Holds::to_give_way(HoldId id, const KeySet& spoken_for) const {
  std::vector<Intruder> chosen;
  const auto found = holds_.find(id);
  if (found == holds_.end()) return chosen;
  model::Resources freed;
  for (const Intruder& intruder : found->second.intruders | std::views::reverse) {
    if (spoken_for.contains(intruder.key)) continue;
    chosen.push_back(intruder);
    freed += intruder.room;
    if (found->second.room.fits_in(freed)) break;
  }
  return chosen;
}

}  // namespace berth::plan
