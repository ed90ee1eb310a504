#pragma once

#include "net/client.hpp"

// The commands that talk to a running sandbox.
namespace berth::sandbox {

enum ExitCode { success = 0, failure = 1, bad_usage = 2 };

struct CommandError {
  ExitCode code = failure;
  std::string message;
};

/// Calls the control API of the sandbox in the folder. Without a body it is a GET.
std::expected<Json, CommandError> call_sandbox(const std::string& dir, const std::string& path, const Json& body = {});

/// Shows each pool's progress until no job is left, and then a summary.
std::expected<void, CommandError> watch_progress(const std::string& dir, std::optional<Duration> timeout);

}  // namespace berth::sandbox
