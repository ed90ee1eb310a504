#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "base/time.hpp"
#include "net/task.hpp"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming): the name is Asio's
}

// One event loop on the main thread owns all state, so nothing here locks.
namespace berth::net {

boost::asio::io_context& io();

/// The wall time at start-up plus the time since, so it never jumps. For deadlines and ages.
Time now();
/// For calendars, and for timestamps that others read.
Time wall_time();
/// For how long a piece of work takes.
std::chrono::nanoseconds stopwatch();

/// Runs the loop until the task ends. An exception in a callback is logged, and only the task's own is passed on.
void run_until_done(Task<> task);

template <class T>
Task<> store_result(Task<T> task, std::optional<T>* result) {
  result->emplace(co_await task);
}

template <class T>
T run_until_done(Task<T> task) {
  std::optional<T> result;
  run_until_done(store_result(std::move(task), &result));
  return std::move(*result);
}

/// Calls a function later, from the loop. Setting it again, or destroying it, withdraws the earlier call.
class Timer {
 public:
  Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

  void after(Duration delay, std::function<void()> call);
  void cancel();
  /// When the call is due, if one is set.
  [[nodiscard]] std::optional<Time> due() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Wakes the tasks that are waiting. They resume from the loop, never inside notify(). A notice with no waiter is
/// dropped, so wait in a loop that tests a condition.
class Signal {
 public:
  class Wait {
   public:
    Wait(Signal* signal, std::optional<Duration> timeout) : signal_(signal), timeout_(timeout) {}
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait();

    bool await_ready() noexcept { return false; }
    void await_suspend(std::coroutine_handle<> waiter);
    /// False after a time-out.
    bool await_resume() noexcept { return notified_; }

   private:
    friend class Signal;
    void resume_after(Duration delay);

    Signal* signal_;
    std::optional<Duration> timeout_;
    std::optional<std::list<Wait*>::iterator> entry_;
    std::coroutine_handle<> waiter_;
    bool notified_ = false;
    Timer timer_;
  };

  Signal() = default;
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;
  ~Signal();

  [[nodiscard]] Wait wait(std::optional<Duration> timeout = std::nullopt) { return {this, timeout}; }
  void notify();
  /// Wakes only the task that has waited longest.
  void notify_one();

 private:
  std::list<Wait*> waits_;
};

[[nodiscard]] inline Signal::Wait sleep(Duration delay) {
  return {nullptr, delay};
}

/// Runs the task, and cancels it when the time is up. True if it finished.
Task<bool> within(Duration limit, Task<> task);

/// Runs the tasks at once. An exception in one cancels the others.
Task<> all(std::vector<Task<>> tasks);

/// For a loop that serves many pools: runs what `start` gives, and after an exception starts it again.
Task<> keep_running(std::function<Task<>()> start);

/// Ends on SIGINT or SIGTERM. They are caught from the moment it starts.
Task<> termination_signal();

}  // namespace berth::net
