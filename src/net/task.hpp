#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace berth::net {

namespace detail {

template <class T>
struct TaskResult {
  std::optional<T> value;
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }
};

template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

}  // namespace detail

/// A coroutine that starts when it is awaited. Destroying it cancels it: its locals are destroyed, and whatever it was
/// waiting for is withdrawn at once. A cancelled request may still have reached its server.
///
/// Failures are values, so an exception is a bug. It passes to the awaiter, and at last to the task's Scope.
///
/// Asio's own awaitable would put Asio's headers in every file and cancels only later, while buffers must stay alive.
///
/// Keep `?:` out of a co_await expression: GCC 15 can evaluate arguments of the arm that is not taken.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::TaskResult<T> {
    std::coroutine_handle<> waiter = std::noop_coroutine();
    std::exception_ptr failure;

    struct ResumeWaiter : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().waiter;
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeWaiter final_suspend() noexcept { return {}; }
    void unhandled_exception() noexcept { failure = std::current_exception(); }
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~Task() {
    if (frame_) frame_.destroy();
  }

  bool await_ready() noexcept { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiter) noexcept {
    frame_.promise().waiter = waiter;
    return frame_;
  }
  T await_resume() {
    if (frame_.promise().failure) std::rethrow_exception(frame_.promise().failure);
    return frame_.promise().take();
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

/// Logs the exception that is being handled, and gives its words.
std::string report_exception();

/// Hears of an exception that has ended a task.
using OnException = std::function<void(const std::string& what)>;

/// Owns running tasks and cancels those left when it goes. Declare it after the members that its tasks use.
/// A task must not cancel or destroy its own scope.
class Scope {
 public:
  Scope() = default;
  /// An exception ends only its own task, and is logged. `on_exception` must not cancel or destroy the scope.
  explicit Scope(OnException on_exception) : on_exception_(std::move(on_exception)) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { cancel(); }

  /// Runs the task up to its first wait, and keeps it until it ends.
  void spawn(Task<> task);
  void cancel();
  [[nodiscard]] bool empty() const { return running_.empty(); }
  [[nodiscard]] std::size_t size() const { return running_.size(); }

 private:
  OnException on_exception_;
  std::list<std::coroutine_handle<>> running_;
};

}  // namespace berth::net
