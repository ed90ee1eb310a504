#pragma once

#include <optional>

#include "model/pod.hpp"
#include "model/shape.hpp"

// What node groups read of nodes, pods, DaemonSets and Machines.
namespace berth::model {

namespace group_annotation {
/// On a node that Berth has cordoned, with its group's name. Both are written in one patch.
inline constexpr std::string_view removing = "berth.dev/removing";
inline constexpr std::string_view delete_machine = "cluster.x-k8s.io/delete-machine";
/// The value by which Berth knows its own delete-machine annotations.
inline constexpr std::string_view by_berth = "berth";
inline constexpr std::string_view pod_delay = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";
inline constexpr std::string_view keep_node = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
}  // namespace group_annotation

/// As for Cluster Autoscaler, a pod below this buys no node and holds none.
inline constexpr int lowest_counted_priority = -10;

struct Host {
  /// Without the cordon's taint, which lags behind `cordoned`.
  Node node;
  std::string uid;
  std::string provider_id;
  Time created;
  /// The group for which Berth has cordoned it.
  std::string removing_for;
  /// Somebody has asked that it stay.
  bool kept = false;

  bool operator==(const Host&) const = default;
};

Host decode_host(JsonView object, Node node);

/// An unschedulable pod that a new node might help.
struct Waiter {
  std::string uid;
  Time created;
  /// Its scale-up delay annotation, as written.
  std::optional<std::string> delay;
  /// A constraint that Berth does not model, in words.
  std::string unmodelled;

  bool operator==(const Waiter&) const = default;
};

struct Tenant {
  enum class Stay {
    /// Its node is not empty.
    holds_node,
    /// A DaemonSet's or static pod, which every such node has.
    comes_with_node,
    expendable,
  };
  struct Need {
    PodShape shape;
    Waiter waiter;
  };

  Key key;
  /// Where it is bound, nominated or pinned. Empty once it has finished.
  Name node;
  Resources requests;
  Stay stay = Stay::holds_node;
  std::optional<Need> need;
};

/// `pod` is decode_pod(object), whose sums are not worth doing twice.
Tenant decode_tenant(JsonView object, const Pod& pod);

/// The pod that a DaemonSet puts on each node that suits it.
PodShape decode_daemon(JsonView daemon_set);

struct Machine {
  enum class Named { no, by_berth, by_other };

  std::string name;
  std::string uid;
  /// The MachineSet that owns it.
  std::string set;
  Name node;
  std::string provider_id;
  Time created;
  /// For good, as Cluster API said it up to v1beta1.
  bool failed = false;
  /// Its provider or a health check reports a failure, which may yet pass.
  std::string complaint;
  bool deleting = false;
  /// Whether it is the first to go when replicas fall.
  Named named = Named::no;

  bool operator==(const Machine&) const = default;
};

using Machines = std::map<std::string, Machine, std::less<>>;

Machine decode_machine(JsonView object);
/// Of a Cluster API object. They are in another place when it is read as v1beta1.
JsonView current_conditions(JsonView status);

}  // namespace berth::model
