// A GitHub that is less kind than Berth would like.
#include <csignal>

#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

class Surprise : public World {
 protected:
  /// The second pool fills the node.
  void start_two_pools(Words switches, std::string_view spec = "{}", int cpu = 2) {
    start(std::move(switches));
    add_node("a", cpu);
    apply_pool("other", 1, "{}");
    EVENTUALLY(offer("other") == 1);
    apply_pool("linux", 1, spec);
    EVENTUALLY(offer("linux") >= 1);
  }

  bool has_told(std::string_view reason) {
    return events().contains(reason) && metric("berth_github_surprises_total", reason) >= 1;
  }
};

TEST_F(Surprise, AJobStartsAlthoughAnAbandonedPollSwallowsItsMessage) {
  start_two_pools({"poll-timeout=5m", "abandoned-poll-swallows=true"}, "{maxRunners: 2, reserve: {spare: 2}}");
  add_node("b", 1);
  EVENTUALLY(offer("linux") == 2);
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1);
  EXPECT_GE(figure("swallowedMessages"), 1);
  EVENTUALLY(has_told("MessageLost"));
  control("/jobs/finish");
  expect_all_succeed(1);
  expect_nothing_left("linux");
}

TEST_F(Surprise, JobsAboveTheOfferAreToldOfAndGivenRoom) {
  start_two_pools({"capacity-ignored=true"});
  queue_jobs("linux", 4, "1s");
  expect_all_succeed(4);
  EXPECT_TRUE(has_told("AssignedAboveOffer"));
}

TEST_F(Surprise, APollThatIsHeldLongerIsToldOfAndIsNoFailure) {
  start_two_pools({});
  let_polls_pass("linux", 4);
  control("/settings", "{poll-timeout: 8s}");
  EVENTUALLY(has_told("PollHeldLonger"));
  EXPECT_FALSE(events().contains("GitHubUnavailable"));
}

TEST_F(Surprise, JobsThatWereQueuedAtAnOfferOfZeroAndStayQueuedAreToldOf) {
  start({"strand-at-zero=true"});
  put_secret("deliveries", {{"secret", "signs-the-deliveries"}});
  control("/settings", formatted("{{webhook-url: '{}/webhooks/github', webhook-secret: signs-the-deliveries}}",
                                 url_of("job-webhook")));
  apply_pool("linux", 1, "demand: {webhook: {secretName: deliveries}}");
  EVENTUALLY(offer("linux") == 0 && condition("linux", "Connected").starts_with("True"));
  queue_jobs("linux", 2);
  EVENTUALLY(status("linux", "jobs.queued") == 2);
  add_node("a", 4);
  EVENTUALLY(has_told("JobsStranded"));
  expect_event(HasSubstr("does not assign 2 jobs"));
}

TEST_F(Surprise, ARunnerWhoseJobIsTakenBackRunsTheNextOne) {
  start({"take-back-every=2", "reassignment-delay=100ms"});
  add_node("a", 3);
  apply_pool("linux", 1, "{containerMode: kubernetes-novolume, lifecycle: {lingerTimeout: 10m}}");
  apply_pool("other", 1, "{}");
  EVENTUALLY(offer("linux") == 1 && offer("other") == 1);
  queue_jobs("linux", 4, "1s", "container: true");
  EVENTUALLY(figure("jobs.succeeded") == 4 || figure("jobs.failed") > 0);
  EXPECT_EQ(figure("jobs.failed"), 0);
  EXPECT_EQ(figure("jobs.requeued"), 3);
  expect_nothing_left("linux");
}

TEST_F(Surprise, APoolWhoseRunnersNeverRegisteredRecoversThoughNoneIsEverCountedAsIdle) {
  start_two_pools({"idle-runners-counted=false", "capacity-limits-idle-runners=true"},
                  "lifecycle: {registerTimeout: 1s}");
  control("/runner-faults", "{kind: never-register, times: 3}");
  queue_jobs("linux", 1, "1s");
  EVENTUALLY(condition("linux", "Ready").starts_with("False RunnerNeverRegistered"));
  control("/jobs/cancel", "{label: linux}");
  EVENTUALLY(offer("linux") == 0);
  EVENTUALLY(run({"berth", "jobs", "--cause=NeverRegistered", "--kubeconfig", file("kubeconfig")})
                 .text.contains("acme/widgets"));
  queue_jobs("linux", 1, "1s");
  EVENTUALLY(figure("jobs.queued") == 0 && figure("jobs.succeeded") >= 1 &&
             condition("linux", "Ready").starts_with("True"));
}

TEST_F(Surprise, ACrashedRunnersJobDoesNotCloseThePoolWhileGitHubCountsIt) {
  start_two_pools({"dead-runner-busy=570s"}, "reserve: {maxProbe: 0}", 3);
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1);
  control("/pods/crash", formatted("{{name: {}, reason: OOMKilled}}", names(pods("linux", "runner")).at(0)));
  EVENTUALLY(events().contains("RunnerFailed"));
  let_polls_pass("linux", 3);
  queue_jobs("linux", 2, "1s");
  expect_all_succeed(2);
}

TEST_F(Surprise, AClashOfRunnerNamesCostsOneRunner) {
  start_two_pools({});
  control("/faults",
          "{path: /generatejitconfig, times: 2, status: 409, body: {typeName: AgentExistsException, message: taken}}");
  queue_jobs("linux", 1, "1s");
  expect_all_succeed(1);
  expect_event(HasSubstr("RunnerNameTaken"));
}

TEST_F(Surprise, ASessionIsKeptThroughRefreshesWithoutStatisticsAndReplacedWhateverTheRefusal) {
  start_two_pools({"refresh-has-statistics=false", "session-lapse=3s"});
  control("/tokens/expire", "{kind: queue}");
  let_polls_pass("linux", 2);
  queue_jobs("linux", 1, "1s");
  expect_all_succeed(1);
  EXPECT_EQ(figure("scaleSets.linux.sessionsCreated"), 1);

  EVENTUALLY(to_text(get(kube::runner_pools, "linux")).contains("sessionId"));
  stop_berth(SIGKILL);
  control("/faults", "{method: PATCH, path: /sessions, status: 403, body: no}");
  start_berth();
  EVENTUALLY(figure("scaleSets.linux.sessionsCreated") == 2);
  queue_jobs("linux", 1, "1s");
  expect_all_succeed(2);
}

TEST_F(Surprise, AShutdownOffersNothingFirst) {
  start_two_pools({"capacity-without-session=true"});
  EXPECT_EQ(stop_berth(SIGTERM), 0);
  EXPECT_EQ(figure("scaleSets.linux.effectiveCapacity"), 0);
  EXPECT_EQ(figure("scaleSets.other.effectiveCapacity"), 0);
}

TEST_F(Surprise, APastedUrlIsReadAsMeantAndAWrongOneCanBeCorrected) {
  start();
  add_node("a", 3);
  const std::string url = setting("githubUrl");
  const std::string origin = url.substr(0, url.rfind('/'));
  const auto at_url = [](const std::string& address) { return formatted("github: {{url: '{}'}}", address); };
  apply_pool("page", 1, at_url(origin + "/orgs/acme/people?query=x"));
  apply_pool("clone", 1, at_url(url + "/widgets.git"));
  control("/faults", "{path: /orgs/amce/, status: 404, body: {message: Not Found}}");
  apply_pool("typo", 1, at_url(origin + "/amce"));
  EVENTUALLY(offer("page") == 1 && offer("clone") == 1 && condition("typo", "Ready").contains("the URL must exist"));
  const Json sets = report();
  EXPECT_EQ(at(sets, "scaleSets.page.scope").view(), "acme");
  EXPECT_EQ(at(sets, "scaleSets.clone.scope").view(), "acme/widgets");

  apply_pool("typo", 1, at_url(url));
  EVENTUALLY(offer("typo") == 1);
  EXPECT_THAT(try_apply(pool_object("typo", at_url(origin + "/other"))).text,
              HasSubstr("immutable once the pool has a scale set"));
}

}  // namespace
}  // namespace berth::e2e
