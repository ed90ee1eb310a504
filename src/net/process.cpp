#include "net/process.hpp"

#include <array>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"
#include "net/loop.hpp"

namespace berth::net {
namespace {

/// A command runs seldom and briefly, so it is polled.
constexpr Duration poll_interval = 2ms;

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(fd_); }

  [[nodiscard]] int fd() const { return fd_; }

 private:
  int fd_;
};

/// Takes what the pipe has now, until the text is longer than `most`.
void drain(const Descriptor& pipe, std::string& text, std::size_t most) {
  std::array<char, 16384> piece{};
  for (ssize_t length = 0; text.size() <= most && (length = ::read(pipe.fd(), piece.data(), piece.size())) > 0;)
    text.append(piece.data(), length);
}

class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ <= 0) return;
    for (const pid_t target : {-pid_, pid_}) ::kill(target, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  Result<> start(Command command, const Descriptor& input, const Descriptor& output) {
    std::vector<std::string> variables;
    for (const auto& [name, value] : command.environment) variables.push_back(formatted("{}={}", name, value));
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view variable = *entry;
      if (!command.environment.contains(variable.substr(0, variable.find('=')))) variables.emplace_back(variable);
    }
    posix_spawn_file_actions_t files;
    ::posix_spawn_file_actions_init(&files);
    ::posix_spawn_file_actions_adddup2(&files, input.fd(), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&files, output.fd(), STDOUT_FILENO);
    if (command.errors == Errors::captured) ::posix_spawn_file_actions_adddup2(&files, output.fd(), STDERR_FILENO);
    if (command.errors == Errors::dropped)
      ::posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    // One that nobody watches gets a group of its own, so that a script's children end with it.
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    if (command.errors == Errors::dropped) ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int error = ::posix_spawnp(&pid_, command.words.at(0).c_str(), &files, &attributes,
                                     pointers(command.words).data(), pointers(variables).data());
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&files);
    if (error == 0) return {};
    pid_ = 0;
    if (error == ENOENT && !command.words[0].contains('/'))
      return fail(formatted("{} is not on PATH", command.words[0]));
    return fail(formatted("cannot run {}: {}", command.words[0], std::strerror(error)));
  }

  std::optional<int> exit_code() {
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
    pid_ = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

 private:
  static std::vector<char*> pointers(std::vector<std::string>& words) {
    std::vector<char*> all;
    all.reserve(words.size() + 1);
    for (std::string& word : words) all.push_back(word.data());
    all.push_back(nullptr);
    return all;
  }

  pid_t pid_ = 0;
};

}  // namespace

Task<Result<CommandOutput>> run_command(Command command) {
  if (command.words.empty() || command.words[0].empty()) co_return fail("the command is empty");
  const std::string& name = command.words[0];
  // A file in memory, which unlike a pipe takes any input without blocking.
  const Descriptor input(::memfd_create("input", MFD_CLOEXEC));
  std::array ends{-1, -1};
  const bool is_ready =
      ::pwrite(input.fd(), command.input.data(), command.input.size(), 0) == std::ssize(command.input) &&
      ::pipe2(ends.data(), O_CLOEXEC) == 0 && ::fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
  const Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  if (!is_ready) co_return fail(formatted("cannot run {}: {}", name, std::strerror(errno)));
  Child child;
  if (const auto started = child.start(command, input, writing); !started) co_return fail(started.error());
  std::string text;
  for (const Time deadline = now() + command.timeout; now() < deadline; co_await sleep(poll_interval)) {
    const auto exit_code = child.exit_code();
    drain(reading, text, command.most_output);
    if (text.size() > command.most_output)
      co_return fail(formatted("{} printed more than {} bytes", name, command.most_output));
    if (exit_code) co_return CommandOutput{*exit_code, std::move(text)};
  }
  co_return fail(formatted("{} did not end within {}", name, format_duration(command.timeout)));
}

}  // namespace berth::net
