#pragma once

#include <memory>

#include "net/loop.hpp"

namespace berth::net {

/// Lets a number of tasks through at a time. With one permit it is a mutex.
class Semaphore {
  struct Return {
    void operator()(Semaphore* semaphore) const;
  };

 public:
  /// Given back when it is destroyed.
  using Permit = std::unique_ptr<Semaphore, Return>;

  explicit Semaphore(int permits) : free_(permits) {}

  Task<Permit> acquire();

 private:
  int free_;
  Signal returned_;
};

}  // namespace berth::net
