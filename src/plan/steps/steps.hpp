#pragma once

#include "plan/steps/draft.hpp"

// The steps of decide() that are about a pool as a whole. What becomes of each slot is in slot/rules.cpp.
namespace berth::plan {

/// nodes.cpp: finds the nodes on which its pods do not start.
void judge_nodes(Draft& draft);

/// runners.cpp: retires those that are finished, broken or not needed, and registers and protects the others.
void tend_runners(Draft& draft);
/// Keeps a new process from taking the room that this finished runner has left for its slot's.
void give_up_record(Draft& draft, const Tracked& runner);
model::Protection idle_protection(const Draft& draft, const Name& node_name);
/// workers.cpp: for a WorkerPool, takes its place.
void count_workers(Draft& draft);
/// Sends gated workers to secured slots.
void steer_workers(Draft& draft);

/// demand.cpp
void set_target(Draft& draft);
/// The room that the pool may not go below: what it has taken, and what a live offer stands on.
int committed_room(const Draft& draft);
/// Jobs that the pool has acquired and GitHub does not count yet.
int uncounted_jobs(const Draft& draft);
/// Jobs that GitHub counts, and that the pool only infers to have ended. They get no runner, but keep their room.
int discounted_jobs(const PoolState& state);
/// Vacant slots that are on offer for a job which GitHub still counts. The others are not offered again.
int settling_slots(const Draft& draft);

/// refill.cpp: makes new slots, up to the target.
void refill(Draft& draft);
/// Reserves the parts that a slot lacks. False if one of them has to wait.
bool complete(Draft& draft, const SlotView& slot);
/// Charges `quotas`, or makes their shortage the pool's wait.
bool take_quota(Draft& draft, std::vector<QuotaRoom>& quotas, const model::Resources& charge);
/// Launches a placeholder unless a quota, slow start or a back-off is in the way. The first such cause becomes the
/// pool's wait.
bool reserve(Draft& draft, NewPod pod);

/// halves.cpp: gives a slot that lacks a part that of a slot which is further behind. True if any was moved.
bool regroup(Draft& draft);
/// Trades placeholders that have no partner for one of the other kind.
void trade_halves(Draft& draft);

/// offer.cpp
Offer make_offer(Draft& draft);
/// Its room has long had no pod, and is offered anew only once the scheduler can see it.
bool awaits_successor(Draft& draft, const SlotView& slot);

/// claim.cpp: says what the pool holds, wants and lacks, for the allocator.
void state_claim(Draft& draft);
/// beacons.cpp: marks the nodes that are being cleared for it.
void tend_beacons(Draft& draft);

/// overflow.cpp: keeps a new placeholder to the nodes that exist while the scale-up delay lasts, or to burst nodes.
void hold_overflow(Draft& draft, NewPod& pod);
/// Releases such placeholders once their delay is over, or they miss a node with room. Their slots then replace them.
void review_overflow(Draft& draft);

/// moves.cpp: notes the nodes that could go if the pool's idle room left them.
void find_needless_nodes(Draft& draft);
/// Each pod that comes or goes restarts Karpenter's wait to consolidate its node. So all placeholders that are pinned
/// there fall due at once, at a time that follows from the node's name.
void keep_node_quiet(const Draft& draft, NewPod& pod);
/// The slot has just been secured on a node that it should leave, and a better one has room for it.
bool is_about_to_move(Draft& draft, const SlotView& slot);
/// Moves spare slots and idle runners off such nodes and burst nodes, as far as there is room.
void move_idle_room(Draft& draft);

/// waits.cpp: says why placeholders have no room, and then why the pool has none.
void explain_placeholders(Draft& draft);
void explain_losses(Draft& draft);
void explain_hook_pods(Draft& draft);

}  // namespace berth::plan
