#include <gmock/gmock.h>

#include "base/yaml.hpp"
#include "sandbox/node/admission.hpp"
#include "sandbox/node/hook_pods.hpp"
#include "sandbox/node/inputs.hpp"
#include "sandbox/node/status.hpp"

namespace berth::sandbox {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Json yaml(std::string_view text) {
  return parse_yaml(text).value();
}

TEST(Admission, ReadsQuantities) {
  const std::pair<const char*, std::optional<std::int64_t>> cases[] = {
      {"4", 4000}, {"0.1", 100}, {"250m", 250}, {"1.5Ki", 1'536'000}, {"2k", 2'000'000}, {"1e3", 1'000'000}, {"1u", 1},
      {"", {}},    {"lots", {}}, {"-1", {}},    {"1.2.3", {}},        {"1GB", {}},       {"8Ei", {}}};
  for (const auto& [text, amount] : cases) EXPECT_EQ(parse_thousandths(text), amount) << text;
}

TEST(Admission, CountsAPodAtItsPeak) {
  const std::pair<const char*, std::int64_t> cases[] = {
      {"containers: [{resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 500m}}}]", 1500},
      {"{initContainers: [{resources: {requests: {cpu: 3}}}], containers: [{resources: {requests: {cpu: 1}}}]}", 3000},
      {"{initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 3}}}], "
       "containers: [{resources: {requests: {cpu: 1}}}]}",
       4000},
      {"initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 2}}}]",
       3000},
      {"initContainers: [{resources: {requests: {cpu: 2}}}, {restartPolicy: Always, resources: {requests: {cpu: 1}}}]",
       2000},
      {"{resources: {requests: {cpu: 2}}, overhead: {cpu: 100m}, containers: [{resources: {requests: {cpu: 1}}}]}",
       2100},
  };
  for (const auto& [text, cpu] : cases) {
    const Json spec = yaml(text);
    EXPECT_EQ(effective_requests(spec).at("cpu"), cpu) << text;
  }
}

TEST(Admission, NamesTheResourceThatIsShort) {
  const Resources node{{"cpu", 4000}, {"pods", 2000}};
  EXPECT_FALSE(check_fit({{"cpu", 1000}}, {{"cpu", 3000}}, node));
  EXPECT_EQ(check_fit({{"cpu", 1001}}, {{"cpu", 3000}}, node)->reason, "OutOfcpu");
  EXPECT_EQ(check_fit({{"pods", 1000}}, {{"pods", 2000}}, node)->reason, "OutOfpods");
  EXPECT_EQ(check_fit({{"example.com/gpu", 1000}}, {}, node)->reason, "OutOfexample.com/gpu");
}

TEST(Admission, ChecksPlacement) {
  const Json node = yaml("{metadata: {name: a, labels: {fleet: ci}}, spec: {taints: [{key: k, effect: NoExecute}]}}");
  const auto requiring = [](const std::string& term) {
    return "{tolerations: [{operator: Exists}], affinity: {nodeAffinity: "
           "{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" +
           term + "]}}}}";
  };
  const std::pair<std::string, const char*> cases[] = {
      {"{tolerations: [{key: k}], nodeSelector: {fleet: ci}}", ""},
      {"{tolerations: [{key: k, effect: NoSchedule}]}", "TaintToleration"},
      {"{nodeSelector: {fleet: gpu}}", "NodeAffinity"},
      {requiring("{matchFields: [{key: metadata.name, operator: In, values: [a]}]}"), ""},
      {requiring("{matchExpressions: [{key: fleet, operator: DoesNotExist}]}"), "NodeAffinity"},
  };
  for (const auto& [text, reason] : cases) {
    const Json spec = yaml(text);
    EXPECT_EQ(check_placement(spec, node).value_or(Rejection()).reason, reason) << text;
  }
}

TEST(Inputs, ComeFromSecretsConfigMapsAndThePod) {
  const Json pod = yaml(R"(
metadata: {name: r, annotations: {example.com/hook: downward}}
spec:
  containers:
    - envFrom: [{prefix: X_, configMapRef: {name: map}}, {secretRef: {name: absent, optional: true}}]
      env:
        - {name: JIT, valueFrom: {secretKeyRef: {name: jit, key: token}}}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      volumeMounts:
        - {name: map, mountPath: /etc/hook/}
        - {name: self, mountPath: /etc/hook/one.yaml, subPath: file}
  volumes:
    - {name: map, configMap: {name: map, items: [{key: key, path: deep/t.yaml}]}}
    - name: self
      downwardAPI: {items: [{path: file, fieldRef: {fieldPath: "metadata.annotations['example.com/hook']"}}]}
)");
  const JsonView container = main_container(pod);
  EXPECT_THAT(source_names(pod), ElementsAre("configmaps/map", "secrets/absent", "secrets/jit"));
  EXPECT_EQ(check_volumes(pod, {}).error(), "configmap \"map\" not found");
  Sources sources{{"configmaps/map", {{"key", "mapped"}}}};
  EXPECT_EQ(environment_of(pod, container, sources).error(), "secret \"jit\" not found");
  sources["secrets/jit"] = {};
  EXPECT_THAT(environment_of(pod, container, sources).error(), HasSubstr("couldn't find key token"));
  sources["secrets/jit"]["token"] = "t";
  EXPECT_EQ(environment_of(pod, container, sources).value(),
            (StringMap{{"JIT", "t"}, {"POD", "r"}, {"X_key", "mapped"}}));

  EXPECT_EQ(read_mounted_file(pod, container, "/etc/hook/deep/t.yaml", sources).value(), "mapped");
  EXPECT_EQ(read_mounted_file(pod, container, "/etc/hook/one.yaml", sources).value(), "downward");
  EXPECT_FALSE(read_mounted_file(pod, container, "/etc/hook/key", sources));
  EXPECT_FALSE(read_mounted_file(pod, container, "/elsewhere", sources));
}

TEST(Status, GivesThePhase) {
  const Json pod = yaml("spec: {containers: [{name: runner}]}");
  const Exit stopped{.code = 143};
  const std::pair<PodState, const char*> cases[] = {
      {{}, "Pending"},
      {{.started_at = Time()}, "Running"},
      {{.started_at = Time(), .main_exit = Exit{}, .stop = stopped}, "Succeeded"},
      {{.started_at = Time(), .main_exit = Exit{.code = 7}, .stop = stopped}, "Failed"},
      {{.started_at = Time(), .stop = stopped}, "Failed"},
      {{.stop = stopped, .reason = "OutOfcpu", .rejected = true}, "Failed"},
  };
  for (const auto& [state, phase] : cases) EXPECT_EQ(pod_status(pod, state).at("phase"), phase);
}

TEST(HookPods, StayWithTheRunnerOnlyWhenTheyShareItsVolume) {
  HookContext context{.runner_pod = std::string(60, 'r'), .node = "a"};
  const Json direct = workflow_pod(context, 0);
  EXPECT_EQ(JsonView(direct)["metadata"]["name"].view(), std::string(54, 'r') + "-workflow");
  EXPECT_EQ(JsonView(direct)["spec"]["nodeName"].view(), "a");

  context.environment["ACTIONS_RUNNER_USE_KUBE_SCHEDULER"] = "true";
  const Json scheduled = workflow_pod(context, 0);
  EXPECT_FALSE(JsonView(scheduled)["spec"]["nodeName"]);
  EXPECT_THAT(to_text(scheduled.at("spec").at("affinity")), HasSubstr("kubernetes.io/hostname"));

  context.shares_volume = false;
  const Json apart = workflow_pod(context, 0);
  EXPECT_FALSE(JsonView(apart)["spec"]["affinity"]);
  EXPECT_TRUE(JsonView(apart)["spec"]["initContainers"].find("name", "fs-init"));
}

TEST(HookPods, MergeTheTemplate) {
  const HookContext context{.shares_volume = false, .runner_pod = "r", .extension = yaml(R"(
metadata: {name: ignored, labels: {team: ci}}
spec:
  initContainers: [{name: mine}]
  volumes: [{name: cache}]
  containers:
    - {name: $job, image: ignored, command: [mine], volumeMounts: [{name: cache}]}
    - {name: $absent}
    - {name: job-helper}
)")};
  const Json pod = workflow_pod(context, 1);
  const JsonView spec = JsonView(pod)["spec"];
  const JsonView job = spec["containers"].find("name", "job");
  EXPECT_EQ(pod.at("metadata"), yaml("{name: r-workflow, labels: {runner-pod: r, team: ci}, annotations: {}}"));
  EXPECT_EQ(spec["initContainers"].json(), yaml("[{name: mine}]"));
  EXPECT_EQ(spec["volumes"].array().size(), 4U);
  EXPECT_EQ(spec["containers"].array().size(), 3U);
  EXPECT_NE(job["image"].view(), "ignored");
  EXPECT_THAT(job["command"].strings(), ElementsAre("mine"));
  EXPECT_EQ(job["volumeMounts"].array().size(), 4U);
}

TEST(HookPods, LeaveTheRunnersLabelOffAStepJobsPod) {
  const Json job = container_step({.runner_pod = "r", .extension = yaml("metadata: {labels: {team: ci}}")}, "s", "env");
  EXPECT_EQ(job.at("metadata").at("labels"), yaml("{runner-pod: r, team: ci}"));
  EXPECT_EQ(job.at("spec").at("template").at("metadata").at("labels"), yaml("{team: ci}"));
}

TEST(HookPods, NeedJobsOnlyWithAVolume) {
  const Json rules = yaml("[{apiGroups: [''], resources: [pods, pods/exec, pods/log, secrets], verbs: ['*']}]");
  EXPECT_THAT(missing_permissions({.shares_volume = false}, rules), testing::IsEmpty());
  EXPECT_THAT(missing_permissions({}, rules), ElementsAre("get jobs", "list jobs", "create jobs", "delete jobs"));
}

}  // namespace
}  // namespace berth::sandbox
