// Sharing on the real scheduler. tests/simulation has the same under GitHub's real timings.

#include <csignal>

#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using testing::AllOf;

class Shares : public World {
 public:
  std::int64_t running(std::string_view pool) { return figure(formatted("scaleSets.{}.running", pool)); }
  std::int64_t succeeded(std::string_view pool) { return figure(formatted("scaleSets.{}.succeeded", pool)); }
  std::string berth(Words words) {
    words.insert(words.begin(), "berth");
    words.append_range(Words{"--kubeconfig", file("kubeconfig")});
    return run(std::move(words)).text;
  }
};

TEST_F(Shares, EveryPoolHearsOfItsJobsOnANodeWithNoRoomForAllSpares) {
  start();
  add_node("a", 4);
  const Words pools{"one", "two", "three", "four", "five"};
  for (const std::string& pool : pools) apply_pool(pool, 1, "{}");
  apply_pool("whole", 4, "{}");
  EVENTUALLY(condition("whole", "RoomGranted").contains("AwaitingIdleRoom") || offer("whole") == 1);
  for (const std::string& pool : pools) queue_jobs(pool, 1, "100ms");
  queue_jobs("whole", 1, "100ms");
  expect_all_succeed(6);
}

TEST_F(Shares, NewPoolsOnALargeNodeOfferWithoutWaitingForAPoll) {
  start({"poll-timeout=10m"});
  add_node("a", 64);
  for (const char* pool : {"one", "two", "three", "four"}) {
    apply_pool(pool, 1, "{}");
    EVENTUALLY(offer(pool) == 1);
    EXPECT_THAT(condition(pool, "RoomGranted"), testing::Not(HasSubstr("False")));
  }
}

TEST_F(Shares, BorrowedRoomReturnsAsJobsEndAndEveryViewShowsIt) {
  start();
  add_node("a", 8);
  apply_pool("first", 1, "{}");
  queue_jobs("first", 200);
  EVENTUALLY(running("first") == 8);
  apply_pool("second", 1, "{share: {weight: 3}, reserve: {reclaimAfter: 1s}}");
  queue_jobs("second", 200);
  EVENTUALLY(condition("second", "RoomGranted").starts_with("False ClearingNode") &&
             status("first", "share.fair") == 2);
  EXPECT_THAT(berth({"explain", "second"}),
              AllOf(HasSubstr("room on node a is being cleared"), HasSubstr("waiting for default/first")));
  EXPECT_THAT(berth({"explain", "first"}), HasSubstr("using 8 slots of a fair share of 2, so borrowing 6"));
  EXPECT_THAT(berth({"status"}), AllOf(HasSubstr("8/2"), HasSubstr("0/6")));
  EXPECT_THAT(berth({"plan", "second"}), HasSubstr("while all pools are busy, is 6 slots"));
  EXPECT_EQ(metric("berth_share_borrowed_slots", "name=\"first\""), 6);
  EXPECT_EQ(metric("berth_share_waits_for", "pool=\"default/first\""), 1);
  EXPECT_THAT(request("dashboard", {.url = "/api/state"}).body, HasSubstr("so borrowing 6"));
  EXPECT_EQ(running("first"), 8) << "nothing is evicted";

  const auto has_settled = [&] {
    if (running("first") == 2 && running("second") == 6) return true;
    let_polls_pass("first", 1);
    if (running("first") != 2 || running("second") != 6) control("/jobs/finish");
    return false;
  };
  EVENTUALLY(has_settled());
  EXPECT_EQ(figure("jobs.failed") + figure("jobs.requeued"), 0);
}

TEST_F(Shares, ALargeJobStartsBehindAStreamOfSmallOnesWithNoFloorAndNoSource) {
  start();
  add_node("a", 8);
  apply_pool("small", 1, "{}");
  queue_jobs("small", 2000, "2s");
  EVENTUALLY(running("small") == 8);
  apply_pool("large", 6, "{}");
  queue_jobs("large", 1, "100ms");
  EVENTUALLY(succeeded("large") == 1);
  EVENTUALLY(running("small") == 8 && condition("large", "RoomGranted").starts_with("False AwaitingLook"));
  EXPECT_EQ(figure("jobs.failed") + figure("jobs.requeued"), 0);
}

TEST_F(Shares, ABudgetCapsRunnersAndWorkersTogetherAndOutlastsARestart) {
  start();
  add_node("a", 16);
  EXPECT_THAT(
      try_apply(yaml("{apiVersion: berth.dev/v1alpha1, kind: Budget, metadata: {name: a}, spec: {max: {cpus: 1}}}"))
          .text,
      HasSubstr("must be runners, or what pods request"));
  apply(R"({apiVersion: berth.dev/v1alpha1, kind: Budget, metadata: {name: team},
    spec: {namespaceSelector: {matchLabels: {team: red}}, max: {cpu: 6}}})");
  EVENTUALLY(condition("team", "Ready", kube::budgets).starts_with("False NoPools"));
  ASSERT_EQ(kubectl({"label", "namespace", "default", "team=red"}).exit_code, 0);
  apply_pool("linux", 1, "{}");
  queue_jobs("linux", 20);
  EVENTUALLY(running("linux") == 6 && condition("linux", "RoomGranted").starts_with("False AtBudget"));
  apply(R"({apiVersion: berth.dev/v1alpha1, kind: WorkerPool, metadata: {name: workers},
    spec: {image: localhost/idle, replicas: 5, template: {resources: {requests: {cpu: 1}}}}})");
  EVENTUALLY(status("team", "pools", kube::budgets) == 2 && offer("linux") == 3);
  EXPECT_EQ(status("workers", "replicas", kube::worker_pools), 0);
  let_polls_pass("linux", 2);
  control("/jobs/finish");
  EVENTUALLY(status("workers", "readyReplicas", kube::worker_pools) == 3 && running("linux") == 3);

  stop_berth(SIGKILL);
  control("/peaks/reset");
  start_berth();
  let_polls_pass("linux", 3);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 3);
  EVENTUALLY(status("workers", "replicas", kube::worker_pools) == 3);
  const Json budget = get(kube::budgets, "team");
  EXPECT_EQ(at(budget, "status.used.cpu").view(), "6");
  EXPECT_THAT(to_text(at(budget, "status.waiting").json()), AllOf(HasSubstr("workers"), HasSubstr("Budget")));

  ASSERT_EQ(kubectl({"delete", "budget", "team"}).exit_code, 0);
  EVENTUALLY(status("workers", "readyReplicas", kube::worker_pools) == 5 && running("linux") > 6);
}

TEST_F(Shares, PoolsOfOneScopeOfferNoMoreThanTheyCanRegister) {
  // All the jobs would take 75 s, which is longer than GitHub leaves one waiting.
  start({"registration-limit=10", "registration-window=25s"});
  add_node("a", 64);
  for (const char* pool : {"one", "two"}) {
    apply_pool(pool, 1, "{}");
    queue_jobs(pool, 20, "200ms");
  }
  EVENTUALLY(condition("one", "RoomGranted").starts_with("False RegistrationLimit"));
  EVENTUALLY(metric("berth_registrations_left") == 0);
  expect_all_succeed(40);
}

TEST_F(Shares, ALimitOnRegistrationsThatIsKnownIsNeverReached) {
  start_sandbox({"registration-limit=10", "registration-window=20s", "assignment-timeout=19s"});
  start_berth({"--registration-limit", "10", "--registration-window", "20s"});
  add_node("a", 64);
  apply_pool("one", 1, "{}");
  queue_jobs("one", 20, "8s");
  expect_all_succeed(20);
}

TEST_F(Shares, QueuedJobsAreReadFromGitHubOnceForAllPools) {
  start();
  const std::string_view spec = "{demand: {poll: {repositories: [widgets], interval: 1s}}, reserve: {max: 400}}";
  apply_pool("one", spec);
  apply_pool("two", spec);
  queue_jobs("one", 130);
  queue_jobs("two", 2);
  EVENTUALLY(status("one", "jobs.queued") == 130 && status("two", "pending") == 3);
  const std::int64_t counted = figure("github.countedReadings");
  const std::int64_t unchanged = figure("github.unchangedReadings");
  EVENTUALLY(figure("github.unchangedReadings") >= unchanged + 15);
  EXPECT_LE(figure("github.countedReadings"), counted + 1) << "pages that have not changed are free";
  EXPECT_LE(counted, 12);

  control("/settings", "actions-permission: 'false'");
  EVENTUALLY(condition("two", "DemandKnown").contains("need to read its Actions"));
  patch(kube::runner_pools, "one", "spec: {paused: true}");
  add_node("a", 4);
  EVENTUALLY(running("two") == 2) << "it probes instead";

  control("/settings",
          formatted("{{actions-permission: 'true', rest-limit: '{}'}}", figure("github.countedReadings") * 3));
  EVENTUALLY(condition("two", "DemandKnown").contains("requests an hour"));
}

TEST_F(Shares, WorkerPoolsThatAreHeldToTheirSharesStillAskForNodes) {
  start();
  add_node("a", 2);
  for (const auto& [name, weight] : {std::pair("one", 1), std::pair("two", 3)}) {
    apply(formatted(
        R"({{apiVersion: berth.dev/v1alpha1, kind: WorkerPool, metadata: {{name: {}}}, spec: {{image: localhost/idle,
      replicas: 12, share: {{weight: {}}}, template: {{resources: {{requests: {{cpu: 1}}}}}}}}}})",
        name, weight));
  }
  const auto of = [this](std::string_view pool, std::string_view field) {
    return status(pool, field, kube::worker_pools);
  };
  EVENTUALLY(of("one", "pending") >= 10 && of("two", "pending") >= 10);
  add_node("b", 10);
  EVENTUALLY(of("one", "readyReplicas") + of("two", "readyReplicas") == 12);
  EXPECT_EQ(of("one", "readyReplicas"), 3);
  add_node("c", 12);
  EVENTUALLY(of("one", "readyReplicas") == 12 && of("two", "readyReplicas") == 12);
}

}  // namespace
}  // namespace berth::e2e
