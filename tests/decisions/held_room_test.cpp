// Races for room and contradictions from GitHub, each at the moment that matters. The simulation meets them at random.
#include "base/text.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

void bind_to(Scene& scene, const std::string& pod, const std::string& node) {
  scene.change(pod, [&](model::Pod& it) {
    it.node = node;
    it.unschedulable = {};
  });
}

std::string pool_of(int cpus) {
  return formatted(
      "{{reserve: {{maxProbe: 0}}, template: {{spec: {{containers: [{{name: runner, resources: {{requests: {{cpu: "
      "{}}}}}}}]}}}}}}",
      cpus);
}

/// Runner r1 ends its job.
/// The successor of s1, on node a, which the cache has not shown.
plan::NewPod create_successor(Scene& scene) {
  scene.change("s1", [](model::Pod& pod) { pod.lifetime = 1min; });
  scene.now += 50s;
  const plan::Plan plan = scene.decide();
  const auto& swap = std::get<plan::Swap>(plan.actions.at(0));
  const plan::NewPod& successor = swap.successors.at(0);
  scene.remove("s1");
  scene.book().created(successor, successor.name, {}, scene.now);
  scene.book().finished(swap, {}, scene.now);
  return successor;
}

/// A placeholder of pool linux that is on its way to the room of s1.
std::string begin_renewal(Scene& scene) {
  const plan::NewPod successor = create_successor(scene);
  scene.show(successor.name);
  return successor.name;
}

/// The same, once the scheduler has found no room for it.
std::string turn_down_renewal(Scene& scene) {
  std::string successor = begin_renewal(scene);
  scene.change(successor, [](model::Pod& pod) {
    pod.unschedulable = model::Refusal("0/1 nodes are available: 1 Insufficient cpu");
  });
  return successor;
}

TEST(Statistics, ThoseOfTheMessageBeforeGiveAnEndedJobNoSecondRunner) {
  Scene scene;
  scene.add_slots(1);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.settle();
  scene.change("r1", [](model::Pod& pod) { pod.exit_code = 0; });
  scene.book().hear({.statistics = model::Statistics{.assigned_jobs = 1, .running_jobs = 1},
                     .events = {{.kind = model::JobEvent::Kind::completed, .runner_name = "r1"}}},
                    scene.now, scene.now);
  EXPECT_THAT(scene.settle(), IsEmpty());
  EXPECT_THAT(scene.after(plan::wind_down_patience), ElementsAre("retire r1 (Finished)"));
  EXPECT_THAT(scene.after(10s), Not(Contains(HasSubstr("runner on"))));
}

TEST(Statistics, ThoseOfTheMessageBeforeCostANewJobNoRoom) {
  Scene scene("paused: true");
  scene.add_slots(1);
  scene.book().hear({model::Statistics{}, {{.kind = model::JobEvent::Kind::assigned, .request_id = 9}}}, scene.now,
                    scene.now);
  EXPECT_THAT(scene.after(10s), IsEmpty());
  scene.hear(0, 0);
  EXPECT_THAT(scene.settle(), ElementsAre("delete s1 (excess)"));
}

TEST(Statistics, ThoseThatWereAheadOfTheirEventsAreNotCorrected) {
  Scene scene;
  for (const char* name : {"r1", "r2"}) scene.add({.name = name, .role = Role::runner, .serves = "job"});
  scene.hear(1, 0);
  scene.book().hear({.statistics = model::Statistics{.assigned_jobs = 1},
                     .events = {{.kind = model::JobEvent::Kind::completed, .runner_name = "r1"},
                                {.kind = model::JobEvent::Kind::completed, .runner_name = "r2"}}},
                    scene.now, scene.now);
  EXPECT_EQ(scene.book().state().statistics->assigned_jobs, 1);
}

TEST(Statistics, ThoseThatCountNoJobAreDoubtedWhileASourceReportsOne) {
  Scene scene;
  EXPECT_FALSE(scene.book().doubts_statistics());
  scene.book().set_demand({.queued = 1});
  EXPECT_TRUE(scene.book().doubts_statistics());
}

TEST(Statistics, AJobOfAReplacedScaleSetIsNoPartOfTheOffer) {
  Scene scene;
  plan::Settings settings = scene.book().state().settings;
  const Name of_template = settings.revision;
  settings.revision = of_template + "-1";
  scene.book().configure(settings);
  scene.add_slots(1);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 2);

  settings.revision = of_template + "-2";
  scene.book().configure(settings);
  scene.hear(0, 0);
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 1);
  scene.hear(1, 0);
  EXPECT_THAT(scene.settle(), Contains("create runner on a"));
}

TEST(HeldRoom, ANewProcessOffersNoPlaceholderThatSitsWhereARunnerIsGoing) {
  Scene scene("reserve: {spare: 8}");
  scene.add_slots(8);
  scene.add({.name = "r1", .role = Role::runner, .node = ""});
  model::Pod runner = scene.book().state().pod("r1")->pod;
  scene.remove("r1");
  runner.pinned_to = "a";
  runner.unschedulable = {};
  scene.now += 1s;
  scene.put(runner, true);
  scene.hear(1, 0);
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 8);
}

TEST(HeldRoom, ASuccessorThatAListShouldHaveShownIsGone) {
  Scene scene;
  scene.add_slots(1);
  create_successor(scene);
  const Time created = std::exchange(scene.now, scene.now + 1s);
  scene.fleet->pods_listed("", created - 1ms, scene.now);
  scene.fleet->pods_listed("elsewhere", scene.now, scene.now);
  EXPECT_THAT(scene.settle(), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 1);
  scene.fleet->pods_listed("ci", scene.now, scene.now);
  EXPECT_THAT(scene.settle(), ElementsAre("create runner-placeholder"));
  EXPECT_EQ(scene.last.offer.total, 0);
}

TEST(HeldRoom, ARunnerOfAForgottenTemplateLeavesItsRoomToOneThatFits) {
  for (const int cpus : {1, 2, 3}) {
    Scene scene(pool_of(2));
    scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
    scene.change("r1", [](model::Pod& pod) { pod.shape = "forgotten"; });
    scene.configure(pool_of(cpus));
    scene.hear(1, 1);
    scene.settle();
    scene.finish("r1");
    scene.hear(1, 0);
    EXPECT_THAT(scene.settle(), Contains("create runner on a").Times(cpus <= 2 ? 1 : 0)) << cpus;
  }
}

TEST(HeldRoom, AJobOfAForgottenTemplateLeavesNoRoomOnTwoNodesToOneThatNeedsOne) {
  for (const std::string node : {"a", "b"}) {
    Scene scene("containerMode: kubernetes");
    scene.add_node({.name = "b"});
    scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
    scene.add({.name = "r1-workflow", .role = Role::workflow, .node = node, .serves = "r1"});
    scene.change("r1", [](model::Pod& pod) { pod.shape = "forgotten"; });
    scene.remove("r1-workflow");
    scene.finish("r1");
    scene.hear(1, 0);
    EXPECT_THAT(scene.settle(), Contains("create runner on a").Times(node == "a" ? 1 : 0)) << node;
  }
}

TEST(HeldRoom, AnOutdatedIntruderStaysWhileAnOfferMayStandOnIt) {
  Scene scene(pool_of(1));
  scene.configure(pool_of(1), "rival");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job", .pool = "rival"});
  scene.book().polls().open({.total = 1, .backed = 1}, scene.now);
  scene.finish("r1");
  scene.add_slots(1);
  scene.configure(pool_of(2));
  EXPECT_THAT(scene.settle(), ElementsAre("create runner-placeholder"));
  scene.book().polls().end(plan::Polls::End::message, scene.now);
  scene.book().polls().open({}, scene.now);
  EXPECT_THAT(scene.after(5s), ElementsAre("delete s1 (outdated)"));
}

TEST(HeldRoom, APlaceholderThatHasJustBeenBoundDoesNotTimeOut) {
  Scene scene;
  scene.add({.name = "s1", .node = ""});
  scene.after(299s);
  bind_to(scene, "s1", "a");
  EXPECT_THAT(scene.after(299s), IsEmpty());
  EXPECT_THAT(scene.after(1s), Contains("delete s1 (timeout)"));
}

TEST(HeldRoom, ASuccessorThatIsTurnedDownIsNominatedOnce) {
  Scene scene;
  scene.add_slots(1);
  turn_down_renewal(scene);
  const plan::Plan plan = scene.decide();
  const auto& action = std::get<plan::MakeWay>(plan.actions.at(0));
  EXPECT_EQ(action.nomination, "a");
  scene.book().finished(action, {}, scene.now);
  EXPECT_THAT(scene.decide().actions, IsEmpty());
}

TEST(HeldRoom, AGatedRunnerIsNominatedAgainIfThatWasWithdrawnButNotIfItWasDropped) {
  for (const bool was_shown : {true, false}) {
    Scene scene;
    scene.add({.name = "r1", .role = Role::runner, .node = "", .phase = Phase::pending, .slot = "one"});
    scene.change("r1", [](model::Pod& pod) {
      pod.gated = true;
      pod.pinned_to = "a";
      pod.unschedulable = {};
    });
    scene.hear(1, 0);
    scene.restart();
    scene.book().finished(std::get<plan::MakeWay>(scene.decide().actions.at(0)), {}, scene.now);
    if (was_shown) scene.change("r1", [](model::Pod& pod) { pod.nominated_to = "a"; });
    // A pod of a higher priority has preempted another there.
    scene.change("r1", [](model::Pod& pod) { pod.nominated_to = {}; });
    EXPECT_EQ(scene.after(plan::cache_lag).at(0), was_shown ? "nominate" : "ungate");
  }
}

TEST(HeldRoom, ASuccessorOutlastsFailedNominationsButNotForEver) {
  Scene scene;
  scene.add_slots(1);
  const std::string successor = turn_down_renewal(scene);
  for (const Duration pause : {500ms, 1000ms, 2000ms, 4000ms, 8000ms, 16000ms}) {
    const plan::Plan plan = scene.decide();
    EXPECT_EQ(plan.offer.total, 1);
    scene.book().finished(std::get<plan::MakeWay>(plan.actions.at(0)), {plan::Outcome::Kind::failed}, scene.now);
    scene.now += pause;
  }
  EXPECT_THAT(scene.settle(), Contains("delete " + successor + " (broken)"));
}

TEST(HeldRoom, ASuccessorThatIsGivenUpStaysIfASilentWatchHidItsBinding) {
  Scene scene;
  scene.add_slots(1);
  const std::string successor = turn_down_renewal(scene);
  scene.book().finished(std::get<plan::MakeWay>(scene.decide().actions.at(0)), {}, scene.now);
  scene.now += 1min;
  const plan::Removal removal = std::get<plan::Release>(scene.decide().actions.at(0)).removal;
  EXPECT_EQ(removal.pod.key.name, successor);
  EXPECT_TRUE(removal.is_for_want_of_a_node);
}

TEST(HeldRoom, ASuccessorWhoseRoomIsGivenAwayGoesEvenIfItHasJustBeenBound) {
  Scene scene;
  scene.add({.name = "next", .node = "", .phase = Phase::pending, .slot = "first"});
  scene.change("next", [](model::Pod& pod) {
    pod.purpose = model::Purpose::succeed;
    pod.pinned_to = pod.nominated_to = "a";
  });
  scene.restart();
  scene.configure("paused: true");
  const plan::Removal removal = std::get<plan::Release>(scene.decide().actions.at(0)).removal;
  EXPECT_EQ(removal.pod.key.name, "next");
  EXPECT_FALSE(removal.is_for_want_of_a_node);
}

TEST(HeldRoom, AJobWhoseWorkflowRoomAnotherHasTakenIsNoPartOfTheOffer) {
  Scene scene(
      "{containerMode: kubernetes-novolume, reserve: {spare: 1, maxProbe: 0}, workflowTemplate: {spec: {containers: "
      "[{name: job, resources: {requests: {cpu: 5}}}]}}}");
  for (const char* name : {"r1", "r2"}) scene.add({.name = name, .role = Role::runner, .serves = "job"});
  scene.add({.name = "r1-workflow", .role = Role::workflow, .serves = "r1"});
  scene.add({.name = "r2-workflow", .role = Role::workflow, .node = "", .serves = "r2"});
  scene.hear(2, 2);
  scene.settle();
  ASSERT_EQ(scene.last.offer.total, 1);
  scene.remove("r1-workflow");
  bind_to(scene, "r2-workflow", "a");
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(HeldRoom, HalvesThatFillANodeAreTradedForTheOtherKind) {
  Scene scene(
      "{containerMode: kubernetes-novolume, reserve: {spare: 8}, workflowTemplate: {spec: {containers: [{name: job, "
      "resources: {requests: {cpu: 2}}}]}}}");
  scene.add_slots(8);
  for (int slot = 1; slot <= 8; ++slot) {
    scene.add({.name = formatted("w{}", slot),
               .role = Role::workflow_placeholder,
               .node = "",
               .slot = formatted("s{}", slot)});
    scene.change(formatted("w{}", slot),
                 [](model::Pod& pod) { pod.unschedulable = model::Refusal("1 Insufficient cpu"); });
  }
  EXPECT_THAT(scene.settle(), IsEmpty());
  EXPECT_THAT(scene.after(2s), Contains("create workflow-placeholder on a"));
  EXPECT_EQ(scene.last.offer.total, 2);
}

TEST(HeldRoom, OfTwoSlotsThatAreNotSecuredTheOneInHeldRoomGoes) {
  Scene scene("reserve: {spare: 1, maxProbe: 0}");
  scene.add_node({.name = "b"});
  scene.configure("{}", "other");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job", .pool = "other"});
  scene.remove("r1");
  scene.crowd(7);
  scene.add({.name = "intruder"});
  scene.now += 1s;
  scene.add({.name = "younger", .node = "b", .phase = Phase::pending});
  EXPECT_THAT(scene.settle(), ElementsAre("delete intruder (excess)"));
}

TEST(HeldRoom, AJobOnANodeThatComesBackCountsOnlyIfItOutlastsTheNewsOfItsPod) {
  Scene scene;
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.add_node({.name = "a", .ready = false});
  scene.after(59s);
  scene.add_node({.name = "a"});
  EXPECT_THAT(scene.after(1500ms), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 0);
  ASSERT_EQ(scene.last.wake_at, scene.now + 500ms);
  scene.after(500ms);
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Runners, OneThatMayHaveBeenRetiredIsNotRegisteredWhenAJobComes) {
  Scene scene;
  scene.add({.name = "r1", .role = Role::runner, .phase = Phase::pending});
  const plan::Retire retire{.runner = scene.book().state().pod("r1")->ref()};
  scene.book().commit({.actions = {retire}}, scene.now);
  scene.book().finished(retire, {plan::Outcome::Kind::failed}, scene.now);
  scene.hear(1, 0);
  EXPECT_THAT(scene.after(1s), Contains("retire r1 (Surplus)"));
}

TEST(HeldRoom, ARunnerThatIsGivenUpWithItsNodeLeavesNoneWhenThatComesBack) {
  Scene scene("reserve: {spare: 1, maxProbe: 0}");
  scene.add({.name = "r1", .role = Role::runner});
  scene.hear(1, 0);
  scene.add_node({.name = "a", .ready = false});
  scene.settle();
  scene.change("r1", [](model::Pod& pod) { pod.terminating = true; });
  scene.add_node({.name = "a"});
  scene.remove("r1");
  EXPECT_EQ(scene.promises(), 0);
}

/// Pool other fills node a with spare slots, and pool linux has waited for room long enough to have a beacon there.
class Starved : public testing::Test {
 protected:
  Starved() {
    scene_.configure("reserve: {spare: 8}", "other");
    scene_.hear(0, 0, "other");
    for (int slot = 1; slot <= 8; ++slot) scene_.add({.name = formatted("o{}", slot), .pool = "other"});
    scene_.settle("other");
    scene_.book().set_demand({.queued = 1});
    scene_.settle();
    scene_.after(10s);
  }

  Scene scene_{"reserve: {spare: 0}"};
};

TEST_F(Starved, ABeaconThatLandsAfterOtherRoomHasComeIsNotMadeAgain) {
  ASSERT_EQ(scene_.made.size(), 2);
  ASSERT_TRUE(scene_.made[1].purpose == model::Purpose::beacon);
  scene_.add_node({.name = "b"});
  bind_to(scene_, scene_.made[0].name, "b");
  bind_to(scene_, scene_.made[1].name, "a");
  EXPECT_THAT(scene_.settle(), ElementsAre(HasSubstr("(excess)")));
  EXPECT_FALSE(scene_.book().state().memory.claim.shortage);
}

TEST_F(Starved, ABeaconThatIsFirstSeenBoundInAListIsASlot) {
  model::Pod beacon = scene_.book().state().pod(scene_.made.at(1).name)->pod;
  beacon.node = "a";
  beacon.phase = Phase::running;
  beacon.unschedulable = {};
  for (int slot = 1; slot <= 8; ++slot) scene_.remove(formatted("o{}", slot));
  scene_.fleet->observe(beacon, true, scene_.now);
  EXPECT_THAT(scene_.settle(), Not(Contains(HasSubstr(beacon.key.name))));
  EXPECT_EQ(scene_.last.offer.backed, 1);
}

TEST_F(Starved, RoomThatIsBeingClearedIsNotOfferedAgainWhileItIsRenewed) {
  scene_.book("other").polls().open({8, 8}, scene_.now);
  scene_.settle("other");
  const int offer = scene_.last.offer.total;
  ASSERT_LT(offer, 8);
  for (int slot = 1; slot <= 8; ++slot)
    scene_.change(formatted("o{}", slot), [](model::Pod& pod) { pod.lifetime = 11s; });
  ASSERT_TRUE(std::holds_alternative<plan::Swap>(scene_.decide("other").actions.at(0)));
  EXPECT_LE(scene_.decide("other").offer.total, offer);
}

TEST_F(Starved, SlippingIntoAnothersHeldRoomCostsNoPlaceInLine) {
  const auto shortage = scene_.book().state().memory.claim.shortage;
  ASSERT_TRUE(shortage);
  scene_.remove("o1");
  scene_.add({.name = "r1", .role = Role::runner, .serves = "job", .pool = "other"});
  scene_.remove("r1");
  bind_to(scene_, scene_.made[0].name, "a");
  scene_.after(1s);
  EXPECT_EQ(scene_.book().state().memory.claim.shortage, shortage);
}

}  // namespace
}  // namespace berth::decisions
