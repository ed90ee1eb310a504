#pragma once

// Lets the model operator's calls read in order, as the real one's do.

#include <coroutine>
#include <exception>
#include <memory>
#include <utility>

#include "plan/actions.hpp"
#include "simulate/setting.hpp"

namespace berth::simulate {

/// A coroutine that starts at once and that nobody waits for.
struct Script {
  struct promise_type {
    Script get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

/// A suspended script, which ends unless it is resumed.
class Suspended {
 public:
  explicit Suspended(std::coroutine_handle<> frame) : frame_(frame) {}
  Suspended(Suspended&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  Suspended& operator=(Suspended&&) = delete;
  ~Suspended() {
    if (frame_) frame_.destroy();
  }

  void resume() { std::exchange(frame_, {}).resume(); }

 private:
  std::coroutine_handle<> frame_;
};

/// One request and its reply, with the setting's mishaps. A request that is under way when its caller dies still takes
/// effect, so `effect` may touch only the world and the script's own variables.
template <class Effect>
struct Call {
  Setting* setting;
  std::weak_ptr<void> caller;
  Effect effect;
  /// Until then, a failure is followed by another try.
  Time patient_until;
  /// How long the first try hangs on its way.
  Duration hang{};
  plan::Outcome outcome;

  bool await_ready() {
    if (hang > 0s || setting->mishaps.disturb_calls()) return false;
    outcome = effect();
    return true;
  }

  void await_suspend(std::coroutine_handle<> frame) { send(Suspended(frame), hang); }

  void send(Suspended script, Duration pause) {
    setting->agenda.after(pause + travel_time(), [this, pause, sent = std::move(script)] mutable {
      if (pause > 0s && caller.expired()) return;
      const bool arrives = !setting->dice.chance(setting->mishaps.failed_call);
      if (arrives) outcome = effect();
      const bool fails = !arrives || setting->dice.chance(setting->mishaps.half_failed_call);
      if (fails) outcome = {plan::Outcome::Kind::failed, "the call failed"};
      setting->agenda.after(travel_time(), [this, fails, answered = std::move(sent)] mutable {
        if (caller.expired()) return;
        fails && setting->now() < patient_until ? send(std::move(answered), 50ms) : answered.resume();
      });
    });
  }

  plan::Outcome await_resume() { return std::move(outcome); }
  Duration travel_time() { return setting->dice.up_to(setting->mishaps.call_time); }
};

}  // namespace berth::simulate
