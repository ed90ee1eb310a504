#pragma once

#include "plan/book/book.hpp"
#include "plan/sharing/caps.hpp"
#include "plan/sharing/registrations.hpp"
#include "plan/sharing/turf.hpp"

namespace berth::plan {

/// Gathers what share_limits() and share_nodes() need, runs them when they are due, and gives the books their grants.
/// While no pool lacks room and no limit is near, it does nothing.
class Allocator {
 public:
  Allocator(std::map<model::Key, Book>* books, Ledger* ledger) : books_(books), ledger_(ledger) {}

  /// Of each scope. It has to be set before the first decision.
  RegistrationLimit registration_limit;

  void put_budget(model::Budget budget);
  void forget_budget(const Name& name);
  void label_namespace(const Name& space, StringMap labels);
  void label_pool(const model::Key& pool, StringMap labels);
  void forget_pool(const model::Key& pool);
  /// A node or somebody else's pod has changed, or a worker, or a pool's spec.
  void note_new_ground() { is_turf_old_ = are_shares_old_ = true; }
  /// Before and after each decision.
  void admit(const PoolState& pool);
  void note_claim(const PoolState& pool);

  /// When it should next run.
  [[nodiscard]] std::optional<Time> due() const;
  /// True once after something has made it due that wakes no pool. It runs as part of a decision.
  bool take_summons() { return std::exchange(is_summoned_, false); }
  /// Returns the books whose grants have changed.
  std::vector<const Book*> run(Time now);

  /// For a pool that has been admitted.
  Registrations& registrations_of(const model::Key& pool) { return members_.at(pool).scope->registrations; }
  /// Null before its first decision.
  [[nodiscard]] const Registrations* find_registrations(const model::Key& pool) const;
  /// By name.
  [[nodiscard]] std::vector<const model::Budget*> budgets_of(const model::Key& pool) const;
  /// The pool's slots if all pools had queues without end. It may be some seconds old.
  std::optional<int> fair_share(const model::Key& pool, Time now);

 private:
  struct Scope {
    Registrations registrations;
    Name name;
    int pools = 0;
  };
  struct Member {
    StringMap labels;
    std::vector<const model::Budget*> budgets;
    Scope* scope = nullptr;
    /// The last that was noted. Unset before its first decision.
    std::optional<Claim> claim;
  };
  /// One of the two functions.
  struct Stage {
    Time ran_at;
    std::optional<Time> due;
    /// Its last result holds some pool to something.
    bool is_in_force = false;

    void ask(Time time) { due = std::min(due.value_or(time), time); }
  };

  /// The most that a quota has lately had for its pools. For a moment, a pod that comes or goes looks like somebody
  /// else's, and caps that followed that would make more pods come and go.
  struct QuotaPeak {
    model::Resources room;
    Time at;

    model::Resources after(const model::Resources& current, Time now);
  };

  void find_budgets();
  [[nodiscard]] Duration nodes_spacing() const;
  [[nodiscard]] std::vector<Contender> contenders() const;
  const Turf& turf_of(std::span<const Contender> pools, Time now);
  [[nodiscard]] std::vector<Limit> budget_limits(std::span<const Contender> pools, Time now) const;
  void add_quota_limits(std::span<const Contender> pools, std::vector<Limit>& limits, Time now);
  void add_registration_limits(std::span<const Contender> pools, std::vector<Limit>& limits, Time now) const;
  void grant_caps(std::span<const Contender> pools, Time now);
  void grant_portions(std::span<const Contender> pools, Time now);
  void give(const Contender& pool, Grant grant);

  std::map<model::Key, Book>* books_;
  Ledger* ledger_;
  std::map<Name, model::Budget> budgets_;
  std::map<Name, StringMap> namespaces_;
  std::map<Name, Scope> scopes_;
  boost::unordered_node_map<model::Key, Member> members_;
  std::map<model::Key, QuotaPeak> quota_peaks_;
  Stage caps_;
  Stage nodes_;
  bool is_summoned_ = false;
  std::vector<const Book*> changed_;

  std::optional<Turf> turf_;
  /// The pools that it was made for, with their shapes.
  std::vector<std::pair<model::Key, Name>> turf_pools_;
  Time turf_at_;
  bool is_turf_old_ = true;
  std::map<model::Key, int> shares_;
  Time shares_at_;
  bool are_shares_old_ = true;
};

}  // namespace berth::plan
