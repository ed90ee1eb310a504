#pragma once

#include <string>
#include <string_view>

#include "model/resources.hpp"

// What the scheduler and the kubelets say about a pod. Their prose is read here, and nowhere else.
namespace berth::model {

/// Why the scheduler finds no node.
struct Refusal {
  enum class Kind {
    none,
    /// Removing other pods could help.
    room,
    /// One is being made for it.
    volume,
    /// Something that the pod names, such as a volume claim, does not exist or is out of the node's reach.
    object,
    other,
  };

  Refusal() = default;
  explicit Refusal(std::string message);

  /// What stands in the way besides requests, selectors and taints, if the words name anything.
  enum class Obstacle {
    none,
    missing_object,
    claim_in_use,
    volume_elsewhere,
    volume_unbound,
    volume_limit,
    devices,
    ports,
    pod_rules
  };
  [[nodiscard]] Obstacle obstacle() const;

  Kind kind = Kind::none;
  std::string words;

  explicit operator bool() const { return kind != Kind::none; }
  bool operator==(const Refusal&) const = default;
};

/// What a pod requests of the resources that a quota is short of, from the API server's refusal.
Resources requests_refused(std::string_view message);

/// How the infrastructure ended a job, or kept it from starting.
enum class Cause { none, out_of_memory, node_lost, evicted, preempted, image, never_registered, crashed, deleted };

/// Why a pod has ended or cannot start.
struct Trouble {
  enum class Kind {
    none,
    /// One of its containers has failed.
    own_exit,
    /// It waits for the Secret of its own name, as every runner does at first.
    own_secret,
    preempted,
    other,
  };

  Trouble() = default;
  explicit Trouble(std::string message, std::string_view pod = {});

  /// It ran out of memory, or was evicted or preempted.
  [[nodiscard]] bool is_kill() const;
  [[nodiscard]] Cause cause() const;
  /// Its own node has killed it.
  [[nodiscard]] bool is_kubelets() const;
  /// The one that has failed, if the words name one.
  [[nodiscard]] std::string container() const;

  Kind kind = Kind::none;
  std::string words;
  /// Of a container that ran out of it: the larger of its request and its limit.
  Milli memory = 0;

  explicit operator bool() const { return kind != Kind::none; }
  bool operator==(const Trouble&) const = default;
};

}  // namespace berth::model
