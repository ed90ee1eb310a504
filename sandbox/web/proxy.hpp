#pragma once

#include <map>

#include "net/server.hpp"
#include "sandbox/github/settings.hpp"

namespace berth::sandbox {

/// A forward proxy for plain HTTP. It reaches only the sandbox's own sites.
struct Proxy {
  const Settings* settings = nullptr;
  /// By origin.
  std::map<std::string, net::Handler> sites;
  std::int64_t carried = 0;
  std::int64_t refused = 0;

  net::Task<net::Response> handle(net::ServerRequest request);
};

}  // namespace berth::sandbox
