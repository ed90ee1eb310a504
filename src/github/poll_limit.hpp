#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace berth::github {

/// How long a poll may stay unanswered before its connection counts as dead. GitHub goes on assigning jobs meanwhile,
/// so the limit follows what this server takes to end an empty poll.
class PollLimit {
 public:
  /// GitHub ends a poll after about 50 s, and has been seen to take 88. Its own client waits for five minutes.
  static constexpr Duration first = 2min;
  static constexpr Duration longest = 5min;
  static constexpr Duration margin = 15s;

  /// One expiry says little, as GitHub ends some polls early.
  [[nodiscard]] Duration get() const { return expiries_ < 2 ? unknown_ : std::min(longest, (2 * slowest_) + margin); }

  void note_expiry(Duration took) {
    slowest_ = std::max(slowest_, took);
    expiries_ = std::min(expiries_ + 1, 2);
  }

  /// The server may have become slower instead.
  void note_failure(Duration took) {
    if (took < get() - 1s) return;
    unknown_ = std::clamp(2 * get(), first, longest);
    expiries_ = 0;
  }

 private:
  Duration unknown_ = first;
  Duration slowest_{};
  int expiries_ = 0;
};

}  // namespace berth::github
