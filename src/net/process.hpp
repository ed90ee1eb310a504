#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/time.hpp"
#include "net/task.hpp"

namespace berth::net {

struct Command {
  /// The program, found on PATH unless it has a slash, then its arguments. No shell reads them.
  std::vector<std::string> words;
  /// Added to this process's environment.
  StringMap environment;
  Duration timeout = 60s;
  /// Otherwise standard error is this process's own.
  bool capture_errors = false;
};

struct CommandOutput {
  int exit_code = 0;
  std::string text;
};

inline constexpr std::size_t max_command_output = std::size_t{16} << 20U;

/// Runs a program without input and collects its standard output. Cancelling the task kills it.
Task<Result<CommandOutput>> run_command(Command command);

}  // namespace berth::net
