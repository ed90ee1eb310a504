// How a user's template and Berth's additions go together.
#include "manifest/templates.hpp"

#include "base/text.hpp"
#include "model/consent.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

Json runner_of(std::string_view spec) {
  const Json pod =
      manifest::make_pod(blueprint_of(spec), {.key = {"ci", "linux"}}, {.name = "r", .role = Role::runner}, "1");
  return JsonView(pod)["spec"].json();
}

JsonView container(JsonView spec, std::string_view name) {
  const JsonView init = spec["initContainers"].find("name", name);
  return init ? init : spec["containers"].find("name", name);
}

TEST(Templates, ACommandOfTheUsersGetsNoArgumentsOfBerths) {
  const Json own = runner_of(R"({containerMode: dind, template: {spec: {initContainers: [
      {name: init-dind-externals, command: [cp, -r, /home/runner/externals/., /home/runner/tmpDir/]},
      {name: dind, args: [dockerd, '--host=unix:///run/docker/docker.sock']}]}}})");
  EXPECT_EQ(container(own, "init-dind-externals")["command"].array().size(), 4U);
  EXPECT_FALSE(container(own, "init-dind-externals")["args"]);
  EXPECT_EQ(container(own, "dind")["env"].find("name", "DOCKER_HOST")["value"].view(),
            "unix:///run/docker/docker.sock");

  const Json sized = runner_of(
      "{containerMode: dind, template: {spec: {initContainers: [{name: init-dind-externals, image: other}]}}}");
  EXPECT_EQ(container(sized, "init-dind-externals")["args"].array().size(), 3U);
}

TEST(Templates, OnlyTheOfficialImageIsKnownToNeedTheStartScript) {
  const StringMap cases{{"ghcr.io/actions/actions-runner:2.330.0", "/home/runner/run.sh"},
                        {"ghcr.io/actions/actions-runner:2@sha256:00", "/home/runner/run.sh"},
                        {"ghcr.io/actions/actions-runner-extra", ""},
                        {"registry.test:5000/team/actions-runner:1", ""}};
  for (const auto& [image, command] : cases) {
    const Json spec =
        runner_of(formatted("template: {{spec: {{containers: [{{name: runner, image: '{}'}}]}}}}", image));
    EXPECT_EQ(join(container(spec, "runner")["command"].strings(), " "), command) << image;
  }
}

TEST(Templates, AnOwnVolumeAtTheWorkFolderIsTheWorkVolume) {
  constexpr std::string_view own = R"({{containerMode: {}, template: {{spec: {{volumes: [{{name: scratch, {}}}],
      containers: [{{name: runner, volumeMounts: [{{name: scratch, mountPath: /home/runner/_work/, subPath: w}}]}}]}}}}}})";
  const Json dind = runner_of(formatted(own, "dind", "emptyDir: {medium: Memory}"));
  EXPECT_EQ(container(dind, "dind")["volumeMounts"].find("name", "scratch")["subPath"].view(), "w");
  EXPECT_FALSE(to_text(dind).contains(R"("name":"work")"));

  const Json claim = runner_of(formatted(own, "kubernetes", "persistentVolumeClaim: {claimName: shared}"));
  EXPECT_EQ(container(claim, "runner")["env"].find("name", "ACTIONS_RUNNER_CLAIM_NAME")["value"].view(), "shared");
  EXPECT_FALSE(to_text(claim).contains(R"("name":"work")"));

  const Json unshared{{"spec", yaml(formatted(own, "kubernetes", "emptyDir: {}"))}};
  EXPECT_THAT(model::decode_pool_spec(unshared).errors,
              Contains(testing::Field(&model::FieldError::path, "spec.template.spec.volumes")));
}

TEST(Templates, TheDockerDaemonGetsTheProxyAndTheCaBundle) {
  const Json spec = runner_of(R"({containerMode: dind, github: {caBundle: {configMapName: roots},
      proxy: {https: {url: 'http://proxy.test:3128'}, noProxy: [.corp.test]}}})");
  const JsonView daemon = container(spec, "dind");
  for (const char* name : {"https_proxy", "no_proxy"})
    EXPECT_EQ(daemon["env"].find("name", name)["valueFrom"]["secretKeyRef"]["key"].view(), name);
  const JsonView mount = daemon["volumeMounts"].find("subPath", "ca.crt");
  EXPECT_THAT(mount["mountPath"].string(), StartsWith("/etc/ssl/certs/"));
  EXPECT_EQ(JsonView(spec)["volumes"].find("name", mount["name"].view())["configMap"]["name"].view(), "roots");
}

TEST(Templates, PodLevelResourcesGoToTheJobsContainerWhereTheHooksWouldDropThem) {
  const manifest::Blueprint blueprint = blueprint_of(R"({containerMode: kubernetes, workflowTemplate: {spec: {
      resources: {requests: {cpu: 4, memory: 8Gi}}, containers: [{name: job}, {name: cache, resources: {requests: {cpu: 500m}}}]}}})");
  const JsonView spec = JsonView(blueprint.workflow_sample)["spec"];
  EXPECT_FALSE(spec["resources"]);
  EXPECT_EQ(container(spec, "job")["resources"]["requests"].json(), yaml("{cpu: 3500m, memory: 8Gi}"));
  EXPECT_EQ(blueprint.shape.workflow.requests["cpu"], 4000);
}

TEST(Templates, DefaultRequestsApplyOnlyWhereNothingIsAskedFor) {
  const std::vector<std::pair<std::string_view, model::Milli>> cases{
      {"containers: [{name: runner}]", 1000},
      {"containers: [{name: runner, resources: {limits: {nvidia.com/gpu: 1}}}]", 1000},
      {"containers: [{name: runner, resources: {limits: {cpu: 3}}}]", 3000},
      {"containers: [{name: runner, resources: {requests: {cpu: 0}}}]", 0},
      {"containers: [{name: runner}, {name: logs, resources: {requests: {cpu: 10m}}}]", 1010},
      {"containers: [{name: runner}, {name: dind, resources: {requests: {cpu: 2}}}]", 2000},
      {"{resources: {requests: {cpu: 4}}, containers: [{name: runner}]}", 4000}};
  for (const auto& [spec, cpu] : cases)
    EXPECT_EQ(
        blueprint_of(to_text(JsonObject{{"template", JsonObject{{"spec", yaml(spec)}}}})).shape.runner.requests["cpu"],
        cpu)
        << spec;
}

TEST(Templates, ASystemThatTheTemplateNamesStands) {
  const auto system_of = [](std::string_view spec) {
    return blueprint_of(spec).shape.runner.node_selector["kubernetes.io/os"];
  };
  EXPECT_EQ(system_of("{}"), "linux");
  EXPECT_EQ(system_of("template: {spec: {nodeSelector: {kubernetes.io/os: windows}}}"), "windows");
  EXPECT_EQ(system_of("placement: {eligibility: {kubernetes.io/os: windows}}"), "windows");
  EXPECT_EQ(system_of("template: {spec: {nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}}}"), "");
}

TEST(Names, AnAccountKeepsItsNameUpToTheLimit) {
  EXPECT_EQ(manifest::account_name(std::string(50, 'x')), std::string(50, 'x') + "-berth-runner");
  EXPECT_EQ(manifest::account_name(std::string(51, 'x')).size(), 63U);
  EXPECT_NE(manifest::account_name(std::string(51, 'x')), manifest::account_name(std::string(52, 'x')));
}

TEST(Urls, AreReadAsMeant) {
  const StringMap cases{{"https://github.com/orgs/acme", "https://github.com/acme"},
                        {"HTTPS://GitHub.com/orgs/acme/people?query=x", "https://github.com/acme"},
                        {"https://github.com/organizations/acme/settings/actions/runners", "https://github.com/acme"},
                        {"https://github.com/acme/widgets.git", "https://github.com/acme/widgets"},
                        {"https://github.com/acme/widgets/tree/main#readme", "https://github.com/acme/widgets"},
                        {"https://github.com/acme/acme.github.io", "https://github.com/acme/acme.github.io"},
                        {"https://github.com/enterprises/big/settings", "https://github.com/enterprises/big"}};
  for (const auto& [pasted, meant] : cases) EXPECT_EQ(model::parse_github_scope(pasted).value().url(), meant);
  EXPECT_FALSE(model::parse_github_scope("https://github.com/acme/.git"));
}

TEST(Consent, CoversAnAddressAndWhatIsBelowItAndNothingThatOnlyLooksSo) {
  const auto consents = [](std::string urls, std::string_view spec) {
    const StringMap annotations{{"berth.dev/for-namespaces", "web, ci"}, {"berth.dev/for-url", std::move(urls)}};
    return std::ranges::all_of(model::secret_uses(spec_of(spec)),
                               [&](const auto& use) { return model::consents(annotations, "ci", use); });
  };
  for (const char* urls : {"https://github.test/acme", "https://GitHub.test/", "https://github.test/orgs/acme",
                           "https://x.test, https://github.test/acme"})
    EXPECT_TRUE(consents(urls, "github: {url: 'https://github.test/acme/widgets'}")) << urls;
  for (const char* urls : {"", "*", "https://", "https://github.tes", "https://github.test/acm",
                           "http://github.test/acme", "https://github.test/acme/widgets"})
    EXPECT_FALSE(consents(urls, "{}")) << urls;

  constexpr std::string_view proxied = "github: {{proxy: {{https: {{url: 'http://proxy.test'}}}}{}}}";
  EXPECT_TRUE(consents("https://github.test", formatted(proxied, "")));
  EXPECT_FALSE(consents("https://github.test", formatted(proxied, ", caBundle: {configMapName: mine}")));
  EXPECT_TRUE(
      consents("https://github.test,http://proxy.test", formatted(proxied, ", caBundle: {configMapName: mine}")));
  for (const char* feed :
       {"https://other.test/", "https://github.test@other.test/", "https://other.test#@github.test/"})
    EXPECT_FALSE(consents("https://github.test", formatted("demand: {{feed: {{url: '{}', secretName: feed}}}}", feed)))
        << feed;
}

}  // namespace
}  // namespace berth::decisions
