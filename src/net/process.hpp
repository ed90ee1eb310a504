#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/time.hpp"
#include "net/task.hpp"

namespace berth::net {

/// What becomes of a program's standard error.
enum class Errors { shown, captured, dropped };

struct Command {
  /// The program, found on PATH unless it has a slash, then its arguments. No shell reads them.
  std::vector<std::string> words;
  /// Added to this process's environment.
  StringMap environment;
  Duration timeout = 60s;
  Errors errors = Errors::shown;
  std::string input;
  std::size_t most_output = std::size_t{16} << 20U;
};

struct CommandOutput {
  int exit_code = 0;
  std::string text;
};

/// Runs a program and collects its standard output. Cancelling the task kills it.
Task<Result<CommandOutput>> run_command(Command command);

}  // namespace berth::net
