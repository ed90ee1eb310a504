// What the templates become, and how pods and amounts are read.
#include "base/text.hpp"
#include "manifest/container_modes.hpp"
#include "manifest/objects.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

Json pod_of(std::string_view spec, const plan::NewPod& pod) {
  return manifest::make_pod(blueprint_of(spec), {.key = {"ci", "linux"}}, pod, "1");
}

Json hook_template_of(std::string_view spec) {
  const Json runner = pod_of(spec, {.name = "r", .role = Role::runner});
  return yaml(JsonView(runner)["metadata"]["annotations"][manifest::hook_template_annotation].view());
}

TEST(Quantities, AreExact) {
  const std::vector<std::pair<std::string_view, model::Milli>> cases{
      {"2", 2000},       {"500m", 500},      {".5", 500}, {"1.", 1000}, {"1Ki", 1'024'000}, {"1.5Ki", 1'536'000},
      {"1k", 1'000'000}, {"1e3", 1'000'000}, {"1E-3", 1}, {"100n", 1},  {"+0", 0}};
  for (const auto& [text, amount] : cases) EXPECT_EQ(model::parse_quantity(text), amount) << text;
  for (const char* text : {"", "-1", "1 Gi", "1gi", "1K", "1.2.3", ".", "Gi", "1e", "9Ei", "1e999"})
    EXPECT_FALSE(model::parse_quantity(text)) << text;
  EXPECT_EQ(model::format_quantity(1500), "1500m");
  EXPECT_EQ(model::format_quantity(model::parse_quantity("2048Mi").value()), "2Gi");
}

TEST(Requests, CountInitContainersSidecarsOverheadAndPodLevelFigures) {
  const std::vector<std::pair<std::string_view, model::Milli>> cases{
      {"containers: [{resources: {requests: {cpu: 1}}}, {resources: {limits: {cpu: 2}}}, {}]", 3000},
      {R"({initContainers: [{resources: {requests: {cpu: 2}}}, {restartPolicy: Always, resources: {requests: {cpu: .25}}},
        {resources: {requests: {cpu: 1.9}}}], containers: [{resources: {requests: {cpu: 1.5}}}], overhead: {cpu: .1}})",
       2250},
      {"{resources: {requests: {cpu: 4}}, containers: [{resources: {requests: {cpu: 1}}}], overhead: {cpu: 1}}", 5000}};
  for (const auto& [text, cpu] : cases) {
    const Json spec = yaml(text);
    EXPECT_EQ(model::effective_requests(spec)["cpu"], cpu) << text;
  }
}

TEST(Placeholders, ArePlacedAndLabelledAsTheirPodIsAndGetNoneOfItsSecrets) {
  const std::string_view spec = R"(template:
    metadata: {labels: {spread: ci, app: web}}
    spec:
      nodeSelector: {fleet: x}
      tolerations: [{key: x, operator: Exists}]
      schedulerName: packer
      runtimeClassName: kata
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
        {matchExpressions: [{key: class, operator: DoesNotExist}]}]}}}
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, labelSelector: {matchLabels: {spread: ci}}}]
      volumes: [{name: keys, secret: {secretName: keys}}]
      containers: [{name: runner, resources: {requests: {cpu: 2}, limits: {example.com/gpu: 1}}}])";
  const Json real = pod_of(spec, {.name = "r", .role = Role::runner});
  const Json made = pod_of(spec, {.name = "s", .lifetime = 9min});
  const JsonView placeholder = JsonView(made)["spec"];
  for (const char* field :
       {"nodeSelector", "tolerations", "schedulerName", "runtimeClassName", "affinity", "topologySpreadConstraints"}) {
    EXPECT_EQ(placeholder[field].json(), real.at("spec").at(field)) << field;
  }
  EXPECT_TRUE((model::decode_pod(made).requests - model::decode_pod(real).requests).is_zero());
  EXPECT_TRUE((model::decode_pod(real).requests - model::decode_pod(made).requests).is_zero());
  EXPECT_EQ(placeholder["activeDeadlineSeconds"].integer(), 540);
  EXPECT_FALSE(placeholder["volumes"]);
  EXPECT_TRUE(JsonView(made)["metadata"]["labels"]["spread"]);
  EXPECT_TRUE(JsonView(made)["metadata"]["labels"]["app"]);
  EXPECT_THAT(to_text(made), Not(HasSubstr("JITCONFIG")));
}

TEST(Placeholders, APinNarrowsEveryTermAndNeverSetsTheNodeName) {
  const Json pod = pod_of(R"(template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
    {nodeSelectorTerms: [{matchExpressions: [{key: x, operator: Exists}]}, {matchExpressions: [{key: z, operator: Exists}]}]}}}}})",
                          {.name = "s", .node = "a"});
  const model::PodShape shape = model::decode_shape(JsonView(pod)["spec"]);
  const StringMap::value_type os{"kubernetes.io/os", "linux"};
  EXPECT_TRUE(suits({.name = "a", .labels = {os, {"z", ""}}}, shape));
  EXPECT_FALSE(suits({.name = "a", .labels = {os}}, shape));
  EXPECT_FALSE(suits({.name = "b", .labels = {os, {"x", ""}, {"z", ""}}}, shape));
  EXPECT_EQ(model::decode_pod(pod).pinned_to, "a");
  EXPECT_EQ(model::decode_pod(pod).node, "");
}

TEST(Workflows, TheHookTemplateAndThePlaceholderAgreeAndTheRunnerGetsNoneOfIt) {
  const std::string_view spec = R"({containerMode: kubernetes-novolume, reserve: {prepull: [localhost/job:1]},
    workflowTemplate: {spec: {
      nodeSelector: {gpu: "true"}, tolerations: [{key: gpu, operator: Exists}], schedulerName: numa,
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
        {matchExpressions: [{key: class, operator: In, values: [release]}]}]}}},
      containers: [{name: job, resources: {limits: {cpu: 8, example.com/gpu: 2}}}]}}})";
  const Json hook = hook_template_of(spec);
  const Json workflow = pod_of(spec, {.name = "w", .role = Role::workflow_placeholder});
  const Json runner = pod_of(spec, {.name = "s"});
  EXPECT_EQ(hook.at("spec").at("nodeSelector"), workflow.at("spec").at("nodeSelector"));
  EXPECT_EQ(runner.at("spec").at("nodeSelector"), yaml("{kubernetes.io/os: linux}"));
  for (const char* field : {"tolerations", "schedulerName", "affinity"}) {
    EXPECT_EQ(hook.at("spec").at(field), workflow.at("spec").at(field)) << field;
    EXPECT_FALSE(JsonView(runner)["spec"][field]) << field;
  }
  const model::Resources needed = model::decode_pod(hook).requests;
  const model::Resources held = model::decode_pod(workflow).requests;
  EXPECT_TRUE(needed.fits_in(held) && held.fits_in(needed));
  EXPECT_TRUE(model::decode_pod(hook).gated);
  EXPECT_TRUE(JsonView(hook)["spec"]["containers"].find("name", "$job"));
  EXPECT_TRUE(JsonView(workflow)["spec"]["containers"].find("image", "localhost/job:1"));
}

TEST(Protection, OnlyWhatServesAJobHoldsItsNode) {
  const auto marks = [](const Json& pod) {
    const JsonView metadata = JsonView(pod)["metadata"];
    return formatted("{} {} {}", metadata["labels"][model::label::guarded].string("-"),
                     metadata["annotations"][model::annotation::safe_to_evict].string("-"),
                     metadata["annotations"][model::annotation::do_not_disrupt].string("-"));
  };
  EXPECT_EQ(marks(pod_of("{}", {.name = "s"})), "- true -");
  EXPECT_EQ(marks(pod_of("{}", {.name = "r", .role = Role::runner, .protection = model::Protection::full})),
            "true false true");
  EXPECT_EQ(marks(hook_template_of("containerMode: kubernetes")), "true false true");
  const Json budget = manifest::disruption_budget({.key = {"ci", "linux"}}, {});
  EXPECT_TRUE(budget.at("spec").at("minAvailable").is_int64());
  EXPECT_TRUE(JsonView(budget)["spec"]["selector"]["matchLabels"][model::label::guarded]);
}

TEST(Revisions, ChangeOnlyWithWhatPodsAreMadeOf) {
  const manifest::Blueprint usual = blueprint_of("{}");
  const manifest::Blueprint resized = blueprint_of("{maxRunners: 4, reserve: {spare: 9}}");
  const manifest::Blueprint relabelled = blueprint_of("template: {metadata: {labels: {a: b}}}");
  const manifest::Blueprint moved = blueprint_of("template: {spec: {nodeSelector: {a: b}}}");
  EXPECT_EQ(resized.revision, usual.revision);
  EXPECT_EQ(resized.shape.id, usual.shape.id);
  EXPECT_NE(relabelled.revision, usual.revision);
  EXPECT_EQ(relabelled.shape.id, usual.shape.id);
  EXPECT_NE(moved.shape.id, usual.shape.id);
}

TEST(Placeholders, CarryTheAddedLabelsThatAnAntiAffinitySelects) {
  const Json pod =
      pod_of(R"(template: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
    {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {actions.github.com/scale-set-name: linux}}}]}}}})",
             {.name = "s"});
  EXPECT_EQ(JsonView(pod)["metadata"]["labels"]["actions.github.com/scale-set-name"].view(), "linux");
}

TEST(Workflows, ASteeredPodGetsOntoACordonedNodeAndOnlyAsALastResortOntoOneThatAnAutoscalerRemoves) {
  const auto gets_past = [](const Json& patch, const char* taint) {
    return suits({.name = "a", .taints = {{taint, "", "NoSchedule"}}}, model::decode_shape(JsonView(patch)["spec"]));
  };
  const Json steered = manifest::steer_patch({.node = "a"}, {}, {});
  EXPECT_TRUE(gets_past(steered, "node.kubernetes.io/unschedulable"));
  for (const char* taint : {"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}) {
    EXPECT_FALSE(gets_past(steered, taint)) << taint;
    EXPECT_TRUE(gets_past(manifest::removal_toleration_patch(steered), taint)) << taint;
  }
}

TEST(Workflows, TheRunnerCanWriteItsVolumesAndTheHookAddsNoAffinity) {
  const Json runner = pod_of("containerMode: kubernetes", {.name = "r", .role = Role::runner});
  EXPECT_EQ(JsonView(runner)["spec"]["securityContext"]["fsGroup"].integer(), 1001);
  const Json hook = hook_template_of(
      "{containerMode: kubernetes-novolume, workflowTemplate: {spec: {securityContext: {runAsUser: 5}}}}");
  EXPECT_EQ(hook.at("spec").at("securityContext"), yaml("{runAsUser: 5, fsGroup: 1001}"));
  EXPECT_EQ(hook.at("spec").at("affinity"), yaml("{}"));
}

TEST(Dind, TheUsersMountsAreKeptAndWinByPath) {
  const Json pod =
      pod_of(R"({containerMode: dind, template: {spec: {containers: [{name: runner}, {name: dind, volumeMounts: [
    {name: etc, mountPath: /a, subPath: a}, {name: etc, mountPath: /b, subPath: b}, {name: mine, mountPath: /var/run}]}]}}})",
             {.name = "r", .role = Role::runner});
  const JsonView mounts = JsonView(pod)["spec"]["initContainers"].find("name", "dind")["volumeMounts"];
  EXPECT_EQ(mounts.array().size(), 5);
  EXPECT_EQ(mounts.find("mountPath", "/var/run")["name"].view(), "mine");
}

}  // namespace
}  // namespace berth::decisions
