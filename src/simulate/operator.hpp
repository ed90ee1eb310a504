#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <boost/dynamic_bitset.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "plan/fleet.hpp"
#include "plan/jobs/feed.hpp"
#include "simulate/molds.hpp"
#include "simulate/script.hpp"
#include "simulate/world.hpp"

namespace berth::simulate {

/// A pool's object in the cluster, which outlives an operator.
struct PoolRecord {
  PoolModel model;
  bool deleting = false;
  /// Its status. Unset without a session.
  std::optional<int> offered;
};

/// One `berth run` process. The decisions are src/plan's own; this stands for src/control, and makes the same calls in
/// the same order. Destroying it is a kill -9.
class Operator : public Watcher {
 public:
  /// It borrows both.
  Operator(World* world, std::vector<PoolRecord>* records);
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  ~Operator() override;

  /// Sees each plan before it is carried out.
  std::function<void(std::size_t pool, plan::Plan& plan)> on_plan;
  std::function<void(std::size_t pool, const plan::Notice& notice)> on_notice;

  /// After a change to the pool's record.
  void reconfigure(std::size_t pool);
  [[nodiscard]] const plan::PoolState& state(std::size_t pool) const { return pools_[pool].book->state(); }
  [[nodiscard]] int advertised(std::size_t pool) const { return pools_[pool].advertised; }

  // operator_view.cpp
  /// As `berth run --stale-after`.
  static constexpr Duration stale_after = 30s;
  void pod_changed(const Pod& pod, Change change) override;
  void node_changed(const Node& node, Change change) override;
  /// The watches fall silent. When they are back, they list again.
  void silence_watches(Duration duration);
  [[nodiscard]] bool is_stale() const { return silent_since_ && world_->now() >= *silent_since_ + stale_after; }

 private:
  struct Pool {
    PoolRecord* record = nullptr;
    plan::Book* book = nullptr;
    std::map<Name, Molds> molds;
    plan::FeedState feed;
    bool is_feed_due = false;
    std::optional<Time> deadline;
    std::optional<Time> alarm;
    /// The moment of its last decision, and how many it has made at that moment.
    Time decided_at;
    int decisions = 0;

    plan::Offer offer;
    int advertised = 0;
    /// Counts polls. Only the answer to the latest is heard.
    std::uint64_t poll = 0;
    bool is_polling = false;
    bool is_restart_due = false;
    Time restarted_at;
    Time next_recall;
  };

  /// Does nothing if the process has died by then.
  void after(Duration delay, auto step) {
    world_->agenda.after(delay, [life = std::weak_ptr(life_), step = std::move(step)] mutable {
      if (!life.expired()) step();
    });
  }
  template <class Effect>
  Call<Effect> call(Effect effect) {
    return {world_, life_, std::move(effect)};
  }
  template <class Effect>
  Call<Effect> insist(Effect effect, Duration patience = plan::hand_over_patience) {
    return {world_, life_, std::move(effect), world_->now() + patience};
  }

  void wake(std::size_t pool);
  void wake_changed();
  void set_alarm(std::size_t pool);
  void decide(std::size_t pool);
  void demand_changed(std::size_t pool);
  plan::Demand demand_of(std::size_t pool);

  // operator_view.cpp
  void list();
  void deliver(Time& last_due, Agenda::Step step);

  // operator_polls.cpp
  Script open_session(std::size_t pool);
  void poll(std::size_t pool);
  void end_poll(std::size_t pool, plan::Polls::End how);
  void restart_poll_if_outdated(std::size_t pool);
  void restart_poll_for_recall(std::size_t pool);
  void abandon_poll(std::size_t pool);
  Script receive(std::size_t pool, std::optional<model::JobNews> message);
  void hear(std::size_t pool, const model::JobNews& news);

  // operator_writes.cpp
  Script perform(std::size_t pool, plan::Launch action);
  Script perform(std::size_t pool, plan::Release action);
  Script perform(std::size_t pool, plan::MakeWay action);
  Script perform(std::size_t pool, plan::Register action);
  Script perform(std::size_t pool, plan::Retire action);
  Script perform(std::size_t pool, plan::Mark action);
  Script perform(std::size_t pool, plan::Steer action);
  Script perform(std::size_t pool, plan::Acquire action);
  auto deletion(const plan::Removal& removal);
  /// True if the pod is gone.
  bool note(const plan::Removal& removal, const plan::Outcome& outcome);
  [[nodiscard]] Pod draft_pod(std::size_t pool, const plan::NewPod& pod) const;

  World* world_;
  std::shared_ptr<void> life_ = std::make_shared<char>();
  plan::Fleet fleet_;
  std::vector<Pool> pools_;
  boost::dynamic_bitset<> woken_;
  boost::unordered_flat_map<model::Key, std::size_t> indices_;
  bool is_sweep_due_ = false;

  Time last_pod_event_;
  Time last_node_event_;
  std::optional<Time> silent_since_;
  /// What has changed during the silence.
  std::map<model::Key, PodId> missed_pods_;
  std::set<Name> missed_nodes_;
};

}  // namespace berth::simulate
