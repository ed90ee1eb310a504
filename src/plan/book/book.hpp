#pragma once

#include "plan/decide.hpp"
#include "plan/room/quota_ledger.hpp"

namespace berth::plan {

/// Something that happened to a pool which its owner should hear of.
struct Notice {
  std::string reason;
  std::string message;
  /// Nothing was lost, but GitHub did not do as Berth assumes.
  bool is_surprise = false;
};

/// Keeps one pool's state up to date from what is observed, what is decided and how that went. It does no I/O.
class Book {
 public:
  Book(model::Key key, const NodeIndex* nodes, Occupancy* occupancy, Holds* holds, QuotaLedger* ledger);
  Book(const Book&) = delete;
  Book& operator=(const Book&) = delete;
  ~Book();

  [[nodiscard]] const PoolState& state() const { return state_; }
  void configure(Settings settings);
  void set_demand(Demand demand) { state_.demand = demand; }
  void set_sized(Ceiling sized) { state_.sized = std::move(sized); }
  void set_autoscaled(Autoscaled autoscaled) { state_.autoscaled = std::move(autoscaled); }
  std::vector<Notice> take_notices() { return std::exchange(notices_, {}); }

  // book_pods.cpp: the cluster.
  /// `adopted`: it existed before this process saw it.
  void observe(const model::Pod& pod, bool adopted, Time now);
  void forget(const Name& name, Time now);
  /// The pod is being deleted, and its room is already counted as free or as held for its successor.
  [[nodiscard]] bool has_given_up_room(const model::Pod& pod) const;
  /// For a pod on that node. True if the change bears on the pool.
  bool node_changed(const Tracked& resident, Time now);
  /// Whether it has a vacancy there, or a pod on its way.
  [[nodiscard]] bool awaits_room_on(const Name& node) const;
  /// Has the next decision look at the pod, even if its job is steady.
  void attend_to(const Tracked& tracked) { find(tracked.name()); }

  // book_jobs.cpp: GitHub.
  Polls& polls() { return state_.polls; }
  void note_surprise(std::string reason, std::string message) {
    notices_.push_back({std::move(reason), std::move(message), true});
  }
  /// Hearing the same news twice changes nothing.
  void hear(const model::JobNews& news, Time now, Time wall_time);
  /// Whether they are worth asking for after an empty poll, in case the last were wrong.
  [[nodiscard]] bool doubts_statistics() const;
  /// GitHub counts available jobs that no message has named, although the pool has room. They must be asked for, but
  /// no more often than `recall_spacing`.
  [[nodiscard]] bool lacks_available_jobs() const;
  static constexpr Duration recall_spacing = 10s;
  /// With `--no-poll-restart`, the next chance may be a whole poll away.
  static constexpr int recall_attempts = 3;
  void lose_session();
  /// `won` is unset if the call failed.
  void acquired(const Acquire& action, std::optional<int> won, Time now);

  // book_writes.cpp: Berth's own writes.
  /// Records the plan's memory, and its actions as under way. Removals go through mark_leaving().
  void commit(const Plan& plan, Time now);
  /// Gives up on the displaced placeholders that no plan has made again.
  void forget_displaced();
  void mark_leaving(const Name& name);
  void removal_failed(const PodRef& pod, Time now);
  void created(const NewPod& pod, const Name& uid, const Outcome& outcome, Time now);
  void launched(const Launch& launch, bool succeeded);
  void finished(const MakeWay& action, const Outcome& outcome, Time now);
  void finished(const Register& action, const Outcome& outcome, Time now);
  void finished(const Retire& action, const Outcome& outcome, Time now);
  void finished(const Mark& action, const Outcome& outcome, Time now);
  void finished(const Steer& action, const Outcome& outcome, Time now);
  /// After a list of all its pods: those that were created before it began, and are still unseen, have come and gone.
  void forget_unlisted(Time began, Time now);
  /// Drops records of pods that were created and that the cache never showed, and doubts about nodes that have come
  /// back. Returns when to look again.
  std::optional<Time> expire(Time now);

 private:
  struct Before {
    explicit Before(const model::Pod& pod) : existed(!pod.uid.empty()), occupied_node(pod.occupies_node()) {}

    bool existed;
    bool occupied_node;
  };

  // book_steady.cpp. A pod is changed only through find(), which makes it active.
  Tracked* find(const Name& name);
  Tracked* find(const PodRef& ref);
  Tracked& add(const model::Key& pod);
  void enlist(const Tracked& tracked);
  void erase(const Tracked& tracked);
  void stir(Tracked& tracked);
  void set_steady_jobs_aside();

  void check_against_offer(const model::Statistics& said, Time now);
  void note_progress(Tracked& tracked, bool adopted, Time now);
  void note_binding(Tracked& tracked);
  void note_end(Tracked& tracked, Before before, bool was_serving, Time now);
  void note_lost_placeholder(const Tracked& tracked, Time now);
  void open_vacancy(const Name& runner, const Tracked& ended, const Name& shape, Time now);
  bool fill_vacancy_with(Tracked& placeholder);
  void drop_vacancy(const Name& runner);
  void note_node(Tracked& tracked, Time now) const;
  void note_openness(Tracked& tracked) const;
  void close_hold(Tracked& tracked);

  void begin(const NewPod& pod, bool has_room, Time now);
  Tracked* begin_write(const PodRef& ref);
  Tracked* end_write(const PodRef& ref, const Outcome& outcome, Time now);
  void note_failed_start(Time runner_since, std::string reason, std::string message, Time now);
  void note_failed_reservation(std::string reason, std::string message, Time now);

  PoolState state_;
  const NodeIndex* nodes_;
  Occupancy* occupancy_;
  Holds* holds_;
  QuotaLedger::Account account_;
  std::vector<Notice> notices_;
};

}  // namespace berth::plan
