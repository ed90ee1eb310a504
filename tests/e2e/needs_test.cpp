// Pods that need more than CPU and memory: ports, volumes, devices and quotas on what comes with them.

#include "tests/e2e/shared_world.hpp"

namespace berth::e2e {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Not;

class Needs : public SharedWorld {
 protected:
  /// A claim named cache, bound to a volume that nodes of this zone can use.
  void add_cache(std::string_view mode, std::string_view zone) {
    apply(formatted(R"({{apiVersion: v1, kind: PersistentVolume, metadata: {{name: cache}}, spec: {{
      capacity: {{storage: 1Gi}}, accessModes: [{}], csi: {{driver: disks.example.com, volumeHandle: cache}},
      nodeAffinity: {{required: {{nodeSelectorTerms: [{{matchExpressions: [{{key: zone, operator: In, values: [{}]}}]}}]}}}}}}}})",
                    mode, zone));
    apply(formatted(R"({{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: cache}}, spec: {{
      storageClassName: "", volumeName: cache, accessModes: [{}], resources: {{requests: {{storage: 1Gi}}}}}}}})",
                    mode));
  }

  void apply_cached_pool() {
    apply_pool("linux", 1, "template: {spec: {volumes: [{name: cache, persistentVolumeClaim: {claimName: cache}}]}}");
  }

  void apply_pool_with_disk(std::string_view more_of_claim, int spare = 1) {
    apply_pool(
        "linux", 1,
        formatted(
            R"({{reserve: {{spare: {}}}, template: {{spec: {{volumes: [{{name: scratch, ephemeral: {{volumeClaimTemplate:
      {{spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 10Gi}}}}, {}}}}}}}}}]}}}}}})",
            spare, more_of_claim));
  }

  void apply_quota(std::string_view spec) {
    apply(formatted("{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: team}}, spec: {}}}", spec));
    EVENTUALLY(to_text(get(kube::resource_quotas, "team")).contains(R"("used")"));
  }
};

TEST_F(Needs, AHostPortAllowsOneJobOnEachNode) {
  add_node("a", 16);
  add_node("b", 16);
  apply_pool("linux",
             R"({reserve: {spare: 3}, template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 1}},
    ports: [{containerPort: 80, hostPort: 8080}]}]}}})");
  EVENTUALLY(explained("linux").contains("2 nodes lack port/TCP/8080"));
  EXPECT_THAT(explained("linux"), HasSubstr("take the hostPort out"));
  expect_room_for("linux", 2);
  EXPECT_EQ(figure("scaleSets.linux.registrations"), 4);
}

TEST_F(Needs, SlotsAreOnlyWhereASharedVolumeCanBeUsed) {
  add_node("large", 64, "labels: {zone: west}");
  apply_cached_pool();
  EVENTUALLY(explained("linux").contains("the PersistentVolumeClaim cache, which does not exist"));
  add_cache("ReadWriteMany", "east");
  EVENTUALLY(explained("linux").contains("the template's volume can be used on some nodes only"));
  add_node("a", 2, "labels: {zone: east}");
  add_node("b", 2, "labels: {zone: east}");
  expect_room_for("linux", 4);
}

TEST_F(Needs, AVolumeForOneNodeKeepsAllSlotsThere) {
  add_node("large", 64, "labels: {zone: west}");
  add_node("a", 2, "labels: {zone: east}");
  add_node("b", 2, "labels: {zone: east}");
  add_cache("ReadWriteOnce", "east");
  apply_cached_pool();
  std::map<std::string, std::string> running;
  bool was_on_two_nodes = false;
  observe_pods([&](JsonView object) {
    const model::Pod pod = model::decode_pod(object);
    if (pod.role != model::Role::runner) return;
    running.erase(pod.key.name);
    if (!pod.occupies_node()) return;
    for (const auto& [name, node] : running) was_on_two_nodes |= node != pod.node.text();
    running[pod.key.name] = pod.node;
  });
  expect_room_for("linux", 2);
  EXPECT_FALSE(was_on_two_nodes);
  observe_pods([](JsonView) {});
}

TEST_F(Needs, AVolumeForOnePodRunsJobsInTurn) {
  add_node("a", 8, "labels: {zone: east}");
  add_cache("ReadWriteOncePod", "east");
  apply_cached_pool();
  expect_room_for("linux", 1);
  EVENTUALLY(explained("linux").contains("ReadWriteOncePod"));
}

TEST_F(Needs, AMissingStorageClassIsNamedAndHoldsUpNobody) {
  add_node("a", 64, "labels: {zone: west}");
  apply_pool_with_disk("storageClassName: fast");
  queue_jobs("linux", 1, "1s");
  EVENTUALLY(explained("linux").contains("the StorageClass fast, which does not exist"));
  EXPECT_LE(offer("linux"), 0);
  apply_pool("other", 64, "{}");
  queue_jobs("other", 1, "1s");
  expect_all_succeed(1);
  EXPECT_EQ(figure("scaleSets.other.succeeded"), 1);

  add_node("b", 2, "labels: {zone: east}");
  apply(R"({apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: disks.example.com,
    volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [east]}]}]})");
  EVENTUALLY(!nodes_of("linux", "runner-placeholder").empty());
  EXPECT_THAT(nodes_of("linux", "runner-placeholder"), Each("b"));
}

TEST_F(Needs, AQuotaOnStorageIsCounted) {
  add_node("a", 16);
  apply_quota("{hard: {standard.storageclass.storage.k8s.io/requests.storage: 25Gi, persistentvolumeclaims: 3}}");
  apply_pool_with_disk("volumeMode: Filesystem", 4);
  EVENTUALLY(explained("linux").contains("ResourceQuota team has 5Gi of standard.storageclass"));
  expect_room_for("linux", 2);
}

TEST_F(Needs, AQuotaOnSecretsThatComesLaterLowersTheOffer) {
  add_node("a", 16);
  apply_pool("linux", 1, "reserve: {spare: 6}");
  EVENTUALLY(offer("linux") == 6);
  remove(kube::runner_pools, "neighbour");
  EVENTUALLY(pods("neighbour", "runner-placeholder").empty());
  // The namespace has one of its own.
  apply_quota("{hard: {count/secrets: 3}}");
  EVENTUALLY(offer("linux") == 2 && status("linux", "reserved") == 2);
  EVENTUALLY(explained("linux").contains("of secrets left"));
  expect_room_for("linux", 2);
}

TEST_F(Needs, AQuotaWhoseScopeHasOnlyTheRealPodsIsCounted) {
  add_node("a", 16);
  apply(R"({apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: ci}, value: 5})");
  apply_quota(R"({hard: {cpu: 3}, scopes: [NotTerminating],
    scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [ci]}]}})");
  apply_pool("linux", 1, "{reserve: {spare: 5}, template: {spec: {priorityClassName: ci}}}");
  EVENTUALLY(explained("linux").contains("ResourceQuota team has 0 of requests.cpu left"));
  expect_room_for("linux", 3);
  EXPECT_EQ(offer("neighbour"), 1);
}

TEST_F(Needs, TheOfferFollowsANeighbourThatIsResizedInPlace) {
  add_node("a", 4);
  apply(R"({apiVersion: v1, kind: Pod, metadata: {name: service}, spec: {
    containers: [{name: main, image: idle, resources: {requests: {cpu: 1}}}]}})");
  EVENTUALLY(to_text(get(kube::pods, "service")).contains("Running"));
  apply_pool("linux", 1, "reserve: {spare: 4}");
  EVENTUALLY(offer("linux") == 3);
  const auto edit = [&](const std::string& part, std::string_view change) {
    const auto patched = kubectl({"patch", "pod", "service", "--subresource", part, "-p", to_text(yaml(change))});
    EXPECT_EQ(patched.exit_code, 0) << patched.text;
  };
  edit("resize", "spec: {containers: [{name: main, resources: {requests: {cpu: '3'}}}]}");
  EVENTUALLY(offer("linux") == 1 && nodes_of("linux", "runner-placeholder").size() == 1);

  // The kubelet has yet to take back what it gave.
  const auto show = [&](std::string_view cpu) {
    edit("status", formatted(R"(status: {{containerStatuses: [{{name: main, image: idle, imageID: "", ready: true,
      restartCount: 0, state: {{running: {{}}}}, resources: {{requests: {{cpu: "{}"}}}}}}]}})",
                             cpu));
  };
  show("3");
  edit("resize", "spec: {containers: [{name: main, resources: {requests: {cpu: '2'}}}]}");
  let_polls_pass("linux", 2);
  EXPECT_THAT(explained("linux"), HasSubstr("1 node lacks cpu"));
  show("2");
  expect_room_for("linux", 2);
}

TEST_F(Needs, TheTwoPodsOfAJobPartOnlyIfTheirVolumeCanBeOnBothNodes) {
  add_node("small", 2, "labels: {for: runners}");
  add_node("large", 8, "labels: {for: jobs}");
  const auto apply_with = [&](std::string_view mode) {
    apply_pool("linux", 1,
               formatted(R"({{containerMode: kubernetes,
      workflowTemplate: {{spec: {{nodeSelector: {{for: jobs}}, containers: [{{name: job, resources: {{requests: {{cpu: 4}}}}}}]}}}},
      template: {{spec: {{nodeSelector: {{for: runners}}, volumes: [{{name: work, ephemeral: {{volumeClaimTemplate:
        {{spec: {{accessModes: [{}], resources: {{requests: {{storage: 1Gi}}}}}}}}}}}}]}}}}}})",
                         mode));
  };
  apply_with("ReadWriteOnce");
  EVENTUALLY(explained("linux").contains("no node suits both the runner and the workflow pod"));
  EXPECT_THAT(explained("linux"), HasSubstr("Make the work volume ReadWriteMany"));
  apply_with("ReadWriteMany");
  EVENTUALLY(offer("linux") == 1);
  EXPECT_THAT(nodes_of("linux", "runner-placeholder"), ElementsAre("small"));
  EXPECT_THAT(nodes_of("linux", "workflow-placeholder"), ElementsAre("large"));
  expect_room_for("linux", 2, "{container: true}");
  EXPECT_THAT(events(), Not(HasSubstr("PodDiffers")));
}

TEST_F(Needs, ANodesLimitOnAttachedVolumesIsCounted) {
  for (const auto& [node, cpu, limit] : {std::tuple("large", 64, 2), std::tuple("small", 2, 20)}) {
    add_node(node, cpu);
    apply(formatted(R"({{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {{name: {0}}},
      spec: {{drivers: [{{name: disks.example.com, nodeID: {0}, allocatable: {{count: {1}}}}}]}}}})",
                    node, limit));
  }
  apply(R"({apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, provisioner: disks.example.com,
    volumeBindingMode: WaitForFirstConsumer})");
  apply_pool_with_disk("storageClassName: disks", 6);
  EVENTUALLY(offer("linux") == 4 && explained("linux").contains("can attach no more volumes"));
  expect_room_for("linux", 4);
}

TEST_F(Needs, ANodeWithOnePodLeftIsPassedOverByAJobOfTwo) {
  add_node("large", 64, "{pods: 2}");
  apply_pool("plain", 1, "{maxRunners: 1}");
  EVENTUALLY(offer("plain") == 1);
  apply_pool("linux", 1, "{containerMode: kubernetes, reserve: {maxProbe: 0}}");
  EVENTUALLY(explained("linux").contains("too few pods left for a job"));
  EXPECT_THAT(decoded("linux", "workflow-placeholder"),
              testing::Contains(testing::Property(&model::Pod::occupies_node, false)).Times(1))
      << "an autoscaler has to see that a node is needed";
  add_node("small", 4);
  queue_jobs("linux", 2, "100ms", "{container: true}");
  expect_all_succeed(2);
}

TEST_F(Needs, DevicesAreReservedThroughTheirClaims) {
  add_node("large", 64);
  add_node("a", 16);
  apply("{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}");
  apply(R"({apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: a}, spec: {driver: gpu.example.com,
    nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}, devices: [{name: first}, {name: second}]}})");
  apply(R"({apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu},
    spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}})");
  apply_pool("linux",
             R"({reserve: {spare: 3}, template: {spec: {resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}],
    containers: [{name: runner, resources: {requests: {cpu: 1}, claims: [{name: gpu}]}}]}}})");
  EVENTUALLY(offer("linux") == 2 && explained("linux").contains("the devices that the template claims"));
  expect_room_for("linux", 2);
}

TEST_F(Needs, AVolumeThatCouldNeverBeHadClosesThePoolBeforeAnyJobIsTaken) {
  add_node("a", 16);
  apply(
      "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: manual}, provisioner: "
      "kubernetes.io/no-provisioner}");
  apply_pool_with_disk("storageClassName: manual");
  EVENTUALLY(explained("linux").contains("manual, which makes no volumes and has none"));
  apply(R"({apiVersion: v1, kind: LimitRange, metadata: {name: disks},
    spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 5Gi}}]}})");
  apply_pool_with_disk("");
  EVENTUALLY(explained("linux").contains("requests 10Gi, and LimitRange disks allows at most 5Gi"));
  EXPECT_EQ(figure("scaleSets.linux.peakAdvertised"), 0);
  remove(kube::limit_ranges, "disks");
  queue_jobs("linux", 1, "100ms");
  expect_all_succeed(1);
}

TEST_F(Needs, ARunnerThatWaitsForItsVolumeSaysSoAndHoldsUpNoOtherPool) {
  add_node("a", 16);
  apply(
      R"({apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: stuck}, provisioner: stuck.example.com})");
  apply_pool_with_disk("storageClassName: stuck");
  queue_jobs("linux", 1);
  EVENTUALLY(explained("linux").contains("waits for its volume"));
  apply_pool("plain", 1, "{}");
  queue_jobs("plain", 3);
  EVENTUALLY(figure("scaleSets.plain.running") == 3 && offer("plain") > 3);
  EXPECT_THAT(events(), Not(HasSubstr("cannot be scheduled")));
}

}  // namespace
}  // namespace berth::e2e
