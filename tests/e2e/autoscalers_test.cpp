// The signals of Karpenter and Cluster Autoscaler, given by hand. tests/neighbours has the real programs.
#include "net/files.hpp"
#include "tests/e2e/shared_world.hpp"

namespace berth::e2e {
namespace {

using testing::AllOf;

class Autoscalers : public SharedWorld {
 public:
  std::string evict(const std::string& pod) {
    const Json eviction{{"apiVersion", "policy/v1"}, {"kind", "Eviction"}, {"metadata", JsonObject{{"name", pod}}}};
    EXPECT_TRUE(net::write_file(file("eviction.json"), to_text(eviction)));
    const std::string path = formatted("/api/v1/namespaces/default/pods/{}/eviction?dryRun=All", pod);
    return kubectl({"create", "--raw", path, "-f", file("eviction.json")}).text;
  }

  std::string findings() {
    return run({"berth", "doctor", "--kubeconfig", file("kubeconfig"), "--checks=autoscalers"}).text;
  }
};

TEST_F(Autoscalers, AnIdleRunnerOnKarpentersNodeIsInNoBudgetAndIsDeregisteredBeforeItGoes) {
  add_node("bought", 4, "labels: {karpenter.sh/nodepool: default}");
  apply_pool("linux", 1, "{minRunners: 1}");
  EVENTUALLY(figure("scaleSets.linux.idleRunners") == 1);
  EXPECT_THAT(list(kube::pods, "berth.dev/protected=true"), testing::IsEmpty());
  const std::string runner = names(pods("linux", "runner")).at(0);
  EVENTUALLY(evict(runner).contains("the runner may have just taken a job"));

  kubectl({"taint", "node", "bought", "karpenter.sh/disrupted:NoSchedule"});
  EVENTUALLY(nodes_of("linux", "runner").empty() && offer("linux") == 0);
  EXPECT_EQ(figure("scaleSets.linux.registeredRunners"), 0);
}

TEST_F(Autoscalers, ASpotNoticeByTaintAloneLeavesTheJobAndEndsTheRestOfTheOffer) {
  add_node("spot", 4);
  apply_pool("linux", 1, "{minRunners: 1, template: {spec: {tolerations: [{operator: Exists}]}}}");
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1 && figure("scaleSets.linux.idleRunners") == 1 && offer("linux") == 3);
  kubectl({"taint", "node", "spot", "aws-node-termination-handler/spot-itn=soon:NoSchedule"});
  EVENTUALLY(offer("linux") == 1 && figure("scaleSets.linux.registeredRunners") == 1);
  control("/jobs/finish");
  expect_all_succeed(1);
}

TEST_F(Autoscalers, SparesAndIdleRunnersLeaveANodeThatHoldsNothingElse) {
  add_node("bought", 5);
  apply_pool("linux", 1, "{minRunners: 1, reserve: {spare: 2}}");
  apply_pool("hooks", "{containerMode: kubernetes-novolume}");
  EVENTUALLY(offer("linux") == 3 && offer("hooks") == 1);
  add_node("fixed", 16);
  apply(
      R"({apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeName: fixed, containers: [{name: a, image: idle}]}})");
  const auto is_on_bought = [](const Json& pod) { return at(pod, "spec.nodeName").view() == "bought"; };
  EVENTUALLY(std::ranges::none_of(list(kube::pods), is_on_bought));
  EVENTUALLY(offer("linux") == 3 && offer("hooks") == 1 && figure("scaleSets.linux.idleRunners") == 1);
  EXPECT_EQ(figure("scaleSets.linux.registeredRunners"), 1);
}

TEST_F(Autoscalers, ANodeThatAProviderMakesGetsAKubelet) {
  apply(R"({apiVersion: v1, kind: Node, status: {allocatable: {cpu: 2, memory: 8Gi, pods: 10}},
    metadata: {name: made, labels: {kubernetes.io/os: linux, kubernetes.io/hostname: other}, annotations: {kwok.x-k8s.io/node: fake}}})");
  apply_pool("linux", 1, "{containerMode: kubernetes}");
  expect_room_for("linux", 1, "container: true");
}

TEST_F(Autoscalers, DoctorNamesTheSettingsThatWorkAgainstThePools) {
  EXPECT_THAT(findings(), HasSubstr("neither Karpenter nor Cluster Autoscaler was found"));
  apply(
      R"({apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: nodepools.karpenter.sh},
    spec: {group: karpenter.sh, scope: Cluster, names: {kind: NodePool, plural: nodepools}, versions: [{name: v1, served: true,
      storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}})");
  EVENTUALLY(try_apply(yaml(R"({apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: slow},
    spec: {disruption: {consolidateAfter: 2h}, template: {spec: {terminationGracePeriod: 10m}}}})"))
                 .exit_code == 0);
  apply_pool("linux", "{sizing: {measured: {}}, placement: {burst: {nodeLabelKey: example.com/burst, maxRunners: 1}}}");
  EXPECT_THAT(findings(),
              AllOf(HasSubstr("kills a job that still runs 10m after"), HasSubstr("renews its placeholders every 1h"),
                    HasSubstr("no NodePool makes a node with its burst label, example.com/burst")));

  apply(R"({apiVersion: apps/v1, kind: Deployment, metadata: {name: scaler}, spec: {replicas: 0,
    selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a,
      image: localhost/cluster-autoscaler, command: [./cluster-autoscaler, --cloud-provider=aws],
      args: [--expendable-pods-priority-cutoff, '0', --new-pod-scale-up-delay=10m]}]}}}})");
  EXPECT_THAT(findings(), AllOf(HasSubstr("adds no node for a pod below priority 0"),
                                HasSubstr("ignores pods younger than 10m"), HasSubstr("2 failures")));
}

}  // namespace
}  // namespace berth::e2e
