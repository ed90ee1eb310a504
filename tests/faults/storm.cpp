#include "tests/faults/storm.hpp"

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "net/files.hpp"

namespace berth::e2e {
namespace {

constexpr int lasting_jobs_per_pool = 2;

/// Looking less often leaves the cores to the control plane.
net::Task<> breathe() {
  co_await net::sleep(150ms);
}

}  // namespace

void Storm::start_storm(const Weather& weather) {
  weather_ = weather;
  start_sandbox(weather.switches);
  if (HasFatalFailure()) return;
  github_cable_ = std::make_unique<Cable>(setting("proxyUrl"));
  keep_secrets_apart();
  weather.as_app ? use_app() : put_credentials({{"github_token", setting("githubToken")}});
  issue_cluster_token("first");
  for (const char* node : {"a", "b", "c"}) add_node(node, 8);
  for (std::size_t index = 0; index < replicas_.size(); ++index) {
    replicas_.at(index) = std::make_unique<Replica>(file(formatted("replica-{}", index)), setting("apiServerUrl"));
    replicas_.at(index)->start(weather.lease_duration);
    EVENTUALLY(replicas_[0]->leads());
  }

  const std::string github = formatted("github: {{proxy: {{http: {{url: '{}'}}}}}}", github_cable_->url());
  pools_ = {"linux"};
  apply_pool("linux", formatted("{{{}, minRunners: 1, maxRunners: 10, reserve: {{spare: 4}}}}", github));
  if (weather.container_jobs) {
    pools_.emplace_back("hooks");
    apply_pool("hooks", formatted("{{{}, containerMode: kubernetes-novolume, maxRunners: 4}}", github));
  }
  for (const std::string& pool : pools_) {
    let_polls_pass(pool, 5);
    queue(pool, lasting_jobs_per_pool, "1h");
  }
  EVENTUALLY(figure("jobs.running") == jobs_);
  expect_progress();
}

void Storm::change_lease_duration(std::string duration) {
  weather_.lease_duration = std::move(duration);
  for (Replica* replica : {&standby(), &leader()}) {
    replica->send(SIGTERM);
    ASSERT_EQ(replica->reap(true), 0);
  }
}

void Storm::put_credentials(const StringMap& data) {
  share_secret("github", data, formatted("{},{}", setting("githubUrl"), github_cable_->url()));
}

void Storm::use_app() {
  put_credentials({{"github_app_id", setting("githubApp.id")},
                   {"github_app_installation_id", setting("githubApp.installationId")},
                   {"github_app_private_key", setting("githubApp.privateKey")}});
}

int Storm::api_status(std::string_view path, std::string_view token) {
  net::HttpClient http;
  const net::Transport trust{.ca = net::read_file(file("ca.crt")).value()};
  const auto reply = net::run_until_done(http.send({.url = setting("apiServerUrl") + std::string(path),
                                                    .headers = {{"authorization", formatted("Bearer {}", trim(token))}},
                                                    .transport = std::make_shared<net::Transport>(trust)}));
  return reply ? reply->status : 0;
}

void Storm::issue_cluster_token(const std::string& secret) {
  ASSERT_EQ(kubectl({"create", "secret", "generic", secret, "--namespace=berth-system"}).exit_code, 0);
  const auto token = kubectl({"create", "token", "berth", "--namespace=berth-system", "--bound-object-kind=Secret",
                              "--bound-object-name=" + secret});
  ASSERT_EQ(token.exit_code, 0);
  ASSERT_TRUE(net::write_file(file("token"), token.text));
}

void Storm::queue(std::string_view pool, int count, std::string_view duration) {
  queue_jobs(pool, count, duration, pool == "hooks" ? "container: true" : "{}");
  jobs_ += count;
}

void Storm::keep_busy() {
  net::run_until_done(breathe());
  for (const auto& replica : replicas_) {
    const std::optional<int> code = replica->reap(false);
    if (!code) continue;
    ASSERT_EQ(*code, 1);
    ASSERT_TRUE(replica->log().contains("lost the Lease"));
    ++leases_lost_;
    replica->start(weather_.lease_duration);
  }
  for (const auto& replica : replicas_) {
    if (!replica->runs()) replica->start(weather_.lease_duration);
  }
  const Json counts = report();
  ASSERT_EQ(to_text(at(counts, "failures").json()), "[]");
  for (const std::string& pool : pools_) {
    if (at(counts, "scaleSets")[pool]["queued"].integer(-1) == 0) queue(pool, pool == "hooks" ? 1 : 4, "2s");
  }
}

void Storm::expect_progress() {
  const Json before = report();
  for (const std::string& pool : pools_) {
    const JsonView set = at(before, "scaleSets")[pool];
    const std::int64_t started = set["succeeded"].integer() + set["running"].integer();
    UNDER_LOAD(figure(formatted("scaleSets.{}.succeeded", pool)) > started);
  }
}

void Storm::drain() {
  const std::int64_t short_jobs = jobs_ - lasting_jobs_per_pool * std::ssize(pools_);
  // However slow the machine, it is patient for as long as jobs keep ending.
  for (std::int64_t done = figure("jobs.succeeded"); done < short_jobs; done = figure("jobs.succeeded")) {
    EVENTUALLY(figure("jobs.succeeded") > done);
  }
}

Replica& Storm::leader() {
  return *replicas_.at(replicas_[0]->leads() ? 0 : 1);
}

Replica& Storm::standby() {
  return *replicas_.at(replicas_[0]->leads() ? 1 : 0);
}

void Storm::finish() {
  const char* chosen = std::getenv("BERTH_FAULT_JOBS");
  const auto least = static_cast<int>(chosen != nullptr ? parse_integer(chosen).value() : usual_jobs);
  if (jobs_ < least) queue("linux", least - jobs_, "10ms");
  drain();
  EXPECT_EQ(figure("jobs.running"), lasting_jobs_per_pool * std::ssize(pools_));
  control("/jobs/finish");
  expect_all_succeed(jobs_);
}

/// It comes before the pools' deletion, which would hide a leak.
void Storm::expect_clean_world() {
  patch(kube::runner_pools, "linux", "spec: {minRunners: 0}");
  for (const std::string& pool : pools_) expect_nothing_left(pool);
  EXPECT_EQ(to_text(control("/runners", "")), R"({"runners":[]})");
  for (const std::string& pool : pools_) remove(kube::runner_pools, pool);
  EVENTUALLY(list(kube::runner_pools).empty() && list(kube::pods).empty());
  for (const Json& secret : list(kube::secrets)) {
    if (at(secret, "metadata.namespace").view() != "default") continue;
    EXPECT_EQ(at(secret, "metadata.name").view(), "github");
  }
  EXPECT_EQ(to_text(report().at("scaleSets")), "{}");
}

void Storm::TearDown() {
  if (!HasFailure()) finish();
  if (!HasFailure()) expect_clean_world();
  if (!HasFailure())
    std::cout << jobs_ << " jobs succeeded; " << figure("github.faultsInjected") << " faulty replies\n";
  std::string logs;
  for (const auto& replica : replicas_) {
    if (!replica) continue;
    replica->send(SIGCONT);
    replica->send(SIGTERM);
    EXPECT_EQ(replica->reap(true), 0);
    logs += replica->whole_log();
  }
  // That is where the check for secrets looks.
  if (!logs.empty()) std::ignore = net::write_file(file("berth.log"), logs);
  World::TearDown();
}

}  // namespace berth::e2e
