#pragma once

#include <deque>

#include <boost/unordered/unordered_flat_map.hpp>

#include "control/pool/pilot.hpp"
#include "net/clock.hpp"
#include "plan/jobs/feed.hpp"
#include "simulate/process/model_pods.hpp"
#include "simulate/process/pool_record.hpp"
#include "simulate/process/watches.hpp"

namespace berth::simulate {

/// One `berth run`: the operator's own pilots, executors and listeners, wired to the model world and its time.
/// Destroying it is a kill -9. A thread has one at a time.
class Process : net::Clock, control::Journal {
 public:
  /// It borrows both.
  Process(World* world, std::vector<PoolRecord>* records);
  ~Process() override;

  /// Sees each plan before it is carried out.
  std::function<void(std::size_t pool, plan::Plan& plan)> on_plan;

  /// After a change to the pool's record.
  void reconfigure(std::size_t pool);
  [[nodiscard]] const plan::PoolState& state(std::size_t pool) const { return pools_[pool].book.state(); }
  [[nodiscard]] const plan::Plan& plan(std::size_t pool) const { return pools_[pool].pilot.plan(); }
  [[nodiscard]] const control::Listener& listener(std::size_t pool) const { return pools_[pool].listener; }
  plan::Fleet& fleet() { return fleet_; }
  Watches& watches() { return watches_; }

 private:
  struct Pool {
    Pool(Process* process, std::size_t index, PoolRecord* pool_record);

    PoolRecord* record;
    plan::Book& book;
    control::Equipment equipment;
    ModelPods pods;
    control::Listener listener;
    control::Pilot pilot;
    plan::FeedState feed;
    net::Timer feed_reading;
    net::Timer status_writing;
  };

  [[nodiscard]] Time now() const override { return world_->now(); }
  void after(Duration delay, std::move_only_function<void()> call) override;
  std::uint64_t draw() override { return world_->dice.next(); }
  // Nobody reads a simulation's Events.
  void normal(std::string_view /*reason*/, std::string_view /*message*/) override {}
  void warning(std::string_view /*reason*/, std::string_view /*message*/) override {}

  void wake(const std::optional<model::Key>& pool);
  void decide(std::size_t pool);
  void hear(std::size_t pool, const model::JobNews& news);
  net::Task<> save_status(std::size_t pool);
  void demand_changed(std::size_t pool);
  [[nodiscard]] plan::Demand demand_of(std::size_t pool) const;

  World* world_;
  /// The moment of the last call without a delay, and how many there have been at that moment.
  Time hurried_at_;
  int hurried_calls_ = 0;
  plan::Fleet fleet_;
  std::deque<Pool> pools_;
  boost::unordered_flat_map<model::Key, std::size_t> indices_;
  Watches watches_;
};

}  // namespace berth::simulate
