// Sizing, burst and the scale-up delay, with Berth's own NodeGroup as the autoscaler.
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

class Placement : public World {
 protected:
  /// A fixed node of 2 CPUs, and burst machines of 2 CPUs.
  void start_with_machines() {
    start();
    add_node("fixed", 2, "labels: {ci: 'yes'}");
    add_node("other", 64, "taints: ['other=yes:NoSchedule']");
    control("/machine-deployments",
            "{name: burst, cpu: '2', memory: 64Gi, labels: {spot: 'yes'}, taints: ['spot=yes:NoSchedule'], bootTime: "
            "500ms}");
    apply(R"({apiVersion: berth.dev/v1alpha1, kind: NodeGroup, metadata: {name: burst}, spec: {
      scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, namespace: default, name: burst},
      maxSize: 5, scaleDown: {emptyFor: 1s},
      node: {labels: {spot: "yes"}, taints: [{key: spot, value: "yes", effect: NoSchedule}], allocatable: {cpu: 2, memory: 64Gi}}}})");
  }

  void add_other_pod(std::string_view name, int cpu) {
    apply(
        formatted("{{apiVersion: v1, kind: Pod, metadata: {{name: {}}}, spec: {{containers: [{{name: c, image: "
                  "localhost/c, resources: {{requests: {{cpu: {}}}}}}}]}}}}",
                  name, cpu));
  }
};

class Overflow : public Placement, public testing::WithParamInterface<std::string_view> {
 protected:
  void apply_bursting_pool(std::string_view delay, std::string_view reserve) {
    apply_pool("linux", formatted(R"({{sizing: {{measured: {{}}}}, reserve: {}, placement: {{
      {}scaleUpDelay: {},
      burst: {{nodeLabelKey: spot, maxRunners: 4, tolerations: [{{key: spot, operator: Exists}}]}}}}}})",
                                  reserve, GetParam(), delay));
  }
};

INSTANTIATE_TEST_SUITE_P(Delay, Overflow, testing::Values("eligibility: {ci: 'yes'}, ", ""),
                         [](const auto& rule) { return rule.param.empty() ? "AnyNode" : "Eligible"; });

TEST_P(Overflow, FixedNodesFillTheDelayPassesAndBurstNodesComeAndGo) {
  start_with_machines();
  // Placeholders time out, and are replaced, twice within the delay.
  apply_bursting_pool("7s", "{spare: 1, shrinkDelay: 1s, maxProbe: 4, pendingTimeout: 3s}");
  EVENTUALLY(offer("linux") == 1 && status("linux", "ceiling") == 6);

  const Time queued = net::now();
  queue_jobs("linux", 8);
  EVENTUALLY(figure("jobs.running") >= 2);
  EVENTUALLY(figure("machines.created") > 0);
  EXPECT_GE(net::now() - queued, 7s);
  EVENTUALLY(figure("jobs.running") == 6 && condition("linux", "Reserved").starts_with("True AtCeiling"));
  for (const model::Pod& runner : decoded("linux", "runner")) EXPECT_NE(runner.node, "other");

  control("/jobs/cancel", "label: linux");
  control("/jobs/finish");
  expect_all_succeed(6);
  EVENTUALLY(list(kube::nodes).size() == 2);
  EVENTUALLY(offer("linux") == 1);
  EXPECT_EQ(figure("machines.deletedInUse"), 0);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 6);
}

TEST_P(Overflow, RoomFreedWithinTheDelayBuysNoNodeAndAnExistingBurstNodeIsUsedAtOnce) {
  start_with_machines();
  apply_bursting_pool("1h", "{spare: 1, maxProbe: 4}");
  queue_jobs("linux", 8, "1500ms");
  EVENTUALLY(condition("linux", "Reserved").starts_with("False ScaleUpDelayed"));
  expect_all_succeed(8);

  queue_jobs("linux", 3);
  EVENTUALLY(figure("jobs.running") == 2 && status("linux", "pending") > 0);
  add_node("bought-by-another", 2, "{labels: {spot: 'yes'}, taints: ['spot=yes:NoSchedule']}");
  EVENTUALLY(figure("jobs.running") == 3);
  EXPECT_EQ(figure("machines.created"), 0);

  patch(kube::runner_pools, "linux", "spec: {reserve: {maxProbe: 0}}");
  control("/jobs/finish");
  EVENTUALLY(list(kube::pods).size() == 1 && decoded("linux", "runner-placeholder").size() == 1 &&
             decoded("linux", "runner-placeholder").at(0).node == "fixed");
}

TEST_F(Placement, SpareSlotsOfTwoPodsMoveBackWithoutADipInTheOffer) {
  start();
  add_node("spot", 8, "labels: {spot: 'yes'}");
  apply_pool("linux",
             "{containerMode: kubernetes, sizing: {measured: {}}, reserve: {spare: 2}, placement: {burst: "
             "{nodeLabelKey: spot, maxRunners: 4}}}");
  EVENTUALLY(offer("linux") == 2);
  add_node("fixed", 4);
  const auto on_fixed = [](const Json& pod) { return at(pod, "spec.nodeName").view() == "fixed"; };
  std::int64_t lowest = 2;
  EVENTUALLY(lowest = std::min(lowest, offer("linux")), std::ranges::all_of(list(kube::pods), on_fixed));
  let_polls_pass("linux", 1);
  EXPECT_EQ(lowest, 2);
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 2);
}

TEST_F(Placement, MeasuredSizingIsLiveAndPlanAgreesWithIt) {
  start();
  add_node("a", 8);
  apply_pool("linux", "{sizing: {measured: {headroom: {cpu: 500m}}}, reserve: {spare: 3}}");
  apply_pool("shared", 2, "sizing: {measured: {}}");
  const auto ceilings_are = [this](int first, int second) {
    return status("linux", "ceiling") == first && status("shared", "ceiling") == second;
  };
  EVENTUALLY(ceilings_are(7, 4) && offer("linux") == 3);
  add_other_pod("web", 2);
  EVENTUALLY(ceilings_are(5, 3));
  add_node("b", 4);
  EVENTUALLY(ceilings_are(8, 5));
  patch(kube::nodes, "b", "spec: {unschedulable: true}");
  EVENTUALLY(ceilings_are(5, 3));
  EXPECT_EQ(condition("linux", "Sized"), "True Measured: room for 5 runners on 1 fixed node, limited by cpu");

  const Json planned = yaml(run({"berth", "plan", "--kubeconfig", file("kubeconfig"), "-o", "json"}).text);
  EXPECT_EQ(at(planned, "pools.0.ceiling").integer(), 5);
  EXPECT_EQ(at(planned, "pools.1.ceiling").integer(), 3);
  const auto rendered = run({"berth", "render", "shared", "--kubeconfig", file("kubeconfig")});
  EXPECT_THAT(rendered.text, HasSubstr("\nmaxRunners: 5\n"));

  remove(kube::pods, "web");
  EVENTUALLY(ceilings_are(7, 4));
  apply_pool(
      "empty",
      "{sizing: {measured: {}}, template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 0}}}]}}}");
  EVENTUALLY(condition("empty", "Ready").starts_with("False NoRequests"));
}

TEST_F(Placement, AutoscaleFollowsTheMetricsApi) {
  start();
  add_node("a", 4, "memory: 64Gi");
  apply_pool("linux", "{autoscale: {floor: 2, interval: 1s}, reserve: {spare: 9}}");
  EVENTUALLY(condition("linux", "Sized").starts_with("False MetricsUnavailable") && offer("linux") == 2);

  // These make the real API server answer on the metrics API's paths.
  for (const auto& [plural, kind, scope] :
       {std::tuple("nodes", "NodeMetrics", "Cluster"), std::tuple("pods", "PodMetrics", "Namespaced")}) {
    apply(formatted(R"({{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
      metadata: {{name: {0}.metrics.k8s.io, annotations: {{api-approved.kubernetes.io: unapproved}}}},
      spec: {{group: metrics.k8s.io, scope: {2}, names: {{plural: {0}, kind: {1}}}, versions: [{{name: v1beta1, served: true,
        storage: true, schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}]}}}})",
                    plural, kind, scope));
  }
  const auto report_use = [this](std::string_view memory) {
    return try_apply(yaml(formatted("{{apiVersion: metrics.k8s.io/v1beta1, kind: NodeMetrics, metadata: {{name: a}}, "
                                    "usage: {{memory: {}}}}}",
                                    memory)))
               .exit_code == 0;
  };
  EVENTUALLY(report_use("8388608Ki"));
  EVENTUALLY(offer("linux") == 4);
  ASSERT_TRUE(report_use("60Gi"));
  EVENTUALLY(offer("linux") == 2 && condition("linux", "Sized").contains("node a has less than 15% of its memory"));
}

}  // namespace
}  // namespace berth::e2e
