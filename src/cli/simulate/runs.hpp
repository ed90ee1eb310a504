#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace berth::cli {

/// It is handed what to tell of the jobs that have ended.
using Run = std::function<void(const std::function<void(std::int64_t)>& on_progress)>;

/// Does each run of `jobs` jobs once, on up to `threads` threads, with a progress bar on standard error. Where that is
/// no terminal, the bar is a line at each quarter, and only for a sweep.
void run_all(const std::vector<Run>& runs, std::int64_t jobs, std::size_t threads, bool is_sweep);

}  // namespace berth::cli
