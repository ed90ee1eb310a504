#include "control/history/reruns.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

using Ending = std::optional<Result<std::string>>;
using Verdict = github::RerunVerdict::Kind;

/// GitHub asks for this long between writes.
constexpr Duration write_spacing = 1s;

Ending after(const github::Error& error) {
  using enum github::Error::Kind;
  // Somebody else, or another pool, has just started an attempt.
  if (error.kind == unavailable || error.kind == rate_limited || error.message.contains("already running"))
    return std::nullopt;
  const bool is_refused = error.kind == unauthorized || error.kind == not_found;
  return fail(error.message + (is_refused ? "; the credentials need to write the repository's Actions" : ""));
}

Ending ending_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::rerun:
      return "Berth has had it re-run";
    case Verdict::already_done:
      return "It has been re-run";
    case Verdict::not_listed:
      return fail("GitHub lists no job of this runner");
    case Verdict::not_failed:
      return fail("GitHub does not count it as failed");
    case Verdict::failed_by_itself:
      return fail("one of its steps has failed, and not while the node fell silent");
    case Verdict::at_limit:
      break;
  }
  return fail("it has been re-run as often as rerun.limit allows");
}

}  // namespace

Reruns::Reruns(Wiring wiring, JsonView status) : wiring_(std::move(wiring)) {
  for (const JsonView entry : status.array()) {
    waiting_.push_back({entry["repository"].string(), entry["run"].integer(), entry["runner"].string(),
                        parse_time(entry["since"].view()).value_or(Time()), entry["runnerLived"].boolean()});
    seen_.push_back(waiting_.back().runner);
  }
}

void Reruns::configure(const model::PoolSpec& spec, std::shared_ptr<github::Account> account) {
  spec_ = spec.rerun;
  has_step_pods_ = spec.has_workflow_pods();
  account_ = std::move(account);
  if (!spec_.on_node_loss || !account_) running_.cancel();
  if (!spec_.on_node_loss) waiting_.clear();
  wake();
}

void Reruns::consider(const history::Record& record) {
  const history::Mishap* fate = record.fate();
  // A job that was cancelled as it waited may have another's lost runner as its fate.
  const bool died_with_node = fate != nullptr && record.mishap && fate->cause == model::Cause::node_lost;
  if (!spec_.on_node_loss || !died_with_node || record.run == 0 || std::ranges::contains(seen_, record.runner)) return;
  seen_.push_back(record.runner);
  if (seen_.size() > 2 * capacity) seen_.pop_front();
  if (fate->role != "runner" && !fate->since)
    return wiring_.on_news(record.runner,
                           "It was not re-run: that node still answered, so a step may have failed by itself");
  if (waiting_.size() >= capacity)
    return wiring_.on_news(record.runner, formatted("It was not re-run: {} other jobs waited for that", capacity));
  waiting_.push_back(
      {record.repository, record.run, record.runner, fate->since.value_or(net::wall_time()), fate->role != "runner"});
  wiring_.on_news(record.runner, "Berth will have it re-run once its workflow run has ended");
  wiring_.on_change();
  wake();
}

void Reruns::wake() {
  added_.notify();
  if (running_.empty() && account_ && !waiting_.empty()) running_.spawn(net::keep_running([this] { return run(); }));
}

Json Reruns::status() const {
  JsonArray entries;
  for (const Entry& it : waiting_)
    entries.push_back({{"repository", it.repository},
                       {"run", it.run},
                       {"runner", it.runner},
                       {"since", format_time(it.since)},
                       {"runnerLived", it.runner_lived}});
  return entries.empty() ? Json() : Json(std::move(entries));
}

net::Task<Ending> Reruns::attempt(Entry* entry) {
  if (net::wall_time() > entry->since + patience) co_return fail("its workflow run has not ended in two days");
  const std::shared_ptr<github::Account> account = account_;
  const std::string actions = github::actions_path(entry->repository);
  const auto run = co_await account->rest("reading a run", formatted("{}/runs/{}", actions, entry->run), entry->etag);
  if (!run) co_return after(run.error());
  if (run->status == 304) co_return std::nullopt;
  const bool has_ended = JsonView(run->body)["status"].view() == "completed";
  entry->etag = has_ended ? "" : std::string(net::value_of(run->headers, "etag"));
  if (!has_ended) co_return std::nullopt;
  // By a person, or for a newer commit.
  if (JsonView(run->body)["conclusion"].view() == "cancelled") co_return fail("its workflow run was cancelled");

  const auto jobs = co_await github::list_run_jobs(account, entry->repository, entry->run);
  if (!jobs) co_return after(jobs.error());
  github::Loss loss{.runner = entry->runner, .has_step_pods = has_step_pods_};
  if (entry->runner_lived) loss.of_steps_since = entry->since + (account->github_time() - net::wall_time());
  const github::RerunVerdict verdict = judge_rerun(*jobs, loss, spec_.limit);
  if (verdict.kind != Verdict::rerun) co_return ending_of(verdict.kind);
  const auto posted = co_await account->post("re-running a job", formatted("{}/jobs/{}/rerun", actions, verdict.job));
  co_await net::sleep(write_spacing);
  if (!posted) co_return after(posted.error());
  co_return ending_of(verdict.kind);
}

net::Task<> Reruns::run() {
  net::Backoff backoff(1s, 1min);
  while (!waiting_.empty()) {
    if (co_await added_.wait(backoff.next())) backoff.reset();
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
      const Ending ending = co_await attempt(&*entry);
      if (!ending) {
        ++entry;
        continue;
      }
      const std::string words = *ending ? **ending : "It was not re-run: " + ending->error();
      const std::string message = formatted("The job of runner {}, in run {} of {}, died with its node. {}",
                                            entry->runner, entry->run, entry->repository, words);
      *ending ? wiring_.events->normal("JobRerun", message) : wiring_.events->warning("JobNotRerun", message);
      wiring_.on_news(entry->runner, words);
      entry = waiting_.erase(entry);
      wiring_.on_change();
      backoff.reset();
    }
  }
}

}  // namespace berth::control
