#pragma once

#include <list>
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

  /// First come, first served: under a steady load, no waiter may be passed over for minutes.
  Task<Permit> acquire();

 private:
  struct Waiter;

  int free_;
  std::list<Waiter*> line_;
};

}  // namespace berth::net
