#pragma once

#include <set>

#include <boost/unordered/unordered_flat_map.hpp>

#include "history/recording/idle_meter.hpp"
#include "history/recording/wait_log.hpp"
#include "model/jobs.hpp"
#include "model/node.hpp"
#include "model/pod.hpp"

namespace berth::history {

/// Makes one pool's records from GitHub's messages and its pods. It has no I/O and no clock, and decides nothing.
/// Either source may come first, twice or never.
class Recorder {
 public:
  /// For GitHub's word on a job whose runner has gone. It calls a dead one busy for ten minutes.
  static constexpr Duration news_patience = 90s;
  static constexpr Duration death_patience = 15min;
  /// Beyond this many jobs at once, new ones get no record.
  static constexpr std::size_t capacity = 50'000;

  struct Changes {
    std::vector<Record> changed;
    /// Nothing more will be learnt of these. Each comes once.
    std::vector<Record> settled;
  };

  /// `node_labels` are the keys of those that are kept.
  Recorder(const model::Nodes* nodes, std::vector<std::string> node_labels)
      : nodes_(nodes), node_labels_(std::move(node_labels)) {}

  void hear(const model::JobNews& news, Time now);
  /// A record that an earlier process left open.
  void inherit(const Record& record, Time now);

  /// `is_listed`: it may have been like this for long. True if it is a runner that has just crashed.
  bool observe(const model::Pod& pod, bool is_listed, Time now);
  void forget_pod(const std::string& name, Time now);
  void note_use(const std::string& pod, const std::string& container, const model::Resources& use);
  void note_mishap(const std::string& name, Mishap mishap, Time now);
  /// GitHub still has it at work. True if that shows it to have crashed: its start script exits cleanly all the same.
  bool note_still_busy(const std::string& name, Time now);
  void note_log(const std::string& name, std::string log);
  /// Berth is about to delete it, so its end is no mishap.
  void note_retirement(const std::string& name);
  /// GitHub has used it up, so it ran a job.
  void note_spent(const std::string& name);

  /// Gives up on news that is overdue.
  void review(Time now);
  /// The pool has gone, and no more news will come.
  void finish(Time now);
  /// Has one in `parts` of the running jobs written again, with their peaks so far.
  void touch_running(std::size_t part, std::size_t parts, Time now);
  [[nodiscard]] std::vector<Record> open_records() const;

  Changes take_changes();
  [[nodiscard]] bool has_changes() const { return !touched_.empty() || !settled_.empty(); }
  [[nodiscard]] bool has_running_jobs() const;
  WaitLog& waits() { return waits_; }
  IdleMeter& idle() { return idle_; }

 private:
  /// What a runner's pods tell, as in Record.
  struct Facts {
    std::optional<Time> bound_at;
    std::optional<Time> running_at;
    std::optional<Time> working_at;
    std::optional<Time> seen_at;
    std::optional<Time> silent_at;
    std::vector<PodRecord> pods;

    /// Null if it has none.
    PodRecord* pod(std::string_view role);
    [[nodiscard]] std::vector<Holding> holdings() const;
    [[nodiscard]] Record as_record() const;
  };

  struct Runner {
    Facts facts;
    std::optional<Mishap> mishap;
    /// A key of `jobs_`, once it is known.
    std::string job;
    /// It has or had a job, named or not.
    bool is_used = false;
    bool is_retired = false;
    std::optional<Time> idle_since;
    std::optional<Time> ended_at;
    std::optional<Time> gone_at;
    /// The node of its workflow pod may be removed later, and then tells no time.
    std::optional<Time> workflow_node_silent_since;
  };

  struct HookPod {
    Name runner;
    /// Set for a step's.
    Name step_node;
  };

  struct Job {
    Record record;
    Time heard_at;
    /// When GitHub was seen to count no job as waiting, although this one was.
    std::optional<Time> missed_at;
    bool is_settled = false;
  };

  void hear(const model::JobEvent& event, Time now);
  void note_start(const std::string& name, Time started_at, Time now);
  void note_binding(Facts& facts, const model::Pod& pod, Time bound_at);
  void observe_runner(const model::Pod& pod, bool is_listed, Time now);
  void observe_hook_pod(const model::Pod& pod, bool is_listed, Time now);
  void place(Facts& facts, std::string_view role, const Name& node, const model::Resources& requests) const;
  [[nodiscard]] Holding holding_on(const Name& node, const model::Resources& requests) const;
  [[nodiscard]] bool is_down(const std::string& name) const;
  /// Unset while the node is there and its kubelet answers.
  [[nodiscard]] std::optional<Time> silent_since(const std::string& name, Time now) const;
  [[nodiscard]] Mishap mishap_of(const model::Pod& pod) const;
  void check_node(Runner& runner, Time now);
  void look_for_lost_nodes(const std::string& name, Time now);
  [[nodiscard]] bool may_blame(const Runner& runner, const Mishap& mishap);
  void tell_waiting_jobs(const Mishap& setback);
  /// Brings what the runner's pods tell into its job's record.
  void update_job(const Runner& runner);
  [[nodiscard]] bool is_overdue(const Job& job, Time now) const;
  void settle(Job& job);
  void settle_unnamed(const std::string& name, const Runner& runner);
  Runner* find_runner(const std::string& name);
  Job* job_of(const Runner& runner);

  const model::Nodes* nodes_;
  std::vector<std::string> node_labels_;
  std::unordered_map<std::string, Runner> runners_;
  /// By GitHub's ID.
  std::unordered_map<std::string, Job> jobs_;
  /// Workflow and step pods, by name.
  boost::unordered_flat_map<Name, HookPod> hook_pods_;
  bool is_any_waiting_ = true;
  std::set<std::string> touched_;
  std::vector<Record> settled_;
  WaitLog waits_;
  IdleMeter idle_;
};

}  // namespace berth::history
