#pragma once

// All that `berth simulate` has found, and the choice among a sweep's settings.

#include "forecast/routing.hpp"
#include "forecast/sweep.hpp"
#include "simulate/replay.hpp"

namespace berth::forecast {

struct Trial {
  /// Empty for the settings as given.
  Combination settings;
  simulate::Tally tally;
  std::vector<simulate::Tally> pools;
  /// Those of pools that complete no job under any of the sweep's settings.
  std::int64_t hopeless_jobs = 0;

  [[nodiscard]] bool loses_jobs() const {
    return tally.completed == 0 || tally.completed + hopeless_jobs < tally.total;
  }
};

struct Sweep {
  /// What is left of each range's "=".
  std::vector<std::string> names;
  /// What the patches are for.
  std::vector<Json> objects;
  /// The first has the settings as given.
  std::vector<Trial> trials;
  std::optional<Duration> target;
  Destination destination;
};

struct Forecast {
  simulate::Scenario scenario;
  /// The trace's files, or that it was generated.
  std::string source;
  std::uint64_t seed = 1;
  LeftOut left_out;
  std::vector<Unmatched> unmatched;
  /// What was assumed or passed over, as sentences.
  std::vector<std::string> notes;
  simulate::Replay berth;
  std::optional<simulate::Replay> arc;
  std::optional<Sweep> sweep;

  [[nodiscard]] std::int64_t unmatched_jobs() const;
  /// Without any price, node-hours stand in for cost.
  [[nodiscard]] bool has_prices() const;
  [[nodiscard]] double expense(const simulate::Tally& tally) const;
};

inline constexpr std::string_view arc_caveat =
    "\"ARC (model)\" is a model of ARC's fixed-maximum policy, not a measurement of ARC: it takes jobs up to each "
    "pool's ceiling whatever the room, reserves nothing, and has no scaleUpDelay.";

/// Sets the trials' `hopeless_jobs`, and returns the pools that those belong to.
std::vector<std::size_t> excuse_hopeless_pools(Sweep& sweep);

/// The trials that lose no job and than which no cheaper one is as quick, cheapest first. Queue times leave lost jobs
/// out, so a setting could otherwise win by dropping them.
std::vector<const Trial*> frontier(const Sweep& sweep);

/// The first of the frontier that meets the target, if there are both.
const Trial* cheapest_on_target(const Sweep& sweep);

/// That one. Without a target, the cheapest whose p95 is within a tenth of the quickest's.
const Trial* best_of(const Sweep& sweep);

/// For programs.
Json to_json(const Forecast& forecast);

}  // namespace berth::forecast
