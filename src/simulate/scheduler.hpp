#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "simulate/objects.hpp"
#include "simulate/setting.hpp"

namespace berth::simulate {

class Cluster;

/// kube-scheduler with its default profile, as far as requests, node affinity, taints and priorities go: it spreads
/// pods, keeps room for nominated ones, and preempts.
class Scheduler {
 public:
  Scheduler(Setting* setting, Cluster* cluster) : setting_(setting), cluster_(cluster) {}

  Mold* mold(const model::PodShape& shape, const model::PlacementSpec& placement);
  /// For a node that is new or has changed.
  void review(Node& node);
  void forget(Node& node);

  void enqueue(const Pod& pod);
  void dequeue(Pod& pod);
  void nominate(Pod& pod, const Name& node);
  void charge(Pod& pod, Node& node);
  void refund(Pod& pod);
  /// Tries again the pods that might now go there.
  void wake(Node& node);

 private:
  void note_room(Node& node);
  void drop_nomination(Pod& pod);
  void run();
  bool place(Pod& pod);
  Node* best_node(const Pod& pod);
  void preempt(Pod& pod);
  void turn_down(Pod& pod);

  Setting* setting_;
  Cluster* cluster_;
  std::vector<std::string> resources_{"cpu", "memory"};
  std::deque<Mold> molds_;
  /// Pods that are pinned to a node which is not there, by its name.
  std::map<Name, std::set<Turn>> nodeless_;
  /// A heap of the pods to try.
  std::vector<Turn> queue_;
  bool running_ = false;
  std::size_t next_start_ = 0;
  /// The lowest that any bound pod has had.
  int lowest_priority_ = 0;
};

}  // namespace berth::simulate
