// Slots whose pods have to share a node, and their scouts.
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

constexpr std::string_view on_one_node = "{containerMode: kubernetes, reserve: {spare: 1, maxProbe: 0}}";

TEST(OneNode, AJobKeepsButDoesNotOfferRoomThatItsPodCannotUse) {
  Scene scene(on_one_node);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .serves = "r1"});
  scene.hear(1, 1);
  scene.settle();
  ASSERT_EQ(scene.last.offer.total, 1);
  scene.add_node({.name = "a", .labels = {{std::string(model::label::os), "other"}}});
  EXPECT_THAT(scene.after(10s), Not(Contains(HasSubstr("unusable"))));
  EXPECT_EQ(scene.last.offer.total, 0);
  EXPECT_EQ(scene.last.counts.without_room, 1);
}

TEST(OneNode, AnIdleRunnerLeavesANodeThatItsWorkflowPodCouldNotUse) {
  Scene scene("{containerMode: kubernetes, minRunners: 1, maxRunners: 1}");
  scene.add({.name = "r1", .role = Role::runner});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .serves = "r1"});
  scene.settle();
  scene.add_node({.name = "a", .taints = {{.key = "maintenance", .effect = "NoSchedule"}}});
  EXPECT_THAT(scene.settle(), Contains("retire r1 (Moved)"));
}

TEST(OneNode, HalvesOnDifferentNodesMakeNoSlot) {
  Scene scene("{containerMode: kubernetes, reserve: {spare: 2}}");
  scene.add_node({.name = "b"});
  scene.add_slots(1);
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .node = "b"});
  EXPECT_EQ(scene.decide().offer.total, 0);
}

TEST(OneNode, AHalfGetsNoPartnerOnceThatNodeIsClosed) {
  Scene scene(on_one_node);
  scene.add_slots(1);
  scene.add_node({.name = "a", .cordoned = true});
  EXPECT_THAT(scene.settle(), IsEmpty());
  EXPECT_THAT(scene.after(2s), ElementsAre("delete s1 (unusable)", "create scout"));
}

TEST(OneNode, AnIdleRunnerWithoutWorkflowRoomMoves) {
  Scene scene("{containerMode: kubernetes, minRunners: 1, maxRunners: 1}");
  scene.add({.name = "r1", .role = Role::runner});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .node = "", .serves = "r1"});
  scene.change("w1", [](model::Pod& pod) { pod.pinned_to = "a"; });
  EXPECT_THAT(scene.after(29s), IsEmpty());
  EXPECT_THAT(scene.after(1s), Contains("retire r1 (Moved)"));
}

TEST(OneNode, AScoutFindsRoomForBothAndIsSplit) {
  Scene scene(on_one_node);
  EXPECT_THAT(scene.settle(), ElementsAre("create scout"));
  const std::string scout = scene.book().state().pods_by_name().front()->name();
  scene.change(scout, [](model::Pod& pod) { pod.node = "a"; });
  EXPECT_THAT(scene.settle(), IsEmpty()) << "it is still pulling its images";
  scene.change(scout, [](model::Pod& pod) { pod.phase = Phase::running; });
  EXPECT_THAT(scene.settle(),
              ElementsAre(StartsWith("delete"), "create runner-placeholder on a", "create workflow-placeholder on a"));
  EXPECT_EQ(scene.last.offer.total, 1);
}

/// Returns its name.
std::string land_scout(Scene& scene) {
  scene.settle();
  std::string scout = scene.book().state().pods_by_name().front()->name();
  scene.change(scout, [](model::Pod& pod) {
    pod.node = "a";
    pod.phase = Phase::running;
  });
  return scout;
}

TEST(OneNode, AScoutMarksANodeThatCanTakeNoMorePodsAndIsSplitOnceItCan) {
  Scene scene(on_one_node);
  scene.add_node({"a"}, "{cpu: 8, memory: 64Gi, pods: 1}");
  land_scout(scene);
  EXPECT_THAT(scene.settle(), Contains("create scout"));
  EXPECT_TRUE(scene.made.back().avoids_sentries);
  EXPECT_THAT(scene.after(10s), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 0);
  EXPECT_TRUE(scene.last.memory.claim.shortage) << "an autoscaler and the other pools see that it lacks room";
  scene.add_node({"a"}, "{cpu: 8, memory: 64Gi, pods: 2}");
  EXPECT_THAT(scene.after(2s), Contains("create workflow-placeholder on a"));
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(OneNode, AScoutThatHasTakenThePlacesOfTwoEndedJobsKeepsThem) {
  Scene scene("reserve: {spare: 2}");
  scene.add_node({"a"}, "{cpu: 64, memory: 64Gi, pods: 2}");
  scene.configure(on_one_node, "other");
  for (const std::string name : {"r1", "r2"}) {
    scene.add({.name = name, .role = Role::runner, .serves = "job-" + name});
    scene.finish(name);
  }
  scene.add({.name = "scout", .role = Role::workflow_placeholder, .pool = "other", .slot = "scout"});
  scene.change("scout", [](model::Pod& pod) { pod.scout = true; });
  scene.settle();
  EXPECT_THAT(scene.after(5s), Not(Contains(HasSubstr("on a"))));
  EXPECT_THAT(scene.made, testing::Each(testing::Field(&plan::NewPod::node, "")));
}

TEST(OneNode, AScoutIsNotSplitOnANodeThatHasClosed) {
  Scene scene(on_one_node);
  land_scout(scene);
  scene.add_node({.name = "a", .cordoned = true});
  EXPECT_THAT(scene.settle(), IsEmpty());
}

TEST(OneNode, AScoutWhoseSplitWasCutShortStaysUntilEveryPartHasItsSuccessor) {
  Scene scene(on_one_node);
  const std::string scout = land_scout(scene);
  scene.now += 1s;
  scene.add({.name = "half", .node = "", .slot = scout});
  scene.change("half", [](model::Pod& pod) {
    pod.purpose = model::Purpose::succeed;
    pod.pinned_to = pod.nominated_to = "a";
  });
  scene.restart();
  scene.made.clear();
  scene.settle();
  EXPECT_THAT(scene.made, AllOf(testing::SizeIs(2),
                                testing::Each(testing::Field(&plan::NewPod::purpose, model::Purpose::succeed))));
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(OneNode, ARunnerThatIsStillGatedDoesNotStartWithoutItsWorkflowRoom) {
  Scene scene(on_one_node);
  scene.hear(1, 0);
  scene.crowd(7);
  scene.add({.name = "r1", .role = Role::runner, .node = "", .phase = Phase::pending, .slot = "one"});
  scene.change("r1", [](model::Pod& pod) {
    pod.gated = true;
    pod.pinned_to = "a";
    pod.unschedulable = {};
  });
  EXPECT_THAT(scene.settle(), Contains("retire r1 (RoomLost)"));
}

TEST(OneNode, AScoutThatIsToYieldIsStillSplitForATakenJob) {
  Scene scene(on_one_node);
  const std::string scout = land_scout(scene);
  scene.hear(1, 0);
  scene.book().set_grant({.portion = plan::Portion{.yields = {{scout, {"ci", "other"}}}}});
  EXPECT_THAT(scene.settle(), Contains(HasSubstr("runner on a")));
}

}  // namespace
}  // namespace berth::decisions
