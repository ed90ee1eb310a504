#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "tests/faults/cable.hpp"

namespace berth::e2e {

/// One `berth run --leader-elect`, with a clock and a cable to the API server of its own.
class Replica {
 public:
  /// `stem` starts the names of its files. It signs in with the token in the file "token" beside them.
  Replica(std::string stem, std::string_view api_server);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  ~Replica();

  void start(const std::string& lease_duration);
  void send(int signal) const;
  /// Once it has ended, and only once: its exit code, or 128 plus the signal.
  std::optional<int> reap(bool wait);
  /// It takes effect at once, and holds for later starts.
  void skew_clock(std::chrono::seconds skew) const;

  [[nodiscard]] bool runs() const { return pid_ != 0; }
  [[nodiscard]] bool leads() const { return runs() && log().contains(R"("msg":"leading")"); }
  /// Of the latest start.
  [[nodiscard]] std::string log() const { return whole_log().substr(log_start_); }
  [[nodiscard]] std::string whole_log() const;
  Cable& cable() { return cable_; }

 private:
  std::string stem_;
  Cable cable_;
  pid_t pid_ = 0;
  std::size_t log_start_ = 0;
};

}  // namespace berth::e2e
