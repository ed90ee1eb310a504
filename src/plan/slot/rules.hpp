#pragma once

#include "plan/steps/draft.hpp"

namespace berth::plan {

/// grade.cpp: reads each slot's state, and releases the pods that are of no more use to it.
void read_slots(Draft& draft);

/// rules.cpp: the pool's target is set between the two.
void apply_job_rules(Draft& draft);
void apply_stock_rules(Draft& draft);
/// For the steps that move a slot by themselves.
void move_to(Draft& draft, SlotView& slot, const SlotState& state);

// The rules. Each is true if the slot is to leave its state.

// swap.cpp
bool carry_on_swaps(Draft& draft, SlotView& slot);
bool renew(Draft& draft, SlotView& slot);
bool split_scout(Draft& draft, SlotView& slot);
bool finish_move(Draft& draft, SlotView& slot);

// job_room.cpp
bool withdraw_if_room_is_gone(Draft& draft, SlotView& slot);
bool keep_job_room(Draft& draft, SlotView& slot);
bool label_placeholders(Draft& draft, SlotView& slot);
/// Whether a new process would take one of its placeholders for another slot's.
bool is_mislabelled(const SlotView& slot);

// hand_over.cpp
bool reuse_if_undisputed(Draft& draft, SlotView& slot);
bool hand_over_if_offered(Draft& draft, SlotView& slot);
bool hand_over_for_taken_job(Draft& draft, SlotView& slot);

/// For a runner that no job is waiting for.
bool launch_on_trial(Draft& draft, const SlotView& slot);

// sentry.cpp
/// At most one for each node.
List<const Slot*> choose_sentries(Draft& draft);
bool hand_over_for_stranded_job(Draft& draft, SlotView& slot);
bool try_node_again(Draft& draft, SlotView& slot);

// stock.cpp
bool dismiss_sentry(Draft& draft, SlotView& slot);
bool abandon(Draft& draft, SlotView& slot);
bool yield_to_own_placeholder(Draft& draft, SlotView& slot);
bool release_if_disputed(Draft& draft, SlotView& slot);
bool release_if_needless(Draft& draft, SlotView& slot);
bool restore(Draft& draft, SlotView& slot);
bool reserve_again(Draft& draft, SlotView& slot);
bool release_if_unwanted(Draft& draft, SlotView& slot);
bool release_if_outgoing(Draft& draft, SlotView& slot);
bool release_if_cold(Draft& draft, SlotView& slot);
/// Whether a spent slot's room is where the pool wants it, and no other pod waits for it.
bool may_stay(Draft& draft, const SlotView& slot);

// What the rules share, in swap.cpp.

struct Successor {
  NewPod pod;
  /// The part whose room it gets.
  const Part* part = nullptr;
};
using Successors = boost::container::static_vector<Successor, 3>;

/// A placeholder for the part's room. With a runner, it has the priority of that runner's pods.
Successor placeholder_for(Draft& draft, const SlotView& slot, std::size_t part, const Name& runner = {},
                          model::Protection protection = model::Protection::none);
/// The one way in which room changes hands. False if it has to wait for another write, or for its turn on a node.
bool swap(Draft& draft, Successors successors, Why why);
/// The same for a pod that a hook or a Deployment has made.
bool make_way_for(Draft& draft, const Tracked& guest, const Slot& slot);
/// Whether other placeholders sit in the slot's vacant room.
bool is_squatted(Draft& draft, const SlotView& slot);
/// Its room is where the pool wants it, and no other pool has or is to get it.
bool is_undisputed(Draft& draft, const SlotView& slot);
bool is_due(Draft& draft, const Tracked& placeholder);
/// The room of a job's other pods, as its runner is to record it. Lost room has no node.
std::vector<model::Room> rooms_of(const Slot& slot, const model::SlotShape& shape);

}  // namespace berth::plan
