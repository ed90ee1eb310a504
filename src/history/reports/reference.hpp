#pragma once

#include "history/query.hpp"

namespace berth::history {

/// How a person names a job.
struct Reference {
  /// These two come only from a URL. The host is in lower case.
  std::string host;
  std::string repository;
  std::int64_t run = 0;
  /// The number in a job's URL. No message of GitHub's has it.
  std::int64_t job_number = 0;
  bool names_attempt = false;
  std::string runner;

  [[nodiscard]] Query query() const { return {.repository = repository, .run = run, .runner = runner, .limit = 1000}; }
};

/// Reads the URL of a run or a job, a run's ID, or the name of a runner or of its workflow pod. Nothing for other text.
Result<std::optional<Reference>> parse_reference(std::string_view text);

}  // namespace berth::history
