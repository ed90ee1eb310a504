// A pool with the protected priority classes, alone and beside others.
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

constexpr std::string_view guarded = "reserve: {spare: 1, priorityClassName: berth-protected-placeholder}";

TEST(AProtectedPool, LooksForRoomWithItsOwnClassWhileNoOtherHasTheDefault) {
  Scene scene(guarded);
  scene.configure(guarded, "second");
  scene.settle("second");
  scene.settle();
  ASSERT_EQ(scene.made.size(), 2);
  EXPECT_FALSE(scene.made.back().has_default_class);
}

TEST(AProtectedPool, LooksForRoomAsTheOthersDoAndProtectsWhatItFinds) {
  Scene scene(guarded);
  scene.configure("reserve: {spare: 0}", "second");
  scene.settle("second");
  EXPECT_THAT(scene.settle(), ElementsAre("create runner-placeholder"));
  const plan::NewPod first = scene.made.back();
  EXPECT_TRUE(first.has_default_class);

  scene.change(first.name, [](model::Pod& pod) {
    pod.node = "a";
    pod.unschedulable = {};
    pod.phase = Phase::running;
  });
  EXPECT_THAT(scene.settle(), Contains("create runner-placeholder on a").Times(1));
  EXPECT_FALSE(scene.made.back().has_default_class);
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(AProtectedPool, ReplacesItsPendingPlaceholdersWhenAPoolOfTheDefaultClassComes) {
  Scene scene(guarded);
  scene.settle();
  scene.configure("reserve: {spare: 0}", "second");
  scene.settle("second");
  EXPECT_THAT(scene.settle(), ElementsAre(HasSubstr("(outdated)"), "create runner-placeholder"));
  EXPECT_TRUE(scene.made.back().has_default_class);
}

}  // namespace
}  // namespace berth::decisions
