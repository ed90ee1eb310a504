#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/name.hpp"
#include "base/time.hpp"

namespace berth::model {

/// GitHub's own counts for a scale set.
struct Statistics {
  int available_jobs = 0;
  /// Waiting for a runner, or running.
  int assigned_jobs = 0;
  int running_jobs = 0;
  int registered_runners = 0;
  int busy_runners = 0;
  int idle_runners = 0;

  bool operator==(const Statistics&) const = default;
};

struct JobEvent {
  enum class Kind { available, assigned, started, completed };

  Kind kind = Kind::assigned;
  std::string job_id;
  std::int64_t request_id = 0;
  Name runner_name;
  std::string owner;
  std::string repository;
  std::string display_name;
  std::string event_name;
  std::string result;
  std::int64_t run_id = 0;
  /// "OWNER/NAME/.github/workflows/ci.yml@refs/heads/main".
  std::string workflow_ref;
  std::vector<std::string> labels;
  std::optional<Time> queued_at;
  std::optional<Time> assigned_at;
  std::optional<Time> started_at;
  std::optional<Time> finished_at;
};

/// What one message from GitHub tells. Its events may be cut short, so counts come from the statistics.
struct JobNews {
  std::optional<Statistics> statistics;
  std::vector<JobEvent> events;
};

}  // namespace berth::model
