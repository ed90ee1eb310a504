// What lets a node autoscaler remove a node, and what keeps a job safe when it does.
#include "base/text.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

constexpr std::string_view two_cpus = "{cpu: 2, memory: 64Gi, pods: 110}";

model::Node karpenters(const char* name) {
  return {name, {{"karpenter.sh/nodepool", "default"}}};
}

void put_other(Scene& scene, const char* node, model::Milli cpu, bool is_daemon = false) {
  scene.fleet->observe({.key = {"other", node}, .comes_with_node = is_daemon, .requests = {{"cpu", cpu}}, .node = node},
                       false, scene.now);
}

TEST(IdleRoom, LeavesANodeThatHoldsNothingElseHoweverFullThatIs) {
  Scene scene;
  scene.add_node({"b"}, two_cpus);
  scene.add({.name = "far", .node = "b"});
  put_other(scene, "b", 900, true);
  put_other(scene, "a", 100);
  EXPECT_THAT(scene.after(29s), IsEmpty());
  EXPECT_THAT(scene.after(10s), ElementsAre("create runner-placeholder on a", "delete far (moved)"));
  EXPECT_EQ(scene.last.offer.total, 1);
  EXPECT_THAT(scene.after(2min), IsEmpty());
}

TEST(IdleRoom, StaysBesideAJobOrOnANodeThatOthersFillAndNeverGoesToAnEmptyOne) {
  for (const std::string_view reason : {"job", "others", "empty"}) {
    Scene scene;
    scene.add_node({"b"});
    scene.add({.name = "far", .node = "b"});
    scene.configure("reserve: {spare: 0}", "second");
    if (reason == "job")
      scene.add({.name = "r1", .role = Role::runner, .node = "b", .serves = "job", .pool = "second"});
    if (reason == "others") put_other(scene, "b", 3000);
    if (reason != "empty") put_other(scene, "a", 6000);
    EXPECT_THAT(scene.after(2min), IsEmpty()) << reason;
  }
}

TEST(IdleRoom, OfTwoPoolsEndsOnTheSmallerOfTwoIdleNodes) {
  Scene scene;
  scene.add_node({"b"}, two_cpus);
  scene.configure("{}", "second");
  scene.hear(0, 0, "second");
  scene.add_slots(1);
  scene.add({.name = "far", .node = "b", .pool = "second"});
  EXPECT_THAT(scene.after(1min, "second"), IsEmpty());
  EXPECT_THAT(scene.settle(), ElementsAre("create runner-placeholder on b", "delete s1 (moved)"));
}

TEST(IdleRoom, DoesNotMoveToASmallerNodeThatCouldNotHoldAllOfIt) {
  Scene scene("reserve: {spare: 2}");
  scene.add_node({"b"}, "{cpu: 3, memory: 64Gi, pods: 110}");
  scene.add_node({"c"});
  scene.configure("reserve: {spare: 2}", "second");
  scene.hear(0, 0, "second");
  scene.add_slots(2);
  scene.add({.name = "small", .node = "b", .pool = "second"});
  scene.add({.name = "far", .node = "c", .pool = "second"});
  EXPECT_THAT(scene.after(1min), IsEmpty());
  EXPECT_THAT(scene.settle("second"),
              testing::AllOf(Contains("create runner-placeholder on a").Times(2), Contains("delete small (moved)")));
}

struct IdleNode {
  const char* name = "";
  int cpus = 0;
  int slots = 0;
  std::string memory = "64Gi";
};

/// The nodes that are still in use once the slots have stopped moving.
std::set<std::string> nodes_kept_of(const std::vector<IdleNode>& nodes) {
  int spare = 0;
  for (const IdleNode& node : nodes) spare += node.slots;
  Scene scene(formatted("reserve: {{spare: {}}}", spare));
  for (const IdleNode& node : nodes) {
    scene.add_node({node.name}, formatted("{{cpu: {}, memory: {}, pods: 110}}", node.cpus, node.memory));
    for (int slot = 0; slot < node.slots; ++slot)
      scene.add({.name = formatted("{}{}", node.name, slot), .node = node.name});
  }
  scene.after(2min);
  EXPECT_THAT(scene.after(1min), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, spare);
  std::set<std::string> kept;
  for (const auto& [name, tracked] : scene.book().state().pods) kept.insert(tracked.pod.node);
  return kept;
}

TEST(IdleRoom, EndsOnTheFewestNodesAndTheSmallestForTheRest) {
  EXPECT_THAT(nodes_kept_of({{"a", 16, 16}, {"b", 4, 1}, {"c", 16, 3}}), ElementsAre("a", "b"));
  EXPECT_THAT(nodes_kept_of({{"a", 8, 4, "8Gi"}, {"b", 8, 8, "16Gi"}, {"c", 8, 2, "16Gi"}}), ElementsAre("b", "c"));
}

TEST(IdleRoom, DoesNotGoRoundThreeNodesOfWhichEachCouldGiveWayToTheNext) {
  EXPECT_THAT(nodes_kept_of({{"a", 6, 4}, {"b", 8, 3}, {"c", 8, 5}}), ElementsAre("a", "c"));
}

TEST(IdleRoom, StaysWhileAnotherPoolsRoomOnItsNodeIsBetweenTwoPods) {
  Scene scene;
  scene.add_node({"a"}, "{cpu: 2, memory: 64Gi, pods: 110}");
  scene.add_node({"b"}, "{cpu: 3, memory: 64Gi, pods: 110}");
  scene.configure("paused: true", "second");
  scene.configure("reserve: {spare: 2}", "third");
  scene.add_slots(1);
  for (const char* name : {"b1", "b2"}) scene.add({.name = name, .node = "b", .pool = "third"});
  scene.add({.name = "r1", .role = Role::runner, .serves = "job", .pool = "second"});
  scene.hear(1, 1, "second");
  scene.after(1min);
  scene.now += 1min;
  scene.finish("r1");
  scene.settle("second");
  ASSERT_EQ(scene.promises(), 1);
  EXPECT_THAT(scene.settle(), IsEmpty());
}

TEST(IdleRoom, LeavesANodeThatClusterAutoscalerFindsUnneeded) {
  Scene scene("reserve: {spare: 2}");
  scene.add_node({.name = "b", .taints = {{"DeletionCandidateOfClusterAutoscaler", "1", "PreferNoSchedule"}}});
  put_other(scene, "b", 6000);
  scene.add_slots(1);
  scene.add({.name = "far", .node = "b"});
  EXPECT_THAT(scene.after(1min), ElementsAre("create runner-placeholder on a", "delete far (moved)"));
}

TEST(IdleRoom, AnIdleRunnerIsRetiredAndItsSuccessorStartsElsewhere) {
  Scene scene("{minRunners: 1, reserve: {spare: 1}}");
  scene.add_node({"b"});
  put_other(scene, "a", 100);
  scene.add_slots(1);
  scene.add({.name = "r1", .role = Role::runner, .node = "b"});
  Words done = scene.after(1min);
  done.append_range(scene.after(5s));
  EXPECT_THAT(done, testing::IsSupersetOf({"retire r1 (Moved)", "create runner on a"}));
  EXPECT_THAT(done, Not(Contains("create runner on b")));
}

TEST(IdleRoom, AnIdleRunnerStaysWhileItsSuccessorWouldStartInRoomThatIsNoBetter) {
  Scene scene("{minRunners: 1, reserve: {spare: 0, shrinkDelay: 0s}}");
  scene.add_node({"b"});
  scene.add_node({"c"});
  put_other(scene, "a", 100);
  scene.add({.name = "r1", .role = Role::runner, .node = "b"});
  scene.add({.name = "leftover", .node = "c"});
  scene.book().polls().open({.total = 2, .backed = 2}, scene.now);
  scene.settle();
  EXPECT_THAT(scene.after(1min), IsEmpty());
  scene.book().polls().clear();
  Words done = scene.after(5s);
  done.append_range(scene.after(5s));
  EXPECT_THAT(done, testing::IsSupersetOf({"delete leftover (excess)", "retire r1 (Moved)"}));
}

TEST(IdleRoom, AnIdleRunnersWorkflowRoomHoldsNoNodeEither) {
  Scene scene("{containerMode: kubernetes-novolume, minRunners: 1, maxRunners: 1}");
  scene.add_node({"b"});
  put_other(scene, "a", 4000);
  scene.add({.name = "r1", .role = Role::runner});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .node = "b", .serves = "r1"});
  scene.settle();
  EXPECT_THAT(scene.after(1min), Contains("retire r1 (Moved)"));
}

TEST(Karpenter, ItsNodesPlaceholdersAreRenewedTogetherOnceAnHour) {
  Scene scene("reserve: {spare: 3}");
  scene.add_node(karpenters("a"));
  for (const char* name : {"s1", "s2", "s3"}) {
    scene.add({.name = name});
    scene.change(name, [](model::Pod& pod) { pod.lifetime = 8min; });
    scene.now += 1min;
  }
  std::vector<Time> renewals;
  for (const Time end = scene.now + 4h; scene.now < end;) {
    if (!scene.after(5s).empty() && scene.now > end - 210min) renewals.push_back(scene.now);
  }
  const auto are_apart = [](Time first, Time second) { return second - first > 10s; };
  for (const auto& [first, second] : renewals | std::views::pairwise)
    EXPECT_TRUE(!are_apart(first, second) || second - first > 59min) << (second - first);
  EXPECT_GE(renewals.size(), 3);
}

TEST(Karpenter, AnIdleRunnerOnItsNodeIsGuardedButInNoBudget) {
  Scene scene("{minRunners: 1, maxRunners: 1}");
  scene.add_node(karpenters("a"));
  scene.add_slots(1);
  scene.settle();
  EXPECT_EQ(scene.made.back().protection, model::Protection::admission);
}

TEST(Termination, ANoticeByTaintAloneEndsTheOfferAndRetiresIdleRunnersEvenIfTheyTolerateIt) {
  for (const char* key :
       {"karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler", "aws-node-termination-handler/spot-itn",
        "aws-node-termination-handler/asg-lifecycle-termination", "cloud.google.com/impending-node-termination",
        "remediator.kubernetes.azure.com/unschedulable", "aks-node-termination-handler/preempt"}) {
    Scene scene("{minRunners: 1, template: {spec: {tolerations: [{operator: Exists}]}}}");
    scene.add({.name = "r1", .role = Role::runner});
    scene.add_slots(1);
    scene.settle();
    EXPECT_EQ(scene.last.offer.total, 2);
    scene.add_node({.name = "a", .taints = {{key, "", "NoSchedule"}}});
    EXPECT_THAT(scene.settle(), Contains("retire r1 (Drained)")) << key;
    EXPECT_EQ(scene.last.offer.total, 0) << key;
  }
}

}  // namespace
}  // namespace berth::decisions
