#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "base/result.hpp"

// Processes, ports and locks, as Linux has them.
namespace berth::sandbox {

/// A program that ends with this object, and with this process however that ends.
class Child {
 public:
  /// Its output goes to the log file.
  Child(const std::vector<std::string>& words, std::string log);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Says how it ended, if it has.
  Result<> check_alive();

 private:
  std::string name_;
  std::string log_;
  pid_t pid_;
};

/// A free loopback port, bound but not listening. Nobody else is given it, while a server that is told it can listen.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  [[nodiscard]] int number() const { return number_; }

 private:
  int socket_;
  int number_ = 0;
};

bool is_on_path(const std::string& program);

/// Tells a living process from a later one with its ID. Nothing if it has ended.
std::optional<std::string> process_start_time(pid_t pid);

/// Leaves the terminal and the caller's files behind, but for `kept`. Output goes to the log file.
void detach(const std::string& log, int kept);

/// Holds the lock until this process ends.
bool take_lock(const std::string& path);
std::optional<pid_t> lock_holder(const std::string& path);

}  // namespace berth::sandbox
