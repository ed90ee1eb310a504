#include "tests/simulation/room.hpp"

#include <algorithm>
#include <ranges>

namespace berth::test {
namespace {

using simulate::Pod;

/// Room is held for as long as a poll may stand on it. Later polls can come to stand on it too.
constexpr Duration claim_time = 70s;
constexpr Duration history = 5min;

}  // namespace

bool RoomLedger::holds_room(const Pod& pod, bool is_claimed) {
  if (pod.node == nullptr || !pod.node->api.ready || pod.api.scout) return false;
  if (!is_placeholder(pod.api.role)) return true;
  // A pinned one carries on in its predecessor's room.
  const bool is_up = pod.api.phase == model::Phase::running || !pod.api.pinned_to.empty();
  return is_up && (!pod.node->api.cordoned || !pod.api.runner.empty() || is_claimed);
}

void RoomLedger::node_changed(const simulate::Node& node, Change /*change*/) {
  changed_.insert(node.api.name);
  lost_.erase(node.api.name);
  if (!node.api.ready) {
    lost_.insert(node.api.name);
    for (auto& [owner, account] : accounts_[node.api.name])
      account.unseen_losses.insert(account.unseen_losses.end(), std::exchange(account.crowded_out, 0), world_->now());
  }
  if (node.api.cordoned) {
    cordoned_at_.try_emplace(node.api.name, world_->now());
  } else {
    cordoned_at_.erase(node.api.name);
  }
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
    if (is_successor && !account.left.empty()) {
      const auto own = std::ranges::find(account.left, pod.api.requests, &Claim::size);
      account.left.erase(own != account.left.end() ? own : account.left.begin());
    }
  }
  if (change == Change::started && pod.node->api.cordoned && pod.api.pinned_to.empty() && !holds_room(pod))
    account.unseen_losses.push_back(cordoned_at_.at(node));
  if (change == Change::vacated && is_placeholder(pod.api.role) && pod.node->api.ready && lost_.contains(node))
    account.unseen_losses.push_back(world_->now());
  if (change != Change::vacated || !holds_room(pod, claimed_.contains(pod.id))) return;
  if (releasing_.erase(pod.id) > 0) {
    ++account.released;
  } else {
    account.left.push_back({pod.api.requests, world_->now()});
  }
}

int RoomLedger::measure(const simulate::Node& node, Owner owner, Account& account, bool own_give_way) const {
  if (!node.api.ready) return 0;
  if (!holding_pools_.contains(owner.first))
    std::erase_if(account.left, [&](const Claim& claim) { return claim.since + claim_time <= world_->now(); });
  const Time held_since = own_give_way && !account.left.empty() ? account.left.front().since : Time::max();
  int room = 0;
  model::Resources free = node.api.allocatable;
  for (const Pod* pod : node.pods) {
    const bool may_give_way = is_placeholder(pod->api.role) &&
                              (pod->api.runner.empty() || !successors_.contains(pod->name())) &&
                              world_->now() < pod->bound_at + claim_time;
    const bool is_own = pod->pool == owner.first && side_of(*pod) == owner.second &&
                        holds_room(*pod, claimed_.contains(pod->id)) && !(may_give_way && pod->bound_at >= held_since);
    room += is_own ? 1 : 0;
    if (is_own || !may_give_way) free -= pod->api.requests;
  }
  account.crowded_out = static_cast<int>(account.coming.size() + account.left.size());
  const auto take = [&](const model::Resources& size) {
    if (!size.fits_in(free)) return;
    free -= size;
    ++room;
    --account.crowded_out;
  };
  for (const auto& [id, size] : account.coming) take(size);
  // After an edit they differ in size, and the smallest first make the most.
  std::vector claims(std::from_range, account.left | std::views::transform(&Claim::size));
  std::ranges::sort(claims, {}, &model::Resources::cpu);
  std::ranges::for_each(claims, take);
  return room;
}

bool RoomLedger::followed_another_pool(const Pod& pod) const {
  const auto owners = accounts_.find(pod.api.node);
  return owners != accounts_.end() && std::ranges::any_of(owners->second, [&](const auto& entry) {
           const auto& [owner, account] = entry;
           return owner.first != pod.pool && !account.left.empty() && account.left.front().since <= pod.bound_at;
         });
}

void RoomLedger::note_holding(std::size_t pool, bool holds_vacancies) {
  if (holds_vacancies) {
    holding_pools_.insert(pool);
  } else {
    holding_pools_.erase(pool);
  }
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
    total +=
        most + static_cast<int>(std::ranges::count_if(account.unseen_losses, [&](Time loss) { return loss >= since; }));
  }
  return total;
}

}  // namespace berth::test
