// Decisions that must not undo each other, since each round costs the API server writes.
#include "base/text.hpp"
#include "control/pool/status.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

constexpr std::string_view one_spare_of_two_pods =
    "{containerMode: kubernetes-novolume, reserve: {spare: 1, maxProbe: 0}}";

void land_beacon(Scene& scene) {
  scene.add_node({.name = "b"});
  scene.add({.name = "beacon", .node = "b", .phase = Phase::pending, .slot = "beacon"});
  scene.change("beacon", [](model::Pod& pod) { pod.purpose = model::Purpose::beacon; });
}

void add_beacon_for_job(Scene& scene) {
  scene.add({.name = "job-half", .role = Role::workflow_placeholder, .slot = "first"});
  scene.change("job-half", [](model::Pod& pod) { pod.purpose = model::Purpose::beacon; });
}

TEST(ABeaconThatHasLanded, JoinsTheSlotThatLacksItBeforeItRuns) {
  Scene scene(one_spare_of_two_pods);
  add_beacon_for_job(scene);
  scene.add({.name = "refused", .node = "", .slot = "first"});
  land_beacon(scene);
  ASSERT_THAT(scene.settle(), Not(Contains(StartsWith("delete beacon"))));
  EXPECT_EQ(scene.book().state().pod("beacon")->slot->id, "first");
}

TEST(ABeaconThatHasLanded, ReplacesAHalfThatSitsInRoomOnOffer) {
  Scene scene(one_spare_of_two_pods);
  add_beacon_for_job(scene);
  scene.add_node({.name = "small"}, "{cpu: 8, memory: 64Gi, pods: 1}");
  scene.configure("{}", "other");
  scene.add({.name = "r1", .role = Role::runner, .node = "small", .serves = "job", .pool = "other"});
  scene.finish("r1");
  scene.add({.name = "squatter", .node = "small", .slot = "first"});
  land_beacon(scene);
  ASSERT_THAT(scene.settle(), Not(Contains(StartsWith("delete beacon"))));
  EXPECT_EQ(scene.book().state().pod("beacon")->slot->id, "first");
}

plan::Grant clearing_of_a(int slots) {
  return {.portion = plan::Portion{
              .due = slots, .clearings = {{.node = "a", .slots = slots, .has_beacon = true}}, .goal = slots}};
}

int beacons_in(const plan::Plan& plan) {
  return count_of(plan.actions, [](const plan::Action& action) {
    const auto* reserve = std::get_if<plan::Reserve>(&action);
    return reserve != nullptr && reserve->pod.purpose == model::Purpose::beacon;
  });
}

TEST(ABeaconThatSitsInRoomOnOffer, IsFollowedByAnotherOnlyIfTheNodeIsClearedForMore) {
  for (const int slots : {1, 2}) {
    Scene scene("reserve: {spare: 2}");
    scene.add_node({.name = "a"}, "{cpu: 8, memory: 64Gi, pods: 1}");
    scene.configure("{}", "other");
    scene.add({.name = "r1", .role = Role::runner, .serves = "job", .pool = "other"});
    scene.finish("r1");
    scene.add({.name = "beacon", .slot = "beacon"});
    scene.change("beacon", [](model::Pod& pod) { pod.purpose = model::Purpose::beacon; });
    for (const std::string name : {"refused", "refused-too"}) scene.add({.name = name, .node = ""});
    scene.book().set_grant(clearing_of_a(slots));
    EXPECT_EQ(beacons_in(scene.decide()), slots - 1);
  }
}

TEST(ABeacon, IsNotSentToANodeOnWhichRoomIsBeingMadeForARunner) {
  for (const bool is_gated : {true, false}) {
    Scene scene("reserve: {spare: 1}");
    scene.add({.name = "refused", .node = ""});
    scene.configure("{}", "other");
    scene.add({.name = "r1", .role = Role::runner, .node = "", .pool = "other", .slot = "one"});
    scene.change("r1", [&](model::Pod& pod) {
      pod.pinned_to = "a";
      pod.gated = is_gated;
    });
    scene.book().set_grant(clearing_of_a(1));
    EXPECT_EQ(beacons_in(scene.decide()), is_gated ? 0 : 1);
  }
}

TEST(TheProbe, KeepsItsPendingSlotsForAWhileAfterOneHasLandedOnASmallerNode) {
  Scene scene("{template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 1}}}]}}}");
  scene.add_node({.name = "b"}, "{cpu: 1, memory: 64Gi, pods: 110}");
  scene.add_slots(1);
  scene.add({.name = "refused", .node = ""});
  scene.book().commit({.memory = {.probe = {.window = 16}, .claim = {.shortage = plan::Shortage()}}}, scene.now);
  scene.settle();
  ASSERT_EQ(scene.last.counts.wanted, 8);
  scene.now += 1s;
  scene.change("refused", [](model::Pod& pod) {
    pod.node = "b";
    pod.unschedulable = {};
  });
  EXPECT_THAT(scene.settle(), Not(Contains(HasSubstr("(excess)"))));
  EXPECT_THAT(scene.after(plan::Probe::half_life), Contains(HasSubstr("(excess)")));
}

TEST(TheProbe, PausesBeforeItAsksAgainForFreeRoomThatTheSchedulerWouldNotGive) {
  Scene scene("{template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 4}}}]}}}");
  scene.add_node({.name = "b"});
  scene.add_slots(2);
  scene.book().commit({.memory = {.probe = {.window = 16}}}, scene.now);
  for (const Duration delay : {0ms, 500ms, 500ms, 500ms}) scene.after(delay);
  EXPECT_EQ(scene.made.size(), 2);
  scene.after(plan::Probe::half_life);
  EXPECT_EQ(scene.made.size(), 4);
}

TEST(TheProbe, WantsAsManySlotsOfThreePodsAsFitWhileTheirPlaceholdersLand) {
  for (const char* mode : {"kubernetes", "kubernetes-novolume"}) {
    Scene scene(formatted(R"({{containerMode: {}, reserve: {{containerSteps: true}},
      template: {{spec: {{containers: [{{name: runner, resources: {{requests: {{cpu: 2}}}}}}]}}}},
      workflowTemplate: {{spec: {{containers: [{{name: job, resources: {{requests: {{cpu: 3}}}}}}]}}}}}})",
                          mode));
    for (const char* node : {"b", "c", "d"}) scene.add_node({.name = node});
    scene.book().commit({.memory = {.probe = {.window = 16, .node_slots = 1}}}, scene.now);
    const plan::Plan first = scene.decide();
    ASSERT_EQ(first.counts.wanted, 4) << mode << ": one on each node";
    const plan::NewPod& made = std::get<plan::Reserve>(first.actions.at(0)).pod;
    model::Pod landed = scene.book().state().pods.at(made.name).pod;
    landed.uid = made.name;
    landed.node = "b";
    scene.put(landed);
    EXPECT_EQ(scene.decide().counts.wanted, 4) << mode;
  }
}

TEST(ASlotOfThreePods, KeepsTheFirstUntilTheOthersAreMade) {
  Scene scene("{containerMode: kubernetes-novolume, reserve: {spare: 1, containerSteps: true}}");
  scene.add({.name = "first", .role = Role::workflow_placeholder, .node = "", .slot = "first"});
  scene.change("first", [](model::Pod& pod) { pod.for_steps = true; });
  scene.restart();
  EXPECT_THAT(scene.settle(), UnorderedElementsAre("create workflow-placeholder", "create runner-placeholder"));
}

TEST(ASuccessor, EvictsNoScoutForPodsThatTheSchedulerDoesNotCount) {
  Scene scene;
  scene.add_node({.name = "a"}, "{cpu: 64, memory: 64Gi, pods: 2}");
  scene.configure("containerMode: kubernetes", "other");
  scene.add_slots(1);
  scene.now += 1s;
  scene.add({.name = "scout", .role = Role::workflow_placeholder, .pool = "other", .slot = "scout"});
  scene.change("scout", [](model::Pod& pod) { pod.scout = true; });
  scene.hear(1, 0);
  const Words done = scene.settle();
  EXPECT_THAT(done, Contains(HasSubstr("runner on a")));
  EXPECT_THAT(done, Not(Contains(StartsWith("delete scout"))));
}

TEST(APoolsWish, IsTheSameUnderAnyCap) {
  for (const int cap : {1, 2, 3}) {
    Scene scene("{maxRunners: 6, minRunners: 2, reserve: {spare: 6}}");
    scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
    scene.hear(1, 1);
    scene.fleet->forget_node("a", scene.now);
    scene.book().set_grant({.cap = plan::Cap{.slots = cap}});
    EXPECT_EQ(scene.decide().memory.claim.wish, 5) << "under a cap of " << cap;
  }
}

TEST(ASlotThatYields, WaitsWhileANewPlaceholderOnItsNodeMayBeSwapped) {
  Scene scene("reserve: {spare: 1}");
  scene.add_slots(1);
  scene.after(5s);
  scene.configure("{}", "other");
  scene.add({.name = "new", .pool = "other"});
  scene.book().set_grant({.portion = plan::Portion{.yields = {{"s1", {"ci", "other"}}}}});
  EXPECT_THAT(scene.settle(), Not(Contains("delete s1 (reclaimed)")));
  scene.book().set_grant({.portion = plan::Portion{.yields = {{"s1", {"ci", "other"}}}}});
  const plan::Plan later = plan::decide(
      scene.book().state(),
      {.ledger = &scene.fleet->ledger(), .registrations = scene.fleet->allocator().find_registrations({"ci", "linux"})},
      scene.now + plan::scheduler_turn);
  EXPECT_THAT(later.actions, Contains(testing::VariantWith<plan::Release>(testing::_)));
}

TEST(ASlotThatYields, IsNotMadeUpForByItsPoolsDue) {
  Scene scene("reserve: {spare: 1}");
  scene.add_node({.name = "b"}, "{cpu: 4, memory: 64Gi, pods: 110}");
  scene.add_slots(1);
  scene.hear(0, 0);
  scene.settle();
  scene.configure("template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 8}}}]}}", "large");
  scene.hear(1, 0, "large");
  scene.settle("large");
  scene.after(2s, "large");
  const plan::Portion portion = scene.book().state().grant.portion.value_or(plan::Portion());
  ASSERT_EQ(portion.due, 1);
  ASSERT_EQ(portion.yields.size(), 1);
  EXPECT_EQ(portion.offer_limit, 0);
}

TEST(AHalfThatYields, TakesNoWholeSlotOffItsPoolsOffer) {
  const std::string requests = "{spec: {containers: [{name: job, resources: {requests: {cpu: 2}}}]}}";
  Scene scene(
      formatted("{{containerMode: kubernetes-novolume, workflowTemplate: {}, reserve: {{spare: 2}}}}", requests));
  scene.add_node({.name = "b"}, "{cpu: 6, memory: 64Gi, pods: 110}");
  scene.add({.name = "whole", .role = Role::workflow_placeholder, .node = "b", .slot = "whole"});
  scene.add({.name = "its-runner", .node = "b", .slot = "whole"});
  scene.add({.name = "half", .role = Role::workflow_placeholder, .slot = "half"});
  scene.settle();
  scene.configure("template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 8}}}]}}", "large");
  scene.hear(1, 0, "large");
  scene.settle("large");
  scene.after(2s, "large");
  const plan::Portion portion = scene.book().state().grant.portion.value_or(plan::Portion());
  ASSERT_THAT(portion.yields, ElementsAre(testing::Field(&plan::Yield::slot, "half")));
  EXPECT_EQ(portion.offer_limit, 1);
}

TEST(UnderAFullQuota, AnIdleRunnerIsPartOfItsPoolsDue) {
  Scene scene("{minRunners: 1, reserve: {spare: 1}}");
  scene.add({.name = "idle", .role = Role::runner});
  scene.book().set_grant({.cap = plan::Cap{.kind = plan::Cap::Kind::quota, .slots = 2},
                          .portion = plan::Portion{.due = 1, .offer_limit = 1}});
  EXPECT_THAT(scene.decide().actions, Not(Contains(testing::VariantWith<plan::Reserve>(testing::_))));
}

TEST(UnderAFullQuota, APoolSeeksNoRoomBeyondItsDueWhileRoomIsMadeForAnother) {
  for (const auto kind : {plan::Cap::Kind::quota, plan::Cap::Kind::budget}) {
    Scene scene("reserve: {spare: 4}");
    scene.book().set_grant({.cap = plan::Cap{.kind = kind, .slots = 4}, .portion = plan::Portion{.offer_limit = 0}});
    EXPECT_EQ(scene.decide().actions.empty(), kind == plan::Cap::Kind::quota);
  }
}

TEST(UnderAFullQuota, APoolThatSeeksNoRoomSaysWhoseTurnItIs) {
  Scene scene("maxRunners: 3");
  scene.book().set_demand({.queued = 9});
  scene.book().set_grant({.cap = plan::Cap{.kind = plan::Cap::Kind::quota, .slots = 3},
                          .portion = plan::Portion{.offer_limit = 0, .waits_for = {{"ci", "other"}}}});
  const plan::Plan plan = scene.decide();
  ASSERT_THAT(plan.actions, IsEmpty());
  const Json status = control::make_status({.state = &scene.book().state(), .plan = &plan}, {}, scene.now);
  EXPECT_EQ(JsonView(status)["conditions"].find("type", "RoomGranted")["reason"].view(), "AtFairShare");
}

TEST(CapsUnderAQuota, FollowOnlyAUseThatLasts) {
  Scene scene;
  scene.configure("{}", "other");
  for (const std::string pool : {"linux", "other"}) {
    scene.book(pool).set_demand({.queued = 50});
    scene.hear(0, 0, pool);
  }
  const auto lowest_cap_over = [&](Duration time, int others) {
    int lowest = 100;
    for (const Time end = scene.now + time; scene.now < end;) {
      const model::Milli own = scene.fleet->quota_use_in("ci").charged["pods"];
      scene.fleet->observe(model::Quota{.key = {"ci", "q"},
                                        .hard = {{"pods", 12 * model::one_unit}},
                                        .used = {{"pods", own + (others * model::one_unit)}}});
      scene.after(250ms);
      scene.settle("other");
      if (const auto& cap = scene.book().state().grant.cap) lowest = std::min(lowest, cap->slots);
    }
    return lowest;
  };
  lowest_cap_over(5s, 0);
  EXPECT_EQ(lowest_cap_over(2s, 4), 6);
  EXPECT_EQ(lowest_cap_over(10s, 4), 4);
}

}  // namespace
}  // namespace berth::decisions
