#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simulate/operator.hpp"
#include "tests/simulation/room.hpp"

namespace berth::test {

struct Breach {
  /// As numbered in docs/reliability.md.
  int promise = 0;
  std::string words;
};

/// Holds the operator to the promises that can be checked at every step, by what is true in the model.
class Promises : public simulate::Watcher {
 public:
  Promises(simulate::World* world, const std::vector<simulate::PoolRecord>* records);

  /// The first one.
  std::optional<Breach> breach;
  void fail(int promise, std::string words);

  /// The operator whose plans these are; null while none runs.
  void follow(const simulate::Operator* running);
  void check_plan(std::size_t pool, const plan::Plan& plan);
  void check_step();
  void pod_changed(const simulate::Pod& pod, Change change) override;

  /// Something from outside may take room until then.
  void excuse_until(Time time) { excused_until_ = std::max(excused_until_, time); }
  void note_silence(Duration duration);
  [[nodiscard]] bool is_silent() const { return world_->now() <= silent_until_; }

 private:
  struct PoolWatch {
    plan::Plan last;
    /// The highest that it has had, and that of its last decision.
    int floor = 0;
    int floor_now = 0;
    std::optional<Time> short_since;
    /// Since when its status has counted jobs without room.
    std::optional<Time> reported_since;
    std::optional<Time> unexplained_since;
    int unstarted = 0;
  };
  struct Release {
    std::size_t pool = 0;
    RoomLedger::Side side{};
    /// What GitHub could act on when the release was decided, as far as there was room for it.
    int offered = 0;
    int other_halves = 0;
    std::string name;
  };

  [[nodiscard]] Time view_time() const;
  [[nodiscard]] int room_of(std::size_t pool, Time since) const;
  [[nodiscard]] const std::string& name_of(std::size_t pool) const { return (*records_)[pool].model.key.name; }
  [[nodiscard]] int other_halves_of(const simulate::Pod& pod) const;
  [[nodiscard]] bool is_known_to_run(const simulate::Pod& pod) const;
  [[nodiscard]] bool has_slipped_in(const simulate::Pod& pod, plan::Why why) const;
  void check_offer(std::size_t pool, const plan::Plan& plan, Duration slack);
  void check_acquisition(std::size_t pool, const plan::Acquire& acquire, plan::Offer offer);
  void cancel_releases(const std::vector<plan::Removal>& handed_over);
  void check_hand_over(const plan::Launch& launch, std::size_t pool);
  void check_release(const Release& release);
  void check_taken_jobs(std::size_t pool);
  void check_wait(std::size_t pool);
  void check_deletion(const simulate::Pod& pod);

  simulate::World* world_;
  const std::vector<simulate::PoolRecord>* records_;
  const simulate::Operator* operator_ = nullptr;
  RoomLedger room_;
  std::vector<PoolWatch> pools_;
  std::map<simulate::PodId, Release> releases_;
  std::vector<Release> released_;
  Time excused_until_;
  Time silent_from_;
  Time silent_until_;
  Time next_wait_check_;
  /// The worst that the watches and calls have been.
  Duration lag_;
};

}  // namespace berth::test
