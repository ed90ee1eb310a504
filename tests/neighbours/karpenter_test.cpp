#include "bench/support/karpenter.hpp"

#include <algorithm>

#include "tests/neighbours/beside.hpp"

namespace berth::neighbours {
namespace {

/// Karpenter looks every 10 s, and checks a decision for 15 s.
constexpr Duration own_pace = 30s;
constexpr Duration poll = 50s;

class BesideKarpenter : public Beside {
 public:
  void SetUp() override {
    start({"KARPENTER", "KARPENTER_CRDS"});
    if (box) karpenter.emplace(&*box, 2s);
  }

  void add_node_pool(std::string_view name, std::string_view spec = "{}") {
    karpenter->apply_node_pool(name, yaml(spec));
  }
  Words bought() { return nodes("karpenter.sh/nodepool"); }
  bool has_none_of(const Words& old) {
    return std::ranges::none_of(bought(), [&](const std::string& name) { return std::ranges::contains(old, name); });
  }

  /// A job in each container mode, and one whose template tolerates everything. Gives their number.
  int start_jobs(Duration length) {
    for (const char* mode : {"none", "dind", "kubernetes", "kubernetes-novolume"}) {
      add_pool(mode, formatted("{{containerMode: {}, minRunners: 1}}", mode));
      box->queue_jobs(mode, 2, length, JsonObject{{"container", std::string_view(mode).starts_with("kubernetes")}});
    }
    add_pool("tolerant", R"({containerMode: kubernetes-novolume, template: {spec: {tolerations: [{operator: Exists}]}},
      workflowTemplate: {spec: {tolerations: [{operator: Exists}]}}})");
    box->queue_jobs("tolerant", 2, length, JsonObject{{"container", true}});
    await("the jobs to run", [&] { return box->jobs("running") == 10; });
    return 10;
  }

  std::optional<Karpenter> karpenter;
};

TEST_F(BesideKarpenter, NoJobDiesByConsolidation) {
  add_node_pool("default");
  const int jobs = start_jobs(90s);
  add_node("cheaper", 64);
  expect_all_succeed(jobs);
  await("its nodes to go", [&] { return bought().empty(); });
}

TEST_F(BesideKarpenter, NoJobDiesByDriftAndIdleRunnersDoNotBlockIt) {
  add_node_pool("default", "disruption: {consolidateAfter: Never, budgets: [{nodes: 100%}]}");
  const int jobs = start_jobs(60s);
  const Words old = bought();
  add_node_pool("default",
                "{template: {metadata: {labels: {image: newer}}}, disruption: {consolidateAfter: Never, budgets: "
                "[{nodes: 100%}]}}");
  expect_all_succeed(jobs);
  await("the old nodes to go", [&] { return has_none_of(old); });
  await("one idle runner for each pool",
        [&] { return figure("/scaleSets/none/idleRunners") == 1 && figure("/scaleSets/none/registeredRunners") == 1; });
}

TEST_F(BesideKarpenter, NoJobDiesByExpiry) {
  add_node_pool("default", "template: {spec: {expireAfter: 70s}}");
  const int jobs = start_jobs(100s);
  const Words old = bought();
  expect_all_succeed(jobs);
  await("the old nodes to go", [&] { return has_none_of(old); });
}

TEST_F(BesideKarpenter, ANodeWithOnlyIdleRoomGoesWithinItsDelayAndTwoPolls) {
  add_node_pool("default",
                "disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 30s, budgets: [{nodes: 100%}]}");
  add_pool("linux", "{minRunners: 1, reserve: {spare: 2}}");
  await("an offer", [&] { return offer("linux") == 3; });
  add_node("fixed", 16);
  apply(
      "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeName: fixed, containers: [{name: a, image: "
      "idle}]}}");
  const double began = seconds();
  await("its nodes to go", [&] { return bought().empty(); }, 30s + own_pace + 2 * poll);
  say(formatted("gone after {:.0f} s", seconds() - began));
  await("the same offer", [&] { return offer("linux") == 3 && figure("/scaleSets/linux/registeredRunners") == 1; });
}

TEST_F(BesideKarpenter, RenewalDoesNotKeepALargeNodeFromBeingReplaced) {
  // The spare would be renewed every 12 s.
  add_node_pool("default", "disruption: {consolidateAfter: 30s}");
  add_pool("linux", "{reserve: {spare: 12, pendingTimeout: 10s, shrinkDelay: 1s}}");
  await("an offer", [&] { return offer("linux") == 12; });
  const Words large = bought();
  add_pool("linux", "{reserve: {spare: 1, pendingTimeout: 10s, shrinkDelay: 1s}}");
  await("a smaller node in their place", [&] { return has_none_of(large) && offer("linux") == 1; }, 7min);
}

TEST_F(BesideKarpenter, TheDelayHoldsAndItsOwnLabelCanMarkBurstNodes) {
  add_node_pool("default");
  add_node("fixed", 1);
  add_pool("linux", R"({sizing: {measured: {}}, placement: {scaleUpDelay: 40s,
    burst: {nodeLabelKey: karpenter.sh/nodepool, maxRunners: 2}}})");
  await("an offer", [&] { return offer("linux") == 1; });
  const double began = seconds();
  box->queue_jobs("linux", 3, 1h);
  await("a node claim", [&] { return !karpenter->node_claims().empty(); });
  EXPECT_THAT(seconds() - began, testing::AllOf(testing::Ge(40), testing::Le(60)));
  await("all jobs to run", [&] { return box->jobs("running") == 3; });
}

TEST_F(BesideKarpenter, OnlyBurstNodesAreBought) {
  add_node_pool("usual", "weight: 100");
  add_node_pool("burst", "template: {metadata: {labels: {example.com/burst: 'yes'}}}");
  add_node("fixed", 2, "labels: {example.com/ci: 'yes'}");
  add_pool("eligible",
           R"({sizing: {measured: {}}, reserve: {spare: 3}, placement: {eligibility: {example.com/ci: 'yes'},
    burst: {nodeLabelKey: example.com/burst, maxRunners: 6}}})");
  await("an offer", [&] { return offer("eligible") == 3; });
  add_pool("linux", "{sizing: {measured: {}}, placement: {burst: {nodeLabelKey: example.com/burst, maxRunners: 6}}}");
  box->queue_jobs("linux", 30, 1h);
  await("the ceiling to be reached", [&] { return box->jobs("running") == 8; });
  EXPECT_THAT(nodes("karpenter.sh/nodepool=usual"), testing::IsEmpty());
  EXPECT_THAT(output_of({"berth", "doctor", "--checks=autoscalers", "--kubeconfig", box->file("kubeconfig")}),
              testing::AllOf(HasSubstr("NodePool burst"), HasSubstr("0 warnings")));
}

}  // namespace
}  // namespace berth::neighbours
