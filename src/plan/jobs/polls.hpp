#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "base/time.hpp"

namespace berth::plan {

/// The capacity for GitHub: a total of jobs, taken or not.
struct Offer {
  int total = 0;
  /// The part of it that stands on room. The rest is the floor.
  int backed = 0;
  /// An open poll with up to this total still has its room. Abandoning it would only keep that room for longer.
  int tolerable = 0;

  /// Whether a poll that is open with this total should make way for a new one.
  [[nodiscard]] bool replaces(int open) const { return total > open || std::max(total, tolerable) < open; }
  bool operator==(const Offer&) const = default;
};

/// Remembers the offers that GitHub may still act on.
class Polls {
 public:
  /// GitHub holds a poll for about 50 s, and has been seen to hold one for 88.
  static constexpr Duration usual_lifetime = 50s;
  static constexpr Duration assumed_lifetime = 90s;
  /// A job assigned just as a poll ended arrives with the next one.
  static constexpr Duration echo = 1s;

  /// The least time between two restarts of a poll whose offer has changed.
  static constexpr Duration restart_spacing = 500ms;

  enum class End {
    message,
    /// It may have been made before a call failed, and then the news since comes only with the next.
    old_message,
    expired,
    abandoned,
    failed,
  };

  void open(Offer offer, Time now);
  void end(End how, Time now);
  /// Takes on a poll that an earlier process may have left open.
  void inherit(int backed, Time now);
  /// A closed session ends all its polls.
  void clear() { polls_.clear(); }

  /// The most room that any live offer stands on.
  [[nodiscard]] int exposure(Time now) const;
  /// The highest live offer, its floor included.
  [[nodiscard]] int live_total(Time now) const;
  /// An earlier process may have had other polls than the one on record, with any offer.
  [[nodiscard]] bool has_unknown_offers(Time now) const;
  /// When either may next change.
  [[nodiscard]] std::optional<Time> next_lapse(Time now) const;

  /// About when the polls that stand on room now will all have ended. Unset if there is none.
  [[nodiscard]] std::optional<Time> expected_lapse(Time now) const;

  /// How long a poll is taken to stay open at most, going by those that this server has ended.
  [[nodiscard]] Duration lifetime() const;
  /// An abandoned poll may still be open at GitHub, and be given a message that nobody then reads.
  [[nodiscard]] bool may_swallow(Time now) const;

  /// The pool has taken jobs up to this total by itself.
  void allow(int total) { highest_total_ = std::max(highest_total_, total); }
  /// The highest total that GitHub could act on since the last call.
  int take_highest_total(Time now);

  /// When the open poll began. Unset between two.
  [[nodiscard]] std::optional<Time> open_since() const {
    return polls_.empty() || polls_.back().ended ? std::nullopt : std::optional(polls_.back().opened);
  }

  [[nodiscard]] int last_total() const { return last_total_; }
  [[nodiscard]] Time raised_at() const { return raised_at_; }

 private:
  struct Poll {
    int total = 0;
    int backed = 0;
    Time opened;
    std::optional<Time> ended;
    /// When the next poll opened.
    std::optional<Time> replaced;
    bool abandoned = false;
    bool inherited = false;
    /// A later poll has brought no news, and this one counts as having ended then.
    bool is_unheard = false;
  };

  /// The last poll has not told of the jobs that earlier offers brought.
  void keep_unheard(Time now);
  [[nodiscard]] Time lapses_at(const Poll& poll) const;

  std::vector<Poll> polls_;
  int last_total_ = 0;
  int highest_total_ = 0;
  Time raised_at_;
  /// The longest that this server has held a poll, trusted from the second time on.
  Duration longest_{};
  int expiries_ = 0;
};

}  // namespace berth::plan
