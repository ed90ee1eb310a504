// The broker's sessions, polls and messages.

#include <algorithm>

#include "base/text.hpp"
#include "sandbox/github/broker.hpp"

namespace berth::sandbox {
namespace {

/// A client's new poll can arrive just before the end of the connection that it gave up.
constexpr Duration tolerated_overlap = 1s;
constexpr std::int64_t unlimited = 0x7FFFFFFF;

/// Jobs that do not exist, and more busy runners than are registered.
Statistics inflated(Statistics counts) {
  counts.assigned += 20;
  counts.running += 10;
  counts.busy += 30;
  return counts;
}

}  // namespace

bool Broker::has_session(Id set_id, std::string_view session_id) const {
  const ScaleSet* set = scale_set(set_id);
  return set != nullptr && set->session && set->session->id == session_id;
}

Outcome<> Broker::require_session(Id set_id, std::string_view session_id) const {
  if (has_session(set_id, session_id)) return {};
  if (settings_.lost_session_status == "400") {
    return refuse(400, "RunnerScaleSetSessionExpiredException", "The session has expired.");
  }
  return refuse(404, "RunnerAdminException", "The session was not found.");
}

Outcome<> Broker::open_session(Id set_id, std::string session_id, std::string owner, Time now) {
  advance(now);
  ScaleSet& set = sets_.at(set_id);
  if (set.session) {
    return refuse(409, "RunnerScaleSetSessionConflictException",
                  formatted("The scale set {} has an active session for {}.", set.spec.name, set.session->owner));
  }
  set.session = {.id = std::move(session_id), .owner = std::move(owner), .last_seen = now};
  ++set.sessions_created;
  set.last_statistics = statistics(set);
  if (set.unacknowledged) {
    set.unsent.insert(set.unsent.begin(), set.unacknowledged->items.begin(), set.unacknowledged->items.end());
    set.unacknowledged.reset();
  }
  if (settings_.message_ids_restart) set.last_message = 0;
  advance(now);
  return {};
}

Outcome<> Broker::refresh_session(Id set_id, std::string_view session_id, Time now) {
  advance(now);
  auto known = require_session(set_id, session_id);
  if (known) sets_.at(set_id).session->last_seen = now;
  return known;
}

Outcome<> Broker::close_session(Id set_id, std::string_view session_id, Time now) {
  auto known = require_session(set_id, session_id);
  if (known) end_session(sets_.at(set_id));
  advance(now);
  return known;
}

void Broker::end_session(ScaleSet& set) const {
  set.session.reset();
  set.polls.clear();
  if (!settings_.capacity_without_session) set.advertised = 0;
}

std::optional<Time> Broker::lapse_time(const ScaleSet& set) const {
  const bool polling = std::ranges::any_of(set.polls, [](const auto& poll) { return !poll.second.abandoned; });
  if (!set.session || polling) return std::nullopt;
  return set.session->last_seen + settings_.session_lapse;
}

std::int64_t Broker::capacity(const ScaleSet& set) const {
  if (settings_.capacity_ignored && set.session) return unlimited;
  const bool remembered = set.session ? settings_.capacity_between_polls : settings_.capacity_without_session;
  std::int64_t most = remembered ? set.advertised : 0;
  for (const auto& [id, poll] : set.polls) most = std::max(most, poll.capacity);
  return most;
}

Id Broker::open_poll(Id set_id, std::int64_t capacity, Time now) {
  ScaleSet& set = sets_.at(set_id);
  const bool is_long = is_turn(set.polls_opened + 1, settings_.long_poll_every);
  set.polls[++last_poll_] = {.capacity = capacity,
                             .opened_at = now,
                             .expires_at = now + (is_long ? settings_.long_poll_timeout : settings_.poll_timeout)};
  set.advertised = capacity;
  set.peak_advertised = std::max(set.peak_advertised, capacity);
  ++set.polls_opened;
  advance(now);
  return last_poll_;
}

void Broker::close_poll(Id set_id, Id poll_id, bool abandoned, Time now) {
  const auto found = sets_.find(set_id);
  if (found == sets_.end() || !found->second.polls.contains(poll_id)) return;
  ScaleSet& set = found->second;
  for (const auto& [id, other] : set.polls) {
    if (id > poll_id && !other.abandoned && now - other.opened_at > tolerated_overlap) {
      note_violation(formatted("two polls of {} were open at once", set.spec.name));
    }
  }
  if (abandoned && settings_.abandoned_poll_lingers) {
    set.polls.at(poll_id).abandoned = true;
  } else {
    set.polls.erase(poll_id);
  }
  set.session->last_seen = now;
  advance(now);
}

Statistics Broker::statistics(const ScaleSet& set) const {
  Statistics counts{.available = std::ssize(set.offered),
                    .assigned = std::ssize(set.assigned) + std::ssize(set.running),
                    .running = std::ssize(set.running),
                    .registered = std::ssize(set.runners),
                    .busy = std::ssize(set.running),
                    .idle = settings_.idle_runners_counted ? std::ssize(set.idle_runners) : 0};
  if (settings_.job_flow == "acquire") counts.acquired = counts.assigned;
  if (!settings_.available_jobs_visible) return counts;
  for (const auto& [key, queue] : queues_) {
    if (matches(set, key.first, key.second)) counts.available += std::ssize(queue);
  }
  return counts;
}

std::optional<Message> Broker::next_message(Id set_id, Id cursor) {
  ScaleSet& set = sets_.at(set_id);
  if (cursor > set.last_message) {
    note_violation(formatted("a poll of {} gave a lastMessageId that its session has not reached", set.spec.name));
    return std::nullopt;
  }
  if (set.unacknowledged) return set.unacknowledged;

  const Statistics current = statistics(set);
  const bool backlog_changed = settings_.available_jobs_visible && current.available != set.last_statistics.available;
  if (set.unsent.empty() && !set.owes_statistics && !backlog_changed) return std::nullopt;

  set.owes_statistics = !set.owes_statistics && is_turn(++messages_made_, settings_.stale_statistics_every);
  if (!set.owes_statistics) set.last_statistics = current;
  const auto end = set.unsent.begin() + std::min(std::ssize(set.unsent), settings_.message_items);
  set.unacknowledged = {
      .id = ++set.last_message, .statistics = set.last_statistics, .items = {set.unsent.begin(), end}};
  const bool zero = is_turn(set.last_message, settings_.zero_statistics_every);
  if (zero || is_turn(set.last_message, settings_.inflated_statistics_every)) {
    set.unacknowledged->statistics = zero ? Statistics() : inflated(current);
    ++false_statistics_;
  }
  set.unsent.erase(set.unsent.begin(), settings_.truncate_items ? set.unsent.end() : end);

  const auto abandoned = std::ranges::find_if(set.polls, [](const auto& poll) { return poll.second.abandoned; });
  if (settings_.abandoned_poll_swallows && abandoned != set.polls.end()) {
    set.polls.erase(abandoned);
    set.unacknowledged.reset();
    ++swallowed_messages_;
    return next_message(set_id, cursor);
  }
  return set.unacknowledged;
}

Outcome<> Broker::acknowledge(Id set_id, Id message_id, Time now) {
  ScaleSet& set = sets_.at(set_id);
  if (message_id < 1 || message_id > set.last_message) {
    note_violation(formatted("message {} of {} was acknowledged but never sent", message_id, set.spec.name));
    return refuse(404, "MessageNotFoundException", formatted("No message has the ID {}.", message_id));
  }
  if (set.unacknowledged && set.unacknowledged->id == message_id) set.unacknowledged.reset();
  advance(now);
  return {};
}

}  // namespace berth::sandbox
