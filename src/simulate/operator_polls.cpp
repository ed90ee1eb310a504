// The model operator's sessions, after control::Listener.

#include "simulate/operator.hpp"

namespace berth::simulate {
namespace {

using End = plan::Polls::End;
using plan::Outcome;

constexpr Duration retry_pause = 250ms;

}  // namespace

Script Operator::open_session(std::size_t pool) {
  model::JobNews news;
  const auto open = [&news, pool, github = &world_->github] {
    news = {github->open_session(pool), github->available(pool)};
    return Outcome();
  };
  Outcome outcome = co_await insist(open);
  while (!outcome.ok()) outcome = co_await insist(open);
  hear(pool, news);
  poll(pool);
}

void Operator::hear(std::size_t pool, const model::JobNews& news) {
  pools_[pool].book->hear(news, world_->now(), world_->now());
  for (const model::JobEvent& event : news.events)
    pools_[pool].feed.started_since += event.kind == model::JobEvent::Kind::started ? 1 : 0;
  decide(pool);
}

void Operator::poll(std::size_t pool) {
  Pool& it = pools_[pool];
  const int exposure = it.book->polls().exposure(world_->now());
  it.book->polls().open(it.offer, world_->now());
  if (std::exchange(it.advertised, it.offer.total) != it.offer.total || exposure != it.offer.backed) wake(pool);
  it.record->offered = it.advertised;
  it.is_polling = true;
  ++it.poll;
  if (it.book->lacks_available_jobs()) restart_poll_for_recall(pool);
  world_->github.poll(pool, it.offer, [this, pool, serial = it.poll](const model::JobNews* message) {
    const Mishaps& mishaps = world_->mishaps;
    auto news = message != nullptr ? std::optional(*message) : std::nullopt;
    after(world_->dice.up_to(mishaps.call_time), [this, pool, serial, news = std::move(news)] mutable {
      if (pools_[pool].poll != serial) return;
      if (world_->dice.chance(world_->mishaps.half_failed_call)) {
        end_poll(pool, End::abandoned);
        after(retry_pause, [this, pool] { poll(pool); });
      } else {
        end_poll(pool, news ? End::message : End::expired);
        receive(pool, std::move(news));
      }
    });
  });
}

void Operator::end_poll(std::size_t pool, End how) {
  pools_[pool].is_polling = false;
  pools_[pool].book->polls().end(how, world_->now());
}

void Operator::restart_poll_if_outdated(std::size_t pool) {
  Pool& it = pools_[pool];
  if (!it.is_polling || it.offer.total == it.advertised || std::exchange(it.is_restart_due, true)) return;
  after(it.restarted_at + plan::Polls::restart_spacing - world_->now(), [this, pool] {
    Pool& due = pools_[pool];
    due.is_restart_due = false;
    if (!due.is_polling || due.offer.total == due.advertised) return;
    abandon_poll(pool);
    poll(pool);
  });
}

void Operator::restart_poll_for_recall(std::size_t pool) {
  const Pool& it = pools_[pool];
  const Time due = std::max(it.restarted_at + plan::Polls::restart_spacing, it.next_recall);
  after(due - world_->now(), [this, pool, serial = it.poll] {
    if (!pools_[pool].is_polling || pools_[pool].poll != serial) return;
    ++pools_[pool].poll;
    abandon_poll(pool);
    receive(pool, std::nullopt);
  });
}

void Operator::abandon_poll(std::size_t pool) {
  pools_[pool].restarted_at = world_->now();
  world_->github.abandon_poll(pool);
  end_poll(pool, End::abandoned);
}

Script Operator::receive(std::size_t pool, std::optional<model::JobNews> message) {
  GitHub* github = &world_->github;
  if (message) {
    hear(pool, *message);
    // If this fails, the message comes again.
    auto acknowledgement = call([github, pool] {
      github->acknowledge(pool);
      return Outcome();
    });
    if (world_->dice.chance(world_->mishaps.hung_acknowledgement))
      acknowledgement.hang = world_->dice.up_to(Mishaps::longest_hang);
    co_await acknowledgement;
  } else if (pools_[pool].book->doubts_statistics()) {
    model::JobNews news;
    const Outcome asked = co_await call([&news, github, pool] {
      news.statistics = github->statistics(pool);
      return Outcome();
    });
    if (asked.ok()) hear(pool, news);
  }
  if (pools_[pool].book->lacks_available_jobs() && world_->now() >= pools_[pool].next_recall) {
    pools_[pool].next_recall = world_->now() + plan::Book::recall_spacing;
    model::JobNews news;
    const auto recall = [&news, github, pool] {
      news.events = github->available(pool);
      return Outcome();
    };
    Outcome asked{Outcome::Kind::failed};
    for (int attempt = 0; !asked.ok() && attempt < plan::Book::recall_attempts; ++attempt)
      asked = co_await call(recall);
    if (asked.ok()) hear(pool, news);
  }
  poll(pool);
}

}  // namespace berth::simulate
