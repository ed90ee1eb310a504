// Whose room makes way when pools share too little.
#include "base/text.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

TEST(Sharing, IdleSpareGivesWayToTheLongestWaitingPool) {
  constexpr std::string_view whole_node =
      "{reserve: {spare: 0, maxProbe: 0}, template: {spec: {containers: [{name: runner, resources: {requests: {cpu: "
      "8}}}]}}}";
  Scene scene("reserve: {spare: 2}");
  scene.add_slots(2);
  for (const char* pool : {"second", "first"}) {
    scene.configure(whole_node, pool);
    scene.hear(1, 0, pool);
    scene.after(1s, pool);
  }
  EXPECT_THAT(scene.after(8s), IsEmpty());

  EXPECT_THAT(scene.after(2s, "second"), ElementsAre("create runner-placeholder on a"));
  EXPECT_THAT(scene.settle("first"), IsEmpty());
  EXPECT_THAT(scene.settle(), UnorderedElementsAre("delete s1 (reclaimed)", "delete s2 (reclaimed)",
                                                   "create runner-placeholder", "create runner-placeholder"))
      << "a node autoscaler should see that the spares are still wanted";
  EXPECT_EQ(scene.last.offer.total, 0);
}

TEST(Sharing, ABacklogGetsAsMuchIdleSpareAsItHasJobsFor) {
  Scene scene("reserve: {spare: 7}");
  scene.add_slots(7);
  scene.settle();
  scene.configure("reserve: {spare: 0}", "busy");
  scene.book("busy").set_demand({.queued = 5});
  scene.add({.name = "job", .role = Role::runner, .serves = "job", .pool = "busy"});
  scene.hear(1, 1, "busy");
  scene.settle("busy");
  scene.after(2s, "busy");
  EXPECT_THAT(scene.settle(), Contains(HasSubstr("(reclaimed)")).Times(5));
  EXPECT_EQ(scene.last.offer.total, 2);
}

TEST(Sharing, NothingGivesWayToAPodThatNoNodeCouldHold) {
  Scene scene("reserve: {spare: 2}");
  scene.add_slots(2);
  scene.configure("template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 9}}}]}}", "huge");
  scene.hear(1, 0, "huge");
  scene.settle("huge");
  scene.after(1min, "huge");
  EXPECT_THAT(scene.settle(), IsEmpty());
}

TEST(Sharing, TheHalfThatIsFurthestOnIsKeptForATakenJob) {
  constexpr std::string_view pod = "{{spec: {{containers: [{{name: {}, resources: {{requests: {{cpu: {}}}}}}}]}}}}";
  Scene scene(
      formatted("{{containerMode: kubernetes-novolume, reserve: {{spare: 1, containerSteps: true}}, template: {}, "
                "workflowTemplate: {}}}",
                std::format(pod, "runner", 1), std::format(pod, "job", 2)));
  scene.configure(formatted("{{share: {{priority: 1}}, template: {}}}", std::format(pod, "runner", 2)), "other");
  for (const std::string slot : {"far", "near"}) {
    scene.add({.name = slot + "-runner", .slot = slot});
    scene.add(
        {.name = slot + "-job", .role = Role::workflow_placeholder, .node = slot == "far" ? "a" : "", .slot = slot});
    scene.add({.name = slot + "-step", .role = Role::workflow_placeholder, .node = "", .slot = slot});
    scene.change(slot + "-step", [](model::Pod& step) { step.for_steps = true; });
  }
  for (const char* runner : {"r1", "r2"})
    scene.add({.name = runner, .role = Role::runner, .serves = "job", .pool = "other"});
  scene.add({.name = "waiting", .node = "", .pool = "other"});
  scene.hear(1, 0);
  scene.hear(2, 2, "other");
  scene.book("other").set_demand({.queued = 5});
  for (int second = 0; second < 60; ++second) {
    scene.after(1s, "other");
    ASSERT_THAT(scene.settle(), Not(Contains(StartsWith("delete far-job")))) << "after " << second << " s";
  }
  const auto& portion = scene.book().state().grant.portion;
  EXPECT_TRUE(portion && !portion->clearings.empty());
}

/// Its workflow pod needs all of node a, where the placeholder of its runner has gone.
class AWedgedSlot : public testing::Test {
 public:
  Scene scene{
      "{containerMode: kubernetes-novolume, reserve: {spare: 1}, template: {spec: {containers: [{name: runner, "
      "resources: {requests: {cpu: 1}}}]}}, workflowTemplate: {spec: {containers: [{name: job, resources: {requests: "
      "{cpu: 8}}}]}}}"};

  Words wait_for_room(std::string_view other_node) {
    scene.add_node({.name = "b"}, other_node);
    scene.add({.name = "runner-half", .slot = "wedged"});
    scene.add({.name = "job-half", .role = Role::workflow_placeholder, .node = "", .slot = "wedged"});
    scene.hear(1, 0);
    Words done;
    for (int second = 0; second < 60; ++second) {
      done.append_range(scene.after(1s));
      for (const plan::NewPod& pod : scene.made) {
        if (pod.purpose == model::Purpose::beacon && scene.book().state().pod(pod.name) != nullptr)
          scene.change(pod.name.text(), [](model::Pod& beacon) { beacon.nominated_to = "a"; });
      }
    }
    return done;
  }
};

TEST_F(AWedgedSlot, MovesItsOwnHalfOutOfTheWay) {
  EXPECT_THAT(wait_for_room("{cpu: 2, memory: 64Gi, pods: 110}"), Contains(StartsWith("delete runner-half")));
}

TEST_F(AWedgedSlot, KeepsAHalfThatHasNowhereElseToGo) {
  EXPECT_THAT(wait_for_room("{cpu: 500m, memory: 64Gi, pods: 110}"), Not(Contains(StartsWith("delete runner-half"))));
}

}  // namespace
}  // namespace berth::decisions
