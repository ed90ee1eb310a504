#include "plan/sharing/registrations.hpp"

#include <algorithm>

#include "plan/timing.hpp"

namespace berth::plan {
namespace {

constexpr int any_number = 1'000'000'000;
/// A refusal after fewer is taken to be of some other limit.
constexpr int least_limit = 5;

}  // namespace

void Registrations::note_success(Time now) {
  if (now < learnt_until_ &&
      made_.end() - std::ranges::upper_bound(made_, now - learnt_.window + (2 * registration_margin)) >=
          learnt_.runners) {
    // The refusal may have overtaken the replies to earlier calls.
    if (now < paused_until_) ++learnt_.runners;
    if (now >= paused_until_) learnt_until_ = now;
  }
  const Duration memory = std::max(known_.window, RegistrationLimit::usual_window) + registration_margin;
  while (!made_.empty() && made_.front() + memory < now) made_.pop_front();
  made_.push_back(now);
}

void Registrations::note_refusal(Duration retry_after, Time now) {
  paused_until_ = std::max(paused_until_, now + std::max(retry_after, registration_margin));
  const bool was_foreseen = now < learnt_until_ && std::ssize(made_) >= learnt_.runners &&
                            now < made_.end()[-learnt_.runners] + learnt_.window + (2 * registration_margin);
  if (!was_foreseen) {
    // The pause ends as the oldest that GitHub counts leaves its window.
    const Duration longest = now < learnt_until_ ? learnt_.window : RegistrationLimit::usual_window;
    const auto oldest = std::ranges::lower_bound(made_, paused_until_ - longest - (2 * registration_margin));
    if (made_.end() - oldest < least_limit) return;
    learnt_ = {.runners = static_cast<int>(made_.end() - oldest), .window = std::min(longest, paused_until_ - *oldest)};
  }
  learnt_until_ = now + std::min(4 * learnt_.window, longest_learnt_limit);
}

int Registrations::free_under(RegistrationLimit limit, Time time) const {
  if (time < paused_until_) return 0;
  if (limit.runners == 0) return any_number;
  const auto counted = made_.end() - std::ranges::upper_bound(made_, time - limit.window);
  return std::max(0, limit.runners - static_cast<int>(counted));
}

Time Registrations::next_under(RegistrationLimit limit, Time now) const {
  const bool may_be_full = limit.runners > 0 && std::ssize(made_) >= limit.runners;
  return std::max({now, paused_until_, may_be_full ? made_.end()[-limit.runners] + limit.window : now});
}

Time Registrations::next_free(Time now) const {
  return std::max(next_try(now), now < learnt_until_ ? std::min(next_under(learnt_, now), learnt_until_) : now);
}

}  // namespace berth::plan
