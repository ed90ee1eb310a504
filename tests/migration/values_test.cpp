// The keys of ARC's chart.
#include "tests/migration/support.hpp"

namespace berth::migration {
namespace {

struct Key {
  std::string_view values;
  /// What the pool then has.
  std::string_view pool;
  /// What a warning says. Empty: there is none.
  std::string_view warning;
};

TEST_F(Import, EveryKeyOfTheChartIsCarriedOverOrNamed) {
  const std::vector<Key> keys{
      {"githubConfigUrl: https://ghe.example/acme/widgets",
       "spec: {github: {url: 'https://ghe.example/acme/widgets'}}"},
      {"githubConfigSecret: other", "spec: {github: {secretName: other}}"},
      {"githubConfigSecret: {github_token: t}", "spec: {github: {secretName: linux-github}}",
       "githubConfigSecret: holds credentials, which are not printed; create the Secret linux-github with "
       "github_token"},
      {"githubConfigSecret: {github_app_id: 1, github_app_installation_id: 2, github_app_private_key: k}",
       "spec: {github: {secretName: linux-github}}",
       "github_app_id, github_app_installation_id, github_app_private_key"},
      {"{}", "{metadata: {name: linux}, spec: {github: {scaleSetName: linux}, reserve: null, maxRunners: null}}"},
      {"runnerScaleSetName: Big_One", "{metadata: {name: linux}, spec: {github: {scaleSetName: Big_One}}}"},
      {"runnerGroup: 2024", "spec: {github: {runnerGroup: '2024'}}"},
      {"scaleSetLabels: [x64, gpu, x64]", "spec: {github: {labels: [x64, gpu]}}"},
      {"minRunners: 2", "spec: {minRunners: 2}"},
      {"maxRunners: 0", "spec: {maxRunners: 0}"},
      {"template: {metadata: {labels: {a: b}, annotations: {c: d}}, spec: {hostIPC: true}}",
       "spec: {template: {metadata: {labels: {a: b}, annotations: {c: d}}, spec: {hostIPC: true}}}"},
      {"template: {metadata: {name: x}}", "spec: {template: {metadata: null}}", "template.metadata.name: is left out"},
      {"template: {spec: {restartPolicy: OnFailure}}", "spec: {template: {spec: {restartPolicy: null}}}",
       "restartPolicy: becomes Never"},
      {"template: {spec: {nodeName: n1}}",
       "spec: {template: {spec: {nodeName: null, affinity: {nodeAffinity: "
       "{requiredDuringSchedulingIgnoredDuringExecution: "
       "{nodeSelectorTerms: [{matchFields: [{values: [n1]}]}]}}}}}}",
       "nodeName: would bypass the scheduler"},
      {"template: null", "spec: {template: null}", "runner is not described, so it gets Berth's 1 CPU and 2Gi"},
      {"template: {spec: {containers: [{name: runner}]}}", "{}", "runner requests nothing"},
      {"containerMode: {type: dind}", "spec: {containerMode: dind}"},
      {"{containerMode: {type: dind}, template: {spec: {containers: [{name: runner}, {name: dind}]}}}",
       "spec: {template: {spec: {containers: [{name: runner}]}}}", "dind is left out"},
      {"containerMode: {type: kubernetes-novolume}", "spec: {containerMode: kubernetes-novolume}",
       "job is not described"},
      {"containerMode: {type: kubernetes}", "spec: {containerMode: kubernetes}",
       "kubernetesModeWorkVolumeClaim: is not set"},
      {"containerMode: {type: kubernetes, kubernetesModeWorkVolumeClaim: {storageClassName: fast}}",
       "spec: {template: {spec: {volumes: [{name: work, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: "
       "fast}}}}]}}}",
       "job is not described"},
      {"containerMode: {kubernetesModeWorkVolumeClaim: {storageClassName: fast}}", "{}",
       "kubernetesModeWorkVolumeClaim: is left out"},
      {"containerMode: {kubernetesModeAdditionalRoleRules: [{verbs: [get]}]}", "{}",
       "kubernetesModeAdditionalRoleRules: is left out"},
      {"proxy: {http: {url: 'http://p:1', credentialSecretRef: a}, https: {url: 'http://q:2', credentialSecretRef: b}, "
       "noProxy: [x.example]}",
       "spec: {github: {proxy: {http: {url: 'http://p:1', secretName: a}, https: {url: 'http://q:2', secretName: b}, "
       "noProxy: [x.example]}}}"},
      {"githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: root.pem}}, runnerMountPath: /certs}",
       "spec: {github: {caBundle: {configMapName: ca, key: root.pem, runnerMountPath: /certs}}}"},
      {"keyVault: {type: azure_key_vault, azureKeyVault: {url: 'https://v.example', tenantId: t, clientId: c}, proxy: "
       "{}}",
       "spec: {github: {secretName: null, vault: {url: 'https://v.example', secretName: linux-vault, azure: {secret: "
       "github, "
       "tenantId: t, clientId: c}}}}",
       "in the Secret linux-vault under the key certificate"},
      {"keyVault: {azureKeyVault: {url: u}}", "spec: {github: {secretName: github}}", "keyVault: has no type"},
      {"listenerTemplate: {metadata: {labels: {a: b}}, spec: {nodeSelector: {a: b}, containers: [{name: listener, "
       "image: i, env: [{name: X}]}, {name: side}]}}",
       "{}",
       "listenerTemplate: Berth has no listener pod, so these are left out: metadata, nodeSelector, image, X, the "
       "container side"},
      {"listenerMetrics: {counters: {a: {labels: []}}, gauges: {}, histograms: {}}", "{}",
       "listenerMetrics: is left out"},
      {"labels: {team: ci, tier: 1}", "metadata: {labels: {team: ci, tier: '1'}}"},
      {"labels: {app.kubernetes.io/instance: x}", "metadata: {labels: null}", "left out: app.kubernetes.io/instance"},
      {"annotations: {a: b}",
       "{metadata: {annotations: {a: b}}, spec: {resourceMeta: {serviceAccount: {annotations: {a: b}}}}}"},
      {"resourceMeta: {autoscalingRunnerSet: {labels: {a: b}}, ephemeralRunner: {annotations: {c: d}}}",
       "{metadata: {labels: {a: b}}, spec: {template: {metadata: {annotations: {c: d}}}}}"},
      {"resourceMeta: {noPermissionServiceAccount: {annotations: {a: b}}, ephemeralRunnerConfigSecret: {labels: {c: "
       "d}}}",
       "spec: {resourceMeta: {serviceAccount: {annotations: {a: b}}, runnerSecret: {labels: {c: d}}}}"},
      {"resourceMeta: {kubernetesModeRole: {labels: {a: b}}}", "spec: {resourceMeta: {role: null}}",
       "the chart makes no such object"},
      {"{containerMode: {type: kubernetes-novolume}, resourceMeta: {kubernetesModeRole: {labels: {a: b}}}}",
       "spec: {resourceMeta: {role: {labels: {a: b}}}}", "job is not described"},
      {"resourceMeta: {listenerRole: {labels: {a: b}}}", "{}", "resourceMeta.listenerRole: is left out"},
      {"controllerServiceAccount: {name: arc, namespace: arc}", "{}", "controllerServiceAccount: is left out"},
      {"namespaceOverride: ci", "metadata: {namespace: ci}"},
      {"nameOverride: x", "{}", "nameOverride: is left out"},
      {"maxRunner: 3", "spec: {maxRunners: null}",
       "maxRunner: is not a known key, and is left out; did you mean maxRunners?"},
      {"proxy: {noproxy: [a]}", "{}", "proxy.noproxy: is not a known key"}};
  for (const Key& key : keys) {
    SCOPED_TRACE(key.values);
    const Outcome outcome = import_over(key.values);
    const Json pool = outcome.pool();
    const Json wanted = yaml(key.pool);
    EXPECT_TRUE(includes(pool, wanted)) << outcome.output;
    EXPECT_THAT(outcome.errors, HasSubstr(key.warning));
    EXPECT_EQ(outcome.errors.empty(), key.warning.empty()) << outcome.errors;
  }
}

TEST_F(Import, FilesMergeAsInHelm) {
  const Outcome outcome = import_files(
      {std::string(minimal), "maxRunners: 5\nminRunners: 1\nscaleSetLabels: [a, b]\nlabels: {x: '1', z: '2'}\n", "",
       "runnerScaleSetName: Big_One\nmaxRunners: null\nscaleSetLabels: [c]\nlabels: {z: '3'}\n"},
      {"-n", "ci", "-o", "json", "--strict"});
  const Json pool = parse_json(outcome.output).value();
  const Json wanted = yaml(
      "{kind: RunnerPool, metadata: {name: big-one, namespace: ci, labels: {x: '1', z: '3'}}, spec: {minRunners: 1, "
      "maxRunners: null, github: {scaleSetName: Big_One, labels: [c]}}}");
  EXPECT_TRUE(includes(pool, wanted)) << outcome.output;

  const Outcome strict = import_over("listenerMetrics: {gauges: {a: {}}}", {"--strict"});
  EXPECT_EQ(strict.exit_code, 1);
  EXPECT_EQ(strict.output, "");
}

TEST_F(Import, ExtraRulesBecomeARoleForThePoolsAccount) {
  const std::vector<Json> objects =
      import_over("containerMode: {type: kubernetes, kubernetesModeAdditionalRoleRules: [{resources: [services]}]}")
          .objects();
  ASSERT_EQ(objects.size(), 3);
  EXPECT_EQ(at(objects[0], "rules").json(), yaml("[{resources: [services]}]"));
  EXPECT_EQ(at(objects[1], "roleRef.name").view(), at(objects[0], "metadata.name").view());
  EXPECT_EQ(at(objects[1], "subjects.0.name").view(), "linux-berth-runner");
}

TEST_F(Import, CredentialsArePrintedOnlyWhenAskedFor) {
  const std::string_view values = R"(
githubConfigSecret: {github_token: hunter1, github_app_id: ""}
proxy: {https: {url: "http://ann:hunter%402@proxy.example:3128"}}
listenerTemplate:
  spec:
    containers:
      - name: listener
        env:
          - {name: CAPACITY_AWARE_ENABLED, value: "true"}
          - {name: CAPACITY_AWARE_HUD_API_TOKEN, value: hunter3}
          - {name: CAPACITY_AWARE_HUD_API_URL, value: "https://bob:hunter4@feed.example/q?a=b@c"}
          - {name: OTHER, value: hunter5})";
  const Outcome hidden = import_over(values);
  EXPECT_THAT(hidden.output + hidden.errors, Not(HasSubstr("hunter")));
  const Json pool = hidden.pool();
  EXPECT_EQ(at(pool, "spec.github.proxy.https").json(),
            yaml("{url: 'http://proxy.example:3128', secretName: linux-https-proxy}"));
  EXPECT_EQ(at(pool, "spec.demand.feed").json(), yaml("{url: 'https://feed.example/q?a=b@c', secretName: linux-feed}"));

  const Outcome shown = import_over(values, {"--show-secrets"});
  EXPECT_THAT(shown.errors, Not(HasSubstr("hunter")));
  JsonObject secrets;
  for (const Json& object : shown.objects()) {
    if (at(object, "kind").view() == "Secret")
      secrets[at(object, "metadata.name").view()] = at(object, "stringData").json();
  }
  EXPECT_EQ(Json(secrets), yaml("{linux-github: {github_token: hunter1}, linux-https-proxy: {username: ann, password: "
                                "'hunter@2'}, linux-feed: {token: hunter3}}"));
}

TEST_F(Import, CredentialsInATemplatesVariablesMoveToASecret) {
  const std::string_view values = R"(
template:
  spec:
    containers:
      - name: runner
        env:
          - {name: NPM_TOKEN, value: hunter1}
          - {name: https_proxy, value: "http://ann:hunter2@proxy.example:3128"}
          - {name: VAULT_TOKEN, value: /run/token}
          - {name: MIRROR, value: "ssh://git@mirror.example:22/a:b@c"})";
  const Outcome hidden = import_over(values);
  EXPECT_THAT(hidden.output + hidden.errors, Not(HasSubstr("hunter")));
  EXPECT_THAT(hidden.errors, HasSubstr("the Secret linux-runner-env with runner.NPM_TOKEN, runner.https_proxy, or"));
  const Json pool = hidden.pool();
  EXPECT_EQ(at(pool, "spec.template.spec.containers.0.env.0").json(),
            yaml("{name: NPM_TOKEN, valueFrom: {secretKeyRef: {name: linux-runner-env, key: runner.NPM_TOKEN}}}"));

  const Json secret = import_over(values, {"--show-secrets"}).objects().at(0);
  EXPECT_EQ(at(secret, "metadata.name").view(), "linux-runner-env");
  EXPECT_EQ(at(secret, "stringData")["runner.NPM_TOKEN"].view(), "hunter1");
}

TEST_F(Import, CredentialsInOtherSpellingsAreHiddenToo) {
  const Outcome hidden = import_over(R"(template: {spec: {containers: [{name: runner, env: [
    {name: AWS_SECRET_ACCESS_KEY, value: /Xhunter1}, {name: DJANGO_SECRET_KEY, value: hunter5}, {name: DB_PASSWORD, value: "a$(hunter2"},
    {name: REMOTE, value: "https://hunter3@git.example/a"}, {name: HTTPS_PROXY, value: "ann:hunter4@proxy.example:3128"}]}]}})");
  EXPECT_EQ(hidden.exit_code, 0);
  EXPECT_THAT(hidden.output + hidden.errors, Not(HasSubstr("hunter")));
}

TEST_F(Import, AModeThatIsInferredAddsNothingThatTheTemplateLacked) {
  const Outcome hooks = import_over(
      "template: {spec: {containers: [{name: runner, env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: "
      "/home/runner/k8s-novolume/index.js}]}]}}");
  EXPECT_THAT(to_text(hooks.pool()), HasSubstr(R"("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER","value":"false")"));

  const std::string dind =
      R"yaml(template: {spec: {containers: [{name: runner}], initContainers: [{name: init-dind-externals},
    {name: dind, args: [dockerd, "--host=unix:///var/run/docker.sock", "--group=$(DOCKER_GROUP_GID)"], volumeMounts: [
      {name: work, mountPath: /home/runner/_work}, {name: dind-sock, mountPath: /var/run},
      {name: dind-externals, mountPath: /home/runner/externals}], securityContext: )yaml";
  EXPECT_THAT(import_over(dind + "{privileged: true}}]}}").output, HasSubstr("containerMode: dind"));
  EXPECT_THAT(import_over(dind + "{}}]}}").output,
              testing::AllOf(HasSubstr("dockerd"), Not(HasSubstr("containerMode"))));
}

TEST_F(Import, MistakesAreGivenWithFileLineAndField) {
  const std::vector<std::pair<std::string_view, std::string_view>> mistakes{
      {"\nmaxRunners: many", "2.yaml:2: maxRunners: must be a whole number"},
      {"maxRunners: 1\nminRunners: 2", "2.yaml:2: minRunners: must not exceed maxRunners"},
      {"githubConfigUrl: ''", "2.yaml:1: githubConfigUrl: is required"},
      {"githubConfigUrl: https://hunter@github.example/acme", "2.yaml:1: githubConfigUrl: must not hold credentials"},
      {"githubConfigSecret: ghp_hunter", "2.yaml:1: githubConfigSecret: must be a Secret's name"},
      {"githubConfigSecret: {github_token: ''}", "githubConfigSecret: needs a Secret's name, or github_token"},
      {"githubConfigSecret: {github_token: hunter, github_app_id: 1}", "keep one kind"},
      {"scaleSetLabels:\n- a\n- ''", "2.yaml:3: scaleSetLabels[1]: must not be empty"},
      {"containerMode:\n  type: docker", "2.yaml:2: containerMode.type: must be dind"},
      {"containerMode: dind", "2.yaml:1: containerMode: must be a mapping"},
      {"proxy:\n  http:\n    url: ann:hunter@proxy", "2.yaml:3: proxy.http.url: "},
      {"githubServerTLS: {runnerMountPath: /a}", "githubServerTLS.certificateFrom.configMapKeyRef.name: is required"},
      {"namespaceOverride: A_b", "namespaceOverride: is not the name of a namespace"},
      {"template: [a]", "2.yaml:1: template: must be a mapping"},
      {"template:\n  spec:\n    volumes: {a: b}", "2.yaml:3: template.spec.volumes: must be a list"},
      {"template: {spec: {containers: [{name: other}]}}",
       "template.spec.containers: must have a container named runner"},
      {"template:\n  spec:\n    containers:\n    - name: runner\n      resources: {requests: {memory: 2GB}}",
       "2.yaml:5: template.spec.containers[0].resources.requests.memory: "},
      {"a: [", "2.yaml:1: "},
      {"- a", "2.yaml:1: must be a mapping"}};
  for (const auto& [values, message] : mistakes) {
    SCOPED_TRACE(values);
    const Outcome outcome = import_over(values, {"--show-secrets"});
    EXPECT_EQ(outcome.exit_code, 2);
    EXPECT_EQ(outcome.output, "");
    EXPECT_THAT(outcome.errors, HasSubstr(message));
    EXPECT_THAT(outcome.errors, HasSubstr("1 mistake in"));
    EXPECT_THAT(outcome.errors, Not(HasSubstr("hunter")));
  }
  EXPECT_THAT(import_files({"# empty"}).errors, HasSubstr("there is nothing to import in 1.yaml"));
  const Outcome nameless = import_files({std::string(minimal)}, {});
  EXPECT_EQ(nameless.exit_code, 2);
  EXPECT_THAT(nameless.errors, HasSubstr("--name"));
  EXPECT_THAT(nameless.errors, HasSubstr("1 mistake in"));
}

}  // namespace
}  // namespace berth::migration
