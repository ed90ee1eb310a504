#pragma once

#include <optional>
#include <vector>

#include "model/pod.hpp"

// What a pool tells the allocator, and what it gets back. docs/architecture.md has the whole.
namespace berth::plan {

/// The scheduler turns down pods of this role.
struct Shortage {
  Time since;
  model::Role role = model::Role::runner_placeholder;
  int slots = 0;

  bool operator==(const Shortage&) const = default;
};

/// GitHub hides the jobs above an offer, so only a pool with some of its offer free knows that it has no queue.
struct Sight {
  enum class Kind {
    open,
    /// A job has taken the last of the offer, or there has been none yet.
    filled,
    /// It was taken away unused.
    withdrawn,
  };

  Kind kind = Kind::filled;
  Time since;

  bool operator==(const Sight&) const = default;
};

struct Claim {
  /// Slots that have all their room, and those that have only some.
  int held = 0;
  int halves = 0;
  /// All its slots, Pending ones too, or its offer if that is more.
  int committed = 0;
  /// Workers or jobs that have their pods, and jobs that are taken and have no room.
  int working = 0;
  int owed = 0;
  /// Runners that GitHub knows.
  int registered = 0;
  /// Slots for the work that it has or knows of, and those with its idle runners, spare and floor.
  int want = 0;
  int wish = 0;
  bool has_queue = false;
  /// Since when it has had a queue and nothing running.
  std::optional<Time> starved_since;
  /// Unset if it could not take another job anyway.
  std::optional<Sight> sight;
  std::optional<Shortage> shortage;
  /// When it last had no slot although it had waited for long enough that a node could have been ordered.
  std::optional<Time> waited_in_vain_at;
  bool lacks_quota = false;

  /// Its own halves may be what keeps it from room, even with no other pool there.
  [[nodiscard]] bool may_be_wedged() const { return shortage && halves > 0; }
  [[nodiscard]] bool has_lately_waited_in_vain(Time now) const;
  bool operator==(const Claim&) const = default;
};

/// How many jobs a pool has had lately, on average. It says whose turn it is where two pools do not fit together.
struct Served {
  double jobs = 0;
  Time at;

  /// If it has had `current` since.
  [[nodiscard]] Served until(Time now, int current) const;
};

/// A slot that goes to another pool once its job has ended and no poll offers it.
struct Yield {
  Name slot;
  model::Key to;
  bool is_half = false;

  bool operator==(const Yield&) const = default;
};

/// Room that is being made on one node.
struct Clearing {
  Name node;
  model::Role role = model::Role::runner_placeholder;
  int slots = 0;
  /// Those that have to end first.
  int jobs = 0;
  /// A Pending placeholder that is nominated there keeps others out of the room as it comes free.
  bool has_beacon = false;
  /// The pool's own placeholders of the other kind, which look for another node once the beacon is there.
  std::vector<Name> in_the_way;
  /// Since when nothing has been in the way.
  std::optional<Time> clear_since;

  bool operator==(const Clearing&) const = default;
};

/// One slot for one whole poll, for a pool that cannot see its queue.
struct Look {
  /// Its sight ended then.
  Time after;
  Time due;
  /// For how long a slot's worth of room has stood empty for it.
  Duration waste{};

  bool operator==(const Look&) const = default;
};

/// A pool's part of the nodes, while some pool lacks room.
struct Portion {
  /// Its slots, at the demand of the moment.
  int due = 0;
  /// Others have work for these nodes too, so it takes no job on the floor beyond its due.
  bool is_contested = false;
  /// Room is being made for another. What it gains meanwhile is not offered before the allocator has seen it.
  std::optional<int> offer_limit;
  /// By slot.
  std::vector<Yield> yields;
  std::vector<Clearing> clearings;
  /// The slots that it will hold once those are done.
  int goal = 0;
  /// The pools whose room it is to get or else competes for, and about when their polls let go of it.
  std::vector<model::Key> waits_for;
  std::optional<Time> idle_until;
  std::optional<Look> look;
  /// Nodes on which the scheduler has not used the room that was there, and when to try each again.
  std::vector<std::pair<Name, Time>> futile;

  /// The yields that are among Claim::held.
  [[nodiscard]] int whole_yields() const;
  bool operator==(const Portion&) const = default;
};

/// A pool's part of a limit that it shares with others.
struct Cap {
  enum class Kind { budget, quota, registrations };

  Kind kind = Kind::budget;
  Name name;
  /// Pending ones too.
  int slots = 0;
  /// The other pools that use the limit, if it holds this one back.
  std::vector<model::Key> waits_for;

  bool operator==(const Cap&) const = default;
};

struct Grant {
  std::optional<Cap> cap;
  std::optional<Portion> portion;

  /// Null if the slot stays.
  [[nodiscard]] const Yield* yield_of(const Name& slot) const;
  bool operator==(const Grant&) const = default;
};

}  // namespace berth::plan
