#include "plan/sharing/caps.hpp"

#include <algorithm>
#include <numeric>

#include "plan/sharing/deal.hpp"

namespace berth::plan {
namespace {

using model::Resources;

/// What a pool's limits have to say about it.
struct Stake {
  std::vector<std::size_t> limits;
  double size = 0;
  int lookers = 0;
  /// The limit that ended its part of the deal.
  std::optional<std::size_t> stopped_by;
};

std::vector<Stake> stakes_of(std::span<const Contender> pools, std::span<const Limit> limits) {
  std::vector<Stake> stakes(pools.size());
  for (std::size_t index = 0; index < limits.size(); ++index) {
    const Limit& limit = limits[index];
    const auto lookers =
        std::ranges::count_if(limit.members, [&](const auto& it) { return is_looker(pools[it.pool]); });
    for (const auto& [pool, charge] : limit.members) {
      Stake& stake = stakes[pool];
      stake.limits.push_back(index);
      stake.lookers = std::max(stake.lookers, static_cast<int>(lookers));
      for (const auto& [name, amount] : limit.room.entries()) {
        if (amount > 0)
          stake.size = std::max(stake.size, static_cast<double>(charge[name]) / static_cast<double>(amount));
      }
    }
  }
  return stakes;
}

Bid bid_within_limits(const Contender& pool, const Stake& stake, bool fits, Time now) {
  const Claim& claim = pool.claim();
  const bool is_blind = is_looker(pool) && claim.sight->kind != Sight::Kind::open;
  Bid bid = bid_for(pool, is_blind ? std::optional(next_look(pool, stake.size, stake.lookers, 0s)) : std::nullopt,
                    affords_spare(pool, stake.size, stake.lookers), now);
  bid.size = std::max(stake.size, 1e-9);
  if (claim.owed > 0) bid.fixed = std::min(claim.want, claim.held + claim.owed);
  // Its placeholders would hold the limit, and wait for a node that may never come.
  const bool waits_in_vain = claim.shortage && now >= claim.shortage->since + node_wait;
  bid.fits = claim.held > 0 || (fits && !waits_in_vain);
  const auto& portion = pool.state->grant.portion;
  if (waits_in_vain) bid.want = std::min(bid.want, std::max(claim.held + 1, portion ? portion->due : 0));
  bid.is_in_vain = !fits && claim.has_lately_waited_in_vain(now);
  if (bid.is_in_vain) bid.turn_since.reset();
  return bid;
}

/// The API server enforces a quota, so a pool is held back only for another that waits for some of it.
bool is_awaited(const Limit& quota, std::size_t pool, std::span<const Contender> pools, std::span<const int> parts) {
  return std::ranges::any_of(quota.members, [&](const Limit::Member& other) {
    const Claim& claim = pools[other.pool].claim();
    return other.pool != pool && claim.committed - claim.owed < std::max(claim.want, parts[other.pool]);
  });
}

/// Lowers the parts so that what the pools have, and may add, stays within the limits that only Berth enforces.
void keep_within(std::span<const Contender> pools, std::span<const Limit> limits, std::span<const Hand> hands,
                 std::vector<int>& parts, std::vector<Stake>& stakes) {
  std::vector<Limit> own(limits.begin(), limits.end());
  for (Limit& limit : own) {
    if (limit.kind == Cap::Kind::quota) limit.members.clear();
    if (limit.is_use_unknown) limit.room -= auto(limit.room);
  }
  LimitTable table(own, pools.size());
  for (std::size_t pool = 0; pool < pools.size(); ++pool) table.take(pool, pools[pool].claim().committed);
  std::vector<std::size_t> line(pools.size());
  std::ranges::iota(line, 0);
  // A cap rises only into free room. What a pool has beyond it, such as a spent slot's replacement, is no claim.
  const auto kept_by = [&](std::size_t pool) {
    const std::optional<Cap>& before = pools[pool].state->grant.cap;
    return std::min(pools[pool].claim().committed, before ? before->slots : pools[pool].claim().committed);
  };
  std::ranges::stable_sort(line, {}, [&](std::size_t pool) {
    const Hand::Step* next = hands[pool].step_of(kept_by(pool) + 1);
    return next != nullptr ? next->rank : 0;
  });
  for (const std::size_t pool : line) {
    const Claim& claim = pools[pool].claim();
    int slots = kept_by(pool);
    table.give_back(pool, claim.committed - slots);
    for (int batch = parts[pool] - slots; slots < parts[pool] && batch > 0;) {
      batch = std::min(batch, parts[pool] - slots);
      if (const auto lacking = table.lacking(pool, batch)) {
        stakes[pool].stopped_by = lacking;
        batch /= 2;
      } else {
        table.take(pool, batch);
        slots += batch;
      }
    }
    // What it still lacks is kept for it, or those behind it could take turns with their own room for ever.
    table.take(pool, std::max(0, std::max(claim.committed, parts[pool]) - slots));
    parts[pool] = std::min(parts[pool], slots);
  }
}

std::vector<model::Key> other_users(const Limit& limit, std::size_t pool, std::span<const Contender> pools) {
  std::vector<model::Key> users;
  for (const auto& [other, charge] : limit.members) {
    if (other != pool && pools[other].claim().committed > 0 && users.size() < most_named)
      users.push_back(pools[other].key());
  }
  return users;
}

}  // namespace

std::vector<Limit> limits_of_budgets(std::span<const Contender> pools) {
  std::map<Name, Limit> limits;
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    for (const model::Budget* budget : pools[pool].budgets) {
      if (budget->max == Resources()) continue;
      Limit& limit = limits.try_emplace(budget->name, Limit{.name = budget->name, .room = budget->max}).first->second;
      limit.members.push_back({pool, budget_charge(*pools[pool].shape)});
    }
  }
  return limits | std::views::values | std::ranges::to<std::vector>();
}

LimitTable::LimitTable(std::span<const Limit> limits, std::size_t pools) : charges_(pools) {
  for (const Limit& limit : limits) {
    for (const auto& [pool, charge] : limit.members) {
      Resources& named = charges_[pool].emplace_back(left_.size(), Resources()).second;
      for (const auto& [name, amount] : limit.room.entries()) {
        if (charge[name] > 0) named.set(name, charge[name]);
      }
    }
    left_.push_back(limit.room);
  }
}

std::optional<std::size_t> LimitTable::lacking(std::size_t pool, int slots) const {
  for (const auto& [limit, charge] : charges_[pool]) {
    if (charge.copies_in(left_[limit], slots) < slots) return limit;
  }
  return std::nullopt;
}

void LimitTable::take(std::size_t pool, int slots) {
  for (const auto& [limit, charge] : charges_[pool]) left_[limit] -= charge.times(slots);
}

void LimitTable::give_back(std::size_t pool, int slots) {
  for (const auto& [limit, charge] : charges_[pool]) left_[limit] += charge.times(slots);
}

std::vector<std::optional<Cap>> share_limits(std::span<const Contender> pools, std::span<const Limit> limits,
                                             const Turf& turf, Time now) {
  std::vector<Stake> stakes = stakes_of(pools, limits);
  std::vector<Bid> bids;
  bids.reserve(pools.size());
  for (std::size_t pool = 0; pool < pools.size(); ++pool)
    bids.push_back(stakes[pool].limits.empty()
                       ? Bid{.pool = &pools[pool]}
                       : bid_within_limits(pools[pool], stakes[pool], turf.ground(pool).fits, now));
  LimitTable table(limits, pools.size());
  const std::vector<Hand> hands = deal(bids, [&](std::size_t pool, int slots) {
    const auto lacking = table.lacking(pool, slots);
    lacking ? void(stakes[pool].stopped_by = lacking) : table.take(pool, slots);
    return !lacking;
  });
  auto parts = hands | std::views::transform(&Hand::slots) | std::ranges::to<std::vector>();
  keep_within(pools, limits, hands, parts, stakes);

  std::vector<std::optional<Cap>> caps(pools.size());
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    const Stake& stake = stakes[pool];
    const auto applies = [&](std::size_t limit) {
      if (limits[limit].kind != Cap::Kind::quota) return true;
      return std::ranges::contains(stakes, limit, &Stake::stopped_by) && is_awaited(limits[limit], pool, pools, parts);
    };
    if (std::ranges::none_of(stake.limits, applies)) continue;
    const Limit& limit = limits[stake.stopped_by.value_or(stake.limits.front())];
    caps[pool] = {.kind = limit.kind, .name = limit.name, .slots = parts[pool]};
    if (parts[pool] < pools[pool].claim().wish) caps[pool]->waits_for = other_users(limit, pool, pools);
  }
  return caps;
}

}  // namespace berth::plan
