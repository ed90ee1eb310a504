// Cluster API's core controllers, for a cluster that manages itself. The test plays the infrastructure provider, since
// the in-memory one keeps its nodes in an API server of its own, where no scheduler or Berth sees them.
#include <filesystem>
#include <set>

#include "base/encoding.hpp"
#include "net/crypto.hpp"
#include "net/files.hpp"
#include "tests/neighbours/beside.hpp"

namespace berth::neighbours {
namespace {

constexpr kube::Resource own_machines{"/apis/infrastructure.cluster.x-k8s.io/v1", "sandboxmachines"};
constexpr kube::Resource machine_deployments{"/apis/cluster.x-k8s.io/v1beta2", "machinedeployments"};
constexpr kube::Resource node_groups{"/apis/berth.dev/v1alpha1", "nodegroups"};

constexpr std::string_view definition = R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {1}s.infrastructure.cluster.x-k8s.io, labels: {{cluster.x-k8s.io/v1beta2: v1}}}}
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names: {{kind: {0}, plural: {1}s}}
  versions: [{{name: v1, served: true, storage: true,
    schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}])";

// With what Cluster API's webhooks would fill in.
constexpr std::string_view cluster = R"(
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: SandboxCluster
metadata: {name: own}
spec: {controlPlaneEndpoint: {host: 127.0.0.1, port: 443}}
status: {initialization: {provisioned: true}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: own}
spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxCluster, name: own}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: SandboxMachineTemplate
metadata: {name: burst}
spec: {template: {spec: {size: small}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: burst, labels: {cluster.x-k8s.io/cluster-name: own}}
spec:
  clusterName: own
  replicas: 0
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}
  selector: {matchLabels: {cluster.x-k8s.io/cluster-name: own, cluster.x-k8s.io/deployment-name: burst}}
  template:
    metadata: {labels: {cluster.x-k8s.io/cluster-name: own, cluster.x-k8s.io/deployment-name: burst}}
    spec:
      clusterName: own
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: burst}
---
apiVersion: berth.dev/v1alpha1
kind: NodeGroup
metadata: {name: burst}
spec:
  scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, namespace: default, name: burst}
  maxSize: 3
  node: {labels: {group: burst}, allocatable: {cpu: 1, memory: 64Gi}}
  provisioning: {timeout: 100s}
  scaleDown: {emptyFor: 2s})";

class BesideClusterApi : public Beside {
 public:
  void SetUp() override {
    start({"CLUSTER_API", "CLUSTER_API_CRDS"});
    if (!box) return;
    box->kubectl({"create", "--filename", variable("CLUSTER_API_CRDS")});
    for (const char* kind : {"SandboxCluster", "SandboxMachine", "SandboxMachineTemplate"})
      apply(formatted(definition, kind, lowercase(kind)));
    box->kubectl({"wait", "--for=condition=Established", "crd", "--all"});
    const std::string access =
        output_of({"kubectl", "config", "view", "--flatten", "--kubeconfig", box->file("kubeconfig")});
    apply(
        formatted("{{apiVersion: v1, kind: Secret, metadata: {{name: own-kubeconfig, labels: "
                  "{{cluster.x-k8s.io/cluster-name: own}}}}, data: {{value: {}}}}}",
                  to_base64(access)));
    apply(cluster);

    const net::KeyPair pair = must(net::issue_certificate({"127.0.0.1"}, net::wall_time() - 1h, net::wall_time() + 1h));
    std::filesystem::create_directory(box->file("certs"));
    must(net::write_file(box->file("certs/tls.crt"), pair.certificate));
    must(net::write_file(box->file("certs/tls.key"), pair.key));
    program.emplace(Words{variable("CLUSTER_API"), "--webhook-cert-dir", box->file("certs"), "--diagnostics-address=0"},
                    box->file("cluster-api.log"), StringMap{{"KUBECONFIG", box->file("kubeconfig")}});
  }

  /// Plays the provider until the condition holds.
  void provide_until(std::string_view what, const std::function<bool()>& condition) {
    await(
        what,
        [&] {
          std::set<std::string> left = std::exchange(provided, {});
          for (const JsonView machine : box->list(own_machines)) {
            const std::string name = machine["metadata"]["name"].string();
            provided.insert(name);
            if (left.erase(name) == 0) provide(name);
          }
          for (const std::string& name : left) {
            if (std::ranges::contains(nodes(), name)) box->control("/nodes/remove", JsonObject{{"name", name}});
          }
          return condition();
        },
        3min);
  }

  void provide(const std::string& name) {
    std::string change = R"(status: {conditions: [{type: Ready, status: 'False', reason: InstanceProvisionFailed,
      message: no capacity, lastTransitionTime: '2026-01-01T00:00:00Z'}]})";
    if (has_capacity) {
      add_node(name, 1, formatted("{{labels: {{group: burst}}, providerID: 'sandbox://{}'}}", name));
      change = formatted("{{spec: {{providerID: 'sandbox://{}'}}, status: {{initialization: {{provisioned: true}}}}}}",
                         name);
    }
    must(net::run_until_done(box->cluster().merge_patch(own_machines.object({"default", name}), yaml(change))));
  }

  std::string group() { return to_text(box->list(node_groups).at(0)); }
  std::int64_t replicas() { return box->list(machine_deployments).at(0).at_pointer("/spec/replicas").as_int64(); }

  std::optional<Process> program;
  std::set<std::string> provided;
  bool has_capacity = true;
};

TEST_F(BesideClusterApi, AGroupGrowsAndRemovesOnlyTheEmptyNodes) {
  add_pool("linux", "{maxRunners: 3, reserve: {spare: 3, shrinkDelay: 1s}}");
  box->queue_jobs("linux", 1, 1h);
  provide_until("three slots", [&] { return offer("linux") == 3 && box->jobs("running") == 1; });
  const std::string busy(box->list(kube::pods, "berth.dev/role=runner").at(0).at_pointer("/spec/nodeName").as_string());
  add_pool("linux", "{paused: true, reserve: {shrinkDelay: 1s}}");
  provide_until("two nodes to go", [&] { return nodes().size() == 1 && replicas() == 1; });
  EXPECT_THAT(nodes(), testing::ElementsAre(busy));
  box->control("/jobs/finish", JsonObject());
  expect_all_succeed(1);
}

TEST_F(BesideClusterApi, APausedClusterIsLeftAloneAndAProvidersFailureIsRead) {
  provide_until("the group", [&] { return group().contains("the target can be scaled"); });
  box->kubectl({"patch", "cluster", "own", "--type=merge", "-p", R"({"spec": {"paused": true}})"});
  provide_until("the pause", [&] { return group().contains("TargetPaused"); });
  add_pool("linux");
  provide_until("a Pending slot",
                [&] { return to_text(box->list(kube::runner_pools)).contains("1 runner placeholder Pending"); });
  EXPECT_EQ(replicas(), 0);

  has_capacity = false;
  box->kubectl({"patch", "cluster", "own", "--type=merge", "-p", R"({"spec": {"paused": false}})"});
  const double began = seconds();
  provide_until("a back-off",
                [&] { return group().contains("failed: InstanceProvisionFailed: no capacity") && replicas() == 0; });
  EXPECT_LT(seconds() - began, 100) << "it should not take the time-out";
}

}  // namespace
}  // namespace berth::neighbours
