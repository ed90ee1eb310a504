#include "tests/simulation/churn.hpp"

namespace berth::test {

void Churn::note(const simulate::Pod& pod, simulate::Watcher::Change change, Time now) {
  using enum simulate::Watcher::Change;
  if (change == created && !is_placeholder(pod.api.role)) real_pods_.push_back(now);
  if (change == removed && is_placeholder(pod.api.role) && pod.deleted_by == simulate::Actor::berth &&
      now < pod.api.created + short_life)
    short_lived_.push_back(now);
  for (std::deque<Time>* times : {&short_lived_, &real_pods_}) {
    while (!times->empty() && times->front() + period <= now) times->pop_front();
  }
}

int Churn::wasted() const {
  return static_cast<int>(std::ssize(short_lived_) - (for_each_real_pod * std::ssize(real_pods_)));
}

}  // namespace berth::test
