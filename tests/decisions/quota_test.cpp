// Quotas that others overdraw, and that come back late.
#include "explain/words.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

void set_quota(Scene& scene, int hard, int used) {
  scene.fleet->observe(model::Quota{
      .key = {"ci", "q"}, .hard = {{"pods", hard * model::one_unit}}, .used = {{"pods", used * model::one_unit}}});
}

TEST(AnOverdrawnQuota, IsTheReasonWhyAPoolWantsNoSlot) {
  Scene scene;
  set_quota(scene, 2, 5);
  scene.settle();
  EXPECT_THAT(scene.after(1min), IsEmpty());
  EXPECT_EQ(scene.last.counts.wanted, 0);
  EXPECT_THAT(explain::in_words(scene.last.room_wait.value_or(plan::RoomWait())).message,
              HasSubstr("ResourceQuota q has 0 of pods left"));
}

TEST(APodThatHasJustGone, LeavesAHookItsHeadroomUntilItsQuotaIsBack) {
  Scene scene("{containerMode: kubernetes-novolume, reserve: {spare: 0}}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .serves = "r1"});
  scene.change("w1", [](model::Pod& pod) { pod.purpose = model::Purpose::claim; });
  scene.hear(1, 1);
  set_quota(scene, 6, 0);
  scene.settle();
  scene.add({.name = "gone"});
  scene.remove("gone");
  scene.configure("{containerMode: kubernetes-novolume, reserve: {spare: 1}}");
  EXPECT_THAT(scene.settle(), Not(Contains("create runner-placeholder")));
  EXPECT_THAT(scene.after(plan::quota_lag), Contains("create runner-placeholder"));
}

}  // namespace
}  // namespace berth::decisions
