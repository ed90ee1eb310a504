// What a placeholder keeps of its pod, and what a pod takes of its node and its quotas.
#include "base/text.hpp"
#include "manifest/revision.hpp"
#include "manifest/twin/outline.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

std::string twin_amounts(const model::Resources& resources) {
  return to_canonical_text(resources.to_json());
}

TEST(Twins, RunNothingAndGetNoPrivilege) {
  const Json twin = blueprint_of(R"({containerMode: dind, template: {
    metadata: {annotations: {prometheus.io/scrape: "true", mesh/inject: "false"}},
    spec: {securityContext: {runAsUser: 0}, containers: [{name: runner, env: [{name: KEY, value: hunter2}],
      livenessProbe: {exec: {command: [check]}}, ports: [{name: web, containerPort: 80}]}]}}})")
                        .runner_placeholder;
  for (const char* word :
       {"privileged", "hunter2", "dockerd", "run.sh", "scrape", "web", "check", "volumeMounts", "startupProbe"})
    EXPECT_THAT(to_text(twin), Not(HasSubstr(word)));
  for (const char* word : {"mesh/inject", "livenessProbe", "berth.dev/never-ready", R"("name":"dind")"})
    EXPECT_THAT(to_text(twin), HasSubstr(word));
  EXPECT_EQ(twin.at("spec").at("securityContext"), Json(JsonObject())) << "an injected container may need root";
}

TEST(Twins, AScoutTakesThePortsVolumesAndOverheadOfAllOfAJobsPods) {
  manifest::Admitted admitted;
  admitted.runner.outline = yaml(R"(spec: {overhead: {cpu: 250m}, volumes: [{name: work, ephemeral: {}}],
    initContainers: [{name: a, resources: {requests: {cpu: 2}}}],
    containers: [{name: runner, resources: {requests: {cpu: 1}}, ports: [{hostPort: 80}]}]})");
  admitted.workflow.outline = yaml("spec: {resources: {requests: {cpu: 3}}, containers: [{name: job}]}");
  const manifest::Blueprint blueprint =
      manifest::draw_blueprint(spec_of("{containerMode: kubernetes, reserve: {containerSteps: true}}"), {}, admitted);
  EXPECT_EQ(twin_amounts(model::room_taken(blueprint.scout)),
            R"({"cpu":"8250m","memory":"0","port/TCP/80":"1","volumes":"1"})");
}

TEST(Twins, ARevisionBringsBackWhatTheClusterMadeOfThePodsAndNoJobsSecret) {
  const Json real = yaml(R"(spec: {containers: [{name: runner, env: [{name: TOKEN, value: hunter2}],
    resources: {requests: {cpu: 3}}}]})");
  manifest::Admitted admitted{.runner = {.witness = manifest::outline_of(real)}};
  admitted.storage.claims["cache"] = {{"ReadWriteOncePod"}};
  const model::PoolSpec spec =
      spec_of("template: {spec: {volumes: [{name: c, persistentVolumeClaim: {claimName: cache}}]}}");
  const manifest::Blueprint drawn = manifest::draw_blueprint(spec, {}, admitted);
  const Json stored = manifest::stored_revision(drawn, {}, 1);
  EXPECT_THAT(to_text(stored), Not(HasSubstr("hunter2")));
  const manifest::Blueprint read = manifest::read_revision(stored).value();
  EXPECT_EQ(read.shape.runner.requests.cpu(), 3000);
  EXPECT_EQ(read.shape.sharing, model::SlotShape::Sharing::one_pod);
  EXPECT_EQ(manifest::draw_blueprint(spec, {}, read.admitted).shape.id, drawn.shape.id);
  EXPECT_NE(drawn.shape.id, drawn.draft_id);
}

TEST(Twins, AJobsServicesGrowTheWorkflowSlotAndAddNoPort) {
  const Json expected = yaml("spec: {containers: [{name: job, resources: {requests: {cpu: 3, memory: 1Gi}}}]}");
  const Json found = yaml(R"(spec: {containers: [{name: job, resources: {requests: {cpu: 1}}},
    {name: postgres, ports: [{hostPort: 5432}], resources: {requests: {memory: 2Gi}}}]})");
  const Json both = manifest::holding_both(expected, found);
  EXPECT_EQ(twin_amounts(model::room_taken(both)), R"({"cpu":"3","memory":"2Gi"})");
}

TEST(Twins, HaveNothingThatTheApiServerWouldRefuseASecondTime) {
  const Json admitted =
      yaml(R"({metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/init: unconfined}},
    spec: {topologySpreadConstraints: [{matchLabelKeys: [team, absent],
      labelSelector: {matchExpressions: [{key: team, operator: In, values: [ci]}]}}]}})");
  const Json outline = manifest::outline_of(admitted);
  EXPECT_THAT(to_text(outline), HasSubstr(R"("matchLabelKeys":["absent"])"));
  EXPECT_THAT(to_text(outline), Not(HasSubstr("apparmor")));
}

TEST(Twins, AnImageThatLacksTheCommandHidesNoFailedPull) {
  const Json pod = yaml(
      R"({metadata: {labels: {berth.dev/pool: a, berth.dev/role: runner-placeholder}}, status: {containerStatuses: [
    {name: prepull-0, state: {terminated: {exitCode: 128}}},
    {name: prepull-runner, state: {waiting: {reason: ErrImagePull, message: no route}}}]}})");
  EXPECT_EQ(model::decode_pod(pod).trouble.words, "ErrImagePull: no route");
}

TEST(Requests, OfAPodThatIsBeingResizedAreTheSchedulers) {
  const auto cpu_of = [](std::string_view wanted, std::string_view given, std::string_view pending) {
    const Json pod = yaml(formatted(R"({{spec: {{containers: [{{name: a, resources: {{requests: {{cpu: {}}}}}}}]}},
      status: {{conditions: [{{type: PodResizePending, reason: {}}}],
        containerStatuses: [{{name: a, resources: {{requests: {{cpu: {}}}}}}}]}}}})",
                                    wanted, pending, given));
    return model::decode_pod(pod).requests.cpu();
  };
  EXPECT_EQ(cpu_of("3", "1", "Deferred"), 3000);
  EXPECT_EQ(cpu_of("1", "3", "none"), 3000);
  EXPECT_EQ(cpu_of("99", "1", "Infeasible"), 1000);
}

TEST(Quotas, ScopesSayWhichPodsCount) {
  const model::QuotaTraits pod{.priority_class = "ci", .has_deadline = true};
  const std::vector<std::pair<std::string_view, bool>> cases{
      {"{}", true},
      {"scopes: [Terminating, NotBestEffort]", true},
      {"scopes: [Terminating, BestEffort]", false},
      {"scopes: [NotTerminating]", false},
      {"scopes: [CrossNamespacePodAffinity]", false},
      {"scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [ci]}]}", true},
      {"scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: NotIn, values: [ci]}]}", false},
      {"scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: Exists}]}", false}};
  for (const auto& [spec, counts] : cases) {
    const Json quota = JsonObject{{"spec", yaml(spec)}};
    EXPECT_EQ(model::decode_quota(quota).covers(pod), counts) << spec;
  }
}

}  // namespace
}  // namespace berth::decisions
