#pragma once

#include <unordered_map>

#include "history/charge.hpp"

namespace berth::history {

/// Adds up the room that a pool's pods hold while they serve no job.
class IdleMeter {
 public:
  /// From now on the pod holds this, which may be nothing.
  void set(const std::string& pod, std::vector<Holding> holdings, Time now) {
    if (const auto earlier = held_.extract(pod)) charge(earlier.mapped().holdings, now - earlier.mapped().since);
    if (!holdings.empty()) held_.emplace(pod, Held{now, std::move(holdings)});
  }

  /// A negative length takes back what turns out to have been a job's time.
  void charge(const std::vector<Holding>& holdings, Duration length) {
    for (const Holding& holding : holdings) add(sums_[holding.node_labels], amounts_of(holding, length));
  }

  /// Since the last reading, by the nodes' labels.
  std::map<std::string, Amounts> read(Time now) {
    for (auto& [pod, held] : held_) charge(held.holdings, now - std::exchange(held.since, now));
    return std::exchange(sums_, {});
  }

 private:
  struct Held {
    Time since;
    std::vector<Holding> holdings;
  };

  std::unordered_map<std::string, Held> held_;
  std::map<std::string, Amounts> sums_;
};

}  // namespace berth::history
