#pragma once

#include <string>
#include <vector>

#include "explain/explain.hpp"
#include "plan/actions.hpp"

namespace berth::dashboard {

/// What has lately been done for one pool, in words. Each pool has its own, so that a busy one does not push out the
/// rest.
class Journal {
 public:
  static constexpr std::size_t capacity = 40;

  struct Entry {
    Time at;
    /// "job", "reserve", "release", "offer" or "trouble". This and the next two are literals.
    std::string_view kind;
    std::string_view verb;
    /// What is counted, if anything.
    std::string_view noun;
    std::string detail;
    std::int64_t count = 1;
    /// While it is about one pod.
    std::string node;

    [[nodiscard]] std::string text() const;
  };

  void note(const plan::Action& action, const plan::Outcome& outcome, Time now);
  void note(const explain::PoolStatus& before, const explain::PoolStatus& after, Time now);

  /// Oldest first.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  void note_success(const plan::Action& action, Time now);
  void note_pod(const plan::NewPod& pod, Time now);
  void add(Entry entry);

  std::vector<Entry> entries_;
};

}  // namespace berth::dashboard
