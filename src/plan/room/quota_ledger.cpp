#include "plan/room/quota_ledger.hpp"

namespace berth::plan {
namespace {

/// It wraps around, since what a saturating sum has lost cannot be taken out again. No quota admits that much.
void replace_share(model::Resources& total, const model::Resources& before, const model::Resources& after) {
  if (before == after) return;
  const auto bits = [](model::Milli amount) { return static_cast<std::uint64_t>(amount); };
  for (const auto& [name, sum] : (before + after).entries())
    total.set(name, static_cast<model::Milli>(bits(total[name]) - bits(before[name]) + bits(after[name])));
}

}  // namespace

QuotaLedger::Account::Account(QuotaLedger* ledger, const PoolState* pool) : ledger_(ledger), pool_(pool) {}

QuotaLedger::Account::~Account() {
  book({});
  std::erase(ledger_->outdated_, this);
}

void QuotaLedger::Account::book(const QuotaUse& use) {
  QuotaUse& total = ledger_->totals_[pool_->key.space];
  replace_share(total.charged, booked_.charged, use.charged);
  replace_share(total.committed, booked_.committed, use.committed);
  replace_share(total.leaving, booked_.leaving, use.leaving);
  replace_share(total.replacements, booked_.replacements, use.replacements);
  replace_share(total.workers, booked_.workers, use.workers);
  replace_share(total.hook_slots, booked_.hook_slots, use.hook_slots);
  total.awaited += use.awaited - booked_.awaited;
  booked_ = use;
  is_outdated_ = false;
}

const QuotaUse& QuotaLedger::use_in(const Name& space) {
  for (Account* account : outdated_) account->book(quota_use(*account->pool_));
  outdated_.clear();
  return totals_[space];
}

bool QuotaLedger::put(model::Quota quota) {
  const auto [entry, is_new] = quotas_.try_emplace(quota.key);
  const model::Quota before = std::exchange(entry->second, std::move(quota));
  return is_new || before.scopes != entry->second.scopes;
}

std::vector<model::Quota> QuotaLedger::kinds_in(const Name& space) const {
  std::vector<model::Quota> kinds;
  for (auto entry = quotas_.lower_bound({space, ""}); entry != quotas_.end() && entry->first.space == space; ++entry)
    kinds.push_back({.key = entry->first, .scopes = entry->second.scopes});
  return kinds;
}

std::vector<QuotaRoom> QuotaLedger::room_in(const Name& space) {
  std::vector<QuotaRoom> rooms;
  if (quotas_.empty()) return rooms;
  for (auto entry = quotas_.lower_bound({space, ""}); entry != quotas_.end() && entry->first.space == space; ++entry)
    rooms.push_back(quota_room(entry->second, use_in(space)));
  return rooms;
}

}  // namespace berth::plan
