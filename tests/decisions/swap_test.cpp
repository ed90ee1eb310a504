// How room changes hands, who gives way, and what a new process makes of a swap that was cut short.
#include "base/text.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

constexpr std::string_view two_pods = "{containerMode: kubernetes-novolume, maxRunners: 1}";

/// Node a is full once pool linux has this many pods there, and a placeholder of pool rival waits.
void contest(Scene& scene, int own_pods) {
  scene.crowd(8 - own_pods);
  scene.configure("{}", "rival");
  scene.hear(0, 0, "rival");
  scene.add({.name = "other", .node = "", .pool = "rival"});
}

void let_rival_in(Scene& scene) {
  scene.change("other", [](model::Pod& pod) {
    pod.node = "a";
    pod.phase = Phase::running;
    pod.unschedulable = {};
  });
}

TEST(Swap, OnAContestedNodeTheRunnerIsNominatedBeforeItsPlaceholderGoesAndUngatedAfter) {
  Scene scene("maxRunners: 1");
  scene.add_slots(1);
  contest(scene, 1);
  scene.hear(1, 0);
  EXPECT_THAT(scene.settle(), ElementsAre("create gated runner on a", "nominate", "delete s1 (claimed)", "ungate"));
  EXPECT_EQ(scene.made.back().slot, "s1");
}

TEST(Swap, APendingPodThatCouldNotUseTheRoomCostsNoWrite) {
  for (const std::string_view rival :
       {"template: {spec: {nodeSelector: {disk: ssd}}}",
        "template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 2}}}]}}"}) {
    Scene scene("maxRunners: 1");
    scene.add_slots(1);
    scene.crowd(7);
    scene.configure(rival, "rival");
    scene.add({.name = "other", .node = "", .pool = "rival"});
    scene.hear(1, 0);
    EXPECT_THAT(scene.settle(), ElementsAre("delete s1 (claimed)", "create runner on a")) << rival;
  }
}

TEST(Swap, AtAFullQuotaThePredecessorGoesFirst) {
  Scene scene("maxRunners: 1");
  scene.add_slots(1);
  contest(scene, 1);
  scene.fleet->observe(model::Quota{.key = {"ci", "q"}, .hard = {{"pods", 2 * model::one_unit}}});
  scene.hear(1, 0);
  EXPECT_THAT(scene.settle(), ElementsAre("delete s1 (claimed)", "create gated runner on a", "nominate", "ungate"));
}

TEST(Swap, AtAFullQuotaASuccessorWaitsRatherThanTakeTheHeadroomOfAHook) {
  for (const int pods : {6, 8}) {
    Scene scene("{containerMode: kubernetes-novolume, maxRunners: 2}");
    scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
    scene.add({.name = "w1", .role = Role::workflow_placeholder, .serves = "r1"});
    scene.add({.name = "s2", .slot = "s"});
    scene.add({.name = "w2", .role = Role::workflow_placeholder, .slot = "s"});
    scene.hear(1, 1);
    scene.settle();
    scene.fleet->observe(model::Quota{.key = {"ci", "q"}, .hard = {{"pods", pods * model::one_unit}}});
    scene.hear(2, 1);
    EXPECT_EQ(std::get<plan::Swap>(scene.decide().actions.at(0)).order,
              pods == 6 ? plan::Swap::Order::guarded_slow : plan::Swap::Order::direct);
  }
}

TEST(Swap, NoRunnerIsUngatedWhileANeighboursPredecessorIsStillThere) {
  Scene scene("{maxRunners: 2, reserve: {spare: 2}}");
  scene.add_slots(2);
  contest(scene, 2);
  scene.hear(2, 0);
  for (int launch = 0; launch < 2; ++launch) {
    const auto swap = std::get<plan::Swap>(scene.decide().actions.at(0));
    scene.book().created(swap.successors.at(0), swap.successors.at(0).name, {}, scene.now);
    scene.book().finished(swap, {}, scene.now);
    scene.show(swap.successors.at(0).name);
  }
  scene.remove("s1");
  EXPECT_THAT(scene.settle(), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 2);
  scene.remove("s2");
  EXPECT_THAT(scene.settle(), ElementsAre("ungate", "ungate"));
}

TEST(Swap, ANewProcessFinishesOneThatWasCutShortAtAnyStep) {
  for (const bool was_deleted : {false, true}) {
    Scene scene("maxRunners: 1");
    scene.add_slots(1);
    contest(scene, 1);
    scene.hear(1, 0);
    const plan::NewPod runner = std::get<plan::Swap>(scene.decide().actions.at(0)).successors.at(0);
    scene.book().created(runner, runner.name, {}, scene.now);
    scene.show(runner.name);
    if (was_deleted) {
      scene.change(runner.name, [](model::Pod& pod) { pod.nominated_to = "a"; });
      scene.remove("s1");
    }
    scene.restart();
    EXPECT_EQ(scene.settle(), was_deleted ? Words{"ungate"} : (Words{"nominate", "delete s1 (claimed)", "ungate"}));
    EXPECT_EQ(scene.last.offer.total, 1);
  }
}

TEST(Promises, AFinishedJobsRoomIsOfferedOnceAndASquatterGivesWayEvenAfterARestart) {
  for (const bool restarts : {false, true}) {
    Scene scene("maxRunners: 1");
    scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
    contest(scene, 1);
    scene.hear(1, 1);
    scene.settle();
    scene.book().polls().open(scene.last.offer, scene.now);
    scene.finish("r1");
    let_rival_in(scene);
    EXPECT_THAT(scene.after(10s), ElementsAre("create runner-placeholder"))
        << "the finished runner is the record of that room";
    if (restarts) scene.restart();
    scene.settle("rival");
    EXPECT_EQ(scene.last.offer.total, 0);
    scene.book().hear(
        {model::Statistics{.assigned_jobs = 1}, {{.kind = model::JobEvent::Kind::completed, .runner_name = "r1"}}},
        scene.now, scene.now);
    EXPECT_THAT(scene.settle(), ElementsAre("create gated runner on a", "nominate", "delete other (gave_way)",
                                            HasSubstr("(excess)"), "retire r1 (Finished)", "ungate"));
  }
}

TEST(Promises, OfferedRoomThatNoPodRecordsGetsAPlaceholderEvenIfASquatterMustGo) {
  Scene scene("maxRunners: 1");
  scene.add({.name = "r1", .role = Role::runner});
  contest(scene, 1);
  scene.book().polls().open({1, 1}, scene.now);
  scene.remove("r1");
  let_rival_in(scene);
  EXPECT_THAT(scene.after(plan::vacancy_patience),
              testing::IsSupersetOf({"create runner-placeholder on a", "delete other (gave_way)"}));
}

TEST(Promises, OfferedRoomWhoseRecordWasGivenUpGetsAPlaceholder) {
  Scene scene("maxRunners: 1");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  contest(scene, 1);
  scene.book().polls().open({1, 1}, scene.now);
  scene.finish("r1");
  let_rival_in(scene);
  scene.change("r1", [](model::Pod& pod) { pod.has_given_up_room = true; });
  EXPECT_THAT(scene.after(plan::vacancy_patience),
              testing::IsSupersetOf({"create runner-placeholder on a", "delete other (gave_way)"}));
}

TEST(Promises, OutlastADeletedRunnerAndItsSuccessorThatAreBothBoundForAMoment) {
  Scene scene("maxRunners: 2");
  scene.crowd(6);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job", .slot = "first"});
  scene.add({.name = "r2", .role = Role::runner, .slot = "second"});
  scene.book().polls().open({2, 2}, scene.now);
  scene.finish("r1");
  scene.change("r2", [](model::Pod& pod) { pod.terminating = true; });
  scene.now += 1s;
  model::Pod successor = scene.book().state().pod("r2")->pod;
  successor.key.name = successor.uid = "next";
  successor.role = Role::runner_placeholder;
  successor.purpose = model::Purpose::succeed;
  successor.pinned_to = "a";
  successor.terminating = false;
  scene.put(successor);
  scene.decide();
  EXPECT_EQ(scene.promises(), 1);
}

TEST(Promises, AFinishedRunnerStaysUntilItsSuccessorsExist) {
  Scene scene("maxRunners: 1");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.book().polls().open({1, 1}, scene.now);
  scene.finish("r1");
  scene.now += plan::vacancy_patience;
  const auto swap = std::get<plan::Swap>(scene.decide().actions.at(0));
  EXPECT_THAT(scene.settle(), IsEmpty());
  scene.book().created(swap.successors.at(0), swap.successors.at(0).name, {}, scene.now);
  EXPECT_THAT(scene.settle(), ElementsAre("retire r1 (Finished)"));
}

TEST(Promises, RoomThatHasLongHadNoPodIsOfferedOnlyOnceItsSuccessorExists) {
  Scene scene("maxRunners: 1");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.book().polls().open({1, 1}, scene.now);
  scene.finish("r1");
  scene.now += 40s;
  const plan::Plan filling = scene.decide();
  EXPECT_EQ(filling.offer.total, 0);
  EXPECT_EQ(scene.decide().offer.total, 0);
  const auto swap = std::get<plan::Swap>(filling.actions.at(0));
  scene.book().created(swap.successors.at(0), swap.successors.at(0).name, {}, scene.now);
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Promises, ASquatterGetsTheRoomOnceNoPollOffersIt) {
  Scene scene("reserve: {spare: 0}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  contest(scene, 1);
  scene.finish("r1");
  let_rival_in(scene);
  scene.hear(0, 0);
  EXPECT_THAT(scene.after(plan::report_delay), ElementsAre("retire r1 (Finished)"));
  scene.settle("rival");
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Promises, ANewcomerThatFitsBesideOneIsOfferedOnceItsSuccessorIsBound) {
  Scene scene("maxRunners: 1");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  contest(scene, 2);
  scene.book().polls().open({1, 1}, scene.now);
  scene.finish("r1");
  let_rival_in(scene);
  scene.settle("rival");
  EXPECT_EQ(scene.last.offer.total, 0) << "it may be in the way by its ports or its affinity";
  EXPECT_THAT(scene.after(plan::vacancy_patience), Contains("create runner-placeholder on a"));
  EXPECT_THAT(scene.settle("rival"), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Promises, AForeignPodTakesTheOneThatItLandsInAndNoSettledPlaceholdersRoom) {
  // Or the allocator would ask the rival for its spare.
  Scene scene("{maxRunners: 1, reserve: {reclaimAfter: 0s}}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  contest(scene, 2);
  let_rival_in(scene);
  scene.settle("rival");
  scene.finish("r1");
  scene.crowd(7);
  scene.hear(1, 0);
  EXPECT_THAT(scene.after(10s),
              testing::AllOf(Contains("create runner-placeholder"), Not(Contains(HasSubstr("other")))));
  scene.settle("rival");
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Promises, ABystanderThatARunnerPreemptsGetsItsRoomBackFromTheSquatter) {
  Scene scene("{maxRunners: 2, reserve: {spare: 2}}");
  scene.add_slots(2);
  scene.crowd(6);
  scene.hear(1, 0);
  const plan::NewPod runner = std::get<plan::Swap>(scene.decide().actions.at(0)).successors.at(0);
  scene.remove("s1");
  scene.book().created(runner, runner.name, {}, scene.now);
  scene.configure("{}", "rival");
  scene.add({.name = "other", .pool = "rival"});
  scene.change("s2", [](model::Pod& pod) { pod.trouble = model::Trouble("PreemptionByScheduler"); });
  scene.remove("s2");
  EXPECT_THAT(scene.settle(), testing::IsSupersetOf({"create runner-placeholder on a", "delete other (gave_way)"}));
  EXPECT_EQ(scene.last.offer.total, 2);
}

TEST(Promises, ABystanderKeepsItsRoomThoughTheClaimThatPreemptedItHasBeenDeletedSince) {
  Scene scene;
  scene.add_slots(1);
  scene.add_node({"b"});
  scene.configure(two_pods, "jobs");
  scene.add({.name = "r", .node = "b", .pool = "jobs", .slot = "s"});
  scene.add({.name = "w", .role = Role::workflow_placeholder, .pool = "jobs", .slot = "s"});
  scene.hear(1, 0, "jobs");
  const plan::Swap swap = std::get<plan::Swap>(scene.decide("jobs").actions.at(0));
  for (const char* name : {"r", "w"}) scene.remove(name);
  for (const plan::NewPod& pod : swap.successors) scene.book("jobs").created(pod, pod.name, {}, scene.now);
  scene.book("jobs").finished(swap, {}, scene.now);
  scene.book("jobs").mark_leaving(swap.successors.at(1).name, scene.now);
  ASSERT_EQ(scene.promises(), 0);
  scene.change("s1", [](model::Pod& pod) { pod.trouble = model::Trouble("PreemptionByScheduler"); });
  scene.remove("s1");
  EXPECT_THAT(scene.settle(), Contains("create runner-placeholder on a"));
}

TEST(Claims, TheWorkflowRoomGetsTheJobsPriorityWithItsRunnerAndLosesItAfter) {
  Scene scene(two_pods);
  scene.add({.name = "s1", .slot = "s"});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .slot = "s"});
  scene.hear(1, 0);
  EXPECT_THAT(scene.settle(),
              ElementsAre("delete s1 (claimed)", "delete w1 (claimed)", "create runner on a", "create claim on a"));
  scene.book().polls().open({1, 1}, scene.now);
  scene.finish(scene.made.at(0).name);
  scene.hear(0, 0);
  scene.after(10s);
  for (const auto& [name, tracked] : scene.book().state().pods) EXPECT_EQ(tracked.pod.purpose, model::Purpose::succeed);
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Claims, ANewProcessKnowsTheRoomOfAWorkflowPodThatHasGone) {
  Scene scene(two_pods);
  scene.add_node({.name = "b"});
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "r1-workflow", .role = Role::workflow, .node = "b", .serves = "r1"});
  scene.hear(1, 1);
  scene.settle();
  scene.remove("r1-workflow");
  scene.finish("r1");
  scene.hear(1, 0);
  scene.restart();
  EXPECT_THAT(scene.after(10s), testing::IsSupersetOf({"create runner on a", "create claim on b"}));
}

TEST(Promises, ANewProcessOffersRoomThatItHasRecoveredOnlyOnceAPodHoldsIt) {
  Scene scene("maxRunners: 1");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.settle();
  scene.finish("r1");
  scene.hear(0, 0);
  scene.restart();
  scene.book().polls().inherit(1, scene.now);
  const plan::Plan first = scene.decide();
  EXPECT_EQ(first.offer.total, 0);
  ASSERT_FALSE(first.actions.empty());
  const plan::NewPod successor = std::get<plan::Swap>(first.actions.front()).successors.front();
  scene.book().created(successor, successor.name, {}, scene.now);
  EXPECT_EQ(scene.decide().offer.total, 1);
}

TEST(Promises, ASquatterGoesBeforeItsDeadlineCanEndItUnseen) {
  Scene scene("maxRunners: 1");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  contest(scene, 1);
  scene.hear(1, 1);
  scene.settle();
  scene.book().polls().open(scene.last.offer, scene.now);
  scene.finish("r1");
  let_rival_in(scene);
  scene.change("other", [&](model::Pod& pod) {
    pod.started = scene.now;
    pod.lifetime = 20s;
  });
  EXPECT_THAT(scene.after(16s, "rival"), Not(Contains(StartsWith("delete other"))));
  EXPECT_THAT(scene.after(2s, "rival"), Contains("delete other (terminal)"));
}

TEST(Swap, AGatedClaimOutlastsTheOperatorsAbsence) {
  Scene scene("{containerMode: kubernetes, maxRunners: 1, reserve: {pendingTimeout: 40s}}");
  scene.add({.name = "r1", .role = Role::runner, .slot = "s"});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .node = "", .serves = "r1", .slot = "s"});
  scene.change("w1", [](model::Pod& pod) {
    pod.purpose = model::Purpose::claim;
    pod.pinned_to = pod.nominated_to = "a";
    pod.gated = true;
    pod.unschedulable = {};
  });
  scene.hear(1, 0);
  scene.now += 90s;
  scene.restart();
  EXPECT_THAT(scene.settle(), ElementsAre("ungate"));
}

TEST(Swap, ARunnerGetsItsClaimAlthoughItsFinishedPredecessorIsStillOnRecord) {
  Scene scene(two_pods);
  for (const std::string name : {"r1", "r2"}) {
    scene.add({.name = name, .role = Role::runner, .serves = name == "r1" ? "job" : "", .slot = "s"});
    scene.change(name, [](model::Pod& pod) { pod.rooms = {{"a", blueprint_of(two_pods).shape.workflow.requests}}; });
    if (name == "r1") scene.finish(name);
  }
  scene.hear(1, 0);
  scene.restart();
  EXPECT_THAT(scene.settle(), Contains(HasSubstr("claim on a")));
}

TEST(Swap, APredecessorThatACrashHasLeftBehindTakesNobodysRoom) {
  Scene scene;
  scene.crowd(6);
  for (const char* name : {"old", "young"}) {
    scene.now += 1s;
    scene.add({.name = name, .slot = "one"});
    scene.change(name, [](model::Pod& pod) {
      pod.purpose = model::Purpose::succeed;
      pod.pinned_to = "a";
    });
  }
  scene.add({.name = "r1", .role = Role::runner, .phase = Phase::succeeded, .serves = "job", .slot = "two"});
  scene.change("r1", [](model::Pod& pod) { pod.exit_code = 0; });
  scene.hear(2, 0);
  scene.restart();
  EXPECT_THAT(scene.settle(), Contains(HasSubstr("runner on a")).Times(2));
}

TEST(Claims, OneThatIsBoundInPromisedRoomIsNoSquatter) {
  Scene scene(two_pods);
  scene.configure("maxRunners: 1", "rival");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "done", .role = Role::runner, .serves = "job", .pool = "rival"});
  scene.crowd(6);
  scene.book("rival").polls().open({1, 1}, scene.now);
  scene.finish("done");
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .node = "", .serves = "r1", .slot = "r1"});
  scene.change("w1", [](model::Pod& claim) {
    claim.purpose = model::Purpose::claim;
    claim.node = "a";
    claim.phase = Phase::running;
    claim.unschedulable = {};
  });
  scene.hear(1, 0, "rival");
  EXPECT_THAT(scene.settle("rival"), Not(Contains("delete w1 (gave_way)")));
  EXPECT_EQ(scene.last.counts.without_room, 1);
}

TEST(Promises, ASpentSlotThatNobodyWaitsForBecomesTheSpareThatItsPoolLacks) {
  Scene scene("maxRunners: 1");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.settle();
  scene.book().hear({model::Statistics(), {{.kind = model::JobEvent::Kind::completed, .runner_name = "r1"}}}, scene.now,
                    scene.now);
  EXPECT_THAT(scene.settle(), IsEmpty()) << "its pod has yet to end";
  scene.finish("r1");
  EXPECT_THAT(scene.settle(), ElementsAre("create runner-placeholder on a", "retire r1 (Finished)"));
}

TEST(Promises, APlaceholderThatIsPreemptedKeepsItsRoomOnlyIfARunnerMayHaveDoneThat) {
  for (const int jobs : {0, 1}) {
    Scene scene("{maxRunners: 2, reserve: {spare: 2}}");
    scene.add_slots(2);
    scene.hear(jobs, 0);
    scene.change("s1", [](model::Pod& pod) { pod.lifetime = 1ms; });
    const plan::NewPod heir = std::get<plan::Swap>(scene.decide().actions.at(0)).successors.at(0);
    scene.remove("s1");
    scene.book().created(heir, heir.name, {}, scene.now);
    // It is withdrawn before the cache shows what it has done.
    if (heir.role == Role::runner) scene.book().mark_leaving(heir.name, scene.now);
    scene.change("s2", [](model::Pod& pod) { pod.trouble = model::Trouble("PreemptionByScheduler"); });
    scene.remove("s2");
    EXPECT_EQ(scene.promises(), 1 + jobs);
  }
}

TEST(Promises, OneThatIsLostDoesNotGetTheRoomOfALaterSwap) {
  Scene scene("maxRunners: 1");
  scene.add_slots(1);
  scene.crowd(7);
  scene.settle();
  scene.configure("{}", "rival");
  scene.add({.name = "late", .role = Role::runner, .node = "", .pool = "rival"});
  scene.change("late", [](model::Pod& pod) { pod.pinned_to = "a"; });
  scene.after(1s);
  scene.now += 1s;
  scene.hear(1, 0);
  ASSERT_THAT(scene.decide().actions, testing::SizeIs(1));
  EXPECT_EQ(scene.decide().counts.without_room, 0);
}

TEST(Promises, ARunnerOnItsWayComesBeforeRoomThatOnlyARecordVouchesFor) {
  Scene scene(two_pods);
  scene.configure("{}", "rival");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "r1-workflow", .role = Role::workflow, .node = "", .serves = "r1"});
  scene.change("r1-workflow", [](model::Pod& pod) { pod.gated = true; });
  scene.change("r1", [](model::Pod& pod) { pod.rooms = {{"a", {{"cpu", 6 * model::one_unit}}}}; });
  scene.restart();
  scene.now += 1ms;
  scene.put({.key = {"ci", "r2"},
             .uid = "r2",
             .role = Role::runner,
             .pool = "rival",
             .requests = {{"cpu", 6 * model::one_unit}},
             .pinned_to = "a",
             .gated = true},
            true);
  scene.decide("rival");
  EXPECT_TRUE(scene.book("rival").state().pod("r2")->slot->parts.front().has_own_room());
}

}  // namespace
}  // namespace berth::decisions
