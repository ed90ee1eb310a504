// Asking GitHub for what no message has told.
#include "control/listener/listener.hpp"

namespace berth::control {
namespace {

/// How long a silence lasts before GitHub is asked, while a poll that was abandoned may be getting the messages, or the
/// counts are only inferred. Once a message has been lost that way, it is asked sooner for a while.
constexpr Duration silence = 5s;
constexpr Duration silence_after_loss = 1s;
constexpr Duration wariness = 10min;

}  // namespace

/// Jobs that an earlier process heard of and had no room for are not announced again.
net::Task<> Listener::recall_available_jobs() {
  auto requests = co_await service_->acquirable_jobs(record().id);
  for (int attempt = 1; !requests && attempt < plan::Book::recall_attempts; ++attempt) {
    co_await net::sleep(250ms);
    requests = co_await service_->acquirable_jobs(record().id);
  }
  model::JobNews news;
  for (const std::int64_t request : requests.value_or(std::vector<std::int64_t>())) {
    news.events.push_back({.kind = model::JobEvent::Kind::available, .request_id = request});
  }
  wiring_.on_news(news);
}

bool Listener::is_recall_due() const {
  return wiring_.book->lacks_available_jobs() && net::now() >= next_recall_;
}

/// A message that was cut short may have left some out.
net::Task<> Listener::recall_lost_jobs() {
  if (!is_recall_due()) co_return;
  next_recall_ = net::now() + plan::recall_spacing;
  co_await recall_available_jobs();
}

/// Statistics come only with messages, so wrong ones would stand for ever in a quiet queue.
net::Task<> Listener::check_statistics() {
  if (!session_ || (!wiring_.book->doubts_statistics() && !statistics_unchecked_)) co_return;
  const auto set = co_await service_->get_scale_set(record().id);
  if (set) statistics_unchecked_ = !wiring_.book->state().statistics;
  if (set && !*set) verified_ = false;
  if (set && *set && (*set)->statistics) wiring_.on_news({.statistics = (*set)->statistics});
}

/// The kind of event that a change of GitHub's counts calls for, if no message has told of that change.
net::Task<std::optional<model::JobEvent::Kind>> Listener::find_untold_news() {
  using Kind = model::JobEvent::Kind;
  const Time asked_at = net::now();
  const auto set = co_await service_->get_scale_set(record().id);
  const auto& heard = wiring_.book->state().heard;
  if (!set || !*set || !(*set)->statistics || !session_ || !heard || heard_at_ >= asked_at) co_return std::nullopt;
  const model::Statistics counts = *(*set)->statistics;
  // A message has told of the change, although its statistics did not.
  if (wiring_.book->state().are_statistics_inferred) {
    wiring_.on_news({.statistics = counts});
    co_return std::nullopt;
  }
  const auto jobs = [](const model::Statistics& it) {
    return std::tuple(it.available_jobs, it.assigned_jobs, it.running_jobs);
  };
  if (jobs(counts) == jobs(*heard)) co_return std::nullopt;
  std::optional<Kind> untold;
  if (counts.running_jobs > heard->running_jobs) untold = Kind::started;
  if (counts.assigned_jobs > heard->assigned_jobs) untold = Kind::assigned;
  if (counts.assigned_jobs < heard->assigned_jobs || counts.running_jobs < heard->running_jobs)
    untold = Kind::completed;
  wiring_.on_news({.statistics = counts});
  co_await recall_lost_jobs();
  co_return untold;
}

net::Task<> Listener::make_up_for_lost_messages() {
  for (Time wary_until;;) {
    while (!wiring_.book->polls().may_swallow(net::now()) && !wiring_.book->state().are_statistics_inferred)
      co_await doubted_.wait();
    const Time quiet_since = net::now();
    const Duration pause = quiet_since < wary_until && !problem_ ? silence_after_loss : silence;
    co_await net::sleep(pause);
    if (!session_ || heard_at_ >= quiet_since) continue;
    const auto untold = co_await find_untold_news();
    if (!untold) continue;
    // The message may only have been slow.
    co_await net::sleep(silence_after_loss);
    if (told_at_[*untold] >= quiet_since || problem_) continue;
    wary_until = net::now() + wariness;
    wiring_.book->note_surprise("MessageLost",
                                "GitHub's counts changed and no message came; asking for them each second while a poll "
                                "that was abandoned may be open");
    wiring_.on_change();
  }
}

}  // namespace berth::control
