#pragma once

#include "plan/room/ledger.hpp"
#include "plan/sharing/registrations.hpp"
#include "plan/state.hpp"
#include "plan/waits.hpp"

namespace berth::plan {

/// The world outside the pool.
struct Surroundings {
  const Ledger* ledger = nullptr;
  /// What the namespace's quotas have left.
  std::vector<QuotaRoom> quotas;
  /// Those of the pool's scope at GitHub.
  const Registrations* registrations = nullptr;
  /// Some pool's placeholders have the default priority class.
  bool has_default_class = false;
  /// The cache cannot be trusted.
  bool stale = false;
  Time wall_time;
  std::uint64_t name_seed = 0;
};

struct Counts {
  /// Unclaimed slots.
  int wanted = 0;
  int reserved = 0;
  int pending = 0;
  /// Jobs: reported by a source and not yet taken, and taken with no room yet.
  int queued = 0;
  int without_room = 0;
  int starting_runners = 0;
  int idle_runners = 0;
  int busy_runners = 0;
  int failed_runners = 0;
  int desired_runners = 0;
  /// The limits in force, after schedules.
  int spare = 0;
  int min_runners = 0;

  /// In place of GitHub's, since jobs run on while the pool has no session.
  [[nodiscard]] model::Statistics as_statistics() const {
    return {.assigned_jobs = busy_runners,
            .running_jobs = busy_runners,
            .registered_runners = busy_runners + idle_runners,
            .busy_runners = busy_runners,
            .idle_runners = idle_runners};
  }
  bool operator==(const Counts&) const = default;
};

struct Plan {
  std::vector<Action> actions;
  Offer offer;
  Counts counts;
  /// What keeps the pool from the room that it wants, and its workflow and step pods from their nodes.
  std::optional<RoomWait> room_wait;
  std::optional<HookWait> hook_wait;
  /// The suspected nodes that it keeps off.
  std::vector<Name> shunned;
  /// Runners fail to start, so the pool takes no jobs until a trial runner stays up.
  bool failing = false;
  bool recovered = false;
  /// A runner cannot get its JIT config, so the pool takes no more jobs until it has.
  bool registration_stalled = false;
  /// GitHub's limit allows no more registrations before then.
  std::optional<Time> registrations_resume_at;
  /// Parts of slots, by ID and index, that give up their promise.
  std::vector<std::pair<Name, std::size_t>> dropped_promises;
  /// Pods change slots, so nothing else was decided. Once that is on the books, decide again.
  bool regroups = false;
  Memory memory;
  /// The next deadline.
  std::optional<Time> wake_at;
};

/// What to do about one pool now. It is pure: the same arguments give the same plan.
Plan decide(const PoolState& state, const Surroundings& world, Time now);

}  // namespace berth::plan
