#pragma once

#include <map>
#include <set>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_node_map.hpp>

#include "plan/book/book.hpp"
#include "plan/sharing/allocator.hpp"

namespace berth::plan {

/// Every pool's book and what they share: the ledger and the allocator. The operator feeds it what it observes,
/// asks it for plans and reports how their actions went. It does no I/O and has no clock.
class Fleet {
 public:
  explicit Fleet(std::uint64_t name_seed) : name_seed_(name_seed) {}

  /// Pods can be seen before their pool, so this makes a book on first use.
  Book& book(const model::Key& pool);
  /// Forgets all about a pool that is gone but the pods that it has left.
  void close_book(const model::Key& pool, Time now);

  void observe(const model::Pod& pod, bool adopted, Time now);
  void forget_pod(const model::Key& key, Time now);
  /// A list of the pods of that namespace, or of all if it is empty, has been observed whole.
  void pods_listed(const Name& space, Time began, Time now);
  void removal_failed(const PodRef& pod, Time now);
  void observe(model::Node node, Time now);
  void forget_node(const Name& name, Time now);
  /// How many volumes can be attached to the node. Unset for any number.
  void limit_volumes(const Name& node, std::optional<int> limit, Time now);
  void observe(model::Quota quota);
  void forget_quota(const model::Key& key);

  /// Decides for one configured pool, and records the plan as under way.
  Plan plan(const model::Key& pool, bool stale, Time now, Time wall_time);

  [[nodiscard]] const model::Nodes& nodes() const { return ledger_.nodes.all(); }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  /// Null unless the cache has shown the pod, as one of Berth's.
  [[nodiscard]] const Book* book_of(const model::Key& pod) const {
    const auto entry = pods_.find(pod);
    return entry == pods_.end() ? nullptr : entry->second;
  }
  Allocator& allocator() { return allocator_; }
  [[nodiscard]] const Allocator& allocator() const { return allocator_; }
  const QuotaUse& quota_use_in(const Name& space) { return ledger_.quotas.use_in(space); }
  [[nodiscard]] const std::map<model::Key, Book>& books() const { return books_; }

  /// The pools that something has happened to since the last call. The result lasts until the next.
  std::span<const Book* const> take_changed();

 private:
  /// What a pool's ceiling was last worked out from.
  struct Survey {
    std::shared_ptr<const model::PoolSpec> spec;
    Name shape;
    Time at;
  };

  void note_change(const Book& pool_book);
  void count_foreign(const model::Key& pod, Footprint footprint);
  void room_changed();
  /// Brings the pool's ceiling up to date. Returns when to come back, if that has to wait.
  std::optional<Time> survey(Book& pool_book, Time now);
  void node_changed(const Name& name, Time now);
  void show_quotas(const Name& space);
  void quota_changed(const Name& space);
  void keep_time_for_allocator(const Book& pool_book, Plan& plan, Time now);
  void warn_beacons(const Book& pool_book, const Plan& plan);
  void note_held(const Book& pool_book);
  Plan decide_and_commit(Book& pool_book, Surroundings& world, Time now);

  std::uint64_t name_seed_;
  Ledger ledger_;
  boost::unordered_node_map<const Book*, Survey> surveys_;
  /// The pools with measured sizing for which no room has changed since their survey.
  std::vector<const Book*> measured_;
  /// The pools whose placeholders have the default priority class.
  std::vector<const Book*> of_default_class_;
  /// The pools with placeholders that are kept to some nodes, and so may care about any other.
  std::vector<const Book*> holding_;
  /// The pools under a quota that wait for room. To the others a change of that quota makes no difference.
  std::vector<const Book*> wanting_;
  /// The pools for which nodes are being cleared.
  std::vector<const Book*> clearing_;
  std::map<model::Key, Book> books_;
  boost::unordered_flat_map<model::Key, Book*> books_by_key_;
  /// The book of each pod of Berth's, and what each other pod is in the ledger.
  boost::unordered_flat_map<model::Key, Book*> pods_;
  boost::unordered_node_map<model::Key, Footprint> foreign_pods_;
  Allocator allocator_{&books_, &ledger_};
  /// The pool that is to be woken when the allocator is due, and when.
  const Book* timekeeper_ = nullptr;
  Time timekeeper_due_;
  std::vector<const Book*> changed_;
  std::vector<const Book*> taken_;
};

}  // namespace berth::plan
