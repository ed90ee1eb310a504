#pragma once

#include "history/record.hpp"

// A record in plain words, for `berth explain` and the dashboard.
namespace berth::history {

struct Phase {
  /// "queued", "taken, and then queued again", "waiting for room", "starting the runner", "connecting the runner",
  /// "starting the workflow pod" or "running".
  std::string_view name;
  Time from;
  /// Unset while it lasts, or if its end is not known.
  std::optional<Time> to;
};

/// In order and without gaps. A job that found an idle runner has fewer.
std::vector<Phase> phases_of(const Record& record);

/// "1h2m", "3m4s", "4.2s".
std::string rounded(Duration length);

struct Story {
  std::string verdict;
  /// Empty if there is nothing to do.
  std::string remedy;
};

Story tell(const Record& record, Time now);

/// The record, with its `verdict`, `remedy` and `timeline`.
JsonObject describe_with_story(const Record& record, Time now);

}  // namespace berth::history
