#pragma once

#include <deque>
#include <map>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_node_map.hpp>

#include "simulate/objects.hpp"
#include "simulate/scheduler.hpp"
#include "simulate/setting.hpp"

namespace berth::simulate {

/// The API server and the kubelets.
class Cluster {
 public:
  explicit Cluster(Setting* setting) : setting_(setting), scheduler_(setting, this) {}

  void watch(Watcher* watcher) { watchers_.push_back(watcher); }
  void unwatch(Watcher* watcher) { std::erase(watchers_, watcher); }

  /// The same arguments give the same mold.
  Mold* mold(const model::PodShape& shape, const model::PlacementSpec& placement = {});

  [[nodiscard]] const std::map<std::string, Node, std::less<>>& nodes() const { return nodes_; }
  Node* node(const Name& name);
  Node& add_node(model::Node node, std::size_t supply);
  void cordon(Node& node, bool cordoned);
  void relabel(Node& node, const std::string& key, std::string value);
  /// Its containers die, and the API goes on showing them until the node is back or removed.
  void lose(Node& node);
  void restore(Node& node);
  /// Its pods are deleted with it.
  void remove(Node& node);

  /// In order of age.
  [[nodiscard]] std::vector<const Pod*> pods() const;
  Pod* pod(PodId id);
  /// The requests come from the mold. With `api.node` set it passes by the scheduler.
  Pod& create(Pod pod);
  /// Tells of a change that the caller has made to the pod's metadata.
  void update(Pod& pod) { tell(pod, Watcher::Change::updated); }
  /// The same for its labels, which may have kept other pods off its node.
  void relabel(Pod& pod);
  void ungate(Pod& pod, const Name& pin);
  void nominate(Pod& pod, const Name& node) { scheduler_.nominate(pod, node); }
  void give_secret(Pod& pod, std::uint64_t registration);
  /// Its containers end by themselves.
  void end(Pod& pod, int exit_code, std::string trouble = {});
  /// Without `force` it stays until its node has stopped it. A finalizer keeps it in any case.
  void remove(Pod& pod, Actor actor, bool force);
  void drop_finalizer(Pod& pod);

 private:
  friend class Scheduler;

  void tell(const Pod& pod, Watcher::Change change);
  void tell(const Node& node, Watcher::Change change);
  void bind(Pod& pod, Node& node);
  void start(Pod& pod);
  void vacate(Pod& pod);
  void erase_if_done(Pod& pod);

  Setting* setting_;
  Scheduler scheduler_;
  std::vector<Watcher*> watchers_;
  std::map<std::string, Node, std::less<>> nodes_;
  boost::unordered_flat_map<Name, Node*> nodes_by_name_;
  boost::unordered_node_map<PodId, Pod> pods_;
  PodId last_pod_ = 0;
};

}  // namespace berth::simulate
