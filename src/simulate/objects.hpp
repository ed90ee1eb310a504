#pragma once

// The model cluster's pods and nodes, as they really are.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/node.hpp"
#include "model/placement.hpp"
#include "model/pod.hpp"
#include "model/shape.hpp"

namespace berth::simulate {

/// Never reused, and rising. A pod's UID is its decimal form.
using PodId = std::uint64_t;
struct Node;
struct Pod;

/// The order in which the scheduler takes pods: by priority, then by age.
using Turn = std::pair<int, PodId>;

struct Priority {
  int value = 0;
  bool preempts = true;
};

/// What all pods of one shape share. It lets the scheduler work with numbers instead of labels and names.
struct Mold {
  model::PodShape shape;
  model::PlacementSpec placement;
  std::size_t index = 0;
  /// The amounts that such a pod takes, by position in Node::free.
  std::vector<std::pair<std::size_t, model::Milli>> size;
  /// The open nodes that have room for one, and whether the pod would rather be elsewhere.
  std::vector<std::pair<Node*, bool>> roomy;
  /// Unpinned pods that have found no node.
  std::set<Turn> parked;
};

struct Node {
  struct Seat {
    Mold* mold = nullptr;
    bool roomy = false;
  };

  model::Node api;
  /// The group that it came from, or its place among the fixed nodes, counted after the groups.
  std::size_t supply = 0;
  std::vector<model::Milli> free;
  /// One over its allocatable CPU and memory.
  double per_cpu = 0;
  double per_memory = 0;
  /// The shares of the two that are free.
  double free_cpu = 0;
  double free_memory = 0;
  /// The molds that it is open to.
  std::vector<Seat> seats;
  std::vector<Pod*> pods;
  std::vector<Pod*> nominees;
  /// Pods that are pinned to it and have found no room.
  std::set<Turn> parked;
};

enum class Actor { nobody, berth, scheduler, other };

struct Pod {
  model::Pod api;
  Mold* mold = nullptr;
  /// An index into the scenario's pools. Unset for other people's pods.
  std::optional<std::size_t> pool;
  Priority priority;
  /// As in plan::NewPod. The host names count if `api.held`.
  std::vector<std::string> held_to;
  std::shared_ptr<const model::BurstSpec> burst_only;
  bool avoids_sentries = false;

  PodId id = 0;
  /// While it takes room there.
  Node* node = nullptr;
  Time bound_at;
  /// Who deleted it, and for a preemption in whose favour. That is a copy, since the victim may outlast it.
  Actor deleted_by = Actor::nobody;
  std::shared_ptr<const Pod> preemptor;
  /// The registration that its Secret holds; zero without one.
  std::uint64_t secret = 0;
  /// Its node has come to it, and starts it as soon as it can.
  bool admitted = false;

  [[nodiscard]] Turn turn() const { return {-priority.value, id}; }
  [[nodiscard]] const Name& name() const { return api.key.name; }
};

/// Hears of changes as they happen. It must not change the cluster from within these calls.
class Watcher {
 public:
  /// `stopped`: its containers have gone. `vacated`: it takes no more room on `Pod::node`. The API shows neither.
  enum class Change { created, updated, turned_down, bound, started, stopped, vacated, removed };

  virtual ~Watcher() = default;
  virtual void pod_changed(const Pod& pod, Change change) = 0;
  virtual void node_changed(const Node& /*node*/, Change /*change*/) {}
};

}  // namespace berth::simulate
