#pragma once

#include <array>
#include <functional>
#include <string>

#include "base/time.hpp"

namespace berth::test {

/// Those that can make an allowance. The checks of busy runners, evictions, leaks and churn make none.
enum class Check { offers, acquisitions, room, hand_backs, twins, failures, waits, starvation, budgets };

/// For how much of its pools' time each check made no allowance for a fault.
class Coverage {
 public:
  /// One pool's next span of time, and the part of it that lies in the storm.
  void add(Duration of_storm, Duration span, const std::function<bool(Check)>& is_strict);
  Coverage& operator+=(const Coverage& other);
  [[nodiscard]] double share_of_storms(Check check) const;
  /// A line for each check.
  [[nodiscard]] std::string table() const;

 private:
  static constexpr std::array names{"offers", "acquisitions", "room for taken jobs", "jobs taken back",
                                    "twins",  "failed jobs",  "reasons for waits",   "starvation",
                                    "Budgets"};

  struct Period {
    Duration length{};
    std::array<Duration, names.size()> strict{};

    [[nodiscard]] double share(std::size_t check) const;
  };

  Period storms_;
  Period runs_;
};

}  // namespace berth::test
