#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace berth::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// What the registration says that the API server calls.
inline constexpr std::string_view keyed_path = "/mutate/0123456789abcdef0123456789abcdef";

struct Load {
  std::uint16_t port = 0;
  /// POSTed in turn.
  std::vector<std::string> bodies;
  /// Every answer must hold it.
  std::string expected;
  int connections = 1;
  int requests = 0;
  /// Requests a second. Zero: each connection sends as soon as it has its answer.
  double rate = 0;
};

struct Timings {
  Seconds elapsed{};
  /// Sorted. At a set rate each counts from when its request was due, so a stall is charged to all that it delays.
  std::vector<Seconds> latencies;

  [[nodiscard]] Seconds quantile(double fraction) const;
};

/// Sends the load over kept-alive TLS connections to loopback, a thread each. Handshakes are not timed.
Result<Timings> send(const Load& load);

}  // namespace berth::bench
