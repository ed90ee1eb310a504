#include "tests/simulation/room.hpp"

#include <algorithm>

namespace berth::test {
namespace {

using simulate::Pod;

/// Room is held for as long as a poll may stand on it.
constexpr Duration claim_time = 70s;
constexpr Duration history = 5min;

}  // namespace

bool RoomLedger::holds_room(const Pod& pod) {
  if (pod.node == nullptr || !pod.node->api.ready || pod.api.scout) return false;
  if (!is_placeholder(pod.api.role)) return true;
  // A pinned one carries on in its predecessor's room.
  const bool is_up = pod.api.phase == model::Phase::running || !pod.api.pinned_to.empty();
  return is_up && (!pod.node->api.cordoned || !pod.api.runner.empty());
}

void RoomLedger::pod_changed(const Pod& pod, Change change) {
  const std::string& node = pod.api.node.empty() ? pod.api.pinned_to : pod.api.node;
  if (node.empty()) return;
  changed_.insert(node);
  if (!pod.pool || pod.api.scout) return;
  Account& account = accounts_[node][{*pod.pool, side_of(pod)}];
  if (!pod.api.node.empty() || pod.api.terminating) {
    account.coming.erase(pod.id);
  } else if (account.coming.emplace(pod.id, pod.api.requests).second) {
    const bool is_successor = !is_placeholder(pod.api.role) || successors_.contains(pod.name());
    if (is_successor && !account.left.empty()) account.left.pop_front();
  }
  if (change != Change::vacated || !holds_room(pod)) return;
  if (releasing_.erase(pod.id) > 0) {
    ++account.released;
  } else {
    account.left.push_back({pod.api.requests, world_->now() + claim_time});
  }
}

int RoomLedger::measure(const simulate::Node& node, Owner owner, Account& account, bool own_give_way) const {
  if (!node.api.ready) return 0;
  int room = 0;
  model::Resources free = node.api.allocatable;
  for (const Pod* pod : node.pods) {
    const bool may_give_way = is_placeholder(pod->api.role) &&
                              (pod->api.runner.empty() || !successors_.contains(pod->name())) &&
                              world_->now() < pod->bound_at + claim_time;
    const bool is_own = pod->pool == owner.first && side_of(*pod) == owner.second && holds_room(*pod) &&
                        !(own_give_way && may_give_way);
    room += is_own ? 1 : 0;
    if (is_own || !may_give_way) free -= pod->api.requests;
  }
  const auto take = [&](const model::Resources& size) {
    if (!size.fits_in(free)) return;
    free -= size;
    ++room;
  };
  std::erase_if(account.left, [&](const Claim& claim) { return claim.until <= world_->now(); });
  for (const auto& [id, size] : account.coming) take(size);
  for (const Claim& claim : account.left) take(claim.size);
  return room;
}

void RoomLedger::update() {
  for (const std::string& name : std::exchange(changed_, {})) {
    const simulate::Node* node = world_->cluster.node(name);
    for (auto& [owner, account] : accounts_[name]) {
      // After an edit, a large placeholder may sit in the room of several small jobs.
      const int room =
          node != nullptr ? std::max(measure(*node, owner, account, false), measure(*node, owner, account, true)) : 0;
      const Reading reading{.room = room, .released = account.released};
      auto& readings = account.readings;
      if (!readings.empty() && readings.back().room == reading.room && readings.back().released == reading.released)
        continue;
      if (!readings.empty()) readings.back().until = world_->now();
      readings.push_back(reading);
      while (readings.front().until < world_->now() - history) readings.pop_front();
    }
  }
}

int RoomLedger::most_since(std::size_t pool, Side side, Time since, bool net) const {
  int total = 0;
  for (const auto& [node, owners] : accounts_) {
    const auto found = owners.find({pool, side});
    if (found == owners.end()) continue;
    const Account& account = found->second;
    int most = 0;
    for (auto reading = account.readings.rbegin(); reading != account.readings.rend() && reading->until >= since;
         ++reading)
      most = std::max(most, reading->room - (net ? account.released - reading->released : 0));
    total += most;
  }
  return total;
}

}  // namespace berth::test
