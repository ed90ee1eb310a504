#include "net/task.hpp"

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::net {
namespace {

using Frames = std::list<std::coroutine_handle<>>;

/// The outermost coroutine of a spawned task. It frees itself, and leaves its scope's list however it ends.
struct Root {
  struct promise_type {
    Frames* frames = nullptr;
    Frames::iterator entry;

    ~promise_type() { frames->erase(entry); }
    Root get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() noexcept { std::terminate(); }
  };

  std::coroutine_handle<promise_type> frame;
};

Root run(Task<> task, const OnException* on_exception) {
  try {
    co_await task;
  } catch (...) {
    const std::string what = report_exception();
    if (*on_exception) (*on_exception)(what);
  }
}

}  // namespace

std::string report_exception() {
  std::string what;
  try {
    throw;
  } catch (const std::exception& error) {
    what = printable(error.what());
  } catch (...) {
    what = "an unknown exception";
  }
  log::error("internal error", {{"error", what}});
  return what;
}

void Scope::spawn(Task<> task) {
  const auto frame = run(std::move(task), &on_exception_).frame;
  frame.promise().frames = &running_;
  frame.promise().entry = running_.insert(running_.end(), frame);
  frame.resume();
}

void Scope::cancel() {
  while (!running_.empty()) running_.back().destroy();
}

}  // namespace berth::net
