#pragma once

#include <map>

#include "plan/reasons.hpp"

namespace berth::plan {

/// The nodes on which a pool's pods have failed to start. One is told from a bad template by comparing it with others.
struct Suspects {
  struct TimedOut {};
  /// The kubelet's words on a placeholder, that one timed out without any, or what became of a runner.
  using Sign = std::variant<std::string, TimedOut, Fate>;

  struct Node {
    /// Of the pod that failed.
    model::Role role = model::Role::runner;
    Sign sign;
    int failures = 0;
    Time at;
    Time retry_at;
    /// Such a pod has started on another node since.
    bool is_proven = false;
  };

  /// When more nodes than this fail, and none works, it is the template.
  static constexpr int most_guesses = 3;

  std::map<Name, Node> nodes;
  Time template_blamed_until;

  /// `created` is the pod's. Those that were made before the last failure add nothing to it.
  void note_failure(const Name& node, model::Role role, Time created, Sign sign, Time now);
  /// Returns the nodes that this proves to be bad.
  std::vector<Name> note_start(const Name& node, model::Role role, Time started);
  /// Forgets the guesses.
  void blame_template(Time now);
  [[nodiscard]] bool is_proven_bad(const Name& node) const;
};

}  // namespace berth::plan
