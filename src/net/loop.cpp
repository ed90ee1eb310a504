#include "net/loop.hpp"

#include <algorithm>
#include <csignal>

#include <boost/asio/config.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "net/clock.hpp"
#include "net/retry.hpp"

namespace berth::net {
namespace {

namespace asio = boost::asio;

/// Tasks that somebody waits for.
struct Team {
  std::exception_ptr failure;
  Signal ended;
  Scope scope;

  void start(Task<> task) { scope.spawn(run(std::move(task))); }

  Task<> run(Task<> task) {
    try {
      co_await task;
    } catch (...) {
      failure = std::current_exception();
    }
    ended.notify();
  }

  [[nodiscard]] bool is_done() const {
    if (failure) std::rethrow_exception(failure);
    return scope.empty();
  }
};

}  // namespace

asio::io_context& io() {
  // A name that hangs in getaddrinfo keeps its thread.
  static asio::io_context context(asio::config_from_string("scheduler.concurrency_hint=1\nresolver.threads=4"));
  return context;
}

Time now() {
  if (const Clock* clock = Clock::current()) return clock->now();
  static const Time wall_start = wall_time();
  static const auto steady_start = std::chrono::steady_clock::now();
  return wall_start + std::chrono::floor<Duration>(std::chrono::steady_clock::now() - steady_start);
}

Time wall_time() {
  if (const Clock* clock = Clock::current()) return clock->now();
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

std::chrono::nanoseconds stopwatch() {
  if (const Clock* clock = Clock::current()) return clock->now().time_since_epoch();
  return std::chrono::steady_clock::now().time_since_epoch();
}

void run_until_done(Task<> task) {
  std::signal(SIGPIPE, SIG_IGN);
  const auto keep_running = asio::make_work_guard(io());
  io().restart();
  Team team;
  team.start(std::move(task));
  while (!team.is_done()) {
    try {
      io().run_one();
    } catch (...) {
      report_exception();
    }
  }
}

struct Timer::State {
  std::optional<asio::steady_timer> timer;
  std::function<void()> call;
  Time due;
  /// Tells a completion that was already queued from the current one.
  std::uint64_t setting = 0;
};

Timer::Timer() = default;
Timer::~Timer() {
  cancel();
}

void Timer::after(Duration delay, std::function<void()> call) {
  cancel();
  if (!state_) state_ = std::make_shared<State>();
  delay = std::min<Duration>(delay, std::chrono::years(100));  // Asio counts nanoseconds, which overflow
  state_->call = std::move(call);
  state_->due = now() + delay;
  auto fire = [state = state_, setting = state_->setting] {
    if (state->setting == setting) std::exchange(state->call, nullptr)();
  };
  if (Clock* clock = Clock::current()) {
    clock->after(delay, std::move(fire));
  } else if (delay <= 0s) {
    asio::post(io(), std::move(fire));
  } else {
    asio::steady_timer& timer = state_->timer ? *state_->timer : state_->timer.emplace(io());
    timer.expires_after(delay);
    timer.async_wait([fire = std::move(fire)](boost::system::error_code) { fire(); });
  }
}

void Timer::cancel() {
  if (!state_) return;
  ++state_->setting;
  state_->call = nullptr;
  if (state_->timer) state_->timer->cancel();
}

std::optional<Time> Timer::due() const {
  return state_ && state_->call ? std::optional(state_->due) : std::nullopt;
}

Signal::Wait::~Wait() {
  if (entry_) signal_->waits_.erase(*entry_);
}

void Signal::Wait::await_suspend(std::coroutine_handle<> waiter) {
  waiter_ = waiter;
  if (signal_ != nullptr) entry_ = signal_->waits_.insert(signal_->waits_.end(), this);
  if (timeout_) resume_after(*timeout_);
}

void Signal::Wait::resume_after(Duration delay) {
  timer_.after(delay, [this] {
    if (entry_) signal_->waits_.erase(*std::exchange(entry_, std::nullopt));
    waiter_.resume();
  });
}

Signal::~Signal() {
  for (Wait* wait : waits_) wait->entry_.reset();
}

void Signal::notify() {
  while (!waits_.empty()) notify_one();
}

void Signal::notify_one() {
  if (waits_.empty()) return;
  Wait* wait = waits_.front();
  waits_.pop_front();
  wait->entry_.reset();
  wait->notified_ = true;
  wait->resume_after(0s);
}

Task<bool> within(Duration limit, Task<> task) {
  Team team;
  team.start(std::move(task));
  if (!team.is_done()) co_await team.ended.wait(limit);
  co_return team.is_done();
}

Task<> all(std::vector<Task<>> tasks) {
  Team team;
  for (Task<>& task : tasks) team.start(std::move(task));
  while (!team.is_done()) co_await team.ended.wait();
}

Task<> keep_running(std::function<Task<>()> start) {
  for (Backoff backoff(200ms, 30s);; co_await sleep(backoff.next())) {
    try {
      co_return co_await start();
    } catch (...) {
      report_exception();
    }
  }
}

Task<> termination_signal() {
  const auto arrived = std::make_shared<Signal>();
  asio::signal_set signals(io(), SIGINT, SIGTERM);
  signals.async_wait([arrived](boost::system::error_code, int) { arrived->notify(); });
  co_await arrived->wait();
}

}  // namespace berth::net
