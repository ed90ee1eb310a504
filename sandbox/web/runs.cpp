// The REST API's lists of workflow runs and of their jobs, with its paging, ETags and rate limit.

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "sandbox/web/endpoints.hpp"
#include "sandbox/web/wire.hpp"

namespace berth::sandbox {
namespace {

constexpr std::size_t most_filtered_runs = 1000;

/// A job that a scale set has been given is still queued, until a runner has it.
std::string_view status_of(const Job& job) {
  if (job.finished_at) return "completed";
  return job.state == JobState::running ? "in_progress" : "queued";
}

using Runs = std::map<Id, std::vector<const Job*>, std::greater<>>;

Runs runs_of(const Broker& broker, std::string_view name) {
  Runs runs;
  for (const Job& job : broker.jobs()) {
    const auto [owner, repository] = wire::repository_of(job);
    if (formatted("{}/{}", owner, repository) == name) runs[job.run].push_back(&job);
  }
  return runs;
}

JsonArray list_runs(const Runs& runs, std::string_view wanted) {
  JsonArray listed;
  for (const auto& [run, jobs] : runs) {
    const std::string_view first = status_of(*jobs.front());
    const bool are_alike = std::ranges::all_of(jobs, [&](const Job* job) { return status_of(*job) == first; });
    const std::string_view status = are_alike ? first : "in_progress";
    if (!wanted.empty() && (status != wanted || listed.size() >= most_filtered_runs)) continue;
    listed.push_back({{"id", wire::first_run_id + run},
                      {"name", "CI"},
                      {"event", "push"},
                      {"status", status},
                      {"run_attempt", 1},
                      {"created_at", format_time(jobs.front()->queued_at)}});
  }
  return listed;
}

JsonArray list_jobs(const std::vector<const Job*>& jobs) {
  JsonArray listed;
  for (const Job* job : jobs) {
    JsonObject details = wire::workflow_job_event(*job).at("workflow_job").as_object();
    details["status"] = status_of(*job);
    listed.emplace_back(std::move(details));
  }
  return listed;
}

net::Response page_of(const Call& call, std::string_view key, const JsonArray& all) {
  const auto size = std::clamp<std::int64_t>(parse_integer(call.parameter("per_page")).value_or(30), 1, 100);
  const auto page = std::clamp<std::int64_t>(parse_integer(call.parameter("page")).value_or(1), 1, 1'000'000);
  const auto at = [&](std::int64_t index) { return all.begin() + std::min(index, std::ssize(all)); };
  net::Response response =
      net::json_response(200, {{"total_count", all.size()}, {key, JsonArray(at((page - 1) * size), at(page * size))}});
  if (page * size < std::ssize(all))
    response.headers["link"] =
        formatted("<{}{}?page={}>; rel=\"next\"", call.github->origin, call.request.path, page + 1);
  response.headers["etag"] = formatted("W/\"{}\"", to_hex(sha256(response.body + std::string(call.token("Bearer")))));
  return response;
}

net::Response within_limit(const Call& call, net::Response response) {
  GitHub& github = *call.github;
  const std::int64_t limit = github.broker.settings().rest_limit;
  if (net::now() >= github.limit_resets_at) {
    github.counted_readings = 0;
    github.limit_resets_at = net::now() + 1h;
  }
  if (github.counted_readings >= limit) {
    response = net::json_response(403, {{"message", "API rate limit exceeded"}});
  } else if (response.status == 200 && call.header("if-none-match") == response.headers["etag"]) {
    response = {.status = 304, .headers = {{"etag", response.headers["etag"]}}};
    ++github.unchanged_readings;
  } else {
    ++github.counted_readings;
  }
  response.headers["x-ratelimit-limit"] = std::to_string(limit);
  response.headers["x-ratelimit-remaining"] =
      std::to_string(std::max<std::int64_t>(0, limit - github.counted_readings));
  response.headers["x-ratelimit-reset"] = std::to_string(github.limit_resets_at.time_since_epoch() / 1s);
  return response;
}

}  // namespace

Answer answer_runs(const Call& call, std::string_view path) {
  const std::vector<std::string> parts = split(lowercase(path), '/');
  const bool is_of_jobs = parts.size() == 6 && parts[5] == "jobs";
  if ((parts.size() != 4 && !is_of_jobs) || parts[2] != "actions" || parts[3] != "runs")
    return call.breach("no such endpoint", 404);
  if (!call.github->broker.settings().actions_permission)
    return within_limit(call, net::json_response(403, {{"message", "Resource not accessible by integration"}}));
  const Runs runs = runs_of(call.github->broker, parts[0] + "/" + parts[1]);
  if (!is_of_jobs) return within_limit(call, page_of(call, "workflow_runs", list_runs(runs, call.parameter("status"))));
  const auto run = runs.find(std::max(parse_integer(parts[4]).value_or(0), wire::first_run_id) - wire::first_run_id);
  return within_limit(call, run != runs.end() ? page_of(call, "jobs", list_jobs(run->second))
                                              : net::json_response(404, {{"message", "Not Found"}}));
}

}  // namespace berth::sandbox
