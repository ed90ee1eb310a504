#include "control/pool/runner_version.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "github/wire.hpp"
#include "net/log.hpp"
#include "net/loop.hpp"

namespace berth::control {
namespace {

/// Each of Berth's runners registers anew, so it needs both.
std::optional<Time> end_of_support(JsonView schedule) {
  const auto running = parse_time(schedule["runtime_deprecates_at"].view());
  const auto registering = parse_time(schedule["registration_deprecates_at"].view());
  return running && registering ? std::min(running, registering) : std::max(running, registering);
}

}  // namespace

RunnerVersion::RunnerVersion(JsonView status, Events* events, std::function<void()> on_change,
                             net::OnException on_exception)
    : events_(events),
      on_change_(std::move(on_change)),
      known_{status["runnerVersion"]["revision"].string(), status["runnerVersion"]["version"].string(),
             parse_time(status["runnerVersion"]["acceptedUntil"].view())},
      asking_(std::move(on_exception)) {}

void RunnerVersion::follow(const plan::PoolState& state, const std::shared_ptr<github::Account>& account) {
  const plan::Settings& settings = state.settings;
  if (!account || !state.statistics || settings.revision.empty()) return;
  if (known_.revision != settings.revision.text()) {
    asking_.cancel();
    known_ = {.revision = settings.revision.text()};
    due_ = version_due_ = {};
    backoff_.reset();
  }
  if (net::now() < std::min(due_, version_due_) || !asking_.empty()) return;
  const auto witness = std::ranges::find_if(state.pods, [&](const auto& entry) {
    const plan::Tracked& runner = entry.second;
    return runner.seen && runner.pod.role == model::Role::runner && runner.pod.revision == settings.revision &&
           runner.alive() && runner.has_job();
  });
  if (witness == state.pods.end() && (known_.version.empty() || net::now() < due_)) return;
  const std::string runner = witness == state.pods.end() ? "" : witness->second.name().text();
  asking_.spawn(ask(account, runner, settings.shapes.at(settings.shape).image));
}

net::Task<> RunnerVersion::ask(std::shared_ptr<github::Account> account, std::string runner, std::string image) {
  const std::string runners = github::scope_path(account->access().scope) + "/actions/runners";
  due_ = net::now() + backoff_.next();
  if (!runner.empty()) {
    version_due_ = due_;
    const std::string path = formatted("{}?name={}", runners, percent_encode(runner));
    const auto listed = co_await account->rest("asking for a runner's version", path);
    const JsonView version = listed ? JsonView(listed->body)["runners"].find("name", runner)["version"] : JsonView();
    if (version && version.view() != known_.version) known_ = {known_.revision, printable(version.view(), 40)};
    if (version) version_due_ = net::now() + review_interval;
  }
  if (known_.version.empty()) co_return;
  on_change_();
  const std::string path = formatted("{}/deprecations/{}", runners, percent_encode(known_.version));
  const auto schedule = co_await account->rest("asking how long a runner's version is accepted", path);
  if (!schedule) {
    log::debug(schedule.error().message, {{"version", known_.version}});
    co_return;
  }
  known_.accepted_until = end_of_support(schedule->body);
  due_ = net::now() + review_interval;
  backoff_.reset();
  if (const auto now = condition(net::wall_time()); now->status == "False")
    events_->warning(now->reason, formatted("{}; update {}", now->message, printable(image, 300)));
  on_change_();
}

Json RunnerVersion::status() const {
  if (known_.version.empty()) return nullptr;
  return {{"version", known_.version},
          {"acceptedUntil", known_.accepted_until ? Json(format_time(*known_.accepted_until)) : Json()},
          {"revision", known_.revision}};
}

std::optional<Condition> RunnerVersion::condition(Time wall_time) const {
  constexpr std::string_view type = "RunnerCurrent";
  if (known_.version.empty()) return std::nullopt;
  if (!known_.accepted_until)
    return holds(type, "NoEndKnown", formatted("GitHub has named no last day for version {}", known_.version));
  const std::string words = formatted("GitHub accepts version {} of the runner until {}", known_.version,
                                      format_time(*known_.accepted_until));
  return wall_time + notice < *known_.accepted_until ? holds(type, "Accepted", words)
                                                     : fails(type, {"RunnerAging", words});
}

}  // namespace berth::control
