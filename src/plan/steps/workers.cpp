// A WorkerPool's Deployment makes the pods. Berth sends the gated ones to its warm room.

#include <algorithm>

#include "plan/slot/rules.hpp"
#include "plan/steps/steps.hpp"

namespace berth::plan {
namespace {

using model::Role;

bool has_room(const Tracked& worker) {
  const Part& part = worker.slot->parts[Slot::for_runner];
  return !worker.pod.gated || (part.promise && !part.promise->is_lost);
}

/// A pin cannot be undone. And a scheduler that preempts for several pods at once may lose track of one whose victim
/// had gone already, and not look at it again for five minutes.
bool is_stuck(Draft& draft, const Tracked& worker) {
  if (!worker.at.turned_down) return false;
  if (worker.is_successor()) return draft.reached(*worker.at.turned_down + bind_patience * 2);
  const model::Node* nominee = draft.node(worker.pod.nominated_to);
  if (nominee == nullptr || !draft.reached(*worker.at.turned_down + slow_bind_patience)) return false;
  draft.reached(draft.now + look_spacing);
  return with_pod_slot(worker.pod.requests).fits_in(draft.ledger.visible_room(*nominee));
}

/// False if the worker has to wait for a slot.
bool steer(Draft& draft, const Tracked& worker) {
  if (!draft.can_write(worker)) return true;
  // A worker of an earlier template may not fit the slots of this one.
  if (worker.pod.revision == draft.state.settings.revision) {
    for (SlotView& slot : draft.slots) {
      const bool is_its_own = slot.slot == worker.slot && slot.parts.front().grade == Grade::held;
      const bool is_free = slot.is<Secured>() && !slot.is_outgoing && slot.parts.front().part->next == nullptr;
      if ((!is_its_own && !is_free) || !make_way_for(draft, worker, *slot.slot)) continue;
      move_to(draft, slot, Swapping{.is_for_runner = true});
      return true;
    }
    if (draft.stock.secured > 0 || draft.spec.placement.holds_overflow()) return false;
  }
  draft.act(worker, Steer{.pod = worker.ref(), .role = Role::worker});
  return true;
}

/// The API server cannot see a hook's headroom or the room between two pods, and would let a worker have either. So the
/// Deployment is asked only for workers that the ledger has quota for.
void set_replicas(Draft& draft, int ending) {
  const auto [wanted, is_held_back] = replicas_of(draft.state);
  int& replicas = draft.plan.memory.replicas.emplace(draft.state.memory.replicas.value_or(draft.crew.jobs));
  const auto& overdrawn_since = draft.state.memory.overdrawn_since;
  // Or a rollout would lose one more worker for each that is slow to end.
  if (overdrawn_since && draft.reached(*overdrawn_since + overdraft_patience))
    replicas = std::min(replicas, draft.crew.jobs + ending);
  // The cache may still show workers that the Deployment has been told to end, and whose quota is another pool's now.
  if (draft.shape == nullptr ||
      std::ranges::none_of(draft.world.quotas, [](const QuotaRoom& quota) { return quota.left.has_debt(); }))
    replicas = std::max(replicas, draft.crew.jobs);
  replicas = draft.quotas.empty() ? wanted : std::min(wanted, replicas);
  if (draft.shape == nullptr || draft.quotas.empty()) return;

  const model::Resources worker = worker_charge(draft.state);
  const model::Resources charge = worker + replacement_charge(draft.quotas, worker);
  std::vector<QuotaRoom> beside_hooks;
  beside_hooks.reserve(draft.quotas.size());
  for (const QuotaRoom& quota : draft.quotas) beside_hooks.push_back({.name = quota.name, .left = quota.beside_hooks});
  // One beyond its share too, or its claim would rise again as soon as a cap had followed it down.
  for (; replicas < wanted + (is_held_back ? 1 : 0); ++replicas) {
    draft.quota_shortage = charge_quotas(beside_hooks, charge);
    draft.target.has_most_workers = draft.quota_shortage.has_value();
    if (draft.quota_shortage || replicas == wanted || !take_quota(draft, draft.quotas, charge)) break;
  }
  if (!draft.quota_shortage) return;
  draft.quota_shortage->is_for_worker = true;
  draft.quota_shortage->has_replacement = draft.quota_shortage->needed > worker[draft.quota_shortage->resource];
}

}  // namespace

void count_workers(Draft& draft) {
  Crew& crew = draft.crew;
  int ending = 0;
  for (const Tracked& worker : draft.pods()) {
    if (worker.pod.role != Role::worker || worker.pod.finished()) continue;
    if (!worker.alive()) {
      ++ending;
      continue;
    }
    ++crew.jobs;
    // It has never run, and the Deployment makes another.
    if (is_stuck(draft, worker)) draft.release(worker, Why::stuck);
    if (has_room(worker)) crew.runners.push_back(&worker);
  }
  crew.desired = crew.jobs;
  set_replicas(draft, ending);
}

void steer_workers(Draft& draft) {
  for (const Tracked& worker : draft.pods()) {
    if (worker.pod.role == Role::worker && worker.alive() && !has_room(worker) && steer(draft, worker))
      ++draft.crew.launched;
  }
}

}  // namespace berth::plan
