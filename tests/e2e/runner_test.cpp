// A runner's life, and each way in which it can go wrong.
#include <set>

#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using Runners = World;

TEST_F(Runners, ARunnerHasArcsContractAndAJitConfigOfItsOwn) {
  start();
  add_node("a", 8);
  apply_pool("linux", "{minRunners: 2, template: {metadata: {labels: {team: red}}}}");
  EVENTUALLY(figure("scaleSets.linux.idleRunners") == 2 && status("linux", "runners.idle") == 2);
  EXPECT_EQ(offer("linux"), 3) << "two idle runners and the spare";

  const Json pod = pods("linux", "runner").at(0);
  const std::string name = at(pod, "metadata.name").string();
  const JsonView jit = at(pod, "spec.containers.0.env").find("name", "ACTIONS_RUNNER_INPUT_JITCONFIG");
  EXPECT_EQ(jit["valueFrom"]["secretKeyRef"]["name"].view(), name);
  EXPECT_EQ(at(pod, "spec.restartPolicy").view(), "Never");
  EXPECT_EQ(at(pod, "metadata.labels.team").view(), "red");
  EXPECT_EQ(at(pod, "metadata.labels")["actions.github.com/scale-set-name"].view(), "linux");
  const Json secret = get(kube::secrets, name);
  EXPECT_EQ(at(secret, "metadata.ownerReferences.0.uid").view(), at(pod, "metadata.uid").view());

  queue_jobs("linux", 3);
  EVENTUALLY(figure("jobs.running") == 3 && figure("scaleSets.linux.idleRunners") == 2);
  control("/jobs/finish");
  expect_all_succeed(3);
  patch(kube::runner_pools, "linux", "spec: {minRunners: 0}");
  expect_nothing_left("linux");
  EXPECT_EQ(figure("scaleSets.linux.jitReuses"), 0);
}

TEST_F(Runners, OneThatDiesFreesItsSlotAndRegistrationAndAnEventNamesJobAndCause) {
  start({"dead-runner-busy=1s"});
  add_node("a", 4);
  apply_pool("linux", "reserve: {spare: 4}");
  queue_jobs("linux", 4);
  EVENTUALLY(status("linux", "runners.busy") == 4);

  const Words runners = names(pods("linux", "runner"));
  control("/pods/crash", formatted("{{name: {}, exitCode: 3}}", runners[0]));
  control("/pods/crash", formatted("{{name: {}, reason: OOMKilled}}", runners[1]));
  control("/pods/crash", formatted("{{name: {}, reason: Evicted}}", runners[2]));
  remove(kube::pods, runners[3]);
  expect_nothing_left("linux");

  const Words causes{"exited with code 3", "OOMKilled", "Evicted", "was deleted"};
  for (std::size_t index = 0; index < causes.size(); ++index) {
    expect_event(testing::ContainsRegex(
        formatted("Runner {} [^\n]*{}[^\n]*; its job was \"[^\n]* in acme/", runners[index], causes[index])));
  }
  EVENTUALLY(status("linux", "reserved") == 4);
  EXPECT_EQ(figure("scaleSets.linux.registrations"), 4) << "a job that had failed got another runner";
  EXPECT_THAT(condition("linux", "RunnersHealthy"), testing::StartsWith("True"));
}

TEST_F(Runners, OneThatLosesItsNodeIsRemovedOnceGitHubLetsItGo) {
  start({"dead-runner-busy=1s"});
  add_node("a", 1);
  apply_pool("linux");
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1);

  control("/nodes/lose", "name: a");
  EVENTUALLY(offer("linux") == 0);
  control("/nodes/remove", "name: a");
  expect_nothing_left("linux");
  expect_event(testing::ContainsRegex("RunnerLost: Runner [^\n]* lost its node, a; its job was"));
}

TEST_F(Runners, OneThatNeverRegistersOrLingersIsReplaced) {
  start();
  add_node("a", 1);
  apply_pool("linux", "lifecycle: {registerTimeout: 2s, lingerTimeout: 1s}");
  control("/runner-faults", "{kind: never-register, times: 1}");
  queue_jobs("linux", 1, "100ms");
  expect_all_succeed(1);
  expect_event(HasSubstr("never registered"));
  expect_nothing_left("linux");

  control("/runner-faults", "{kind: linger, times: 1}");
  queue_jobs("linux", 2, "100ms");
  expect_all_succeed(3);
  expect_event(HasSubstr("RunnerLingered"));
  expect_nothing_left("linux");
}

TEST_F(Runners, StartFailuresStopTheOfferAndRecoverUnaided) {
  start();
  add_node("a", 4);
  control("/runner-faults", "{kind: exit, exitCode: 1}");
  apply_pool("linux", "{minRunners: 1, reserve: {spare: 2}}");
  EVENTUALLY(condition("linux", "Ready").starts_with("False RunnerFailed: 3 failures in a row") && offer("linux") == 0);
  EXPECT_LE(figure("scaleSets.linux.registrations"), 4) << "there was no back-off";

  control("/runner-faults/clear");
  queue_jobs("linux", 2, "100ms");
  expect_all_succeed(2);
  EVENTUALLY(condition("linux", "RunnersHealthy").starts_with("True") && offer("linux") >= 3);

  control("/runner-faults", "{kind: exit, exitCode: 7}");
  queue_jobs("linux", 1);
  EVENTUALLY(condition("linux", "RunnersHealthy").starts_with("False RunnerOutdated"));
  EXPECT_THAT(condition("linux", "RunnersHealthy"), HasSubstr("the runner in ghcr.io/actions/actions-runner:latest"));
}

TEST_F(Runners, OneThatNoRoomWouldHelpIsNeverMadeAndDisturbsNoOtherPool) {
  start();
  add_node("a", 16);
  apply_pool("broken",
             "{minRunners: 1, template: {spec: {volumes: [{name: c, persistentVolumeClaim: {claimName: nosuch}}]}}}");
  EVENTUALLY(condition("broken", "Accepted").starts_with("False VolumeClaimMissing"));
  apply_pool("plain", "reserve: {spare: 2}");
  queue_jobs("plain", 1, "100ms");
  expect_all_succeed(1);
  EXPECT_THAT(condition("broken", "Accepted"), HasSubstr("nosuch"));
  EXPECT_EQ(figure("scaleSets.broken.peakAdvertised"), 0);
  EXPECT_THAT(berth_log(), testing::Not(HasSubstr("gave_way")));
}

TEST_F(Runners, ATemplateEditRollsIdleRunnersAndPlaceholdersAndSparesBusyOnes) {
  start();
  add_node("a", 16);
  apply_pool("linux", 1, "{minRunners: 1, reserve: {spare: 2, maxProbe: 0}}");
  EVENTUALLY(figure("scaleSets.linux.idleRunners") == 1);
  queue_jobs("linux", 1);
  EVENTUALLY(status("linux", "runners.busy") == 1 && status("linux", "runners.idle") == 1);

  apply_pool("linux", 2, "{minRunners: 1, reserve: {spare: 2, maxProbe: 0}}");
  const auto sizes = [this](std::string_view role) {
    std::multiset<model::Milli> cpus;
    for (const model::Pod& pod : decoded("linux", role)) cpus.insert(pod.requests["cpu"] / model::one_unit);
    return cpus;
  };
  using Sizes = std::multiset<model::Milli>;
  EVENTUALLY(sizes("runner") == Sizes{1, 2} && sizes("runner-placeholder") == Sizes{2, 2} && offer("linux") == 4);
  EXPECT_EQ(figure("scaleSets.linux.sessionsCreated"), 1);
  control("/jobs/finish");
  expect_all_succeed(1);
}

TEST_F(Runners, AScheduleSetsSpareAndIdleRunnersWhileItIsOpen) {
  start();
  add_node("a", 8);
  apply_pool("linux", R"(reserve: {schedules: [
    {start: "00:00", end: "24:00", timeZone: Pacific/Chatham, spare: 3, minRunners: 1}]})");
  EVENTUALLY(status("linux", "reserved") == 3 && figure("scaleSets.linux.idleRunners") == 1);
  patch(kube::runner_pools, "linux", "spec: {reserve: {schedules: []}}");
  EVENTUALLY(status("linux", "reserved") == 1);
  expect_nothing_left("linux");
}

}  // namespace
}  // namespace berth::e2e
