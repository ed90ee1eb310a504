#pragma once

#include <array>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plan/jobs/polls.hpp"
#include "simulate/process/pool_record.hpp"
#include "simulate/process/watches.hpp"
#include "tests/simulation/churn.hpp"
#include "tests/simulation/coverage.hpp"
#include "tests/simulation/room.hpp"

namespace berth::test {

struct Breach {
  /// As numbered in docs/reliability.md.
  int promise = 0;
  std::string words;
};

/// Holds the operator to its promises by what the model cluster and GitHub can see, the pools' specs and status
/// included. A fault excuses one job for each pod's room that it took, and only for as long as a poll lasts or that job
/// stays without room.
class Promises : public simulate::Watcher {
 public:
  Promises(simulate::World* world, const std::vector<simulate::PoolRecord>* records);

  /// The first one.
  std::optional<Breach> breach;
  void fail(int promise, std::string words);
  Coverage coverage;
  /// Placeholders in their own room that Berth's pods have preempted.
  int preemptions = 0;
  /// The most placeholders that were made in vain in one period.
  int worst_churn = 0;
  /// Promise 8 is checked from then on, and allows for jobs that long.
  Time calm_from = Time::max();
  Duration longest_job{};
  /// Null while no operator writes one.
  std::function<Json(std::size_t pool)> status_of;

  /// The operator is down, or its watches are silent, for this long.
  void note_crash(Duration duration);
  void note_silence(Duration duration);
  void note_broken_runners(std::size_t pool, Duration duration) {
    pools_[pool].broken_until = world_->now() + duration;
  }
  [[nodiscard]] bool is_silent() const { return world_->now() <= silent_until_; }
  /// Whether some node could hold all of one of its jobs.
  [[nodiscard]] bool could_run(std::size_t pool) const;
  void check_step();
  /// How the pool's room has changed since the last call, for a story. Empty if it has not.
  std::string tell_room(std::size_t pool);
  void check_acquisition(std::size_t pool);
  void check_hand_back(simulate::JobId job, std::size_t pool);
  void check_ending(simulate::JobId job, std::size_t pool, simulate::GitHub::Ending ending);
  void pod_changed(const simulate::Pod& pod, Change change) override;

 private:
  struct PoolWatch {
    /// The floors that it has had, each with the time at which it ended.
    std::vector<std::pair<int, Time>> floors;
    /// When one taken job last lacked room because of the floor or a fault, when two did, and so on.
    std::vector<Time> short_at;
    /// The time of the last step, and the losses at that very time.
    std::pair<Time, int> last_losses;
    /// Jobs whose pods a fault has stopped, and whose end GitHub has yet to report.
    int deaths = 0;
    /// When it ceased to have room for one job, for two, and so on.
    std::vector<Time> lost_room_at;
    /// The latest, in words.
    std::string shortfall;
    Time broken_until;
    std::optional<Time> unexplained_since;
    Time next_status_at;
    int unstarted = 0;
    std::set<std::string> told_places;
    int told_allowance = 0;
    /// Since when it has had jobs queued and none running, and since when no other pool has had any running either.
    std::optional<Time> starved_since;
    std::optional<Time> blocked_since;

    [[nodiscard]] int excused_jobs() const { return static_cast<int>(short_at.size()); }
  };

  /// The operator cannot have acted on anything later.
  [[nodiscard]] Time view_time() const;
  [[nodiscard]] const std::string& name_of(std::size_t pool) const { return (*records_)[pool].model.key.name; }
  [[nodiscard]] int floor_since(std::size_t pool, Time since) const;
  [[nodiscard]] Time offers_since() const;
  [[nodiscard]] int allowance(std::size_t pool) const;
  [[nodiscard]] int taken_jobs(std::size_t pool) const;
  [[nodiscard]] int shortfall(std::size_t pool, int room) const;
  /// The most that an operator can count on whose view is that old.
  [[nodiscard]] int room_in_view(std::size_t pool, Time since) const;
  /// False statistics stand until the poll ends, and a job that they brought lasts `beyond` that.
  [[nodiscard]] bool is_misled(std::size_t pool, Duration beyond = {}) const;
  [[nodiscard]] bool may_hand_back(std::size_t pool) const;
  [[nodiscard]] bool may_have_lost_room_unseen(std::size_t pool) const;
  /// Whether the check makes no allowance now.
  [[nodiscard]] bool is_strict(Check check, std::size_t pool) const;
  int take_new_losses(std::size_t pool);
  void note_room(std::size_t pool);
  void note_floor(std::size_t pool);
  void check_offer(std::size_t pool);
  void check_room(std::size_t pool);
  void check_wait(std::size_t pool);
  void check_starvation(std::size_t pool);
  void check_budgets();
  void check_churn(const simulate::Pod& pod, Change change);
  void check_deletion(const simulate::Pod& pod);
  void note_death(const simulate::Pod& pod);
  void measure_coverage();

  simulate::World* world_;
  const std::vector<simulate::PoolRecord>* records_;
  std::optional<RoomCensus> room_;
  std::vector<PoolWatch> pools_;
  Churn churn_;
  std::set<Name> dead_runners_;
  /// Of the last crash or silence.
  Time absent_from_;
  Time silent_until_;
  Time absent_until_;
  Time next_look_;
  Time measured_at_ = world_->now();
  /// The worst that the watches and calls have been, and the time that a changed offer takes to reach GitHub.
  Duration lag_;
};

}  // namespace berth::test
