#pragma once

#include <map>
#include <vector>

#include <boost/unordered/unordered_node_map.hpp>

#include "plan/room/quota.hpp"

namespace berth::plan {

/// What each namespace's pools take of its quotas. Only pools that have changed are counted again, so a decision's cost
/// does not grow with its neighbours.
class QuotaLedger {
 public:
  /// One pool's share.
  class Account {
   public:
    Account(QuotaLedger* ledger, const PoolState* pool);
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account();

    /// The pool's pods, promises or shapes have changed, or are about to.
    void outdate() {
      if (!std::exchange(is_outdated_, true)) ledger_->outdated_.push_back(this);
    }

   private:
    friend QuotaLedger;
    void book(const QuotaUse& use);

    QuotaLedger* ledger_;
    const PoolState* pool_;
    QuotaUse booked_;
    bool is_outdated_ = false;
  };

  /// True if it is new, or its scopes have changed.
  bool put(model::Quota quota);
  void erase(const model::Key& key) { quotas_.erase(key); }

  /// The namespace's quotas, without their amounts.
  [[nodiscard]] std::vector<model::Quota> kinds_in(const Name& space) const;
  const QuotaUse& use_in(const Name& space);
  /// What each of the namespace's quotas has left.
  std::vector<QuotaRoom> room_in(const Name& space);

 private:
  std::map<model::Key, model::Quota> quotas_;
  boost::unordered_node_map<Name, QuotaUse> totals_;
  std::vector<Account*> outdated_;
};

}  // namespace berth::plan
