// WorkerPools.
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

class Workers : public World {
 protected:
  void apply_workers(std::string_view spec) {
    const Json usual = yaml(R"({apiVersion: berth.dev/v1alpha1, kind: WorkerPool, metadata: {name: work},
      spec: {image: localhost/worker:1, template: {resources: {requests: {cpu: 1}}}}})");
    apply(to_text(merged(usual, JsonObject{{"spec", yaml(spec)}})));
  }

  std::string state(std::string_view type) { return condition("work", type, kube::worker_pools); }
  std::int64_t count(std::string_view field) { return status("work", field, kube::worker_pools); }
  Json pod_spec() {
    const Json deployment = get(kube::deployments, "work");
    return at(deployment, "spec.template.spec").json();
  }
};

TEST_F(Workers, TheDeploymentFollowsThePoolAndDriftIsReverted) {
  start();
  add_node("a", 8, "labels: {disk: ssd}");
  apply_workers(R"({replicas: 2, args: [--fast], env: [{name: A, value: b}], template: {nodeSelector: {disk: ssd},
    tolerations: [{key: x, operator: Exists}], priorityClassName: berth-protected-job, nodeAffinity:
      {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}}})");
  EVENTUALLY(state("Ready") == "True Ready: 2 of 2 workers ready");
  EXPECT_EQ(list(kube::pods).size(), 2);
  const Json first = pod_spec();
  for (const char* field :
       {"nodeSelector", "tolerations", "priorityClassName", "affinity", "containers.0.args", "containers.0.env"})
    EXPECT_TRUE(at(first, field)) << field;

  apply_workers("replicas: 2");
  EVENTUALLY(pod_spec() != first);
  const Json second = pod_spec();
  EXPECT_EQ(at(second, "nodeSelector").json(), yaml("{kubernetes.io/os: linux}"));
  for (const char* field : {"tolerations", "priorityClassName", "affinity", "containers.0.args", "schedulingGates"})
    EXPECT_FALSE(at(second, field)) << field;

  ASSERT_EQ(kubectl({"set", "image", "deployment/work", "worker=localhost/other:1"}).exit_code, 0);
  ASSERT_EQ(kubectl({"scale", "deployment/work", "--replicas=0"}).exit_code, 0);
  EVENTUALLY(pod_spec() == second && decoded("work", "worker").size() == 2);
  remove(kube::deployments, "work");
  EVENTUALLY(pod_spec() == second);

  ASSERT_EQ(kubectl({"scale", "workerpool/work", "--replicas=9"}).exit_code, 0);
  EVENTUALLY(state("Scheduled").starts_with("False Unschedulable: 1 worker Pending: 0/1 nodes") &&
             count("readyReplicas") == 8);
  const Json scale = yaml(kubectl({"get", "workerpool/work", "--subresource=scale", "-o", "json"}).text);
  EXPECT_EQ(at(scale, "status.replicas").integer(), 9);
  EXPECT_EQ(list(kube::pods, at(scale, "status.selector").view()).size(), 9);

  apply_workers("{replicas: 9, sizing: {measured: {}, usablePercent: 50}}");
  EVENTUALLY(state("Ready").starts_with("True AtCeiling: 8 of 8") && count("ceiling") == 4) << "running workers stay";
  apply_workers("{replicas: 9, sizing: {uniform: {nodes: 1, allocatable: {cpu: 3}}}}");
  EVENTUALLY(state("Ready").starts_with("True AtCeiling: 3 of 3"));
}

TEST_F(Workers, WhatIsRejectedOrTakenIsAConditionAndNothingIsOverwritten) {
  start();
  add_node("a", 8);
  ASSERT_EQ(kubectl({"create", "deployment", "work", "--image=localhost/theirs:1", "--replicas=0"}).exit_code, 0);
  const Json theirs = pod_spec();
  apply_workers("{}");
  EVENTUALLY(state("Ready").starts_with("False NameTaken"));
  EXPECT_EQ(pod_spec(), theirs);
  remove(kube::deployments, "work");
  EVENTUALLY(state("Ready").starts_with("True"));

  apply_workers("template: {tolerations: [{key: x, operator: Sometimes}]}");
  EVENTUALLY(state("Accepted").contains("Sometimes"));
  EXPECT_EQ(decoded("work", "worker").size(), 1);
  ASSERT_EQ(kubectl({"scale", "workerpool/work", "--replicas=2"}).exit_code, 0);
  EVENTUALLY(count("readyReplicas") == 2) << "with the last template that was accepted";

  apply(R"({apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: few}, spec: {
    matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]},
    validations: [{expression: object.spec.replicas < 5, message: too many}]}})");
  apply(R"({apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: few},
    spec: {policyName: few, validationActions: [Deny]}})");
  EVENTUALLY(
      kubectl({"patch", "deployment", "work", "--dry-run=server", "-p", R"({"spec": {"replicas": 5}})"}).exit_code !=
      0);
  apply_workers("replicas: 5");
  EVENTUALLY(state("Accepted").starts_with("False ApplyRejected") && state("Ready").contains("too many"));

  patch(kube::worker_pools, "work", "metadata: {finalizers: [example.com/hold]}");
  ASSERT_EQ(kubectl({"delete", "workerpool/work", "--wait=false"}).exit_code, 0);
  EVENTUALLY(state("Ready").starts_with("False Deleting"));
}

TEST_F(Workers, NewWorkersStartOnTheirOwnWarmRoomAndLeaveOtherPoolsTheirs) {
  start();
  add_node("a", 3);
  add_node("b", 3);
  // A RunnerPool of the same name, whose slots are the youngest and so preemption's first choice.
  apply_workers("{replicas: 0, reserve: {spare: 3, reclaimAfter: '0'}}");
  EVENTUALLY(count("reserved") == 3);
  apply_pool("work", "reserve: {spare: 3}");
  EVENTUALLY(offer("work") == 3);
  const std::string theirs = "berth.dev/role=runner-placeholder,!berth.dev/for-workers";
  const Words before = names(list(kube::pods, theirs));

  ASSERT_EQ(kubectl({"scale", "workerpool/work", "--replicas=3"}).exit_code, 0);
  EVENTUALLY(count("readyReplicas") == 3 && count("pending") == 3);
  EXPECT_EQ(names(list(kube::pods, theirs)), before);
  for (const model::Pod& worker : decoded("work", "worker")) EXPECT_EQ(worker.pinned_to, worker.node);

  remove(kube::worker_pools, "work");
  EVENTUALLY(names(list(kube::pods)) == before);
}

TEST_F(Workers, LeaveAJobTheQuotaForItsNextPodAndTakeItOnceItIsFree) {
  start();
  add_node("a", 32);
  apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {pods: 5}}}");
  apply_pool("linux", "{containerMode: kubernetes-novolume, maxRunners: 1}");
  queue_jobs("linux", 1, "1h", "container: true");
  EVENTUALLY(decoded("linux", "workflow").size() == 1 && decoded("linux", "workflow-placeholder").empty());

  // The API server sees two pods, but the hook may make a third at any moment. The other two are for a worker and
  // its replacement.
  apply_workers("replicas: 4");
  EVENTUALLY(state("Ready").contains("the next worker needs 2 with its replacement") && count("readyReplicas") == 1);
  EXPECT_THAT(state("Scheduled"), testing::StartsWith("False QuotaExceeded"));
  control("/jobs/finish");
  expect_all_succeed(1);

  remove(kube::runner_pools, "linux");
  EVENTUALLY(state("Ready") == "True Ready: 4 of 4 workers ready");
}

TEST_F(Workers, OneThatIsPinnedWhereItCannotRunIsDeleted) {
  start();
  add_node("a", 1);
  apply_workers("{replicas: 1}");
  EVENTUALLY(count("readyReplicas") == 1);
  const Words before = names(list(kube::pods));
  apply(R"({apiVersion: v1, kind: Pod, metadata: {name: stuck, labels: {berth.dev/pool: work, berth.dev/role: worker}},
    spec: {containers: [{name: c, image: localhost/c}], affinity: {nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
        {matchFields: [{key: metadata.name, operator: In, values: [gone]}]}]}}}}})");
  EVENTUALLY(names(list(kube::pods)) == before);
}

TEST_F(Workers, HeldWorkersWaitForRoomAndThenOverflow) {
  start();
  add_node("fixed", 2);
  control("/machine-deployments", "{name: burst, cpu: '2', memory: 64Gi, labels: {spot: 'yes'}, bootTime: 500ms}");
  apply(R"({apiVersion: berth.dev/v1alpha1, kind: NodeGroup, metadata: {name: burst}, spec: {maxSize: 5,
    scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, namespace: default, name: burst},
    node: {labels: {spot: "yes"}, allocatable: {cpu: 2, memory: 64Gi}}}})");
  const Time started = net::now();
  apply_workers(R"({replicas: 9, sizing: {measured: {}},
    placement: {burst: {nodeLabelKey: spot, maxWorkers: 2}, scaleUpDelay: 6s}})");
  EVENTUALLY(figure("machines.created") > 0);
  EXPECT_GE(net::now() - started, 6s);
  EVENTUALLY(state("Ready").starts_with("True AtCeiling: 4 of 4") && list(kube::pods).size() == 4);
  EXPECT_EQ(figure("machines.created"), 1);
}

}  // namespace
}  // namespace berth::e2e
