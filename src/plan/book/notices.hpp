#pragma once

#include "plan/book/suspects.hpp"

// What has happened to a pool that its owner should hear of. src/explain has the sentences.
namespace berth::plan {

struct NodeFailing {
  Name node;
  Suspects::Node suspect;
};

struct JobPodKilled {
  Name pod;
  Name node;
  std::string words;
  Name runner;
  /// Empty if GitHub has not named it.
  std::string job;
};

/// A placeholder has gone, and is made again.
struct RoomLost {
  Name node;
  /// The one whose workflow room it held. Empty: it was spare, and has been preempted.
  Name runner;
  std::string words;
};

struct AssignedAboveOffer {
  int assigned = 0;
  int offer = 0;
};

/// GitHub did not do as Berth assumes, in the words of whoever saw that. Nothing was lost.
struct Surprise {
  std::string reason;
  std::string message;
};

using Notice = std::variant<Failure, NodeFailing, JobPodKilled, RoomLost, AssignedAboveOffer, Surprise>;

inline bool is_surprise(const Notice& notice) {
  return std::holds_alternative<AssignedAboveOffer>(notice) || std::holds_alternative<Surprise>(notice);
}

}  // namespace berth::plan
