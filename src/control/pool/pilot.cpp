#include "control/pool/pilot.hpp"

#include <algorithm>

namespace berth::control {
namespace {

/// A decision costs more the more slots are in motion, which is also when events come fastest. So a pool rests after
/// one, and the next takes their events together. A small pool's rest rounds down to nothing.
constexpr int rest_per_decision = 50;
constexpr Duration longest_rest = 50ms;

}  // namespace

void Pilot::wake() {
  if (soon_.due()) return;
  soon_.after(std::max<Duration>(rested_at_ - net::now(), 0s), [this] {
    try {
      wiring_.pass();
    } catch (...) {
      wiring_.executor.on_exception(net::report_exception());
    }
  });
}

/// A deadline usually moves before it is reached, so the timer is only ever brought forward.
void Pilot::await_deadline() {
  if (!plan_.wake_at || *plan_.wake_at >= deadline_.due().value_or(Time::max())) return;
  deadline_.after(*plan_.wake_at - net::now(),
                  [this] { plan_.wake_at.value_or(Time::max()) <= net::now() ? wake() : await_deadline(); });
}

void Pilot::decide(bool is_view_stale) {
  const Executor::Wiring& parts = wiring_.executor;
  const auto started = net::stopwatch();
  const Time now = net::now();
  const Time wall_time = net::wall_time();
  const plan::Counts last_known = plan_.counts;
  plan_ = parts.fleet->plan(parts.pool, is_view_stale, now, wall_time);
  // Nothing is counted on a stale view, and zeros would say that the runners had gone.
  if (is_view_stale) plan_.counts = last_known;
  const auto took = net::stopwatch() - started;
  rested_at_ = now + std::min(longest_rest, std::chrono::floor<Duration>(took * rest_per_decision));
  if (parts.metrics != nullptr)
    is_view_stale ? parts.metrics->count_skipped_decision() : parts.metrics->count_decision(took, wall_time);

  if (wiring_.on_plan) wiring_.on_plan(plan_);
  if (parts.listener != nullptr) parts.listener->set_offer(plan_.offer);
  await_deadline();
  executor_.start(std::exchange(plan_.actions, {}));
  parts.wake(std::nullopt);
}

}  // namespace berth::control
