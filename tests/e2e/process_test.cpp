// The operator as a process: crashes, restarts, and its access to the cluster.
#include "net/files.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using Process = World;

constexpr kube::Resource cluster_role_bindings{"/apis/rbac.authorization.k8s.io/v1", "clusterrolebindings"};

TEST_F(Process, BeingKilledInMidBurstFailsNoJobAndLeavesNothingOver) {
  start({"session-lapse=10m"});
  add_node("a", 12);
  apply_pool("linux", "reserve: {spare: 12}");
  EVENTUALLY(offer("linux") == 12);

  queue_jobs("linux", 60, "500ms");
  for (const int registrations : {3, 20, 40}) {
    EVENTUALLY(figure("scaleSets.linux.registrations") >= registrations);
    EXPECT_EQ(stop_berth(SIGKILL), 128 + SIGKILL);
    start_berth();
  }
  expect_all_succeed(60);
  expect_nothing_left("linux");
  EXPECT_EQ(figure("scaleSets.linux.sessionsCreated"), 1) << "the session on record was not resumed";
  EXPECT_LE(figure("scaleSets.linux.peakAdvertised"), 12);
  EXPECT_EQ(figure("scaleSets.linux.jitReuses"), 0);
}

TEST_F(Process, ACleanStopClosesTheSessionAndTheNextProcessAdoptsEveryPod) {
  start();
  add_node("a", 8);
  apply_pool("linux", "{minRunners: 1, reserve: {spare: 3, maxProbe: 0}}");
  queue_jobs("linux", 1);
  EVENTUALLY(offer("linux") == 5 && status("linux", "runners.idle") == 1 && status("linux", "reserved") == 3);
  const Words before = names(list(kube::pods));

  EXPECT_EQ(stop_berth(SIGTERM), 0);
  const Json stopped = report();
  EXPECT_FALSE(at(stopped, "scaleSets.linux.sessionOpen").boolean(true));
  start_berth();
  EVENTUALLY(offer("linux") == 5);
  let_polls_pass("linux", 3);
  EXPECT_EQ(names(list(kube::pods)), before);
  control("/jobs/finish");
  expect_all_succeed(1);
}

TEST_F(Process, JobsThatAreTakenWhileItIsDownRunAlthoughTheTemplateHasGrown) {
  start({"session-lapse=10m", "poll-timeout=30s"});
  add_node("a", 4);
  apply_pool("linux", 1, "reserve: {spare: 4}");
  EVENTUALLY(offer("linux") == 4 && status("linux", "offered") == 4);
  apply_pool("rival", 1, "reserve: {spare: 4, reclaimAfter: 0s}");
  EVENTUALLY(status("rival", "pending") == 4);

  stop_berth(SIGKILL);
  queue_jobs("linux", 4);
  EVENTUALLY(figure("jobs.queued") == 0);
  apply_pool("linux", 3, "reserve: {spare: 4}");
  start_berth();
  EVENTUALLY(figure("jobs.running") == 4);
  control("/jobs/finish");
  expect_all_succeed(4);
}

TEST_F(Process, AStaleViewTakesTheOfferToZeroAndFailsReadiness) {
  start_sandbox();
  start_berth({"--stale-after=3s"});
  add_node("a", 8);
  apply_pool("linux", "reserve: {spare: 2}");
  queue_jobs("linux", 1);
  EVENTUALLY(status("linux", "runners.busy") == 1 && request("health", {.url = "/readyz"}).status == 200);

  patch(cluster_role_bindings, "berth-nodes", "subjects: []");
  EVENTUALLY(offer("linux") == 0 && condition("linux", "Ready").starts_with("False ClusterViewStale"));
  EXPECT_EQ(status("linux", "runners.busy"), 1);
  EXPECT_EQ(metric("gha_controller_running_ephemeral_runners"), 1);
  EXPECT_THAT(condition("linux", "Reserved"), testing::StartsWith("Unknown ClusterViewStale"));
  EXPECT_THAT(run({"berth", "status", "--kubeconfig", file("kubeconfig")}).text,
              testing::ContainsRegex("linux +blocked( +[?]){6}"));
  const net::Response readiness = request("health", {.url = "/readyz"});
  EXPECT_EQ(readiness.status, 503);
  EXPECT_THAT(readiness.body, HasSubstr("nodes"));
  EXPECT_EQ(request("health", {.url = "/healthz"}).status, 200);

  patch(cluster_role_bindings, "berth-nodes",
        "subjects: [{kind: ServiceAccount, name: berth, namespace: berth-system}]");
  EVENTUALLY(offer("linux") == 3);
}

TEST_F(Process, ASuccessorThatCannotListTheClusterSaysSoAndMakesUpNoFigures) {
  start();
  add_node("a", 8);
  apply_pool("linux", "reserve: {spare: 2}");
  apply(R"({apiVersion: berth.dev/v1alpha1, kind: WorkerPool, metadata: {name: work},
    spec: {image: localhost/worker:1, replicas: 1, reserve: {spare: 1}, template: {resources: {requests: {cpu: 1}}}}})");
  const auto are_both = [&](std::string_view state) {
    return condition("linux", "Ready").starts_with(state) &&
           condition("work", "Ready", kube::worker_pools).starts_with(state);
  };
  EVENTUALLY(are_both("True") && status("linux", "offered") == 2 &&
             status("work", "reserved", kube::worker_pools) == 1);

  stop_berth(SIGKILL);
  patch(cluster_role_bindings, "berth-nodes", "subjects: []");
  EVENTUALLY(kubectl({"get", "nodes", "--as=system:serviceaccount:berth-system:berth"}).exit_code != 0);
  start_berth();
  EVENTUALLY(are_both("False ClusterViewStale"));
  EXPECT_EQ(status("linux", "offered"), 2) << "GitHub may still act on it";
  EXPECT_EQ(status("work", "reserved", kube::worker_pools), 1);

  patch(cluster_role_bindings, "berth-nodes",
        "subjects: [{kind: ServiceAccount, name: berth, namespace: berth-system}]");
  EVENTUALLY(are_both("True"));
}

TEST_F(Process, WithoutItsCredentialsAPoolCountsJobsByTheirPodsAndNoQueue) {
  start();
  add_node("a", 8);
  apply("{apiVersion: berth.dev/v1alpha1, kind: Budget, metadata: {name: all}, spec: {max: {cpu: 8}}}");
  apply_pool("linux", 1, "{maxRunners: 1, demand: {poll: {repositories: [widgets], interval: 1s}}}");
  queue_jobs("linux", 1);
  EVENTUALLY(status("linux", "runners.busy") == 1 && !decoded("linux", "runner").at(0).job.empty());

  stop_berth(SIGKILL);
  patch(kube::runner_pools, "linux",
        "spec: {github: {secretName: missing}, template: {spec: {tolerations: [{key: x, operator: Sometimes}]}}}");
  apply("{apiVersion: berth.dev/v1alpha1, kind: Budget, metadata: {name: all}, spec: {max: {cpu: 7}}}");
  start_berth();
  EVENTUALLY(condition("linux", "Accepted").starts_with("False") &&
             condition("linux", "Connected").starts_with("False"));
  EXPECT_EQ(metric("gha_running_jobs"), 1);
  const Json pool = get(kube::runner_pools, "linux");
  EXPECT_FALSE(at(pool, "status.jobs.queued"));
  EVENTUALLY(status("all", "observedGeneration", kube::budgets) == 2);
  const Json budget = get(kube::budgets, "all");
  EXPECT_EQ(at(budget, "status.pools").integer(), 1);
  EXPECT_EQ(at(budget, "status.used.cpu").view(), "1");
}

TEST_F(Process, ChosenNamespacesNeedNoRightsInOthersAndAnExecPluginCanSignIn) {
  start_sandbox();
  add_node("a", 8);
  use_chart_account("berth-ci", {"namespaces={default}"});
  const Json credential{{"apiVersion", "client.authentication.k8s.io/v1"},
                        {"kind", "ExecCredential"},
                        {"status",
                         {{"clientCertificateData", net::read_file(file("client.crt")).value()},
                          {"clientKeyData", net::read_file(file("client.key")).value()}}}};
  ASSERT_TRUE(net::write_file(file("credential.json"), to_text(credential)));
  use_kubeconfig(
      formatted("{{as: 'system:serviceaccount:berth-system:berth-ci', exec: {{interactiveMode: Never, "
                "apiVersion: client.authentication.k8s.io/v1, command: cat, args: [{}]}}}}",
                file("credential.json")));
  start_berth({"--namespaces=default"});

  ASSERT_EQ(try_apply(pool_object("elsewhere", "{}"), {"--namespace=kube-public"}).exit_code, 0);
  apply_pool("linux");
  queue_jobs("linux", 1, "100ms");
  expect_all_succeed(1);
  EXPECT_THAT(berth_log(), testing::Not(HasSubstr("elsewhere")));
}

TEST(Commands, BadUsageIsExitCodeTwoAndNamesTheCause) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"berth", "rnu"}, "rnu"},
      {{"berth", "run", "--stale-after=soon"}, "--stale-after"},
      {{"berth", "run", "--namespaces=A,b"}, "--namespaces"},
      {{"berth", "run", "--metrics-addr=nowhere"}, "--metrics-addr"},
      {{"berth", "install", "--kubeconfig=/no/such/file"}, "/no/such/file"}};
  for (const auto& [words, cause] : cases) {
    const auto output = run(words);
    EXPECT_EQ(output.exit_code, 2) << cause;
    EXPECT_THAT(output.text, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace berth::e2e
