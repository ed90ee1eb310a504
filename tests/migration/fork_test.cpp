// The settings of the placeholder fork, and hook templates.
#include "tests/migration/support.hpp"

namespace berth::migration {
namespace {

/// "A=1 B=2" as the listener's variables, in a pool that has two pods for a job.
std::string fork_values(std::string_view settings) {
  JsonArray env;
  for (const std::string& setting : split(formatted("ENABLED=true RUNNER_NODE_FLEET=small {}", settings), ' ')) {
    if (setting.empty()) continue;
    const std::size_t equals = setting.find('=');
    JsonObject entry{{"name", "CAPACITY_AWARE_" + setting.substr(0, equals)}};
    if (equals != std::string::npos) entry["value"] = setting.substr(equals + 1);
    if (equals == std::string::npos) entry["valueFrom"] = yaml("secretKeyRef: {name: hud, key: token}");
    env.emplace_back(std::move(entry));
  }
  return formatted(
      "containerMode: {{type: kubernetes-novolume}}\nlistenerTemplate: {{spec: {{containers: [{{name: listener, env: "
      "{}}}]}}}}\n",
      to_text(env));
}

constexpr std::string_view required_rules =
    "workflowTemplate.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0."
    "matchExpressions";
constexpr std::string_view job_resources = "workflowTemplate.spec.containers.0.resources";

struct Setting {
  std::string_view settings;
  /// A path in the pool's spec, and exactly what is there.
  std::string_view path;
  std::string_view value;
  /// What a warning says after the prefix. Empty: no warning names a setting.
  std::string_view warning;
};

TEST_F(Import, EverySettingOfTheForkIsCarriedOverOrNamed) {
  const std::vector<Setting> table{
      {"", "reserve", "{spare: 0}"},
      {"ENABLED=false", "reserve", "null", "ENABLED is false"},
      {"ENABLED=yes PROACTIVE_CAPACITY=3", "reserve", "null", "PROACTIVE_CAPACITY is left out: it has no effect"},
      {"PROACTIVE_CAPACITY=7", "reserve.spare", "7"},
      {"PROACTIVE_CAPACITY=5000", "reserve.spare", "1000", "PROACTIVE_CAPACITY is out of range, and counts as 1000"},
      {"PROACTIVE_CAPACITY=few", "reserve.spare", "0", "PROACTIVE_CAPACITY is not a whole number"},
      {"MAX_BURST_CAPACITY=30", "reserve.max", "30"},
      {"MAX_BURST_CAPACITY=0", "reserve.max", "null"},
      {"PLACEHOLDER_TIMEOUT=20m", "reserve.pendingTimeout", "20m"},
      {"PLACEHOLDER_TIMEOUT=-1s", "reserve.pendingTimeout", "'0'"},
      {"REPORT_INTERVAL=10s", "reserve", "{spare: 0}", "REPORT_INTERVAL is left out"},
      {"ENABLE_NODE_SCHEDULABILITY_CHECK=false", "reserve", "{spare: 0}",
       "ENABLE_NODE_SCHEDULABILITY_CHECK is left out"},
      {"RUNNER_CPU=1000m", "template.spec.containers.0.resources.requests", "{cpu: 1, memory: 512Mi}"},
      {"RUNNER_CPU=2", "template.spec.containers.0.resources.requests.cpu", "1",
       "RUNNER_CPU differs from the pod's own"},
      {"RUNNER_MEMORY=1Gi", "template.spec.containers.0.resources.requests.memory", "1Gi"},
      {"NODE_FLEET=big RUNNER_CLASS=release", "template.spec.nodeSelector", "{node-fleet: small}"},
      {"RUNNER_CLASS=release WORKFLOW_GPU=1", "template.spec.affinity", "null"},
      {"", "template.spec.tolerations.0", "{key: node-fleet, operator: Equal, value: small, effect: NoSchedule}"},
      {"RUNNER_NODE_FLEET=", "template.spec.nodeSelector", "null", "RUNNER_NODE_FLEET is not set"},
      {"WORKFLOW_CPU=8 WORKFLOW_MEMORY=16Gi WORKFLOW_DISK=150Gi WORKFLOW_GPU=0", job_resources,
       "{requests: {cpu: '8', memory: 16Gi, ephemeral-storage: 150Gi}}"},
      {"WORKFLOW_MEMORY=16GB", job_resources, "null", "WORKFLOW_MEMORY is not a quantity"},
      {"WORKFLOW_GPU=4", job_resources, "{requests: {nvidia.com/gpu: '4'}, limits: {nvidia.com/gpu: '4'}}"},
      {"WORKFLOW_GPU=4 RUNNER_CLASS=release", required_rules,
       "[{key: osdc.io/runner-class, operator: In, values: [release]}, {key: nvidia.com/gpu, operator: In, values: "
       "['true']}]"},
      {"RUNNER_CLASS=", required_rules, "[{key: osdc.io/runner-class, operator: DoesNotExist}]"},
      {"WORKFLOW_SCHEDULER_NAME=numa", "workflowTemplate.spec.schedulerName", "numa"},
      {"NODE_FLEET=big", "workflowTemplate.spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution",
       "[{weight: 50, preference: {matchExpressions: [{key: node-fleet, operator: In, values: [big]}]}}]"},
      {"NODE_FLEET=big WORKFLOW_GPU=1", "workflowTemplate.spec.tolerations",
       "[{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}, {key: node-fleet, operator: Equal, value: big, "
       "effect: NoSchedule}, {key: instance-type, operator: Exists, effect: NoSchedule}]"},
      {"HUD_API_TOKEN", "demand",
       "feed: {url: 'https://hud.pytorch.org/api/clickhouse/queued_jobs_aggregate', secretName: default-hud}"},
      {"HUD_API_TOKEN HUD_API_URL=https://feed.example/q RECALCULATE_INTERVAL=30s HUD_FAILURE_MULTIPLIER=1 "
       "HUD_FAILURE_BASE_CAPACITY=90",
       "demand.feed",
       "{url: 'https://feed.example/q', secretName: default-hud, interval: 30s, failureMultiplier: 1, failureBase: "
       "90}"},
      {"HUD_API_TOKEN RECALCULATE_INTERVAL=0", "demand.feed.interval", "null", "RECALCULATE_INTERVAL is left out"},
      {"HUD_API_URL=https://feed.example/q", "demand", "null", "HUD_API_URL is left out: without a token"},
      {"HUD_API_TOKEN CLUSTER_COUNT=3 CLUSTER_INDEX=1 AGE_THRESHOLD_SECONDS=900 FRESH_MULTIPLIER=0.8 AGED_MULTIPLIER=2",
       "demand.shard", "{index: 1, count: 3, ageThreshold: 15m, freshMultiplier: 0.8, agedMultiplier: 2}"},
      {"HUD_API_TOKEN CLUSTER_COUNT=2 CLUSTER_INDEX=5 AGE_THRESHOLD_SECONDS=5", "demand.shard",
       "{index: 1, count: 2, ageThreshold: 1m}", "CLUSTER_INDEX is out of range"},
      {"HUD_API_TOKEN CLUSTER_COUNT=3", "demand.shard", "null", "CLUSTER_COUNT is left out: the fork shards only"},
      {"HUD_API_TOKEN FRESH_MULTIPLIER=NaN", "demand.shard", "null", "FRESH_MULTIPLIER is not a number"},
      {"PROACTIVE_CAPACITY", "reserve.spare", "0", "PROACTIVE_CAPACITY is left out: its valueFrom"},
      {"ORGS=a", "reserve", "{spare: 0}", "ORGS is left out: it is not a known setting"}};
  for (const Setting& row : table) {
    SCOPED_TRACE(row.settings);
    const Outcome outcome = import_over(fork_values(row.settings));
    const Json pool = outcome.pool();
    EXPECT_EQ(at(pool, formatted("spec.{}", row.path)).json(), yaml(row.value));
    EXPECT_EQ(outcome.errors.contains(formatted("CAPACITY_AWARE_{}", row.warning)), !row.warning.empty())
        << outcome.errors;
  }
  const Outcome one_pod = import_over(fork_values("WORKFLOW_CPU=8") + "---\ncontainerMode: {type: dind}");
  EXPECT_THAT(one_pod.errors, HasSubstr("WORKFLOW_CPU is left out: only the Kubernetes modes"));
}

std::string runner_with(std::string_view file, std::string_view mount, std::string_view volume) {
  return formatted(R"(
containerMode: {{type: kubernetes-novolume}}
template:
  spec:
    priorityClassName: runner
    containers:
      - name: runner
        resources: {{requests: {{cpu: 1}}}}
        env: [{{name: ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, value: {}}}]
        volumeMounts: [{{name: hook, {}}}]
    volumes: [{{name: hook, {}}}]
)",
                   file, mount, volume);
}

constexpr std::string_view hook_map = R"(apiVersion: v1
kind: ConfigMap
metadata: {name: hooks}
data:
  pod.yaml: |
    metadata: {labels: {a: b}}
    spec:
      priorityClassName: job
      nodeSelector: {osdc.io/runner-class: release}
      containers:
        - {name: $job, resources: {limits: {cpu: 4}}}
        - {name: $redis, resources: {limits: {cpu: 1}}}
)";

TEST_F(Import, AHookTemplateBecomesTheWorkflowTemplateHoweverItIsMounted) {
  const Json wanted = yaml(
      "{metadata: {labels: {a: b}}, spec: {priorityClassName: job, nodeSelector: {osdc.io/runner-class: release}, "
      "containers: "
      "[{name: job, resources: {limits: {cpu: 4}}}, {name: $redis, resources: {limits: {cpu: 1}}}]}}");
  for (const std::string& values :
       {runner_with("/h/pod.yaml", "mountPath: /h/", "configMap: {name: hooks}"),
        runner_with("/h/a/b", "mountPath: /h", "configMap: {name: hooks, items: [{key: pod.yaml, path: a/b}]}"),
        runner_with("/etc/t.yaml", "mountPath: /etc/t.yaml, subPath: pod.yaml", "configMap: {name: hooks}"),
        runner_with("/h/pod.yaml", "mountPath: /h", "projected: {sources: [{configMap: {name: hooks}}]}")}) {
    SCOPED_TRACE(values);
    const Outcome outcome = import_files({std::string(minimal), values, std::string(hook_map)});
    const Json pool = outcome.pool();
    EXPECT_EQ(at(pool, "spec.workflowTemplate").json(), wanted);
    EXPECT_EQ(at(pool, "spec.template.spec").json(),
              yaml("{priorityClassName: runner, containers: [{name: runner, resources: {requests: {cpu: 1}}}]}"));
    for (const std::string& warning : split(trim(outcome.errors), '\n'))
      EXPECT_THAT(warning, testing::ContainsRegex(
                               "warning: (--namespace|githubConfigSecret|template.spec.serviceAccountName): "))
          << "only the Secret and the account move";
  }
}

TEST_F(Import, AHookTemplateThatCannotBeUsedIsNamed) {
  const std::string base(minimal);
  const std::string values = runner_with("/h/pod.yaml", "mountPath: /h", "configMap: {name: hooks}");
  EXPECT_THAT(import_files({base, values}).errors, HasSubstr("it needs the ConfigMap hooks with the key pod.yaml"));
  EXPECT_THAT(import_files({base, runner_with("/h/pod.yaml", "mountPath: /h", "emptyDir: {}")}).errors,
              HasSubstr("names no file of a ConfigMap"));
  EXPECT_THAT(import_files({base, std::string(hook_map)}).errors,
              HasSubstr("2.yaml:2: warning: kind: nothing is taken from ConfigMap hooks"));

  const Outcome shared = import_files({base, values, formatted("{}  wrapper.js: x\n", hook_map)});
  EXPECT_THAT(shared.errors, HasSubstr("keep the ConfigMap hooks"));
  EXPECT_THAT(shared.output, HasSubstr("mountPath: /h"));

  const Outcome broken = import_files(
      {base, values, formatted("{}        - {{name: x, resources: {{limits: {{cpu: lots}}}}}}\n", hook_map)});
  EXPECT_EQ(broken.exit_code, 2);
  EXPECT_THAT(broken.errors, HasSubstr("3.yaml:5: data.pod.yaml.spec.containers[2].resources.limits.cpu: "));
}

TEST_F(Import, TheHookTemplateWinsOverTheForksCopyOfIt) {
  const Outcome outcome =
      import_files({std::string(minimal), runner_with("/h/pod.yaml", "mountPath: /h", "configMap: {name: hooks}"),
                    fork_values("WORKFLOW_CPU=8 WORKFLOW_MEMORY=1Gi RUNNER_CLASS=release"), std::string(hook_map)});
  const Json pool = outcome.pool();
  EXPECT_EQ(at(pool, formatted("spec.{}", job_resources)).json(), yaml("{limits: {cpu: 4}, requests: {memory: 1Gi}}"));
  EXPECT_FALSE(at(pool, "spec.workflowTemplate.spec.affinity"));
  EXPECT_EQ(at(pool, "spec.reserve").json(),
            yaml("{spare: 0, priorityClassName: placeholder-runner, workflowPriorityClassName: placeholder-workflow}"));
  EXPECT_THAT(outcome.errors, HasSubstr("WORKFLOW_CPU differs"));
  EXPECT_THAT(outcome.errors, Not(HasSubstr("RUNNER_CLASS")));
}

}  // namespace
}  // namespace berth::migration
