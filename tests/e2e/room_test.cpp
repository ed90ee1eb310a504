#include <algorithm>
#include <csignal>
#include <set>

#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using Room = World;

TEST_F(Room, ThirtyJobsRunOnRoomForSixAndTheOfferNeverExceedsSix) {
  start({"assignment-timeout=20s"});
  add_node("a", 3);
  add_node("b", 3);
  apply_pool("linux", "reserve: {spare: 10}");
  EVENTUALLY(offer("linux") == 6);
  queue_jobs("linux", 30, "1s");
  expect_all_succeed(30);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 6);
  EXPECT_EQ(figure("scaleSets.linux.registrations"), 30);
  expect_nothing_left("linux");
}

TEST_F(Room, TheOfferFollowsNodesThatComeAndAreCordoned) {
  start();
  apply_pool("linux", "reserve: {spare: 2, maxProbe: 0}");
  queue_jobs("linux", 1, "100ms");
  EVENTUALLY(condition("linux", "Reserved")
                 .starts_with("False Unschedulable: 2 runner placeholders Pending: no nodes available"));
  let_polls_pass("linux", 2);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 0);
  EXPECT_EQ(figure("jobs.queued"), 1);

  add_node("a", 4);
  expect_all_succeed(1);
  EVENTUALLY(offer("linux") == 2 && status("linux", "reserved") == 2);

  patch(kube::nodes, "a", "spec: {unschedulable: true}");
  EVENTUALLY(offer("linux") == 0);
  EVENTUALLY(condition("linux", "Reserved").contains("unschedulable"));
  patch(kube::nodes, "a", "spec: {unschedulable: false}");
  EVENTUALLY(offer("linux") == 2);
}

TEST_F(Room, NoTakenJobIsStrandedAmongMixedSizesOnFullNodes) {
  start({"assignment-timeout=20s"});
  for (const char* node : {"a", "b", "c"}) add_node(node, 16);
  // The spares fill the nodes exactly, and each pool's demand is the whole room.
  apply_pool("large", 8, "reserve: {spare: 3, shrinkDelay: 1s}");
  EVENTUALLY(offer("large") == 3);
  apply_pool("medium", 4, "reserve: {spare: 3, shrinkDelay: 1s}");
  EVENTUALLY(offer("medium") == 3);
  apply_pool("small", 1, "reserve: {spare: 12, shrinkDelay: 1s}");
  EVENTUALLY(offer("small") == 12);

  queue_jobs("large", 6, "2s");
  queue_jobs("medium", 12, "2s");
  queue_jobs("small", 48, "2s");
  expect_all_succeed(66);
  EXPECT_THAT(events(), testing::Not(HasSubstr("did not get its room")));
}

TEST_F(Room, APoolWithNoSpareComesToRunTwentyJobsAtOnce) {
  start();
  add_node("a", 32);
  apply_pool("linux", "reserve: {spare: 0}");
  EVENTUALLY(offer("linux") == 1);
  EXPECT_THAT(pods("linux", "runner-placeholder"), testing::IsEmpty());
  queue_jobs("linux", 20);
  EVENTUALLY(figure("jobs.running") == 20);
  control("/jobs/finish");
  expect_all_succeed(20);
}

TEST_F(Room, AnIdlePoolOnFullNodesRenewsInItsOwnRoom) {
  start();
  add_node("a", 3);
  apply_pool("idle", "reserve: {spare: 3, pendingTimeout: 3s}");
  EVENTUALLY(offer("idle") == 3);
  // It asks for no turn, but its Pending placeholders take any room that comes free for a moment.
  apply_pool("rival", "reserve: {spare: 3, reclaimAfter: 0s}");
  EVENTUALLY(status("rival", "pending") == 3);

  const Words first = names(pods("idle", "runner-placeholder"));
  std::set<std::string> successors;
  observe_pods([&](JsonView object) {
    const model::Pod pod = model::decode_pod(object);
    if (pod.pool != "idle" || std::ranges::contains(first, pod.key.name.text())) return;
    successors.insert(pod.key.name);
    EXPECT_EQ(pod.pinned_to, "a") << "an autoscaler would buy a node for " << pod.key.name.text();
    EXPECT_THAT(pod.lifetime, testing::AnyOf(5s, 6s));
    EXPECT_NE(pod.phase, model::Phase::failed) << pod.key.name.text() << " reached its deadline";
  });
  std::int64_t lowest = 3;
  // Renewal comes at three quarters of a lifetime, so five rounds are more than three lifetimes.
  EVENTUALLY(lowest = std::min(lowest, offer("idle")), successors.size() >= 15);
  EXPECT_EQ(lowest, 3);
  EXPECT_EQ(figure("scaleSets.rival.peakAdvertised"), 0);

  stop_berth(SIGKILL);
  observe_pods([](JsonView) {});
  EVENTUALLY(std::ranges::none_of(pods("idle", "runner-placeholder"),
                                  [](const Json& pod) { return model::decode_pod(pod).occupies_node(); }));
}

TEST_F(Room, TenJobsRunUnderAQuotaWithRoomForThree) {
  start({"assignment-timeout=20s"});
  add_node("a", 32);
  apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {requests.cpu: '3'}}}");
  apply_pool("linux", "reserve: {spare: 5}");
  EVENTUALLY(offer("linux") == 3);
  EVENTUALLY(condition("linux", "Reserved")
                 .starts_with("False QuotaExceeded: ResourceQuota tight has 0 of requests.cpu left"));
  queue_jobs("linux", 10, "500ms");
  expect_all_succeed(10);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 3);
}

TEST_F(Room, APodOfHigherPriorityTakesASlotAndBerthReservesAgain) {
  start();
  add_node("a", 2);
  apply_pool("linux", "reserve: {spare: 2}");
  EVENTUALLY(offer("linux") == 2);
  apply(
      "{apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{name: c, image: localhost/c, "
      "resources: {requests: {cpu: 1}}}]}}");
  EVENTUALLY(offer("linux") == 1 &&
             events().contains("RoomLost: A pod of higher priority took a reserved slot on node a"));

  queue_jobs("linux", 3, "100ms");
  expect_all_succeed(3);
  // It waits out the scheduler's back-off first.
  EVENTUALLY(to_text(get(kube::pods, "other")).contains(R"("phase":"Running")"));
  const Json other = get(kube::pods, "other");
  EXPECT_FALSE(at(other, "metadata.deletionTimestamp")) << "Berth displaced an ordinary pod";
  add_node("b", 1);
  EVENTUALLY(offer("linux") == 2);
}

TEST_F(Room, TheProtectedClassesKeepOrdinaryPodsOut) {
  start();
  add_node("a", 1);
  apply_pool("linux", "reserve: {priorityClassName: berth-protected-placeholder}");
  EVENTUALLY(
      condition("linux", "PrioritiesOrdered")
          .starts_with("False DoesNotOutrank: the runner pod's priority (0) is not above its placeholder's (10)"));
  apply_pool("linux",
             "{reserve: {priorityClassName: berth-protected-placeholder}, template: {spec: {priorityClassName: "
             "berth-protected-job}}}");
  EVENTUALLY(condition("linux", "PrioritiesOrdered").starts_with("True") && offer("linux") == 1);

  apply(
      "{apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{name: c, image: localhost/c, "
      "resources: {requests: {cpu: 1}}}]}}");
  EVENTUALLY(kubectl({"get", "pod", "other", "-o", "jsonpath={.status.conditions[0].reason}"}).text == "Unschedulable");
  EXPECT_EQ(offer("linux"), 1);
  queue_jobs("linux", 1, "100ms");
  expect_all_succeed(1);
}

TEST_F(Room, AProtectedPoolThatLacksRoomTakesNoneOutOfAnothersSwaps) {
  start();
  add_node("a", 1);
  apply_pool("linux", "{maxRunners: 1}");
  EVENTUALLY(offer("linux") == 1);
  apply_pool("guarded",
             "{reserve: {spare: 3, reclaimAfter: 0s, priorityClassName: berth-protected-placeholder}, template: {spec: "
             "{priorityClassName: berth-protected-job}}}");
  const auto count = [&](std::string_view priority_class, bool is_bound) {
    return std::ranges::count_if(pods("guarded", "runner-placeholder"), [&](JsonView pod) {
      return pod["spec"]["priorityClassName"].view() == priority_class &&
             pod["spec"]["nodeName"].view().empty() != is_bound;
    });
  };
  EVENTUALLY(count("berth-placeholder", false) == 3);
  queue_jobs("linux", 1, "100ms");
  expect_all_succeed(1);

  add_node("b", 4);
  EVENTUALLY(count("berth-protected-placeholder", true) == 3 && offer("guarded") == 3);
}

TEST_F(Room, PlaceholdersTakeWhatAdmissionAddsAndPassRestrictedPodSecurity) {
  start();
  add_node("plain", 8);
  add_node("gpu", 8, "{labels: {kind: gpu}, taints: ['gpu=yes:NoSchedule'], resources: {example.com/gpu: '2'}}");
  ASSERT_EQ(kubectl({"label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted"}).exit_code, 0);
  apply(
      "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: boxed}, handler: boxed, overhead: {podFixed: "
      "{cpu: 250m}}}");
  apply(
      "{apiVersion: v1, kind: LimitRange, metadata: {name: usual}, spec: {limits: [{type: Container, defaultRequest: "
      "{cpu: 500m}}]}}");
  apply_pool("linux", R"(
    reserve: {spare: 3, prepull: [localhost/big:1]}
    template:
      spec:
        runtimeClassName: boxed
        nodeSelector: {kind: gpu}
        tolerations: [{key: gpu, operator: Exists}]
        securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
        initContainers:
          - {name: sidecar, image: localhost/s, restartPolicy: Always, securityContext: &safe {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
        containers:
          - {name: runner, resources: {requests: {cpu: 1.5}, limits: {example.com/gpu: 1}}, securityContext: *safe})");
  EVENTUALLY(offer("linux") == 2 && condition("linux", "Reserved").contains("Insufficient example.com/gpu"));
  const Json placeholder = pods("linux", "runner-placeholder").at(0);
  EXPECT_EQ(at(placeholder, "spec.containers.1.image").view(), "localhost/big:1");

  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1);
  const model::Pod runner = decoded("linux", "runner").at(0);
  EXPECT_EQ(runner.node, "gpu");
  EXPECT_EQ(runner.requests["cpu"], 2250);
  EXPECT_TRUE(runner.requests.fits_in(model::decode_pod(placeholder).requests));
  EXPECT_EQ(model::decode_pod(placeholder).requests["cpu"], 2250);
}

TEST_F(Room, APausedPoolFinishesWhatItTookAndThenLetsItsRoomGo) {
  start();
  add_node("a", 8);
  apply_pool("linux", "{maxRunners: 3, reserve: {spare: 5}}");
  EVENTUALLY(offer("linux") == 3 && condition("linux", "Reserved").starts_with("True AtMaxRunners"));
  queue_jobs("linux", 2);
  EVENTUALLY(figure("jobs.running") == 2);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 3);

  patch(kube::runner_pools, "linux", "spec: {paused: true}");
  EVENTUALLY(offer("linux") == 0 && pods("linux", "runner-placeholder").empty());
  queue_jobs("linux", 1);
  control("/jobs/finish");
  expect_all_succeed(2);
  let_polls_pass("linux", 2);
  EXPECT_EQ(figure("jobs.queued"), 1);
}

TEST_F(Room, AChangedOfferRestartsThePollUnlessThatIsTurnedOff) {
  // No poll ends by itself during this test.
  start({"poll-timeout=80s"});
  add_node("a", 8);
  apply_pool("linux", "reserve: {spare: 2}");
  EVENTUALLY(offer("linux") == 2);
  patch(kube::runner_pools, "linux", "spec: {reserve: {spare: 1}}");
  EVENTUALLY(offer("linux") == 1 && status("linux", "wanted") == 1);
  EXPECT_EQ(pods("linux", "runner-placeholder").size(), 2) << "the abandoned poll still offers both";

  EXPECT_EQ(stop_berth(SIGTERM), 0);
  start_berth({"--no-poll-restart"});
  EVENTUALLY(offer("linux") >= 1);
  const std::int64_t polls = figure("scaleSets.linux.polls");
  patch(kube::runner_pools, "linux", "spec: {reserve: {spare: 4}}");
  EVENTUALLY(status("linux", "reserved") == 4);
  EXPECT_EQ(figure("scaleSets.linux.polls"), polls);
  queue_jobs("linux", 1);
  EVENTUALLY(offer("linux") >= 4);
}

}  // namespace
}  // namespace berth::e2e
