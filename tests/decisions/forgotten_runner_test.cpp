// The scheduler has nominated a runner to its node, and then lost track of it.
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

/// A job waits for it. It needs half the node, and a busy runner has the other half.
class AForgottenRunner : public testing::Test {
 protected:
  AForgottenRunner() {
    const plan::Settings& settings = scene.book().state().settings;
    runner = {.key = {"ci", "r1"},
              .uid = "r1",
              .role = Role::runner,
              .pool = "linux",
              .shape = settings.shape,
              .revision = settings.revision,
              .requests = settings.shapes.at(settings.shape).runner.requests,
              .created = scene.now};
    runner.pinned_to = runner.nominated_to = "a";
    runner.unschedulable = model::Refusal("0/1 nodes are available: 1 Insufficient cpu.");
    scene.put(runner);
    scene.add({.name = "busy", .role = Role::runner, .serves = "a job"});
    scene.hear(2, 1);
    scene.settle();
  }

  /// Leaves the call under way.
  plan::Retire begin_to_retire() {
    scene.now += 30s;
    return std::get<plan::Retire>(scene.decide().actions.at(0));
  }

  void bind() {
    runner.node = "a";
    runner.unschedulable = {};
    scene.put(runner);
  }

  Scene scene{"{maxRunners: 2, template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 4}}}]}}}"};
  model::Pod runner;
};

TEST_F(AForgottenRunner, IsMadeAgainInTheSameRoom) {
  EXPECT_THAT(scene.after(29s), IsEmpty());
  EXPECT_THAT(scene.after(1s), ElementsAre("retire r1 (SchedulerStalled)", "create runner-placeholder on a",
                                           HasSubstr("(claimed)"), "create runner on a"));
  EXPECT_EQ(scene.last.counts.without_room, 0);
}

TEST_F(AForgottenRunner, ThatIsNotNeededLeavesRoomThatIsOnOfferToAPlaceholder) {
  scene.book().polls().open({2, 2}, scene.now);
  scene.hear(1, 1);
  scene.settle();
  EXPECT_THAT(scene.after(plan::surplus_patience),
              testing::IsSupersetOf({"retire r1 (Surplus)", "create runner-placeholder on a"}));
  EXPECT_EQ(scene.last.offer.total, 2);
}

TEST_F(AForgottenRunner, HasLostItsRoomIfAnotherPodIsInIt) {
  model::Pod rival{.key = {"other", "rival"}, .uid = "rival", .requests = runner.requests};
  rival.node = "a";
  scene.fleet->observe(rival, false, scene.now);
  EXPECT_THAT(scene.after(30s), testing::AllOf(Contains("retire r1 (RoomLost)"), Not(Contains("create runner on a"))));
}

TEST_F(AForgottenRunner, ThatIsBoundWhileGitHubIsAskedLeavesItsRoomOnce) {
  const plan::Retire retire = begin_to_retire();
  bind();
  scene.book().finished(retire, {}, scene.now);
  EXPECT_THAT(scene.settle(), Not(Contains(StartsWith("create runner on"))));
  scene.remove("r1");
  EXPECT_THAT(scene.settle(), Contains("create runner on a").Times(1));
  EXPECT_EQ(scene.promises(), 0);
}

TEST_F(AForgottenRunner, ThatIsBoundOnItsWayOutIsNotChargedTwice) {
  scene.book().finished(begin_to_retire(), {}, scene.now);
  bind();
  scene.book().hear(
      {model::Statistics{.assigned_jobs = 2}, {{.kind = model::JobEvent::Kind::completed, .runner_name = "busy"}}},
      scene.now, scene.now);
  scene.remove("busy");
  EXPECT_THAT(scene.settle(), Contains("create runner on a").Times(1));
  scene.remove("r1");
  EXPECT_THAT(scene.settle(), Contains("create runner on a").Times(1));
}

TEST_F(AForgottenRunner, IsNotCountedAsRoomOnceItsNodeIsCordoned) {
  EXPECT_EQ(scene.last.offer.total, 2);
  scene.add_node({.name = "a", .cordoned = true});
  runner.unschedulable = {};
  scene.put(runner);
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 1);
}

}  // namespace
}  // namespace berth::decisions
