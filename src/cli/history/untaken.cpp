#include "cli/history/untaken.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cli/input/pool_inputs.hpp"
#include "cli/status/pools.hpp"
#include "github/runs.hpp"
#include "history/reports/story.hpp"
#include "plan/jobs/job_ledger.hpp"

namespace berth::cli {
namespace {

using github::RunJob;
using history::Record;
using Jobs = github::Answer<std::vector<RunJob>>;

constexpr Duration patience = 10s;

std::unexpected<github::Error> cannot_ask(std::string why) {
  return std::unexpected(github::Error{.message = std::move(why)});
}

bool may_serve(const ReportedPool& pool, const history::Reference& job) {
  if (pool.spec.workers || job.repository.empty()) return !pool.spec.workers;
  const model::GitHubScope& scope = pool.spec.github.scope;
  const auto wanted = model::parse_github_scope(formatted("{}://{}/{}", scope.scheme, job.host, job.repository));
  // A URL does not say which enterprise its organisation is in.
  return wanted && scope.shares_host(*wanted) && (!scope.enterprise.empty() || scope.covers(*wanted));
}

net::Task<> ask_github(kube::Client* client, const std::vector<ReportedPool>* pools, history::Reference job,
                       Jobs* jobs) {
  const auto pool = std::ranges::find_if(*pools, [&](const ReportedPool& it) { return may_serve(it, job); });
  if (pool == pools->end()) {
    *jobs = cannot_ask("no pool serves the repository");
    co_return;
  }
  PoolInputs source(client, pool->lease ? pool->lease->space.text() : "berth-system", patience / 2);
  for (const ReportedPool& each : *pools) source.observe(each.key, each.spec);
  co_await source.prepare();
  const auto inputs = co_await source.read(pool->key, &pool->spec);
  if (!inputs || !inputs->access) {
    *jobs = cannot_ask("you may not use the credentials of " + pool->key.text());
    co_return;
  }
  control::Accounts accounts;
  const auto service = accounts.service_for(*inputs->access);
  *jobs = co_await github::list_run_jobs(service->account(), job.repository, job.run);
}

bool is_record_of(const Record& record, const RunJob& job) {
  if (!job.runner.empty()) return record.runner == job.runner;
  // One that was taken back is in the queue again, whatever its record says.
  return record.name == job.name && record.runner.empty() && (record.is_open() || job.status == "completed");
}

std::string verdict_on(const RunJob& job, bool has_takers) {
  if (!job.runner.empty()) return "It went to a runner that is not on record here.";
  if (job.status == "completed") return formatted("It ended as {} before any pool took it.", job.conclusion);
  if (job.status != "queued") return formatted("GitHub holds it as {}, so no pool can take it yet.", job.status);
  const std::string age = job.created_at ? " for " + history::rounded(net::wall_time() - *job.created_at) : "";
  return formatted(
      "It has been in GitHub's queue{}. {}", age,
      has_takers ? "These pools could take it:" : "No pool that serves its repository has all its labels.");
}

std::vector<Untaken::Taker> takers_of(const std::vector<ReportedPool>& pools, const Leases& lapsed,
                                      const history::Reference& job, const std::vector<std::string>* labels) {
  std::vector<Untaken::Taker> takers;
  for (const ReportedPool& pool : pools) {
    const std::array candidate{plan::Candidate{pool.key, &pool.spec}};
    if (!may_serve(pool, job) || (labels != nullptr && plan::choose_pool(*labels, std::nullopt, candidate) == nullptr))
      continue;
    const explain::Explanation explanation = explain::explain(pool.evidence(lapsed), net::wall_time());
    takers.push_back({pool.key.text(), std::string(to_text(explanation.health)), explanation.summary});
    if (explanation.health != explain::Health::ok) takers.back().remedies = explanation.findings.front().remedies;
  }
  return takers;
}

void compare(const std::vector<ReportedPool>& pools, const Leases& lapsed, std::vector<RunJob> jobs, RunView& run) {
  const std::int64_t number = run.job.job_number;
  const std::int64_t attempt = jobs.empty() ? 0 : std::ranges::max(jobs, {}, &RunJob::attempt).attempt;
  run.is_resolved = std::ranges::contains(jobs, number, &RunJob::id);
  if (number != 0 && !run.is_resolved) {
    run.notes.push_back(formatted("GitHub lists no job {} in this run.", number));
    return run.records.clear();
  }
  std::erase_if(jobs, [&](const RunJob& job) { return run.is_resolved ? job.id != number : job.attempt != attempt; });
  if (run.is_resolved)
    std::erase_if(run.records, [&](const Record& record) { return !is_record_of(record, jobs.front()); });

  std::map<std::tuple<std::vector<std::string>, std::string, std::string, bool>, Untaken> groups;
  for (const RunJob& job : jobs) {
    const bool is_wanted = run.is_resolved || run.records.empty() || (job.status != "completed" && job.runner.empty());
    if (!is_wanted || std::ranges::any_of(run.records, [&](const Record& it) { return is_record_of(it, job); }))
      continue;
    Untaken& group = groups[{job.labels, job.status, job.conclusion, job.runner.empty()}];
    group.names.push_back(job.name);
    if (group.names.size() > 1) continue;
    group.labels = job.labels;
    if (job.status == "queued") group.pools = takers_of(pools, lapsed, run.job, &job.labels);
    group.verdict = verdict_on(job, !group.pools.empty());
  }
  for (auto& [key, group] : groups) run.untaken.push_back(std::move(group));
}

}  // namespace

net::Task<> complete(kube::Client* client, std::string space, RunView* run) {
  const auto pools = co_await list_pools(client, std::move(space));
  if (!pools) {
    run->notes.push_back("Jobs that no pool has taken are not shown: " + pools.error());
    co_return;
  }
  const Leases lapsed = co_await lapsed_among(client, leases_of(*pools));
  for (const Record& record : run->records) {
    const auto server = net::parse_url(record.server);
    if (server && run->job.repository.empty())
      std::tie(run->job.host, run->job.repository) = std::tie(server->authority, record.repository);
  }
  Jobs jobs = cannot_ask(run->job.repository.empty() ? "a run's ID does not name its repository, as its URL does"
                                                     : "it did not answer in time");
  if (!run->job.repository.empty()) co_await net::within(patience, ask_github(client, &*pools, run->job, &jobs));
  if (jobs) {
    compare(*pools, lapsed, std::move(*jobs), *run);
    co_return;
  }
  run->notes.push_back(formatted("The run's jobs could not be read from GitHub: {}.", jobs.error().message));
  if (!run->records.empty() || jobs.error().status == 404) co_return;
  std::vector<Untaken::Taker> takers = takers_of(*pools, lapsed, run->job, nullptr);
  if (!takers.empty()) {
    run->untaken.push_back({.verdict = "No job of this run is on record. If one is queued, one of these pools "
                                       "could take it, as far as it has the job's labels:",
                            .pools = std::move(takers)});
  }
}

std::string in_words(const Untaken& job) {
  std::string text;
  if (!job.names.empty()) {
    const std::string others = job.names.size() > 1 ? formatted(" and {} more", job.names.size() - 1) : "";
    text = formatted("\"{}\"{}, with runs-on: {}\n", job.names.front(), others, join(job.labels, ", "));
  }
  text += job.verdict + "\n";
  for (const Untaken::Taker& pool : job.pools) {
    text += formatted("  {} ({}): {}\n", pool.pool, pool.state, pool.summary);
    for (const std::string& remedy : pool.remedies) text += formatted("    - {}\n", remedy);
  }
  return job.pools.empty() ? text : text + "`berth explain POOL` shows which nodes turn a pool away, and why.\n";
}

JsonObject describe(const Untaken& job) {
  JsonArray pools;
  for (const Untaken::Taker& it : job.pools)
    pools.push_back(
        {{"pool", it.pool}, {"state", it.state}, {"summary", it.summary}, {"remedies", to_json(it.remedies)}});
  return {{"names", to_json(job.names)},
          {"labels", to_json(job.labels)},
          {"verdict", job.verdict},
          {"pools", std::move(pools)}};
}

}  // namespace berth::cli
