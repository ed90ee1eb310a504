// Which pod has which part of which slot. It follows from the pods alone, so a new process finds the same.

#include <algorithm>

#include "plan/book/book.hpp"

namespace berth::plan {
namespace {

using model::Role;
using Cause = Promise::Cause;
using Kind = Footprint::Kind;

std::size_t part_for(const model::Pod& pod) {
  if (is_runner_side(pod.role) || pod.scout) return Slot::for_runner;
  return pod.role == Role::step || pod.for_steps ? Slot::for_steps : Slot::for_workflow;
}

/// A placeholder goes at once when it is deleted. A job's pod keeps its room until its containers have stopped.
bool has_or_seeks_room(const Tracked& tracked) {
  return tracked.alive() || (!tracked.is_placeholder() && tracked.pod.occupies_node());
}

/// Its successor is bound, so it is on its way out, or the next decision deletes it.
bool is_superseded(const Tracked& tracked) {
  const Part& part = tracked.slot->parts.at(tracked.part);
  return (tracked.is_placeholder() || !tracked.alive()) && part.tenant != nullptr && part.tenant != &tracked &&
         part.next != &tracked;
}

Footprint footprint_of(const Tracked& tracked, const PoolState& state) {
  const model::Pod& pod = tracked.pod;
  if (pod.occupies_node() && (!has_or_seeks_room(tracked) || is_superseded(tracked)))
    return {Kind::leaving, pod.node, with_pod_slot(pod.requests)};
  if (pod.occupies_node()) {
    // A sentry may mark a node that can take no more volumes or pods, and so holds none beside itself.
    model::Resources amount = with_pod_slot(pod.sentry ? pod.requests.without(model::attached_volumes) : pod.requests);
    const model::SlotShape* split = pod.scout && !pod.sentry ? state.settings.shape_or_current(pod.shape) : nullptr;
    if (split == nullptr) return {Kind::taken, pod.node, std::move(amount)};
    return {.kind = Kind::taken,
            .node = pod.node,
            .amount = amount + model::pod_slots(split->workflow_pods),
            .unseen_pods = split->workflow_pods};
  }
  if (tracked.is_successor() && tracked.has_job_priority() && !pod.gated && pod.node.empty() && !pod.finished())
    return {Kind::preemptor, pod.pinned_to};
  if (!tracked.alive() || pod.gated || tracked.is_successor()) return {};
  // While there is room enough, it is bound elsewhere in a moment.
  if (tracked.seeks_room() && !tracked.at.turned_down && !state.is_room_scarce) return {};
  return {Kind::rival, pod.pinned_to, with_pod_slot(pod.requests), pod.shape, pod.role};
}

/// As in Part.
struct Cast {
  const Tracked* tenant = nullptr;
  const Tracked* next = nullptr;
  const Tracked* guest = nullptr;
};

/// The part's pods. A job's pod goes before a placeholder, and else the later one.
Cast cast(const Slot& slot, std::size_t index) {
  const auto rank = [](const Tracked* pod) {
    return std::pair(!pod->is_placeholder() && pod->alive(), pod->at.created);
  };
  const auto promote = [&](const Tracked*& best, const Tracked* pod) {
    if (best == nullptr || rank(pod) >= rank(best)) best = pod;
  };
  Cast part;
  const Tracked* latest = nullptr;
  for (const Tracked* pod : slot.pods) {
    if (pod->part != index || !has_or_seeks_room(*pod)) continue;
    if (!pod->awaits_steering()) promote(latest, pod);
    if (pod->awaits_steering() && part.guest == nullptr) part.guest = pod;
  }
  if (latest == nullptr) return part;
  const bool is_bound = !latest->pod.node.empty();
  // A scout has the room of the other parts too, so it stays until Berth deletes it.
  const auto is_scout = [&](const Tracked* pod) { return pod->pod.scout && pod != latest && pod->alive(); };
  const bool follows_scout = is_bound && latest->is_placeholder() && latest->is_successor() &&
                             index == Slot::for_runner && std::ranges::any_of(slot.pods, is_scout);
  if (!is_bound || latest->pod.purpose == model::Purpose::move || follows_scout) {
    for (const Tracked* pod : slot.pods) {
      const bool precedes = pod != latest && pod->part == index && !pod->pod.node.empty() && has_or_seeks_room(*pod);
      if (precedes && (!latest->is_successor() || pod->pod.node == latest->pod.pinned_to)) promote(part.tenant, pod);
    }
  }
  (is_bound && part.tenant == nullptr ? part.tenant : part.next) = latest;
  return part;
}

/// A runner that goes before it is bound says nothing against its room, unless that is why it goes. A hook's pod may
/// have been bound and have ended unseen.
bool leaves_promise_standing(const Tracked& heir) {
  const std::optional<Reason>& reason = heir.writes.retired_for;
  return !heir.is_placeholder() && heir.pod.role != Role::worker && heir.pod.node.empty() &&
         !(reason && may_be_its_room(*reason));
}

/// A predecessor that reaches its deadline goes by itself, however far the swap has got.
Promise promise_for(const Tracked& successor, Time now) {
  Promise promise{{successor.pod.pinned_to, successor.pod.requests}, Cause::swap, now};
  for (const Tracked* old : successor.slot->pods) {
    if (old->part == successor.part && old->is_placeholder() && !old->ended() && old->at.started &&
        old->pod.lifetime > 0s)
      promise.stale_at = std::min(promise.stale_at, *old->at.started + old->pod.lifetime);
  }
  return promise;
}

/// What a hook or a Deployment has made says nothing about the slot.
const Tracked* pod_that_sets_shape(const Slot& slot) {
  const Part& first = slot.parts[Slot::for_runner];
  for (const Tracked* pod :
       {first.next, first.tenant, slot.parts[Slot::for_workflow].tenant, slot.parts[Slot::for_workflow].next,
        slot.parts[Slot::for_steps].tenant, slot.parts[Slot::for_steps].next}) {
    const bool tells = pod != nullptr && (pod->pod.role == Role::runner || pod->is_placeholder());
    if (tells && (pod->part == Slot::for_runner || !first.promise)) return pod;
  }
  return nullptr;
}

bool runs_undisturbed(const Tracked* tracked) {
  return tracked != nullptr && !tracked->is_placeholder() && tracked->at.running && tracked->seen && tracked->alive() &&
         tracked->writes.stage == Writes::Stage::none && !tracked->at.node_lost &&
         tracked->pod.protection == model::Protection::full;
}

bool is_steady(const Slot& slot, const Settings& settings) {
  const Tracked* runner = slot.parts[Slot::for_runner].tenant;
  if (!runs_undisturbed(runner) || !runner->has_job() || !runner->serving() || !runner->registered() ||
      runner->work.stray || runner->pod.job != runner->work.job)
    return false;
  const model::SlotShape* shape = settings.shape_or_current(runner->pod.shape);
  const int others = shape != nullptr ? shape->workflow_pods : 0;
  return count_of(slot.pods) == others + 1 && others <= 1 &&
         (others == 0 || runs_undisturbed(slot.parts[Slot::for_workflow].tenant)) &&
         std::ranges::none_of(slot.parts, [](const Part& part) { return part.promise.has_value(); });
}

void count_as_steady(PoolState& state, Slot& slot, bool steady) {
  slot.is_steady = steady;
  state.steady_jobs += steady ? 1 : -1;
  if (state.quotas.empty()) return;
  const QuotaUse use = quota_use(slot, state);
  steady ? state.steady_use.charged += use.charged : state.steady_use.charged -= use.charged;
  steady ? state.steady_use.committed += use.committed : state.steady_use.committed -= use.committed;
}

auto place_among(std::vector<const Slot*>& slots, const Name& id) {
  return std::ranges::lower_bound(slots, id, {}, &Slot::id);
}

}  // namespace

Tracked* Book::edit(const Name& name) {
  const auto found = name.empty() ? state_.pods.end() : state_.pods.find(name);
  if (found == state_.pods.end()) return nullptr;
  stir(*found->second.slot);
  return &found->second;
}

Tracked* Book::edit(const PodRef& ref) {
  Tracked* tracked = edit(ref.key.name);
  return tracked != nullptr && tracked->pod.uid == ref.uid ? tracked : nullptr;
}

/// A pod without the label is a hook's, a worker, or of a release that had none. It goes with its runner.
Tracked& Book::add(model::Pod pod, Time now) {
  Tracked& added = state_.pods[pod.key.name];
  const Tracked* runner = pod.slot.empty() || !is_placeholder(pod.role) ? state_.pod(pod.runner) : nullptr;
  Name id = runner != nullptr && runner != &added ? runner->slot->id : pod.slot;
  if (id.empty()) id = pod.runner.empty() ? pod.key.name : pod.runner;
  std::size_t part = part_for(pod);
  if (const auto known = state_.slots.find(id); known != state_.slots.end()) {
    const Slot& slot = known->second;
    // The request of a process that was killed can land after the next has made the same runner.
    if (pod.role == Role::runner && !pod.finished() && slot.runner() != nullptr && slot.runner()->alive())
      id = pod.key.name;
    if (pod.role == Role::workflow_placeholder && pod.slot.empty() && slot.parts.at(part).tenant != nullptr)
      part = Slot::for_steps;
  }
  added.pod.key = std::move(pod.key);
  added.pod.role = pod.role;
  added.at.created = now;
  // It has no part until its pod is filled in and reviewed.
  added.pod.phase = model::Phase::succeeded;
  house(added, id, part, now);

  const auto earlier =
      pod.role == Role::runner && id != added.name() ? state_.slots.find(added.name()) : state_.slots.end();
  if (earlier == state_.slots.end()) return added;
  for (Tracked* seen_first : auto(earlier->second.pods)) house(*seen_first, id, seen_first->part, now);
  return added;
}

void Book::erase(Tracked& tracked, Time now) {
  unhouse(tracked, now);
  ledger_->replace(tracked.footprint, {});
  if (!tracked.pod.node.empty()) ledger_->evict(tracked);
  state_.pods.erase(state_.pods.find(tracked.name()));
}

void Book::house(Tracked& tracked, const Name& slot_id, std::size_t part, Time now) {
  const auto [entry, is_new] = state_.slots.try_emplace(slot_id, Slot{.id = slot_id});
  Slot& slot = entry->second;
  if (is_new) state_.active.insert(place_among(state_.active, slot.id), &slot);
  stir(slot);
  if (tracked.slot != &slot) {
    if (tracked.slot != nullptr) unhouse(tracked, now);
    slot.pods.push_back(&tracked);
  }
  tracked.slot = &slot;
  tracked.part = part;
  arrange(slot, now);
}

void Book::unhouse(Tracked& tracked, Time now) {
  Slot& slot = *tracked.slot;
  stir(slot);
  slot.pods.erase(std::ranges::find(slot.pods, &tracked));
  arrange(slot, now);
  close_if_empty(slot);
}

void Book::close_if_empty(Slot& slot) {
  if (!slot.pods.empty() || std::ranges::any_of(slot.parts, [](const Part& part) { return part.promise.has_value(); }))
    return;
  state_.active.erase(place_among(state_.active, slot.id));
  state_.slots.erase(state_.slots.find(slot.id));
}

void Book::review(Tracked& tracked, Time now) {
  const model::Pod& pod = tracked.pod;
  const auto shape = pod.node.empty() ? state_.settings.shapes.find(pod.shape) : state_.settings.shapes.end();
  ledger_->replace(tracked.footprint, footprint_of(tracked, state_),
                   shape != state_.settings.shapes.end() ? &side_of(shape->second, pod.role) : nullptr);
  arrange(*tracked.slot, now);
}

void Book::arrange(Slot& slot, Time now) {
  for (std::size_t index = 0; index < slot.parts.size(); ++index) {
    Part& part = slot.parts.at(index);
    const Tracked* tenant = part.tenant;
    const Tracked* heir = part.heir();
    const Cast pods = cast(slot, index);
    part.tenant = pods.tenant;
    part.next = pods.next;
    part.guest = pods.guest;

    const Tracked* next = part.next;
    if (part.tenant != nullptr || (next != nullptr && !next->is_successor()) || slot.is_scouting()) {
      drop_promise(part);
    } else if (next != nullptr) {
      // A hook's pod may have been pinned to its runner's node without any room there.
      const bool was_given_room = next->is_placeholder() || next->pod.role == Role::runner || tenant != nullptr;
      if (part.node() != next->pod.pinned_to)
        set_promise(part, was_given_room ? std::optional(promise_for(*next, now)) : std::nullopt);
    } else if (const Tracked* left = tenant != nullptr ? tenant : heir; left != nullptr && left != part.guest) {
      if (!leaves_promise_standing(*left)) set_promise(part, bequest(*left, now));
    }
    if (part.promise && part.heir() != heir) ledger_->touch(part.node());
  }
  for (Tracked* pod : slot.pods) note_supersession(*pod);
  if (const Tracked* pod = pod_that_sets_shape(slot)) slot.shape = pod->pod.shape;
}

void Book::note_supersession(Tracked& tracked) {
  const bool is_leaving = tracked.footprint.kind == Kind::leaving;
  const bool is_bound = is_leaving || tracked.footprint.kind == Kind::taken;
  if (!is_bound || !has_or_seeks_room(tracked) || is_superseded(tracked) == is_leaving) return;
  ledger_->replace(tracked.footprint, footprint_of(tracked, state_));
  // Its successor has gone first.
  if (is_leaving && tracked.is_placeholder()) ledger_->note_newcomer({this, &tracked});
}

void Book::drop_promise(Part& part) {
  if (!part.promise) return;
  account_.outdate();
  const Name node = std::move(part.promise->room.node);
  part.promise.reset();
  ledger_->withdraw_promise(node, &part);
}

void Book::set_promise(Part& part, std::optional<Promise> promise) {
  drop_promise(part);
  if (!promise) return;
  account_.outdate();
  part.promise = std::move(promise);
  ledger_->enter_promise(this, &part);
}

/// What a pod leaves its slot. Room that was taken from it, or that its node never gave it, is not there any more.
std::optional<Promise> Book::bequest(const Tracked& tenant, Time now) const {
  using Trouble = model::Trouble::Kind;
  const model::Pod& pod = tenant.pod;
  if (pod.node.empty() || has_or_seeks_room(tenant) || tenant.at.node_lost) return std::nullopt;
  Promise promise{{pod.node, pod.requests}, Cause::swap, now};
  if (tenant.is_placeholder()) {
    // A successor's preemption can pick it instead of a newcomer, which then sits in its room.
    const bool was_bystander = pod.trouble.kind == Trouble::preempted && !tenant.leaving() && !pod.scout &&
                               tenant.tenure == Tenure::settled && (tenant.at.running || tenant.is_successor()) &&
                               ledger_->has_preemptors(pod.node);
    return was_bystander ? std::optional(promise) : std::nullopt;
  }
  if (pod.role == Role::worker || (pod.trouble && pod.trouble.kind != Trouble::own_exit)) return std::nullopt;
  const model::SlotShape* shape = state_.settings.shape_or_current(tenant.slot->shape);
  if (shape != nullptr && std::cmp_greater(tenant.part, shape->workflow_pods)) return std::nullopt;
  if (pod.role == Role::step) return promise;
  return Promise{promise.room, Cause::job_ended, now, pod.role == Role::runner ? tenant.name() : pod.runner};
}

/// What an earlier process had promised is read from the pods that it left.
void Book::recover_promises(const Tracked& adopted, Time now) {
  const model::Pod& pod = adopted.pod;
  Slot& slot = *adopted.slot;
  const auto recover = [&](std::size_t index, const model::Room& room, Cause cause) {
    Part& part = slot.parts.at(index);
    const bool is_open = part.tenant == nullptr && (part.next == nullptr || part.next->place() == room.node);
    if (is_open && !room.node.empty() && part.node() != room.node)
      set_promise(part, Promise{.room = room,
                                .cause = cause,
                                .since = now,
                                .runner = pod.key.name,
                                .is_recovered = true,
                                .stale_at = now});
  };
  if (adopted.is_placeholder()) return;
  if (adopted.alive() && pod.node.empty())
    recover(adopted.part, {pod.gated && pod.pinned_to.empty() ? pod.nominated_to : pod.pinned_to, pod.requests},
            Cause::swap);
  if (pod.role != Role::runner) return;
  // One that failed in a job may be waiting for GitHub, long after its room was given up.
  const bool is_let_go_at_once =
      pod.exit_code == 0 || (pod.job.empty() && pod.trouble.kind == model::Trouble::Kind::own_exit);
  const bool has_just_finished = adopted.records_room() && is_let_go_at_once && slot.runner() == nullptr;
  if (!has_just_finished && slot.runner() != &adopted) return;
  if (const Part& own = slot.parts[Slot::for_runner];
      has_just_finished && own.tenant == nullptr && own.next == nullptr) {
    slot.shape = pod.shape;
    recover(Slot::for_runner, {pod.node, pod.requests}, Cause::job_ended);
  }
  for (std::size_t index = 1; index < std::min(pod.rooms.size() + 1, slot.parts.size()); ++index)
    recover(index, pod.rooms[index - 1], adopted.alive() ? Cause::swap : Cause::job_ended);
}

void Book::stir(Slot& slot) {
  account_.outdate();
  if (!slot.is_steady) return;
  count_as_steady(state_, slot, false);
  state_.active.insert(place_among(state_.active, slot.id), &slot);
}

void Book::stir_all() {
  account_.outdate();
  for (auto& [id, slot] : state_.slots) stir(slot);
}

void Book::set_steady_jobs_aside() {
  std::erase_if(state_.active, [&](const Slot* slot) {
    if (is_steady(*slot, state_.settings)) count_as_steady(state_, state_.slots.at(slot->id), true);
    return slot->is_steady;
  });
}

}  // namespace berth::plan
