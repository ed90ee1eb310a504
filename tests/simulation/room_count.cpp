// How the census adds up a pool's room.

#include <algorithm>
#include <ranges>

#include "tests/simulation/room.hpp"

namespace berth::test {

using model::Role;
using simulate::Pod;

/// A drain waits for a job, so a cordon does not take the room of its later pods.
bool RoomCensus::is_open(const simulate::Node& node, bool for_job, const Options& options) const {
  if (node.api.ready && !relabelled_.contains(&node) && (for_job || !node.api.cordoned)) return true;
  return closed_at_.at(node.api.name) >= options.blind_since;
}

bool RoomCensus::holds_room(const Pod& pod, const Options& options) const {
  if (!is_placeholder(pod.api.role)) return pod.node->api.ready || is_open(*pod.node, true, options);
  const bool is_up =
      options.with_starting || pod.api.phase != model::Phase::pending || is_successor(pod) || heirs_.contains(pod.id);
  return is_up && is_open(*pod.node, pod.api.role == Role::workflow_placeholder && !pod.api.runner.empty(), options);
}

/// A placeholder that found room by itself may be made to give way if it came lately or its own pool can spare it. One
/// whose successor is bound is about to go.
bool RoomCensus::fits(const Spot& spot, const Vacancy& vacancy, const Options& options) const {
  const Place& place = spot.first;
  const simulate::Node* node = world_->cluster.node(spot.second);
  if (node == nullptr || !is_open(*node, !place.is_for_runner(), options)) return false;
  model::Milli free = node->api.allocatable.cpu();
  for (const Pod* pod : node->pods) {
    const bool is_newcomer = is_placeholder(pod->api.role) && !is_successor(*pod);
    const bool may_give_way = is_newcomer && (pod->bound_at + poll_life >= vacancy.since || !pod->pool ||
                                              shortfall_with(*pod->pool, room_of(*pod->pool) - 1) <= 0);
    const bool is_predecessor = pod->api.scout && pod->api.slot == place.slot;
    if (!may_give_way && !is_predecessor && !replaced_.contains(pod->id)) free -= pod->api.requests.cpu();
  }
  // The next job there is of the current template.
  const auto [first, last] = runners_.equal_range(place.slot);
  const bool is_idle = vacancy.until != Time::max() &&
                       std::none_of(first, last, [](const auto& it) { return it.second->node != nullptr; });
  if (is_idle && needed_cpu(place.pool, place.is_for_runner()) <= free) return true;
  return vacancy.cpu <= free;
}

bool RoomCensus::squats(const Pod& pod) const {
  if (!is_placeholder(pod.api.role) || is_successor(pod) || heirs_.contains(pod.id)) return false;
  model::Milli free = pod.node->api.allocatable.cpu();
  for (const Pod* other : pod.node->pods) free -= other->api.requests.cpu();
  for (const auto& [spot, vacancy] : vacancies_) {
    if (spot.second == pod.api.node && !vacancy.release && vacancy.since <= pod.bound_at) free -= vacancy.cpu;
  }
  return free < 0;
}

bool RoomCensus::stays_in(const Pod& pod, const Place& place) const {
  const bool is_passing = twins_.contains({pod.id, place.slot}) || replaced_.contains(pod.id);
  return (is_placeholder(pod.api.role) || pod.api.role == Role::workflow) && !is_passing;
}

bool RoomCensus::is_left_out(const Place& place, const Vacancy& vacancy, const Options& options) {
  const bool is_released = options.without != nullptr && vacancy.release && place.slot == options.without->slot;
  const bool is_doubted = vacancy.is_doubtful && options.blind_since == Time::max();
  return is_released || is_doubted || (options.only_sure && vacancy.was_squatted);
}

void RoomCensus::Count::add(const Place& place, const Name& node, bool is_single) {
  spots.emplace(place, node);
  const auto [known, is_first] = places.try_emplace(place, false);
  const bool is_other_room = is_single && std::exchange(known->second, true);
  if (is_first || is_other_room) ++sides.at(place.is_for_runner() ? 0 : 1);
}

void RoomCensus::add_pods(Count& count, std::size_t pool, const Options& options) const {
  for (const auto& [name, node] : world_->cluster.nodes()) {
    for (const Pod* pod : node.pods) {
      if (pod->pool != pool || !holds_room(*pod, options) || (options.only_sure && squats(*pod))) continue;
      const Place place = place_of(*pod);
      count.add(place, node.api.name, stays_in(*pod, place));
      if (!pod->api.scout) continue;
      // A scout has the workflow pod's role.
      count.add({pool, place.slot, 0}, node.api.name, false);
      if (parts_of(pool) > 2) count.add({pool, place.slot, 2}, node.api.name, false);
    }
  }
}

RoomCensus::Count RoomCensus::count(std::size_t pool, const Options& options) const {
  Count count;
  add_pods(count, pool, options);
  for (auto entry = vacancies_.lower_bound({{pool, {}, 0}, {}});
       entry != vacancies_.end() && entry->first.first.pool == pool; ++entry) {
    const auto& [spot, vacancy] = *entry;
    const auto& [place, node] = spot;
    const bool is_single =
        (vacancy.release || vacancy.until == Time::max()) && (vacancy.has_lost_tenant || !count.spots.contains(spot));
    if (is_left_out(place, vacancy, options) || (!is_single && count.places.contains(place))) continue;
    if (options.is_hopeful || fits(spot, vacancy, options)) {
      count.add(place, node, is_single);
    } else {
      count.blocked.push_back(spot);
    }
  }
  const auto [runners, others] = count.sides;
  count.jobs = parts_of(pool) > 1 ? std::min(runners, others / (parts_of(pool) - 1)) : runners;
  return count;
}

int RoomCensus::apparent_room_of(std::size_t pool, Time since) const {
  return count(pool, {.blind_since = since}).jobs;
}

int RoomCensus::sure_room_of(std::size_t pool) {
  if (!sure_room_[pool]) sure_room_[pool] = count(pool, {.only_sure = true}).jobs;
  return *sure_room_[pool];
}

bool RoomCensus::may_have_room(std::size_t pool, int shortfall) {
  if (shortfall <= 0 && !doubts_.contains(pool)) return true;
  const auto entry = doubts_.try_emplace(pool).first;
  Doubt& doubt = entry->second;
  if (doubt.until == Time() || doubt.until < absent_until_ + swap_time) {
    doubt.until = std::max(world_->now(), absent_until_) + swap_time;
    // A quiet world has no steps.
    world_->agenda.at(doubt.until, [] {});
  }
  const std::vector<Spot>& blocked = now_[pool].blocked;
  const auto is_counted = [&](const Spot& it) {
    return vacancies_.contains(it) && !std::ranges::contains(blocked, it);
  };
  doubt.kept += static_cast<int>(std::erase_if(doubt.open, is_counted));
  doubt.shortfall = std::max(0, shortfall);
  doubt.lacking = std::max(doubt.lacking, shortfall);
  if (shortfall > 0 && count(pool, {.is_hopeful = true}).jobs < room_of(pool) + shortfall) return false;
  if (shortfall <= 0 && doubt.kept >= doubt.lacking) {
    doubts_.erase(entry);
    return true;
  }
  if (shortfall > 0) doubt.open.insert_range(blocked);
  return world_->now() < doubt.until && doubt.kept + std::ssize(doubt.open) >= doubt.lacking;
}

}  // namespace berth::test
