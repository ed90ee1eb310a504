// The protocol, against the stand-in's strict checks and its switches.
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using GitHub = World;

TEST_F(GitHub, AnAppServesEveryKindOfScopeOverTlsWithItsOwnCa) {
  start_sandbox({}, true);
  start_berth();
  add_node("a", 8);
  put_secret("github", {{"github_app_id", setting("githubApp.clientId")},
                        {"github_app_installation_id", setting("githubApp.installationId")},
                        {"github_app_private_key", setting("githubApp.privateKey")}});
  apply_pool("untrusting");
  EVENTUALLY(condition("untrusting", "Connected").contains("certificate"));

  ASSERT_EQ(kubectl({"create", "configmap", "ca", "--from-file=ca.crt=" + setting("githubCa")}).exit_code, 0);
  control("/runner-groups", "name: special");
  const std::string host = setting("githubUrl").substr(0, setting("githubUrl").rfind('/'));
  const StringMap scopes{{"org", "acme"}, {"repo", "acme/widgets"}, {"corp", "enterprises/big"}};
  for (const auto& [pool, scope] : scopes) {
    apply_pool(pool, formatted("github: {{url: '{}/{}', labels: [{}-x], caBundle: {{configMapName: ca}}{}}}", host,
                               scope, pool, pool == "org" ? ", runnerGroup: special" : ""));
    queue_jobs(pool + "-x", 1, "100ms", "scope: " + scope);
  }
  expect_all_succeed(3);
  EXPECT_GT(figure("scaleSets.org.runnerGroupId"), 1);

  control("/tokens/expire", "kind: all");
  for (const auto& [pool, scope] : scopes) queue_jobs(pool, 1, "100ms", "scope: " + scope);
  expect_all_succeed(6);
  EXPECT_EQ(figure("scaleSets.org.sessionsCreated"), 1);
}

TEST_F(GitHub, AProxyCarriesEveryCallAndARotatedTokenIsReadAgain) {
  start({"proxy-credentials=ann:s3cret/word"});
  add_node("a", 8);
  put_secret("proxy", {{"username", "ann"}, {"password", "s3cret/word"}});
  apply_pool("linux", formatted("github: {{proxy: {{http: {{url: '{}', secretName: proxy}}}}}}", setting("proxyUrl")));
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1);
  const Json counts = report();
  EXPECT_GE(at(counts, "proxy.requests").integer(), at(counts, "github.requests").integer());
  const Json runner = pods("linux", "runner").at(0);
  EXPECT_TRUE(at(runner, "spec.containers.0.env").find("name", "http_proxy")["valueFrom"]);

  const Json rotated = control("/tokens/rotate");
  control("/tokens/expire", "kind: admin");
  control("/tokens/expire", "kind: registration");
  control("/tokens/expire", "kind: queue");
  EVENTUALLY(condition("linux", "Connected").starts_with("False CredentialsRejected"));
  put_secret("github", {{"github_token", at(rotated, "token").string()}});
  queue_jobs("linux", 1, "100ms");
  control("/jobs/finish");
  expect_all_succeed(2);
}

TEST_F(GitHub, InTheAcquireFlowOnlyWhatHasRoomIsTaken) {
  start({"job-flow=acquire", "capacity-ignored=true", "key-case=pascal", "message-items=2", "busy-status=409"});
  add_node("a", 3);
  apply_pool("linux", "reserve: {spare: 3}");
  EVENTUALLY(offer("linux") == 3);
  queue_jobs("linux", 2, "300ms");
  expect_all_succeed(2);

  control("/settings", "{truncate-items: false}");
  queue_jobs("linux", 9, "300ms");
  std::int64_t most = 0;
  EVENTUALLY(most = std::max(most, status("linux", "jobs.withoutRoom")), figure("jobs.succeeded") == 11);
  EXPECT_EQ(most, 0);
  EXPECT_LE(figure("scaleSets.linux.peakTaken"), 3);
  expect_all_succeed(11);
  expect_nothing_left("linux");
}

TEST_F(GitHub, AScaleSetOrSessionThatVanishesIsMadeAgainAndAnEditUpdatesIt) {
  start({"lost-session-status=400", "key-case=lower"});
  add_node("a", 8);
  apply_pool("linux", "minRunners: 1");
  EVENTUALLY(offer("linux") == 2);

  control("/scale-sets/drop-session", "name: linux");
  EVENTUALLY(figure("scaleSets.linux.sessionsCreated") == 2 && offer("linux") == 2);

  const std::int64_t first = figure("scaleSets.linux.id");
  control("/scale-sets/delete", "name: linux");
  EVENTUALLY(status("linux", "scaleSet.id") > first);
  expect_event(HasSubstr("ScaleSetVanished"));

  patch(kube::runner_pools, "linux", "spec: {github: {labels: [fast]}}");
  queue_jobs("fast", 2, "100ms");
  expect_all_succeed(2);
}

TEST_F(GitHub, ARunnerWhoseJobWasNeverReportedIsNoFailureToStart) {
  start();
  add_node("a", 16);
  apply_pool("linux", "{minRunners: 1, maxRunners: 1}");
  EVENTUALLY(figure("scaleSets.linux.idleRunners") == 1);
  // Once the open poll has ended, no news of the job reaches Berth.
  control("/faults", "{method: GET, path: /messages, status: 202}");
  EVENTUALLY(figure("github.faultsInjected") > 0);
  const Words before = names(pods("linux", "runner"));
  queue_jobs("linux", 1, "100ms");
  EVENTUALLY(figure("jobs.succeeded") == 1 && get(kube::pods, before.at(0)).is_null());
  control("/faults/clear");
  EVENTUALLY(figure("scaleSets.linux.idleRunners") == 1);
  EXPECT_THAT(events(), testing::Not(HasSubstr("exited without running a job")));
}

TEST_F(GitHub, BrokenRepliesAndReplaysAreHarmlessAndAFailingPoolDelaysNoOther) {
  start();
  add_node("a", 16);
  apply_pool("stuck");
  apply_pool("linux", "reserve: {spare: 4}");
  EVENTUALLY(offer("stuck") == 1 && offer("linux") == 4);
  control("/faults", formatted("{{path: /queues/{}/, delay: 10m}}", figure("scaleSets.stuck.id")));

  for (const char* fault :
       {"{method: DELETE, path: /messages, times: 2, status: 500}",
        "{method: GET, path: /messages, times: 1, status: 200, body: '{\"messageId\": 1, \"bo'}",
        "{method: GET, path: /messages, times: 1, status: 200, body: '[[]]'}",
        "{method: GET, path: /messages, times: 1, drop: true}",
        "{path: /generatejitconfig, times: 1, drop: true, afterHandling: true}",
        "{path: /generatejitconfig, times: 1, status: 429, headers: {retry-after: '1'}}",
        "{path: /generatejitconfig, times: 1, status: 200, body: ''}", "{path: /agents, times: 2, status: 503}"}) {
    control("/faults", fault);
  }
  queue_jobs("linux", 12, "200ms");
  expect_all_succeed(12);
  expect_nothing_left("linux");
  EXPECT_GE(figure("github.faultsInjected"), 10);
  EXPECT_LE(metric("gha_completed_jobs_total"), 12);
}

}  // namespace
}  // namespace berth::e2e
