#include "plan/sharing/allocator.hpp"

#include <algorithm>

#include "plan/sharing/portions.hpp"

namespace berth::plan {
namespace {

using model::Resources;

Resources runners(std::int64_t count) {
  return {{std::string(model::runners_resource), count * model::one_unit}};
}

}  // namespace

void Allocator::put_budget(model::Budget budget) {
  model::Budget& known = budgets_[budget.name];
  if (known == budget) return;
  known = std::move(budget);
  find_budgets();
}

void Allocator::forget_budget(const Name& name) {
  if (budgets_.erase(name) > 0) find_budgets();
}

void Allocator::label_namespace(const Name& space, StringMap labels) {
  if (namespaces_[space] != labels) {
    namespaces_[space] = std::move(labels);
    find_budgets();
  }
  if (namespaces_[space].empty()) namespaces_.erase(space);
}

void Allocator::label_pool(const model::Key& pool, StringMap labels) {
  const auto [member, is_new] = members_.try_emplace(pool);
  if (!is_new && member->second.labels == labels) return;
  member->second.labels = std::move(labels);
  if (!budgets_.empty()) find_budgets();
}

void Allocator::find_budgets() {
  for (auto& [pool, member] : members_) {
    const auto space = namespaces_.find(pool.space);
    member.budgets.clear();
    for (const auto& [name, budget] : budgets_) {
      if (budget.covers(pool.space, space == namespaces_.end() ? StringMap() : space->second, member.labels))
        member.budgets.push_back(&budget);
    }
  }
  are_shares_old_ = true;
  is_summoned_ = true;
  caps_.ask(Time());
  if (nodes_.is_in_force) nodes_.ask(Time());
}

void Allocator::forget_pool(const model::Key& pool) {
  const auto member = members_.extract(pool);
  if (member && member.mapped().scope != nullptr) --member.mapped().scope->pools;
  are_shares_old_ = true;
  for (Stage* stage : {&caps_, &nodes_}) {
    if (stage->is_in_force) stage->ask(Time());
  }
  is_summoned_ = due().has_value();
}

void Allocator::admit(const PoolState& pool) {
  if (!members_.contains(pool.key)) label_pool(pool.key, {});
  Member& member = members_.at(pool.key);
  if (member.scope == nullptr) {
    const Name name = pool.settings.spec->workers ? Name() : Name(pool.settings.spec->github.scope.url());
    const Name identity = name.empty() ? name : Name(pool.settings.spec->github.scope.identity());
    member.scope = &scopes_.try_emplace(identity, Registrations(registration_limit), name).first->second;
    ++member.scope->pools;
  }
  if (member.claim || pool.grant.cap) return;
  // Until it has said what it wants, it may only keep what it runs.
  const auto capped = std::ranges::find_if(member.budgets, [](const auto* it) { return it->max != Resources(); });
  if (capped == member.budgets.end()) return;
  const auto is_working = [](const auto& entry) {
    return entry.second.alive() &&
           (entry.second.pod.role == model::Role::runner || entry.second.pod.role == model::Role::worker);
  };
  const auto running = count_of(pool.pods, is_working);
  books_->at(pool.key).set_grant({.cap = Cap{.name = (*capped)->name, .slots = running}});
}

void Allocator::note_claim(const PoolState& pool) {
  Member& member = members_.at(pool.key);
  const Claim& claim = pool.memory.claim;
  if (pool.settings.shape.empty() || member.claim == claim) return;
  // The turf may have been made between a worker's end and this news of it.
  if (pool.settings.spec->workers && member.claim && member.claim->working != claim.working) note_new_ground();
  // A pool that has lacked room all along may have just got a rival.
  const bool is_newcomer = !std::exchange(member.claim, claim);
  const std::int64_t unregistered = pool.settings.spec->workers ? 0 : claim.wish - claim.registered;
  const bool may_lack_registrations =
      unregistered * member.scope->pools > member.scope->registrations.free_at(pool.memory.served.at);
  if (caps_.is_in_force || pool.grant.cap || claim.lacks_quota || may_lack_registrations)
    caps_.ask(caps_.ran_at + cap_spacing);
  if ((nodes_.is_in_force || claim.shortage || is_newcomer) && (members_.size() > 1 || claim.may_be_wedged()))
    nodes_.ask(nodes_.ran_at + nodes_spacing());
}

Duration Allocator::nodes_spacing() const {
  return std::max(least_allocation_spacing, allocation_spacing_per_node * count_of(ledger_->nodes.all()));
}

std::optional<Time> Allocator::due() const {
  return caps_.due && nodes_.due ? std::min(caps_.due, nodes_.due) : std::max(caps_.due, nodes_.due);
}

const Registrations* Allocator::find_registrations(const model::Key& pool) const {
  const auto member = members_.find(pool);
  return member == members_.end() || member->second.scope == nullptr ? nullptr : &member->second.scope->registrations;
}

std::vector<const model::Budget*> Allocator::budgets_of(const model::Key& pool) const {
  const auto member = members_.find(pool);
  return member == members_.end() ? std::vector<const model::Budget*>() : member->second.budgets;
}

std::vector<Contender> Allocator::contenders() const {
  std::vector<Contender> pools;
  for (const auto& [key, book] : *books_) {
    const auto member = members_.find(key);
    const model::SlotShape* shape = book.state().settings.shape_or_current(book.state().settings.shape);
    if (member != members_.end() && member->second.claim && shape != nullptr)
      pools.push_back({&book.state(), shape, member->second.budgets});
  }
  return pools;
}

const Turf& Allocator::turf_of(std::span<const Contender> pools, Time now) {
  const auto identity = [](const Contender& pool) { return std::pair(pool.key(), pool.shape->id); };
  // Room on a new node would look like nobody's due, and a worker would keep it for good.
  const auto has_room_for_more_workers = [](const Contender& pool) {
    const auto& portion = pool.state->grant.portion;
    return pool.spec().workers && portion && pool.claim().held > portion->offer_limit.value_or(pool.claim().held);
  };
  const bool is_stale = is_turf_old_ && (now >= turf_at_ + turf_spacing_per_node * count_of(ledger_->nodes.all()) ||
                                         std::ranges::any_of(pools, has_room_for_more_workers));
  if (turf_ && !is_stale && std::ranges::equal(pools, turf_pools_, {}, identity)) return *turf_;
  turf_pools_.assign_range(pools | std::views::transform(identity));
  turf_at_ = now;
  is_turf_old_ = false;
  return turf_.emplace(pools, ledger_->nodes, ledger_->foreign_use());
}

std::vector<Limit> Allocator::budget_limits(std::span<const Contender> pools, Time now) const {
  std::vector<Limit> limits = limits_of_budgets(pools);
  for (const auto& [key, member] : members_) {
    const auto book = books_->find(key);
    if (member.budgets.empty() || book == books_->end()) continue;
    const PoolState& state = book->second.state();
    const model::SlotShape* shape = state.settings.shape_or_current(state.settings.shape);
    const Resources use = member.claim && shape != nullptr ? excess_of_old_slots(state, *shape) : use_by_pods(state);
    for (Limit& limit : limits) {
      if (!std::ranges::contains(member.budgets, limit.name, &model::Budget::name)) continue;
      for (const auto& [name, amount] : limit.room.entries()) limit.room.set(name, amount - use[name]);
      limit.is_use_unknown |= !state.heard && state.polls.has_unknown_offers(now);
    }
  }
  return limits;
}

Resources Allocator::QuotaPeak::after(const Resources& current, Time now) {
  Resources higher = current;
  for (const auto& [name, amount] : current.entries())
    higher.set(name, std::max(amount, room.has(name) ? room[name] : amount));
  if (higher == current) at = now;
  return room = higher;
}

void Allocator::add_quota_limits(std::span<const Contender> pools, std::vector<Limit>& limits, Time now) {
  const auto is_concerned = [&](const Contender& pool) {
    const auto& cap = pool.state->grant.cap;
    // A cap names only one of its limits, and a quota that left the deal would be full again at once.
    const auto is_its_own = [&](const auto& peak) { return peak.first.space == pool.key().space; };
    return pool.claim().lacks_quota ||
           (cap && (cap->kind == Cap::Kind::quota || std::ranges::any_of(quota_peaks_, is_its_own)));
  };
  const auto are_neighbours = [](const Contender& left, const Contender& right) {
    return left.key().space == right.key().space;
  };
  std::erase_if(quota_peaks_, [&](const auto& entry) { return now >= entry.second.at + overdraft_patience; });
  for (const auto neighbours : pools | std::views::chunk_by(are_neighbours)) {
    if (neighbours.size() < 2 || std::ranges::none_of(neighbours, is_concerned)) continue;
    const Name& space = neighbours.front().key().space;
    const Resources committed = ledger_->quotas.use_in(space).committed;
    for (const QuotaRoom& quota : ledger_->quotas.room_in(space)) {
      Limit& limit = limits.emplace_back(Cap::Kind::quota, quota.name);
      for (const auto& [name, left] : quota.left.entries()) limit.room.set(name, left + committed[name]);
      limit.room = quota_peaks_[{space, quota.name}].after(limit.room, now);
      for (const Contender& pool : neighbours) {
        limit.members.push_back({static_cast<std::size_t>(&pool - pools.data()),
                                 quota_commitment(*pool.state, *pool.shape, model::Role::runner, true)});
      }
    }
  }
}

/// A runner that is registered has had its share, so the room is those and what is left of the limit.
void Allocator::add_registration_limits(std::span<const Contender> pools, std::vector<Limit>& limits, Time now) const {
  for (const auto& [identity, scope] : scopes_) {
    Limit limit{.kind = Cap::Kind::registrations, .name = scope.name};
    std::int64_t room = scope.registrations.free_at(now + registration_patience);
    std::int64_t wished = 0;
    for (std::size_t pool = 0; pool < pools.size() && !identity.empty(); ++pool) {
      if (members_.at(pools[pool].key()).scope != &scope) continue;
      limit.members.push_back({pool, runners(1)});
      room += pools[pool].claim().registered;
      wished += pools[pool].claim().wish;
    }
    limit.room = runners(room);
    if (wished > room) limits.push_back(std::move(limit));
  }
}

void Allocator::give(const Contender& pool, Grant grant) {
  if (grant == pool.state->grant) return;
  Book& book = books_->at(pool.key());
  book.set_grant(std::move(grant));
  changed_.push_back(&book);
}

void Allocator::grant_caps(std::span<const Contender> pools, Time now) {
  std::vector<Limit> limits = budget_limits(pools, now);
  add_quota_limits(pools, limits, now);
  add_registration_limits(pools, limits, now);
  const std::vector<std::optional<Cap>> caps = limits.empty() ? std::vector<std::optional<Cap>>(pools.size())
                                                              : share_limits(pools, limits, turf_of(pools, now), now);
  caps_ = {.ran_at = now, .is_in_force = !limits.empty()};
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    const Claim& claim = pools[pool].claim();
    // Time alone brings turns and registrations.
    if (claim.lacks_quota || (caps[pool] && caps[pool]->slots < claim.wish)) caps_.ask(now + least_allocation_spacing);
    give(pools[pool], {caps[pool], pools[pool].state->grant.portion});
  }
}

void Allocator::grant_portions(std::span<const Contender> pools, Time now) {
  const bool is_any_short =
      std::ranges::any_of(pools, [](const Contender& it) { return it.claim().shortage.has_value(); });
  std::vector<std::optional<Portion>> portions(pools.size());
  if (is_any_short) {
    ledger_->judge();
    portions = share_nodes(pools, turf_of(pools, now), *ledger_, std::min(now - nodes_.ran_at, nodes_spacing()), now);
  }
  nodes_ = {.ran_at = now, .is_in_force = is_any_short};
  if (is_any_short) nodes_.ask(now + std::max(nodes_spacing(), allocation_review));
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    if (portions[pool] && !portions[pool]->clearings.empty()) nodes_.ask(now + nodes_spacing());
    give(pools[pool], {pools[pool].state->grant.cap, std::move(portions[pool])});
  }
}

std::vector<const Book*> Allocator::run(Time now) {
  if (now < due().value_or(Time::max())) return {};
  const std::vector<Contender> pools = contenders();
  if (now >= caps_.due.value_or(Time::max())) grant_caps(pools, now);
  if (now >= nodes_.due.value_or(Time::max())) grant_portions(pools, now);
  return std::exchange(changed_, {});
}

std::optional<int> Allocator::fair_share(const model::Key& pool, Time now) {
  const auto member = members_.find(pool);
  if (member == members_.end() || !member->second.claim) return std::nullopt;
  const bool is_missing = !shares_.contains(pool);
  if ((are_shares_old_ || is_missing) && now >= shares_at_ + turf_spacing_per_node * count_of(ledger_->nodes.all())) {
    const std::vector<Contender> pools = contenders();
    const std::vector<int> shares = fair_shares(pools, turf_of(pools, now));
    shares_.clear();
    for (std::size_t index = 0; index < pools.size(); ++index) shares_[pools[index].key()] = shares[index];
    shares_at_ = now;
    are_shares_old_ = is_turf_old_;
  }
  const auto share = shares_.find(pool);
  return share == shares_.end() ? std::nullopt : std::optional(share->second);
}

}  // namespace berth::plan
