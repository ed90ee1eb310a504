#include "plan/jobs/polls.hpp"

#include <algorithm>
#include <utility>

namespace berth::plan {

void Polls::open(Offer offer, Time now) {
  std::erase_if(polls_, [&](const Poll& poll) { return lapses_at(poll) <= now; });
  for (Poll& poll : polls_) poll.replaced = poll.replaced.value_or(now);
  allow(offer.total);
  polls_.push_back({.total = offer.total, .backed = offer.backed, .opened = now});
  if (offer.total > last_total_) raised_at_ = now;
  last_total_ = offer.total;
}

void Polls::end(End how, Time now) {
  if (polls_.empty() || polls_.back().ended) return;
  Poll& poll = polls_.back();
  poll.ended = now;
  poll.abandoned = how == End::abandoned || how == End::failed;
  if (!poll.abandoned) longest_ = std::max(longest_, now - poll.opened);
  if (how == End::expired) ++expiries_;
  if (how == End::failed || how == End::old_message) keep_unheard(now);
  if (!poll.abandoned) return;
  // It outlasts all earlier polls, so those with no higher offer add nothing.
  const auto adds_nothing = [&](const Poll& other) {
    return !other.inherited && other.backed <= poll.backed && other.total <= poll.total;
  };
  const auto last = polls_.end() - 1;
  polls_.erase(std::remove_if(polls_.begin(), last, adds_nothing), last);
}

void Polls::keep_unheard(Time now) {
  for (Poll& earlier : polls_) {
    if (!earlier.replaced || lapses_at(earlier) <= polls_.back().opened) continue;
    // Only once, or polls that keep failing would hold its room for ever.
    if (!std::exchange(earlier.is_unheard, true)) earlier.ended = now;
    earlier.replaced.reset();
  }
}

void Polls::inherit(int backed, Time now) {
  polls_.insert(polls_.begin(), {.backed = backed, .opened = now, .ended = now, .abandoned = true, .inherited = true});
}

Duration Polls::lifetime() const {
  // One expiry says little, as GitHub ends some polls early.
  const Duration usual = expiries_ >= 2 ? std::min(longest_, usual_lifetime) : usual_lifetime;
  return std::max(usual * assumed_lifetime.count() / usual_lifetime.count(), longest_ + (longest_ / 10));
}

bool Polls::may_swallow(Time now) const {
  return std::ranges::any_of(polls_, [&](const Poll& poll) { return poll.abandoned && lapses_at(poll) > now; });
}

int Polls::take_highest_total(Time now) {
  const int highest = std::exchange(highest_total_, 0);
  for (const Poll& poll : polls_) {
    if (lapses_at(poll) > now) allow(poll.total);
  }
  return highest;
}

Time Polls::lapses_at(const Poll& poll) const {
  if (!poll.ended) return Time::max();
  // GitHub may act on the last offer between polls, too.
  const Time last_word = std::min(poll.replaced.value_or(Time::max()), *poll.ended + assumed_lifetime);
  return std::max(last_word, poll.abandoned ? poll.opened + lifetime() : *poll.ended) + echo;
}

int Polls::exposure(Time now) const {
  int most = 0;
  for (const Poll& poll : polls_) {
    if (lapses_at(poll) > now) most = std::max(most, poll.backed);
  }
  return most;
}

int Polls::live_total(Time now) const {
  int most = 0;
  for (const Poll& poll : polls_) {
    if (lapses_at(poll) > now) most = std::max({most, poll.total, poll.backed});
  }
  return most;
}

bool Polls::has_unknown_offers(Time now) const {
  return !polls_.empty() && polls_.front().inherited && lapses_at(polls_.front()) > now;
}

std::optional<Time> Polls::next_lapse(Time now) const {
  if (has_unknown_offers(now)) return std::min(now + echo, lapses_at(polls_.front()));
  const int most = exposure(now);
  Time last = now;
  for (const Poll& poll : polls_) {
    if (poll.backed == most) last = std::max(last, lapses_at(poll));
  }
  return most > 0 && last != Time::max() ? std::optional(last) : std::nullopt;
}

std::optional<Time> Polls::expected_lapse(Time now) const {
  const Duration usual = expiries_ >= 2 ? std::min(longest_, usual_lifetime) : usual_lifetime;
  std::optional<Time> last;
  for (const Poll& poll : polls_) {
    if (poll.backed == 0 || lapses_at(poll) <= now) continue;
    const Time usual_end = poll.opened + usual + echo;
    const Time latest_end = poll.is_unheard ? Time::max() : poll.opened + lifetime() + echo;
    last = std::max(last.value_or(now),
                    poll.ended ? std::min(lapses_at(poll), latest_end) : (now < usual_end ? usual_end : latest_end));
  }
  return last;
}

}  // namespace berth::plan
