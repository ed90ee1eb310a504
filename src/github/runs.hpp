#pragma once

#include "github/account.hpp"

// A workflow run's jobs, as the REST API has them.
namespace berth::github {

struct RunJob {
  struct Step {
    Time from;
    Time to;
  };

  /// The number in its URL.
  std::int64_t id = 0;
  std::int64_t attempt = 1;
  std::string name;
  std::string status;
  std::string conclusion;
  std::string runner;
  std::vector<std::string> labels;
  std::optional<Time> created_at;
  std::optional<Time> started_at;
  /// The first. A time that GitHub does not give counts as long ago.
  std::optional<Step> failed_step;
};

/// "/repos/OWNER/NAME/actions".
std::string actions_path(std::string_view repository);

/// Those of all its attempts, up to 3,000. A new attempt lists a copy of each job that it does not run again.
net::Task<Answer<std::vector<RunJob>>> list_run_jobs(std::shared_ptr<Account> account, std::string repository,
                                                     std::int64_t run);

struct RerunVerdict {
  enum class Kind { rerun, already_done, not_listed, not_failed, failed_by_itself, at_limit };

  Kind kind = Kind::not_listed;
  /// The job to name in the request.
  std::int64_t job = 0;
};

/// A job that has lost a node.
struct Loss {
  std::string runner;
  /// Set if its runner lived on: since when, by GitHub's clock, the node of its steps was down.
  std::optional<Time> of_steps_since;
  /// Its pool runs steps in pods of their own, so an earlier loss may have shown as a failed step.
  bool has_step_pods = false;
};

/// For a run that has ended. It rests on GitHub's list, so that no process needs to remember what an earlier one did.
RerunVerdict judge_rerun(const std::vector<RunJob>& jobs, const Loss& loss, int limit);

}  // namespace berth::github
