// What keeps the cost of an event independent of the fleet's size.
#include "base/text.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

Words candidates(const plan::NodeIndex& index, const StringMap& selector) {
  Words names;
  for (const model::Node* node : index.candidates_for({.node_selector = selector})) names.push_back(node->name);
  return names;
}

TEST(NodeIndex, FollowsNodesThatComeGoAndAreRelabelled) {
  plan::NodeIndex index;
  index.put({.name = "c", .labels = {{"os", "linux"}, {"kind", "gpu"}}});
  index.put({.name = "b", .labels = {{"os", "linux"}}});
  const StringMap gpu{{"os", "linux"}, {"kind", "gpu"}};
  EXPECT_THAT(candidates(index, gpu), ElementsAre("c"));

  EXPECT_TRUE(index.put({.name = "a", .labels = gpu}));
  EXPECT_FALSE(index.put({.name = "a", .labels = gpu}));
  EXPECT_THAT(candidates(index, gpu), ElementsAre("a", "c"));
  index.put({.name = "c", .labels = {{"kind", "cpu"}}});
  EXPECT_THAT(candidates(index, gpu), ElementsAre("a"));
  EXPECT_TRUE(index.erase("a"));
  EXPECT_THAT(candidates(index, gpu), IsEmpty());
  EXPECT_EQ(index.find("a"), nullptr);
  EXPECT_THAT(candidates(index, {}), ElementsAre("b", "c"));
}

TEST(SteadyJobs, AreOnlyCountedUntilTheirNodeIsLost) {
  Scene scene("maxRunners: 5");
  for (int job = 1; job <= 5; ++job) scene.add({.name = formatted("r{}", job), .role = Role::runner, .serves = "job"});
  scene.hear(5, 5);
  scene.settle();
  scene.settle();
  EXPECT_THAT(scene.book().state().active, IsEmpty());
  EXPECT_EQ(scene.last.counts.busy_runners, 5);
  EXPECT_EQ(scene.last.offer.backed, 5);

  scene.add_node({.name = "a", .ready = false});
  scene.settle();
  EXPECT_EQ(scene.last.offer.backed, 0);
}

TEST(Changes, AQuotasChangeWakesOnlyThePoolsThatWaitForRoom) {
  Scene scene("reserve: {spare: 1}");
  scene.add_slots(1);
  scene.configure("reserve: {spare: 1}", "short");
  model::Quota quota{.key = {"ci", "q"}, .hard = {{"pods", model::one_unit}}};
  scene.fleet.observe(quota);
  scene.settle();
  scene.settle("short");
  scene.fleet.take_changed();
  quota.hard.set("pods", 2 * model::one_unit);
  scene.fleet.observe(quota);
  const auto woken = scene.fleet.take_changed();
  ASSERT_EQ(woken.size(), 1);
  EXPECT_EQ(woken.front(), &scene.book("short"));
}

TEST(SteadyJobs, CountAgainstAQuotaAsOthersDo) {
  Scene scene("{containerMode: kubernetes-novolume, maxRunners: 2}");
  for (const std::string name : {"r1", "r2"}) {
    scene.add({.name = name, .role = Role::runner, .serves = "job"});
    scene.add({.name = name + "-workflow", .role = Role::workflow, .serves = name});
  }
  scene.hear(2, 2);
  const auto left = [&] {
    const model::Quota quota{.hard = {{"pods", 10 * model::one_unit}, {"requests.cpu", 100 * model::one_unit}}};
    return plan::quota_room(quota, std::array{&scene.book().state()}).left;
  };
  const model::Resources before = left();
  EXPECT_EQ(before["pods"], 4 * model::one_unit);
  scene.settle();
  ASSERT_THAT(scene.book().state().active, IsEmpty());
  EXPECT_EQ(left(), before);
}

TEST(Changes, ANodeWakesOnlyThePoolsThatItBearsOn) {
  Scene scene;
  scene.configure("{}", "other");
  scene.add_node({.name = "b"});
  scene.add_slots(1);
  scene.add({.name = "o1", .node = "b", .pool = "other"});
  scene.fleet.take_changed();
  scene.add_node({.name = "c"});
  EXPECT_THAT(scene.fleet.take_changed(), IsEmpty());
  scene.add_node({.name = "b", .cordoned = true});
  EXPECT_THAT(scene.fleet.take_changed(), ElementsAre(&scene.book("other")));
}

TEST(Changes, APoolThatComesBackFindsThePodsThatItLeft) {
  Scene scene;
  scene.add_slots(2);
  scene.fleet.close_book({"ci", "linux"}, scene.now);
  scene.remove("s2");
  scene.configure("{}");
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 1);
}

}  // namespace
}  // namespace berth::decisions
