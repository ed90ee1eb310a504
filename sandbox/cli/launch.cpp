// `up` and `down`: the daemon's life as a process. It holds a lock on a file, which also tells others its ID.

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"
#include "net/log.hpp"
#include "sandbox/cli/daemon.hpp"
#include "sandbox/cli/system.hpp"

namespace berth::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view ready_word = "ready";
constexpr Duration patience = 10s;

volatile std::sig_atomic_t starting_daemon = 0;

std::string lock_file(const std::string& dir) {
  return dir + "/sandbox.lock";
}

/// Logs stay, for reading afterwards.
void remove_state(const std::string& dir) {
  std::error_code ignored;
  for (const char* name :
       {"env.json", "kubeconfig", "ca.crt", "client.crt", "client.key", "github-ca.crt", "sandbox-state"}) {
    fs::remove_all(fs::path(dir) / name, ignored);
  }
}

void tell(int pipe, std::string_view text) {
  std::ignore = ::write(pipe, text.data(), text.size());
  ::close(pipe);
}

[[noreturn]] void become_daemon(const UpOptions& options, pid_t launcher, int pipe) {
  // Until it is ready, it ends with the command that started it.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != launcher) ::_exit(1);
  detach(options.dir + "/sandbox.log", pipe);
  if (!take_lock(lock_file(options.dir))) {
    tell(pipe, "cannot lock " + lock_file(options.dir));
    ::_exit(1);
  }
  remove_state(options.dir);
  std::error_code reported_on_first_write;
  fs::create_directory(options.dir + "/sandbox-state", reported_on_first_write);

  const Result<> outcome = run_daemon(options, [&] {
    ::prctl(PR_SET_PDEATHSIG, 0);
    log::info("ready");
    tell(std::exchange(pipe, -1), ready_word);
  });
  log::info("ended", {{"cause", outcome.error_or("asked to")}});
  remove_state(options.dir);
  tell(pipe, outcome.error_or(""));
  // Not _exit, which would skip the leak check of a sanitized build.
  std::exit(outcome ? 0 : 1);
}

std::string read_to_end(int pipe) {
  std::string text;
  std::array<char, 1024> buffer{};
  for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);) {
    count = ::read(pipe, buffer.data(), buffer.size());
    if (count > 0) text.append(buffer.data(), count);
  }
  return text;
}

bool await_unlock(const std::string& dir) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (lock_holder(lock_file(dir))) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

}  // namespace

Result<> up(UpOptions options) {
  std::error_code error;
  fs::create_directories(options.dir, error);
  if (error) return fail(formatted("cannot create {}: {}", options.dir, error.message()));
  options.dir = fs::canonical(options.dir).string();
  if (lock_holder(lock_file(options.dir))) return fail(formatted("a sandbox is up in {} already", options.dir));

  std::array<int, 2> pipe{};
  const pid_t launcher = ::getpid();
  const pid_t daemon = ::pipe2(pipe.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (daemon < 0) return fail(formatted("cannot start a process: {}", std::strerror(errno)));
  if (daemon == 0) become_daemon(options, launcher, pipe[1]);

  starting_daemon = daemon;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, [](int) { ::kill(starting_daemon, SIGTERM); });
  ::close(pipe[1]);
  const std::string word = read_to_end(pipe[0]);
  if (word == ready_word) return {};
  ::waitpid(daemon, nullptr, 0);
  return fail(formatted("the sandbox did not start: {} (log: {}/sandbox.log)", word.empty() ? "it was killed" : word,
                        options.dir));
}

Result<> down(const std::string& dir) {
  for (const int number : {SIGTERM, SIGKILL}) {
    if (const auto daemon = lock_holder(lock_file(dir))) ::kill(*daemon, number);
    if (!await_unlock(dir)) continue;
    // A daemon that was killed has left its state. Without the lock file, the folder is not a sandbox's.
    if (::access(lock_file(dir).c_str(), F_OK) == 0) remove_state(dir);
    return {};
  }
  return fail(formatted("the sandbox in {} does not end", dir));
}

}  // namespace berth::sandbox
