// Nodes on which pods do not start, and pods that are killed.

#include <ranges>
#include <set>

#include "tests/e2e/shared_world.hpp"

namespace berth::e2e {
namespace {

using testing::Not;

class BadNode : public SharedWorld {
 protected:
  void spoil(std::string_view node, std::string_view kind) {
    control("/nodes/fault", formatted("{{name: {}, kind: {}}}", node, kind));
  }
};

TEST_F(BadNode, OneThatCannotPullIsNamedTakesNoJobAndIsUsedAgainOnceItCan) {
  add_node("large", 64);
  add_node("small", 2);
  spoil("large", "pull");
  apply_pool("linux", 1, "{}");
  // A job that was taken for the large node would be requeued while the small one is full.
  control("/settings", "assignment-timeout: 10s");
  ASSERT_NO_FATAL_FAILURE(expect_room_for("linux", 2));

  const std::string_view named = "do not start on node large, though they do on others: ImagePullBackOff";
  EVENTUALLY(condition("linux", "NodesHealthy").contains(named));
  expect_event(HasSubstr(named));
  EXPECT_THAT(explained("linux"), HasSubstr(named));
  EXPECT_THAT(request("dashboard", {.url = "/api/state"}).body, HasSubstr(named));
  EXPECT_THAT(condition("linux", "RunnersHealthy"), HasSubstr("True"));

  queue_jobs("linux", 10, "1h");
  EVENTUALLY(figure("jobs.running") == 2 && explained("linux").contains("is set aside"));
  EXPECT_EQ(std::ranges::count(nodes_of("linux", "runner-placeholder"), "large"), 1);
  spoil("large", "none");
  EVENTUALLY(figure("jobs.running") == 10);
  EXPECT_EQ(figure("jobs.requeued"), 0);
  EVENTUALLY(condition("linux", "NodesHealthy").starts_with("True"));
}

TEST_F(BadNode, OneWhoseRunnersCrashIsLeftAndThenTriedWithoutAJob) {
  add_node("large", 64);
  add_node("small", 2);
  spoil("large", "crash");
  apply_pool("linux", 1, "{}");
  queue_jobs("linux", 4, "1h");
  EVENTUALLY(figure("jobs.running") == 2 && condition("linux", "NodesHealthy").contains("NodeFailing"));
  EXPECT_THAT(condition("linux", "NodesHealthy"), HasSubstr("runners do not start on node large"));
  let_polls_pass("linux", 2);
  EXPECT_EQ(offer("linux"), 2);
  EXPECT_THAT(condition("linux", "Ready"), HasSubstr("True"));

  spoil("large", "none");
  EVENTUALLY(figure("jobs.running") == 4);
  EXPECT_EQ(figure("jobs.requeued"), 0);
  EVENTUALLY(condition("linux", "NodesHealthy").starts_with("True"));
}

TEST_F(BadNode, WhenEveryNodeFailsNoneIsBlamedOrShutOut) {
  for (const char* node : {"a", "b"}) {
    add_node(node, 4);
    spoil(node, "pull");
  }
  std::set<std::string> tried;
  observe_pods([&](JsonView object) {
    const model::Pod pod = model::decode_pod(object);
    if (pod.pool == "linux" && pod.trouble) tried.insert(pod.node);
  });
  apply_pool("linux", 1, "{}");
  queue_jobs("linux", 1, "1s");
  EVENTUALLY(tried.size() == 2 && condition("linux", "NodesHealthy").starts_with("True") &&
             explained("linux").contains("Back-off pulling image"));
  observe_pods([](JsonView) {});
  EXPECT_EQ(offer("linux"), 0);
  EXPECT_THAT(events(), Not(HasSubstr("NodeFailing")));
  for (const char* node : {"a", "b"}) spoil(node, "none");
  expect_all_succeed(1);
}

TEST_F(BadNode, AWorkflowPodThatIsKilledLeavesAnEventThatNamesItsJob) {
  add_node("a", 8);
  apply_pool("linux", 1, "containerMode: kubernetes-novolume");
  queue_jobs("linux", 2, "1h", "{container: true}");
  const auto are_running = [&] {
    return std::ranges::count(decoded("linux", "workflow"), model::Phase::running, &model::Pod::phase) == 2;
  };
  EVENTUALLY(are_running());
  const Words victims = names(pods("linux", "workflow"));
  for (const auto& [victim, reason] : std::views::zip(victims, std::array{"OOMKilled", "Evicted"})) {
    const Json runner = get(kube::pods, victim.substr(0, victim.rfind('-')));
    const std::string job = at(runner, "metadata.annotations")["berth.dev/job"].string();
    ASSERT_NE(job, "");
    control("/pods/crash", formatted("{{name: {}, reason: {}}}", victim, reason));
    const auto tells = [&](const std::string& line) {
      return line.starts_with("JobPodKilled") && line.contains(victim) && line.contains(reason) && line.contains(job);
    };
    EVENTUALLY(std::ranges::any_of(split(events(), '\n'), tells));
  }
}

}  // namespace
}  // namespace berth::e2e
