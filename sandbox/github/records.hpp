#pragma once

#include <cstdint>
#include <deque>
#include <expected>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.hpp"

// What GitHub knows. A scope is the lower-case path of a config URL: "acme", "acme/widgets" or "enterprises/big".
namespace berth::sandbox {

using Id = std::int64_t;

struct Refusal {
  int status = 400;
  std::string exception;
  std::string message;
  std::optional<Duration> retry_after;
};

template <class T = void>
using Outcome = std::expected<T, Refusal>;

inline std::unexpected<Refusal> refuse(int status, std::string exception, std::string message) {
  return std::unexpected(Refusal{status, std::move(exception), std::move(message)});
}

struct JobSpec {
  std::vector<std::string> labels;
  /// Empty: a scale set of any scope may take it.
  std::string scope;
  Duration duration = 1s;
  bool container = false;
  std::int64_t steps = 0;
  std::int64_t services = 0;
  /// Empty: "job ID".
  std::string name;
  /// One of its steps does.
  bool fails = false;
};

enum class JobState { queued, offered, assigned, running, succeeded, failed, canceled };

struct Job {
  Id id = 0;
  /// The ID of the first job of its workflow run.
  Id run = 0;
  /// The attempt of the run that it ran in, and the job of the first attempt that it repeats, or itself.
  std::int64_t attempt = 1;
  Id original = 0;
  JobSpec spec;
  JobState state = JobState::queued;
  Id scale_set = 0;
  Id runner = 0;
  std::string runner_name;
  Time queued_at;
  std::optional<Time> assigned_at;
  std::optional<Time> started_at;
  std::optional<Time> finished_at;
  /// When the wait that it is in runs out.
  std::optional<Time> due;
  int requeues = 0;
  /// Only a job that was offered has a runner request ID.
  bool was_offered = false;
  /// Its runner should finish it now.
  bool hurried = false;
  /// Its runner stopped answering, so none of its steps has a conclusion.
  bool was_lost = false;
};

struct Statistics {
  std::int64_t available = 0;
  std::int64_t acquired = 0;
  std::int64_t assigned = 0;
  std::int64_t running = 0;
  std::int64_t registered = 0;
  std::int64_t busy = 0;
  std::int64_t idle = 0;

  bool operator==(const Statistics&) const = default;
};

struct Message {
  Id id = 0;
  Statistics statistics;
  /// Each job as it was when it changed; its state tells the kind of item.
  std::vector<Job> items;
};

struct Poll {
  std::int64_t capacity = 0;
  Time opened_at;
  Time expires_at;
  bool abandoned = false;
};

struct Session {
  std::string id;
  std::string owner;
  Time last_seen;
};

struct RunnerGroup {
  Id id = 0;
  std::string name;
};

struct ScaleSetSpec {
  std::string name;
  Id group = 1;
  std::vector<std::string> labels;
  bool disable_update = false;
};

struct Totals {
  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  std::int64_t canceled = 0;
  std::int64_t requeued = 0;
};

struct ScaleSet {
  Id id = 0;
  std::string scope;
  ScaleSetSpec spec;
  Time created_at;

  std::optional<Session> session;
  /// Open polls, and abandoned ones whose capacity lingers.
  std::map<Id, Poll> polls;
  std::int64_t advertised = 0;

  std::deque<Job> unsent;
  std::optional<Message> unacknowledged;
  Id last_message = 0;
  Statistics last_statistics;
  /// The last message's statistics were out of date, so another is owed.
  bool owes_statistics = false;

  std::set<Id> offered;
  std::set<Id> assigned;
  std::set<Id> running;
  std::set<Id> runners;
  std::set<Id> idle_runners;

  Totals totals;
  std::int64_t peak_advertised = 0;
  /// Of jobs that are assigned or running.
  std::int64_t peak_taken = 0;
  std::int64_t peak_running = 0;
  std::int64_t polls_opened = 0;
  std::int64_t sessions_created = 0;
  std::int64_t registrations = 0;
  std::int64_t jit_reuses = 0;
  std::vector<Duration> queue_times;
};

struct Runner {
  Id id = 0;
  std::string name;
  std::string scope;
  Id scale_set = 0;
  Time jit_expires_at;
  bool online = false;
  /// 0 unless it is busy.
  Id job = 0;
};

}  // namespace berth::sandbox
