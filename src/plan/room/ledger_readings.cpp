#include <algorithm>
#include <limits>

#include "plan/room/ledger.hpp"

namespace berth::plan {

using model::Resources;

const Ledger::Account& Ledger::at(const Name& node) const {
  static const Account empty;
  const auto found = accounts_.find(node);
  return found == accounts_.end() ? empty : found->second;
}

Resources Ledger::untaken(const model::Node& node, const Account& account) const {
  Resources room = node.allocatable - account.taken;
  if (const auto use = foreign_.find(node.name); use != foreign_.end()) room -= use->second;
  if (!room.has_debt()) return room;
  // The scheduler has bound a pod that asks for something which the node does not list, so it is set to ignore that.
  for (const auto& [name, amount] : room.entries()) {
    if (amount < 0 && !node.allocatable.has(name) && node.allocatable[name] == 0)
      room.set(name, std::numeric_limits<model::Milli>::max() / 2);
  }
  return room;
}

Resources Ledger::promised_room(const Name& node) const {
  Resources room;
  for (const Promised& each : at(node).promises) {
    if (!each.part->promise->is_lost) room += with_pod_slot(each.part->requests());
  }
  return room;
}

Resources Ledger::free_room(const model::Node& node) const {
  const Account& account = at(node.name);
  return account.promises.empty() ? untaken(node, account) : untaken(node, account) - promised_room(node.name);
}

Resources Ledger::unsought_room(const model::Node& node) const {
  const auto sought = sought_.find(node.name);
  return sought == sought_.end() ? free_room(node) : free_room(node) - sought->second;
}

Resources Ledger::visible_room(const model::Node& node) const {
  const Account& account = at(node.name);
  return untaken(node, account) + model::pod_slots(account.unseen_pods) - account.leaving;
}

Resources Ledger::room_after_swaps(const model::Node& node) const {
  const Account& account = at(node.name);
  Resources room = untaken(node, account) + model::pod_slots(account.unseen_pods);
  for (const Promised& each : account.promises) {
    if (!each.part->promise->is_lost && each.part->heir() != nullptr) room -= with_pod_slot(each.part->requests());
  }
  return room;
}

bool Ledger::is_contested(const model::Node& node, const Part& part) const {
  if (rivals_.empty() || part.node().empty()) return false;
  const Resources free = free_room(node);
  const Resources opened =
      room_after_swaps(node) + (part.tenant != nullptr ? part.tenant->footprint.amount : Resources());
  Resources wanted;
  for (const auto& [kind, rivals] : rivals_) {
    const bool may_come = kind.node.empty() ? !rivals.shape || suits(node, *rivals.shape) : kind.node == node.name;
    if (may_come && kind.amount.fits_in(opened)) wanted += kind.amount.times(rivals.count);
  }
  return !wanted.fits_in(free);
}

/// The scheduler keeps the room of every nominated pod of the same priority, whether or not its predecessor has gone.
bool Ledger::has_way_for(const Promise& promise) const {
  const model::Node* node = nodes.find(promise.room.node);
  if (node == nullptr) return false;
  Resources room = visible_room(*node);
  for (const Promised& each : at(node->name).promises) {
    const Tracked* heir = each.part->heir();
    if (heir != nullptr && heir->has_job_priority()) room -= with_pod_slot(each.part->requests());
  }
  return !with_pod_slot(promise.room.requests).meets_debt_in(room);
}

}  // namespace berth::plan
