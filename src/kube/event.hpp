#pragma once

#include "kube/client.hpp"

namespace berth::kube {

struct Event {
  std::string name_prefix;
  /// An object reference.
  Json subject;
  bool warning = false;
  std::string reason;
  std::string message;
};

/// Tries once, and only logs a failure. The caller limits the rate.
net::Task<> record_event(Client* client, Event event);

}  // namespace berth::kube
