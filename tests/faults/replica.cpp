#include "tests/faults/replica.hpp"

#include <csignal>
#include <utility>

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"
#include "net/files.hpp"

namespace berth::e2e {

Replica::Replica(std::string stem, std::string_view api_server) : stem_(std::move(stem)), cable_(api_server) {
  skew_clock({});
  EXPECT_TRUE(net::write_file(stem_ + ".kubeconfig", formatted(R"(current-context: it
contexts: [{{name: it, context: {{cluster: it, user: it}}}}]
users: [{{name: it, user: {{tokenFile: token}}}}]
clusters: [{{name: it, cluster: {{server: "{}", certificate-authority: ca.crt}}}}]
)",
                                                               cable_.url())));
}

Replica::~Replica() {
  send(SIGKILL);
  reap(true);
}

void Replica::start(const std::string& lease_duration) {
  std::vector<std::string> words{"env",
                                 formatted("LD_PRELOAD={}", SKEWED_CLOCK),
                                 formatted("SKEWED_CLOCK_FILE={}.skew", stem_),
                                 "berth",
                                 "run",
                                 formatted("--kubeconfig={}.kubeconfig", stem_),
                                 "--components=pools",
                                 "--log-level=debug",
                                 "--log-format=json",
                                 "--metrics-addr=0",
                                 "--health-probe-addr=0",
                                 "--dashboard-addr=0",
                                 "--history-addr=0",
                                 "--job-webhook-addr=0",
                                 "--leader-elect",
                                 "--leader-elect-lease-duration=" + lease_duration};
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  log_start_ = whole_log().size();
  const int output = ::open((stem_ + ".log").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  pid_ = ::fork();
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(output, STDOUT_FILENO);
    ::dup2(output, STDERR_FILENO);
    ::execvp(arguments[0], arguments.data());
    ::_exit(127);
  }
  ::close(output);
}

void Replica::send(int signal) const {
  if (pid_ > 0) ::kill(pid_, signal);
}

std::optional<int> Replica::reap(bool wait) {
  int status = 0;
  if (pid_ <= 0 || ::waitpid(pid_, &status, wait ? 0 : WNOHANG) != pid_) return std::nullopt;
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Replica::skew_clock(std::chrono::seconds skew) const {
  // In place, since the process has the file mapped.
  const int file = ::open((stem_ + ".skew").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  const std::int64_t seconds = skew.count();
  EXPECT_EQ(::write(file, &seconds, sizeof seconds), sizeof seconds);
  ::close(file);
}

std::string Replica::whole_log() const {
  return net::read_file(stem_ + ".log").value_or("");
}

}  // namespace berth::e2e
