#include "net/process.hpp"

#include <boost/asio/connect_pipe.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/readable_pipe.hpp>
#include <boost/asio/writable_pipe.hpp>
#include <boost/process/v2/environment.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/stdio.hpp>

#include "base/text.hpp"
#include "net/loop.hpp"

namespace berth::net {
namespace {

namespace asio = boost::asio;
namespace process = boost::process::v2;

/// Shared with Asio's handlers, which may run after the task is gone.
struct Progress {
  std::string text;
  bool read = false;
  Signal changed;
};

std::vector<std::string> environment_with(StringMap variables) {
  for (const auto& variable : process::environment::current()) {
    variables.emplace(variable.key().string(), variable.value().string());
  }
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(formatted("{}={}", name, value));
  return entries;
}

Result<process::process> launch(const Command& command, asio::readable_pipe& output) {
  if (command.words.empty() || command.words[0].empty()) return fail("the command is empty");
  const std::string& name = command.words[0];
  const auto program =
      name.contains('/') ? process::filesystem::path(name) : process::environment::find_executable(name);
  if (program.empty()) return fail(formatted("{} is not on PATH", name));
  try {
    asio::writable_pipe input(io());
    asio::connect_pipe(output, input);
    const int fd = input.native_handle();
    return process::process(io(), program, std::vector(command.words.begin() + 1, command.words.end()),
                            process::process_stdio{nullptr, fd, command.capture_errors ? fd : STDERR_FILENO},
                            process::process_environment(environment_with(command.environment)));
  } catch (const boost::system::system_error& error) {
    return fail(formatted("cannot run {}: {}", name, error.code().message()));
  }
}

}  // namespace

Task<Result<CommandOutput>> run_command(Command command) {
  asio::readable_pipe output(io());
  auto child = launch(command, output);
  if (!child) co_return fail(child.error());

  const auto progress = std::make_shared<Progress>();
  asio::async_read(output, asio::dynamic_buffer(progress->text, max_command_output),
                   [progress](boost::system::error_code, std::size_t) {
                     progress->read = true;
                     progress->changed.notify();
                   });
  const Time deadline = now() + command.timeout;
  while (!progress->read && now() < deadline) co_await progress->changed.wait(deadline - now());
  if (progress->text.size() >= max_command_output) {
    co_return fail(formatted("{} printed more than {} bytes", command.words[0], max_command_output));
  }
  // A program closes its output as it exits, so this wait is short.
  for (boost::system::error_code error; now() < deadline;) {
    if (!child->running(error)) co_return CommandOutput{child->exit_code(), std::move(progress->text)};
    co_await sleep(2ms);
  }
  co_return fail(formatted("{} did not end within {}", command.words[0], format_duration(command.timeout)));
}

}  // namespace berth::net
