#pragma once

#include "control/pool/executor.hpp"

namespace berth::control {

/// Decides for one pool when it is woken or a deadline has come, and has each plan carried out.
class Pilot {
 public:
  struct Wiring {
    Executor::Wiring executor;
    /// Brings the book's inputs up to date and, if they can be trusted, calls decide().
    std::function<void()> pass;
    /// Sees each plan before it is carried out. May be empty.
    std::function<void(plan::Plan&)> on_plan;
  };

  explicit Pilot(Wiring wiring) : wiring_(std::move(wiring)), executor_(wiring_.executor) {}

  /// Schedules a pass. Any number of calls before it runs make one pass.
  void wake();
  void decide(bool is_view_stale);

  /// The latest, without its actions.
  [[nodiscard]] const plan::Plan& plan() const { return plan_; }
  /// No write is under way.
  [[nodiscard]] bool idle() const { return executor_.idle(); }

 private:
  void await_deadline();

  Wiring wiring_;
  plan::Plan plan_;
  Executor executor_;
  Time rested_at_;
  net::Timer soon_;
  net::Timer deadline_;
};

}  // namespace berth::control
