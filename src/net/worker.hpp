#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "net/task.hpp"

namespace berth::net {

/// A thread for calls that block, so that the loop never waits for them.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Drops the work that has not begun. A call that hangs is left behind.
  ~Worker();

  /// `work` must own all that it touches. Cancelling the task withdraws it, unless it has begun.
  Task<> run(std::function<void()> work);

 private:
  struct Shared;
  static void serve(const std::shared_ptr<Shared>& shared);

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace berth::net
