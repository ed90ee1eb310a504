#include <random>

#include "base/text.hpp"
#include "tests/node_groups/cluster.hpp"

namespace berth::plan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Growth, PodsArePackedOntoTheDeclaredNode) {
  const struct {
    const char* name;
    const char* group;
    std::vector<std::pair<int, const char*>> pods;
    const char* pod;
    int nodes;
  } cases[] = {
      {"an exact fit", "{}", {{8, "cpu: 1"}}, "{}", 2},
      {"one more", "{}", {{9, "cpu: 1"}}, "{}", 3},
      {"memory is scarcer", "{}", {{4, "cpu: 1, memory: 9Gi"}}, "{}", 4},
      {"the largest go first", "{}", {{3, "cpu: 1"}, {3, "cpu: 3"}}, "{}", 3},
      {"pod slots", "node: {allocatable: {pods: 2}}", {{5, ""}}, "{}", 3},
      {"bytes round up", "node: {allocatable: {memory: 1Gi}}", {{10, "memory: 0.1Gi"}}, "{}", 2},
      {"devices", "node: {allocatable: {a.example/gpu: 2}}", {{3, "a.example/gpu: 1"}}, "{}", 2},
      {"no such device", "{}", {{1, "a.example/gpu: 1"}}, "{}", 0},
      {"too large", "{}", {{1, "cpu: 4001m"}}, "{}", 0},
      {"maxSize", "maxSize: 2", {{20, "cpu: 4"}}, "{}", 2},
      {"minSize", "minSize: 3", {}, "{}", 3},
      {"minSize is room too", "minSize: 3", {{4, "cpu: 4"}}, "{}", 4},
      {"selected", "node: {labels: {a: b}}", {{1, ""}}, "spec: {nodeSelector: {a: b, kubernetes.io/os: linux}}", 1},
      {"not selected", "node: {labels: {a: c}}", {{1, ""}}, "spec: {nodeSelector: {a: b}}", 0},
      {"tainted", "node: {taints: [{key: a, effect: NoSchedule}]}", {{1, ""}}, "{}", 0},
      {"tolerated", "node: {taints: [{key: a, effect: NoSchedule}]}", {{1, ""}}, "spec: {tolerations: [{key: a}]}", 1},
      {"a placeholder", "{}", {{1, ""}}, "spec: {priority: -10}", 1},
      {"expendable", "{}", {{1, ""}}, "spec: {priority: -11}", 0},
      {"nominated", "{}", {{1, ""}}, "status: {nominatedNodeName: a}", 0},
      {"not tried yet", "{}", {{1, ""}}, "status: {conditions: []}", 0},
      {"gated", "{}", {{1, ""}}, "status: {conditions: [{type: PodScheduled, reason: SchedulingGated}]}", 0},
      {"being deleted", "{}", {{1, ""}}, "metadata: {deletionTimestamp: x}", 0},
      {"pinned",
       "{}",
       {{1, ""}},
       R"(spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
        {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}}}})",
       0},
      {"a later affinity term",
       "node: {labels: {burst: a}}",
       {{1, ""}},
       R"(spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
        {matchExpressions: [{key: fixed, operator: Exists}]}, {matchExpressions: [{key: burst, operator: Exists}]}]}}}})",
       1},
  };
  for (const auto& row : cases) {
    Cluster cluster;
    cluster.add_group("g", row.group);
    for (const auto& [count, requests] : row.pods) cluster.add_pods(count, requests, row.pod);
    EXPECT_EQ(cluster.after(2s), row.nodes == 0 ? Lines() : Lines{formatted("g 0>{}", row.nodes)}) << row.name;
  }
}

TEST(Growth, OnlyDaemonSetsThatSuitTheNodeTakeItsRoom) {
  Cluster cluster;
  cluster.add_group("g");
  cluster.census.observe_daemon({"system", "logs"}, {.requests = {{"cpu", 100}}});
  cluster.census.observe_daemon({"system", "gpu"}, {.requests = {{"cpu", 2000}}, .node_selector = {{"gpu", "yes"}}});
  cluster.add_pods(12, "cpu: 1");
  EXPECT_THAT(cluster.after(2s), ElementsAre("g 0>4"));
  cluster.census.forget_daemon({"system", "logs"});
  EXPECT_THAT(cluster.decide(), ElementsAre("g 0>3"));
}

TEST(Growth, TheGroupWithLeastWasteGrowsAndTheRestSpillsOver) {
  const struct {
    int count;
    const char* requests;
    Lines actions;
  } cases[] = {{1, "cpu: 3, memory: 12Gi", {"small 0>1"}},
               {5, "cpu: 3, memory: 12Gi", {"large 0>1"}},
               {1, "cpu: 1, a.example/gpu: 1", {"gpu 0>1"}},
               {7, "cpu: 3, memory: 12Gi", {"large 0>1", "small 0>2"}}};
  for (const auto& row : cases) {
    Cluster cluster;
    cluster.add_group("gpu", "node: {allocatable: {a.example/gpu: 1}}");
    cluster.add_group("large", "{maxSize: 1, node: {allocatable: {cpu: 16, memory: 64Gi}}}");
    cluster.add_group("small");
    cluster.add_pods(row.count, row.requests);
    EXPECT_EQ(cluster.after(2s), row.actions) << row.count << " of " << row.requests;
  }
}

TEST(Growth, ANodeIsBoughtOnceThroughEveryStageOfItsArrival) {
  Cluster cluster;
  auto& group = cluster.add_group("g", "node: {labels: {a: b}, allocatable: {a.example/gpu: 1}}");
  cluster.add_pods(1, "a.example/gpu: 1", "spec: {nodeSelector: {a: b}}");
  EXPECT_THAT(cluster.after(2s), ElementsAre("g 0>1"));
  group.replicas = 1;
  EXPECT_THAT(cluster.decide(), IsEmpty());
  group.machines["m"] = {.name = "m", .provider_id = "cloud://1", .created = cluster.now};
  EXPECT_THAT(cluster.decide(), IsEmpty());
  for (const char* stage :
       {"{spec: {providerID: 'cloud://1'}, status: {conditions: []}}", "spec: {providerID: 'cloud://1'}",
        "{spec: {providerID: 'cloud://1'}, metadata: {labels: {a: b}}}",
        "{spec: {providerID: 'cloud://1', taints: [{key: starting, effect: NoSchedule}]}, metadata: {labels: {a: b}}, "
        "status: {allocatable: {a.example/gpu: 1}}}"}) {
    cluster.put_node("n", stage);
    EXPECT_THAT(cluster.after(1min), IsEmpty()) << stage;
    EXPECT_EQ(cluster.last.reports[0].coming, 1) << stage;
  }
  cluster.put_node("n", R"({spec: {providerID: 'cloud://1'}, metadata: {labels: {a: b}},
    status: {allocatable: {a.example/gpu: 1}}})");
  EXPECT_THAT(cluster.decide(), IsEmpty());
  EXPECT_EQ(cluster.last.reports[0].ready, 1);
  cluster.add_pods(1, "a.example/gpu: 1", "spec: {nodeSelector: {a: b}}");
  EXPECT_THAT(cluster.after(1ms), ElementsAre("g 1>2"));
}

TEST(Growth, RoomThatTheSchedulerHasYetToUseIsNotBought) {
  Cluster cluster;
  cluster.add_group("g");
  cluster.put_node("fixed");
  cluster.put_pod("tenant", "cpu: 3", "spec: {nodeName: fixed}");
  cluster.add_pods(1, "cpu: 2");
  EXPECT_THAT(cluster.after(2s), ElementsAre("g 0>1"));
  cluster.put_pod("tenant", "cpu: 3", "{spec: {nodeName: fixed}, status: {phase: Succeeded}}");
  EXPECT_THAT(cluster.decide(), IsEmpty());
  cluster.put_pod("preemptor", "cpu: 3", "status: {nominatedNodeName: fixed}");
  EXPECT_THAT(cluster.decide(), ElementsAre("g 0>1"));
  cluster.census.forget_pod({"ci", "preemptor"}, cluster.now);
  cluster.put_node("fixed", "spec: {unschedulable: true}");
  EXPECT_THAT(cluster.decide(), ElementsAre("g 0>1"));
}

TEST(Growth, ThePodsOwnDelayCountsOnlyWhenItIsLarger) {
  const struct {
    const char* annotation;
    Duration delay;
    bool noticed;
  } cases[] = {{nullptr, 1min, false}, {"5m", 5min, false}, {"1m", 1min, false}, {"30s1m", 90s, false},
               {"59s", 1min, true},    {"-5m", 1min, true}, {"0", 1min, true},   {"", 1min, true},
               {"600", 1min, true},    {"1d", 1min, true},  {"5M", 1min, true},  {" 5m", 1min, true}};
  for (const auto& row : cases) {
    SCOPED_TRACE(row.annotation != nullptr ? row.annotation : "absent");
    Cluster cluster;
    cluster.delay = 1min;
    cluster.add_group("g");
    cluster.add_pods(1, "cpu: 1",
                     row.annotation == nullptr ? "{}"
                                               : formatted("metadata: {{annotations: {{{}: '{}'}}}}",
                                                           model::group_annotation::pod_delay, row.annotation));
    EXPECT_THAT(cluster.after(row.delay), IsEmpty());
    EXPECT_EQ(cluster.last.next, cluster.now + 1ms);
    EXPECT_EQ(cluster.last.reports[0].delayed_pods, 1);
    EXPECT_THAT(cluster.after(1ms), ElementsAre("g 0>1"));
    EXPECT_EQ(cluster.last.notices.size(), row.noticed ? 1 : 0);
  }
}

TEST(Growth, PodsGatherForTwoSeconds) {
  Cluster cluster;
  cluster.add_group("g");
  cluster.add_pods(1, "cpu: 4");
  EXPECT_THAT(cluster.after(1s), IsEmpty());
  EXPECT_EQ(cluster.last.next, cluster.now + 1s);
  cluster.add_pods(1, "cpu: 4");
  EXPECT_THAT(cluster.after(1s), ElementsAre("g 0>2"));
}

TEST(Growth, APodThatBuysNothingIsToldWhy) {
  const std::pair<const char*, const char*> cases[] = {
      {"affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}", "required pod affinity"},
      {"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}", "anti-affinity"},
      {"topologySpreadConstraints: [{whenUnsatisfiable: DoNotSchedule}]", "topology spread"},
      {"initContainers: [{ports: [{hostPort: 80}]}]", "a host port"},
      {"volumes: [{persistentVolumeClaim: {claimName: a}}]", "a persistent volume claim"},
      {"resourceClaims: [{name: a}]", "a resource claim"},
      {"nodeSelector: {a: b}", "g lacks the label a=b"},
      {"overhead: {cpu: 4, memory: 17Gi}", "g has too little cpu and memory"}};
  for (const auto& [spec, words] : cases) {
    Cluster cluster;
    cluster.add_group("g");
    cluster.add_pods(1, "cpu: 1", formatted("spec: {{{}}}", spec));
    EXPECT_THAT(cluster.after(2s), IsEmpty()) << spec;
    ASSERT_EQ(cluster.last.notices.size(), 1) << spec;
    EXPECT_THAT(explain::in_words(cluster.last.notices[0]), HasSubstr(words));
  }
}

TEST(Growth, ANodeSmallerThanDeclaredDoesNotDriveTheGroupToItsMaximum) {
  Cluster cluster;
  cluster.add_group("g");
  cluster.add_member("g", "a", "status: {allocatable: {cpu: 3900m}}");
  cluster.add_pods(1, "cpu: 4");
  EXPECT_THAT(cluster.after(2s), IsEmpty());
  EXPECT_EQ(explain::why_no_growth(cluster.last.reports[0])->message,
            "a pod fits spec.node, but the real node a has too little cpu");
}

TEST(Growth, AGroupWhoseNodesDoNotArriveIsBackedOffAndAnotherIsTried) {
  Cluster cluster;
  auto& first = cluster.add_group("first");
  cluster.add_group("second");
  cluster.add_pods(1, "cpu: 4");
  EXPECT_THAT(cluster.after(2s), ElementsAre("first 0>1"));
  first.replicas = 1;
  first.machines["m"] = {.name = "m", .created = cluster.now};
  EXPECT_THAT(cluster.after(15min - 1ms), IsEmpty());
  EXPECT_THAT(cluster.after(1ms), ElementsAre("first 1>0 m", "second 0>1"));
  EXPECT_THAT(explain::why_no_growth(cluster.last.reports[0])->message,
              HasSubstr("machine m brought no node within 15m"));
  first.replicas = 0;
  first.machines.clear();
  EXPECT_THAT(cluster.after(5min - 1ms), ElementsAre("second 0>1"));
  EXPECT_THAT(cluster.after(1ms), ElementsAre("first 0>1"));
}

TEST(Growth, WaitsDoubleUpToALimitAndAreForgotten) {
  const model::NodeGroupSpec spec;
  GroupMemory memory;
  Time now = Cluster().now;
  for (const Duration wait : {5min, 10min, 20min, 30min, 30min}) {
    back_off(memory, spec, {}, now);
    back_off(memory, spec, {}, now + 1min);
    EXPECT_EQ(memory.retry_at - now, wait);
    now = memory.retry_at;
  }
  now = memory.failed_at + 3h;
  back_off(memory, spec, {}, now);
  EXPECT_EQ(memory.retry_at - now, 5min);
}

TEST(Growth, WhatOnePlanBuysIsEnoughForTheNext) {
  int bought = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](unsigned most) { return static_cast<int>(random() % most) + 1; };
    Cluster cluster;
    for (const char* name : {"a", "b", "c"}) {
      auto& group = cluster.add_group(name, formatted("maxSize: {}", up_to(20)));
      group.spec.node.allocatable = {{"cpu", up_to(16) * 1000}, {"memory", up_to(64) * 1000}};
    }
    for (int shape = up_to(6); shape > 0; --shape) {
      const int cpu = up_to(8);
      const std::string requests = formatted("cpu: {}, memory: {}", cpu, up_to(32));
      cluster.add_pods(up_to(8), requests);
    }
    cluster.after(2s);
    for (const GroupAction& action : cluster.last.actions) {
      auto& group = cluster.groups.at(action.group);
      bought += group.replicas = std::get<GrowGroup>(action.step).to;
      EXPECT_LE(group.replicas, group.spec.max_size) << "seed " << seed;
    }
    EXPECT_THAT(cluster.after(1s), IsEmpty()) << "seed " << seed;
  }
  EXPECT_GT(bought, 300);
}

}  // namespace
}  // namespace berth::plan
