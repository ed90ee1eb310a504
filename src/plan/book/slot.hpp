#pragma once

#include <array>

#include <boost/container/small_vector.hpp>

#include "plan/book/tracked.hpp"
#include "plan/timing.hpp"

namespace berth::plan {

/// Room that is a slot's although none of its pods is bound there.
struct Promise {
  enum class Cause {
    /// A successor is on its way, or was meant to be.
    swap,
    job_ended,
  };

  model::Room room;
  Cause cause = Cause::swap;
  Time since;
  /// The runner whose job has ended.
  Name runner;
  /// The ledger's verdict: a pod that will not give way has taken the room.
  bool is_lost = false;
  /// A new process has read it from a runner's record, which may be behind.
  bool is_recovered = false;
  /// From then on the room may have had no pod for too long for a new offer to stand on it.
  Time stale_at = since + (cause == Cause::swap ? swap_patience : slow_bind_patience);
};

/// A slot's room for one pod. It has a tenant or a promise, or neither.
struct Part {
  /// The pod that is bound there.
  const Tracked* tenant = nullptr;
  std::optional<Promise> promise;
  /// The pod that is to be the tenant: a successor, or one that looks for other room.
  const Tracked* next = nullptr;
  /// A pod that waits to be steered there.
  const Tracked* guest = nullptr;

  /// The pod that the promise is kept for.
  [[nodiscard]] const Tracked* heir() const {
    if (!promise) return nullptr;
    return next != nullptr ? next : guest;
  }
  /// Nobody else has a better right to it.
  [[nodiscard]] bool has_own_room() const {
    return tenant != nullptr ? tenant->tenure != Tenure::squatting : promise && !promise->is_lost;
  }
  /// Empty without room.
  [[nodiscard]] const Name& node() const {
    static constinit const Name nowhere;
    if (tenant != nullptr) return tenant->pod.node;
    return promise ? promise->room.node : nowhere;
  }
  [[nodiscard]] const model::Resources& requests() const {
    return tenant != nullptr ? tenant->pod.requests : promise->room.requests;
  }
};

/// Room for one job, which passes from pod to pod. All its pods carry its ID as a label.
struct Slot {
  static constexpr std::size_t for_runner = 0;
  static constexpr std::size_t for_workflow = 1;
  static constexpr std::size_t for_steps = 2;

  Name id;
  /// That of its latest runner or placeholder.
  Name shape;
  /// Oldest first, with those that have no part any more.
  boost::container::small_vector<Tracked*, 4> pods;
  std::array<Part, 3> parts;
  /// Its job runs and needs nothing, so decisions only count it.
  bool is_steady = false;

  /// The runner or worker that has its room or is to get it, whether or not that has ended.
  [[nodiscard]] const Tracked* runner() const {
    const Part& part = parts[for_runner];
    for (const Tracked* pod : {part.guest, part.next, part.tenant}) {
      if (pod != nullptr && !pod->is_placeholder()) return pod;
    }
    return nullptr;
  }
  [[nodiscard]] bool is_scouting() const {
    return parts[for_runner].tenant != nullptr && parts[for_runner].tenant->pod.scout;
  }
};

}  // namespace berth::plan
