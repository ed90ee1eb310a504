#pragma once

#include "plan/room/ledger.hpp"
#include "plan/state.hpp"

namespace berth::plan {

/// A node that is being cleared for a pool that has waited too long.
struct Clearing {
  model::Key pool;
  Name node;
  Time waiting_since;
  /// The resources that are short there. Pods that use none of them may stay.
  std::vector<std::string> lacking;
  /// Unclaimed slots are not enough: jobs there must also end without a successor.
  bool drain = false;
  /// Placeholders that may stay all the same.
  std::set<model::Key> spared;

  bool operator==(const Clearing&) const = default;
};

/// The world outside the pool.
struct Surroundings {
  const Ledger* ledger = nullptr;
  /// What the namespace's quotas have left.
  std::vector<QuotaRoom> quotas;
  /// The pool's own, and those of pools that have waited longer.
  std::vector<Clearing> clearings;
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

  bool operator==(const Counts&) const = default;
};

/// Why something waits: a condition's reason, and words for a person.
struct Wait {
  std::string reason;
  std::string message;
};

struct Plan {
  std::vector<Action> actions;
  Offer offer;
  Counts counts;
  /// What keeps the pool from the room that it wants, and its workflow and step pods from their nodes.
  std::optional<Wait> room_wait;
  std::optional<Wait> hook_wait;
  /// The suspected nodes that it keeps off.
  std::vector<Name> shunned;
  /// Runners fail to start, so the pool takes no jobs until a trial runner stays up.
  bool failing = false;
  bool recovered = false;
  /// A runner cannot get its JIT config, so the pool takes no more jobs until it has.
  bool registration_stalled = false;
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
