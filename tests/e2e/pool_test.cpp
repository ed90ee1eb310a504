// A pool as an object: what is refused, what becomes a condition, and how it ends.
#include <filesystem>

#include "model/pool_spec.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using Pools = World;

TEST_F(Pools, TheCrdsAndTheCliRefuseTheSamePoolsAndNameTheSameField) {
  start_sandbox();
  const std::string burst = "burst: {nodeLabelKey: spot, maxRunners: 1}";
  const std::string exclusive = "burst: {nodeLabelKey: spot, maxRunners: 1, exclusive: true}";
  const std::string apart = "containerMode: kubernetes-novolume, ";
  const std::string sized = "sizing: {measured: {}}, ";
  // Those with an image are WorkerPools. No field means that the pool is good.
  const std::vector<std::pair<std::string, std::string>> cases{
      {"placement: {scaleUpDelay: .5m}", ""},
      {"placement: {scaleUpDelay: '0'}", ""},
      {"placement: {scaleUpDelay: 1us}", "spec.placement.scaleUpDelay"},
      {"placement: {scaleUpDelay: -5m}", "spec.placement.scaleUpDelay"},
      {"placement: {scaleUpDelay: 600}", "spec.placement.scaleUpDelay"},
      {"placement: {eligibility: {ci: true}}", "spec.placement.eligibility.ci"},
      {"placement: {" + exclusive + "}", ""},
      {"placement: {" + burst + "}", "spec.sizing"},
      {"{" + sized + "placement: {" + burst + "}}", ""},
      {"{" + sized + "placement: {" + exclusive + "}}", "spec.sizing"},
      {"{" + sized + "maxRunners: 3, placement: {" + burst + "}}", "spec.maxRunners"},
      {"{" + sized + "autoscale: {}, placement: {" + burst + "}}", "spec.autoscale"},
      {"{" + sized + "placement: {burst: {nodeLabelKey: spot}}}", "spec.placement.burst.maxRunners"},
      {"{" + sized + "placement: {burst: {nodeLabelKey: '', maxRunners: 1}}}", "spec.placement.burst.nodeLabelKey"},
      {"{" + sized + "template: {spec: {containers: [{name: runner}]}}}", ""},
      {"{" + sized + apart + "placement: {" + exclusive + "}, workflowPlacement: {}}", ""},
      {"{" + apart + "workflowPlacement: {" + burst + "}}", "spec.sizing"},
      {"workflowPlacement: {}", "spec.workflowPlacement"},
      {"{autoscale: {memoryBudget: 64Gi}, maxRunners: null}", ""},
      {"sizing: {}", "spec.sizing"},
      {"sizing: {measured: {}, usablePercent: 0}", "spec.sizing.usablePercent"},
      {"sizing: {measured: {headroom: {cpu: 0.5}}, usablePercent: 12.5}", ""},
      {"sizing: {measured: {headroom: {cpu: lots}}}", "spec.sizing.measured.headroom.cpu"},
      {"sizing: {uniform: {nodes: 0, allocatable: {cpu: 1}}}", "spec.sizing.uniform.nodes"},
      {"sizing: {uniform: {nodes: 1, allocatable: {cpu: 1}, baselinePercent: {cpu: 100}}}",
       "spec.sizing.uniform.baselinePercent.cpu"},
      {"github: {secretName: null}", "spec.github.secretName"},
      {"github: {vault: {url: 'https://v', secretName: s, hashicorp: {path: a}}}", "spec.github.vault"},
      {"github: {secretName: null, vault: {url: 'https://v', hashicorp: {path: ci/a, role: r}}}", ""},
      {"github: {secretName: null, vault: {url: 'https://v', hashicorp: {path: ci/../a, role: r}}}",
       "spec.github.vault.hashicorp.path"},
      {"github: {secretName: null, vault: {url: 'https://v', hashicorp: {path: a}}}", "spec.github.vault.secretName"},
      {"github: {secretName: null, vault: {url: 'https://v'}}", "spec.github.vault"},
      {"github: {labels: [a, a]}", "spec.github.labels[1]"},
      {"template: {spec: {nodeselector: {a: b}}}", "spec.template.spec.nodeselector"},
      {"template: {spec: {nodeSelector: {a: true}}}", "spec.template.spec.nodeSelector.a"},
      {"template: {spec: {containers: [{name: runner, resources: {request: {}}}]}}",
       "spec.template.spec.containers[0].resources.request"},
      {"placement: {preferredArch: aarch64}", "spec.placement.preferredArch"},
      {"reserve: {spares: 1}", "spec.reserve.spares"},
      {"{image: w, reserve: {}, template: {resources: {limits: {cpu: 1}}}, sizing: {measured: {}}}", ""},
      {"{image: w, replicas: -1}", "spec.replicas"},
      {"{image: w, sizing: {measured: {}}}", "spec.template"},
      {"{image: w, placement: {burst: {nodeLabelKey: spot, maxWorkers: 1}}}", "spec.sizing"},
      {"{image: w, template: {affinity: {}}}", "spec.template.affinity"},
      {"{image: w, template: {tolerations: [" + join(Words(17, "{key: a}"), ",") + "]}}", "spec.template.tolerations"},
      {"github: {url: 'https://github.com'}", "spec.github.url"},
      {"github: {url: 'ftp://github.com/acme'}", "spec.github.url"},
      {"github: {url: 'https://github.com/a/b/c'}", "spec.github.url"},
      {"github: {deletionPolicy: Keep}", "spec.github.deletionPolicy"},
      {"containerMode: docker", "spec.containerMode"},
      {"minRunners: -1", "spec.minRunners"},
      {"{minRunners: 3, maxRunners: 2}", "spec.minRunners"},
      {"template: {spec: {containers: [{name: main}]}}", "spec.template.spec.containers"},
      {"template: {spec: {nodeName: a}}", "spec.template.spec.nodeName"},
      {"template: {spec: {restartPolicy: Always}}", "spec.template.spec.restartPolicy"},
      {"workflowTemplate: {spec: {}}", "spec.workflowTemplate"},
      {"{containerMode: kubernetes-novolume, workflowTemplate: {spec: {initContainers: [{name: mine}]}}}",
       "spec.workflowTemplate.spec.initContainers"},
      {"reserve: {containerSteps: true}", "spec.reserve.containerSteps"},
      {"reserve: {pendingTimeout: 500ms}", "spec.reserve.pendingTimeout"},
      {"reserve: {pendingTimeout: 1d}", "spec.reserve.pendingTimeout"},
      {"reserve: {schedules: [{start: '8:00', end: '09:00', timeZone: UTC, spare: 1}]}",
       "spec.reserve.schedules[0].start"},
      {"reserve: {schedules: [{start: '08:00', end: '09:00', timeZone: Mars/Olympus, spare: 1}]}",
       "spec.reserve.schedules[0].timeZone"},
      {"reserve: {schedules: [{start: '08:00', end: '09:00', timeZone: UTC, days: [Monday], spare: 1}]}",
       "spec.reserve.schedules[0].days[0]"},
      {"reserve: {schedules: [{start: '08:00', end: '09:00', timeZone: UTC}]}", "spec.reserve.schedules[0]"},
      {"demand: {shard: {index: 2, count: 2}}", "spec.demand.shard.index"}};
  for (const auto& [spec, field] : cases) {
    Json pool = pool_object("tried", spec);
    if (spec.starts_with("{image")) pool.as_object().insert_or_assign("spec", yaml(spec));
    if (spec.starts_with("{image")) pool.at("kind") = "WorkerPool";
    const auto applied = try_apply(pool, {"--dry-run=server"});
    const auto planned = run({"berth", "plan", "-f", file("object.json")});
    EXPECT_EQ(applied.exit_code, field.empty() ? 0 : 1) << spec << applied.text;
    EXPECT_EQ(planned.exit_code, field.empty() ? 0 : 2) << spec << planned.text;
    if (field.empty()) continue;
    EXPECT_THAT(applied.text, testing::AnyOf(HasSubstr(field + ":"), HasSubstr(field + '"'))) << spec;
    EXPECT_THAT(planned.text, HasSubstr(field + ":")) << spec;
  }

  for (const auto& example : std::filesystem::recursive_directory_iterator("examples")) {
    if (example.path().extension() != ".yaml") continue;
    const auto planned = run({"berth", "plan", "-f", example.path()});
    EXPECT_TRUE(planned.exit_code == 0 || planned.text.contains("there is no RunnerPool")) << planned.text;
  }
  const auto examples = kubectl({"apply", "--dry-run=server", "-f", "examples"});
  EXPECT_EQ(examples.exit_code, 0) << examples.text;

  apply_pool("good");
  ASSERT_EQ(kubectl({"patch", "runnerpool", "good", "--subresource=status", "--type=merge", "-p",
                     R"({"status": {"scaleSet": {"id": 1, "origin": "Created"}}})"})
                .exit_code,
            0);
  EXPECT_THAT(try_apply(pool_object("good", "github: {url: 'https://localhost/other'}")).text,
              HasSubstr("is immutable"));
}

TEST_F(Pools, TheCrdsDefaultsAreTheOperators) {
  start_sandbox();
  const std::string_view spec =
      "{github: {caBundle: {configMapName: ca}}, demand: {feed: {url: 'http://localhost/feed'}, shard: {}}, "
      "autoscale: {}, sizing: {measured: {}}, placement: {}}";
  apply_pool("linux", spec);
  const Json bare = pool_object("linux", spec);
  const Json stored = get(kube::runner_pools, "linux");
  ASSERT_EQ(at(stored, "spec.reserve.spare").integer(), 1);
  EXPECT_TRUE(model::decode_pool_spec(stored).spec == model::decode_pool_spec(bare).spec);
}

TEST_F(Pools, WhatOnlyTheOperatorCanFindIsAConditionAndOtherPoolsCarryOn) {
  start();
  add_node("a", 8);
  put_secret("bad-key",
             {{"github_app_id", "1"}, {"github_app_installation_id", "2"}, {"github_app_private_key", "no-pem-here"}});
  put_secret("wrong", {{"github_token", "ghp_unknown"}});
  const std::vector<std::array<std::string, 3>> cases{
      {"no-secret", "github: {secretName: later}", "False SecretMissing: Secret later does not exist"},
      {"bad-key", "github: {secretName: bad-key}", "False SecretInvalid"},
      {"wrong-token", "github: {secretName: wrong}", "False CredentialsRejected"},
      {"no-group", "github: {runnerGroup: nowhere}", "nowhere"},
      {"typo", "template: {spec: {securityContext: {runAsUsr: 1}}}", "False TemplateRejected"},
      {"no-class", "reserve: {priorityClassName: missing}", "False PlaceholderRejected"}};
  for (const auto& [name, spec, told] : cases) apply_pool(name, spec);
  // Nothing listens on that port, so the API server answers 500.
  apply(R"({apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: down},
    webhooks: [{name: down.example.com, clientConfig: {url: "https://127.0.0.1:1"}, sideEffects: None,
      admissionReviewVersions: [v1], objectSelector: {matchLabels: {berth.dev/pool: blocked}},
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]})");
  apply_pool("no-requests", "template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 0}}}]}}");
  apply_pool("good");

  queue_jobs("good", 2, "100ms");
  expect_all_succeed(2);
  for (const auto& [name, spec, told] : cases) {
    EVENTUALLY(condition(name, "Ready").contains(told)) << name;
    EXPECT_LE(figure(formatted("scaleSets.{}.peakAdvertised", name)), 0) << name;
  }
  EXPECT_THAT(condition("no-requests", "HasRequests"), testing::StartsWith("False NoRequests"));

  apply_pool("blocked");
  EVENTUALLY(condition("blocked", "Accepted").contains("down.example.com"));

  put_secret("later", {{"github_token", setting("githubToken")}});
  EVENTUALLY(offer("no-secret") == 1 && condition("no-secret", "Ready").starts_with("True"));
}

TEST_F(Pools, ASecondPoolOnOneScaleSetIsInConflictUntilTheFirstGoes) {
  start();
  add_node("a", 8);
  apply_pool("linux", "github: {deletionPolicy: Retain}");
  EVENTUALLY(offer("linux") == 1);
  apply_pool("another", "{github: {scaleSetName: LINUX}, reserve: {spare: 3}}");
  EVENTUALLY(condition("another", "Conflict").starts_with("True ScaleSetClaimed: pool default/linux"));
  EXPECT_THAT(pods("another", "runner-placeholder"), testing::IsEmpty());

  patch(kube::runner_pools, "another", "spec: {github: {scaleSetName: linux}}");
  remove(kube::runner_pools, "linux");
  EVENTUALLY(offer("linux") == 3 && condition("another", "Conflict").starts_with("False"));
  expect_event(HasSubstr("ScaleSetAdopted"));
}

TEST_F(Pools, DeletionWaitsForBusyRunnersAndRemovesOnlyAScaleSetThatBerthCreated) {
  start();
  add_node("a", 16);
  control("/scale-sets", "name: adopted");
  control("/scale-sets", "name: overridden");
  apply_pool("created", "minRunners: 1");
  apply_pool("adopted");
  apply_pool("overridden", "github: {deletionPolicy: Delete}");
  for (const char* pool : {"created", "adopted", "overridden"}) queue_jobs(pool, 1);
  EVENTUALLY(figure("jobs.running") == 3);

  EXPECT_EQ(kubectl({"delete", "runnerpool", "created", "--wait=false", "--cascade=foreground"}).exit_code, 0);
  remove(kube::runner_pools, "adopted");
  remove(kube::runner_pools, "overridden");
  EVENTUALLY(condition("created", "Ready") == "False Deleting: waiting for 1 runner to end" && offer("created") == 0);
  let_polls_pass("created", 2);
  EXPECT_EQ(figure("jobs.running"), 3);

  control("/jobs/finish");
  EVENTUALLY(list(kube::runner_pools).empty());
  expect_all_succeed(3);
  EXPECT_EQ(offer("created"), -1);
  EXPECT_EQ(offer("overridden"), -1);
  EXPECT_EQ(figure("scaleSets.adopted.registeredRunners"), 0);
  for (const kube::Resource resource : {kube::pods, kube::secrets, kube::service_accounts, kube::disruption_budgets})
    EVENTUALLY(list(resource, "berth.dev/pool").empty()) << resource.plural;
}

TEST_F(Pools, DeletionEndsWhenTheCredentialsWentFirst) {
  start();
  add_node("a", 8);
  apply_pool("linux", "minRunners: 1");
  queue_jobs("linux", 1);
  EVENTUALLY(status("linux", "runners.busy") == 1 && status("linux", "runners.idle") == 1);

  EVENTUALLY(std::ranges::contains(decoded("linux", "runner"), model::Protection::budget, &model::Pod::protection));

  // The next process never sees them.
  stop_berth(SIGTERM);
  remove(kube::secrets, "github");
  remove(kube::runner_pools, "linux");
  start_berth();
  EVENTUALLY(pods("linux", "runner").size() == 1);
  EXPECT_EQ(figure("jobs.running"), 1);
  control("/jobs/finish");
  EVENTUALLY(list(kube::runner_pools).empty() && list(kube::pods).empty());
  expect_all_succeed(1);
  EXPECT_THAT(berth_log(), HasSubstr("ScaleSetLeft"));
}

}  // namespace
}  // namespace berth::e2e
