// Telling a bad node from a bad template, and nodes that have less than their pods take.
#include "base/text.hpp"
#include "explain/words.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

void add_stuck(Scene& scene, const std::string& name, const std::string& node) {
  scene.add({.name = name, .node = node, .phase = Phase::pending});
  scene.change(name, [](model::Pod& pod) { pod.trouble = model::Trouble("ErrImagePull: no route to host"); });
}

void crash_a_runner(Scene& scene, const std::string& name) {
  scene.add({.name = name, .role = Role::runner});
  scene.change(name, [](model::Pod& pod) {
    pod.exit_code = 1;
    pod.phase = Phase::failed;
    pod.trouble = model::Trouble("container runner exited with code 1 (Error)");
  });
}

TEST(BadNodes, APausedPoolKeepsItsSentryWhileATakenJobHasNoRunner) {
  Scene scene("paused: true");
  scene.add_node({.name = "b"});
  crash_a_runner(scene, "r1");
  scene.settle();
  ASSERT_THAT(scene.last.shunned, ElementsAre("a"));
  scene.add({.name = "sentry"});
  scene.add({.name = "s2", .node = "b"});
  scene.hear(1, 0);
  EXPECT_THAT(scene.settle(), testing::Not(Contains(testing::StartsWith("delete"))));
  scene.hear(0, 0);
  EXPECT_THAT(scene.settle(), Contains("delete sentry (unusable)"));
}

TEST(BadNodes, TheLastNodeIsNeverShutOut) {
  Scene scene;
  scene.add_node({.name = "small"}, "{cpu: 500m, memory: 64Gi, pods: 110}");
  scene.add_node({.name = "cordoned", .cordoned = true});
  add_stuck(scene, "s1", "a");
  EXPECT_THAT(scene.after(1min), IsEmpty());
  EXPECT_THAT(scene.last.shunned, IsEmpty());
}

TEST(BadNodes, NorIsOneWithoutWhichNoWholeJobFits) {
  for (const int cpus : {4, 5}) {
    Scene scene(
        "{containerMode: kubernetes-novolume, workflowTemplate: {spec: {containers: [{name: job, resources: {requests: "
        "{cpu: 4}}}]}}}");
    scene.add_node({.name = "b"}, formatted("{{cpu: {}, memory: 64Gi, pods: 110}}", cpus));
    add_stuck(scene, "s1", "a");
    scene.after(5s);
    EXPECT_EQ(scene.last.shunned.size(), cpus == 4 ? 0 : 1);
  }
}

TEST(BadNodes, ASlotThatIsMovingThereStaysAndTheOthersGoOn) {
  Scene scene("reserve: {spare: 3}");
  scene.add_node({.name = "b"});
  scene.add({.name = "s1", .node = "b", .slot = "s1"});
  scene.now += 1s;
  model::Pod twin = scene.book().state().pod("s1")->pod;
  twin.key.name = twin.uid = "twin";
  twin.node = twin.pinned_to = "a";
  twin.phase = Phase::pending;
  twin.purpose = model::Purpose::move;
  twin.trouble = model::Trouble("ErrImagePull: no route to host");
  scene.put(twin);
  EXPECT_THAT(scene.after(5s), testing::IsSupersetOf({"delete twin (broken)", "create runner-placeholder"}));
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(BadNodes, OnePlaceholderStaysToKeepTheNextOnesAway) {
  Scene scene("reserve: {spare: 2}");
  scene.add_node({.name = "b"});
  add_stuck(scene, "s1", "a");
  add_stuck(scene, "s2", "a");
  EXPECT_THAT(scene.after(2s), IsEmpty());
  EXPECT_THAT(scene.after(1s), ElementsAre("delete s2 (reclaimed)"));
  EXPECT_TRUE(scene.book().state().pod("s1")->pod.sentry);
  EXPECT_THAT(scene.after(1s), ElementsAre("create runner-placeholder", "create runner-placeholder"));
  EXPECT_TRUE(std::ranges::all_of(scene.made, &plan::NewPod::avoids_sentries));
  EXPECT_THAT(scene.book().take_notices(), IsEmpty()) << "it may still be the template";

  scene.change(scene.made.front().name, [](model::Pod& pod) {
    pod.node = "b";
    pod.phase = Phase::running;
  });
  EXPECT_THAT(explain::in_words(scene.book().take_notices().at(0)).message,
              HasSubstr("on node a, though they do on others: ErrImagePull"));
}

TEST(BadNodes, MoreThanThreeThatFailAlikeAreTheTemplatesFault) {
  Scene scene("reserve: {spare: 4}");
  scene.add_node({.name = "sound"});
  for (const std::string node : {"b", "c", "d", "e"}) {
    scene.add_node({.name = node});
    add_stuck(scene, "on-" + node, node);
  }
  EXPECT_THAT(scene.after(3s), IsEmpty());
  EXPECT_THAT(scene.last.shunned, IsEmpty());
}

TEST(BadNodes, RoomThatIsOnOfferThereStaysUntilItsPollHasEnded) {
  Scene scene("reserve: {spare: 3}");
  scene.add_node({.name = "b"});
  scene.add_slots(3);
  scene.settle();
  scene.book().polls().inherit(3, scene.now);
  crash_a_runner(scene, "r1");
  EXPECT_THAT(scene.settle(), Not(Contains(StartsWith("delete"))));
  EXPECT_THAT(scene.last.shunned, ElementsAre("a"));
  EXPECT_EQ(scene.last.offer.total, 0);
}

TEST(BadNodes, ATrialRunnerIsNotOfferedAndItsFailureDoublesThePause) {
  Scene scene("reserve: {spare: 1}");
  scene.add_node({.name = "b"});
  scene.add_slots(1);
  crash_a_runner(scene, "r1");
  scene.settle();
  scene.add({.name = "r2", .role = Role::runner, .node = "b"});
  scene.book().hear({.statistics = model::Statistics{.assigned_jobs = 1, .running_jobs = 1},
                     .events = {{.kind = model::JobEvent::Kind::started, .runner_name = "r2"}}},
                    scene.now, scene.now);
  EXPECT_THAT(scene.after(9s), Not(Contains(HasSubstr("runner on a"))));
  EXPECT_THAT(scene.after(1s), Contains(HasSubstr("runner on a")));
  EXPECT_EQ(scene.last.offer.total, 1);

  scene.change(scene.made.back().name, [](model::Pod& pod) { pod.exit_code = 1; });
  scene.settle();
  EXPECT_EQ(scene.last.memory.suspects.nodes.at("a").retry_at, scene.now + 20s);
  EXPECT_EQ(scene.book().state().starts.count, 0) << "the template is not in doubt";
}

TEST(BadNodes, NoTrialRunnerTakesAPoolBeyondItsMost) {
  Scene scene("{maxRunners: 2, reserve: {spare: 1}}");
  scene.add_node({.name = "b"});
  scene.add_slots(1);
  crash_a_runner(scene, "r1");
  scene.settle();
  scene.add({.name = "r2", .role = Role::runner, .node = "b", .serves = "job 2"});
  scene.add({.name = "r3", .role = Role::runner, .node = "b", .serves = "job 3"});
  scene.hear(2, 2);
  EXPECT_THAT(scene.after(20s), Not(Contains(HasSubstr("runner on a"))));
  EXPECT_THAT(scene.last.shunned, ElementsAre("a"));
}

TEST(BadNodes, ATakenJobWithNoOtherRoomTriesItsSlotThere) {
  Scene scene("{maxRunners: 1, reserve: {spare: 1}}");
  scene.add_node({.name = "b"});
  scene.hear(1, 0);
  crash_a_runner(scene, "r1");
  scene.add_slots(2);
  scene.add({.name = "waits", .node = "", .phase = Phase::pending});
  EXPECT_THAT(scene.settle(), Not(Contains(HasSubstr("runner on a"))));
  EXPECT_THAT(scene.after(10s), Contains(HasSubstr("runner on a")).Times(1));
}

TEST(BadNodes, SoDoesOneThatAQuotaAllowsNoOtherSlot) {
  Scene scene("{maxRunners: 1, reserve: {spare: 1}}");
  scene.add_node({.name = "b"});
  const model::Resources one_pod{{"pods", model::one_unit}};
  scene.fleet->observe(model::Quota{.key = {"ci", "full"}, .hard = one_pod, .used = one_pod});
  scene.hear(1, 0);
  crash_a_runner(scene, "r1");
  EXPECT_THAT(scene.settle(), Not(Contains(HasSubstr("runner on a"))));
  scene.after(5s);
  ASSERT_THAT(scene.last.shunned, ElementsAre("a"));
  EXPECT_THAT(scene.after(10s), Contains(HasSubstr("runner on a")).Times(1));
}

TEST(BadNodes, ATakenJobWithNoOtherRoomGetsASlotWhoseWorkflowRoomAloneIsThere) {
  Scene scene("{containerMode: kubernetes-novolume, maxRunners: 1, reserve: {spare: 1}}");
  scene.add_node({.name = "b"});
  scene.hear(1, 0);
  crash_a_runner(scene, "r1");
  scene.add({.name = "s1", .node = "b", .slot = "s1"});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .slot = "s1"});
  scene.settle();
  ASSERT_THAT(scene.last.shunned, ElementsAre("a"));
  EXPECT_THAT(scene.after(5s), Contains(HasSubstr("runner on b")).Times(1));
}

TEST(BadNodes, SlotsThereDoNotKeepATakenJobFromRoomThatAnotherHasLeft) {
  Scene scene;
  scene.add_node({.name = "b"}, "{cpu: 1, memory: 64Gi, pods: 110}");
  scene.configure("{}", "second");
  scene.add({.name = "r2", .role = Role::runner, .node = "b", .serves = "job"});
  scene.hear(2, 1);
  crash_a_runner(scene, "r1");
  scene.add_slots(2);
  scene.settle();
  scene.after(2s);
  scene.finish("r2");
  scene.add({.name = "squatter", .node = "b", .pool = "second"});
  scene.hear(1, 0);
  EXPECT_THAT(scene.after(2s), Contains(HasSubstr("runner on b")));
}

TEST(Crowding, AResourceThatTheSchedulerIgnoresCrowdsNobodyOut) {
  Scene scene("template: {spec: {containers: [{name: runner, resources: {limits: {cpu: 1, example.com/shares: 5}}}]}}");
  scene.add_slots(1);
  EXPECT_THAT(scene.after(10s), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Crowding, TheLatestIdleSlotsGoWhenANeighbourGrows) {
  Scene scene("reserve: {spare: 3}");
  for (const char* name : {"s1", "s2", "s3"}) {
    scene.add({.name = name});
    scene.now += 2s;
  }
  scene.crowd(5);
  scene.settle();
  ASSERT_EQ(scene.last.offer.total, 3);
  scene.fleet->take_changed();
  scene.crowd(6);
  EXPECT_EQ(scene.fleet->take_changed().size(), 1);
  EXPECT_THAT(scene.settle(), ElementsAre("delete s3 (unusable)", "create runner-placeholder"));
  EXPECT_EQ(scene.last.offer.total, 2);
}

}  // namespace
}  // namespace berth::decisions
