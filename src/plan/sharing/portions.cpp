#include "plan/sharing/portions.hpp"

#include <algorithm>

#include "plan/sharing/caps.hpp"
#include "plan/sharing/clearing.hpp"

namespace berth::plan {
namespace {

void place_on(const Turf::Ground& ground, Bid& bid) {
  bid.zone = ground.zone;
  bid.size = ground.size;
  bid.fits = ground.fits;
}

/// By pool, the others that lack room where it could have some.
std::vector<std::vector<std::size_t>> find_rivals(std::span<const Contender> pools, const Turf& turf) {
  std::vector<std::vector<std::size_t>> rivals(pools.size());
  for (std::size_t needy = 0; needy < pools.size(); ++needy) {
    const auto& shortage = pools[needy].claim().shortage;
    for (std::size_t other = 0; shortage && other < pools.size(); ++other) {
      if (other != needy && turf.meets(needy, shortage->role, other)) rivals[other].push_back(needy);
    }
  }
  return rivals;
}

/// A look's time is set once for each spell without sight, from what the last one cost.
std::optional<Look> look_for(const Contender& pool, double size, int lookers) {
  const auto& before = pool.state->grant.portion;
  const std::optional<Look> last = before ? before->look : std::nullopt;
  if (!is_looker(pool)) return std::nullopt;
  const Sight& sight = *pool.claim().sight;
  if (sight.kind == Sight::Kind::open || (last && last->after == sight.since)) return last;
  return Look{.after = sight.since, .due = next_look(pool, size, lookers, last ? last->waste : 0s)};
}

Bid bid_on_nodes(const Contender& pool, const Turf::Ground& ground, int lookers, Portion& portion, Time now) {
  portion.look = look_for(pool, ground.size, lookers);
  const bool is_blind = portion.look && pool.claim().sight->kind != Sight::Kind::open;
  Bid bid = bid_for(pool, is_blind ? std::optional(portion.look->due) : std::nullopt,
                    affords_spare(pool, ground.size, lookers), now);
  place_on(ground, bid);
  bid.wish = 0;
  if (const auto& cap = pool.state->grant.cap) {
    for (int* slots : {&bid.want, &bid.open}) *slots = std::min(*slots, cap->slots);
    if (cap->slots == 0) bid.turn_since.reset();
  }
  return bid;
}

/// Room stands empty for a clearing from when no poll lets the pools in its way start a job there.
bool wastes_room(const Portion& portion, std::span<const Contender> pools, Time now) {
  const auto has_stopped = [&](const Contender& other) {
    return std::ranges::contains(portion.waits_for, other.key()) &&
           other.state->polls.exposure(now) < other.claim().held;
  };
  const auto waits_for_jobs = [](const Clearing& clearing) { return clearing.jobs > 0; };
  return std::ranges::any_of(portion.clearings, waits_for_jobs) && std::ranges::any_of(pools, has_stopped);
}

void hold_back(std::span<const Contender> pools, std::span<const Bid> bids, std::span<const std::size_t> rivals,
               std::size_t pool, std::span<Portion> portions) {
  Portion& portion = portions[pool];
  const Claim& claim = pools[pool].claim();
  const int given = portion.whole_yields();
  for (const std::size_t rival : rivals) {
    const bool has_work = bids[rival].want > pools[rival].claim().held;
    portion.is_contested |= has_work;
    const bool has_beacon = std::ranges::any_of(portions[rival].clearings, &Clearing::has_beacon);
    if ((has_work || has_beacon) && !claim.shortage && portion.waits_for.size() < most_named)
      portion.waits_for.push_back(pools[rival].key());
    // One that yields a slot which is due to it would otherwise offer the next that it finds, in the same room.
    if (has_beacon) portion.offer_limit = std::max(given == 0 ? portion.due : 0, claim.held - given);
    std::vector<model::Key>& named = portions[rival].waits_for;
    if (portions[rival].clearings.empty() && claim.held > 0 && named.size() < most_named)
      named.push_back(pools[pool].key());
  }
}

/// Workers never give room back. So they are held to their due even while a rival has all the room and lacks none,
/// and get more only where no pool with work could use it.
void hold_workers_back(std::span<const Contender> pools, std::span<const Bid> bids,
                       std::span<const std::vector<std::size_t>> rivals, std::size_t pool,
                       std::span<Portion> portions) {
  Portion& portion = portions[pool];
  bool is_room_needed = false;
  for (std::size_t other = 0; other < pools.size(); ++other) {
    const bool meets = std::ranges::contains(rivals[pool], other) || std::ranges::contains(rivals[other], pool);
    if (!meets || bids[other].want <= pools[other].claim().working) continue;
    portion.is_contested = true;
    is_room_needed |= !portions[other].clearings.empty();
  }
  const int kept = is_room_needed ? 0 : pools[pool].claim().held - portion.whole_yields();
  portion.offer_limit = portion.is_contested ? std::optional(std::max(portion.due, kept)) : std::nullopt;
}

}  // namespace

std::vector<std::optional<Portion>> share_nodes(std::span<const Contender> pools, const Turf& turf,
                                                const Ledger& ledger, Duration elapsed, Time now) {
  const auto rivals = find_rivals(pools, turf);
  std::set<std::size_t> zones;
  std::map<std::size_t, int> lookers;
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    lookers[turf.ground(pool).zone] += is_looker(pools[pool]) ? 1 : 0;
    const Claim& claim = pools[pool].claim();
    const bool is_wedged = claim.may_be_wedged() && now >= claim.shortage->since + slow_bind_patience;
    if (rivals[pool].empty() && !is_wedged) continue;
    zones.insert(turf.ground(pool).zone);
    for (const std::size_t rival : rivals[pool]) zones.insert(turf.ground(rival).zone);
  }
  const auto takes_part = [&](std::size_t pool) { return zones.contains(turf.ground(pool).zone); };

  std::vector<Portion> portions(pools.size());
  std::vector<Bid> bids;
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    const Turf::Ground& ground = turf.ground(pool);
    bids.push_back(takes_part(pool) ? bid_on_nodes(pools[pool], ground, lookers[ground.zone], portions[pool], now)
                                    : Bid{.pool = &pools[pool]});
    if (const auto& before = pools[pool].state->grant.portion) portions[pool].futile = before->futile;
    std::erase_if(portions[pool].futile, [&](const auto& entry) { return now >= entry.second; });
  }
  Turf::Table table(&turf);
  const std::vector<Hand> hands = deal(bids, [&](std::size_t pool, int slots) { return table.take(pool, slots); });
  for (std::size_t pool = 0; pool < pools.size(); ++pool) portions[pool].due = hands[pool].slots();
  if (!zones.empty()) choose_clearings(pools, hands, turf, ledger, now, portions);
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    if (portions[pool].look && wastes_room(portions[pool], pools, now)) portions[pool].look->waste += elapsed;
  }
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    hold_back(pools, bids, rivals[pool], pool, portions);
    if (pools[pool].spec().workers) hold_workers_back(pools, bids, rivals, pool, portions);
  }

  std::vector<std::optional<Portion>> shares(pools.size());
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    if (takes_part(pool) || !portions[pool].yields.empty()) shares[pool] = std::move(portions[pool]);
  }
  return shares;
}

std::vector<int> fair_shares(std::span<const Contender> pools, const Turf& turf) {
  std::vector<Bid> bids;
  for (std::size_t pool = 0; pool < pools.size(); ++pool)
    place_on(turf.ground(pool), bids.emplace_back(greedy_bid_for(pools[pool])));
  Turf::Table nodes(&turf);
  LimitTable budgets(limits_of_budgets(pools), pools.size());
  const std::vector<Hand> hands = deal(bids, [&](std::size_t pool, int slots) {
    if (budgets.lacking(pool, slots) || !nodes.take(pool, slots)) return false;
    budgets.take(pool, slots);
    return true;
  });
  return hands | std::views::transform(&Hand::slots) | std::ranges::to<std::vector>();
}

}  // namespace berth::plan
