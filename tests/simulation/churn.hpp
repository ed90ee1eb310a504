#pragma once

#include <deque>

#include "simulate/objects.hpp"

namespace berth::test {

/// Counts the placeholders that Berth made in vain. A loop of those breaks no other promise, but it loads the
/// API server and the scheduler that the whole cluster shares.
class Churn {
 public:
  static constexpr Duration period = 1min;
  /// A placeholder that Berth deletes sooner has hardly held anything.
  static constexpr Duration short_life = 2s;
  /// Its own, and Pending ones that land in its room before it is bound or after it has ended.
  static constexpr int for_each_real_pod = 4;
  /// A burst that ends at once can waste a hundred or so. A loop wastes that in a second or two.
  static constexpr int most_wasted = 250;

  void note(const simulate::Pod& pod, simulate::Watcher::Change change, Time now);
  /// In the last period, beyond those that real pods account for.
  [[nodiscard]] int wasted() const;

 private:
  std::deque<Time> short_lived_;
  std::deque<Time> real_pods_;
};

}  // namespace berth::test
