#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/pod.hpp"
#include "plan/ceiling/sizing.hpp"

// What limits a pool now, and what would lift that. `berth status`, `berth explain` and the dashboard all say this.
namespace berth::explain {

/// A pool's `status`, of either kind.
struct PoolStatus {
  struct Condition {
    std::string type;
    bool holds = false;
    std::string reason;
    std::string message;
  };

  struct Share {
    std::optional<std::int64_t> fair;
    std::int64_t used = 0;
    std::int64_t borrowed = 0;
    std::vector<std::string> waits_for;
    std::vector<std::string> budgets;

    /// "using 5 slots of a fair share of 4, so borrowing 1". Empty while that is not known.
    [[nodiscard]] std::string text() const;
  };

  std::int64_t generation = 0;
  Share share;
  std::optional<std::int64_t> ceiling;
  std::int64_t offered = 0;
  std::int64_t wanted = 0;
  std::int64_t reserved = 0;
  /// Empty while it is not known.
  std::optional<std::int64_t> queued;
  std::int64_t assigned = 0;
  std::int64_t without_room = 0;
  /// Jobs that run, or workers that are ready.
  std::int64_t running = 0;
  /// Runners or workers that exist.
  std::int64_t members = 0;
  std::vector<Condition> conditions;

  /// Null if there is none.
  [[nodiscard]] const Condition* find(std::string_view type) const;
  /// The operator cannot see the cluster, so the figures are old.
  [[nodiscard]] bool is_stale() const;
};

PoolStatus read_pool_status(JsonView status);

struct PodEvidence {
  const model::Pod* pod = nullptr;
  /// With the time that the placeholders before it waited.
  Time waiting_since;
  /// Its own, as the cluster has admitted it. Unset: the pool's shape says that.
  std::optional<model::PodShape> shape;
};

struct NodeRoom {
  const model::Node* node = nullptr;
  model::Resources free;
};

/// It borrows all that it points to.
struct Evidence {
  const PoolStatus* status = nullptr;
  const model::PoolSpec* spec = nullptr;
  /// Of the object, or 0 if that is not known.
  std::int64_t generation = 0;
  /// No operator holds the Lease that the status names, or it has expired.
  bool is_unattended = false;
  /// Without these two, the explanation rests on the status alone.
  const model::SlotShape* shape = nullptr;
  const std::vector<NodeRoom>* nodes = nullptr;
  std::vector<PodEvidence> pods;
};

/// From best to worst.
enum class Health { ok, paused, deleting, limited, waiting, unknown, blocked };
std::string_view to_text(Health health);

/// Nodes that turn a pod away for the same cause. Each node is counted once, under the first cause that applies.
struct NodeCause {
  enum class Kind { full, too_small, cordoned, not_ready, tainted, not_selected, has_room, set_aside };

  Kind kind = Kind::full;
  /// The resources, the taint or the label.
  std::string subject;
  int count = 0;
  /// The first few.
  std::vector<std::string> examples;

  /// What follows the count: "lack memory".
  [[nodiscard]] std::string predicate() const;
};

struct Finding {
  /// `ok` for a remark that limits nothing.
  Health health = Health::ok;
  /// A condition's reason, where there is one.
  std::string reason;
  std::string message;
  /// Longer words for the same, such as the scheduler's.
  std::string detail;
  std::vector<NodeCause> nodes;
  /// Until the scale-up delay ends.
  std::optional<Duration> burst_in;
  std::vector<std::string> remedies;
};

struct Explanation {
  Health health = Health::ok;
  /// "offering 12 of 40 wanted".
  std::string headline;
  /// The headline and the worst finding, on one line.
  std::string summary;
  /// Worst first.
  std::vector<Finding> findings;
  /// Whether the status's figures are those of now.
  bool is_current = true;
};

Explanation explain(const Evidence& evidence, Time now);

/// The pool's name, figures and explanation, as the commands and the dashboard give them to programs.
JsonObject describe_pool(const model::Key& pool, const Evidence& evidence, const Explanation& explanation);

}  // namespace berth::explain
