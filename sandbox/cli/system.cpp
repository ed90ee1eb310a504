#include "sandbox/cli/system.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"
#include "net/files.hpp"

namespace berth::sandbox {
namespace {

void redirect_files(const std::string& log, int kept) {
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  ::dup2(::open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600), STDOUT_FILENO);
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  std::vector<int> files;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    files.push_back(static_cast<int>(parse_integer(entry.path().filename().string()).value_or(0)));
  }
  for (const int file : files) {
    if (file > STDERR_FILENO && file != kept) ::close(file);
  }
}

[[noreturn]] void become(std::vector<std::string> words, const std::string& log, pid_t parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
  redirect_files(log, -1);
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  // The control plane starts much sooner when it collects garbage less often.
  ::setenv("GOGC", "400", 0);
  ::execvp(arguments[0], arguments.data());
  std::perror(arguments[0]);
  ::_exit(127);
}

}  // namespace

Child::Child(const std::vector<std::string>& words, std::string log) : name_(words.at(0)), log_(std::move(log)) {
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  if (pid_ == 0) become(words, log_, parent);
}

Child::~Child() {
  if (pid_ <= 0) return;
  // Its data is thrown away, so there is nothing to shut down gently.
  ::kill(pid_, SIGKILL);
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
}

Result<> Child::check_alive() {
  if (pid_ > 0 && ::waitpid(pid_, nullptr, WNOHANG) == 0) return {};
  pid_ = 0;
  return fail(formatted("{} ended; see {}", name_, log_));
}

ReservedPort::ReservedPort() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket_, generic, size) == 0 && ::getsockname(socket_, generic, &size) == 0)
    number_ = ntohs(address.sin_port);
  const int yes = 1;
  ::setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

ReservedPort::~ReservedPort() {
  ::close(socket_);
}

bool is_on_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path != nullptr ? path : "", ':'), [&](const std::string& folder) {
    return ::access(formatted("{}/{}", folder, program).c_str(), X_OK) == 0;
  });
}

std::optional<std::string> process_start_time(pid_t pid) {
  constexpr std::size_t start_time_field = 19;
  const auto stat = net::read_file(formatted("/proc/{}/stat", pid));
  if (!stat) return std::nullopt;
  // The fields after the program's name, which may itself hold spaces.
  const std::vector<std::string> fields = split(trim(stat->substr(stat->rfind(')') + 1)), ' ');
  if (fields.size() <= start_time_field || fields[0] == "Z") return std::nullopt;
  return fields[start_time_field];
}

void detach(const std::string& log, int kept) {
  ::setsid();
  redirect_files(log, kept);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

bool take_lock(const std::string& path) {
  const struct flock whole{.l_type = F_WRLCK};
  return ::fcntl(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), F_SETLK, &whole) == 0;
}

std::optional<pid_t> lock_holder(const std::string& path) {
  struct flock whole{.l_type = F_WRLCK};
  const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  const bool held = ::fcntl(file, F_GETLK, &whole) == 0 && whole.l_type != F_UNLCK && whole.l_pid > 0;
  ::close(file);
  return held ? std::optional(whole.l_pid) : std::nullopt;
}

}  // namespace berth::sandbox
