#pragma once

#include <algorithm>

#include "base/time.hpp"
#include "plan/jobs/polls.hpp"

// How long the decisions wait, and for what. What follows from GitHub's protocol is in jobs/.
namespace berth::plan {

// The cache.

/// Nodes and pods come through different watches, so what is known of one may be newer than of the other.
inline constexpr Duration node_cache_lag = 2s;
/// Until the cache shows a write, the same one must not be made again.
inline constexpr Duration cache_lag = 3s;
/// A created pod that the cache has not shown by then came and went as a list began.
inline constexpr Duration cache_patience = 2min;

/// The quota controller gives back the share of a pod that has ended or gone by then.
inline constexpr Duration quota_lag = 1s;

/// Until the garbage collector has also taken that pod's Secret and claims. A quota that is short for longer is too
/// small.
inline constexpr Duration overdraft_patience = 5s;

// Failures.

/// A pause that doubles with each failure in a row.
struct BackOff {
  Duration first;
  Duration longest;

  [[nodiscard]] constexpr Duration after(int failures) const {
    return std::min(longest, first * (std::int64_t{1} << std::clamp(failures - 1, 0, 16)));
  }
};

/// Most failed writes on a pod are conflicts or blips. One that is refused for good costs two calls a minute.
inline constexpr BackOff write_back_off{500ms, 30s};
/// Each runner that fails to start uses up a registration, of which GitHub allows few.
inline constexpr BackOff start_back_off{1s, 80s};
/// The pool offers nothing new meanwhile, so it soon notices that the refusal has been mended.
inline constexpr BackOff reservation_back_off{500ms, 15s};

// The scheduler.

/// A pinned pod that has been turned down for this long will not get its room.
inline constexpr Duration bind_patience = 5s;
/// How long a swap's writes are tried again after a failure that may pass.
inline constexpr Duration swap_patience = 10s;
/// For a successor whose room is there by the ledger: a neighbour's swap may keep it out for as long as that lasts.
inline constexpr Duration successor_patience = swap_patience + bind_patience;
/// For a pod that is nominated or waits for a volume, and for a successor to start.
inline constexpr Duration slow_bind_patience = 2 * successor_patience;
/// For a pinned pod that the scheduler has not got to at all.
inline constexpr Duration scheduling_patience = 3min;
/// How long a pod that may be scheduled is left to the scheduler, with its own preemption.
inline constexpr Duration scheduler_turn = 1s;
/// For a swap's writes, before the deadline of a placeholder with a very short life.
inline constexpr Duration least_renewal_time = 700ms;
/// How often a swap looks whether that turn is over.
inline constexpr Duration turn_review = 20ms;
/// A hand-over that takes longer no longer holds up refills, and room that comes free by itself does so sooner.
inline constexpr Duration hand_over_time = 2 * scheduler_turn;

// Jobs.

/// GitHub reports a job's end within moments of its runner's, and may refill it in the same message.
inline constexpr Duration report_delay = 1s;
/// By then the poll that offered an ended job's room has usually lapsed, so a placeholder would be made in vain.
inline constexpr Duration vacancy_patience = report_delay + Polls::echo;
/// For the job of a runner that exited cleanly before GitHub said that it had one, or that outlives a cancelled job.
inline constexpr Duration report_patience = 5s;
/// For a pod whose runner has exited to end by itself.
inline constexpr Duration wind_down_patience = 5s;
/// How long a hook's pod waits for lost room to be reserved again, before it competes at its own priority.
inline constexpr Duration gate_patience = 10s;
/// The same while a placeholder looks for that room on any node: time to clear one, and half of what the hooks wait.
inline constexpr Duration search_patience = 5min;
/// A running job waits for its pod to be steered, so failed writes are repeated sooner than others.
inline constexpr Duration longest_steering_pause = 4s;
/// GitHub's counts and the cluster disagree for moments; a surplus of runners must outlast those.
inline constexpr Duration surplus_patience = 2s;
/// Until GitHub is asked again which of the busy runners it no longer counts. That takes a call for each.
inline constexpr Duration questioning_pause = 1min;
/// How long naming a job on its pod may wait behind a burst's launches.
inline constexpr Duration naming_patience = 30s;
/// Between calls for jobs that GitHub counts and no message has named, in case that count is wrong for good.
inline constexpr Duration recall_spacing = 10s;

// Runners.

/// A trial runner that stays up this long shows that runners start again.
inline constexpr Duration trial_time = 10s;
/// For a node that is not ready to come back.
inline constexpr Duration node_patience = 1min;
/// For a pull or a configuration that fails. GitHub would take the job back long before the start time-out.
inline constexpr Duration trouble_patience = 30s;
/// An idle runner is moved no sooner, so that one whose successor is no better off is not replaced without end.
inline constexpr Duration runner_rest = 30s;

// Nodes on which pods do not start.

/// For a kubelet's complaint to pass, before another node is tried.
inline constexpr Duration suspicion_patience = 3s;
/// Until such a node is tried again. It doubles with each failure.
inline constexpr Duration first_node_pause = trial_time;
inline constexpr Duration longest_node_pause = 15min;
/// After several nodes have failed alike, for how long no other is suspected.
inline constexpr Duration template_blame_time = 2min;

// Looking for room.

/// Room comes free through any pod's end, which wakes no pool, so one looks this often while that matters.
inline constexpr Duration look_spacing = 2s;
/// After a node has turned down a placeholder that it had room for by the ledger.
inline constexpr Duration move_back_off = 1min;
/// A look for nodes that could go takes a pass over all nodes for each that has idle room.
inline constexpr Duration least_gathering_spacing = 10s;
inline constexpr Duration gathering_spacing_per_node = 30ms;
/// Placeholders on a node of Karpenter's are renewed together, once in this many times `pendingTimeout`.
inline constexpr int quiet_timeouts = 12;
/// Measuring takes a pass over all nodes, so a busy cluster's changes are taken together.
inline constexpr Duration survey_spacing = 1s;

// Sharing.

/// The allocator passes over nodes, so its part of the operator's time stays the same as a cluster grows.
inline constexpr Duration least_allocation_spacing = 1s;
inline constexpr Duration allocation_spacing_per_node = 3ms;
inline constexpr Duration turf_spacing_per_node = 10 * allocation_spacing_per_node;
/// While a pool lacks room and none is being made, since time alone brings turns.
inline constexpr Duration allocation_review = 5s;
/// A pool under a cap waits this long at most for each rise.
inline constexpr Duration cap_spacing = 250ms;
/// For an autoscaler to add a node, before Pending slots leave their part of a cap to pools that can use it.
inline constexpr Duration node_wait = 5min;
/// For an autoscaler to see a Pending slot, after any delay. The node that it orders then comes even if the slot goes.
inline constexpr Duration node_order_wait = 2min;
/// Until a pool that no node fits may again keep another from its only slot for that long.
inline constexpr Duration node_retry_pause = 15 * node_order_wait;
/// Until a node is cleared again on which the scheduler did not use the room.
inline constexpr Duration futile_pause = 2min;
/// A pool with a queue and nothing running then gets one slot, whatever the priorities and guarantees.
inline constexpr Duration longest_starvation = 10min;
inline constexpr Duration served_half_life = longest_starvation;
/// The part of their nodes' time that pools' looks may cost.
inline constexpr double look_budget = 0.05;
/// A look holds its slot for a poll, some of which are longer than usual, and for the swaps around it.
inline constexpr Duration look_time = Polls::usual_lifetime + 8s;
/// A look that came sooner could keep the room of the last, abandoned poll from the pool that waits for it.
inline constexpr Duration shortest_look_pause = Polls::assumed_lifetime + slow_bind_patience;
/// Beyond this the budget gives way, long before GitHub cancels a job that has queued for a day.
inline constexpr Duration longest_look_pause = 4h;
/// A source of demand may miss a job.
inline constexpr Duration reported_look_pause = 15min;
/// A job is taken if its runner can be registered within this time.
inline constexpr Duration registration_patience = 15s;
/// GitHub says when to try again in whole seconds, and counts a call before its reply is here.
inline constexpr Duration registration_margin = 1s;
/// A limit that was learnt from a refusal is then tried again, since others may have been using part of GitHub's.
inline constexpr Duration longest_learnt_limit = 10min;

// Node groups.

/// Between plans. A machine takes minutes to boot, so nothing is gained by planning for every event.
inline constexpr Duration group_plan_spacing = 500ms;
/// Pods that are made together are packed together, as Cluster Autoscaler does it.
inline constexpr Duration batching_time = 2s;
/// A failure after so long without one has another cause, so its back-off starts afresh.
inline constexpr Duration group_failure_memory = 3h;
/// How long a cordon stands before its node is looked at again, so that bindings under way can land.
inline constexpr Duration cordon_settle_time = 2s;
/// A cordon that has not led to lower replicas by then is lifted.
inline constexpr Duration removal_patience = 1min;
/// With no group to ask, a marked node may yet be on its way out. By then it would have gone.
inline constexpr Duration orphan_patience = 10min;
/// Nothing tells the groups that a pool has let go of its room.
inline constexpr Duration promise_review = 1s;
/// For another owner of a group's replicas to undo a write: Flux's usual interval, and a little more.
inline constexpr Duration slowest_rival = 11min;
/// Until Berth tries again, since each write that is undone may boot a machine in vain.
inline constexpr Duration rivalry_pause = 30min;

}  // namespace berth::plan
