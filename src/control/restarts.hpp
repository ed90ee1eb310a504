#pragma once

#include <map>

#include "model/names.hpp"
#include "net/loop.hpp"
#include "net/retry.hpp"

namespace berth::control {

/// Times the replacement of pools that an exception has stopped: after a second, and up to a minute if it keeps
/// happening.
class Restarts {
 public:
  /// `on_due` should have every pool's object told again.
  explicit Restarts(std::function<void()> on_due) : on_due_(std::move(on_due)) {}

  void ask(const model::Key& book) {
    Entry& entry = entries_[book];
    if (net::now() > std::exchange(entry.asked_at, net::now()) + calm) entry.backoff.reset();
    entry.timer.after(entry.backoff.next(), [this, &entry] {
      entry.is_due = true;
      on_due_();
    });
  }

  /// The pool's object has gone.
  void forget(const model::Key& book) { entries_.erase(book); }

  [[nodiscard]] bool is_pending(const model::Key& book) const {
    const auto entry = entries_.find(book);
    return entry != entries_.end() && (entry->second.is_due || entry->second.timer.due());
  }

  /// True once for each restart that is due.
  bool take(const model::Key& book) {
    const auto entry = entries_.find(book);
    return entry != entries_.end() && std::exchange(entry->second.is_due, false);
  }

 private:
  /// A fault after this long is a new one.
  static constexpr Duration calm = 10min;

  struct Entry {
    net::Backoff backoff{1s, 1min};
    Time asked_at;
    bool is_due = false;
    net::Timer timer;
  };

  std::function<void()> on_due_;
  std::map<model::Key, Entry> entries_;
};

}  // namespace berth::control
