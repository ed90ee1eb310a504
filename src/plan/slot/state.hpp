#pragma once

#include <variant>

#include <boost/container/static_vector.hpp>

#include "plan/state.hpp"

// A slot's state is read from its pods and the ledger at each decision, so a new process finds the same one.
// rules.cpp has the ways from one to another.
namespace berth::plan {

/// Some of its room has yet to be found.
struct Pending {};
/// Running placeholders hold all its room.
struct Secured {};
/// Its room is passing to new pods.
struct Swapping {
  bool is_for_runner = false;
};
/// Its runner is bound, and has no job.
struct Starting {};
struct Busy {};
/// Its runner has ended, and the room is still its own.
struct Spent {
  /// Unset until the job's pods have left.
  std::optional<Time> vacant_since;
  /// GitHub is about to report the job's end, and counts the job until then.
  bool is_unreported = false;
  /// Its runner could not be removed, and stays for a back-off.
  bool is_stuck = false;
};
/// A job's pod is all that is left of its room.
struct Lost {};
/// It marks a node that is of no use to the pool, whose other placeholders keep away from it. It is not offered.
struct Sentry {};
struct Released {};

using SlotState = std::variant<Pending, Secured, Swapping, Starting, Busy, Spent, Lost, Sentry, Released>;

/// How far one part of a slot has come, best first.
enum class Grade {
  held,
  /// A successor is on its way there, or has yet to start.
  passing,
  vacant,
  /// A placeholder is bound, and is not running or not settled.
  bound,
  squatting,
  /// Its pod, if it has one, is looking for a node.
  wanting,
};

struct PartView {
  const Part* part = nullptr;
  Grade grade = Grade::wanting;
  /// The placeholder that stands for it, unless that is of no more use.
  const Tracked* placeholder = nullptr;

  [[nodiscard]] bool has_room() const { return grade <= Grade::vacant; }
};

/// A slot as one decision sees it.
struct SlotView {
  const Slot* slot = nullptr;
  SlotState state;
  /// What it holds room for: the current shape if it is large enough for that. Null if that is forgotten.
  const model::SlotShape* shape = nullptr;
  /// Those that the shape needs.
  boost::container::static_vector<PartView, 3> parts;
  /// Its runner or worker, while that has a job or could take one.
  const Tracked* runner = nullptr;
  bool has_room = false;
  /// Outdated, on a node that is shunned, or yielding: no longer offered, and kept only for jobs that may still come.
  bool is_outgoing = false;
  /// Its runner would go to a node that is shunned.
  bool is_shunned = false;
  /// It has no runner, and its room goes to another pool.
  bool is_yielding = false;
  /// It is on a burst node although its pool would rather use fixed ones, or on a node that could go.
  bool is_misplaced = false;

  template <class State>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<State>(state);
  }
  [[nodiscard]] bool is_swapping_to_runner() const { return is<Swapping>() && std::get<Swapping>(state).is_for_runner; }
  [[nodiscard]] bool is_swapping_to_placeholders() const { return is<Swapping>() && !is_swapping_to_runner(); }
  [[nodiscard]] bool is_holder() const { return is<Starting>() || is<Busy>() || is_swapping_to_runner(); }
  [[nodiscard]] bool is_on_one_node() const {
    return shape != nullptr && shape->layout == model::SlotShape::Layout::one_node;
  }
};

/// A pool's slots by what they are good for.
struct Stock {
  /// Jobs and idle runners that have all their room.
  int holders = 0;
  /// Without a runner, and with all their room.
  int secured = 0;
  int outgoing = 0;
  /// Those of the outgoing ones that only a trial runner may use.
  int shunned = 0;
  int pending = 0;
  /// Spent ones: those whose pods are still leaving, the others, and those of them whose job is unreported.
  int emptying = 0;
  int vacant = 0;
  int unreported = 0;

  /// The slots that a taken job can be given.
  [[nodiscard]] int usable() const { return secured + outgoing - shunned; }
  /// `change` is 1 or -1.
  void count(const SlotView& slot, int change);
};

}  // namespace berth::plan
