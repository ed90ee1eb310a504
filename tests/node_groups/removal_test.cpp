#include "base/text.hpp"
#include "tests/node_groups/cluster.hpp"

namespace berth::plan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Named = model::Machine::Named;

constexpr std::string_view marked = "{metadata: {annotations: {berth.dev/removing: g}}, spec: {unschedulable: true}}";
constexpr std::string_view without_machines =
    "{scaleTargetRef: {apiVersion: a.example/v1, kind: Pool}, node: {labels: {pool: g}}}";
constexpr std::string_view labelled = "metadata: {labels: {pool: g}}";

TEST(Removal, AnEmptyNodeIsCordonedThenNamedAndStaysClosedUntilItIsGone) {
  Cluster cluster;
  auto& group = cluster.add_group("g");
  cluster.add_member("g", "a");
  cluster.put_pod("job", "cpu: 1", "spec: {nodeName: a}");
  EXPECT_THAT(cluster.after(1h), IsEmpty());
  EXPECT_EQ(cluster.last.next, std::nullopt);
  cluster.census.forget_pod({"ci", "job"}, cluster.now);
  EXPECT_THAT(cluster.after(10min - 1ms), IsEmpty());
  EXPECT_THAT(cluster.after(1ms), ElementsAre("cordon a"));
  cluster.put_node("a", marked);
  EXPECT_THAT(cluster.decide(), IsEmpty());
  EXPECT_THAT(cluster.after(cordon_settle_time), ElementsAre("g 1>0 a"));

  group.replicas = 0;
  cluster.add_pods(1, "cpu: 1");
  EXPECT_THAT(cluster.after(2s), IsEmpty()) << "before the watch shows the annotation";
  group.machines["a"].named = Named::by_berth;
  EXPECT_THAT(cluster.after(1h), IsEmpty());
  EXPECT_EQ(explain::why_no_growth(cluster.last.reports[0])->reason, "Shrinking");
  group.machines["a"].deleting = true;
  EXPECT_THAT(cluster.decide(), ElementsAre("g 0>1"));
}

TEST(Removal, AnEmptyNodeStaysWhileAPoolHoldsRoomOnIt) {
  Cluster cluster;
  cluster.add_group("g", "scaleDown: {emptyFor: 10s}");
  cluster.add_member("g", "a");
  cluster.promised.insert("a");
  EXPECT_THAT(cluster.after(1min), IsEmpty());
  cluster.promised.clear();
  ASSERT_EQ(cluster.last.next, cluster.now + 1s);
  EXPECT_THAT(cluster.after(1s), ElementsAre("cordon a"));
}

TEST(Removal, WhatHoldsANode) {
  const struct {
    const char* name;
    const char* pod;
    bool holds;
  } cases[] = {
      {"any pod", "spec: {nodeName: a}", true},
      {"a terminating pod", "{spec: {nodeName: a}, metadata: {deletionTimestamp: x}}", true},
      {"a nominated pod", "status: {nominatedNodeName: a}", true},
      {"a pinned pod", R"(spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
        {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}}}})",
       true},
      {"an unclaimed placeholder", R"({spec: {nodeName: a, priority: -10}, metadata: {
        labels: {berth.dev/pool: p, berth.dev/role: runner-placeholder},
        annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'}}})",
       true},
      {"a runner of any priority", "{spec: {nodeName: a, priority: -99}, metadata: {labels: {berth.dev/pool: p}}}",
       true},
      {"an expendable pod", "spec: {nodeName: a, priority: -11}", false},
      {"one that asks to stay", R"({spec: {nodeName: a, priority: -11},
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}}})",
       true},
      {"a finished pod", "{spec: {nodeName: a}, status: {phase: Failed}}", false},
      {"a DaemonSet's", "{spec: {nodeName: a}, metadata: {ownerReferences: [{kind: DaemonSet}]}}", false},
      {"a static pod", "{spec: {nodeName: a}, metadata: {annotations: {kubernetes.io/config.mirror: x}}}", false}};
  for (const auto& row : cases) {
    Cluster cluster;
    cluster.add_group("g");
    cluster.add_member("g", "a");
    cluster.put_pod("pod", "cpu: 1", row.pod);
    EXPECT_EQ(cluster.after(10min), row.holds ? Lines() : Lines{"cordon a"}) << row.name;
  }
}

TEST(Removal, WhatKeepsEmptyNodes) {
  const struct {
    const char* name;
    const char* group;
    const char* node;
    model::Machine machine;
    Lines actions;
  } cases[] = {{"nothing", "{}", "{}", {}, {"cordon a", "cordon b"}},
               {"minSize", "minSize: 1", "{}", {}, {"cordon a"}},
               {"disabled", "scaleDown: {enabled: false}", "{}", {}, {}},
               {"somebody's cordon", "{}", "spec: {unschedulable: true}", {}, {"cordon b"}},
               {"the annotation",
                "{}",
                "metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: 'true'}}",
                {},
                {"cordon b"}},
               {"a rollout", "{}", "{}", {.set = "newer"}, {}},
               {"another's victim", "{}", "{}", {.named = Named::by_other}, {}}};
  for (const auto& row : cases) {
    Cluster cluster;
    auto& group = cluster.add_group("g", row.group);
    cluster.add_member("g", "a", row.node);
    cluster.add_member("g", "b");
    group.machines["a"].set = row.machine.set;
    group.machines["a"].named = row.machine.named;
    EXPECT_EQ(cluster.after(10min), row.actions) << row.name;
  }
}

TEST(Removal, WhatACrashLeavesIsFinishedOrUndone) {
  const struct {
    const char* name;
    std::string_view node;
    Named named;
    const char* pod;
    Lines actions;
  } cases[] = {{"cordoned", marked, Named::no, nullptr, {"g 1>0 a"}},
               {"named", marked, Named::by_berth, nullptr, {"g 1>0 a"}},
               {"a pod came", marked, Named::no, "spec: {nodeName: a}", {"release a"}},
               {"a pod came after the naming", marked, Named::by_berth, "spec: {nodeName: a}", {"spare a"}},
               {"a pod waits", marked, Named::no, "{}", {"release a"}},
               {"a pod waits after the naming", marked, Named::by_berth, "{}", {"spare a"}},
               {"a pod waits for another node", marked, Named::no, "spec: {nodeSelector: {a: b}}", {"g 1>0 a"}},
               {"uncordoned", "metadata: {annotations: {berth.dev/removing: g}}", Named::no, nullptr, {"release a"}},
               {"only named", "{}", Named::by_berth, nullptr, {"spare a"}}};
  for (const auto& row : cases) {
    Cluster cluster;
    auto& group = cluster.add_group("g");
    cluster.add_member("g", "a", row.node);
    group.machines["a"].named = row.named;
    if (row.pod != nullptr) cluster.put_pod("pod", "cpu: 1", row.pod);
    EXPECT_EQ(cluster.after(cordon_settle_time), row.actions) << row.name;
  }
}

TEST(Removal, ANodeIsKeptForAPodThatTheSchedulerHasYetToTryAgain) {
  Cluster cluster;
  cluster.add_group("g");
  cluster.add_member("g", "a");
  cluster.add_member("g", "b");
  cluster.add_pods(1, "cpu: 4");
  EXPECT_THAT(cluster.after(10min), ElementsAre("cordon b"));
}

TEST(Removal, OnlyAsManyCordonsAreLiftedAsPodsNeed) {
  Cluster cluster;
  cluster.add_group("g");
  for (const char* name : {"a", "b", "c"}) cluster.add_member("g", name, marked);
  cluster.add_pods(5, "cpu: 1");
  EXPECT_THAT(cluster.after(2s), ElementsAre("release a", "release b", "g 3>2 c"));
}

TEST(Removal, ReplicasStayWhileABusyMachineIsStillNamed) {
  Cluster cluster;
  auto& group = cluster.add_group("g");
  cluster.add_member("g", "busy", marked);
  cluster.add_member("g", "idle", marked);
  cluster.put_pod("job", "cpu: 1", "spec: {nodeName: busy}");
  group.machines["busy"].named = Named::by_berth;
  EXPECT_THAT(cluster.after(2s), ElementsAre("spare busy"));
  group.machines["busy"].named = Named::no;
  EXPECT_THAT(cluster.decide(), ElementsAre("release busy", "g 2>1 idle"));
}

TEST(Removal, TheLastLookFindsWhatTheWatchHadNotShown) {
  const ShrinkGroup step{.from = 3, .to = 1, .nodes = {{"idle"}}, .machines = {{"idle"}, {"late"}}};
  const std::pair<model::Machine, const char*> cases[] = {
      {{.name = "busy", .node = "busy"}, ""},
      {{.name = "old", .set = "older", .deleting = true, .named = Named::by_other}, ""},
      {{.name = "busy", .named = Named::by_berth}, "machine busy is also named for removal"},
      {{.name = "idle"}, "machine idle is not named for removal"},
      {{.name = "late", .node = "late", .named = Named::by_berth}, "machine late has brought its node after all"},
      {{.name = "busy", .set = "newer"}, "a rollout has begun"},
      {{.name = "extra"}, "2 machines would have to stay"}};
  for (const auto& [news, hazard] : cases) {
    model::Machines machines{
        {"busy", {}}, {"idle", {.node = "idle", .named = Named::by_berth}}, {"late", {.named = Named::by_berth}}};
    machines[news.name] = news;
    EXPECT_EQ(explain::in_words(hazard_of(step, machines).value_or(GroupReason())).message, hazard);
  }
}

TEST(Removal, NoCordonStaysForEver) {
  Cluster cluster;
  auto& group = cluster.add_group("g");
  cluster.add_member("g", "a", marked);
  ++group.replicas;
  EXPECT_THAT(cluster.after(1min - 1ms), IsEmpty()) << "lower replicas would only cancel the missing machine";
  EXPECT_THAT(cluster.after(1ms), ElementsAre("release a"));
  cluster.groups.clear();
  EXPECT_THAT(cluster.decide(), IsEmpty());
  EXPECT_THAT(cluster.after(9min), ElementsAre("release a"));
}

TEST(Removal, WhatNeverCameIsGivenUp) {
  const struct {
    const char* name;
    std::optional<model::Machine> machine;
    const char* node;
    Duration wait;
    Lines actions;
    int failures;
  } cases[] = {{"no machine", std::nullopt, nullptr, 15min, {"g 1>0"}, 1},
               {"no node", model::Machine{}, nullptr, 15min, {"g 1>0 a"}, 1},
               {"failed", model::Machine{.failed = true}, nullptr, 0s, {"g 1>0 a"}, 1},
               {"never Ready", model::Machine{.node = "a"}, "status: {conditions: []}", 15min, {"cordon a"}, 1},
               {"a node of another cluster", model::Machine{.node = "a"}, nullptr, 15min, {}, 0}};
  for (const auto& row : cases) {
    Cluster cluster;
    auto& group = cluster.add_group("g");
    group.replicas = 1;
    if (row.machine) {
      auto& machine = group.machines["a"] = *row.machine;
      machine.name = "a";
      machine.created = cluster.now;
    }
    if (row.node != nullptr) cluster.put_node("a", row.node);
    cluster.decide();
    EXPECT_EQ(cluster.after(row.wait), row.actions) << row.name;
    cluster.after(6min);
    EXPECT_EQ(group.memory.failures, row.failures) << row.name;
  }
}

TEST(Removal, WithoutMachinesAGroupShrinksOnlyWhenAllItsNodesAreEmpty) {
  Cluster cluster;
  auto& group = cluster.add_group("g", without_machines);
  group.spec.min_size = 1;
  group.replicas = 3;
  cluster.put_node("fixed");
  cluster.put_node("a", labelled);
  cluster.put_node("b", labelled);
  cluster.put_pod("job", "cpu: 1", "spec: {nodeName: b}");
  cluster.decide();
  EXPECT_THAT(cluster.after(1h), IsEmpty());
  cluster.census.forget_pod({"ci", "job"}, cluster.now);
  EXPECT_THAT(cluster.after(10min), IsEmpty()) << "the third replica may be a busy node that lacks a label";
  group.replicas = 2;
  EXPECT_THAT(cluster.decide(), ElementsAre("cordon a", "cordon b"));
  for (const char* name : {"a", "b"}) cluster.put_node(name, berth::to_text(merged(labelled, marked)));
  cluster.put_pod("late", "cpu: 1", "spec: {nodeName: b}");
  EXPECT_THAT(cluster.after(2s), ElementsAre("release a", "release b"));
  cluster.census.forget_pod({"ci", "late"}, cluster.now);
  EXPECT_THAT(cluster.decide(), ElementsAre("g 2>1"));
  group.replicas = 1;
  EXPECT_THAT(cluster.after(5min), IsEmpty()) << "either may be the one that goes";
  cluster.census.forget_node("a");
  EXPECT_THAT(cluster.decide(), ElementsAre("release b"));
}

TEST(Census, OnlyEventsThatCanAlterAPlanAskForOne) {
  Cluster cluster;
  cluster.put_node("a");
  cluster.put_pod("first", "cpu: 1", "spec: {nodeName: a}");
  EXPECT_TRUE(cluster.census.take_changed());
  cluster.put_node("a");
  cluster.put_pod("second", "cpu: 1", "spec: {nodeName: a}");
  cluster.census.forget_pod({"ci", "first"}, cluster.now);
  EXPECT_FALSE(cluster.census.take_changed());
  cluster.put_pod("third", "cpu: 4");
  EXPECT_TRUE(cluster.census.take_changed());

  cluster.census.forget_node("a");
  for (const char* name : {"second", "third"}) cluster.census.forget_pod({"ci", name}, cluster.now);
  EXPECT_TRUE(cluster.census.sites().empty());
  EXPECT_TRUE(cluster.census.queues().empty());
}

}  // namespace
}  // namespace berth::plan
