#pragma once

#include <deque>
#include <optional>

#include "base/time.hpp"

namespace berth::plan {

struct RegistrationLimit {
  /// What GitHub publishes for each repository, organisation or enterprise.
  static constexpr int usual_runners = 1500;
  static constexpr Duration usual_window = 5min;

  /// Zero for any number.
  int runners = usual_runners;
  Duration window = usual_window;
};

/// The runners that the pools of one scope have registered lately, and how many more GitHub will allow.
class Registrations {
 public:
  explicit Registrations(RegistrationLimit limit) : known_(limit) {}

  void note_success(Time now);
  /// So the limit is lower than it seemed, or others share it, and is taken to be what the pools have just had of it.
  /// That is believed for four windows or ten minutes, or until GitHub allows more.
  void note_refusal(Duration retry_after, Time now);

  [[nodiscard]] RegistrationLimit limit(Time now) const { return now < learnt_until_ ? learnt_ : known_; }
  /// How many could be made at that time, if none is until then.
  [[nodiscard]] int free_at(Time time) const { return free_under(limit(time), time); }
  /// The same, but for a limit that is only believed. That keeps jobs from being taken, and none from being tried.
  [[nodiscard]] int worth_trying(Time now) const { return free_under(known_, now); }
  /// When either is next above zero.
  [[nodiscard]] Time next_free(Time now) const;
  [[nodiscard]] Time next_try(Time now) const { return next_under(known_, now); }

 private:
  [[nodiscard]] int free_under(RegistrationLimit limit, Time time) const;
  [[nodiscard]] Time next_under(RegistrationLimit limit, Time now) const;

  RegistrationLimit known_;
  RegistrationLimit learnt_;
  Time learnt_until_;
  Time paused_until_;
  std::deque<Time> made_;
};

}  // namespace berth::plan
