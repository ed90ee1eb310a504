// What the broker tells a test about itself.

#include <algorithm>

#include "base/text.hpp"
#include "sandbox/github/broker.hpp"

namespace berth::sandbox {
namespace {

constexpr std::size_t max_violations = 200;

/// By nearest rank.
std::int64_t percentile_ms(std::vector<Duration> times, std::size_t percent) {
  if (times.empty()) return 0;
  const auto rank = times.begin() + static_cast<std::ptrdiff_t>((times.size() * percent + 99) / 100 - 1);
  std::ranges::nth_element(times, rank);
  return rank->count();
}

JsonObject job_counts(std::int64_t queued, std::int64_t assigned, std::int64_t running, const Totals& totals) {
  return {{"queued", queued},           {"assigned", assigned},
          {"running", running},         {"succeeded", totals.succeeded},
          {"failed", totals.failed},    {"requeued", totals.requeued},
          {"canceled", totals.canceled}};
}

JsonObject as_reported(const ScaleSet& set, std::int64_t queued, std::int64_t capacity) {
  JsonObject entry = job_counts(queued, std::ssize(set.assigned), std::ssize(set.running), set.totals);
  entry["id"] = set.id;
  entry["scope"] = set.scope;
  entry["runnerGroupId"] = set.spec.group;
  entry["labels"] = to_json(set.spec.labels);
  entry["advertised"] = set.advertised;
  entry["peakAdvertised"] = set.peak_advertised;
  entry["effectiveCapacity"] = capacity;
  entry["peakTaken"] = set.peak_taken;
  entry["peakRunning"] = set.peak_running;
  entry["registeredRunners"] = set.runners.size();
  entry["idleRunners"] = set.idle_runners.size();
  entry["registrations"] = set.registrations;
  entry["jitReuses"] = set.jit_reuses;
  entry["sessionOpen"] = set.session.has_value();
  entry["sessionsCreated"] = set.sessions_created;
  entry["polls"] = set.polls_opened;
  entry["queueTimeP50Ms"] = percentile_ms(set.queue_times, 50);
  entry["queueTimeP95Ms"] = percentile_ms(set.queue_times, 95);
  return entry;
}

}  // namespace

void Broker::note_violation(std::string what) {
  if (violations_.size() < max_violations && !std::ranges::contains(violations_, what)) {
    violations_.push_back(std::move(what));
  }
}

void Broker::reset_peaks() {
  for (auto& [id, set] : sets_) {
    set.peak_advertised = set.advertised;
    set.peak_taken = std::ssize(set.assigned) + std::ssize(set.running);
    set.peak_running = std::ssize(set.running);
  }
}

JsonObject Broker::report() const {
  std::map<JobState, std::int64_t> by_state;
  std::map<QueueKey, std::int64_t> backlog;
  for (const Job& each : jobs_) {
    ++by_state[each.state];
    if (each.state == JobState::queued) ++backlog[{each.spec.scope, each.spec.labels}];
  }
  JsonObject sets;
  for (const auto& [id, set] : sets_) {
    std::int64_t queued = std::ssize(set.offered);
    for (const auto& [key, count] : backlog) queued += matches(set, key.first, key.second) ? count : 0;
    const std::string& name = set.spec.name;
    sets[sets.contains(name) ? formatted("{}#{}", name, id) : name] = as_reported(set, queued, capacity(set));
  }
  return {{"jobs", job_counts(by_state[JobState::queued] + by_state[JobState::offered], by_state[JobState::assigned],
                              by_state[JobState::running], totals_)},
          {"scaleSets", std::move(sets)},
          {"falseStatistics", false_statistics_},
          {"swallowedMessages", swallowed_messages_},
          {"violations", to_json(violations_)},
          {"failures", to_json(failures_)}};
}

}  // namespace berth::sandbox
