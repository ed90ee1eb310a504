#include "model/node_group.hpp"

#include <csignal>

#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

constexpr kube::Resource node_groups{"/apis/berth.dev/v1alpha1", "nodegroups"};
constexpr kube::Resource machines{"/apis/cluster.x-k8s.io/v1beta1", "machines"};
constexpr kube::Resource machine_deployments{"/apis/cluster.x-k8s.io/v1beta1", "machinedeployments"};
constexpr kube::Resource deployments{"/apis/apps/v1", "deployments"};

class Groups : public World {
 protected:
  /// Machines of 4 CPUs, labelled with the deployment's name.
  void add_machines(const std::string& name, const std::string& boot_time) {
    const auto added = run({"berth-sandbox", "machines", "--dir", file(""), "--name", name, "--cpu", "4", "--memory",
                            "64Gi", "--label", "group=" + name, "--boot-time", boot_time});
    ASSERT_EQ(added.exit_code, 0) << added.text;
  }

  static Json group_object(std::string_view name, std::string_view spec) {
    return merged(yaml(formatted(R"(
      apiVersion: berth.dev/v1alpha1
      kind: NodeGroup
      metadata: {{name: {0}}}
      spec:
        scaleTargetRef: {{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, namespace: default, name: {0}}}
        maxSize: 5
        node: {{labels: {{group: {0}}}, allocatable: {{cpu: 4, memory: 64Gi}}}}
        scaleDown: {{emptyFor: 2s}})",
                                 name)),
                  JsonObject{{"spec", yaml(spec)}});
  }
  void apply_group(std::string_view name, std::string_view spec = "{}") { apply(to_text(group_object(name, spec))); }

  void add_pod(std::string_view name, int cpu, std::string_view more = "{}") {
    apply(to_text(merged(yaml(formatted(R"({{apiVersion: v1, kind: Pod, metadata: {{name: {}}},
      spec: {{containers: [{{name: a, image: idle, resources: {{requests: {{cpu: {}}}}}}}]}}}})",
                                        name, cpu)),
                         yaml(more))));
  }

  std::string field(kube::Resource resource, std::string_view name, std::string_view path) {
    const Json object = get(resource, name);
    return at(object, path).scalar();
  }
  std::string node_of(std::string_view pod) { return field(kube::pods, pod, "spec.nodeName"); }

  Json group_status(std::string_view name) {
    for (const Json& group : list(node_groups)) {
      if (at(group, "metadata.name").view() == name) return at(group, "status").json();
    }
    return {};
  }
  std::int64_t count(std::string_view group, std::string_view path) {
    const Json current = group_status(group);
    return at(current, path).integer(-1);
  }
  std::string state(std::string_view group, std::string_view type) {
    const Json current = group_status(group);
    const JsonView found = at(current, "conditions").find("type", type);
    return formatted("{} {}: {}", found["status"].view(), found["reason"].view(), found["message"].view());
  }

  /// "Reason: message" of each Event about the object, a line each.
  std::string events_of(std::string_view name) {
    std::string lines;
    for (const Json& event : list(kube::events)) {
      if (at(event, "involvedObject.name").view() == name)
        lines += formatted("{}: {}\n", at(event, "reason").view(), at(event, "message").view());
    }
    return lines;
  }
};

TEST_F(Groups, PlaceholdersBuyNodesFromZeroAndJobsKeepThemUntilTheyEnd) {
  start();
  add_machines("burst", "2s");
  apply(R"({apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {a: b}},
    template: {metadata: {labels: {a: b}},
      spec: {containers: [{name: a, image: idle, resources: {requests: {cpu: 500m}}}]}}}})");
  apply_group("burst", "maxSize: 3");
  EVENTUALLY(state("burst", "Ready").starts_with("True"));
  EXPECT_EQ(count("burst", "observedGeneration"), 1);

  // Beside the DaemonSet, a node holds one runner and not two.
  apply_pool("linux", 2, "{maxRunners: 2, reserve: {spare: 2, maxProbe: 0, shrinkDelay: 1s}}");
  EVENTUALLY(offer("linux") == 2);
  EXPECT_EQ(figure("machines.created"), 2);
  EVENTUALLY(events_of("burst").contains("ScaledUp: from 0 to 2, to place 2 unschedulable pods"));

  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1);
  const std::string busy = decoded("linux", "runner").at(0).node;
  patch(kube::runner_pools, "linux", "spec: {paused: true}");
  EVENTUALLY(figure("machines.deleted") == 1 && count("burst", "replicas") == 1);
  EXPECT_EQ(names(list(kube::nodes)), Words{busy});

  control("/jobs/finish");
  expect_all_succeed(1);
  EVENTUALLY(list(kube::nodes).empty() && list(machines).empty() && count("burst", "replicas") == 0);
  EVENTUALLY(metric("berth_node_group_removed_nodes_total", R"(name="burst")") == 2);
  EXPECT_EQ(figure("machines.created"), 2);
  EXPECT_EQ(figure("machines.deletedInUse"), 0);
}

TEST_F(Groups, RoomFreedWithinTheDelayBuysNoNodeAndSomePodsNeverDo) {
  start_sandbox();
  start_berth({"--new-pod-scale-up-delay=4s"});
  add_machines("burst", "0s");
  apply_group("burst", "scaleDown: {emptyFor: 1h}");
  add_machines("calm", "0s");
  apply_group("calm");
  add_node("fixed", 4, "labels: {group: calm}");
  add_pod("tenant", 4);
  EVENTUALLY(node_of("tenant") == "fixed");
  const auto delayed = [](std::string_view delay, std::string_view group) {
    return formatted(R"({{metadata: {{annotations: {{cluster-autoscaler.kubernetes.io/pod-scale-up-delay: {}}}}},
      spec: {{nodeSelector: {{group: {}}}}}}})",
                     delay, group);
  };
  add_pod("patient", 4, delayed("1h", "calm"));
  EVENTUALLY(count("calm", "pods.delayed") == 1);
  add_pod("huge", 5);
  add_pod("spread", 4, R"(spec: {nodeSelector: {group: burst}, topologySpreadConstraints: [
    {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]})");
  add_pod("pinned", 4, R"(spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
    {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [gone]}]}]}}}})");
  EVENTUALLY(
      events_of("huge").contains("NoNodeGroupFits: no node group would take this pod: burst has too little cpu"));
  EVENTUALLY(events_of("spread").contains("ConstraintNotModelled"));

  // The youngest pod: when it buys a node, the others are past the operator's delay too.
  add_pod("hasty", 4, delayed("soon", "burst"));
  EVENTUALLY(node_of("hasty") == "burst-1");
  const auto born = [&](kube::Resource resource, std::string_view name) {
    return parse_time(field(resource, name, "metadata.creationTimestamp")).value();
  };
  EXPECT_GE(born(machines, "burst-1") - born(kube::pods, "hasty"), 4s);
  EXPECT_THAT(berth_log(), HasSubstr(R"(pod-scale-up-delay: \"soon\" is not a duration)"));

  remove(kube::pods, "tenant");
  EVENTUALLY(node_of("patient") == "fixed" && count("calm", "pods.delayed") == 0);
  EXPECT_EQ(figure("machines.created"), 1);
}

TEST_F(Groups, ABackOffAndAHalfDoneRemovalSurviveACrash) {
  start();
  add_machines("dry", "1h");
  add_machines("wet", "0s");
  apply_group("dry", "provisioning: {timeout: 3s, backoff: 1h}");
  apply_group("wet", "scaleDown: {emptyFor: 1h}");
  EVENTUALLY(state("dry", "Ready").starts_with("True") && state("wet", "Ready").starts_with("True"));
  add_pod("first", 4);
  EVENTUALLY(node_of("first") == "wet-1" && figure("machines.deleted") == 1);
  EXPECT_THAT(state("dry", "AbleToGrow"), HasSubstr("False BackedOff: machine dry-1 brought no node within 3s"));

  // Both nodes were cordoned and named, and the replicas not yet lowered. One has a pod after all.
  stop_berth(SIGKILL);
  patch(machine_deployments, "wet", "spec: {replicas: 2}");
  EVENTUALLY(field(machines, "wet-2", "status.phase") == "Running");
  for (const char* name : {"wet-1", "wet-2"}) {
    patch(kube::nodes, name, "{metadata: {annotations: {berth.dev/removing: wet}}, spec: {unschedulable: true}}");
    patch(machines, name, "metadata: {annotations: {cluster.x-k8s.io/delete-machine: berth}}");
  }
  start_berth();
  EVENTUALLY(names(list(machines)) == Words{"wet-1"} && field(kube::nodes, "wet-1", "spec.unschedulable").empty());
  EXPECT_EQ(figure("machines.deletedInUse"), 0);
  EXPECT_EQ(field(machine_deployments, "wet", "spec.replicas"), "1");

  add_pod("second", 4);
  EVENTUALLY(node_of("second") == "wet-3");
  EXPECT_EQ(figure("machines.created"), 4) << "the backed-off group was tried again";
}

TEST_F(Groups, AnyScaleSubresourceWillDoAndMistakesAreNamed) {
  start();
  EXPECT_EQ(kubectl({"apply", "--dry-run=server", "-f", "examples/node-group.yaml"}).exit_code, 0);
  const std::pair<const char*, const char*> mistakes[] = {
      {"minSize: 6", "must not exceed maxSize"},
      {"maxSize: 5001", "5000"},
      {"scaleTargetRef: {namespace: null}", "namespace is required"},
      {"{scaleTargetRef: {kind: MachinePool}, node: {labels: null}}", "must tell the group's nodes"},
      {"node: {allocatable: {cpu: 0m}}", "needs cpu and memory"},
      {"node: {allocatable: {pods: -1}}", "allocatable.pods"},
      {"node: {allocatable: {memory: 16 GB}}", "allocatable.memory"},
      {"node: {taints: [{key: a, effect: Never}]}", "Unsupported value"},
      {"scaleDown: {emptyFor: 1d}", "must be a duration"}};
  for (const auto& [spec, words] : mistakes) {
    const Json group = group_object("bad", spec);
    EXPECT_THAT(try_apply(group).text, HasSubstr(words)) << spec;
    EXPECT_FALSE(model::decode_node_group(group).errors.empty()) << spec;
  }
  apply_group("absent");
  apply_group("flat", "scaleTargetRef: {apiVersion: v1, kind: ConfigMap}");
  apply_group("vms", "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment}");
  EXPECT_THAT(try_apply(group_object("absent", "scaleTargetRef: {name: other}")).text, HasSubstr("is immutable"));
  EVENTUALLY(state("absent", "Ready").starts_with("False TargetNotFound"));
  EVENTUALLY(state("flat", "Ready") == "False NotScalable: ConfigMap has no scale subresource");
  EVENTUALLY(state("vms", "Ready").starts_with("False Forbidden"));

  // A Deployment whose pods are never scheduled stands in for a provider, and the test boots its node.
  apply(R"({apiVersion: apps/v1, kind: Deployment, metadata: {name: vms}, spec: {replicas: 0,
    selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
      spec: {schedulingGates: [{name: never}], containers: [{name: a, image: idle}]}}}})");
  ASSERT_EQ(kubectl({"patch", "clusterrole", "berth-node-groups", "--type=json", "-p",
                     R"([{"op": "add", "path": "/rules/-", "value": {"apiGroups": ["apps"],
      "resources": ["deployments", "deployments/scale"], "verbs": ["get", "list", "watch", "patch"]}}])"})
                .exit_code,
            0);
  add_pod("work", 4);
  EVENTUALLY(field(deployments, "vms", "spec.replicas") == "1" && count("vms", "nodes.coming") == 1);
  add_node("vm", 4, "labels: {group: vms}");
  EVENTUALLY(node_of("work") == "vm" && count("vms", "nodes.ready") == 1);
  remove(kube::pods, "work");
  EVENTUALLY(field(deployments, "vms", "spec.replicas") == "0");
  EXPECT_EQ(field(kube::nodes, "vm", "spec.unschedulable"), "true");

  apply_group("vms-again", "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: vms}");
  EVENTUALLY(state("vms-again", "Ready") == "False ScaledByAnother: the older NodeGroup vms has the same target");
}

TEST_F(Groups, PoolsWorkWhereNodeGroupsAreForbiddenOrNotInstalled) {
  start_sandbox();
  add_node("a", 4);
  apply_pool("linux");
  const auto run_a_job = [&](int total, std::string_view cause) {
    start_berth({"--stale-after=5s"});
    EVENTUALLY(berth_log().contains(cause));
    let_polls_pass("linux", 6);
    queue_jobs("linux", 1, "100ms");
    expect_all_succeed(total);
    EXPECT_EQ(request("health", {.url = "/readyz"}).status, 200);
    EXPECT_EQ(stop_berth(SIGTERM), 0);
  };
  ASSERT_EQ(kubectl({"delete", "crd", "nodegroups.berth.dev"}).exit_code, 0);
  run_a_job(1, R"(v1alpha1/nodegroups")");
  ASSERT_EQ(kubectl({"delete", "clusterrolebinding", "berth-node-groups"}).exit_code, 0);
  run_a_job(2, "nodegroups.berth.dev is forbidden");
}

TEST_F(Groups, APoolWithoutEligibilityBuysOnlyItsBurstNodes) {
  start();
  add_node("fixed", 1);
  for (const char* group : {"another", "burst"}) {
    add_machines(group, "200ms");
    apply_group(group);
  }
  apply_pool(
      "linux",
      "{sizing: {measured: {}}, placement: {burst: {nodeLabelKey: group, nodeLabelValues: [burst], maxRunners: 6}}}");
  queue_jobs("linux", 20);
  EVENTUALLY(figure("jobs.running") == 7);
  EVENTUALLY(status("linux", "ceiling") == 7);
  EXPECT_EQ(count("another", "replicas"), 0);
}

TEST_F(Groups, TheyYieldToAnotherOwnerOfTheReplicasAndToAPausedCluster) {
  start();
  add_machines("burst", "10m");
  apply_group("burst");
  patch(machine_deployments, "burst", "metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: cloud}}");
  EVENTUALLY(state("burst", "Ready").contains("ScaledByAnother: MachineDeployment default/burst has the annotation"));
  const auto set_paused = [&](std::string_view value) {
    const Json change = yaml(formatted(
        "status: {{conditions: [{{type: Paused, status: '{}', message: Cluster spec.paused is set}}]}}", value));
    EXPECT_EQ(
        kubectl({"patch", "machinedeployment", "burst", "--subresource=status", "--type=merge", "-p", to_text(change)})
            .exit_code,
        0);
  };
  set_paused("True");
  patch(machine_deployments, "burst", "metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: null}}");
  add_pod("waiting", 1);
  EVENTUALLY(state("burst", "Ready").contains("TargetPaused: MachineDeployment default/burst is paused: Cluster spec"));
  EXPECT_EQ(figure("machines.created"), 0);

  set_paused("False");
  for (int round = 0; round < 2; ++round) {
    EVENTUALLY(field(machine_deployments, "burst", "spec.replicas") == "1");
    patch(machine_deployments, "burst", "spec: {replicas: 0}");
  }
  EVENTUALLY(state("burst", "Ready").contains("ScaledByAnother: something keeps undoing"));
  EXPECT_EQ(field(machine_deployments, "burst", "spec.replicas"), "0");
}

TEST_F(Groups, TheyGoOnWhenClusterApiStopsServingTheVersionThatTheyName) {
  start();
  add_machines("burst", "200ms");
  apply_group("burst");
  EVENTUALLY(state("burst", "Ready").starts_with("True"));
  for (const std::string kind : {"machines", "machinesets", "machinedeployments"}) {
    ASSERT_EQ(kubectl({"patch", "crd", kind + ".cluster.x-k8s.io", "--type=json", "-p",
                       R"([{"op": "replace", "path": "/spec/versions/0/served", "value": false}])"})
                  .exit_code,
              0);
  }
  EVENTUALLY(kubectl({"get", "--raw", "/apis/cluster.x-k8s.io/v1beta1/machines"}).exit_code != 0);
  add_pod("waiting", 1);
  EVENTUALLY(!node_of("waiting").empty() && count("burst", "nodes.ready") == 1);
}

}  // namespace
}  // namespace berth::e2e
