#pragma once

#include <functional>

#include <sys/types.h>

#include "sandbox/github/settings.hpp"

namespace berth::sandbox {

struct UpOptions {
  std::string dir;
  /// The sandbox ends with this process. 0: none.
  pid_t owner = 0;
  bool github_tls = false;
  /// Spares the control plane the work that grows with the number of nodes.
  bool fleet = false;
  Settings settings;
};

/// Runs the sandbox in this process until it is told to end, and then ends all that it started.
Result<> run_daemon(const UpOptions& options, std::function<void()> on_ready);

/// Starts a daemon and waits until it is ready.
Result<> up(UpOptions options);
Result<> down(const std::string& dir);

}  // namespace berth::sandbox
