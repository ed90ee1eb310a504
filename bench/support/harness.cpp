#include "bench/support/harness.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"
#include "net/process.hpp"

namespace berth::bench {
namespace {

net::Task<> sleep_for(Duration delay) {
  co_await net::sleep(delay);
}

struct Batch {
  int count = 0;
  const std::function<net::Task<std::string>(int)>* task = nullptr;
  int next = 0;
  std::string error;
};

net::Task<> work_through(Batch* batch) {
  while (batch->next < batch->count && batch->error.empty()) {
    std::string error = co_await (*batch->task)(batch->next++);
    if (!error.empty()) batch->error = std::move(error);
  }
}

}  // namespace

int run_benchmark(std::string_view title, const std::function<void()>& body) {
  say(formatted("\n{}", title));
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::fputs(formatted("The benchmark failed: {}\n", error.what()).c_str(), stderr);
    return 1;
  }
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

double number_from(const char* name, double usual) {
  const std::string text = variable(name);
  if (text.empty()) return usual;
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (*end == '\0' && std::isfinite(number) && number > 0) return number;
  throw std::runtime_error(formatted("{} must be a positive number, not \"{}\"", name, printable(text, 40)));
}

int scaled(int count) {
  return std::max(1, static_cast<int>(std::lround(count * number_from("BENCH_SCALE", 1))));
}

double seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void pause(Duration delay) {
  net::run_until_done(sleep_for(delay));
}

bool wait_until(const std::function<bool()>& condition, Duration limit, Duration interval) {
  for (const Time deadline = net::now() + limit; !condition(); pause(interval)) {
    if (net::now() >= deadline) return false;
  }
  return true;
}

void await(std::string_view what, const std::function<bool()>& condition, Duration limit) {
  if (!wait_until(condition, limit))
    throw std::runtime_error(formatted("waited {} in vain for {}", format_duration(limit), what));
}

void run_all(int count, int width, const std::function<net::Task<std::string>(int)>& task) {
  Batch batch{.count = count, .task = &task};
  net::Scope workers;
  for (int worker = 0; worker < width; ++worker) workers.spawn(work_through(&batch));
  while (!workers.empty()) pause(5ms);
  if (!batch.error.empty()) throw std::runtime_error(batch.error);
}

namespace {

std::string run_to_end(Words words, bool capture_errors) {
  const std::string name = words.at(0);
  const net::CommandOutput output = must(
      net::run_until_done(net::run_command({.words = std::move(words),
                                            .timeout = 3min,
                                            .errors = capture_errors ? net::Errors::captured : net::Errors::shown})));
  if (output.exit_code != 0) throw std::runtime_error(formatted("{} failed: {}", name, output.text));
  return output.text;
}

}  // namespace

void run_program(Words words) {
  run_to_end(std::move(words), true);
}

std::string output_of(Words words) {
  return run_to_end(std::move(words), false);
}

Json yaml(std::string_view text) {
  return must(parse_yaml(text));
}

Json merged(Json base, const Json& patch) {
  if (!base.is_object() || !patch.is_object()) return patch;
  for (const auto& [key, value] : patch.get_object()) base.get_object()[key] = merged(base.get_object()[key], value);
  return base;
}

double percentile(std::vector<double> values, double rank) {
  std::ranges::sort(values);
  const auto place = static_cast<std::size_t>(std::ceil(rank / 100 * static_cast<double>(values.size())));
  return values.at(std::max<std::size_t>(place, 1) - 1);
}

void say(std::string_view line) {
  std::puts(std::string(line).c_str());
  std::fflush(stdout);
}

Usage& Usage::operator+=(const Usage& other) {
  cpu_seconds += other.cpu_seconds;
  resident_mib += other.resident_mib;
  peak_resident_mib += other.peak_resident_mib;
  anonymous_mib += other.anonymous_mib;
  proportional_mib += other.proportional_mib;
  return *this;
}

Process::Process(Words words, const std::string& log, const StringMap& environment) : name_(words.at(0)) {
  Words command{"env"};
  for (const auto& [name, value] : environment) command.push_back(formatted("{}={}", name, value));
  command.append_range(words);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_ = ::fork();
  if (pid_ < 0) throw std::runtime_error("cannot start " + name_);
  if (pid_ > 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDOUT_FILENO);
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  ::execvp(arguments[0], arguments.data());
  ::_exit(127);
}

Process::~Process() {
  // A gentle end lets it close its sessions at GitHub.
  ::kill(pid_, SIGTERM);
  for (const double deadline = seconds() + 5; running() && seconds() < deadline;) ::usleep(2000);
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

bool Process::running() const {
  siginfo_t ended{};
  return ::waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
}

Usage Process::usage() const {
  clockid_t clock = 0;
  timespec used{};
  if (!running() || ::clock_getcpuclockid(pid_, &clock) != 0 || ::clock_gettime(clock, &used) != 0)
    throw std::runtime_error(name_ + " has ended");
  const std::string status = must(net::read_file(formatted("/proc/{}/status", pid_))) +
                             must(net::read_file(formatted("/proc/{}/smaps_rollup", pid_)));
  const auto mib = [&](std::string_view field) {
    return std::stod(status.substr(status.find(field) + field.size())) / 1024;
  };
  return {.cpu_seconds = static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9,
          .resident_mib = mib("VmRSS:"),
          .peak_resident_mib = mib("VmHWM:"),
          .anonymous_mib = mib("RssAnon:"),
          .proportional_mib = mib("\nPss:")};
}

}  // namespace berth::bench
