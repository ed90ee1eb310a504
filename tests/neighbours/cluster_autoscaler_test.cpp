#include "tests/neighbours/beside.hpp"

namespace berth::neighbours {
namespace {

class BesideClusterAutoscaler : public Beside {
 public:
  void SetUp() override {
    start({"CLUSTER_AUTOSCALER"});
    if (!box) return;
    for (const std::string name : {"another", "burst"}) {
      box->control("/machine-deployments", {{"name", name},
                                            {"cpu", 4},
                                            {"memory", "16Gi"},
                                            {"bootTime", "2s"},
                                            {"labels", JsonObject{{"group", name}}}});
      const std::string_view size = "cluster.x-k8s.io/cluster-api-autoscaler-node-group";
      box->kubectl(
          {"annotate", "machinedeployment", name, formatted("{}-min-size=0", size), formatted("{}-max-size=10", size)});
    }
    Words words{variable("CLUSTER_AUTOSCALER"),
                "--cloud-provider=clusterapi",
                "--leader-elect=false",
                "--address=127.0.0.1:0",
                "--kubeconfig=" + box->file("kubeconfig"),
                formatted("--scale-down-unneeded-time={}", format_duration(delay)),
                formatted("--scale-down-delay-after-add={}", format_duration(delay)),
                formatted("--unremovable-node-recheck-timeout={}", format_duration(delay))};
    program.emplace(words, box->file("autoscaler.log"));
  }

  /// In place of its ten minutes.
  static constexpr Duration delay = 20s;
  std::optional<Process> program;
};

TEST_F(BesideClusterAutoscaler, NoJobDiesByScaleDownAndThenIdleRoomHoldsNoNode) {
  for (const char* mode : {"none", "dind", "kubernetes", "kubernetes-novolume"}) {
    add_pool(mode, formatted("{{containerMode: {}, minRunners: 1}}", mode));
    box->queue_jobs(mode, 2, 100s, JsonObject{{"container", std::string_view(mode).starts_with("kubernetes")}});
  }
  await("the jobs to run", [&] { return box->jobs("running") == 8; });
  add_node("fixed", 64);
  apply(
      "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeName: fixed, containers: [{name: a, image: "
      "idle}]}}");
  expect_all_succeed(8);
  const double began = seconds();
  // It looks every 10 s, and waits 5 s after its taint.
  await("its nodes to go", [&] { return nodes("group").empty(); }, delay + 25s + 2 * 50s);
  say(formatted("gone after {:.0f} s", seconds() - began));
  await("one idle runner", [&] { return figure("/scaleSets/none/registeredRunners") == 1 && offer("none") == 2; });
}

TEST_F(BesideClusterAutoscaler, TheDelayHoldsAndOnlyBurstNodesAreBought) {
  add_node("fixed", 1);
  add_pool("linux", R"({sizing: {measured: {}}, placement: {scaleUpDelay: 40s,
    burst: {nodeLabelKey: group, nodeLabelValues: [burst], maxRunners: 10}}})");
  await("an offer", [&] { return offer("linux") == 1; });
  const double began = seconds();
  box->queue_jobs("linux", 30, 1h);
  await("a machine", [&] { return figure("/machines/created") > 0; });
  EXPECT_THAT(seconds() - began, testing::AllOf(testing::Ge(40), testing::Le(65)));
  await("the ceiling to be reached", [&] { return box->jobs("running") == 11; });
  EXPECT_THAT(nodes("group=another"), testing::IsEmpty());
}

}  // namespace
}  // namespace berth::neighbours
