#include "net/files.hpp"
#include "tests/e2e/arch_world.hpp"

namespace berth::e2e {
namespace {

constexpr std::string_view runner_sets = R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: autoscalingrunnersets.actions.github.com}
spec:
  group: actions.github.com
  scope: Namespaced
  names: {kind: AutoscalingRunnerSet, plural: autoscalingrunnersets}
  versions:
    - {name: v1alpha1, served: true, storage: true,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}})";

constexpr std::string_view hook_map = R"(
apiVersion: v1
kind: ConfigMap
metadata: {name: hooks}
data: {pod.yaml: "spec: {containers: [{name: $job, resources: {requests: {cpu: 3}}}]}"})";

/// As the fork's chart leaves it, with the release's own Secret and account.
constexpr std::string_view live_set = R"(
apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata:
  name: gpu
  annotations:
    actions.github.com/cleanup-github-secret-name: github
    actions.github.com/cleanup-kubernetes-mode-service-account-name: gpu-gha-rs-kube-mode
spec:
  githubConfigSecret: github
  listenerTemplate:
    spec:
      containers:
        - name: listener
          env:
            - {name: CAPACITY_AWARE_ENABLED, value: "true"}
            - {name: CAPACITY_AWARE_PROACTIVE_CAPACITY, value: "1"}
            - {name: CAPACITY_AWARE_PLACEHOLDER_TIMEOUT, value: 20m}
            - {name: CAPACITY_AWARE_WORKFLOW_GPU, value: "1"}
            - {name: CAPACITY_AWARE_NODE_FLEET, value: big}
            - {name: CAPACITY_AWARE_RUNNER_NODE_FLEET, value: small}
  template:
    spec:
      serviceAccountName: gpu-gha-rs-kube-mode
      containers:
        - name: runner
          image: runner.invalid/runner:1
          env:
            - {name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s-novolume/index.js}
            - {name: ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, value: /hooks/pod.yaml}
          volumeMounts: [{name: hooks, mountPath: /hooks}]
      volumes: [{name: hooks, configMap: {name: hooks}}])";

class Migration : public World {
 protected:
  /// Pipes what `berth import` prints into kubectl, and gives what both said.
  net::CommandOutput import_and_apply(const Words& flags, std::string_view apply_flags = "") {
    Words words{"bash", "-c",
                formatted(R"(set -o pipefail; export KUBECONFIG=$0/kubeconfig
                             berth import "$@" | kubectl --cache-dir "$0/kubectl-cache" apply {} -f -)",
                          apply_flags),
                file(".")};
    words.append_range(flags);
    return run(std::move(words));
  }

  net::CommandOutput import_values(const std::string& name, std::string_view values,
                                   std::string_view apply_flags = "") {
    const Json base{{"githubConfigUrl", setting("githubUrl")}, {"githubConfigSecret", "github"}};
    EXPECT_TRUE(net::write_file(file("values.yaml"), to_text(merged(base, yaml(values)))));
    return import_and_apply(
        {"-f", file("values.yaml"), "--name", name, "--show-secrets", "--secret-namespace=berth-system"}, apply_flags);
  }

  /// A second operator plays ARC: its listener stops while two of its runners are busy.
  void take_over_a_busy_set() {
    EXPECT_EQ(kubectl({"create", "namespace", "arc"}).exit_code, 0);
    apply(
        formatted("{{apiVersion: v1, kind: Secret, metadata: {{name: github, namespace: arc}}, stringData: "
                  "{{github_token: '{}'}}}}",
                  setting("githubToken")));
    EXPECT_EQ(try_apply(pool_object("docker", "{}"), {"-n", "arc"}).exit_code, 0);
    {
      const Background arc({"berth", "run", "--kubeconfig", file("kubeconfig"), "--components=pools",
                            "--namespaces=arc", "--metrics-addr=0", "--health-probe-addr=0", "--job-webhook-addr=0"},
                           file("arc.log"));
      queue_jobs("docker", 2);
      EVENTUALLY(figure("scaleSets.docker.running") == 2);
      const auto applied = import_values("docker", "containerMode: {type: dind}");
      ASSERT_EQ(applied.exit_code, 0) << applied.text;
      EVENTUALLY(condition("docker", "Conflict").starts_with("True SessionConflict"));
      EVENTUALLY(condition("docker", "Accepted").starts_with("True"));
    }
    control("/scale-sets/drop-session", "name: docker");
    queue_jobs("docker", 1);
    EVENTUALLY(figure("scaleSets.docker.running") == 3);
    control("/jobs/finish");
  }
};

TEST_F(Migration, TakeOverEndsArcsSetOnlyForAPoolAndHoldsItUntilItHasForgottenTheScaleSet) {
  ASSERT_NO_FATAL_FAILURE(start());
  add_node("a", 4);
  const Json arcs = control("/scale-sets", "name: linux");
  apply(runner_sets);
  Json ephemeral = yaml(runner_sets);
  ephemeral.set_at_pointer("/metadata/name", "ephemeralrunnersets.actions.github.com");
  ephemeral.set_at_pointer("/spec/names", yaml("{kind: EphemeralRunnerSet, plural: ephemeralrunnersets}"));
  apply(to_text(ephemeral));
  const Json set =
      yaml(formatted("{{apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet, metadata: "
                     "{{name: linux, finalizers: [arc.test/it], annotations: {{runner-scale-set-id: '{}'}}}}}}",
                     at(arcs, "id").integer()));
  EVENTUALLY(try_apply(set).exit_code == 0);
  const kube::Resource sets{"/apis/actions.github.com/v1alpha1", "autoscalingrunnersets"};
  const Json made = get(sets, "linux");
  const Json child =
      yaml(formatted(R"({{apiVersion: actions.github.com/v1alpha1, kind: EphemeralRunnerSet, metadata: {{name: child,
    ownerReferences: [{{apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet, name: linux, uid: {}}}]}}}})",
                     at(made, "metadata.uid").view()));
  EVENTUALLY(try_apply(child).exit_code == 0);

  const auto take_over = [&](const char* timeout) {
    return run({"berth", "take-over", "linux", "--timeout", timeout, "--kubeconfig", file("kubeconfig")});
  };
  EXPECT_THAT(take_over("200ms").text, HasSubstr("no RunnerPool in default has adopted the scale set"));
  EXPECT_EQ(get(sets, "linux"), made);

  apply_pool("linux");
  const auto done = take_over("2m");
  EXPECT_EQ(done.exit_code, 0) << done.text;
  const Json ended = get(sets, "linux");
  EXPECT_TRUE(at(ended, "metadata.deletionTimestamp"));
  EXPECT_FALSE(at(ended, "metadata.annotations.runner-scale-set-id"));
  EXPECT_THAT(to_text(get({sets.group_path, "ephemeralrunnersets"}, "child").at("metadata")),
              testing::Not(HasSubstr("take-over")));
  EXPECT_EQ(take_over("2m").exit_code, 0) << "it can be run again";

  // The way back: the session is free while a job still runs.
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1);
  remove(kube::runner_pools, "linux");
  EVENTUALLY(report().at_pointer("/scaleSets/linux/sessionOpen") == false);
  EXPECT_EQ(figure("jobs.running"), 1);
  control("/jobs/finish");
  expect_all_succeed(1);
  EVENTUALLY(get(kube::runner_pools, "linux").is_null());
}

TEST_F(Migration, ImportedPoolsTakeOverArcsScaleSetsAndLeaveThemForTheWayBack) {
  ASSERT_NO_FATAL_FAILURE(start_sandbox());
  ASSERT_NO_FATAL_FAILURE(start_berth({"--namespaces=default"}));
  add_node("small", 16, "{labels: {node-fleet: small}, taints: ['node-fleet=small:NoSchedule']}");
  add_node("big", 16,
           "{labels: {node-fleet: big, nvidia.com/gpu: 'true'}, resources: {nvidia.com/gpu: '4'}, taints: "
           "['node-fleet=big:NoSchedule', 'nvidia.com/gpu=true:NoSchedule']}");
  add_node("plain", 16);
  EXPECT_THAT(import_and_apply({}).text, HasSubstr("ARC is not installed"));

  // The jobs wait at GitHub for a scale set that ARC made.
  const Json arcs = control("/scale-sets", "name: gpu");
  queue_jobs("gpu", 3, "100ms", "container: true");
  apply(runner_sets);
  apply(hook_map);
  const Json set = merged(yaml(live_set), yaml(formatted("spec: {{githubConfigUrl: '{}'}}", setting("githubUrl"))));
  EVENTUALLY(try_apply(set).exit_code == 0);
  const auto live = import_and_apply({"--show-secrets"});
  ASSERT_EQ(live.exit_code, 0) << live.text;
  EXPECT_THAT(live.text, HasSubstr("default/gpu: warning: spec.template.spec.serviceAccountName: "));
  remove(kube::config_maps, "hooks");

  const auto shared = import_values(
      "shared",
      "containerMode: {type: kubernetes, kubernetesModeWorkVolumeClaim: {accessModes: [ReadWriteOnce], resources: "
      "{requests: {storage: 1Gi}}}, kubernetesModeAdditionalRoleRules: [{apiGroups: [''], resources: [services], "
      "verbs: [get]}]}");
  ASSERT_EQ(shared.exit_code, 0) << shared.text;
  // The values only name their Secret, so the user makes the copy.
  constexpr std::string_view lead = "make the copy with: ";
  ASSERT_THAT(shared.text, HasSubstr(lead));
  const std::string command(split(shared.text.substr(shared.text.find(lead) + lead.size()), '\n').front());
  const auto copied =
      run({"bash", "-c", "export KUBECONFIG=$0/kubeconfig KUBECACHEDIR=$0/kubectl-cache; " + command, file(".")});
  ASSERT_EQ(copied.exit_code, 0) << copied.text;
  queue_jobs("shared", 1, "100ms", "container: true");
  expect_all_succeed(4);
  ASSERT_NO_FATAL_FAILURE(take_over_a_busy_set());
  expect_all_succeed(7);
  EXPECT_EQ(
      kubectl({"auth", "can-i", "get", "services", "--as=system:serviceaccount:default:shared-berth-runner"}).exit_code,
      0);

  EVENTUALLY(status("gpu", "reserved") >= 1);
  EXPECT_EQ(status("gpu", "scaleSet.id"), at(arcs, "id").integer());
  const JsonArray held = pods("gpu", "workflow-placeholder");
  ASSERT_FALSE(held.empty());
  EXPECT_EQ(at(held.front(), "spec.containers.0.resources.requests").json(), yaml("{cpu: '3', nvidia.com/gpu: '1'}"));
  remove(kube::runner_pools, "gpu");
  EVENTUALLY(get(kube::runner_pools, "gpu").is_null());
  EXPECT_EQ(control("/report", "").at("scaleSets").at("gpu").at("sessionOpen"), false);
  EXPECT_THAT(events(), testing::Not(HasSubstr("ScaleSetDeleted")));

  // Every other field that an import can write, for the CRD's own rules.
  const auto full = import_values("Full_Set", R"(
githubConfigSecret: {github_token: a-token}
runnerGroup: builders
scaleSetLabels: [x64]
minRunners: 1
maxRunners: 9
labels: {team: ci}
annotations: {note: here}
proxy: {http: {url: "http://a:b@127.0.0.1:1"}, https: {url: "http://127.0.0.1:1", credentialSecretRef: p}, noProxy: [x]}
githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ca.pem}}, runnerMountPath: /certs}
template: {spec: {nodeName: plain, restartPolicy: OnFailure, priorityClassName: high}}
listenerTemplate:
  spec:
    containers:
      - name: listener
        env:
          - {name: CAPACITY_AWARE_ENABLED, value: "1"}
          - {name: CAPACITY_AWARE_MAX_BURST_CAPACITY, value: "30"}
          - {name: CAPACITY_AWARE_PLACEHOLDER_TIMEOUT, value: "0"}
          - {name: CAPACITY_AWARE_RECALCULATE_INTERVAL, value: 1500ms}
          - {name: CAPACITY_AWARE_HUD_API_URL, value: "http://127.0.0.1:1/feed"}
          - {name: CAPACITY_AWARE_HUD_API_TOKEN, value: a-token}
          - {name: CAPACITY_AWARE_HUD_FAILURE_MULTIPLIER, value: "9999"}
          - {name: CAPACITY_AWARE_HUD_FAILURE_BASE_CAPACITY, value: "5"}
          - {name: CAPACITY_AWARE_CLUSTER_COUNT, value: "2"}
          - {name: CAPACITY_AWARE_CLUSTER_INDEX, value: "2"}
          - {name: CAPACITY_AWARE_AGE_THRESHOLD_SECONDS, value: "30"}
          - {name: CAPACITY_AWARE_FRESH_MULTIPLIER, value: "0.8"}
          - {name: CAPACITY_AWARE_AGED_MULTIPLIER, value: "2"})",
                                  "--dry-run=server");
  EXPECT_EQ(full.exit_code, 0) << full.text;
  EXPECT_THAT(full.text, HasSubstr("runnerpool.berth.dev/full-set created"));
}

}  // namespace
}  // namespace berth::e2e
