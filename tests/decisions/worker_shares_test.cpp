#include "base/text.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

/// Two equal pools that would each fill node a. The scheduler has given linux's placeholders six of its eight CPUs.
class WorkerShares : public testing::Test {
 public:
  WorkerShares() {
    for (const auto& [pool, spare] : {std::pair("linux", 6), std::pair("other", 1)}) {
      constexpr std::string_view pod = "{spec: {containers: [{name: runner, resources: {requests: {cpu: 1}}}]}}";
      scene.configure(formatted("{{reserve: {{spare: {}}}, template: {}}}", spare, pod), pool);
      plan::Settings settings = scene.book(pool).state().settings;
      model::PoolSpec spec = *settings.spec;
      spec.workers = model::WorkerSpec{.replicas = 8, .reserves = true};
      settings.spec = std::make_shared<const model::PoolSpec>(std::move(spec));
      scene.book(pool).configure(std::move(settings));
    }
    scene.add_slots(6);
    scene.add({.name = "waiting", .node = "", .pool = "other"});
    scene.settle("other");
    scene.settle();
    scene.fleet->allocator().run(scene.now += 1s);
  }

  std::optional<int> most_workers(const std::string& pool) {
    return scene.book(pool).state().grant.portion.and_then(&plan::Portion::offer_limit);
  }

  Scene scene;
};

TEST_F(WorkerShares, RoomThatCameFirstIsNotKeptBeyondTheDue) {
  EXPECT_EQ(most_workers("linux"), 4);
}

TEST_F(WorkerShares, APoolIsHeldToItsDueWhileTheOtherLacksNoRoom) {
  EXPECT_EQ(most_workers("other"), 4);
}

TEST_F(WorkerShares, AWorkerThatTheSchedulerHasForgottenBesideFreeRoomIsMadeAgain) {
  scene.add({.name = "w1", .role = Role::worker, .node = ""});
  const auto is_kept = Not(Contains(StartsWith("delete w1")));
  EXPECT_THAT(scene.after(40s), is_kept);
  scene.change("w1", [](model::Pod& worker) {
    worker.nominated_to = "a";
    worker.requests = {{"cpu", model::one_unit}};
  });
  EXPECT_THAT(scene.after(1s), is_kept);
  // Its victim is slow to go.
  scene.crowd(8);
  EXPECT_THAT(scene.after(30s), is_kept);
  scene.crowd(1);
  EXPECT_THAT(scene.after(2s), Contains("delete w1 (stuck)"));
}

TEST(Workers, LeaveNoShareToAPoolWhoseJobFitsBesideThemOnNoNode) {
  constexpr std::string_view sized =
      "template: {{spec: {{containers: [{{name: runner, resources: {{requests: {{cpu: {}}}}}}}]}}}}";
  Scene scene(std::format(sized, 6));
  scene.add_node({.name = "b"});
  scene.configure(std::format(sized, 3), "workers");
  plan::Settings settings = scene.book("workers").state().settings;
  model::PoolSpec spec = *settings.spec;
  spec.workers = model::WorkerSpec{.replicas = 2};
  settings.spec = std::make_shared<const model::PoolSpec>(std::move(spec));
  scene.book("workers").configure(std::move(settings));
  for (const std::string node : {"a", "b"}) {
    scene.add({.name = "w-" + node, .role = Role::worker, .node = node, .pool = "workers"});
    scene.change("w-" + node, [](model::Pod& worker) { worker.requests = {{"cpu", 3 * model::one_unit}}; });
  }
  scene.settle("workers");
  scene.settle();
  EXPECT_EQ(scene.fleet->allocator().fair_share({"ci", "linux"}, scene.now + 1min), 0);
}

TEST(Workers, ThatHaveGoneLeaveRoomForASlotEvenIfTheAllocatorHearsFirst) {
  constexpr std::string_view pod = "{{spec: {{containers: [{{name: {}, resources: {{requests: {{cpu: {}}}}}}}]}}}}";
  Scene scene(formatted("{{containerMode: kubernetes-novolume, template: {}, workflowTemplate: {}}}",
                        std::format(pod, "runner", 1), std::format(pod, "job", 4)));
  scene.configure(formatted("{{reserve: {{spare: 0}}, template: {}}}", std::format(pod, "runner", 2)), "workers");
  plan::Settings settings = scene.book("workers").state().settings;
  model::PoolSpec spec = *settings.spec;
  spec.workers = model::WorkerSpec{.replicas = 1};
  settings.spec = std::make_shared<const model::PoolSpec>(std::move(spec));
  scene.book("workers").configure(std::move(settings));
  for (const char* worker : {"w1", "w2"}) scene.add({.name = worker, .role = Role::worker, .pool = "workers"});
  scene.hear(1, 0);
  scene.settle();
  scene.settle("workers");
  const auto clearings = [&] { return scene.book().state().grant.portion.value().clearings.size(); };
  scene.after(10s);
  ASSERT_EQ(clearings(), 0);
  scene.remove("w2");
  scene.after(10s);
  scene.settle("workers");
  scene.after(10s);
  EXPECT_EQ(clearings(), 1);
}

}  // namespace
}  // namespace berth::decisions
