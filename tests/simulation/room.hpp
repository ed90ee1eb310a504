#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "simulate/world.hpp"

namespace berth::test {

/// The room that each pool really has, worked out from the model cluster alone: its pods that run, and room that is
/// still to be had for one that it is putting there or that has just left.
class RoomLedger : public simulate::Watcher {
 public:
  enum Side { runner_side, workflow_side };

  explicit RoomLedger(simulate::World* world) : world_(world) { world->cluster.watch(this); }

  void pod_changed(const simulate::Pod& pod, Change change) override;
  void node_changed(const simulate::Node& node, Change change) override;
  /// The operator is giving up this pod's room.
  void expect_release(simulate::PodId pod) { releasing_.insert(pod); }
  void cancel_release(simulate::PodId pod) { releasing_.erase(pod); }
  /// The operator is marking this placeholder as a job's, and a cordon does not take those.
  void expect_claim(simulate::PodId pod) { claimed_.insert(pod); }
  /// This placeholder is to carry on in room that the pool has left.
  void expect_successor(const std::string& name) { successors_.insert(name); }
  /// While the operator holds room that the pool has left, that room counts for as long as it is really free.
  void note_holding(std::size_t pool, bool holds_vacancies);
  /// Takes in the changes since the last call.
  void update();

  /// In pods: the most that each node has held at any time since, summed. With `net`, less what has been released.
  [[nodiscard]] int most_since(std::size_t pool, Side side, Time since, bool net = false) const;
  /// It was bound to its node after another pool had left room there, which still counts as that pool's.
  [[nodiscard]] bool followed_another_pool(const simulate::Pod& pod) const;
  static Side side_of(const simulate::Pod& pod) { return is_runner_side(pod.api.role) ? runner_side : workflow_side; }
  static bool holds_room(const simulate::Pod& pod, bool is_claimed = false);

 private:
  struct Claim {
    model::Resources size;
    Time since;
  };
  struct Reading {
    Time until = Time::max();
    int room = 0;
    int released = 0;
  };
  struct Account {
    std::map<simulate::PodId, model::Resources> coming;
    std::deque<Claim> left;
    int released = 0;
    /// Those that are coming or have left, and do not fit.
    int crowded_out = 0;
    std::deque<Reading> readings;
    /// Pods and nodes come in separate watches, which together can show room that never was: a placeholder that
    /// started under a cordon, or died before its node came back, and room that a lost node's pods seem to leave. For
    /// each, the time of the event that may be late.
    std::vector<Time> unseen_losses;
  };
  using Owner = std::pair<std::size_t, Side>;

  int measure(const simulate::Node& node, Owner owner, Account& account, bool own_give_way) const;

  simulate::World* world_;
  /// By node.
  std::map<std::string, std::map<Owner, Account>> accounts_;
  std::set<std::string> changed_;
  std::set<simulate::PodId> releasing_;
  std::set<simulate::PodId> claimed_;
  std::set<std::string> successors_;
  std::set<std::size_t> holding_pools_;
  std::map<std::string, Time> cordoned_at_;
  std::set<std::string> lost_;
};

}  // namespace berth::test
