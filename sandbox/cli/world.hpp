#pragma once

#include "sandbox/cli/control_plane.hpp"
#include "sandbox/node/machines.hpp"
#include "sandbox/web/demand.hpp"
#include "sandbox/web/proxy.hpp"

namespace berth::sandbox {

inline constexpr std::string_view default_scope = "acme";

/// What the control API acts on.
struct World {
  ControlPlane* control_plane = nullptr;
  GitHub* github = nullptr;
  Cluster* cluster = nullptr;
  MachineProvider* machines = nullptr;
  const Webhooks* webhooks = nullptr;
  const Feed* feed = nullptr;
  const Proxy* proxy = nullptr;
  std::function<void()> shut_down;
};

/// The control API, which docs/sandbox.md describes.
net::Task<net::Response> handle_control(const World* world, net::ServerRequest request);

}  // namespace berth::sandbox
