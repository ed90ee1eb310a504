// Decisions that must not undo each other, since each round costs the API server writes.
#include "base/text.hpp"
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

TEST(UnderAFullQuota, APoolSeeksNoRoomBeyondItsDueWhileRoomIsMadeForAnother) {
  for (const auto kind : {plan::Cap::Kind::quota, plan::Cap::Kind::budget}) {
    Scene scene("reserve: {spare: 4}");
    scene.book().set_grant({.cap = plan::Cap{.kind = kind, .slots = 4}, .portion = plan::Portion{.offer_limit = 0}});
    EXPECT_EQ(scene.decide().actions.empty(), kind == plan::Cap::Kind::quota);
  }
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
