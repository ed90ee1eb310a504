#pragma once

#include "base/json.hpp"
#include "base/time.hpp"

namespace berth::sandbox {

struct Exit {
  int code = 0;
  /// Such as OOMKilled. Empty: as the code implies.
  std::string reason;
  Time at;
};

/// What a kubelet knows of a pod. Only the main container does anything; the others run until the pod stops.
struct PodState {
  Time accepted_at;
  std::string waiting_reason = "ContainerCreating";
  std::string waiting_message;
  std::optional<Time> started_at;
  std::optional<Exit> main_exit;
  std::optional<Exit> previous_exit;
  int restarts = 0;
  /// Set once the whole pod has stopped: how the containers that still ran ended.
  std::optional<Exit> stop;
  /// Why the kubelet itself failed the pod.
  std::string reason;
  std::string message;
  bool rejected = false;
};

/// The one named "runner", or else the first.
JsonView main_container(JsonView pod);

JsonObject pod_status(JsonView pod, const PodState& state);

bool has_ended(JsonView pod);

}  // namespace berth::sandbox
