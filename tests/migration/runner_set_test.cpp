// AutoscalingRunnerSets, in which the chart has expanded the container mode.
#include "manifest/templates.hpp"
#include "migration/arc_values.hpp"
#include "tests/migration/support.hpp"

namespace berth::migration {
namespace {

std::string runner_set(std::string_view pod_spec, std::string_view annotations = "", std::string_view more = "") {
  return formatted(R"(apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata: {{name: linux, namespace: ci, annotations: {{{}}}}}
spec:
  githubConfigUrl: https://github.example/acme
  githubConfigSecret: github
  {}
  template:
    spec: {}
)",
                   annotations, more, pod_spec);
}

std::string with_runner(std::string_view fields, std::string_view rest = "") {
  return formatted("{{containers: [{{name: runner, image: r, resources: {{requests: {{cpu: 1}}}}, {}}}], {}}}", fields,
                   rest);
}

std::string dind_pod(std::string_view image, std::string_view socket) {
  return with_runner(
      "env: [{name: DOCKER_HOST, value: 'unix:///var/run/docker.sock'}, {name: RUNNER_WAIT_FOR_DOCKER_IN_SECONDS, "
      "value: '120'}], "
      "volumeMounts: [{name: work, mountPath: /home/runner/_work}, {name: dind-sock, mountPath: /var/run}]",
      formatted(
          "restartPolicy: Never, volumes: [{{name: dind-sock, emptyDir: {{}}}}, {{name: dind-externals, emptyDir: "
          "{{}}}}, "
          "{{name: work, emptyDir: {{}}}}], initContainers: [{{name: init-dind-externals, image: r, command: [cp], "
          "resources: {{}}, "
          "args: [-r, /home/runner/externals/., /home/runner/tmpDir/], volumeMounts: [{{name: dind-externals, "
          "mountPath: "
          "/home/runner/tmpDir}}]}}, {{name: dind, image: '{}', args: [dockerd, '--host=unix://{}', "
          "'--group=$(DOCKER_GROUP_GID)'], "
          "env: [{{name: DOCKER_GROUP_GID, value: '123'}}], securityContext: {{privileged: true}}, restartPolicy: "
          "Always, "
          "startupProbe: {{exec: {{command: [docker, info]}}, initialDelaySeconds: 0, failureThreshold: 24, "
          "periodSeconds: 5}}, "
          "volumeMounts: [{{name: work, mountPath: /home/runner/_work}}, {{name: dind-sock, mountPath: /var/run}}, "
          "{{name: dind-externals, mountPath: /home/runner/externals}}]}}]",
          image, socket));
}

std::string hooks(std::string_view path) {
  return formatted(
      "env: [{{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: {}}}, {{name: ACTIONS_RUNNER_POD_NAME, valueFrom: "
      "{{fieldRef: {{fieldPath: metadata.name}}}}}}, {{name: ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, value: 'true'}}]",
      path);
}

TEST_F(Import, AnExpandedContainerModeIsFoldedBack) {
  const std::string claim =
      "volumes: [{name: work, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: fast}}}}]";
  const std::string own_hooks = "env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /opt/hooks.js}]";
  const std::vector<std::tuple<std::string, std::string_view, std::string>> cases{
      {with_runner(""), "", with_runner("")},
      {dind_pod("docker:dind", "/var/run/docker.sock"), "dind", with_runner("")},
      {dind_pod("docker:28", "/var/run/docker.sock"), "dind",
       with_runner("", "initContainers: [{name: dind, image: 'docker:28'}]")},
      {with_runner(hooks("/home/runner/k8s/index.js") + ", volumeMounts: [{name: work, mountPath: /home/runner/_work}]",
                   claim),
       "kubernetes", with_runner("", claim)},
      {with_runner(hooks("/home/runner/k8s-novolume/index.js"), "volumes: []"), "kubernetes-novolume", with_runner("")},
      {with_runner(hooks("/opt/hooks.js")), "kubernetes-novolume", with_runner(own_hooks)},
      {with_runner(own_hooks), "", with_runner(own_hooks)}};
  for (const auto& [expanded, mode, folded] : cases) {
    SCOPED_TRACE(expanded);
    const Json pool = import_files({runner_set(expanded)}, {}).pool();
    EXPECT_EQ(at(pool, "spec.containerMode").view(), mode);
    EXPECT_EQ(at(pool, "spec.template.spec").json(), yaml(folded));
  }

  const Json other = import_files({runner_set(dind_pod("docker:dind", "/run/user/docker.sock"))}, {}).pool();
  EXPECT_FALSE(at(other, "spec.containerMode"));
  EXPECT_EQ(at(other, "spec.template.spec.initContainers.1.args.1").view(), "--host=unix:///run/user/docker.sock");
}

TEST_F(Import, TheMountedCaBundleIsFoldedBack) {
  const std::string pod = with_runner(
      "env: [{name: NODE_EXTRA_CA_CERTS, value: /certs/ca.pem}, {name: RUNNER_UPDATE_CA_CERTS, value: '1'}], "
      "volumeMounts: "
      "[{name: github-server-tls-cert, mountPath: /certs/ca.pem, subPath: ca.pem}]",
      "volumes: [{name: github-server-tls-cert, configMap: {name: ca}}]");
  const Json pool =
      import_files(
          {runner_set(pod, "", "githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ca.pem}}}")}, {})
          .pool();
  EXPECT_EQ(at(pool, "spec.github.caBundle").json(),
            yaml("{configMapName: ca, key: ca.pem, runnerMountPath: /certs/}"));
  EXPECT_EQ(at(pool, "spec.template.spec").json(), yaml(with_runner("")));
}

TEST_F(Import, ThePoolNeedsNothingThatGoesWithTheRelease) {
  const std::string set =
      runner_set(with_runner(hooks("/home/runner/k8s-novolume/index.js"), "serviceAccountName: arc"),
                 "actions.github.com/cleanup-github-secret-name: github, "
                 "actions.github.com/cleanup-kubernetes-mode-role-name: arc, "
                 "actions.github.com/cleanup-kubernetes-mode-service-account-name: arc, runner-scale-set-id: '7', "
                 "kubectl.kubernetes.io/last-applied-configuration: hunter",
                 "runnerScaleSetLabels: [x64]\n  listenerRoleMetadata: {labels: {a: b}}");
  const std::string beside =
      "{kind: Secret, metadata: {name: github}, data: {github_token: aHVudGVy}}\n---\n{kind: Role, metadata: {name: "
      "arc}, "
      "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}, {apiGroups: [''], resources: [pods], verbs: "
      "[patch]}]}";

  const Outcome alone = import_files({set}, {});
  const Json pool = alone.pool();
  EXPECT_EQ(at(pool, "metadata").json(), yaml("{name: linux, namespace: ci}"));
  EXPECT_EQ(at(pool, "spec.github").json(), yaml("{url: 'https://github.example/acme', scaleSetName: linux, labels: "
                                                 "[x64], secretName: ci-linux-github, secretNamespace: berth-system}"));
  EXPECT_FALSE(at(pool, "spec.template.spec.serviceAccountName"));
  for (const char* warning :
       {"1.yaml:6: warning: spec.githubConfigSecret: the Secret github goes", "the Role arc is not at hand",
        "1.yaml:8: warning: spec.listenerRoleMetadata: is left out", "runner-scale-set-id"})
    EXPECT_THAT(alone.errors, HasSubstr(warning));

  const Outcome hidden = import_files({set, beside}, {});
  EXPECT_THAT(hidden.output + hidden.errors, Not(testing::ContainsRegex("hunter|aHVudGVy")));
  const std::vector<Json> objects = import_files({set, beside}, {"--show-secrets"}).objects();
  ASSERT_EQ(objects.size(), 4);
  EXPECT_EQ(at(objects[0], "stringData.github_token").view(), "hunter");
  EXPECT_EQ(at(objects[1], "rules").json(), yaml("[{apiGroups: [''], resources: [pods], verbs: [patch]}]"));
}

TEST_F(Import, SetsAreChosenFromAList) {
  Json second = yaml(runner_set(with_runner("")));
  second.at("metadata").at("name") = "other";
  const std::string list = to_text({{"kind", "List"}, {"items", JsonArray{yaml(runner_set(with_runner(""))), second}}});
  EXPECT_EQ(import_files({list}, {}).objects().size(), 2);
  EXPECT_EQ(import_files({list}, {"other"}).objects().size(), 1);
  EXPECT_THAT(import_files({list}, {"linus"}).errors, HasSubstr("did you mean linux?"));
  EXPECT_THAT(import_files({list, list}, {}).errors, HasSubstr("is there twice"));
  EXPECT_EQ(import_files({list}, {"-n", "elsewhere"}).exit_code, 2);
  EXPECT_EQ(import_files({list}, {"--name", "x"}).exit_code, 2);
  EXPECT_EQ(import_files({list, std::string(minimal)}, {}).exit_code, 2);
}

TEST_F(Import, WhatRenderWritesComesBackAsTheSameRunner) {
  for (const char* mode : {"none", "dind", "kubernetes-novolume"}) {
    const Json pool = yaml(formatted(
        "{{metadata: {{name: linux}}, spec: {{github: {{url: 'https://github.example/acme', secretName: github, "
        "labels: [a], "
        "caBundle: {{configMapName: ca, runnerMountPath: /certs}}}}, containerMode: {}, template: {{spec: {}}}}}}}",
        mode, with_runner("")));
    const model::PoolSpec before = model::decode_pool_spec(pool).spec;
    const Json again = import_files({to_text(migration::arc_values(before, "linux", 4).values)}).pool();
    model::PoolSpec after = model::decode_pool_spec(again).spec;
    model::GitHubSpec github = before.github;
    if (before.has_workflow_pods()) {
      github.secret_name = "default-github";
      github.secret_namespace = "berth-system";
    }
    EXPECT_EQ(after.github, github);
    EXPECT_EQ(after.container_mode, before.container_mode);
    EXPECT_EQ(after.max_runners, 4);
    // ARC's chart has named the account.
    after.resource_meta.account_name.clear();
    EXPECT_EQ(manifest::runner_template(after, "linux"), manifest::runner_template(before, "linux"));
  }
}

}  // namespace
}  // namespace berth::migration
