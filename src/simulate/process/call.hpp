#pragma once

#include <coroutine>
#include <memory>
#include <optional>
#include <type_traits>

#include "simulate/setting.hpp"

namespace berth::simulate {

/// One request and its reply, with the setting's mishaps. Awaiting it gives what `effect` returns, or nothing if the
/// call failed. A request that is under way when its caller dies still takes effect, so `effect` may borrow only the
/// world.
template <class Effect>
class Call {
 public:
  using Reply = std::optional<std::invoke_result_t<Effect&>>;

  /// It hangs for `delay` on its way.
  Call(Setting* setting, Effect effect, Duration delay = {})
      : setting_(setting), effect_(std::move(effect)), delay_(delay) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() = default;

  bool await_ready() {
    if (delay_ > 0s || setting_->mishaps.disturb_calls()) return false;
    reply_ = effect_();
    return true;
  }

  void await_suspend(std::coroutine_handle<> waiter) {
    life_ = std::make_shared<char>();
    auto arrive = [this, waiter, life = std::weak_ptr(life_), setting = setting_, effect = std::move(effect_),
                   has_hung = delay_ > 0s] mutable {
      if (has_hung && life.expired()) return;
      Reply reply;
      if (!setting->dice.chance(setting->mishaps.failed_call)) reply = effect();
      if (setting->dice.chance(setting->mishaps.half_failed_call)) reply.reset();
      if (life.expired()) return;
      reply_ = std::move(reply);
      setting->agenda.after(setting->travel_time(), [waiter, life] {
        if (!life.expired()) waiter.resume();
      });
    };
    setting_->agenda.after(delay_ + setting_->travel_time(), std::move(arrive));
  }

  Reply await_resume() { return std::move(reply_); }

 private:
  Setting* setting_;
  Effect effect_;
  Duration delay_;
  Reply reply_;
  std::shared_ptr<void> life_;
};

}  // namespace berth::simulate
