// Pools on nodes of both architectures, with their images in a real registry.
#include "tests/e2e/arch_world.hpp"

namespace berth::e2e {
namespace {

class ArchPools : public Arch {
 protected:
  void start_pools(const std::string& schedulable = "") {
    start_berth({"--webhook-addr=0", "--containerd-config", file("credentials"),
                 "--cluster-schedulable-archs=" + schedulable,
                 formatted("--insecure-registries={},{}", image("").substr(0, image("").find('/')), front())});
  }

  void apply_pool_of(std::string_view name, std::string_view runner_image, std::string_view spec = "{}") {
    const Json pod = yaml(formatted(
        "template: {{spec: {{containers: [{{name: runner, image: '{}', resources: {{requests: {{cpu: 1}}}}}}]}}}}",
        runner_image));
    apply_pool(name, to_text(merged(pod, yaml(spec))));
  }

  std::set<std::string> nodes_with(std::string_view pool) {
    std::set<std::string> nodes;
    for (const Json& it : list(kube::pods, formatted("berth.dev/pool={}", pool)))
      nodes.insert(at(it, "spec.nodeName").string("-"));
    return nodes;
  }
};

using testing::ElementsAre;

TEST_F(ArchPools, BurstAUsersAffinityAndAnArmOnlyImageAllHold) {
  start_pools();
  add_node("fixed-arm", 1, "labels: {ci: 'yes', zone: b, kubernetes.io/arch: arm64}");
  add_node("fixed-amd", 64, "labels: {ci: 'yes', zone: b}");
  add_node("fixed-arm-elsewhere", 64, "labels: {ci: 'yes', zone: a, kubernetes.io/arch: arm64}");
  // The amd64 group would waste less.
  for (const auto& [arch, cpu] : {std::pair("amd64", 2), std::pair("arm64", 8)}) {
    const std::string labels = formatted("{{spot: 'yes', zone: b, kubernetes.io/arch: {}}}", arch);
    control("/machine-deployments",
            formatted("{{name: {}, cpu: '{}', memory: 64Gi, labels: {}, bootTime: 200ms}}", arch, cpu, labels));
    apply(formatted(R"({{apiVersion: berth.dev/v1alpha1, kind: NodeGroup, metadata: {{name: {0}}}, spec: {{maxSize: 3,
      scaleTargetRef: {{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, namespace: default, name: {0}}},
      node: {{labels: {2}, allocatable: {{cpu: {1}, memory: 64Gi}}}}}}}})",
                    arch, cpu, labels));
  }
  apply_pool_of("linux", image("arm"), R"({sizing: {measured: {}}, reserve: {spare: 3},
    placement: {eligibility: {ci: "yes"}, burst: {nodeLabelKey: spot, maxRunners: 2}},
    template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}}}}})");
  queue_jobs("linux", 3);
  EVENTUALLY(figure("jobs.running") == 3);
  EXPECT_THAT(nodes_with("linux"), ElementsAre("arm64-1", "fixed-arm"));
  EVENTUALLY(status("linux", "ceiling") == 3);
  EXPECT_EQ(figure("machines.created"), 1);
  EVENTUALLY(condition("linux", "ArchitectureKnown") == "True LookedUp: pods may run on arm64");
}

TEST_F(ArchPools, APreferenceIsPinnedOnlyWhereItCanBeAndAFailedLookUpIsACondition) {
  start_pools("amd64,arm64");
  apply_pool_of("prefers", image("both"), "{reserve: {spare: 4}, placement: {preferredArch: arm64}}");
  apply_pool_of("any", image("both"), "reserve: {spare: 4}");
  apply_pool_of("cannot", image("amd"), "{reserve: {spare: 4}, placement: {preferredArch: arm64}}");
  apply_pool_of("absent", image("both"), "placement: {preferredArch: riscv64}");
  apply_pool_of("unknown", image("missing"), "placement: {preferredArch: arm64}");
  apply_pool_of("torn", image("amd"), formatted("reserve: {{prepull: ['{}']}}", image("arm")));
  EVENTUALLY(offer("prefers") == 4 && offer("any") == 4 && offer("cannot") == 4 && offer("absent") == 1);
  EXPECT_THAT(nodes_with("prefers"), ElementsAre("arm"));
  EXPECT_THAT(nodes_with("cannot"), ElementsAre("amd"));
  const Json unrestricted = pods("any", "runner-placeholder").at(0);
  EXPECT_EQ(at(unrestricted, "spec.nodeSelector").json(), yaml("{kubernetes.io/os: linux}"));
  EXPECT_FALSE(at(unrestricted, "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution"));
  EXPECT_THAT(berth_log(), HasSubstr("preferredArch riscv64 is not schedulable"));
  EVENTUALLY(condition("torn", "Ready").starts_with("False NoCommonArchitecture"));

  queue_jobs("unknown", 1, "100ms");
  expect_all_succeed(1);
  EVENTUALLY(!condition("unknown", "ArchitectureKnown").empty());
  EXPECT_THAT(condition("unknown", "ArchitectureKnown"),
              testing::StartsWith("False LookUpFailed: pods are pinned to arm64"));

  // A new process that cannot reach the registry goes by the status.
  const Words before = names(pods("prefers", "runner-placeholder"));
  stop_berth(SIGTERM);
  start_berth({"--webhook-addr=0", "--containerd-config", file("credentials"),
               "--cluster-schedulable-archs=amd64,arm64", "--insecure-registries=127.0.0.1:1"});
  EVENTUALLY(condition("prefers", "ArchitectureKnown").starts_with("False LookUpFailed: pods are pinned to arm64") &&
             offer("prefers") == 4);
  EXPECT_EQ(names(pods("prefers", "runner-placeholder")), before);
}

}  // namespace
}  // namespace berth::e2e
