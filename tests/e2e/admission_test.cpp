// Placeholders on clusters whose policies, limit ranges and webhooks have a say about pods.

#include <csignal>

#include "tests/e2e/injector.hpp"
#include "tests/e2e/shared_world.hpp"

namespace berth::e2e {
namespace {

using testing::Each;
using testing::Not;

bool is_of(const JsonObject& pod, std::string_view pool) {
  const Json whole = pod;
  return at(whole, "metadata.labels")["berth.dev/pool"].string(pool) == pool;
}

class Admitted : public SharedWorld {
 protected:
  void demand(std::string_view rule, std::string_view message) {
    apply(formatted(R"({{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
      metadata: {{name: rule}}, spec: {{validations: [{{expression: "{}", message: "{}"}}], matchConstraints:
      {{resourceRules: [{{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]}}}}}})",
                    rule, message));
    apply(R"({apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
      metadata: {name: rule}, spec: {policyName: rule, validationActions: [Deny]}})");
    await_admission("{}", message);
  }

  void limit(std::string_view limits) {
    apply(
        formatted("{{apiVersion: v1, kind: LimitRange, metadata: {{name: limits}}, spec: {{limits: [{}]}}}}", limits));
  }

  /// For the pool linux only. The words show in a pod that it has changed.
  void inject(const Injector::Mutation& mutation, std::string_view words) {
    injector_.set([mutation](JsonObject& pod, bool is_dry_run) {
      if (is_of(pod, "linux")) mutation(pod, is_dry_run);
    });
    apply(injector_.configuration());
    await_admission("{}", words);
  }

  Injector injector_{[](JsonObject&, bool) {}};
};

TEST_F(Admitted, APlaceholderHasTheLabelsThatAPolicyDemandsAndIsNeverReady) {
  demand("has(object.metadata.labels) && 'team' in object.metadata.labels", "pods need a team");
  apply(R"({apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: team},
    spec: {minAvailable: 1, selector: {matchLabels: {team: ci}}}})");
  add_node("a", 2);
  apply_pool("linux", 1, "{reserve: {spare: 2}, template: {metadata: {labels: {team: ci}}}}");
  EVENTUALLY(offer("linux") == 2);
  for (const Json& pod : pods("linux", "runner-placeholder"))
    EXPECT_EQ(at(pod, "status.conditions").find("type", "Ready")["status"].view(), "False");
  const auto budget = [&](std::string_view field) {
    const Json object = get(kube::disruption_budgets, "team");
    return at(object, field).integer(-1);
  };
  EVENTUALLY(budget("status.expectedPods") == 2);
  EXPECT_EQ(budget("status.currentHealthy"), 0);
  expect_room_for("linux", 2);
}

TEST_F(Admitted, APolicyThatOnlyThePlaceholderBreaksIsNamedWithARemedyThatWorks) {
  demand("object.spec.containers.all(c, c.image.startsWith('localhost/'))", "images must be local");
  add_node("a", 1);
  const std::string_view runner =
      "template: {spec: {containers: [{name: runner, image: localhost/runner, resources: {requests: {cpu: 1}}}]}}";
  apply_pool("linux", runner);
  EVENTUALLY(explained("linux").contains("images must be local"));
  EXPECT_THAT(explained("linux"), HasSubstr("set reserve.image"));
  const auto rendered = run({"berth", "render", "--pods", "linux", "--kubeconfig", file("kubeconfig")});
  EXPECT_EQ(rendered.exit_code, 1);
  EXPECT_THAT(rendered.text, HasSubstr("linux-runner-placeholder"));
  apply_pool("linux", formatted("{{{}, reserve: {{image: localhost/pause}}}}", runner));
  expect_room_for("linux", 1);
}

TEST_F(Admitted, ALimitRangeOnContainersAdmitsPlaceholdersScoutsAndTheirPulling) {
  limit("{type: Container, max: {cpu: 1500m}, min: {cpu: 100m}, defaultRequest: {cpu: 100m}, default: {cpu: 1}}");
  await_admission("spec: {containers: [{name: a, image: idle, resources: {requests: {cpu: 1m}}}]}", "minimum cpu");
  add_node("a", 6);
  apply_pool("linux", R"({containerMode: kubernetes, reserve: {prepull: [localhost/job]},
    workflowTemplate: {spec: {containers: [{name: job, resources: {requests: {cpu: 1}}}]}},
    template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 1}}}],
      initContainers: [{name: cache, image: localhost/cache, restartPolicy: Always, resources: {requests: {cpu: 1}}}]}}})");
  EVENTUALLY(offer("linux") == 1);
  EVENTUALLY(to_text(pods("linux", "workflow-placeholder")).contains("localhost/job"));
  EVENTUALLY(condition("linux", "PlaceholdersMatch").contains("True Twins"));
  expect_room_for("linux", 2, "{container: true}");
}

TEST_F(Admitted, ALimitRangeOnPodsLeavesAScoutOfOnePodsSize) {
  limit("{type: Container, default: {cpu: 1}}, {type: Pod, max: {cpu: 1500m}}");
  await_admission("spec: {containers: [{name: a, image: idle}, {name: b, image: idle}]}", "maximum cpu usage per Pod");
  add_node("a", 4);
  apply_pool("linux", 1, R"({containerMode: kubernetes, maxRunners: 2,
    workflowTemplate: {spec: {containers: [{name: job, resources: {requests: {cpu: 1}}}]}}})");
  expect_room_for("linux", 2, "{container: true}");
}

TEST_F(Admitted, AnInjectedSidecarCountsOnceAndAnOptOutIsKept) {
  inject(
      [](JsonObject& pod, bool) {
        if (!object_at(object_at(pod, "metadata"), "labels").contains("no-mesh")) append_sidecar(pod, "mesh", "1");
      },
      "mesh");
  add_node("a", 8);
  apply_pool("linux", 1, "{}");
  ASSERT_NO_FATAL_FAILURE(expect_room_for("linux", 4));
  apply_pool("linux", 4, "template: {metadata: {labels: {no-mesh: 'true'}}}");
  EVENTUALLY(!to_text(pods("linux", "runner-placeholder")).contains(R"("name":"mesh")"));
  expect_room_for("linux", 2);
  EXPECT_THAT(events(), Not(HasSubstr("Differs")));
}

TEST_F(Admitted, ASelectorFromAWebhookOrARuntimeClassPlacesTheSlots) {
  inject([](JsonObject& pod, bool) { object_at(object_at(pod, "spec"), "nodeSelector")["zone"] = "safe"; }, "safe");
  apply(R"({apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: boxed}, handler: boxed,
    overhead: {podFixed: {cpu: 500m}}, scheduling: {nodeSelector: {boxed: "true"}}})");
  add_node("large", 64, "labels: {boxed: 'true'}");
  apply_pool("linux", 1, "template: {spec: {runtimeClassName: boxed}}");
  EVENTUALLY(explained("linux").contains("the label zone=safe"));
  add_node("a", 3, "labels: {zone: safe, boxed: 'true'}");
  expect_room_for("linux", 2);
  EXPECT_THAT(nodes_of("linux", "runner-placeholder"), Each("a"));
}

TEST_F(Admitted, SlotsFollowALimitRangeAndAWebhookThatComeLater) {
  add_node("a", 6);
  apply_pool("linux",
             R"({reserve: {spare: 8}, template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 1}}}],
    initContainers: [{name: cache, image: localhost/cache, restartPolicy: Always}]}}})");
  EVENTUALLY(offer("linux") == 6);
  limit("{type: Container, defaultRequest: {cpu: 1}}");
  EVENTUALLY(offer("linux") == 3);
  inject([](JsonObject& pod, bool) { append_sidecar(pod, "mesh", "1"); }, "mesh");
  EVENTUALLY(offer("linux") == 2 && status("linux", "reserved") == 2);
  expect_room_for("linux", 2);
  EXPECT_THAT(events(), Not(HasSubstr("PodDiffers")));
}

TEST_F(Admitted, AChangeThatNoDryRunShowsIsLearntFromOnePodAndOutlastsARestart) {
  inject([](JsonObject& pod, bool) { object_at(object_at(pod, "metadata"), "labels")["seen"] = "by-webhook"; },
         "by-webhook");
  add_node("a", 4);
  apply_pool("linux", 1, "reserve: {spare: 4}");
  EVENTUALLY(offer("linux") == 4);
  injector_.set([](JsonObject& pod, bool is_dry_run) {
    const Json whole = pod;
    if (!is_dry_run && at(whole, "metadata.labels")["berth.dev/role"].view() == "runner")
      append_sidecar(pod, "audit", "1");
  });
  queue_jobs("linux", 1, "1s");
  expect_all_succeed(1);
  EVENTUALLY(offer("linux") == 2 && status("linux", "reserved") == 2);
  expect_event(HasSubstr("was admitted unlike its slot: it takes 2 of cpu, not 1; new slots follow it"));
  EVENTUALLY(condition("linux", "PlaceholdersMatch").contains("FollowsRealPod"));

  EVENTUALLY(list(kube::controller_revisions, "berth.dev/pool=linux").size() == 1);
  stop_berth(SIGTERM);
  start_berth();
  EVENTUALLY(offer("linux") > 0);
  let_polls_pass("linux", 3);
  EXPECT_EQ(offer("linux"), 2);
}

TEST_F(Admitted, OneRunnerThatSlipsPastAWebhookDoesNotCloseThePool) {
  const auto select = [](JsonObject& pod, bool) { object_at(object_at(pod, "spec"), "nodeSelector")["zone"] = "safe"; };
  inject(select, "safe");
  add_node("a", 2, "labels: {zone: safe}");
  apply_pool("linux", 1, "{}");
  EVENTUALLY(offer("linux") == 1);
  injector_.set([select, has_slipped = false](JsonObject& pod, bool is_dry_run) mutable {
    const bool is_runner = !is_dry_run && !object_at(pod, "spec").contains("readinessGates");
    if (is_of(pod, "linux") && (!is_runner || std::exchange(has_slipped, true))) select(pod, is_dry_run);
  });
  expect_room_for("linux", 2);
  expect_event(HasSubstr("PodDiffers"));
  EXPECT_THAT(condition("linux", "Accepted"), HasSubstr("True"));
}

TEST_F(Admitted, SlotsThatFillAQuotaStillFollowALimitRange) {
  add_node("a", 16);
  // The other pool has two of these.
  apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.cpu: 6}}}");
  apply_pool("linux",
             R"({reserve: {spare: 8}, template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 1}}}],
    initContainers: [{name: cache, image: localhost/cache, restartPolicy: Always}]}}})");
  limit("{type: Container, defaultRequest: {cpu: '0'}}");
  EVENTUALLY(offer("linux") == 4);
  limit("{type: Container, defaultRequest: {cpu: 1}}");
  EVENTUALLY(offer("linux") == 2 && status("linux", "reserved") == 2);
  // Jobs come before the other pool's spares.
  expect_room_for("linux", 3);
}

TEST_F(Admitted, APlaceholderThatIsShrunkAsItIsAdmittedIsNotOffered) {
  inject(
      [](JsonObject& pod, bool) {
        JsonObject& spec = object_at(pod, "spec");
        object_at(object_at(pod, "metadata"), "labels")["seen"] = "by-webhook";
        if (!spec.contains("readinessGates")) return;
        spec.erase("initContainers");
        spec["containers"].at(0).as_object()["resources"] = yaml("requests: {cpu: 10m}");
      },
      "by-webhook");
  add_node("a", 4);
  apply_pool("linux", 1, "{}");
  EVENTUALLY(explained("linux").contains("unlike the pod that it stands for: it takes 10m of cpu, not 1"));
  EXPECT_LE(offer("linux"), 0);
}

TEST_F(Admitted, RenderPrintsThePlaceholderThatBerthCreates) {
  inject([](JsonObject& pod, bool) { append_sidecar(pod, "mesh", "1"); }, "mesh");
  add_node("a", 8);
  apply_pool("linux", 1, "{}");
  EVENTUALLY(offer("linux") == 1);
  const auto rendered = run({"berth", "render", "--pods", "linux", "-o", "json", "--kubeconfig", file("kubeconfig")});
  ASSERT_EQ(rendered.exit_code, 0) << rendered.text;
  const Json all = yaml(rendered.text);
  ASSERT_EQ(at(all, "items").array().size(), 2);
  const auto admitted = try_apply(at(all, "items.1").json(), {"--dry-run=server", "-o", "json"});
  const Json printed = yaml(admitted.text);
  const Json made = pods("linux", "runner-placeholder").at(0);
  for (const char* path : {"spec.containers", "spec.securityContext", "spec.nodeSelector", "metadata.ownerReferences"})
    EXPECT_EQ(at(printed, path).json(), at(made, path).json()) << path;
  EXPECT_EQ(model::decode_pod(printed).shape, model::decode_pod(made).shape);
}

TEST_F(Admitted, AWindowsPoolsPlaceholdersAreWindowsPodsOfTheRestrictedLevel) {
  ASSERT_EQ(kubectl({"label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted"}).exit_code, 0);
  await_admission("{}", "violates PodSecurity");
  add_node("linux", 64);
  add_node("windows", 2, "labels: {kubernetes.io/os: windows}");
  apply_pool("win", 1, "template: {spec: {os: {name: windows}, securityContext: {runAsNonRoot: true}}}");
  ASSERT_NO_FATAL_FAILURE(expect_room_for("win", 2));
  EVENTUALLY(!pods("win", "runner-placeholder").empty());
  const Json placeholder = pods("win", "runner-placeholder").at(0);
  EXPECT_EQ(at(placeholder, "spec.os.name").view(), "windows");
  EXPECT_EQ(at(placeholder, "spec.containers.1.command.0").view(), "cmd");
}

}  // namespace
}  // namespace berth::e2e
