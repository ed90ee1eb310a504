#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

// A command is plain data, so only main.cpp pays for the parser's header, and help and completion have one source.
namespace berth::cli {

enum ExitCode : int { success = 0, failure = 1, bad_usage = 2 };

struct Flag {
  enum class Kind {
    /// Takes one value. Given twice, the last counts.
    single,
    /// Takes a value each time it is given.
    repeated,
    /// As repeated, and a value may be several with commas between. Empty ones are dropped.
    list,
    /// Takes "true" when it stands alone; "--flag=false" takes "false".
    toggle,
    /// Takes each word up to the next flag, and "" when there is none.
    words,
  };

  /// "-n,--namespace". A name without a dash stands for the command's arguments.
  std::string names;
  /// What help calls the value: "FILE".
  std::string value_name;
  std::string help;
  Kind kind = Kind::single;
  bool required = false;
  std::string shown_default;
  /// The only values allowed, if any.
  std::vector<std::string> choices;
  /// An error is printed after the flag's name, and the exit code is bad_usage.
  std::function<Result<>(const std::string& value)> take;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Flag> flags;
  /// Runs after the flags have taken their values. It owns what they write to.
  std::function<ExitCode()> action;

  void add(Flag flag) { flags.push_back(std::move(flag)); }
};

/// Every command, in the order of the help.
std::vector<Command> commands();

/// Prints the message on standard error.
ExitCode complain(ExitCode code, std::string_view message);

}  // namespace berth::cli
