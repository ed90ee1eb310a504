#include "github/runs.hpp"

#include <algorithm>
#include <set>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::github {
namespace {

constexpr int most_pages = 30;
/// GitHub's times and its Date header are both cut to seconds.
constexpr Duration rounding = 2s;

RunJob decode_job(JsonView job) {
  RunJob decoded{.id = job["id"].integer(),
                 .attempt = job["run_attempt"].integer(1),
                 .name = printable(job["name"].view(), 256),
                 .status = printable(job["status"].view(), 40),
                 .conclusion = printable(job["conclusion"].view(), 40),
                 .runner = printable(job["runner_name"].view(), 256),
                 .created_at = parse_time(job["created_at"].view()),
                 .started_at = parse_time(job["started_at"].view())};
  if (const JsonView step = job["steps"].find("conclusion", "failure"))
    decoded.failed_step = {parse_time(step["started_at"].view()).value_or(Time()),
                           parse_time(step["completed_at"].view()).value_or(Time())};
  for (const std::string& label : job["labels"].strings()) decoded.labels.push_back(printable(label, 256));
  return decoded;
}

std::string_view pool_of(std::string_view runner) {
  return runner.substr(0, runner.rfind("-runner-"));
}

/// Where steps run in pods of their own, a loss shows as a failed step. Nothing tells whether another pool's do.
bool may_have_been_lost(const RunJob& job, const Loss& loss) {
  return !job.failed_step || loss.has_step_pods ||
         (job.runner.contains("-runner-") && pool_of(job.runner) != pool_of(loss.runner));
}

bool was_cut_off(const RunJob::Step& step, const Loss& loss) {
  return loss.of_steps_since && step.from <= *loss.of_steps_since + rounding &&
         *loss.of_steps_since <= step.to + rounding;
}

}  // namespace

std::string actions_path(std::string_view repository) {
  const std::size_t slash = std::min(repository.find('/'), repository.size());
  return formatted("/repos/{}/{}/actions", percent_encode(repository.substr(0, slash)),
                   percent_encode(repository.substr(std::min(slash + 1, repository.size()))));
}

net::Task<Answer<std::vector<RunJob>>> list_run_jobs(std::shared_ptr<Account> account, std::string repository,
                                                     std::int64_t run) {
  std::vector<RunJob> jobs;
  for (int page = 1; page <= most_pages; ++page) {
    const auto reply = co_await account->rest(
        "listing a run's jobs",
        formatted("{}/runs/{}/jobs?filter=all&per_page=100&page={}", actions_path(repository), run, page));
    if (!reply) co_return std::unexpected(reply.error());
    for (const JsonView job : JsonView(reply->body)["jobs"].array()) jobs.push_back(decode_job(job));
    if (!net::value_of(reply->headers, "link").contains("rel=\"next\"")) co_return jobs;
  }
  co_return std::unexpected(Error{.message = formatted("the run lists over {} jobs", most_pages * 100)});
}

RerunVerdict judge_rerun(const std::vector<RunJob>& jobs, const Loss& loss, int limit) {
  using enum RerunVerdict::Kind;
  const std::string& runner = loss.runner;
  const RunJob* lost = nullptr;
  std::int64_t attempts = 0;
  for (const RunJob& job : jobs) {
    attempts = std::max(attempts, job.attempt);
    if (job.runner == runner && (lost == nullptr || job.attempt < lost->attempt)) lost = &job;
  }
  if (lost == nullptr) return {not_listed};
  if (lost->conclusion != "failure") return {not_failed};
  if (lost->failed_step && !was_cut_off(*lost->failed_step, loss)) return {failed_by_itself};

  std::set<std::optional<Time>> earlier_losses;
  const RunJob* latest = nullptr;
  for (const RunJob& job : jobs) {
    if (job.name != lost->name) continue;
    const bool is_same = job.started_at == lost->started_at && (job.runner == runner || job.runner.empty());
    if (is_same && job.attempt == attempts && job.conclusion == "failure") latest = &job;
    if (!is_same && job.attempt < lost->attempt && job.conclusion == "failure" && may_have_been_lost(job, loss))
      earlier_losses.insert(job.started_at);
  }
  if (latest == nullptr) return {already_done};
  return std::ssize(earlier_losses) >= limit ? RerunVerdict{at_limit} : RerunVerdict{rerun, latest->id};
}

}  // namespace berth::github
