#include "plan/sharing/occupants.hpp"

#include <algorithm>

#include "plan/book/book.hpp"

namespace berth::plan {

Occupancy::Occupancy(std::span<const Contender> pools, const Ledger* ledger) : pools_(pools), ledger_(ledger) {
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    indices_[pools[pool].state] = pool;
    for (const Slot* slot : pools[pool].state->active) {
      for (const Tracked* pod : slot->pods) astir_.insert(pod->pod.node);
      for (const Part& part : slot->parts) astir_.insert(part.node());
    }
  }
}

bool Occupancy::may_have_room(const model::Node& node, const model::Resources& need,
                              std::span<const PoolState* const> givers) const {
  const auto is_givers = [&](const Ledger::Resident& each) {
    return std::ranges::contains(givers, &each.book->state());
  };
  return astir_.contains(node.name) || nodes_.contains(&node) ||
         std::ranges::any_of(ledger_->residents(node.name), is_givers) ||
         !need.meets_debt_in(ledger_->free_room(node) - need);
}

void Occupancy::add(OfNode& there, const PoolState& state, const Slot& slot, const model::Resources& room) const {
  const auto pool = indices_.find(&state);
  const Tracked* runner = slot.runner();
  if (pool == indices_.end() || (runner != nullptr && runner->pod.role == model::Role::worker) ||
      std::ranges::any_of(slot.pods, [](const Tracked* pod) { return pod->pod.sentry; }))
    return;
  if (const auto known = std::ranges::find(there.occupants, &slot, &Occupant::slot); known != there.occupants.end()) {
    known->room += room;
    return;
  }
  using enum Occupant::Kind;
  const Occupant::Kind unused = has_all_room(slot, *pools_[pool->second].shape) ? spare : half;
  const bool may_have_job =
      runner != nullptr && (runner->has_job() || runner->pod.protection == model::Protection::full);
  there.occupants.push_back(
      {.pool = pool->second,
       .slot = &slot,
       .room = room,
       .kind = runner != nullptr && runner->serving() ? (may_have_job ? job : idle_runner) : unused,
       .was_yielding = state.grant.yield_of(slot.id) != nullptr});
}

Occupancy::OfNode& Occupancy::of(const model::Node& node) {
  const auto [entry, is_new] = nodes_.try_emplace(&node);
  OfNode& there = entry->second;
  if (!is_new) return there;
  there.free = ledger_->free_room(node);
  for (const auto& [book, pod] : ledger_->residents(node.name)) {
    if (pod->footprint.kind != Footprint::Kind::taken) continue;
    // A squatter's room is counted as the promise that it sits in.
    if (pod->tenure == Tenure::squatting) there.free += pod->footprint.amount;
    if (pod->tenure != Tenure::squatting) add(there, book->state(), *pod->slot, pod->footprint.amount);
  }
  for (const auto& [book, part] : ledger_->promises(node.name)) {
    for (const Slot* slot : book->state().active) {
      const bool is_its_own = std::ranges::contains(slot->parts, part, [](const Part& each) { return &each; });
      if (is_its_own && !part->promise->is_lost) add(there, book->state(), *slot, with_pod_slot(part->requests()));
    }
  }
  // The job that has run longest is taken to end first.
  std::ranges::stable_sort(there.occupants, {}, [](const Occupant& each) {
    const Tracked* runner = each.slot->runner();
    return std::tuple(each.kind, !each.was_yielding, runner != nullptr ? runner->at.created : Time());
  });
  return there;
}

}  // namespace berth::plan
