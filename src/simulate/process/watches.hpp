#pragma once

#include <memory>
#include <set>

#include "plan/fleet.hpp"
#include "simulate/world.hpp"

namespace berth::simulate {

/// A process's watches. Pods, nodes and the quota come in streams of their own, each in order and each late.
class Watches : public Watcher {
 public:
  /// As `berth run --stale-after`.
  static constexpr Duration stale_after = 30s;

  Watches(World* world, plan::Fleet* fleet, std::function<void()> on_event, std::function<void()> on_health)
      : world_(world), fleet_(fleet), on_event_(std::move(on_event)), on_health_(std::move(on_health)) {}
  Watches(const Watches&) = delete;
  Watches& operator=(const Watches&) = delete;
  ~Watches() override;

  void start();
  void pod_changed(const Pod& pod, Change change) override;
  void node_changed(const Node& node, Change change) override;

  /// After a silence that leaves the view stale they list again. After a shorter one they resume and catch up.
  void fall_silent(Duration duration);
  [[nodiscard]] bool is_stale() const { return silent_since_ && world_->now() >= *silent_since_ + stale_after; }

 private:
  /// Does nothing if the process has died by then.
  void at(Time time, Agenda::Step step);
  void list();
  void list_again();
  void deliver(Time& last_due, Agenda::Step step);

  World* world_;
  plan::Fleet* fleet_;
  std::function<void()> on_event_;
  std::function<void()> on_health_;
  std::shared_ptr<void> life_ = std::make_shared<char>();

  Time last_pod_event_;
  Time last_node_event_;
  Time last_quota_event_;
  /// Set during a silence that a list will end, with what has changed in it.
  std::optional<Time> silent_since_;
  std::map<model::Key, PodId> missed_pods_;
  std::set<Name> missed_nodes_;
};

}  // namespace berth::simulate
