#include "tests/simulation/promises.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.hpp"
#include "tests/simulation/recipe.hpp"

namespace berth::test {
namespace {

using model::Role;
using simulate::Actor;
using simulate::Pod;
using Ending = simulate::GitHub::Ending;

constexpr Duration wait_patience = 1min;
/// After runners have failed to start: the pause before the next, and its trial.
constexpr Duration longest_back_off = 100s;
constexpr Duration look_spacing = 1s;
/// Making a status is slow.
constexpr Duration status_spacing = 4s;

/// Whether the status gives a cause for jobs that do not start.
bool explains(const Json& status) {
  constexpr std::array limits{"Paused", "AtMaxRunners", "AtCeiling", "AtReserveMax"};
  return std::ranges::any_of(JsonView(status)["conditions"].array(), [&](JsonView condition) {
    const std::string_view reason = condition["reason"].view();
    const bool is_fault = condition["status"].view() == "False" && reason != "NoConflict" && reason != "Reserving";
    return (is_fault || std::ranges::contains(limits, reason)) && !condition["message"].view().empty();
  });
}

}  // namespace

Promises::Promises(simulate::World* world, const std::vector<simulate::PoolRecord>* records)
    : world_(world),
      records_(records),
      pools_(records->size()),
      lag_(world->mishaps.watch_lag + world->mishaps.call_time * 4 + plan::Polls::restart_spacing * 2) {
  // A new runner is checked against its slot's room before the census counts it as that room.
  world->cluster.watch(this);
  room_.emplace(world);
  room_->shortfall_with = [this](std::size_t pool, int room) { return shortfall(pool, room); };
  room_->needed_cpu = [records](std::size_t pool, bool for_runner) {
    const model::SlotShape& shape = (*records)[pool].model.shape;
    return (for_runner ? shape.runner : shape.workflow).requests.cpu();
  };
}

void Promises::fail(int promise, std::string words) {
  if (!breach) breach = {promise, std::move(words)};
}

void Promises::note_crash(Duration duration) {
  absent_from_ = world_->now();
  absent_until_ = world_->now() + duration;
  room_->note_crash(absent_until_);
  silent_until_ = {};
}

void Promises::note_silence(Duration duration) {
  absent_from_ = world_->now();
  silent_until_ = world_->now() + duration + lag_;
  absent_until_ = silent_until_;
  room_->note_absence(absent_until_);
}

Time Promises::view_time() const {
  return (is_silent() ? absent_from_ : world_->now()) - lag_;
}

void Promises::note_floor(std::size_t pool) {
  const model::ReserveSpec& reserve = (*records_)[pool].model.spec->reserve;
  const int floor = std::max(reserve.floor, reserve.spare == 0 ? 1 : 0);
  auto& floors = pools_[pool].floors;
  if (!floors.empty() && floors.back().first == floor) return;
  if (!floors.empty()) floors.back().second = world_->now();
  floors.emplace_back(floor, Time::max());
}

int Promises::floor_since(std::size_t pool, Time since) const {
  int most = 0;
  for (const auto& [floor, until] : pools_[pool].floors) most = std::max(most, until >= since ? floor : 0);
  return most;
}

/// An offer that was made before the operator heard of a loss can bring jobs for as long as its poll lasts.
Time Promises::offers_since() const {
  return world_->now() - RoomCensus::poll_life - simulate::Watches::stale_after;
}

int Promises::allowance(std::size_t pool) const {
  return floor_since(pool, offers_since()) + room_->losses_of(pool, offers_since());
}

int Promises::taken_jobs(std::size_t pool) const {
  return world_->github.statistics(pool).assigned_jobs - world_->github.dead_jobs(pool);
}

int Promises::shortfall(std::size_t pool, int room) const {
  const int offered = world_->github.capacity(pool) - world_->github.dead_jobs(pool);
  const int excused = pools_[pool].excused_jobs() + room_->losses_of(pool, world_->now());
  return std::max(offered, taken_jobs(pool)) - room - std::max(allowance(pool), excused);
}

std::string Promises::tell_room(std::size_t pool) {
  PoolWatch& watch = pools_[pool];
  const auto before = std::exchange(watch.told_places, room_->places_of(pool));
  std::string changes;
  for (const std::string& place : before) changes += watch.told_places.contains(place) ? "" : " -" + place;
  for (const std::string& place : watch.told_places) changes += before.contains(place) ? "" : " +" + place;
  if (std::exchange(watch.told_allowance, allowance(pool)) == allowance(pool) && changes.empty()) return {};
  return formatted("checker: {} has room for {} and is allowed {} more{}", name_of(pool), room_->room_of(pool),
                   allowance(pool), changes);
}

int Promises::room_in_view(std::size_t pool, Time since) const {
  const int then =
      static_cast<int>(std::ranges::count_if(pools_[pool].lost_room_at, [&](Time at) { return at >= since; }));
  return std::max(then, room_->apparent_room_of(pool, since) + room_->losses_of(pool, since));
}

void Promises::note_room(std::size_t pool) {
  std::vector<Time>& lost_at = pools_[pool].lost_room_at;
  const auto room = static_cast<std::size_t>(room_->room_of(pool));
  lost_at.resize(std::max(lost_at.size(), room));
  for (std::size_t job = 0; job < lost_at.size(); ++job)
    lost_at[job] = job < room ? Time::max() : std::min(lost_at[job], world_->now());
}

void Promises::check_offer(std::size_t pool) {
  const int offer = world_->github.open_offer(pool);
  if (offer == 0) return;
  if (is_silent() && world_->now() > absent_from_ + simulate::Watches::stale_after + lag_ &&
      world_->now() < silent_until_ - lag_)
    fail(1, formatted("{} offers {} on a stale view", name_of(pool), offer));
  const int floor = floor_since(pool, view_time());
  if (offer <= room_->room_of(pool) + floor) return;
  const int room = room_in_view(pool, view_time());
  if (offer > room + floor)
    fail(1, formatted("{} offers {} with room for {} and a floor of {}", name_of(pool), offer, room, floor));
}

int Promises::take_new_losses(std::size_t pool) {
  const int current = room_->losses_of(pool, world_->now());
  const auto [at, known] = std::exchange(pools_[pool].last_losses, {world_->now(), current});
  return current - (at == world_->now() ? known : 0);
}

void Promises::check_room(std::size_t pool) {
  PoolWatch& watch = pools_[pool];
  const int room = room_->room_of(pool);
  const int taken = taken_jobs(pool);
  const int lacking = shortfall(pool, room);
  if (lacking > 0) {
    watch.shortfall = formatted("{} has room for {} at {}, with {} taken and a live offer of {}", name_of(pool), room,
                                format_duration(world_->now() - trial_start), taken, world_->github.capacity(pool));
  }
  if (!room_->may_have_room(pool, lacking)) fail(2, watch.shortfall);
  // Room that comes and goes again was never the job's.
  const int excusable = std::min(taken, std::max(allowance(pool), watch.excused_jobs() + take_new_losses(pool)));
  const int waiting = excusable > 0 ? std::min(excusable, taken - room_->sure_room_of(pool)) : 0;
  const auto without_room = static_cast<std::size_t>(std::max(room_->injured_in(pool), waiting));
  std::vector<Time>& short_at = watch.short_at;
  short_at.resize(std::max(short_at.size(), without_room));
  std::fill_n(short_at.begin(), without_room, world_->now());
  while (!short_at.empty() && world_->now() > short_at.back() + RoomCensus::poll_life) short_at.pop_back();
}

bool Promises::is_misled(std::size_t pool, Duration beyond) const {
  return world_->now() < world_->github.last_falsehood(pool) + wait_patience + beyond;
}

bool Promises::may_hand_back(std::size_t pool) const {
  return pools_[pool].excused_jobs() > 0 || room_->losses_of(pool, offers_since()) > 0 ||
         world_->now() < pools_[pool].broken_until + longest_back_off;
}

/// A new process has not seen what became of a node meanwhile.
bool Promises::may_have_lost_room_unseen(std::size_t pool) const {
  const Time seen_until = world_->now() <= absent_until_ + RoomCensus::swap_time ? absent_from_ : view_time();
  return room_->losses_of(pool, std::min(seen_until, view_time()) - RoomCensus::swap_time) > 0;
}

/// A false message may hide a job that was taken before.
void Promises::check_acquisition(std::size_t pool) {
  const Time since = view_time() - lag_;
  const int room = room_in_view(pool, since) + floor_since(pool, since) + (is_misled(pool) ? 1 : 0);
  if (taken_jobs(pool) > room)
    fail(1, formatted("{} has acquired {} with room for {}", name_of(pool), counted(taken_jobs(pool), "job"), room));
}

void Promises::check_hand_back(simulate::JobId job, std::size_t pool) {
  const Json status = status_of(pool);
  const bool cannot_register =
      world_->mishaps.failed_call > 0 &&
      JsonView(status)["conditions"].find("type", "Ready")["reason"].view() == "RegistrationFailed";
  if (!may_hand_back(pool) && !cannot_register)
    fail(2, formatted("job {} was taken back although {} had room for it", job, name_of(pool)));
}

void Promises::check_ending(simulate::JobId job, std::size_t pool, Ending ending) {
  // It may have run between two looks.
  pools_[pool].starved_since.reset();
  for (PoolWatch& watch : pools_) watch.blocked_since.reset();
  if (ending == Ending::succeeded) return;
  const bool lacks_room = pools_[pool].excused_jobs() > 0;
  const bool has_cause = (ending != Ending::runner_lost && lacks_room) || pools_[pool].deaths-- > 0;
  if (!has_cause) fail(6, formatted("job {} failed because of Berth", job));
}

void Promises::pod_changed(const Pod& pod, Change change) {
  if (pod.deleted_by != Actor::nobody) check_deletion(pod);
  if (!pod.pool) return;
  check_churn(pod, change);
  if (change == Change::stopped) note_death(pod);
  const bool is_step_given_up = change == Change::removed && pod.api.role == Role::step && pod.api.node.empty();
  if (is_step_given_up && room_->has_lost_step_room(pod.api.runner) && dead_runners_.insert(pod.api.runner).second)
    ++pools_[*pod.pool].deaths;
  const Pod* preemptor = change == Change::removed ? pod.preemptor.get() : nullptr;
  preemptions += preemptor != nullptr && preemptor->pool && room_->was_bystander(pod, *preemptor) ? 1 : 0;
  if (change != Change::created || pod.api.role != Role::runner) return;
  const model::Milli room = room_->room_for(pod);
  if (pod.api.requests.cpu() > room && (room > 0 || !may_have_lost_room_unseen(*pod.pool)))
    fail(4, formatted("{} does not fit the room that its slot has on node {}", pod.name(), pod.api.pinned_to));
}

void Promises::note_death(const Pod& pod) {
  const bool is_runner = pod.api.role == Role::runner;
  const Name& runner = is_runner ? pod.name() : pod.api.runner;
  const Pod* preemptor = pod.preemptor.get();
  const bool is_fault = !pod.node->api.ready || (preemptor != nullptr && !preemptor->pool) ||
                        (is_runner && (pod.deleted_by == Actor::other || pod.api.exit_code != 0));
  const bool is_of_job = !is_placeholder(pod.api.role) && world_->github.is_busy(*pod.pool, runner);
  if (is_fault && is_of_job && dead_runners_.insert(runner).second) ++pools_[*pod.pool].deaths;
}

void Promises::check_churn(const Pod& pod, Change change) {
  churn_.note(pod, change, world_->now());
  worst_churn = std::max(worst_churn, churn_.wasted());
  if (worst_churn > Churn::most_wasted)
    fail(6, formatted("{} placeholders were made in vain within {}", worst_churn, format_duration(Churn::period)));
}

void Promises::check_deletion(const Pod& pod) {
  const Pod* preemptor = pod.preemptor.get();
  const bool by_berth = pod.deleted_by == Actor::berth;
  if ((by_berth && !pod.pool) || (preemptor != nullptr && preemptor->pool && pod.priority.value >= 0))
    fail(5, formatted("{}, of priority {}, was displaced", pod.name(), pod.priority.value));
  if (!by_berth || !pod.pool) return;
  if (pod.api.role == Role::runner && world_->github.is_busy(*pod.pool, pod.name()))
    fail(3, formatted("{} was deleted in the middle of a job", pod.name()));
  if (world_->runners.needs(pod.id)) fail(3, formatted("{} was deleted in the middle of its job", pod.name()));
  if (pod.api.role == Role::worker && !pod.api.node.empty())
    fail(3, formatted("{} was deleted although it had a node", pod.name()));
}

void Promises::check_wait(std::size_t pool) {
  PoolWatch& watch = pools_[pool];
  const int unstarted = world_->github.unstarted(pool) - world_->github.withheld(pool);
  const bool has_moved = unstarted < std::exchange(watch.unstarted, unstarted);
  if (unstarted == 0 || has_moved || is_silent() || is_misled(pool)) {
    watch.unexplained_since.reset();
    return;
  }
  if (world_->now() < watch.next_status_at) return;
  watch.next_status_at = world_->now() + status_spacing;
  const Json status = status_of(pool);
  if (status.is_null() || explains(status)) {
    watch.unexplained_since.reset();
    return;
  }
  watch.unexplained_since = watch.unexplained_since.value_or(world_->now());
  if (world_->now() > *watch.unexplained_since + wait_patience) {
    fail(7, formatted("{} has {} waiting, and no reason in {}", name_of(pool), counted(unstarted, "job"),
                      to_text(status)));
  }
  // A quiet world has no steps.
  world_->agenda.at(watch.next_status_at + look_spacing, [] {});
}

bool Promises::could_run(std::size_t pool) const {
  const model::SlotShape& shape = (*records_)[pool].model.shape;
  const model::Milli runner = shape.runner.requests.cpu();
  const model::Milli workflow = shape.workflow.requests.cpu() * shape.workflow_pods;
  return !(*records_)[pool].deleting && std::ranges::any_of(world_->cluster.nodes(), [&](const auto& entry) {
    // Workers never give room back.
    model::Milli room = entry.second.api.allocatable.cpu();
    for (const Pod* pod : entry.second.pods) room -= pod->api.role == Role::worker ? pod->api.requests.cpu() : 0;
    return runner + workflow <= room && is_open_to(entry.second.api, shape.runner);
  });
}

/// The bounds are those of docs/sharing.md.
void Promises::check_starvation(std::size_t pool) {
  const auto running = [&](std::size_t index) { return world_->github.statistics(index).running_jobs; };
  PoolWatch& watch = pools_[pool];
  const bool starves = world_->now() >= calm_from && running(pool) == 0 &&
                       world_->github.unstarted(pool) > world_->github.withheld(pool) && could_run(pool);
  const bool is_all_idle = std::ranges::none_of(std::views::iota(std::size_t{0}, pools_.size()), running);
  watch.starved_since = starves ? watch.starved_since.value_or(world_->now()) : std::optional<Time>();
  watch.blocked_since = starves && is_all_idle ? watch.blocked_since.value_or(world_->now()) : std::optional<Time>();
  if (!starves) return;

  const auto count = static_cast<int>(pools_.size());
  const Duration turn = 3 * world_->timings.poll_timeout;
  model::Milli cpus = 0;
  for (const auto& [name, node] : world_->cluster.nodes()) cpus += node.api.allocatable.cpu();
  const model::Milli size = budget_charge((*records_)[pool].model.shape).cpu();
  const Duration look = std::min<Duration>(4h, (55s + longest_job) * 20 * count * size / cpus);
  if (world_->now() > *watch.starved_since + look + 10min + (turn + longest_job) * count)
    fail(8, formatted("{} has started no job for {}", name_of(pool),
                      format_duration(world_->now() - *watch.starved_since)));
  if (watch.blocked_since && world_->now() > *watch.blocked_since + turn * count)
    fail(8, formatted("{} has jobs waiting while the whole cluster is idle", name_of(pool)));
  world_->agenda.at(world_->now() + wait_patience, [] {});
}

void Promises::check_budgets() {
  for (const model::Budget& budget : world_->scenario->budgets) {
    int jobs = 0;
    bool is_excused = false;
    for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
      const simulate::PoolModel& model = (*records_)[pool].model;
      if (!budget.covers(model.key.space, {}, model.labels)) continue;
      jobs += world_->github.statistics(pool).running_jobs - world_->github.dead_jobs(pool);
      // A false count makes a runner too many, which takes a job whatever the offer.
      is_excused |= is_misled(pool, longest_job);
    }
    if (is_excused) continue;
    if (budget.max.has("runners") && jobs * model::one_unit > budget.max["runners"])
      fail(8, formatted("Budget {} has {} running", budget.name, counted(jobs, "job")));
  }
}

bool Promises::is_strict(Check check, std::size_t pool) const {
  const PoolWatch& watch = pools_[pool];
  switch (check) {
    case Check::offers:
      return room_->losses_of(pool, view_time()) == 0;
    case Check::acquisitions:
      return room_->losses_of(pool, view_time() - lag_) == 0 && !is_misled(pool);
    case Check::room:
      return std::max(allowance(pool), watch.excused_jobs()) <= floor_since(pool, world_->now());
    case Check::hand_backs:
      return !may_hand_back(pool);
    case Check::twins:
      return !may_have_lost_room_unseen(pool);
    case Check::failures:
      return watch.excused_jobs() == 0 && watch.deaths <= 0;
    case Check::waits:
      return world_->now() > absent_until_ && !is_misled(pool);
    case Check::starvation:
      return world_->now() >= calm_from;
    case Check::budgets:
      return !is_misled(pool, longest_job);
  }
  std::unreachable();
}

void Promises::measure_coverage() {
  const Time from = std::exchange(measured_at_, world_->now());
  const Duration of_storm = std::max<Duration>(std::min(world_->now(), trial_start + storm_time) - from, 0s);
  for (std::size_t pool = 0; pool < pools_.size(); ++pool)
    coverage.add(of_storm, world_->now() - from, [&](Check check) { return is_strict(check, pool); });
}

void Promises::check_step() {
  const bool has_changed = room_->update();
  for (const RoomCensus::Release& release : room_->take_releases()) {
    if (release.shortfall > 0)
      fail(2, formatted("{} was released while a job or a live offer stood on it", release.pod));
  }
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
    if (has_changed) note_room(pool);
    note_floor(pool);
    check_offer(pool);
    check_room(pool);
  }
  if (world_->now() < next_look_) return;
  next_look_ = world_->now() + look_spacing;
  measure_coverage();
  check_budgets();
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
    check_wait(pool);
    check_starvation(pool);
  }
}

}  // namespace berth::test
