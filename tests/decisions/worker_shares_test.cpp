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

}  // namespace
}  // namespace berth::decisions
