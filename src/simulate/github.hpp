#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <queue>
#include <string>
#include <vector>

#include <boost/unordered/unordered_node_map.hpp>

#include "model/jobs.hpp"
#include "plan/actions.hpp"
#include "simulate/objects.hpp"
#include "simulate/setting.hpp"

namespace berth::simulate {

/// An index into the workload's jobs.
using JobId = std::uint32_t;

/// GitHub's side of the protocol, with one scale set for each pool. It assumes the worst that the evidence supports:
/// a capacity holds between polls, an abandoned poll counts until it expires, and an idle runner takes any job.
class GitHub {
 public:
  enum class Ending { succeeded, no_room, runner_lost, never_taken };

  /// Who hears of what. Any may be unset, and none may call back.
  struct Hooks {
    std::function<void(PodId runner, JobId job)> on_job_for_runner;
    std::function<void(PodId runner)> on_dismissal;
    /// The number of the pool's jobs that have not started has changed.
    std::function<void(std::size_t pool)> on_demand;
    std::function<void(JobId job)> on_queued;
    std::function<void(JobId job, std::size_t pool)> on_assigned;
    std::function<void(JobId job, std::size_t pool)> on_handed_back;
    std::function<void(JobId job, std::size_t pool, Ending ending)> on_ended;
    std::function<void(std::size_t pool, int offer)> on_poll;
    std::function<void(std::size_t pool, const model::JobNews& news)> on_message;
  };
  /// Gets a message, or none if the poll has expired.
  using Answer = std::function<void(const model::JobNews*)>;

  GitHub(Setting* setting, const Workload* workload, std::size_t pools);

  Hooks hooks;
  /// Jobs are offered, and have to be acquired.
  bool asks_first = false;

  // github_sessions.cpp
  void open_session(std::size_t pool);
  model::Statistics resume_session(std::size_t pool);
  /// An open poll ends with it. What it had not acknowledged goes to the next session.
  void end_session(std::size_t pool);
  /// 0 while there is none.
  [[nodiscard]] std::int64_t session(std::size_t pool) const { return sets_[pool].session; }
  /// When it last left an event out, or sent stale statistics.
  [[nodiscard]] Time last_falsehood(std::size_t pool) const { return sets_[pool].last_falsehood; }
  /// Of the latest message.
  [[nodiscard]] std::int64_t message_id(std::size_t pool) const { return sets_[pool].messages; }
  void poll(std::size_t pool, int offer, Answer answer);
  void abandon_poll(std::size_t pool);
  void acknowledge(std::size_t pool) { sets_[pool].unacknowledged.reset(); }
  [[nodiscard]] model::Statistics statistics(std::size_t pool) const;
  /// That of the open poll, or 0.
  [[nodiscard]] int open_offer(std::size_t pool) const { return sets_[pool].answer ? sets_[pool].last_poll.offer : 0; }
  /// The highest offer that it may act on.
  [[nodiscard]] int capacity(std::size_t pool) const;

  // github_jobs.cpp
  [[nodiscard]] const Job& job(JobId id) const { return workload_->jobs[id]; }
  [[nodiscard]] std::int64_t jobs_ended() const { return ended_; }
  [[nodiscard]] int unstarted(std::size_t pool) const { return sets_[pool].unstarted; }
  /// Of those, the ones that were taken back and are not queued again yet.
  [[nodiscard]] int withheld(std::size_t pool) const { return sets_[pool].withheld; }
  /// Jobs that still count as running, although their runners have died.
  [[nodiscard]] int dead_jobs(std::size_t pool) const { return sets_[pool].dead; }
  [[nodiscard]] std::vector<model::JobEvent> available(std::size_t pool) const;
  int acquire(std::size_t pool, const std::vector<std::int64_t>& requests);
  /// Counts one against the limit, or says how long it is until that allows one.
  Duration count_registration();
  /// Replaces a registration of the same name that has not been used.
  std::uint64_t register_runner(std::size_t pool, const Name& name);
  plan::Outcome deregister(std::size_t pool, const Name& name);
  [[nodiscard]] bool is_busy(std::size_t pool, const Name& name) const;
  /// False if the pod's registration is no longer good.
  bool connect(const Pod& runner);
  void disconnect(std::size_t pool, const Name& name);
  /// Ends the runner's job, if it has one, and with that its registration.
  void finish(std::size_t pool, const Name& name, Ending ending);

 private:
  enum class State : std::uint8_t { away, queued, offered, assigned, running, ended };
  struct Progress {
    State state = State::away;
    std::uint8_t hand_backs = 0;
    /// Counts changes of state, so that a time-out can tell that it is out of date.
    std::uint16_t turn = 0;
  };
  struct Runner {
    Name name;
    std::uint64_t registration = 0;
    PodId pod = 0;
    std::optional<JobId> job;
    bool has_died = false;
  };
  struct Poll {
    int offer = 0;
    Time expires;
  };
  struct ScaleSet {
    std::vector<std::size_t> routes;
    std::deque<JobId> offered;
    std::deque<JobId> assigned;
    int running = 0;
    int dead = 0;
    int unstarted = 0;
    int withheld = 0;
    boost::unordered_node_map<Name, Runner> runners;
    std::deque<Runner*> idle;

    std::int64_t session = 0;
    std::int64_t messages = 0;
    Poll last_poll;
    int polls = 0;
    std::vector<Poll> abandoned;
    /// Set while a poll is open.
    Answer answer;
    bool is_expiry_armed = false;
    bool is_sending = false;
    Time last_seen;
    Time last_falsehood;
    std::vector<model::JobEvent> unsent;
    std::optional<model::JobNews> unacknowledged;
    model::Statistics last_statistics;
    bool owes_statistics = false;
  };

  void await_arrival();
  void enqueue(JobId id);
  void move(JobId id, State state);
  void in_case_it_stays(JobId id, Duration patience, std::move_only_function<void()> step);
  std::optional<JobId> take_oldest(const ScaleSet& set);
  void dispatch(std::size_t pool);
  void offer(JobId id, std::size_t pool);
  void assign(JobId id, std::size_t pool);
  void start(std::size_t pool);
  void hand_back(JobId id, std::size_t pool);
  void end(JobId id, std::size_t pool, Ending ending);
  void count_unstarted(JobId id, int change);
  void announce(std::size_t pool, model::JobEvent::Kind kind, JobId id, const Name& runner = {});
  void send_soon(std::size_t pool);
  void send(std::size_t pool);
  void await_expiry(std::size_t pool);

  Setting* setting_;
  const Workload* workload_;
  std::vector<ScaleSet> sets_;
  std::vector<Progress> progress_;
  /// By route. A job that has ended in the queue stays there until it comes to the front.
  std::vector<std::priority_queue<JobId, std::vector<JobId>, std::greater<>>> queues_;
  JobId next_arrival_ = 0;
  std::int64_t ended_ = 0;
  std::uint64_t registrations_ = 0;
  std::deque<Time> recent_registrations_;
  std::int64_t sessions_ = 0;
};

}  // namespace berth::simulate
