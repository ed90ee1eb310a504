// The dashboard in headless Chromium. Each test fills a fleet, and page.cjs plays the visitor.
#include <cmath>
#include <ctime>
#include <iostream>

#include "base/text.hpp"
#include "history/access/desk.hpp"
#include "history/access/ticket.hpp"
#include "net/process.hpp"
#include "tests/dashboard/stage.hpp"
#include "tests/history/support.hpp"

namespace berth::dashboard {
namespace {

using model::Role;

std::string template_of(int cpu, int memory) {
  return formatted(
      "template: {{spec: {{containers: [{{name: runner, resources: {{requests: {{cpu: {}, memory: {}Gi}}}}}}]}}}}", cpu,
      memory);
}

std::string node_name(int index) {
  return formatted("node-{:04}", index);
}

class Page : public testing::Test, protected Stage {
 protected:
  void visit(const std::string& scenario, const std::string& ticket = "") {
    const std::uint16_t port = board.serve({.address = "127.0.0.1:0", .required = true}).value().value();
    const auto output =
        net::run_until_done(net::run_command({.words = {"scripts/web.sh", "run", "tests/browser/page.cjs", scenario,
                                                        formatted("http://127.0.0.1:{}/", port), ticket},
                                              .timeout = 380s,
                                              .errors = net::Errors::captured}));
    ASSERT_TRUE(output) << output.error();
    std::cout << output->text;
    EXPECT_EQ(output->exit_code, 0);
  }

  /// One second of a pool whose demand may outgrow its room.
  void report_load(const std::string& pool, int jobs, int room, int spare) {
    const int running = std::min(jobs, room);
    const int reserved = std::min(spare, room - running);
    report(pool, formatted("{{offered: {0}, reserved: {1}, wanted: {2}, runners: {{busy: {3}}}, "
                           "jobs: {{assigned: {3}, running: {3}, queued: {4}}}}}",
                           running + reserved, reserved, spare + jobs - running, running, jobs - running));
  }

  /// 96 nodes, of which 36 are the large pool's, and five minutes in which its demand outgrows them.
  void fill_cluster() {
    add_pool("linux-large", formatted("{{{}, sizing: {{measured: {{}}}}, "
                                      "placement: {{eligibility: {{size: large}}, scaleUpDelay: 3m, "
                                      "burst: {{nodeLabelKey: burst, maxRunners: 40}}}}}}",
                                      template_of(6, 28)));
    add_pool("linux", formatted("{{{}}}", template_of(2, 4)));
    add_pool("release", formatted("{{maxRunners: 4, {}}}", template_of(2, 4)));
    add_pool("nightly", "paused: true");
    add_pool("cache/workers", "{replicas: 6, template: {resources: {requests: {cpu: 2}}}}");
    for (int node = 0; node < 96; ++node) fill_node(node);
    for (int second = 0; second <= 300; second += 4, now += 4s) {
      report_load("linux-large", static_cast<int>(16 + (second / 4.0) + (9 * std::sin(second / 21.0))) - 6, 66, 8);
      report_load("linux", static_cast<int>(150 + (40 * std::sin(second / 33.0))), 400, 30);
      report("release",
             formatted("{{ceiling: 4, offered: 4, jobs: {{assigned: 4, running: 4, queued: {}}}}}", second / 90));
      report("nightly", "{}", {"Ready True Paused taking no jobs"});
      report("cache/workers", "{replicas: 6, readyReplicas: 6}");
      for (int pod = 0; second == 252 && pod < 35; ++pod) add_pod("linux-large", Role::runner_placeholder);
      if (second % 8 == 4)
        decide("linux", plan::Swap{.successors = {{.role = Role::runner, .node = node_name(second % 96)}}});
      if (second % 8 == 4)
        decide("linux", plan::Mark{.job = formatted("\"test ({})\" in acme/api (1042)", second % 7)});
      if (second % 12 == 0) decide("linux-large", plan::Swap{.successors = {{}, {}, {}}});
    }
  }

  void fill_node(int index) {
    const std::string name = node_name(index);
    const bool is_large = index < 36;
    const bool cordoned = index >= 33 && is_large;
    add_node({.name = name, .labels = {{"size", is_large ? "large" : "small"}}, .cordoned = cordoned});
    add_foreign_pod(name, formatted("{{cpu: {}, memory: 2Gi}}", 1 + (index % 3 / 2)));
    if (cordoned) return;
    for (int pod = 0; pod < (is_large ? 2 : 1 + (index * 7 % 5)); ++pod)
      add_pod(is_large ? "linux-large" : "linux", Role::runner, name, "\"build\" in acme/api (1042)");
    if (!is_large && index % 2 == 0) add_pod("linux", Role::runner_placeholder, name);
  }
};

TEST_F(Page, ShowsPoolsInLightAndDark) {
  fill_cluster();
  visit("overview");
}

TEST_F(Page, FollowsChangesAndSaysWhenItIsCutOff) {
  add_pool("linux");
  int jobs = 0;
  net::Timer timer;
  const std::function<void()> tick = [&] {
    report_load("linux", ++jobs, 1'000'000, 0);
    now += 1s;
    timer.after(200ms, tick);
  };
  tick();
  visit("live");
}

TEST_F(Page, HostileNamesStayText) {
  const std::string name =
      R"html(<img src=x onerror="window.hacked=1"></li><script>window.hacked=1</script>&amp;`x`)html";
  add_node({.name = "a", .taints = {{name, "", "NoSchedule"}}});
  add_pool("linux");
  add_pod("linux", Role::runner, "a", name);
  add_pod("linux", Role::runner_placeholder);
  decide("linux", plan::Mark{.job = name + std::string(5000, 'W')});
  report("linux", "wanted: 1", {"JobPodsPlaced False RoomLost " + name});
  visit("hostile");
}

TEST_F(Page, StaysQuickWithTwoThousandNodes) {
  for (int pool = 0; pool < 56; ++pool) add_pool(formatted("pool-{}", pool), formatted("{{{}}}", template_of(2, 8)));
  for (int node = 0; node < 2000; ++node) {
    add_node({.name = node_name(node), .ready = node % 331 != 7, .cordoned = node % 97 == 5});
    add_foreign_pod(node_name(node), "{cpu: 1, memory: 17Gi}");
    for (int pod = 0; pod < 5; ++pod)
      add_pod(formatted("pool-{}", node % 56), pod <= node % 7 ? Role::runner : Role::runner_placeholder,
              node_name(node));
  }
  for (int pool = 0; pool < 56; ++pool) add_pod(formatted("pool-{}", pool), Role::runner_placeholder);
  for (int step = 0; step < 150; ++step, now += 2s) {
    for (int pool = 0; pool < 56; ++pool) report_load(formatted("pool-{}", pool), 90 + ((step + pool) % 60), 130, 10);
  }

  // Processor time, so that a busy machine does not count against it.
  constexpr int rounds = 10;
  const std::clock_t start = std::clock();
  for (int round = 0; round < rounds; ++round)
    ASSERT_TRUE(board.answer({.method = "GET", .path = "/api/state", .headers = {{"host", "localhost"}}}).ok());
  const auto milliseconds = (std::clock() - start) * 1000 / CLOCKS_PER_SEC / rounds;
  std::cout << "the operator answers in " << milliseconds << " ms\n";
  // The bound is for the program that ships. The sanitizers' build is not optimised.
#ifndef __SANITIZE_ADDRESS__
  EXPECT_LT(milliseconds, 250);
#endif
  visit("large");
}

TEST_F(Page, FindsJobsAndSumsUsageForWhoeverHasATicket) {
  const Time today = net::wall_time();
  history::Batch batch{"test", 1, {}, {{{.pool = "lab/ci/linux", .is_idle = true}, today - 1h, {{"cpu", 7}}}}};
  for (int job = 0; job < 8; ++job) batch.records.push_back(history::finished_job(job, today - 3h + (job * 1min)));
  batch.records[0].name = batch.records[1].name = "windows-2022 gha-runner-image";
  history::Record& killed = batch.records.back();
  killed.name = "<img src=x onerror=alert(1)>";
  killed.outcome = history::Outcome::failed;
  killed.mishap = {model::Cause::out_of_memory,      "runner", killed.runner, "runner", "",
                   "</pre><script>alert(1)</script>"};
  batch.records.push_back(history::finished_job(9, today - 2h, "lab/secret/linux"));
  history::LocalArchive archive(std::string{history::in_memory}, history::Retention{});
  ASSERT_TRUE(net::run_until_done(archive.ask("put", encode(batch))));
  history::Desk desk(&archive, [] { return "key"; });
  board.open_records(&desk);
  const std::string ticket = history::issue_ticket("key", "lab/ci/linux", today);
  visit("records", ticket);
  board.set_prices(history::parse_prices("{currency: usd, hourly: {cpu: 0.5}}").value());
  visit("priced", ticket);
}

TEST_F(Page, SaysWhatItDoesNotKnow) {
  add_node({.name = "gke-production-default-pool-1a2b3c4d-node-with-a-long-name"});
  add_node({.name = "gke-production-spot-pool-1a2b3c4d-node-with-a-long-name", .ready = false});
  add_node({.name = "drained", .cordoned = true});
  add_pool("a-pool-with-a-very-long-name-that-differs-only-at-its-end", "paused: true");
  report("a-pool-with-a-very-long-name-that-differs-only-at-its-end", "{}", {"Ready True Paused taking no jobs"});
  const Json group = status_of("{nodes: {ready: 2, coming: 1, empty: 0}, pods: {delayed: 0, unplaced: 3}}",
                               {"AbleToGrow False AtMaxSize the group is at its maxSize"});
  board.reported_group("burst", group);
  board.saw("the view of the cluster is stale: connection refused");
  visit("unsure");
}

TEST_F(Page, KeepsTheFocusOnAPoolThatMovesInTheList) {
  int round = 0;
  net::Timer timer;
  for (const char* pool : {"a", "b"}) add_pool(pool);
  const std::function<void()> tick = [&] {
    report("a", "{}");
    report("b", "{}", {++round % 2 == 0 ? "Ready True Ready taking jobs" : "Ready False SecretMissing no Secret"});
    timer.after(1700ms, tick);
  };
  tick();
  visit("focus");
}

TEST_F(Page, AStandbySaysSo) {
  board.attach(nullptr);
  visit("standby");
}

TEST_F(Page, AClusterWithoutPoolsStillShowsItsNodes) {
  for (int node = 0; node < 3; ++node) add_node({.name = node_name(node)});
  visit("empty");
}

}  // namespace
}  // namespace berth::dashboard
