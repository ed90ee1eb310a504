#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "plan/book.hpp"
#include "plan/clearing.hpp"

namespace berth::plan {

/// Every pool's book and what they share: nodes, quotas, holds and clearings. The operator feeds it what it observes,
/// asks it for plans and reports how their actions went. It does no I/O and has no clock.
class Fleet {
 public:
  explicit Fleet(std::uint64_t name_seed) : name_seed_(name_seed) {}

  /// Pods can be seen before their pool, so this makes a book on first use.
  Book& book(const model::Key& pool);
  /// Forgets all about a pool that is gone but the pods that it has left.
  void close_book(const model::Key& pool, Time now);

  void observe(model::Pod pod, bool adopted, Time now);
  void forget_pod(const model::Key& key, Time now);
  void observe(model::Node node, Time now);
  void forget_node(const std::string& name, Time now);
  void observe(model::Quota quota);
  void forget_quota(const model::Key& key);

  /// Decides for one configured pool, and records the plan as under way.
  Plan plan(const model::Key& pool, bool stale, Time now, Time wall_time);

  /// The pools that something has happened to since the last call.
  std::set<model::Key> take_changed();

 private:
  /// Where a pod is booked: in a pool, or as room taken on a node.
  struct Entry {
    std::string pool;
    std::string node;
    model::Resources use;
  };
  struct Review {
    std::optional<Clearing> clearing;
    Time at;
  };

  void node_changed(const std::string& name, Time now);
  void quota_changed(const std::string& space);
  [[nodiscard]] std::vector<const PoolState*> states_in(std::optional<std::string_view> space) const;
  [[nodiscard]] std::vector<QuotaRoom> quotas_of(const std::string& space) const;
  void review_clearing(const PoolState& state, Time now);
  [[nodiscard]] std::vector<Clearing> clearings_for(const PoolState& state) const;
  void record_removals(const Plan& plan);

  std::uint64_t name_seed_;
  model::Nodes nodes_;
  ForeignUse foreign_;
  std::map<model::Key, model::Quota> quotas_;
  Holds holds_;
  std::map<model::Key, Book> books_;
  std::unordered_map<std::string, Entry> pods_;
  std::map<model::Key, Review> reviews_;
  std::set<model::Key> changed_;
};

}  // namespace berth::plan
