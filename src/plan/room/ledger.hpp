#pragma once

#include <map>
#include <span>
#include <vector>

#include <boost/unordered/unordered_node_map.hpp>

#include "plan/room/node_index.hpp"
#include "plan/room/quota_ledger.hpp"

namespace berth::plan {

class Book;

/// Who has how much of each node and quota. The books enter their pods and promises, and all else reads it.
class Ledger {
 public:
  struct Resident {
    Book* book = nullptr;
    Tracked* tracked = nullptr;
  };

  struct Promised {
    Book* book = nullptr;
    Part* part = nullptr;
  };

  NodeIndex nodes;
  QuotaLedger quotas;

  // ledger.cpp: entries.
  /// `shape` is that of a rival of Berth's own, if it is known.
  void replace(Footprint& entered, Footprint current, const model::PodShape* shape = nullptr);
  /// For every pod of Berth's that is bound, whether or not it has ended.
  void admit(Resident resident);
  void evict(const Tracked& tracked);
  /// The scheduler has put a placeholder there, which has yet to be judged.
  void note_newcomer(Resident resident);
  void enter_promise(Book* book, Part* part);
  void withdraw_promise(const Name& node, const Part* part);
  /// Something has changed on the node.
  void touch(const Name& node);
  /// Brings the verdicts on promises and newcomers up to date. The cache must not be in the middle of a list.
  void judge();
  /// The books that a change may bear on, since the last call.
  std::vector<const Book*> take_concerned() { return std::exchange(concerned_, {}); }
  void forget(const Book* book) { std::erase(concerned_, book); }

  // ledger_readings.cpp. All are by requests alone.
  [[nodiscard]] std::span<const Resident> residents(const Name& node) const { return at(node).residents; }
  /// What other people's pods take.
  [[nodiscard]] const NodeUse& foreign_use() const { return foreign_; }
  /// Whether any of those there would have to move before the node could go.
  [[nodiscard]] bool has_lodgers(const Name& node) const { return lodgers_.contains(node); }
  /// These two are as in Footprint.
  [[nodiscard]] bool has_preemptors(const Name& node) const { return preemptors_.contains(node); }
  [[nodiscard]] int unseen_pods(const Name& node) const { return at(node).unseen_pods; }
  [[nodiscard]] model::Resources promised_room(const Name& node) const;
  /// What is neither taken nor promised.
  [[nodiscard]] model::Resources free_room(const model::Node& node) const;
  /// The same, without what beacons there wait for.
  [[nodiscard]] model::Resources unsought_room(const model::Node& node) const;
  /// What the scheduler finds free.
  [[nodiscard]] model::Resources visible_room(const model::Node& node) const;
  /// What it will find once the successors that are on their way are bound.
  [[nodiscard]] model::Resources room_after_swaps(const model::Node& node) const;

  /// Those that are not settled, in the order of their coming.
  [[nodiscard]] std::span<const Resident> newcomers(const Name& node) const { return at(node).newcomers; }
  [[nodiscard]] std::span<const Promised> promises(const Name& node) const { return at(node).promises; }
  [[nodiscard]] int promises_on(const Name& node) const { return count_of(at(node).promises); }
  /// Whether the room of a successor there for which this holds is still to be had.
  template <class Test>
  [[nodiscard]] bool expects(const Name& node, Test test) const {
    return std::ranges::any_of(at(node).promises, [&](const Promised& each) {
      return !each.part->promise->is_lost && each.part->heir() != nullptr && test(*each.part->heir());
    });
  }
  /// Whether a Pending pod could take the part's room, were it free for a moment.
  [[nodiscard]] bool is_contested(const model::Node& node, const Part& part) const;
  /// Whether the scheduler would bind an heir of a job's priority at once, with no need to preempt.
  [[nodiscard]] bool has_way_for(const Promise& promise) const;

 private:
  struct Account {
    model::Resources taken;
    model::Resources leaving;
    int unseen_pods = 0;
    std::vector<Resident> residents;
    std::vector<Resident> newcomers;
    std::vector<Promised> promises;
    bool is_outdated = false;
  };
  /// Pods that are alike.
  struct Rivals {
    int count = 0;
    /// Unset: any node may suit them.
    std::optional<model::PodShape> shape;
  };

  [[nodiscard]] const Account& at(const Name& node) const;
  void count(const Footprint& footprint, bool is_present, const model::PodShape* shape);
  void touch(const Name& node, Account& account);
  void concern(const Account& account);
  void close_if_empty(const Name& node);
  [[nodiscard]] bool is_overdrawn(const Name& node, const Account& account) const;
  /// Has the idle placeholders that take what the node is short of, even without its newcomers, judged again.
  void reopen(const model::Node& node, Account& account) const;
  /// True if a verdict has changed.
  bool judge(const model::Node* node, Account& account) const;
  [[nodiscard]] model::Resources untaken(const model::Node& node, const Account& account) const;

  boost::unordered_node_map<Name, Account> accounts_;
  NodeUse foreign_;
  /// By the rivals that are pinned there.
  NodeUse sought_;
  boost::unordered_flat_map<Name, int> lodgers_;
  boost::unordered_flat_map<Name, int> preemptors_;
  std::map<Footprint, Rivals> rivals_;
  std::vector<Name> outdated_;
  std::vector<const Book*> concerned_;
};

}  // namespace berth::plan
