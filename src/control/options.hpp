#pragma once

#include <string>
#include <vector>

#include "base/time.hpp"

namespace berth::control {

struct Endpoint {
  /// "0" for none.
  std::string address;
  /// An address that somebody chose must work. A default one may be taken by another process on the same machine.
  bool required = false;
};

struct Options {
  /// Empty for all.
  std::vector<std::string> namespaces;
  Endpoint health;
  Endpoint metrics;
  Endpoint job_webhook;
  bool restart_polls = true;
  Duration stale_after = 30s;
  /// How old an unschedulable pod must be before a NodeGroup grows for it.
  Duration new_pod_scale_up_delay{};
  /// How sessions name their owner.
  std::string identity;
};

}  // namespace berth::control
