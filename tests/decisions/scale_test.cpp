// What keeps the cost of an event independent of the fleet's size.
#include "base/text.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

Words candidates(const plan::NodeIndex& index, const StringMap& selector) {
  Words names;
  for (const model::Node* node : index.open_to({.node_selector = selector})) names.push_back(node->name);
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
  index.put({.name = "a", .labels = gpu, .cordoned = true});
  EXPECT_THAT(candidates(index, gpu), ElementsAre("c"));
  index.put({.name = "a", .labels = gpu});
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
  scene.fleet->observe(quota);
  scene.settle();
  scene.settle("short");
  scene.fleet->take_changed();
  quota.hard.set("pods", 2 * model::one_unit);
  scene.fleet->observe(quota);
  const auto woken = scene.fleet->take_changed();
  ASSERT_EQ(woken.size(), 1);
  EXPECT_EQ(woken.front(), &scene.book("short"));
}

TEST(SteadyJobs, CountAgainstAQuotaAsOthersDo) {
  Scene scene("{containerMode: kubernetes-novolume, maxRunners: 2}");
  scene.fleet->observe(model::Quota{.key = {"ci", "q"}});
  for (const std::string name : {"r1", "r2"}) {
    scene.add({.name = name, .role = Role::runner, .serves = "job"});
    scene.add({.name = name + "-workflow", .role = Role::workflow, .serves = name});
  }
  scene.hear(2, 2);
  const auto left = [&] {
    const model::Quota quota{.hard = {{"pods", 10 * model::one_unit}, {"requests.cpu", 100 * model::one_unit}}};
    return plan::quota_room(quota, plan::quota_use(scene.book().state())).left;
  };
  const model::Resources before = left();
  EXPECT_EQ(before["pods"], 4 * model::one_unit);
  scene.settle();
  ASSERT_THAT(scene.book().state().active, IsEmpty());
  EXPECT_EQ(left(), before);
}

TEST(QuotaLedger, KeepsNamespacesApartAndCountsAClosedPoolsPodsOnce) {
  Scene scene;
  for (const char* space : {"ci", "other"}) scene.fleet->observe(model::Quota{.key = {space, "q"}});
  scene.add_slots(2);
  scene.fleet->observe({.key = {"other", "s1"}, .uid = "1", .role = Role::runner, .pool = "linux"}, false, scene.now);
  const auto pods_in = [&](const Name& space) { return scene.fleet->quota_use_in(space).charged["pods"]; };
  EXPECT_EQ(pods_in("ci"), 2 * model::one_unit);
  EXPECT_EQ(pods_in("other"), model::one_unit);

  scene.remove("s1");
  scene.fleet->close_book({"ci", "linux"}, scene.now);
  EXPECT_EQ(pods_in("ci"), model::one_unit);
  scene.remove("s2");
  EXPECT_EQ(pods_in("ci"), 0);
}

TEST(QuotaLedger, IsRightAgainAfterMoreThanASumCanHold) {
  plan::Fleet fleet(1);
  fleet.observe(model::Quota{.key = {"ci", "q"}});
  const auto add = [&](const Name& pool, model::Milli memory) {
    fleet.observe(
        {.key = {"ci", pool}, .uid = pool, .role = Role::runner, .pool = pool, .limits = {{"memory", memory}}}, false,
        Time());
    fleet.quota_use_in("ci");
  };
  add("modest", 1000);
  add("unlimited", std::numeric_limits<model::Milli>::max());
  fleet.forget_pod({"ci", "unlimited"}, Time());
  EXPECT_EQ(fleet.quota_use_in("ci").committed["limits.memory"], 1000);
}

TEST(Slots, CountOnlyWhileTheirNodeIsOpenToThem) {
  Scene scene("{reserve: {spare: 1}, template: {spec: {nodeSelector: {disk: ssd}, containers: [{name: runner}]}}}");
  const auto offer_with = [&](model::Node node) {
    scene.add_node(std::move(node));
    scene.settle();
    return scene.last.offer.backed;
  };
  const StringMap ssd{{"disk", "ssd"}};
  scene.add_slots(1);
  EXPECT_EQ(offer_with({.name = "a", .labels = ssd}), 1);
  EXPECT_EQ(offer_with({.name = "a"}), 0);
  EXPECT_EQ(offer_with({.name = "a", .labels = ssd}), 1);
  EXPECT_EQ(offer_with({.name = "a", .labels = ssd, .taints = {{"gpu", "", "NoSchedule"}}}), 0);
}

TEST(Polls, AnAbandonedOneCountsForItsWholeLifetimeUnlessALaterOneIsAsHigh) {
  plan::Polls polls;
  const Time start;
  for (const auto& [backed, opened] : {std::pair(2, 0s), {5, 10s}, {3, 20s}, {3, 30s}}) {
    polls.open({backed, backed}, start + opened);
    polls.end(plan::Polls::End::abandoned, start + opened + 1s);
  }
  polls.open({}, start + 31s);
  constexpr Duration life = plan::Polls::assumed_lifetime + plan::Polls::echo;
  EXPECT_EQ(polls.exposure(start + 10s + life - 1ms), 5);
  EXPECT_EQ(polls.exposure(start + 10s + life), 3);
  EXPECT_EQ(polls.next_lapse(start + 10s + life), start + 30s + life);
  EXPECT_EQ(polls.exposure(start + 30s + life), 0);
}

TEST(Polls, TheLastOfferStandsUntilTheNextPollOpens) {
  plan::Polls polls;
  const Time start;
  polls.open({4, 4}, start);
  polls.end(plan::Polls::End::message, start + 1s);
  EXPECT_EQ(polls.exposure(start + 10s), 4);
  EXPECT_EQ(polls.next_lapse(start + 10s), start + 1s + plan::Polls::assumed_lifetime + plan::Polls::echo);

  polls.open({1, 1}, start + 10s);
  EXPECT_EQ(polls.exposure(start + 10s + plan::Polls::echo - 1ms), 4);
  EXPECT_EQ(polls.exposure(start + 10s + plan::Polls::echo), 1);
}

TEST(Changes, ANodeWakesOnlyThePoolsThatItBearsOn) {
  Scene scene;
  scene.configure("{}", "other");
  scene.add_node({.name = "b"});
  scene.add_slots(1);
  scene.add({.name = "o1", .node = "b", .pool = "other"});
  scene.fleet->take_changed();
  scene.add_node({.name = "c"});
  EXPECT_THAT(scene.fleet->take_changed(), IsEmpty());
  scene.add_node({.name = "b", .cordoned = true});
  EXPECT_THAT(scene.fleet->take_changed(), ElementsAre(&scene.book("other")));
}

TEST(Changes, APoolThatComesBackFindsThePodsThatItLeft) {
  Scene scene;
  scene.add_slots(2);
  scene.fleet->close_book({"ci", "linux"}, scene.now);
  scene.remove("s2");
  scene.configure("{}");
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 1);
}

}  // namespace
}  // namespace berth::decisions
