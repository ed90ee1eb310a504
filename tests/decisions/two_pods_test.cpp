// Slots of two pods.
#include "base/text.hpp"
#include "explain/words.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

constexpr std::string_view apart = "{containerMode: kubernetes-novolume, reserve: {spare: 3, maxProbe: 0}}";
constexpr std::string_view together = "{containerMode: kubernetes, reserve: {spare: 1, maxProbe: 0}}";
constexpr std::string_view with_steps =
    "{containerMode: kubernetes, reserve: {spare: 1, maxProbe: 0, containerSteps: true}}";
constexpr std::string_view with_steps_apart =
    "{containerMode: kubernetes-novolume, reserve: {spare: 2, maxProbe: 0, containerSteps: true}}";

void add_gated(Scene& scene, const std::string& name, Role role) {
  scene.add({.name = name, .role = role, .node = "", .serves = "r1"});
  scene.change(name, [](model::Pod& pod) {
    pod.gated = true;
    pod.unschedulable = {};
  });
}

/// A new process finds w1, which holds room for the steps of r1's job.
void adopt_claim_for_steps(Scene& scene) {
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .serves = "r1", .slot = "r1"});
  scene.change("w1", [](model::Pod& pod) {
    pod.purpose = model::Purpose::claim;
    pod.for_steps = true;
  });
  scene.hear(1, 1);
  scene.restart();
}

/// Runner r1 has a job, and has claimed w1 on node b.
void take_a_job(Scene& scene) {
  scene.add_node({.name = "b"});
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .node = "b", .serves = "r1"});
  scene.change("w1", [](model::Pod& pod) { pod.purpose = model::Purpose::claim; });
  scene.hear(1, 1);
}

TEST(TwoPods, AWorkflowPodWaitsForItsRoomHoweverLongAWriteOnThePlaceholderTakes) {
  Scene scene(apart);
  take_a_job(scene);
  scene.settle();
  const plan::Mark claim{.pod = scene.book().state().pod("w1")->ref(),
                         .slot = "r1",
                         .protection = model::Protection::full,
                         .runner = "r1"};
  scene.book().commit({.actions = {claim}}, scene.now);
  add_gated(scene, "r1-workflow", Role::workflow);
  EXPECT_THAT(scene.after(2min), Not(Contains(StartsWith("ungate"))));
  scene.book().finished(claim, {}, scene.now);
  EXPECT_THAT(scene.settle(), ElementsAre("nominate", "delete w1 (claimed)", "ungate r1-workflow on b"));
}

TEST(TwoPods, SteeringThatFailsIsTriedAgainWithinFourSeconds) {
  Scene scene(apart);
  take_a_job(scene);
  scene.settle();
  add_gated(scene, "r1-workflow", Role::workflow);
  const auto way = std::get<plan::MakeWay>(scene.decide().actions.at(0));
  scene.remove("w1");
  scene.book().finished(way, {}, scene.now);
  scene.change("r1-workflow", [](model::Pod& pod) { pod.nominated_to = "b"; });
  for (int attempt = 0; attempt < 10; ++attempt, scene.now += 4s) {
    const plan::Plan plan = scene.decide();
    ASSERT_THAT(plan.actions, ElementsAre(testing::VariantWith<plan::Steer>(testing::_))) << attempt;
    scene.book().finished(std::get<plan::Steer>(plan.actions[0]), {plan::Outcome::Kind::failed}, scene.now);
    EXPECT_EQ(plan.offer.total, 1);
  }
}

TEST(TwoPods, AWorkflowPodThatIsLetGoWithoutRoomCountsOnlyOnceItIsBound) {
  Scene scene(together);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  add_gated(scene, "r1-workflow", Role::workflow);
  scene.crowd(7);
  scene.now += 10s;
  EXPECT_THAT(scene.settle(), Contains("ungate r1-workflow on a"));
  EXPECT_EQ(scene.last.counts.without_room, 1);
  scene.change("r1-workflow", [](model::Pod& pod) {
    pod.gated = false;
    pod.node = "a";
  });
  scene.settle();
  EXPECT_EQ(scene.last.counts.without_room, 0);
}

TEST(TwoPods, TwoSlotsThatBeganAsBeaconsDoNotPassAHalfBackAndForth) {
  Scene scene(with_steps_apart);
  scene.add({.name = "old", .node = "", .slot = "one"});
  scene.now += 1s;
  scene.add({.name = "held", .slot = "two"});
  for (const std::string slot : {"one", "two"}) {
    scene.add({.name = slot + "-job", .role = Role::workflow_placeholder, .phase = Phase::pending, .slot = slot});
    scene.change(slot + "-job", [](model::Pod& pod) { pod.purpose = model::Purpose::beacon; });
  }
  scene.settle();
  EXPECT_EQ(scene.book().state().pod("held")->slot->id, "two");
}

TEST(TwoPods, APlaceholderIsLabelledAgainIfAWriteThatFailedMayHaveGivenItAway) {
  Scene scene(apart);
  scene.add({.name = "s1", .slot = "own"});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .slot = "own"});
  const plan::PodRef half = scene.book().state().pod("s1")->ref();
  for (const char* slot : {"other", "own"}) {
    const plan::Mark mark{.pod = half, .slot = slot};
    scene.book().commit({.actions = {mark}, .memory = scene.book().state().memory}, scene.now);
    scene.book().finished(mark, {plan::Outcome::Kind::failed}, scene.now);
  }
  EXPECT_EQ(scene.decide().offer.total, 0);
  scene.after(5s);
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(TwoPods, TheOfferIsTheScarcerSide) {
  for (const auto& [runners, workflows] : {std::pair(3, 0), std::pair(3, 2), std::pair(1, 3)}) {
    Scene scene(apart);
    scene.add_slots(runners);
    for (int half = 0; half < workflows; ++half)
      scene.add({.name = formatted("w{}", half), .role = Role::workflow_placeholder});
    const Words done = scene.settle();
    EXPECT_EQ(scene.last.offer.total, std::min(runners, workflows));
    EXPECT_THAT(done, Contains("create runner-placeholder").Times(3 - runners));
    EXPECT_THAT(done, Contains("create workflow-placeholder").Times(3 - workflows));
    EXPECT_THAT(done, Not(Contains(StartsWith("delete")))) << "a half without its partner is stock, not waste";
  }
}

TEST(TwoPods, ARunnerWithoutWorkflowRoomIsNotCountedAndAStepPodIsNoWorkflowPod) {
  Scene scene(apart);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "r1-step-1", .role = Role::step, .serves = "r1"});
  scene.hear(1, 1);
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 0);
  EXPECT_EQ(scene.last.counts.without_room, 1);
}

TEST(TwoPods, AWorkflowPodThatIsBeingPinnedLeavesTheStepsTheirRoom) {
  Scene scene("{containerMode: kubernetes-novolume, maxRunners: 1, reserve: {containerSteps: true}}");
  scene.add_node({.name = "b"});
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "w0", .role = Role::workflow_placeholder, .node = "b", .serves = "r1", .slot = "r1"});
  scene.change("w0", [](model::Pod& pod) { pod.purpose = model::Purpose::claim; });
  adopt_claim_for_steps(scene);
  scene.settle();
  add_gated(scene, "r1-workflow", Role::workflow);
  scene.book().finished(std::get<plan::MakeWay>(scene.decide().actions.at(0)), {}, scene.now);
  scene.remove("w0");
  ASSERT_TRUE(std::holds_alternative<plan::Steer>(scene.decide().actions.at(0)));
  scene.fleet->observe({.key = {"other", "rival"}, .requests = {{"cpu", 8 * model::one_unit}}, .node = "b"}, false,
                       scene.now);
  scene.decide();
  EXPECT_EQ(scene.book().state().pod("w1")->part, plan::Slot::for_steps);
}

TEST(TwoPods, APlaceholderThatAJobWasGivenBecomesItsClaimOnlyOnceItsLabelSaysSo) {
  Scene scene("{containerMode: kubernetes-novolume, maxRunners: 1}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "s2", .slot = "spare"});
  scene.add({.name = "w2", .role = Role::workflow_placeholder, .slot = "spare"});
  scene.hear(1, 1);
  for (int failures = 0; failures < 2; ++failures, scene.now += 2s) {
    for (const plan::Action& action : scene.decide().actions) {
      EXPECT_FALSE(std::holds_alternative<plan::Swap>(action));
      const auto* mark = std::get_if<plan::Mark>(&action);
      if (mark != nullptr) scene.book().finished(*mark, {plan::Outcome::Kind::failed}, scene.now);
    }
  }
  EXPECT_THAT(scene.settle(), Contains(HasSubstr("claim on a")));
}

TEST(TwoPods, AJobWhoseWorkflowRoomIsLostLeavesTheOffer) {
  const auto lose_node = [](Scene& scene) { scene.add_node({.name = "b", .ready = false}); };
  const std::vector<std::function<void(Scene&)>> losses{
      lose_node,
      [&](Scene& scene) {
        scene.remove("r1-workflow");
        lose_node(scene);
      },
      [](Scene& scene) {
        scene.change("r1-workflow", [](model::Pod& pod) { pod.trouble = model::Trouble("PreemptionByScheduler"); });
        scene.remove("r1-workflow");
      }};
  for (const auto& lose : losses) {
    Scene scene(apart);
    scene.add_node({.name = "b"});
    scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
    scene.add({.name = "r1-workflow", .role = Role::workflow, .node = "b", .serves = "r1"});
    scene.hear(1, 1);
    scene.settle();
    EXPECT_EQ(scene.last.offer.total, 1);
    lose(scene);
    scene.settle();
    EXPECT_EQ(scene.last.offer.total, 0);
  }
}

TEST(TwoPods, AJobThatHasLostItsRoomKeepsItsQuota) {
  Scene scene("containerMode: kubernetes-novolume");
  scene.configure("{}", "other");
  scene.hear(0, 0, "other");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.fleet->observe(model::Quota{.key = {"ci", "q"}, .hard = {{"pods", 3 * model::one_unit}}});
  EXPECT_THAT(scene.settle("other"), IsEmpty());
  EXPECT_THAT(scene.settle(), ElementsAre("create workflow-placeholder"));
}

TEST(TwoPods, HalvesOfALargerTemplateStayTogetherWhileOneIsBeingBound) {
  const auto with_cpus = [](int cpus) {
    return formatted(
        "{{containerMode: kubernetes-novolume, reserve: {{spare: 1, maxProbe: 0}}, workflowTemplate: {{spec: "
        "{{containers: [{{name: job, resources: {{requests: {{cpu: {}}}}}}}]}}}}}}",
        cpus);
  };
  Scene scene(with_cpus(3));
  scene.add_slots(1);
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .node = "", .slot = "s1"});
  scene.change("w1", [](model::Pod& pod) {
    pod.pinned_to = "a";
    pod.purpose = model::Purpose::succeed;
    pod.unschedulable = {};
  });
  scene.configure(with_cpus(2));
  EXPECT_THAT(scene.settle(), Not(Contains(StartsWith("delete w1"))));
}

TEST(TwoPods, AClaimOutlastsAnyFallInDemandAndThenTakesItsPod) {
  Scene scene("{containerMode: kubernetes-novolume, paused: true}");
  take_a_job(scene);
  EXPECT_THAT(scene.after(1h), IsEmpty());
  add_gated(scene, "r1-workflow", Role::workflow);
  EXPECT_THAT(scene.settle(), ElementsAre("nominate", "delete w1 (claimed)", "ungate r1-workflow on b"));
  add_gated(scene, "r1-step-1", Role::step);
  EXPECT_THAT(scene.settle(), ElementsAre("ungate r1-step-1"));
}

TEST(TwoPods, AClaimKeepsItsSizeWhenTheTemplateShrinks) {
  const auto with_cpus = [](int cpus) {
    return formatted(
        "{{containerMode: kubernetes-novolume, reserve: {{spare: 0}}, workflowTemplate: {{spec: {{containers: [{{name: "
        "job, resources: {{requests: {{cpu: {}}}}}}}]}}}}}}",
        cpus);
  };
  Scene scene(with_cpus(2));
  take_a_job(scene);
  scene.change("w1", [](model::Pod& pod) { pod.lifetime = 1min; });
  scene.configure(with_cpus(1));
  EXPECT_THAT(scene.settle(), IsEmpty());
  ASSERT_THAT(scene.after(50s), ElementsAre("create gated claim on b", "nominate", "delete w1 (renewed)", "ungate"));
  EXPECT_EQ(scene.book().state().pod(scene.made.back().name)->pod.requests.cpu(), 2 * model::one_unit);
}

TEST(TwoPods, OnlyAClaimedHalfIsProtected) {
  Scene scene(apart);
  scene.add_slots(2);
  for (const char* half : {"w1", "w2"}) scene.add({.name = half, .role = Role::workflow_placeholder});
  scene.hear(1, 0);
  scene.settle();
  for (const auto& [name, tracked] : scene.book().state().pods) {
    if (tracked.pod.role != Role::workflow_placeholder) continue;
    const bool is_claim = tracked.pod.purpose == model::Purpose::claim;
    EXPECT_EQ(tracked.pod.protection, is_claim ? model::Protection::full : model::Protection::none);
  }
  EXPECT_THAT(scene.made, Contains(testing::Field(&plan::NewPod::purpose, model::Purpose::claim)).Times(1));
}

TEST(TwoPods, AClaimThatIsLostIsReservedAgainAndReported) {
  Scene scene("{containerMode: kubernetes-novolume, maxRunners: 1}");
  take_a_job(scene);
  scene.settle();
  scene.remove("w1");
  EXPECT_THAT(scene.settle(), ElementsAre("create workflow-placeholder"));
  EXPECT_EQ(explain::in_words(scene.book().take_notices().back()).reason, "RoomLost");
}

TEST(TwoPods, AClaimLeavesANodeThatItsPodCouldNotUseAnyMoreButStaysThroughADrain) {
  const model::Taint cordon{.key = std::string(model::cordon_taint), .effect = "NoSchedule"};
  const std::vector<std::pair<model::Node, bool>> changes{
      {{.name = "b", .labels = {{std::string(model::label::os), "windows"}}}, true},
      {{.name = "b", .taints = {{.key = "maintenance", .effect = "NoSchedule"}}}, true},
      {{.name = "b", .taints = {cordon}, .cordoned = true}, false}};
  for (const auto& [node, leaves] : changes) {
    Scene scene("{containerMode: kubernetes-novolume, maxRunners: 1}");
    take_a_job(scene);
    scene.settle();
    scene.add_node(node);
    EXPECT_EQ(scene.after(2s), leaves ? Words({"delete w1 (unusable)", "create workflow-placeholder"}) : Words());
  }
}

TEST(TwoPods, AWorkflowPodDoesNotOutliveItsRunner) {
  Scene scene("{containerMode: kubernetes-novolume, paused: true}");
  scene.add({.name = "gone-workflow", .role = Role::workflow, .serves = "gone"});
  EXPECT_THAT(scene.settle(), ElementsAre("delete gone-workflow (orphan)"));
}

TEST(TwoPods, AWorkflowPodThatIsBeingDeletedNeedsNoNewRoom) {
  Scene scene("{containerMode: kubernetes, maxRunners: 1}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "r1-workflow", .role = Role::workflow, .serves = "r1"});
  scene.hear(1, 1);
  scene.change("r1-workflow", [](model::Pod& pod) { pod.terminating = true; });
  EXPECT_THAT(scene.settle(), IsEmpty());
}

TEST(TwoPods, AStepThatCameAndWentUnseenLeavesItsRoomToTheNext) {
  Scene scene(with_steps);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "r1-workflow", .role = Role::workflow, .serves = "r1"});
  adopt_claim_for_steps(scene);
  scene.settle();
  add_gated(scene, "r1-step-0", Role::step);
  ASSERT_THAT(scene.settle(), Contains("ungate r1-step-0 on a"));
  scene.remove("r1-step-0");
  EXPECT_EQ(scene.promises(), 1);
}

TEST(TwoPods, AWorkflowPodThatCameAndWentUnseenLeavesItsRoomToTheNextJob) {
  Scene scene(apart);
  take_a_job(scene);
  add_gated(scene, "r1-workflow", Role::workflow);
  ASSERT_THAT(scene.settle(), Contains("ungate r1-workflow on b"));
  scene.finish("r1");
  scene.remove("r1-workflow");
  EXPECT_EQ(scene.fleet->ledger().promises_on("b"), 1);
}

TEST(TwoPods, AWorkflowPodWithoutRoomGetsThatOfTheSteps) {
  Scene scene(with_steps);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  adopt_claim_for_steps(scene);
  add_gated(scene, "r1-workflow", Role::workflow);
  EXPECT_THAT(scene.settle(), testing::IsSupersetOf({"delete w1 (claimed)", "ungate r1-workflow on a"}));
}

TEST(TwoPods, ARunnerWhoseNodeHasNoWorkflowRoomLeavesBeforeAWaitingJobReachesIt) {
  for (const int waiting : {0, 1}) {
    Scene scene("{containerMode: kubernetes, minRunners: 1, reserve: {spare: 1, maxProbe: 0}}");
    scene.add({.name = "r1", .role = Role::runner, .phase = Phase::pending});
    scene.add({.name = "w1", .role = Role::workflow_placeholder, .node = "", .serves = "r1", .slot = "r1"});
    scene.change("w1", [](model::Pod& pod) { pod.pinned_to = "a"; });
    scene.hear(waiting, 0);
    EXPECT_THAT(scene.settle(), Contains(StartsWith("retire r1")).Times(waiting));
  }
}

TEST(TwoPods, ANewProcessOffersAJobsRoomOnlyOnceItsClaimExistsAgain) {
  Scene scene("{containerMode: kubernetes-novolume, maxRunners: 1}");
  take_a_job(scene);
  scene.settle();
  ASSERT_EQ(scene.last.offer.total, 1);
  scene.remove("w1");
  scene.restart();
  const plan::Plan plan = scene.decide();
  ASSERT_EQ(scene.fleet->ledger().promises_on("b"), 1);
  EXPECT_EQ(plan.offer.total, 0);
  scene.book().created(std::get<plan::Swap>(plan.actions.at(0)).successors.at(0), "claim", {}, scene.now);
  EXPECT_EQ(scene.decide().offer.total, 1);
}

TEST(TwoPods, ANewProcessDoesNotCountOnRoomThatAJobHasLost) {
  Scene scene(apart);
  take_a_job(scene);
  scene.settle();
  ASSERT_THAT(scene.book().state().pod("r1")->pod.rooms, ElementsAre(testing::Field(&model::Room::node, "b")));
  scene.change("w1", [](model::Pod& pod) { pod.trouble = model::Trouble("PreemptionByScheduler"); });
  scene.remove("w1");
  scene.settle();
  for (const plan::NewPod& pod : scene.made) scene.remove(pod.name);
  scene.restart();
  EXPECT_EQ(scene.fleet->ledger().promises_on("b"), 0);
}

TEST(TwoPods, AClaimThatMayHaveBeenBoundUnseenIsNotReplacedByThatOfTheSteps) {
  Scene scene(with_steps);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  for (const bool for_steps : {false, true}) {
    const std::string name = for_steps ? "steps" : "workflow";
    scene.add(
        {.name = name, .role = Role::workflow_placeholder, .node = for_steps ? "a" : "", .serves = "r1", .slot = "r1"});
    scene.change(name, [&](model::Pod& pod) {
      pod.purpose = model::Purpose::claim;
      pod.pinned_to = "a";
      pod.for_steps = for_steps;
    });
  }
  scene.hear(1, 1);
  scene.restart();
  scene.book().mark_leaving("workflow", scene.now);
  scene.settle();
  EXPECT_EQ(scene.book().state().pod("steps")->part, plan::Slot::for_steps);
}

}  // namespace
}  // namespace berth::decisions
