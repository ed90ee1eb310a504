#pragma once

#include <cstdint>
#include <functional>

#include "base/time.hpp"

namespace berth::net {

/// Time other than the machine's. While one exists, it is behind now(), every Timer and every back-off on its thread,
/// and nothing is logged there.
class Clock {
 public:
  Clock();
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  virtual ~Clock();

  /// Null on a thread that runs in the machine's time.
  static Clock* current();

  [[nodiscard]] virtual Time now() const = 0;
  virtual void after(Duration delay, std::move_only_function<void()> call) = 0;
  /// For delays that are drawn at random.
  virtual std::uint64_t draw() = 0;

 private:
  Clock* outer_;
};

}  // namespace berth::net
