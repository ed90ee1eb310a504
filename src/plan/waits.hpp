#pragma once

#include <optional>

#include "plan/reasons.hpp"

// What a pool waits for. src/explain has the sentences.
namespace berth::plan {

/// Placeholders of one role that have found no node, or do not start on theirs.
struct PlaceholdersPending {
  model::Role role = model::Role::runner_placeholder;
  bool are_for_workers = false;
  int count = 0;
  bool is_unschedulable = false;
  /// The scheduler's or the kubelet's, on the first of them.
  std::string words;
  /// The scale-up delay, while that lasts.
  std::optional<Duration> delay;
};

/// A placeholder sits in room that is another job's.
struct RoomOnOffer {
  Name node;
};

struct QuotaShortage {
  std::string quota;
  std::string resource;
  model::Milli left = 0;
  model::Milli needed = 0;
  /// Else it is for a placeholder.
  bool is_for_worker = false;
  bool has_replacement = false;
};

struct VolumePending {
  Name runner;
  /// The scheduler's, if it has said anything.
  std::string words;
};

struct NodeNotReady {
  Name runner;
  Name node;
};

struct RoomWait {
  /// Unset if the lost jobs are all.
  std::variant<std::monostate, PlaceholdersPending, RoomOnOffer, QuotaShortage, Failure, VolumePending, NodeNotReady>
      cause;
  /// GitHub still counts them against the offer.
  int lost_jobs = 0;
};

/// A workflow or step pod that has no node.
struct HookWait {
  Name pod;
  model::Role role = model::Role::workflow;
  /// Its slot is meant to hold room for it.
  bool has_part = false;
  /// The scheduler's words. Unset: it is gated until its room is reserved again.
  std::optional<std::string> refusal;
};

}  // namespace berth::plan
