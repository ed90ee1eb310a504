#pragma once

#include <deque>

#include "history/record.hpp"

namespace berth::history {

/// What has held a pool back, over time. GitHub tells of a job only once there is room, so its wait is read from here.
class WaitLog {
 public:
  static constexpr std::size_t capacity = 500;
  static constexpr std::size_t most_reasons = 4;

  void note(std::string_view reason, std::string_view message, Time now);
  /// The longest first. Time before the log began is left out.
  [[nodiscard]] std::vector<Wait> between(Time from, Time taken_at, Time to) const;

 private:
  struct Spell {
    Time since;
    std::string reason;
    std::string message;
  };

  std::deque<Spell> spells_;
};

}  // namespace berth::history
