#pragma once

#include "simulate/agenda.hpp"
#include "simulate/scenario.hpp"

namespace berth::simulate {

/// How unreliable the world is. Each delay is drawn from zero up to its figure. With the defaults, calls take no time
/// and never fail.
struct Mishaps {
  Duration watch_lag{};
  /// Each way.
  Duration call_time{};
  Duration scheduling_time{};
  /// The odds that a call fails, and that it takes effect and fails all the same.
  double failed_call = 0;
  double half_failed_call = 0;
  /// The odds that the write of a status fails, if they are higher.
  double failed_status = 0;
  /// The odds that a message from GitHub repeats the last statistics, and that it lacks an event.
  double stale_statistics = 0;
  double lost_event = 0;
  /// The odds that an acknowledgement hangs for up to `longest_hang`, during which no poll is open.
  double hung_acknowledgement = 0;
  static constexpr Duration longest_hang = 10s;

  [[nodiscard]] bool disturb_calls() const { return call_time > 0s || failed_call > 0 || half_failed_call > 0; }
};

/// What all parts of one simulation share.
struct Setting {
  Agenda agenda;
  Dice dice;
  Timings timings;
  Mishaps mishaps;

  [[nodiscard]] Time now() const { return agenda.now(); }
  /// Of a request, or of its reply.
  Duration travel_time() { return dice.up_to(mishaps.call_time); }
};

}  // namespace berth::simulate
