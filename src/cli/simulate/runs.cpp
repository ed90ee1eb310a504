#include "cli/simulate/runs.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include <unistd.h>

#include "base/text.hpp"
#include "base/time.hpp"

namespace berth::cli {
namespace {

class ProgressBar {
 public:
  ProgressBar(std::size_t runs, std::int64_t jobs, bool is_sweep)
      : ended_(runs), jobs_(std::max<std::int64_t>(jobs, 1)), is_sweep_(is_sweep) {
    if (is_sweep && !is_terminal_) std::fputs(formatted("Starting {} runs\n", runs).c_str(), stderr);
  }

  void update(std::size_t run, std::int64_t ended, bool is_done) {
    const std::scoped_lock lock(mutex_);
    ended = is_done ? jobs_ : std::min(ended, jobs_ - 1);
    sum_ += ended - std::exchange(ended_[run], ended);
    done_ += is_done ? 1 : 0;
    const std::int64_t percent = 100 * sum_ / (jobs_ * std::ssize(ended_));
    const auto now = std::chrono::steady_clock::now();
    const bool is_due = is_terminal_ ? now - drawn_at_ >= 100ms : is_sweep_ && percent / 25 > drawn_percent_ / 25;
    if (!is_due) return;
    drawn_at_ = now;
    drawn_percent_ = percent;
    std::string line =
        formatted("[{:-<30}] {:3}%  {}/{} runs", std::string(percent * 30 / 100, '#'), percent, done_, ended_.size());
    if (percent > 0 && percent < 100) {
      const auto left = std::chrono::ceil<std::chrono::seconds>((now - start_) * (100 - percent) / percent);
      line += formatted(", {} left", format_duration(left));
    }
    std::fputs((is_terminal_ ? "\r" + line + "\033[K" : line + "\n").c_str(), stderr);
  }

  void clear() const {
    if (is_terminal_) std::fputs("\r\033[K", stderr);
  }

 private:
  std::mutex mutex_;
  /// By run.
  std::vector<std::int64_t> ended_;
  std::int64_t jobs_;
  bool is_sweep_;
  bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
  std::int64_t sum_ = 0;
  std::size_t done_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point drawn_at_ = start_;
  std::int64_t drawn_percent_ = 0;
};

}  // namespace

void run_all(const std::vector<Run>& runs, std::int64_t jobs, std::size_t threads, bool is_sweep) {
  ProgressBar bar(runs.size(), jobs, is_sweep);
  std::atomic<std::size_t> next = 0;
  // Neighbours take about as long as each other. A prime stride mixes them, which steadies the estimate.
  const std::size_t stride = runs.size() % 7919 == 0 ? 1 : 7919;
  const auto work = [&] {
    for (std::size_t turn = next++; turn < runs.size(); turn = next++) {
      const std::size_t run = turn * stride % runs.size();
      runs[run]([&](std::int64_t ended) { bar.update(run, ended, false); });
      bar.update(run, jobs, true);
    }
  };
  std::vector<std::thread> helpers;
  for (std::size_t count = 1; count < std::min(threads, runs.size()); ++count) helpers.emplace_back(work);
  work();
  for (std::thread& helper : helpers) helper.join();
  bar.clear();
}

}  // namespace berth::cli
