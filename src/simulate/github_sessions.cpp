// The model GitHub's polls and messages.

#include <algorithm>

#include "simulate/github.hpp"

namespace berth::simulate {
namespace {

/// Without a poll for this long, a session ends and its capacity with it.
constexpr Duration session_lapse = 30s;

}  // namespace

model::Statistics GitHub::statistics(std::size_t pool) const {
  const ScaleSet& set = sets_[pool];
  return {.available_jobs = static_cast<int>(set.offered.size()),
          .assigned_jobs = static_cast<int>(set.assigned.size()) + set.running,
          .running_jobs = set.running,
          .registered_runners = static_cast<int>(set.runners.size()),
          .busy_runners = set.running,
          .idle_runners = static_cast<int>(set.idle.size())};
}

void GitHub::open_session(std::size_t pool) {
  sets_[pool].session = ++sessions_;
}

void GitHub::end_session(std::size_t pool) {
  ScaleSet& set = sets_[pool];
  set.session = 0;
  const Answer answer = set.answer;
  abandon_poll(pool);
  if (answer) answer(nullptr);
}

model::Statistics GitHub::resume_session(std::size_t pool) {
  return sets_[pool].last_statistics = statistics(pool);
}

int GitHub::capacity(std::size_t pool) const {
  const ScaleSet& set = sets_[pool];
  const Time now = setting_->now();
  if (!set.answer && now >= set.last_seen + session_lapse) return 0;
  int most = set.last_poll.offer;
  for (const auto& [offer, expires] : set.abandoned) {
    if (expires > now) most = std::max(most, offer);
  }
  return most;
}

void GitHub::poll(std::size_t pool, int offer, Answer answer) {
  ScaleSet& set = sets_[pool];
  const Timings& timings = setting_->timings;
  const bool is_long = timings.long_poll_every > 0 && ++set.polls % timings.long_poll_every == 0;
  set.last_poll = {offer, setting_->now() + (is_long ? timings.long_poll_timeout() : timings.poll_timeout)};
  set.answer = std::move(answer);
  if (hooks.on_poll) hooks.on_poll(pool, offer);
  await_expiry(pool);
  dispatch(pool);
  send_soon(pool);
}

void GitHub::abandon_poll(std::size_t pool) {
  ScaleSet& set = sets_[pool];
  if (!std::exchange(set.answer, nullptr)) return;
  set.last_seen = setting_->now();
  const int last = set.last_poll.offer;
  std::erase_if(set.abandoned, [&](const Poll& poll) { return poll.expires <= set.last_seen || poll.offer <= last; });
  set.abandoned.push_back(set.last_poll);
}

/// One timer serves all of a set's polls, as most end early.
void GitHub::await_expiry(std::size_t pool) {
  if (std::exchange(sets_[pool].is_expiry_armed, true)) return;
  setting_->agenda.at(sets_[pool].last_poll.expires, [this, pool] {
    ScaleSet& set = sets_[pool];
    set.is_expiry_armed = false;
    if (!set.answer) return;
    if (set.last_poll.expires > setting_->now()) {
      await_expiry(pool);
      return;
    }
    set.last_seen = setting_->now();
    std::exchange(set.answer, nullptr)(nullptr);
  });
}

void GitHub::announce(std::size_t pool, model::JobEvent::Kind kind, JobId id, const Name& runner) {
  if (setting_->dice.chance(setting_->mishaps.lost_event)) {
    sets_[pool].owes_statistics = true;
    sets_[pool].last_falsehood = setting_->now();
  } else {
    sets_[pool].unsent.push_back({.kind = kind, .request_id = std::int64_t{id} + 1, .runner_name = runner});
  }
  send_soon(pool);
}

void GitHub::send_soon(std::size_t pool) {
  ScaleSet& set = sets_[pool];
  const bool has_news = set.unacknowledged || !set.unsent.empty() || set.owes_statistics;
  if (!has_news || !set.answer || std::exchange(set.is_sending, true)) return;
  setting_->agenda.after(0s, [this, pool] { send(pool); });
}

void GitHub::send(std::size_t pool) {
  ScaleSet& set = sets_[pool];
  set.is_sending = false;
  if (!set.answer) return;
  if (!set.unacknowledged) {
    set.owes_statistics = !set.owes_statistics && setting_->dice.chance(setting_->mishaps.stale_statistics);
    if (!set.owes_statistics) set.last_statistics = statistics(pool);
    if (set.owes_statistics) set.last_falsehood = setting_->now();
    ++set.messages;
    set.unacknowledged = {.statistics = set.last_statistics, .events = std::exchange(set.unsent, {})};
  }
  set.last_seen = setting_->now();
  if (hooks.on_message) hooks.on_message(pool, *set.unacknowledged);
  std::exchange(set.answer, nullptr)(&*set.unacknowledged);
}

}  // namespace berth::simulate
