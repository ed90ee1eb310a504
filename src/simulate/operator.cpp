// When the model operator decides.

#include "simulate/operator.hpp"

#include <algorithm>
#include <limits>

namespace berth::simulate {
namespace {

/// Calls take no time here, so decisions that undid each other would stop the clock for good.
constexpr int most_decisions_at_once = 1000;
constexpr Duration breather = 100ms;

}  // namespace

Operator::Operator(World* world, std::vector<PoolRecord>* records)
    : world_(world), fleet_(world->dice.next()), woken_(records->size()) {
  for (PoolRecord& record : *records) {
    indices_[book_of(record.model)] = pools_.size();
    pools_.push_back({.record = &record, .book = &fleet_.book(book_of(record.model))});
    if (record.offered) pools_.back().book->polls().inherit(*record.offered, world->now());
    // Memory use is not modelled, so `autoscale` holds nothing back.
    pools_.back().book->set_autoscaled({.slots = std::numeric_limits<int>::max()});
    reconfigure(pools_.size() - 1);
  }
  list();
  world->cluster.watch(this);
  world->cloud.holds = &fleet_.holds();
  world->github.hooks.on_demand = [this](std::size_t pool) { demand_changed(pool); };
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
    if (pools_[pool].record->model.spec->workers) continue;
    demand_changed(pool);
    after(0s, [this, pool] { open_session(pool); });
  }
}

Operator::~Operator() {
  world_->cluster.unwatch(this);
  world_->cloud.holds = nullptr;
  world_->github.hooks.on_demand = nullptr;
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) world_->github.abandon_poll(pool);
}

void Operator::reconfigure(std::size_t pool) {
  const PoolRecord& record = *pools_[pool].record;
  const PoolModel& declared = record.model;
  pools_[pool].molds.try_emplace(declared.shape.id, world_->cluster, declared);
  plan::Settings settings{.spec = declared.spec,
                          .shapes = state(pool).settings.shapes,
                          .shape = declared.shape.id,
                          .revision = declared.revision,
                          .closed = record.deleting};
  settings.shapes[declared.shape.id] = declared.shape;
  pools_[pool].book->configure(std::move(settings));
  wake(pool);
}

void Operator::wake(std::size_t pool) {
  woken_.set(pool);
  wake_changed();
}

void Operator::wake_changed() {
  if (std::exchange(is_sweep_due_, true)) return;
  world_->agenda.lastly([this, life = std::weak_ptr(life_)] {
    if (life.expired()) return;
    is_sweep_due_ = false;
    for (const plan::Book* book : fleet_.take_changed()) woken_.set(indices_.at(book->state().key));
    for (std::size_t pool = woken_.find_first(); pool < pools_.size(); pool = woken_.find_next(pool)) decide(pool);
  });
}

/// A deadline usually moves before it is reached, so the alarm is set only for one that comes sooner.
void Operator::set_alarm(std::size_t pool) {
  Pool& it = pools_[pool];
  if (!it.deadline || (it.alarm && *it.alarm <= *it.deadline)) return;
  it.alarm = it.deadline;
  world_->agenda.at(*it.alarm, [this, pool, life = std::weak_ptr(life_)] {
    if (life.expired() || pools_[pool].alarm != world_->now()) return;
    pools_[pool].alarm.reset();
    pools_[pool].deadline.value_or(Time::max()) <= world_->now() ? wake(pool) : set_alarm(pool);
  });
}

void Operator::decide(std::size_t pool) {
  Pool& it = pools_[pool];
  woken_.reset(pool);
  it.decisions = std::exchange(it.decided_at, world_->now()) == world_->now() ? it.decisions + 1 : 0;
  if (it.decisions >= most_decisions_at_once) {
    if (it.decisions == most_decisions_at_once) after(breather, [this, pool] { wake(pool); });
    return;
  }
  it.book->set_demand(demand_of(pool));
  plan::Plan decided = fleet_.plan(state(pool).key, is_stale(), world_->now(), world_->now());
  if (on_plan) on_plan(pool, decided);
  it.offer = decided.offer;
  it.deadline = decided.wake_at;
  set_alarm(pool);
  restart_poll_if_outdated(pool);
  for (plan::Action& action : decided.actions)
    std::visit([&](auto& chosen) { perform(pool, std::move(chosen)); }, action);
  for (const plan::Notice& notice : it.book->take_notices()) {
    if (on_notice) on_notice(pool, notice);
  }
  wake_changed();
}

void Operator::demand_changed(std::size_t pool) {
  Pool& it = pools_[pool];
  const model::DemandSpec& sources = it.record->model.spec->demand;
  if (!sources.webhook_secret_name.empty()) wake(pool);
  if (!sources.feed || std::exchange(it.is_feed_due, true)) return;
  // The feed is read at every interval, but only a reading that may differ is simulated.
  const Duration interval = sources.feed->interval;
  after(interval - world_->now().time_since_epoch() % interval, [this, pool] {
    pools_[pool].is_feed_due = false;
    pools_[pool].feed = {.queued = world_->github.unstarted(pool), .read_at = world_->now()};
    wake(pool);
  });
}

plan::Demand Operator::demand_of(std::size_t pool) {
  const model::DemandSpec& sources = pools_[pool].record->model.spec->demand;
  if (!sources.webhook_secret_name.empty()) return {.queued = world_->github.unstarted(pool)};
  return sources.feed ? plan::feed_demand(pools_[pool].feed, *sources.feed, 0, world_->now()) : plan::Demand();
}

}  // namespace berth::simulate
