#include "tests/simulation/promises.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "control/pool/status.hpp"
#include "plan/ceiling/limits.hpp"

namespace berth::test {
namespace {

using model::Role;
using simulate::Actor;
using simulate::Pod;

/// How long a hand-over, with its retries, may leave a job's room open.
constexpr Duration hand_over_time = 15s;
constexpr Duration wait_patience = 1min;
/// Some things a pool looks at four times a second, and is not woken for.
constexpr Duration reaction_time = 300ms;

simulate::PodId id_of(const plan::PodRef& pod) {
  return static_cast<simulate::PodId>(parse_integer(pod.uid).value_or(0));
}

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
      room_(world),
      pools_(records->size()),
      lag_(world->mishaps.watch_lag + world->mishaps.call_time * 4) {
  world->cluster.watch(this);
  world->github.hooks.on_poll = [this](std::size_t pool, plan::Offer offer) {
    if (offer != pools_[pool].last.offer)
      fail(1, formatted("{} polled with an offer that it had not decided", name_of(pool)));
  };
}

void Promises::fail(int promise, std::string words) {
  if (!breach) breach = {promise, std::move(words)};
}

void Promises::follow(const simulate::Operator* running) {
  operator_ = running;
  silent_until_ = {};
  for (PoolWatch& pool : pools_) pool = {.floor = pool.floor};
}

void Promises::note_silence(Duration duration) {
  silent_from_ = world_->now();
  silent_until_ = world_->now() + std::max(duration, lag_);
}

/// The operator cannot know of anything later.
Time Promises::view_time() const {
  return (is_silent() ? silent_from_ : world_->now()) - lag_;
}

int Promises::room_of(std::size_t pool, Time since) const {
  const int runners = room_.most_since(pool, RoomLedger::runner_side, since);
  if ((*records_)[pool].model.shape.workflow_pods == 0) return runners;
  return std::min(runners, room_.most_since(pool, RoomLedger::workflow_side, since));
}

/// The pods on the other side of this one's pool that the operator can have seen running.
int Promises::other_halves_of(const Pod& pod) const {
  return static_cast<int>(std::ranges::count_if(world_->cluster.pods(), [&](const Pod* other) {
    return other->pool == pod.pool && RoomLedger::side_of(*other) != RoomLedger::side_of(pod) &&
           is_known_to_run(*other);
  }));
}

bool Promises::is_known_to_run(const Pod& pod) const {
  return RoomLedger::holds_room(pod) && pod.api.started && *pod.api.started + world_->timings.pod_start < view_time();
}

bool Promises::has_slipped_in(const Pod& pod, plan::Why why) const {
  const bool follows_fault = world_->now() < excused_until_;
  if (why != plan::Why::reclaimed) return follows_fault && room_.followed_another_pool(pod);
  return follows_fault || (pod.api.pinned_to.empty() && world_->now() < pod.bound_at + 1min);
}

void Promises::check_plan(std::size_t pool, const plan::Plan& plan) {
  room_.update();
  // A successor reaches the cluster a little after its vacancy has left the operator's books.
  if (plan.actions.empty()) room_.note_holding(pool, !operator_->state(pool).vacancies.empty());
  const model::ReserveSpec& reserve = (*records_)[pool].model.spec->reserve;
  pools_[pool].floor_now = std::max(reserve.floor, reserve.spare == 0 ? 1 : 0);
  pools_[pool].floor = std::max(pools_[pool].floor, pools_[pool].floor_now);
  check_offer(pool, plan, 0s);
  for (const plan::Action& action : plan.actions) {
    if (const auto* launch = std::get_if<plan::Launch>(&action)) check_hand_over(*launch, pool);
    if (const auto* acquire = std::get_if<plan::Acquire>(&action)) check_acquisition(pool, *acquire, plan.offer);
    if (const auto* steer = std::get_if<plan::Steer>(&action)) cancel_releases(steer->first_remove);
    if (const auto* mark = std::get_if<plan::Mark>(&action); mark != nullptr && !mark->runner.empty())
      room_.expect_claim(id_of(mark->pod));
    const auto* release = std::get_if<plan::Release>(&action);
    const Pod* pod = release != nullptr ? world_->cluster.pod(id_of(release->removal.pod)) : nullptr;
    if (pod == nullptr || !is_placeholder(pod->api.role)) continue;
    const plan::Why why = release->removal.why;
    if (why != plan::Why::excess && why != plan::Why::reclaimed && why != plan::Why::outdated) continue;
    room_.expect_release(pod->id);
    // An offer from before a node was lost may exceed all the room that there is.
    const int offered = std::min(world_->github.capacity(pool).backed,
                                 room_.most_since(pool, RoomLedger::side_of(*pod), world_->now()));
    // One that is secured only later was never on offer, nor one that slipped into another pool's room.
    const bool slipped_in = has_slipped_in(*pod, why);
    // A new process cannot build a runner from a template that has been edited away.
    const bool is_usable = operator_->state(pool).settings.shapes.contains(pod->api.shape);
    if (!slipped_in && is_usable && is_known_to_run(*pod))
      releases_[pod->id] = {pool, RoomLedger::side_of(*pod), offered, other_halves_of(*pod), pod->name()};
  }
  std::optional<Time>& reported = pools_[pool].reported_since;
  reported = plan.counts.without_room > 0 ? reported.value_or(world_->now()) : std::optional<Time>();
  plan::Plan& last = pools_[pool].last;
  last = {.offer = plan.offer,
          .counts = plan.counts,
          .room_wait = plan.room_wait,
          .hook_wait = plan.hook_wait,
          .failing = plan.failing,
          .registration_stalled = plan.registration_stalled};
}

void Promises::check_offer(std::size_t pool, const plan::Plan& plan, Duration slack) {
  if (plan.offer.total == 0) return;
  const int floor = pools_[pool].floor_now;
  const int room = room_of(pool, view_time() - slack);
  if (plan.offer.backed > room || plan.offer.total > room + floor)
    fail(1,
         formatted("{} offered {} with room for {} and a floor of {}", name_of(pool), plan.offer.total, room, floor));
  if (view_time() + lag_ + simulate::Operator::stale_after + slack <= world_->now() && world_->now() < silent_until_)
    fail(1, formatted("{} offered {} on a stale view", name_of(pool), plan.offer.total));
}

void Promises::check_acquisition(std::size_t pool, const plan::Acquire& acquire, plan::Offer offer) {
  // A pool cannot know of jobs that both the statistics and the events leave out.
  if (world_->mishaps.stale_statistics > 0) return;
  const auto is_asked_for = [&](const model::JobEvent& job) {
    return std::ranges::contains(acquire.requests, job.request_id);
  };
  const auto more = std::ranges::count_if(world_->github.available(pool), is_asked_for);
  const int taken = world_->github.statistics(pool).assigned_jobs;
  if (more > 0 && taken + more > offer.total)
    fail(1, formatted("{} acquired {} on top of {}, with an offer of {}", name_of(pool), more, taken, offer.total));
}

/// An earlier release of such a pod has failed, or died with its process.
void Promises::cancel_releases(const std::vector<plan::Removal>& handed_over) {
  for (const plan::Removal& removal : handed_over) {
    releases_.erase(id_of(removal.pod));
    room_.cancel_release(id_of(removal.pod));
  }
}

void Promises::check_hand_over(const plan::Launch& launch, std::size_t pool) {
  cancel_releases(launch.first_remove);
  for (const plan::NewPod& pod : launch.pods) {
    if (pod.inherits) room_.expect_successor(pod.name);
  }
  if (launch.first_remove.empty() || launch.first_remove.front().why != plan::Why::claimed) return;
  const Pod* placeholder = world_->cluster.pod(id_of(launch.first_remove.front().pod));
  const plan::NewPod& runner = launch.pods.front();
  if (placeholder == nullptr) return;
  const model::Resources& requests = operator_->state(pool).settings.shapes.at(runner.shape).runner.requests;
  if (runner.node != placeholder->api.node || !requests.fits_in(placeholder->api.requests))
    fail(4, formatted("{} does not fit the room of its placeholder, {}", runner.name, placeholder->name()));
}

void Promises::pod_changed(const Pod& pod, Change change) {
  if (pod.deleted_by != Actor::nobody) check_deletion(pod);
  if (change != Change::vacated) return;
  const auto release = releases_.extract(pod.id);
  if (release && pod.deleted_by == Actor::berth && RoomLedger::holds_room(pod)) released_.push_back(release.mapped());
}

void Promises::check_deletion(const Pod& pod) {
  const Pod* preemptor = world_->cluster.pod(pod.preemptor);
  const bool by_berth = pod.deleted_by == Actor::berth;
  if ((by_berth && !pod.pool) || (preemptor != nullptr && preemptor->pool && pod.priority >= 0))
    fail(5, formatted("{}, of priority {}, was displaced", pod.name(), pod.priority));
  if (!by_berth || !pod.pool) return;
  if (pod.api.role == Role::runner && world_->github.is_busy(*pod.pool, pod.name()))
    fail(3, formatted("{} was deleted in the middle of a job", pod.name()));
  if (pod.api.role == Role::workflow && world_->runners.needs(pod.id))
    fail(3, formatted("{} was deleted in the middle of its job", pod.name()));
}

void Promises::check_release(const Release& release) {
  int needed = release.offered;
  if ((*records_)[release.pool].model.shape.workflow_pods > 0) {
    // Half a slot is room for no job.
    needed = std::min(needed, release.other_halves);
  }
  const int left = room_.most_since(release.pool, release.side, view_time(), true);
  if (left < needed)
    fail(2, formatted("{} was released, which left room for {} under a live offer of {}", release.name, left, needed));
}

void Promises::check_taken_jobs(std::size_t pool) {
  const int taken = world_->github.statistics(pool).assigned_jobs - world_->github.dead_jobs(pool);
  const int room = room_of(pool, world_->now());
  const bool is_short = taken > room + pools_[pool].floor;
  std::optional<Time>& since = pools_[pool].short_since;
  since = is_short ? since.value_or(world_->now()) : std::optional<Time>();
  // The ledger gives a pool the benefit of the doubt for a while, so the operator may have seen the loss first.
  if (since && std::min(*since, pools_[pool].reported_since.value_or(*since)) > excused_until_ &&
      world_->now() > *since + hand_over_time)
    fail(2, formatted("{} has taken {} and has room for {}", name_of(pool), counted(taken, "job"), room));
}

void Promises::check_wait(std::size_t pool) {
  PoolWatch& watch = pools_[pool];
  const int unstarted = world_->github.unstarted(pool) - world_->github.withheld(pool);
  const auto status = [&] {
    return control::make_status({.state = &operator_->state(pool),
                                 .plan = &watch.last,
                                 .advertised = operator_->advertised(pool),
                                 .deleting = (*records_)[pool].deleting,
                                 .stale = operator_->is_stale() ? std::optional("stale") : std::nullopt,
                                 .connected = true},
                                {}, world_->now());
  };
  const bool has_moved = unstarted < std::exchange(watch.unstarted, unstarted);
  if (unstarted == 0 || has_moved || operator_ == nullptr || is_silent() || explains(status())) {
    watch.unexplained_since.reset();
    return;
  }
  watch.unexplained_since = watch.unexplained_since.value_or(world_->now());
  if (world_->now() > *watch.unexplained_since + wait_patience)
    fail(7, formatted("{} has {} waiting, and no reason in {}", name_of(pool), counted(unstarted, "job"),
                      to_text(status())));
}

void Promises::check_step() {
  room_.update();
  for (const Release& release : std::exchange(released_, {})) check_release(release);
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
    check_taken_jobs(pool);
    // The last offer stands until the pool decides again, which it must do in time.
    check_offer(pool, pools_[pool].last, reaction_time);
  }
  if (world_->now() < next_wait_check_) return;
  next_wait_check_ = world_->now() + 5s;
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) check_wait(pool);
}

}  // namespace berth::test
