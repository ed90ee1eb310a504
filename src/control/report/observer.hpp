#pragma once

#include "plan/fleet.hpp"

namespace berth::control {

/// Is shown what the operator knows and decides, and can change none of it. Calls come from the event loop, some for
/// every event, so they must be cheap.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// The fleet while this process runs the pools, and null when it stops.
  virtual void attach(const plan::Fleet* fleet) = 0;
  /// The plan still has its actions.
  virtual void decided(const plan::PoolState& state, const plan::Plan& plan) = 0;
  /// A pool's status, whenever one is worked out. `book` is the pool's key in the fleet.
  virtual void reported(const model::Key& book, JsonView status) = 0;
  virtual void forgot(const model::Key& book) = 0;
};

}  // namespace berth::control
