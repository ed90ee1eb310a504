#pragma once

#include <functional>

#include "base/json.hpp"
#include "sandbox/github/records.hpp"
#include "sandbox/github/settings.hpp"

namespace berth::sandbox {

/// GitHub's side of the scale set protocol, as a state machine without I/O or a clock. Its owner calls `advance` at
/// `next_deadline`. A scale set's ID that is passed in must exist.
class Broker {
 public:
  static constexpr int max_requeues = 3;

  /// Called after each change that a poll or a runner may be waiting for. It must not call the broker.
  std::function<void()> on_change = [] {};
  /// Called when a job is first queued, starts or ends. It must not call the broker.
  std::function<void(const Job&)> on_job = [](const Job&) {};

  [[nodiscard]] const Settings& settings() const { return settings_; }
  void configure(Settings settings, Time now);

  /// Ends the waits that have run out, and hands out the jobs that can move.
  void advance(Time now);
  [[nodiscard]] std::optional<Time> next_deadline() const;

  Id add_group(const std::string& name);
  [[nodiscard]] const std::vector<RunnerGroup>& groups() const { return groups_; }

  Outcome<Id> create_scale_set(const std::string& scope, ScaleSetSpec spec, Time now);
  Outcome<> update_scale_set(Id id, ScaleSetSpec spec, Time now);
  /// Running jobs carry on; the others go back to the queue.
  void delete_scale_set(Id id, Time now);
  [[nodiscard]] const ScaleSet* scale_set(Id id) const;
  [[nodiscard]] const std::map<Id, ScaleSet>& scale_sets() const { return sets_; }
  [[nodiscard]] Statistics statistics(const ScaleSet& set) const;
  /// The most jobs that the set may hold at this moment.
  [[nodiscard]] std::int64_t capacity(const ScaleSet& set) const;

  Outcome<> open_session(Id set_id, std::string session_id, std::string owner, Time now);
  Outcome<> refresh_session(Id set_id, std::string_view session_id, Time now);
  Outcome<> close_session(Id set_id, std::string_view session_id, Time now);
  [[nodiscard]] bool has_session(Id set_id, std::string_view session_id) const;

  Id open_poll(Id set_id, std::int64_t capacity, Time now);
  /// The message for a poll with that cursor, if there is one. It comes again until it is acknowledged.
  std::optional<Message> next_message(Id set_id, Id cursor);
  /// The scale set may be gone by now.
  void close_poll(Id set_id, Id poll_id, bool abandoned, Time now);
  Outcome<> acknowledge(Id set_id, Id message_id, Time now);
  /// The jobs won.
  std::vector<Id> acquire(Id set_id, const std::vector<Id>& job_ids, Time now);

  Outcome<Id> register_runner(Id set_id, const std::string& name, Time now);
  Outcome<> remove_runner(Id id, Time now);
  /// A runner's process starts with its JIT config.
  Result<> connect_runner(Id id, Time now);
  /// A runner's process ends without a word.
  void disconnect_runner(Id id, Time now);
  /// A runner reports the end of its job, which also ends its registration.
  void complete_job(Id runner_id, const Result<>& result, Time now);
  [[nodiscard]] const Runner* runner(Id id) const;
  [[nodiscard]] const std::map<Id, Runner>& runners() const { return runners_; }

  /// The ID of the first; the others follow it.
  Id queue_jobs(const JobSpec& spec, std::int64_t count, Time now);
  /// Queues it anew, as that attempt of its run.
  void rerun_job(Id id, std::int64_t attempt, Time now);
  /// False if the job has started or ended.
  bool cancel_job(Id id, Time now);
  /// Tells runners to finish the jobs that are running, and counts those.
  std::int64_t hurry_jobs();
  [[nodiscard]] const Job& job(Id id) const { return jobs_.at(id - 1); }
  [[nodiscard]] const std::deque<Job>& jobs() const { return jobs_; }

  /// Records a breach of the protocol by the client.
  void note_violation(std::string what);
  void reset_peaks();
  [[nodiscard]] JsonObject report() const;

 private:
  /// A scope and labels. Jobs that agree in them match the same scale sets.
  using QueueKey = std::pair<std::string, std::vector<std::string>>;

  static bool matches(const ScaleSet& set, const std::string& scope, const std::vector<std::string>& labels);

  Outcome<ScaleSetSpec> checked(Id id, const std::string& scope, ScaleSetSpec spec) const;
  [[nodiscard]] Outcome<> require_session(Id set_id, std::string_view session_id) const;
  [[nodiscard]] std::optional<Time> lapse_time(const ScaleSet& set) const;
  void end_session(ScaleSet& set) const;
  void erase_runner(Id id);

  void set_due(Job& job, std::optional<Time> due);
  void enqueue(Job& job);
  Job* oldest_queued(const ScaleSet& set);
  void detach(Job& job);
  void dispatch(ScaleSet& set, Time now);
  void offer(Job& job, ScaleSet& set, Time now);
  void assign(Job& job, ScaleSet& set, Time now);
  void start(Job& job, ScaleSet& set, Time now);
  void expire(Job& job, Time now);
  void requeue(Job& job, Time now);
  void finish(Job& job, JobState state, const std::string& cause, Time now);

  Settings settings_;
  std::vector<RunnerGroup> groups_{{.id = 1, .name = "Default"}};
  std::map<Id, ScaleSet> sets_;
  std::map<Id, Runner> runners_;
  /// The scale set of each runner that has ever connected.
  std::map<Id, Id> used_jit_configs_;
  std::map<std::string, std::deque<Time>> recent_registrations_;
  Id last_set_ = 0;
  Id last_runner_ = 0;
  Id last_poll_ = 0;
  std::int64_t messages_made_ = 0;
  std::int64_t false_statistics_ = 0;
  std::int64_t swallowed_messages_ = 0;
  std::int64_t starts_ = 0;

  std::deque<Job> jobs_;
  std::map<QueueKey, std::set<Id>> queues_;
  std::set<Id> stranded_;
  std::set<std::pair<Time, Id>> job_deadlines_;

  Totals totals_;
  std::vector<std::string> violations_;
  std::vector<std::string> failures_;
};

}  // namespace berth::sandbox
