#pragma once

#include <functional>

#include "plan/book/notices.hpp"
#include "plan/decide.hpp"

namespace berth::plan {

/// Keeps one pool's state up to date from what is observed, what is decided and how that went. It does no I/O.
class Book {
 public:
  Book(model::Key key, Ledger* ledger);
  Book(const Book&) = delete;
  Book& operator=(const Book&) = delete;
  ~Book();

  [[nodiscard]] const PoolState& state() const { return state_; }
  void configure(Settings settings);
  /// The quotas of its namespace, whose scopes say which pods they count.
  void set_quotas(std::vector<model::Quota> quotas);
  void set_demand(Demand demand) { state_.demand = demand; }
  void set_grant(Grant grant) { state_.grant = std::move(grant); }
  void set_sized(Ceiling sized) { state_.sized = std::move(sized); }
  void set_autoscaled(Autoscaled autoscaled) { state_.autoscaled = std::move(autoscaled); }
  std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }

  // pods.cpp: the cluster.
  /// `adopted`: it existed before this process saw it.
  void observe(const model::Pod& pod, bool adopted, Time now);
  void forget(const Name& name, Time now);
  /// For a pod on that node. True if the change bears on the pool.
  bool node_changed(const Tracked& resident, Time now);

  // jobs.cpp: GitHub.
  Polls& polls() { return state_.polls; }
  void note_surprise(std::string reason, std::string message) {
    notices_.emplace_back(Surprise{std::move(reason), std::move(message)});
  }
  /// Hearing the same news twice changes nothing.
  void hear(const model::JobNews& news, Time now, Time wall_time);
  /// Whether they are worth asking for after an empty poll, in case the last were wrong.
  [[nodiscard]] bool doubts_statistics() const;
  /// GitHub counts available jobs that no message has named, although the pool has room. They must be asked for, but
  /// no more often than `recall_spacing`.
  [[nodiscard]] bool lacks_available_jobs() const;
  /// With `--no-poll-restart`, the next chance may be a whole poll away.
  static constexpr int recall_attempts = 3;
  /// The jobs that were taken keep their room until the next session, unless there is to be none.
  void lose_session();
  void give_up_jobs() { state_.memory.jobs = 0; }
  /// `won` is unset if the call failed.
  void acquired(const Acquire& action, std::optional<int> won, Time now);

  // writes.cpp: Berth's own writes.
  /// Records the plan's memory, and its actions as under way. Removals go through mark_leaving().
  void commit(const Plan& plan, Time now);
  void mark_leaving(const Name& name, Time now);
  void removal_failed(const PodRef& pod, Time now);
  void created(const NewPod& pod, const Name& uid, const Outcome& outcome, Time now);
  void finished(const Reserve& action, const Outcome& outcome, Time now);
  void finished(const Swap& action, const Outcome& outcome, Time now);
  void finished(const MakeWay& action, const Outcome& outcome, Time now);
  void finished(const Ungate& action, const Outcome& outcome, Time now);
  void finished(const Register& action, const Outcome& outcome, Time now);
  void finished(const Retire& action, const Outcome& outcome, Time now);
  void finished(const Mark& action, const Outcome& outcome, Time now);
  void finished(const Steer& action, const Outcome& outcome, Time now);
  /// After a list of all its pods: those that were created before it began, and are still unseen, have come and gone.
  void forget_unlisted(Time began, Time now);
  /// Drops records of pods that were created and that the cache never showed, refunds that are due, and doubts about
  /// nodes that have come back. Returns when to look again.
  std::optional<Time> expire(Time now);

 private:
  // slots.cpp. A pod is changed only through edit(), and then handed to review().
  /// Null if there is none. Its slot is active from then on, so this must not be called in a loop over those.
  Tracked* edit(const Name& name);
  Tracked* edit(const PodRef& ref);
  Tracked& add(model::Pod pod, Time now);
  void erase(Tracked& tracked, Time now);
  void house(Tracked& tracked, const Name& slot_id, std::size_t part, Time now);
  void unhouse(Tracked& tracked, Time now);
  /// Brings the pod's slot and the ledger up to date.
  void review(Tracked& tracked, Time now);
  void arrange(Slot& slot, Time now);
  void note_supersession(Tracked& tracked);
  void drop_promise(Part& part);
  void set_promise(Part& part, std::optional<Promise> promise);
  [[nodiscard]] std::optional<Promise> bequest(const Tracked& tenant, Time now) const;
  void recover_promises(const Tracked& adopted, Time now);
  void close_if_empty(Slot& slot);
  void stir(Slot& slot);
  /// Before anything changes that steady jobs were counted by.
  void stir_all();
  void set_steady_jobs_aside();

  // pods.cpp
  void note_progress(Tracked& tracked, bool adopted, Time now);
  void note_binding(Tracked& tracked, Time now);
  void note_end(const Tracked& tracked, bool was_serving, bool existed, Time now);
  void note_lost_placeholder(const Tracked& tracked, Time now);
  void note_refund(const Tracked& tracked, Time now);
  void note_kill(const Tracked& tracked);
  void note_start(const Tracked& tracked, Time now);
  void note_node(Tracked& tracked, Time now) const;
  void note_openness(Tracked& tracked) const;

  // jobs.cpp
  void note_job(Tracked& runner, const model::JobEvent& event, Time now);
  void check_against_offer(const model::Statistics& said, Time now);

  // writes.cpp
  void begin(const NewPod& pod, Time now);
  void begin(const MakeWay& action, Time now);
  void begin(const Mark& action, Time now);
  Tracked* begin_write(const PodRef& ref);
  Tracked* end_write(const PodRef& ref, const Outcome& outcome, Time now);
  /// Runs `change`, after which the pod's part has the promise that it had before, with no heir.
  void keeping_promise(Tracked& heir, const std::function<void()>& change);
  void note_still_busy(Tracked& runner, Time now);
  void note_failed_start(Time runner_since, Failure failure, Time now);
  void note_failed_reservation(PodRefused refusal, Time now);

  PoolState state_;
  Ledger* ledger_;
  QuotaLedger::Account account_;
  std::vector<Notice> notices_;
};

}  // namespace berth::plan
