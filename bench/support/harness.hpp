#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include <sys/types.h>

#include "base/json.hpp"
#include "base/time.hpp"
#include "net/task.hpp"

// What every benchmark needs: waiting, child processes, settings and output. A benchmark that cannot go on throws.
namespace berth::bench {

using Words = std::vector<std::string>;

/// The body of a benchmark's main(). Gives the exit code.
int run_benchmark(std::string_view title, const std::function<void()>& body);

template <class T, class E>
T must(std::expected<T, E> result) {
  if (!result) {
    if constexpr (std::is_same_v<E, std::string>) {
      throw std::runtime_error(result.error());
    } else {
      throw std::runtime_error(result.error().message);
    }
  }
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// An environment variable; empty if it is not set.
std::string variable(const char* name);
/// A positive number from the environment.
double number_from(const char* name, double usual);
/// `count` times BENCH_SCALE, and at least 1.
int scaled(int count);

/// Seconds on a monotonic clock, finer than net::now().
double seconds();
/// These run the event loop while they wait.
void pause(Duration delay);
bool wait_until(const std::function<bool()>& condition, Duration limit, Duration interval = 100ms);
void await(std::string_view what, const std::function<bool()>& condition, Duration limit = 5min);
/// Runs `task` for 0 to count - 1, `width` at a time. A task gives its error, or nothing.
void run_all(int count, int width, const std::function<net::Task<std::string>(int)>& task);

/// Runs a program to its end. What it prints is shown only if it fails.
void run_program(Words words);
/// Gives its standard output alone.
std::string output_of(Words words);

Json yaml(std::string_view text);
/// `patch` over `base`, as a JSON merge patch.
Json merged(Json base, const Json& patch);

/// The nearest-rank percentile, from 0 to 100.
double percentile(std::vector<double> values, double rank);
void say(std::string_view line);

struct Usage {
  double cpu_seconds = 0;
  double resident_mib = 0;
  double peak_resident_mib = 0;
  /// Resident memory less program files, which the processes on a machine share.
  double anonymous_mib = 0;
  /// Resident memory with each shared page divided among its users, so that a sum counts it once.
  double proportional_mib = 0;

  Usage& operator+=(const Usage& other);
};

/// A program that ends with this object, and with this process.
class Process {
 public:
  Process(Words words, const std::string& log, const StringMap& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] bool running() const;
  /// Throws if it has ended.
  [[nodiscard]] Usage usage() const;

 private:
  std::string name_;
  pid_t pid_;
};

}  // namespace berth::bench
