#include "tests/simulation/room.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"
#include "simulate/molds.hpp"
#include "tests/simulation/recipe.hpp"

namespace berth::test {

using model::Purpose;
using model::Role;
using simulate::Actor;
using simulate::Pod;

bool RoomCensus::is_successor(const Pod& pod) {
  return !pod.api.pinned_to.empty() &&
         (!is_placeholder(pod.api.role) || pod.api.purpose == Purpose::succeed || pod.api.purpose == Purpose::claim);
}

RoomCensus::Place RoomCensus::place_of(const Pod& pod) const {
  const bool is_of_hooks = pod.api.role == Role::workflow || pod.api.role == Role::step;
  const auto runner = is_of_hooks ? slots_of_runners_.find(pod.api.runner) : slots_of_runners_.end();
  const int part = is_runner_side(pod.api.role) ? 0 : (pod.api.role == Role::step || pod.api.for_steps ? 2 : 1);
  return {*pod.pool, runner != slots_of_runners_.end() ? runner->second : pod.api.slot, part};
}

bool RoomCensus::is_stranger(const Pod& pod) const {
  return !pod.pool || (pod.api.role == Role::worker && pod.api.pinned_to.empty()) || homeless_.contains(pod.id);
}

bool RoomCensus::shows_intrusion(const Pod& pod, Change change) const {
  if (is_stranger(pod)) return change == Change::bound && pod.priority.value > simulate::placeholder_priority.value;
  const Pod* preemptor = pod.preemptor.get();
  return preemptor != nullptr && is_stranger(*preemptor);
}

bool RoomCensus::is_on_record(const Name& slot) const {
  const auto [first, last] = runners_.equal_range(slot);
  return std::any_of(first, last, [](const auto& entry) {
    const model::Pod& runner = entry.second->api;
    return !runner.terminating && !runner.has_given_up_room;
  });
}

bool RoomCensus::is_kept_by_finished_runner(const Name& slot) const {
  const auto [first, last] = runners_.equal_range(slot);
  return is_on_record(slot) && std::all_of(first, last, [](const auto& it) { return it.second->api.finished(); });
}

void RoomCensus::node_changed(const simulate::Node& node, Change change) {
  const bool is_closed = change == Change::removed || !node.api.ready || node.api.cordoned || is_relabelled(node.api);
  relabelled_.erase(&node);
  if (change != Change::removed && is_relabelled(node.api)) relabelled_.insert(&node);
  // Berth itself closes burst nodes.
  const bool is_fixed = node.supply >= world_->scenario->groups.size();
  Time& faulty_until = faulty_until_[node.api.name];
  if (is_closed) closed_at_[node.api.name] = world_->now();
  if (is_closed && is_fixed) faulty_until = Time::max();
  // Berth gives up what it had there when it hears of the fault, which may be after the fault's end.
  if (!is_closed && faulty_until == Time::max()) faulty_until = std::max(world_->now(), absent_until_) + swap_time;
  is_outdated_.assign(now_.size(), true);
}

void RoomCensus::pod_changed(const Pod& pod, Change change) {
  if (change == Change::bound || change == Change::vacated) is_outdated_.assign(now_.size(), true);
  if (shows_intrusion(pod, change) && !pod.api.node.empty()) note_intrusion(pod.api.node);
  if (!pod.pool) return;
  is_outdated_[*pod.pool] = true;
  if (change == Change::created && pod.api.purpose == Purpose::move) twins_.emplace(pod.id, pod.api.slot);
  if (pod.api.role == Role::runner) note_runner(pod, change);
  if (pod.api.role == Role::worker && world_->quota) note_worker(pod, change);
  const Place place = place_of(pod);
  const bool is_let_go = !place.is_for_runner() && !is_placeholder(pod.api.role) && change == Change::updated &&
                         !pod.api.gated && pod.api.node.empty() && pod.api.nominated_to.empty();
  if (is_let_go && injured_.contains(place.slot)) homeless_.insert(pod.id);
  note_label(pod, place);
  // Berth may hear that it runs before it hears of its node.
  if (change == Change::started && !holds_room(pod, {}) && is_faulty(pod.api.node)) note_loss(place);
  if (change == Change::started && twins_.contains({pod.id, place.slot})) {
    for (const auto& [other, other_place] : labels_) {
      if (other_place == place && other < pod.id) replaced_.insert(other);
    }
  } else if (change == Change::vacated) {
    if (pod.api.role == Role::step) steps_ended_at_[pod.api.runner] = world_->now();
    note_departure(pod);
  } else if (change == Change::bound) {
    note_binding(pod, place);
  }
  note_aim(pod, place);
  if (change != Change::removed) return;
  labels_.erase(pod.id);
  for (auto* pods : {&heirs_, &replaced_, &homeless_}) pods->erase(pod.id);
}

void RoomCensus::note_runner(const Pod& runner, Change change) {
  slots_of_runners_[runner.name()] = runner.api.slot;
  if (change == Change::created) runners_.emplace(runner.api.slot, &runner);
  if (change == Change::removed) std::erase_if(runners_, [&](const auto& entry) { return entry.second == &runner; });
  // A deletion can land after the process that sent it has been killed.
  if (runner.api.terminating && world_->now() <= dead_until_) lose_unrecorded_room();
}

/// A Deployment does not wait for a worker to go before it makes the next, and the quota counts both.
void RoomCensus::note_worker(const Pod& worker, Change change) {
  if (worker.api.terminating) ending_workers_.try_emplace(worker.id);
  if (change == Change::removed)
    ending_workers_[worker.id].counted_until = world_->now() + simulate::Quota::longest_release;
  if (change != Change::created) return;
  std::erase_if(ending_workers_, [&](const auto& entry) { return entry.second.counted_until < world_->now(); });
  for (auto& [id, ending] : ending_workers_) ending.is_replaced = true;
}

bool RoomCensus::is_quota_overdrawn() const {
  // Beside hooks, Berth sets that quota aside.
  const auto has_hooks = [](const simulate::PoolModel& pool) { return pool.shape.workflow_pods > 0; };
  if (std::ranges::any_of(world_->scenario->pools, has_hooks)) return false;
  return std::ranges::any_of(ending_workers_ | std::views::values, [&](const EndingWorker& worker) {
    return worker.is_replaced && world_->now() <= worker.counted_until;
  });
}

void RoomCensus::note_intrusion(const Name& node) {
  const Time noticed_at = intruded_at_[node] = std::max(world_->now(), absent_until_);
  Time& until = faulty_until_[node];
  until = std::max(until, noticed_at + poll_life);
}

/// Room that a pod is on its way to is its slot's until the pod is bound, or for a swap's time after it has given up.
void RoomCensus::note_aim(const Pod& pod, const Place& place) {
  const bool has_aim = pod.api.node.empty() && !pod.api.terminating &&
                       (is_successor(pod) || (pod.api.gated && !pod.api.nominated_to.empty()));
  const Spot spot(place, pod.api.pinned_to.empty() ? pod.api.nominated_to : pod.api.pinned_to);
  if (const auto before = aims_.extract(pod.id);
      before && !std::ranges::contains(aims_ | std::views::values, before.mapped())) {
    if (const auto left = vacancies_.find(before.mapped()); left != vacancies_.end()) {
      left->second.until = std::min(left->second.until, std::max(world_->now(), absent_until_) + swap_time);
      next_expiry_ = std::min(next_expiry_, left->second.until);
    }
  }
  if (!has_aim) return;
  aims_[pod.id] = spot;
  Vacancy& vacancy = vacancies_.try_emplace(spot, Vacancy{.since = world_->now()}).first->second;
  const bool is_new = vacancy.until != Time::max();
  vacancy = {.cpu = pod.api.requests.cpu(),
             .since = vacancy.since,
             .until = Time::max(),
             .has_lost_tenant = !is_new && vacancy.has_lost_tenant};
  // The room may have come and gone again before Berth could hear of that.
  const auto is_fresh = [&](const std::map<Name, Time>& times) {
    const auto time = times.find(spot.second);
    return time != times.end() && world_->now() <= time->second + swap_time;
  };
  if (is_new && (is_fresh(intruded_at_) || (is_fresh(closed_at_) && is_faulty(spot.second))) &&
      !fits(spot, vacancy, {}))
    note_loss(place);
}

void RoomCensus::note_binding(const Pod& pod, const Place& place) {
  if (vacancies_.erase({place, pod.api.node}) > 0) heirs_.insert(pod.id);
  for (auto& [pool, doubt] : doubts_) doubt.kept += static_cast<int>(doubt.open.erase({place, pod.api.node}));
  for (const Pod* other : pod.node->pods) {
    if (!other->pool || other->id >= pod.id || place.slot.empty()) continue;
    if (other->api.scout ? other->api.slot == place.slot : place_of(*other) == place) replaced_.insert(other->id);
  }
  // One that was being moved had two placeholders, and needs only one successor.
  if (!is_successor(pod)) return;
  std::erase_if(vacancies_, [&](const auto& entry) {
    return entry.first.first == place && (entry.second.release || entry.second.was_replaced);
  });
}

/// A placeholder that is given to another slot changes nobody's room, so what was vacant there is now vacant here.
void RoomCensus::note_label(const Pod& pod, const Place& place) {
  if (!is_placeholder(pod.api.role) || pod.node == nullptr) return;
  const Place before = std::exchange(labels_.try_emplace(pod.id, place).first->second, place);
  const auto left = before != place ? vacancies_.lower_bound({place, {}}) : vacancies_.end();
  if (left == vacancies_.end() || left->first.first != place || left->second.until == Time::max()) return;
  auto vacancy = vacancies_.extract(left);
  vacancy.key().first = before;
  vacancies_.insert(std::move(vacancy));
}

/// The stranger may be smaller than its victims, and then a swap that was under way still finds its room.
void RoomCensus::note_displacement(const Pod& pod) {
  if (pod.api.scout) return;
  const Vacancy remains{.cpu = pod.api.requests.cpu(),
                        .since = world_->now(),
                        .until = world_->now() + swap_time,
                        .is_doubtful = true,
                        .is_lost = true,
                        .was_excused = true};
  vacancies_.try_emplace({place_of(pod), pod.api.node}, remains);
  next_expiry_ = std::min(next_expiry_, remains.until);
}

bool RoomCensus::has_expired_unwatched(const Pod& pod) const {
  return is_placeholder(pod.api.role) && pod.deleted_by == Actor::nobody && world_->now() <= absent_until_ + swap_time;
}

void RoomCensus::note_departure(const Pod& pod) {
  const bool is_placeholder = model::is_placeholder(pod.api.role);
  const Pod* preemptor = pod.preemptor.get();
  // A job's claim may be on its way to a node that has only just been cordoned, and is renewed on a relabelled one.
  const bool is_renewable = pod.api.purpose == Purpose::claim && pod.node->api.ready;
  const Time blind_since = is_renewable ? Time() : world_->now() - swap_time;
  if (!holds_room(pod, {.blind_since = blind_since})) return;
  if (preemptor != nullptr && is_stranger(*preemptor)) {
    note_displacement(pod);
    return;
  }
  const bool was_squatter = squats(pod);
  const bool was_tenant = !replaced_.contains(pod.id) && !pod.api.scout;
  const bool was_neglected = has_expired_unwatched(pod);
  if (was_neglected) note_loss(place_of(pod));
  if (was_neglected && !is_on_record(pod.api.slot)) return;
  for (int part = 0; part < parts_of(*pod.pool); ++part) {
    Place place = place_of(pod);
    if (std::exchange(place.part, part) != part && !pod.api.scout) continue;
    const auto is_successor_there = [&](const Pod* other) {
      return other != &pod && other->pool && place_of(*other) == place && holds_room(*other, {});
    };
    const Spot spot(place, pod.api.node);
    const auto known = vacancies_.find(spot);
    const bool is_awaited = known != vacancies_.end() && known->second.until == Time::max();
    if (is_awaited) known->second.has_lost_tenant |= was_tenant;
    if (is_awaited || std::ranges::any_of(pod.node->pods, is_successor_there)) continue;
    if (world_->now() <= dead_until_ && !is_on_record(place.slot)) {
      note_loss(place);
      continue;
    }
    Vacancy& vacancy =
        vacancies_[spot] = {.cpu = pod.api.scout ? 0 : pod.api.requests.cpu(),
                            .since = world_->now(),
                            .until = std::max(world_->now(), absent_until_) + (is_placeholder ? swap_time : poll_life),
                            .is_unwatched = world_->now() <= absent_until_,
                            .was_preempted = preemptor != nullptr,
                            .was_squatted = was_squatter,
                            .was_replaced = replaced_.contains(pod.id)};
    next_expiry_ = std::min(next_expiry_, vacancy.until);
    if (!is_placeholder || was_neglected || !holds_room(pod, {}) || replaced_.contains(pod.id)) continue;
    vacancy.release = {*pod.pool, pod.name()};
    unjudged_.push_back(spot);
  }
}

void RoomCensus::note_absence(Time until) {
  absent_until_ = std::max(absent_until_, until);
  for (auto& [spot, vacancy] : vacancies_) {
    if (vacancy.until == Time::max() || (vacancy.release && !is_on_record(spot.first.slot))) continue;
    vacancy.until = std::max(vacancy.until, until + poll_life);
    vacancy.is_unwatched = true;
  }
}

void RoomCensus::note_crash(Time until) {
  dead_until_ = until;
  lose_unrecorded_room();
  note_absence(until);
}

void RoomCensus::lose_unrecorded_room() {
  std::erase_if(vacancies_, [&](const auto& entry) {
    const Place& place = entry.first.first;
    if (entry.second.until == Time::max() || is_on_record(place.slot)) return false;
    note_loss(place);
    is_outdated_[place.pool] = true;
    return true;
  });
}

void RoomCensus::expire() {
  if (world_->now() < next_expiry_) return;
  next_expiry_ = Time::max();
  for (auto& [spot, vacancy] : vacancies_) {
    if (vacancy.until <= world_->now() && !vacancy.release && is_kept_by_finished_runner(spot.first.slot))
      vacancy.until = world_->now() + 1s;
  }
  std::erase_if(vacancies_, [&](const auto& entry) {
    const auto& [spot, vacancy] = entry;
    const auto& [place, node] = spot;
    if (vacancy.until > world_->now()) {
      next_expiry_ = std::min(next_expiry_, vacancy.until);
      return false;
    }
    is_outdated_[place.pool] = true;
    // A crash between a deletion and a creation costs that one slot.
    const bool was_cut_short = absent_until_ >= vacancy.since || is_faulty(node) || has_lost(place, vacancy.since);
    if (vacancy.release && was_cut_short) losses_.push_back({world_->now(), place.pool});
    if (vacancy.release && !was_cut_short) releases_.push_back(*vacancy.release);
    return true;
  });
}

void RoomCensus::note_loss(const Place& place) {
  losses_.push_back({world_->now(), place.pool, place.slot});
  injured_.emplace(place.slot, place.pool);
}

void RoomCensus::note_loss(const Spot& spot) {
  const auto& [place, node] = spot;
  const auto vacancy = vacancies_.find(spot);
  note_loss(place);
  if (vacancy == vacancies_.end()) return;
  std::erase_if(losses_, [&](const Loss& loss) {
    return loss.at >= vacancy->second.since && loss.node == node && loss.slot == place.slot && loss.part == place.part;
  });
  losses_.back().part = place.part;
  losses_.back().node = node;
}

void RoomCensus::heal() {
  std::erase_if(injured_, [&](const auto& entry) {
    const auto& [slot, pool] = entry;
    const auto has_room = [&](int part) {
      const Place place{pool, slot, part};
      const auto spot = now_[pool].spots.lower_bound({place, {}});
      // Two vacancies can seem to fit in the same room.
      return spot != now_[pool].spots.end() && spot->first == place && !vacancies_.contains(*spot);
    };
    const auto [first, last] = runners_.equal_range(slot);
    const auto is_up = [](const auto& it) { return it.second->node != nullptr && it.second->node->api.ready; };
    return std::none_of(first, last, is_up) || std::ranges::all_of(std::views::iota(0, parts_of(pool)), has_room);
  });
}

int RoomCensus::injured_in(std::size_t pool) const {
  return static_cast<int>(std::ranges::count(injured_ | std::views::values, pool));
}

bool RoomCensus::has_lost(const Place& place, Time since) const {
  return std::ranges::any_of(losses_, [&](const Loss& loss) { return loss.slot == place.slot && loss.at >= since; });
}

bool RoomCensus::has_lost_step_room(const Name& runner) const {
  const auto step = steps_ended_at_.find(runner);
  return step != steps_ended_at_.end() && has_lost({.slot = slots_of_runners_.at(runner)}, step->second);
}

bool RoomCensus::is_faulty(const Name& node) const {
  const auto until = faulty_until_.find(node);
  return until != faulty_until_.end() && world_->now() <= until->second;
}

void RoomCensus::doubt_vacancies() {
  for (auto& [spot, vacancy] : vacancies_) {
    if (vacancy.until != Time::max() && is_quota_overdrawn()) note_intrusion(spot.second);
    if (vacancy.is_doubtful || vacancy.until == Time::max() || !is_faulty(spot.second)) continue;
    vacancy.is_doubtful = true;
    is_outdated_[spot.first.pool] = true;
  }
}

bool RoomCensus::update() {
  expire();
  doubt_vacancies();
  bool has_changed = false;
  for (std::size_t pool = 0; pool < now_.size(); ++pool) {
    if (!is_outdated_[pool]) continue;
    is_outdated_[pool] = false;
    has_changed = true;
    const Count before = std::exchange(now_[pool], count(pool, {}));
    sure_room_[pool].reset();
    for (const Spot& spot : before.spots) {
      if (!now_[pool].spots.contains(spot) && is_faulty(spot.second)) note_loss(spot);
    }
  }
  // Room with no pod in it and none on its way can go to another while the operator is away.
  for (auto& [spot, vacancy] : vacancies_) {
    if (!has_changed || !vacancy.is_unwatched || fits(spot, vacancy, {})) continue;
    vacancy.is_unwatched = false;
    losses_.push_back({world_->now(), spot.first.pool});
  }
  // It has not counted as room since an earlier fault, but Berth may have been offering it.
  for (auto& [spot, vacancy] : vacancies_) {
    if (!has_changed || !vacancy.is_doubtful) continue;
    const bool was_lost = std::exchange(vacancy.is_lost, !fits(spot, vacancy, {.blind_since = Time()}));
    if (!vacancy.is_lost || was_lost || (std::exchange(vacancy.was_excused, true) && !is_faulty(spot.second))) continue;
    if (!has_lost(spot.first, world_->now())) note_loss(spot);
  }
  for (const Spot& spot : std::exchange(unjudged_, {})) {
    const Place& place = spot.first;
    const auto vacancy = vacancies_.find(spot);
    if (vacancy == vacancies_.end() || !vacancy->second.release) continue;
    const int room = count(place.pool, {.without = &place, .with_starting = vacancy->second.was_preempted}).jobs;
    // What is in doubt gets a verdict of its own.
    const auto doubt = doubts_.find(place.pool);
    const int in_doubt = doubt != doubts_.end() ? doubt->second.shortfall : 0;
    vacancy->second.release->shortfall = shortfall_with(place.pool, room + in_doubt);
  }
  if (has_changed) heal();
  return has_changed;
}

int RoomCensus::losses_of(std::size_t pool, Time since) const {
  const auto recent =
      losses_ | std::views::reverse | std::views::take_while([&](const Loss& loss) { return loss.at >= since; });
  return static_cast<int>(std::ranges::count(recent, pool, &Loss::pool));
}

std::set<std::string> RoomCensus::places_of(std::size_t pool) const {
  std::set<std::string> places;
  for (const auto& [place, node] : now_.at(pool).spots)
    places.insert(formatted("{}/{}@{}", place.slot, place.part, node));
  return places;
}

bool RoomCensus::was_bystander(const Pod& victim, const Pod& preemptor) const {
  const auto vacancy = vacancies_.find({place_of(preemptor), victim.api.node});
  return vacancy == vacancies_.end() || is_successor(victim) || victim.bound_at < vacancy->second.since;
}

model::Milli RoomCensus::room_for(const Pod& pod) const {
  const Place place = place_of(pod);
  if (const simulate::Node* node = world_->cluster.node(pod.api.pinned_to)) {
    for (const Pod* other : node->pods) {
      if (other->pool && place_of(*other) == place) return other->api.requests.cpu();
    }
  }
  const auto vacancy = vacancies_.find({place, pod.api.pinned_to});
  return vacancy != vacancies_.end() ? vacancy->second.cpu : 0;
}

}  // namespace berth::test
