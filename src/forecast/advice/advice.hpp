#pragma once

#include <span>

#include "history/record.hpp"
#include "simulate/replay.hpp"

// Better settings, from the records. The caller simulates each, and asks here whether it is worth giving.
namespace berth::forecast {

/// With fewer jobs than these there is no advice on a pool, or on moving one of its jobs.
inline constexpr std::size_t least_jobs = 20;
inline constexpr std::size_t least_runs = 10;
/// In less, the quiet hours that a spare costs do not show, or that the busy ones recur.
inline constexpr Duration least_span_for_spares = 24h;
inline constexpr Duration least_span_for_schedules = 3 * least_span_for_spares;

struct Studied {
  const simulate::PoolModel* pool = nullptr;
  /// The RunnerPool.
  JsonView object;
  /// Those that ran, oldest first.
  std::vector<const history::Record*> records;

  /// How many of them have peaks.
  [[nodiscard]] std::size_t measured() const;
  [[nodiscard]] Duration span() const { return records.back()->first_seen() - records.front()->first_seen(); }
};

struct Advice {
  enum class Kind { requests_too_large, requests_too_small, smaller_pool, spare, schedule };

  Kind kind = Kind::spare;
  /// An index into the pools.
  std::size_t pool = 0;
  std::string summary;
  std::string evidence;
  /// A merge patch for the pool.
  JsonObject patch;
  /// Or these jobs go to another, by this edit of their workflow.
  std::vector<const history::Record*> moved;
  std::size_t to = 0;
  std::string edit;
};

std::string_view to_text(Advice::Kind kind);

std::vector<Advice> advise_on_requests(std::span<const Studied> pools, std::size_t index);
/// The few that would save most.
std::vector<Advice> advise_on_moves(std::span<const Studied> pools, std::size_t pool);
/// Alternatives, of which at most one is given.
std::vector<Advice> spares_to_try(std::span<const Studied> pools, std::size_t pool);

/// The one of the pool's tallies that cuts its waits or else its unused room by a fifth, if any does. No job may be
/// lost, nor the whole fleet's waits grow.
std::optional<std::size_t> choose_spare(std::size_t pool, const simulate::Replay& as_given,
                                        std::span<const simulate::Replay> trials);

}  // namespace berth::forecast
