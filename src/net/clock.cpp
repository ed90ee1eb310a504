#include "net/clock.hpp"

#include <utility>

namespace berth::net {
namespace {

Clock*& innermost() {
  thread_local Clock* clock = nullptr;
  return clock;
}

}  // namespace

Clock::Clock() : outer_(std::exchange(innermost(), this)) {}

Clock::~Clock() {
  innermost() = outer_;
}

Clock* Clock::current() {
  return innermost();
}

}  // namespace berth::net
