#include "net/process.hpp"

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

/// A file in memory. Unlike a pipe it never blocks either side.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { ::close(fd_); }

  [[nodiscard]] int fd() const { return fd_; }
  [[nodiscard]] std::size_t written() const { return std::max<off_t>(::lseek(fd_, 0, SEEK_CUR), 0); }
  [[nodiscard]] bool fill(std::string_view text) const {
    return ::pwrite(fd_, text.data(), text.size(), 0) == std::ssize(text);
  }
  [[nodiscard]] std::string text() const {
    std::string text(written(), '\0');
    text.resize(std::max<ssize_t>(::pread(fd_, text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  int fd_ = ::memfd_create("command", MFD_CLOEXEC);
};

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

  Result<> start(Command command, const Buffer& input, const Buffer& output) {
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
  const Buffer request;
  const Buffer reply;
  if (!request.fill(command.input))
    co_return fail(formatted("cannot pass input to {}: {}", name, std::strerror(errno)));
  Child child;
  if (const auto started = child.start(command, request, reply); !started) co_return fail(started.error());
  for (const Time deadline = now() + command.timeout; now() < deadline; co_await sleep(poll_interval)) {
    const auto exit_code = child.exit_code();
    if (reply.written() > command.most_output)
      co_return fail(formatted("{} printed more than {} bytes", name, command.most_output));
    if (exit_code) co_return CommandOutput{*exit_code, reply.text()};
  }
  co_return fail(formatted("{} did not end within {}", name, format_duration(command.timeout)));
}

}  // namespace berth::net
