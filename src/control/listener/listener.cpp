#include "control/listener/listener.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

using github::Answer;
using Kind = github::Error::Kind;
using End = plan::Polls::End;

/// A poll that GitHub has held this long was accepted.
constexpr Duration acceptance_time = 1s;
/// For the last poll to reach GitHub, over a new connection if need be.
constexpr Duration withdrawal_time = 1s;
/// After that a poll opens with the offer that the status already has.
constexpr Duration announcement_time = 2s;
/// Meanwhile polls bring news as usual.
constexpr Duration announcement_pause = 10s;

Problem describe(const github::Error& error) {
  switch (error.kind) {
    case Kind::unauthorized:
      return {"CredentialsRejected", error.message};
    case Kind::rate_limited:
      return {"RateLimited", error.message};
    case Kind::session_conflict:
      return {"SessionConflict",
              "another listener has a session on this scale set; waiting for it to end. " + error.message};
    case Kind::unavailable:
      return {"GitHubUnavailable", error.message};
    default:
      return {"GitHubError", error.message};
  }
}

bool is_gone(const github::Error& error) {
  return error.kind == Kind::session_lost || error.kind == Kind::not_found || error.kind == Kind::scale_set_not_found;
}

}  // namespace

void Listener::aim(std::shared_ptr<github::Api> service, ScaleSetWish wish) {
  if (service_ == service && wish_ == wish) return;
  service_ = std::move(service);
  wish_ = std::move(wish);
  ++aims_;
  stirred_.notify();
  aimed_.notify();
  if (!running_.empty()) return;
  running_.spawn(run());
  running_.spawn(make_up_for_lost_messages());
}

void Listener::set_offer(plan::Offer offer) {
  if (std::exchange(offer_, offer).replaces(advertised_) != offer.replaces(advertised_)) stirred_.notify();
}

void Listener::set_problem(std::optional<Problem> problem) {
  if (problem && (!problem_ || problem_->reason != problem->reason))
    wiring_.keeping.events->warning(problem->reason, problem->message);
  if (!problem && !problem_) return;
  problem_ = std::move(problem);
  wiring_.on_change();
}

void Listener::lose_session() {
  session_.reset();
  advertised_ = announced_ = 0;
  wiring_.book->lose_session();
  wiring_.on_change();
}

net::Task<> Listener::run() {
  co_await net::sleep(0s);
  net::Backoff backoff(250ms, 15s);
  while (true) {
    const Answer<> step = co_await advance();
    if (step) {
      backoff.reset();
      continue;
    }
    set_problem(describe(step.error()));
    if (checked_aim_ == aims_) co_await aimed_.wait(std::max(backoff.next(), step.error().retry_after));
  }
}

net::Task<Answer<>> Listener::advance() {
  if (!verified_ || checked_aim_ != aims_) {
    checked_aim_ = aims_;
    const std::int64_t known_id = record().id;
    const Answer<> ensured = co_await ensure_scale_set(service_, wish_, wiring_.keeping);
    verified_ = ensured.has_value();
    if (record().id != known_id) lose_session();
    if (!ensured) {
      // The queue token may still work, and GitHub should hear that nothing is on offer.
      set_problem(describe(ensured.error()));
      if (session_) co_await listen();
      co_return ensured;
    }
  }
  if (!session_) {
    const Answer<> opened = co_await open_session();
    if (!opened && is_gone(opened.error())) verified_ = false;
    if (!opened) co_return opened;
  }
  co_return co_await listen();
}

net::Task<Answer<>> Listener::open_session() {
  Answer<github::Session> session = std::unexpected(github::Error{.kind = Kind::session_lost});
  if (!record().session.empty()) session = co_await service_->refresh_session(record().id, {.id = record().session});
  // Whatever the words in which GitHub declines that, a new session may be had. The old one stays on record until then.
  if (!session && session.error().kind != Kind::rate_limited) {
    auto fresh = co_await service_->open_session(record().id, wiring_.owner);
    const bool clashes_with_own =
        !fresh && fresh.error().kind == Kind::session_conflict && session.error().kind == Kind::unavailable;
    if (!clashes_with_own) session = std::move(fresh);
  }
  if (!session) co_return std::unexpected(session.error());

  // A session that is not on record would lock the next process out until it lapses.
  if (std::exchange(record().session, session->id) != session->id) co_await wiring_.keeping.save();
  session_ = std::move(*session);
  last_message_ = 0;
  set_problem(std::nullopt);
  heard_at_ = net::now();
  statistics_unchecked_ = !session_->statistics;
  wiring_.on_news({.statistics = session_->statistics});
  if (statistics_unchecked_) co_await check_statistics();
  if (const auto& counts = wiring_.book->state().statistics; counts && counts->available_jobs > 0)
    co_await recall_available_jobs();
  co_return Answer<>();
}

net::Task<Answer<>> Listener::refresh_session() {
  const github::Session old = *session_;
  auto session = co_await service_->refresh_session(record().id, old);
  if (!session) co_return std::unexpected(session.error());
  // A poll and an acquisition run side by side, and the other may have lost the session meanwhile.
  if (!session_ || session_->id != old.id)
    co_return std::unexpected(github::Error{.kind = Kind::session_lost, .message = "the session was lost"});
  session_ = std::move(*session);
  co_return Answer<>();
}

net::Task<> Listener::receive(std::optional<Polled>* result) {
  const Time started = net::now();
  const Polled polled = co_await service_->poll(record().id, *session_, last_message_, advertised_, poll_limit_.get());
  if (!polled) poll_limit_.note_failure(net::now() - started);
  if (polled && !*polled) poll_limit_.note_expiry(net::now() - started);
  *result = polled;
  stirred_.notify();
}

int Listener::highest_offer() const {
  return std::max(wiring_.book->state().polls.live_total(net::now()), announced_);
}

void Listener::note_lapsed_offers() {
  on_record_ = std::min(on_record_, highest_offer());
}

/// A new process knows the old one's polls only from the status, and would give their part of a shared limit to others.
net::Task<plan::Offer> Listener::announce_offer() {
  note_lapsed_offers();
  if (!wiring_.book->state().grant.cap) co_return offer();
  if (offer().total > on_record_ && net::now() >= next_announcement_) {
    announced_ = offer().total;
    const bool is_stored = co_await net::within(announcement_time, wiring_.keeping.save());
    if (is_stored) on_record_ = announced_;
    if (!is_stored) next_announcement_ = net::now() + announcement_pause;
    announced_ = 0;
  }
  co_return plan::Offer{.total = std::min(offer().total, on_record_), .backed = std::min(offer().backed, on_record_)};
}

End Listener::end_of(const std::optional<Polled>& result) const {
  if (!result) return End::abandoned;
  if (!*result) return End::failed;
  if (!**result) return End::expired;
  return has_call_failed_ || (**result)->id == last_message_ ? End::old_message : End::message;
}

net::Task<std::optional<Listener::Polled>> Listener::poll() {
  plan::Polls& polls = wiring_.book->polls();
  const plan::Offer made = co_await announce_offer();
  const Time opened = net::now();
  const int exposure = polls.exposure(opened);
  polls.open(made, opened);
  if (std::exchange(advertised_, made.total) != made.total || exposure != made.backed) wiring_.on_change();

  const bool recalls = wiring_.restart_polls && wiring_.book->lacks_available_jobs();

  std::optional<Polled> result;
  net::Scope request(wiring_.on_exception);
  request.spawn(receive(&result));
  while (!result) {
    std::optional<Duration> wait;
    const Time may_restart_at = restarted_at_ + plan::Polls::restart_spacing;
    if (recalls) wait = std::max(may_restart_at, next_recall_) - net::now();
    if (checked_aim_ != aims_ || (wiring_.restart_polls && offer().replaces(advertised_)))
      wait = std::max(may_restart_at, offer().total > advertised_ ? next_announcement_ : Time()) - net::now();
    if (wait && *wait <= 0s) break;
    if (problem_ && verified_) {
      if (net::now() - opened >= acceptance_time) set_problem(std::nullopt);
      wait = std::min(wait.value_or(acceptance_time), acceptance_time);
    }
    co_await stirred_.wait(wait);
  }
  if (!result) restarted_at_ = net::now();
  const Duration took = net::now() - opened;
  if (result && *result && took > polls.lifetime() + plan::Polls::echo) {
    wiring_.book->note_surprise(
        "PollHeldLonger",
        formatted("GitHub held a poll for {}, where Berth had assumed {}; offered room now stays for longer",
                  format_duration(std::chrono::floor<std::chrono::seconds>(took)),
                  format_duration(std::chrono::ceil<std::chrono::seconds>(polls.lifetime()))));
  }
  if (!result || !*result) doubted_.notify();
  // The end of a poll can bring an earlier offer back into force.
  note_lapsed_offers();
  polls.end(end_of(result), net::now());
  // A message brings a decision of its own.
  if (!result || !*result || !**result) wiring_.on_change();
  co_return result;
}

net::Task<Answer<>> Listener::listen() {
  const Time started = net::now();
  const auto polled = co_await poll();
  if (!polled) {
    token_just_refreshed_ = false;
    if (checked_aim_ != aims_ || !is_recall_due()) co_return Answer<>();
    co_await check_statistics();
    co_await recall_lost_jobs();
    co_return Answer<>();
  }
  if (!*polled) co_return co_await recover(polled->error());
  token_just_refreshed_ = false;
  if (verified_) set_problem(std::nullopt);

  const std::optional<github::Message>& message = **polled;
  has_call_failed_ = false;
  if (!message) {
    co_await check_statistics();
    co_await recall_lost_jobs();
    co_await net::sleep(started + acceptance_time - net::now());  // a server that answers at once must not be hammered
    co_return Answer<>();
  }
  statistics_unchecked_ = true;
  heard_at_ = net::now();
  for (const model::JobEvent& event : message->news.events) told_at_[event.kind] = heard_at_;
  wiring_.on_news(message->news);
  if (wiring_.book->state().are_statistics_inferred) doubted_.notify();
  const Answer<> acknowledged = co_await service_->acknowledge(record().id, *session_, message->id);
  if (!acknowledged) co_return co_await recover(acknowledged.error());
  co_await recall_lost_jobs();
  // Nor may one that keeps sending the same message.
  if (std::exchange(last_message_, message->id) == message->id)
    co_await net::sleep(started + acceptance_time - net::now());
  co_return Answer<>();
}

net::Task<Answer<>> Listener::recover(github::Error error) {
  has_call_failed_ = true;
  if (error.status == 401 && !token_just_refreshed_) {
    const Answer<> refreshed = co_await refresh_session();
    token_just_refreshed_ = refreshed.has_value();
    if (refreshed) co_return refreshed;
    error = refreshed.error();
  }
  if (error.kind == Kind::unavailable || error.kind == Kind::rate_limited) co_return std::unexpected(error);
  token_just_refreshed_ = false;
  verified_ = false;
  lose_session();
  co_return std::unexpected(error);
}

net::Task<Answer<int>> Listener::acquire(std::vector<std::int64_t> requests) {
  if (!session_) co_return std::unexpected(github::Error{.message = "no session"});
  Answer<int> won = co_await service_->acquire(record().id, *session_, requests);
  if (won || won.error().status != 401 || !session_) co_return won;
  if (const Answer<> refreshed = co_await refresh_session(); !refreshed) co_return std::unexpected(refreshed.error());
  co_return co_await service_->acquire(record().id, *session_, std::move(requests));
}

/// A message that it brings is not acknowledged, and so goes to the next session.
net::Task<> Listener::withdraw_offer() {
  co_await service_->poll(record().id, *session_, last_message_, 0, withdrawal_time * 2);
}

net::Task<> Listener::close() {
  running_.cancel();
  wiring_.book->polls().end(End::abandoned, net::now());
  // GitHub may go on acting on the last offer after the session has ended.
  if (session_ && std::exchange(advertised_, 0) > 0) co_await net::within(withdrawal_time, withdraw_offer());
  wiring_.book->give_up_jobs();
  lose_session();
  const auto service = std::exchange(service_, nullptr);
  verified_ = false;
  if (!service || record().session.empty()) co_return;
  if (co_await service->close_session(record().id, record().session)) record().session.clear();
}

}  // namespace berth::control
