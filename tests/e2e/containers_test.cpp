// The container modes, and jobs of two pods.
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

/// A pool with a runner of 1 CPU and a workflow pod of `cpu`.
std::string two_pod_spec(std::string_view mode, int cpu, std::string_view more) {
  const Json spec = yaml(formatted(
      "{{containerMode: {}, workflowTemplate: {{spec: {{containers: [{{name: job, resources: {{requests: {{cpu: "
      "{}}}}}}}]}}}}}}",
      mode, cpu));
  return to_text(merged(spec, yaml(more)));
}

using Containers = World;

TEST_F(Containers, ADindContainerMergesOverTheGeneratedOneAndCountsInTheSlot) {
  start();
  add_node("a", 7);
  apply_pool("linux", R"({containerMode: dind, reserve: {spare: 3}, template: {spec: {containers: [
    {name: runner, resources: {requests: {cpu: 1}}},
    {name: dind, image: localhost/dind:2, resources: {requests: {cpu: 2}}}]}}})");
  EVENTUALLY(offer("linux") == 2 && status("linux", "pending") == 1);
  queue_jobs("linux", 2);
  EVENTUALLY(figure("jobs.running") == 2);
  const Json runner = pods("linux", "runner").at(0);
  const JsonView dind = at(runner, "spec.initContainers").find("name", "dind");
  EXPECT_EQ(dind["image"].view(), "localhost/dind:2");
  EXPECT_TRUE(dind["securityContext"]["privileged"].boolean());
  control("/jobs/finish");
  expect_all_succeed(2);
  expect_nothing_left("linux");
}

TEST_F(Containers, WithRunnerRoomButNoWorkflowRoomTheOfferStaysZero) {
  start();
  add_node("runners", 8, "labels: {fleet: runners}");
  apply_pool("linux", two_pod_spec("kubernetes-novolume", 4, R"({reserve: {spare: 3, maxProbe: 0},
    template: {spec: {nodeSelector: {fleet: runners}}},
    workflowTemplate: {spec: {nodeSelector: {fleet: big}, tolerations: [{key: big, operator: Exists}]}}})"));
  queue_jobs("linux", 1, "1h", "container: true");
  EVENTUALLY(condition("linux", "Reserved").starts_with("False Unschedulable: 3 workflow placeholders Pending"));
  let_polls_pass("linux", 2);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 0);

  add_node("big", 8, "{labels: {fleet: big}, taints: ['big=yes:NoSchedule']}");
  EVENTUALLY(decoded("linux", "workflow").size() == 1 && decoded("linux", "workflow").at(0).node == "big");
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 2) << "the scarcer side";

  const Words halves = names(pods("linux", "runner-placeholder"));
  remove(kube::pods, halves.at(0));
  EVENTUALLY(names(pods("linux", "runner-placeholder")).size() == 3 &&
             names(pods("linux", "runner-placeholder")) != halves);

  const std::string runner = names(pods("linux", "runner")).at(0);
  apply(
      formatted("{{apiVersion: v1, kind: Secret, metadata: {{name: of-a-step, labels: {{runner-pod: {}}}}}}}", runner));
  control("/pods/crash", "name: " + runner);
  expect_nothing_left("linux");
  EXPECT_THAT(list(kube::secrets, "runner-pod"), testing::IsEmpty());
}

TEST_F(Containers, WorkflowRoomIsHeldUntilItsPodBindsWhateverDemandAndCordonsDo) {
  start({"hook-delay=6s"});
  add_node("a", 5);
  apply_pool("linux", two_pod_spec("kubernetes-novolume", 4, "{}"));
  EVENTUALLY(offer("linux") == 1);
  apply_pool("rival", "reserve: {spare: 4, reclaimAfter: '0'}");
  queue_jobs("linux", 1, "100ms", "container: true");
  EVENTUALLY(figure("jobs.running") == 1);
  patch(kube::runner_pools, "linux", "spec: {paused: true}");
  EVENTUALLY(offer("linux") == 0);
  patch(kube::nodes, "a", "spec: {unschedulable: true}");
  expect_all_succeed(1);
  EXPECT_EQ(figure("scaleSets.rival.peakAdvertised"), 0);
}

TEST_F(Containers, AnOrdinaryPodCannotTakeTheWorkflowRoomOfAStartedJob) {
  start();
  add_node("a", 5);
  apply_pool("linux", two_pod_spec("kubernetes-novolume", 4, R"(template: {spec: {containers: [{name: runner,
    resources: {requests: {cpu: 1}}, env: [{name: ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, value: "false"}]}]}})"));
  apply_pool("other", 8, "{}");
  // With no workflow pod, only its claim ever holds that room.
  queue_jobs("linux", 1);
  const auto claims_room = [&] {
    return std::ranges::any_of(decoded("linux", "workflow-placeholder"), [](const model::Pod& pod) {
      return pod.purpose == model::Purpose::claim && pod.phase == model::Phase::running;
    });
  };
  EVENTUALLY(figure("jobs.running") == 1 && claims_room());
  apply(
      "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: c, image: localhost/c, "
      "resources: {requests: {cpu: 2}}}]}}");
  EVENTUALLY(to_text(get(kube::pods, "web")).contains("No preemption victims found"));
  EXPECT_TRUE(claims_room());
  control("/jobs/finish");
  expect_all_succeed(1);
  EVENTUALLY(to_text(get(kube::pods, "web")).contains(R"("phase":"Running")"));
}

TEST_F(Containers, AJobWithoutAContainerFreesItsWorkflowRoomWhenItEnds) {
  start();
  add_node("a", 5);
  apply_pool("linux", two_pod_spec("kubernetes-novolume", 4, R"(template: {spec: {containers: [{name: runner,
    resources: {requests: {cpu: 1}}, env: [{name: ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, value: "false"}]}]}})"));
  queue_jobs("linux", 3, "200ms");
  expect_all_succeed(3);
  patch(kube::runner_pools, "linux", "spec: {paused: true}");
  EVENTUALLY(list(kube::pods).empty());
}

class Modes : public World, public testing::WithParamInterface<std::string_view> {};

INSTANTIATE_TEST_SUITE_P(Kubernetes, Modes, testing::Values("kubernetes", "kubernetes-novolume"),
                         [](const auto& mode) { return mode.param == "kubernetes" ? "volume" : "novolume"; });

TEST_P(Modes, JobsOfMixedSizesOnSharedFullNodesAllSucceed) {
  start({"assignment-timeout=30s"});
  for (const char* node : {"a", "b"}) add_node(node, 12);
  apply_pool("large", two_pod_spec(GetParam(), 5, "reserve: {spare: 2, shrinkDelay: 1s}"));
  EVENTUALLY(offer("large") == 2);
  apply_pool("small", two_pod_spec(GetParam(), 1, "reserve: {spare: 6, shrinkDelay: 1s}"));
  EVENTUALLY(offer("small") == 6);

  queue_jobs("large", 6, "1s", "{container: true, services: 2}");
  queue_jobs("small", 18, "1s", "container: true");
  expect_all_succeed(24);
  expect_nothing_left("large");
  expect_nothing_left("small");
  EXPECT_THAT(events(), testing::Not(HasSubstr("RoomLost")));
}

TEST_P(Modes, JobsWithStepsAndServicesSucceedUnderATightQuota) {
  start({"assignment-timeout=30s"});
  add_node("a", 32);
  // A job takes 1 + 2 + 2, and as much again as its hook pods for the moment when they and their placeholders coexist.
  apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {requests.cpu: '18'}}}");
  // A quota refuses service containers, which have no requests, unless they get a default.
  apply(R"({apiVersion: v1, kind: LimitRange, metadata: {name: none},
    spec: {limits: [{type: Container, defaultRequest: {cpu: "0"}}]}})");
  apply_pool("linux", two_pod_spec(GetParam(), 2, "reserve: {spare: 5, containerSteps: true}"));
  EVENTUALLY(offer("linux") == 2 && condition("linux", "Reserved").starts_with("False QuotaExceeded"));

  queue_jobs("linux", 6, "1s", "{container: true, steps: 2, services: 1}");
  expect_all_succeed(6);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 2);
}

TEST_P(Modes, AStepPodWithoutRoomWaitsAndTheStatusSaysSo) {
  start();
  add_node("a", 5);
  apply(R"({apiVersion: v1, kind: Pod, metadata: {name: other},
    spec: {containers: [{name: c, image: localhost/c, resources: {requests: {cpu: 2}}}]}})");
  ASSERT_EQ(kubectl({"wait", "pod/other", "--for=condition=PodScheduled"}).exit_code, 0);
  apply_pool("linux", two_pod_spec(GetParam(), 2, "{}"));
  queue_jobs("linux", 1, "500ms", "{container: true, steps: 1}");
  EVENTUALLY(condition("linux", "JobPodsPlaced").starts_with("False StepPodPending"));
  EXPECT_EQ(pods("linux", "workflow").size(), 1);
  EXPECT_EQ(offer("linux"), 1);
  remove(kube::pods, "other");
  expect_all_succeed(1);
}

}  // namespace
}  // namespace berth::e2e
