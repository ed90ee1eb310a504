// The REST API's workflow runs, their jobs and re-runs, with its paging, ETags and rate limit.

#include <algorithm>
#include <ranges>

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

Json conclusion_of(const std::vector<const Job*>& jobs) {
  std::map<Id, JobState> latest;
  for (const Job* job : jobs) latest[job->original] = job->state;
  const auto states = latest | std::views::values;
  if (std::ranges::min(states) < JobState::succeeded) return {};
  if (std::ranges::contains(states, JobState::canceled)) return "cancelled";
  return std::ranges::contains(states, JobState::failed) ? "failure" : "success";
}

JsonObject describe_run(const std::vector<const Job*>& jobs) {
  const std::string_view first = status_of(*jobs.front());
  const bool are_alike = std::ranges::all_of(jobs, [&](const Job* job) { return status_of(*job) == first; });
  return {{"id", wire::first_run_id + jobs.front()->run},
          {"name", "CI"},
          {"event", "push"},
          {"status", are_alike ? first : "in_progress"},
          {"conclusion", conclusion_of(jobs)},
          {"run_attempt", jobs.back()->attempt},
          {"created_at", format_time(jobs.front()->queued_at)}};
}

JsonArray list_runs(const Runs& runs, std::string_view wanted) {
  JsonArray listed;
  for (const auto& [run, jobs] : runs) {
    JsonObject described = describe_run(jobs);
    if (wanted.empty() || (JsonView(described["status"]).view() == wanted && listed.size() < most_filtered_runs))
      listed.emplace_back(std::move(described));
  }
  return listed;
}

/// By the number in their URLs. An attempt has a copy of each job that it does not run again, under a new number.
std::map<Id, const Job*> jobs_of_attempt(const std::vector<const Job*>& jobs, std::int64_t attempt) {
  constexpr Id numbers_per_attempt = 10'000'000;
  std::map<Id, const Job*> latest;
  for (const Job* job : jobs) {
    if (job->attempt <= attempt) latest[job->original] = job;
  }
  std::map<Id, const Job*> numbered;
  for (const auto& [original, job] : latest)
    numbered[wire::first_webhook_job_id + job->id + ((attempt - job->attempt) * numbers_per_attempt)] = job;
  return numbered;
}

JsonArray list_jobs(const std::vector<const Job*>& jobs, bool of_all_attempts) {
  JsonArray listed;
  for (std::int64_t attempt = of_all_attempts ? 1 : jobs.back()->attempt; attempt <= jobs.back()->attempt; ++attempt) {
    for (const auto& [number, job] : jobs_of_attempt(jobs, attempt)) {
      JsonObject details = wire::workflow_job_event(*job).at("workflow_job").as_object();
      details["id"] = number;
      details["run_attempt"] = attempt;
      details["status"] = status_of(*job);
      listed.emplace_back(std::move(details));
    }
  }
  return listed;
}

net::Response tagged(const Call& call, const Json& body) {
  net::Response response = net::json_response(200, body);
  response.headers["etag"] = formatted("W/\"{}\"", to_hex(sha256(response.body + std::string(call.token("Bearer")))));
  return response;
}

net::Response refusal(int status, std::string_view message) {
  return net::json_response(status, {{"message", message}});
}

net::Response rerun(Broker& broker, const Runs& runs, Id number) {
  for (const auto& [run, jobs] : runs) {
    for (std::int64_t attempt = 1; attempt <= jobs.back()->attempt; ++attempt) {
      const auto numbered = jobs_of_attempt(jobs, attempt);
      if (!numbered.contains(number)) continue;
      if (describe_run(jobs)["status"] != "completed")
        return refusal(403, "The workflow run containing this job is already running");
      if (attempt != jobs.back()->attempt) return refusal(403, "Only jobs from the current attempt can be re-run");
      broker.rerun_job(numbered.at(number)->id, attempt + 1, net::now());
      return net::json_response(201, JsonObject());
    }
  }
  return refusal(404, "Not Found");
}

net::Response page_of(const Call& call, std::string_view key, const JsonArray& all) {
  const auto size = std::clamp<std::int64_t>(parse_integer(call.parameter("per_page")).value_or(30), 1, 100);
  const auto page = std::clamp<std::int64_t>(parse_integer(call.parameter("page")).value_or(1), 1, 1'000'000);
  const auto at = [&](std::int64_t index) { return all.begin() + std::min(index, std::ssize(all)); };
  net::Response response =
      tagged(call, {{"total_count", all.size()}, {key, JsonArray(at((page - 1) * size), at(page * size))}});
  if (page * size < std::ssize(all))
    response.headers["link"] =
        formatted("<{}{}?page={}>; rel=\"next\"", call.github->origin, call.request.path, page + 1);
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
    response = refusal(403, "API rate limit exceeded");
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
  const bool is_post = call.request.method == "POST";
  const bool is_of_jobs = parts.size() == 6 && parts[5] == "jobs";
  const bool is_reading = !is_post && (parts.size() == 4 || parts.size() == 5 || is_of_jobs) && parts[3] == "runs";
  const bool is_rerun = is_post && parts.size() == 6 && parts[3] == "jobs" && parts[5] == "rerun";
  if ((!is_reading && !is_rerun) || parts[2] != "actions") return call.breach("no such endpoint", 404);
  Broker& broker = call.github->broker;
  if (!broker.settings().actions_permission || (is_rerun && !broker.settings().actions_write_permission))
    return within_limit(call, refusal(403, "Resource not accessible by integration"));
  const Runs runs = runs_of(broker, parts[0] + "/" + parts[1]);
  if (parts.size() == 4)
    return within_limit(call, page_of(call, "workflow_runs", list_runs(runs, call.parameter("status"))));
  const Id number = parse_integer(parts[4]).value_or(0);
  if (is_rerun) return within_limit(call, rerun(broker, runs, number));
  const auto run = runs.find(std::max(number, wire::first_run_id) - wire::first_run_id);
  if (run == runs.end()) return within_limit(call, refusal(404, "Not Found"));
  return within_limit(call, is_of_jobs
                                ? page_of(call, "jobs", list_jobs(run->second, call.parameter("filter") == "all"))
                                : tagged(call, describe_run(run->second)));
}

}  // namespace berth::sandbox
