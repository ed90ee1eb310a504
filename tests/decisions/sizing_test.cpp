// Ceilings: uniform, measured and autoscaled.
#include "base/text.hpp"
#include "explain/words.hpp"
#include "plan/ceiling/autoscale.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

model::Resources amounts(std::string_view text) {
  const Json list = yaml(text);
  return model::Resources::from_json(list);
}

std::string pool_with(std::string_view requests, std::string_view more) {
  return formatted("{{template: {{spec: {{containers: [{{name: runner, resources: {{requests: {}}}}}]}}}}, {}}}",
                   requests, more);
}

struct Cluster {
  model::Nodes nodes;
  plan::NodeUse others;

  Cluster& add(model::Node node, std::string_view allocatable, std::string_view taken = "{}") {
    node.allocatable = amounts(allocatable);
    node.labels.emplace("kubernetes.io/os", "linux");
    others[node.name] = amounts(taken);
    nodes.emplace(node.name, node);
    return *this;
  }

  [[nodiscard]] plan::Sizing size(std::string_view spec, plan::ClosedNodes closed = plan::ClosedNodes::left_out) const {
    return plan::size_pool(spec_of(spec), blueprint_of(spec).shape, nodes, others, closed);
  }
  [[nodiscard]] int ceiling(std::string_view spec) const { return size(spec).ceiling.slots.value_or(-1); }
};

// The figures of the first two tests are worked examples of the sizing rule in ExaDev/github-runner.
TEST(Sizing, UniformIsExact) {
  const std::string with_sidecar = R"(template: {spec: {
    initContainers: [{name: side, restartPolicy: Always, resources: {requests: {cpu: .5, memory: 1Gi}}}],
    containers: [{name: runner, resources: {requests: {cpu: 1.5, memory: 4Gi}}}]}},
    sizing: {usablePercent: 90, uniform: {nodes: 5, allocatable: {cpu: 12, memory: 48Gi}, baselinePercent: {cpu: 15, memory: 25}}})";
  const auto uniform = [](std::string_view requests, int nodes, std::string_view allocatable,
                          std::string_view usable = "100") {
    return pool_with(requests, formatted("sizing: {{usablePercent: {}, uniform: {{nodes: {}, allocatable: {}}}}}",
                                         usable, nodes, allocatable));
  };
  const std::vector<std::pair<std::string, int>> cases{
      {uniform("{cpu: 2, memory: 6Gi}", 4, "{cpu: 16, memory: 60Gi}"), 32},
      {"{" + with_sidecar + "}", 22},
      {uniform("{cpu: 0.4, memory: 1Gi}", 2, "{cpu: 1.2, memory: 8Gi}"), 6},
      {uniform("{cpu: 1, memory: 2Gi}", 10, "{cpu: 10, memory: 40Gi}", "57"), 57},
      {uniform("{cpu: 1, memory: 8Gi}", 6, "{cpu: 4, memory: 7Gi}"), 0},
      {"{" + with_sidecar + ", placement: {burst: {nodeLabelKey: b, maxRunners: 10}}}", 32},
      {uniform("{cpu: 1}", 100, "{cpu: 10}", "12.3"), 123},
      {uniform("{cpu: 1, example.com/gpu: 2}", 3, "{cpu: 64, example.com/gpu: 8}"), 12},
      {uniform("{cpu: 1, example.com/gpu: 2}", 3, "{cpu: 64}"), 0},
      {uniform("{cpu: 1, ephemeral-storage: 9Gi}", 3, "{cpu: 2}"), 6},
      {uniform("{cpu: 1m}", 100'000, "{cpu: 1000000}"), 100'000'000}};
  for (const auto& [spec, ceiling] : cases) EXPECT_EQ(Cluster().ceiling(spec), ceiling) << spec;
}

TEST(Sizing, MeasuredLeavesTheMarginOffNodesThatTheirPodCountLimits) {
  const auto measured = [](std::string_view requests, std::string_view usable) {
    return pool_with(requests, formatted("sizing: {{measured: {{}}, usablePercent: {}}}", usable));
  };
  EXPECT_EQ(Cluster()
                .add({"a"}, "{cpu: 8, memory: 32Gi}", "{cpu: 1.5, memory: 4Gi}")
                .add({"b"}, "{cpu: 4, memory: 16Gi}", "{cpu: 3.8, memory: 2Gi}")
                .ceiling(pool_with("{cpu: 1, memory: 3Gi}", "sizing: {measured: {headroom: {cpu: .5, memory: 1Gi}}}")),
            6);
  const plan::Sizing mixed = Cluster()
                                 .add({"a"}, "{cpu: 32, memory: 128Gi, pods: 10}", "pods: 4")
                                 .add({"b"}, "{cpu: 16, memory: 64Gi}", "pods: 4")
                                 .size(measured("{cpu: 2, memory: 4Gi}", "70"));
  EXPECT_EQ(mixed.ceiling.slots, 11);
  EXPECT_EQ(explain::in_words(mixed.ceiling).message,
            "room for 14 runners on 2 fixed nodes, limited by cpu and pods; 11 at 70%");
  EXPECT_EQ(Cluster().add({"a"}, "{cpu: 12, memory: 48Gi, pods: 6}").ceiling(measured("{cpu: 2, memory: 4Gi}", "50")),
            3);
}

TEST(Sizing, MeasuredCountsOnlyFixedNodesThatCanTakeThePod) {
  const StringMap ci{{"ci", "yes"}};
  Cluster cluster;
  for (const model::Node& node :
       std::vector<model::Node>{{"burst", {{"ci", "yes"}, {"spot", ""}}},
                                {.name = "cordoned",
                                 .labels = ci,
                                 .taints = {{std::string(model::cordon_taint), "", "NoSchedule"}},
                                 .cordoned = true},
                                {"fixed", ci},
                                {"other"},
                                {"tainted", ci, {{"db", "", "NoSchedule"}}},
                                {.name = "unready", .labels = ci, .ready = false}}) {
    cluster.add(node, "cpu: 4");
  }
  const std::string spec = pool_with(
      "{cpu: 1}",
      "sizing: {measured: {}}, placement: {eligibility: {ci: 'yes'}, burst: {nodeLabelKey: spot, maxRunners: 100}}");
  Words reasons;
  for (const plan::NodeFit& node : cluster.size(spec).sides.at(0).nodes)
    reasons.emplace_back(node.left_out ? explain::in_words(*node.left_out) : "");
  EXPECT_THAT(reasons, ElementsAre("burst node", "cordoned", "", "not selected", "tainted", "not ready"));
  EXPECT_EQ(cluster.ceiling(spec), 104);
  EXPECT_EQ(cluster.size(spec, plan::ClosedNodes::counted).ceiling.slots, 112);
}

TEST(Sizing, AnExplicitMaximumIsFinalAndExclusiveBurstIsTheWholeCeiling) {
  EXPECT_EQ(Cluster().ceiling("{maxRunners: 50, sizing: {measured: {}}}"), 50);
  EXPECT_EQ(Cluster().ceiling("placement: {burst: {nodeLabelKey: b, maxRunners: 7, exclusive: true}}"), 7);
  EXPECT_EQ(Cluster().ceiling("{}"), -1);
}

TEST(Sizing, CountsWholeSlotsSoTheScarcerSideDecides) {
  const auto jobs = [](std::string_view mode, std::string_view more = "") {
    return pool_with("{cpu: 1}", formatted("containerMode: {}, sizing: {{measured: {{}}}}, workflowTemplate: {{spec: "
                                           "{{containers: [{{name: job, resources: {{requests: {{cpu: 4}}}}}}]}}}}, {}",
                                           mode, more));
  };
  Cluster shared;
  shared.add({"a", {{"fleet", "a"}}}, "cpu: 8").add({"b", {{"fleet", "b"}}}, "cpu: 8");
  EXPECT_EQ(shared.ceiling(jobs("kubernetes")), 2);
  EXPECT_EQ(shared.ceiling(jobs("kubernetes-novolume")), 3) << "the pods of a job may be apart";
  EXPECT_EQ(shared.ceiling(jobs("kubernetes-novolume", "reserve: {containerSteps: true}")), 1);
  EXPECT_EQ(shared.ceiling(jobs("kubernetes-novolume",
                                "placement: {eligibility: {fleet: a}}, workflowPlacement: {eligibility: {fleet: b}}")),
            2);
  EXPECT_EQ(shared.ceiling(jobs("kubernetes-novolume",
                                "placement: {eligibility: {fleet: a}}, workflowPlacement: {burst: {nodeLabelKey: x, "
                                "maxRunners: 20, exclusive: true}}")),
            8);
  EXPECT_EQ(Cluster().add({"a"}, "cpu: 10").add({"b"}, "cpu: 10").ceiling(jobs("kubernetes-novolume")), 4);
}

TEST(Sizing, FollowsOtherWorkloadsAndLeavesOutBerthsOwnPods) {
  Scene scene("sizing: {measured: {}}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.settle();
  EXPECT_EQ(scene.book().state().sized.slots, 8);
  scene.fleet->take_changed();

  scene.fleet->observe({.key = {"web", "app"}, .requests = amounts("cpu: 3"), .node = "a"}, false, scene.now);
  EXPECT_THAT(scene.fleet->take_changed(), ElementsAre(&scene.book()));
  scene.settle();
  scene.after(scene.last.wake_at.value() - scene.now);
  EXPECT_EQ(scene.book().state().sized.slots, 5);
  scene.fleet->forget_pod({"web", "app"}, scene.now);
  scene.after(1s);
  EXPECT_EQ(scene.book().state().sized.slots, 8);
}

TEST(Autoscale, FallsAtOnceAndRisesByOneAfterTwoCalmReadings) {
  struct Case {
    std::string_view name;
    std::string_view rule = "{floor: 2}";
    int before = 6;
    int runners = 0;
    /// In GiB, of the node's 64 and for each runner, whose limit is 8. Negative: no reading.
    int node_use = 10;
    int runner_use = 1;
    std::vector<int> after;
  };
  const std::vector<Case> cases{
      {.name = "calm", .before = 5, .after = {5, 6, 6, 7}},
      {.name = "it starts at the floor", .before = 0, .after = {2, 3}},
      {.name = "never above the sized ceiling", .before = 20, .after = {8, 8, 8}},
      {.name = "a pressed node", .node_use = 55, .after = {2}},
      {.name = "never below the runners", .runners = 4, .node_use = 55, .after = {4}},
      {.name = "no metrics", .node_use = -1, .after = {2}},
      {.name = "no room for one more at its limit",
       .rule = "{memoryBudget: 20Gi}",
       .runners = 3,
       .runner_use = 5,
       .after = {3}},
      {.name = "unmeasured pods count at their limits", .runners = 6, .runner_use = -1, .after = {6, 6, 6}}};
  constexpr model::Milli gibibyte = model::one_unit << 30U;
  for (const Case& row : cases) {
    Scene scene(
        formatted("{{autoscale: {}, template: {{spec: {{containers: [{{name: runner, resources: {{requests: "
                  "{{cpu: 1, memory: 1Gi}}, limits: {{memory: 8Gi}}}}}}]}}}}}}",
                  row.rule));
    Result<plan::MemoryUse> use = plan::MemoryUse{.nodes = {{"a", row.node_use * gibibyte}}};
    for (int runner = 0; runner < row.runners; ++runner) {
      const std::string name = formatted("r{}", runner);
      scene.add({.name = name, .role = Role::runner, .serves = "job"});
      scene.change(name, [&](model::Pod& pod) { pod.limits = {{"memory", 8 * gibibyte}}; });
      if (row.runner_use >= 0) use->pods[name] = row.runner_use * gibibyte;
    }
    if (row.node_use < 0) use = fail("no metrics API");
    scene.settle();
    scene.book().set_autoscaled({.slots = row.before});
    for (const int ceiling : row.after) {
      scene.book().set_autoscaled(plan::autoscale(scene.book().state(), scene.fleet->nodes(), use));
      EXPECT_EQ(plan::ceiling_slots(scene.book().state()), ceiling) << row.name;
    }
  }
}

}  // namespace
}  // namespace berth::decisions
