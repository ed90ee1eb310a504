// ARC as teams keep it in Git.
#include "tests/migration/support.hpp"

namespace berth::migration {
namespace {

constexpr std::string_view sized =
    "template: {spec: {containers: [{name: runner, image: r, resources: {requests: {cpu: 1}}}]}}";

std::string helm_release(std::string_view spec) {
  return formatted(R"(kind: HelmRelease
metadata: {{name: runners, namespace: flux-system}}
spec:
  chart: {{spec: {{chart: gha-runner-scale-set}}}}
  {}
)",
                   spec);
}

std::string application(std::string_view spec) {
  return formatted("kind: Application\nmetadata: {{name: app}}\nspec:\n  destination: {{namespace: ci}}\n  {}\n", spec);
}

void expect_pool(const Outcome& outcome, std::string_view part) {
  const Json pool = outcome.pool();
  const Json wanted = yaml(part);
  EXPECT_TRUE(includes(pool, wanted)) << outcome.output;
}

TEST_F(Import, AHelmReleaseMergesItsSourcesAsFluxDoes) {
  const std::string map =
      to_text({{"kind", "ConfigMap"},
               {"metadata", JsonObject{{"name", "shared"}}},
               {"data", {{"values.yaml", minimal}, {"more", "{maxRunners: 2, minRunners: 1}"}, {"image", "other:1"}}}});
  const std::string release = helm_release(R"(targetNamespace: ci
  values: {maxRunners: 6, template: {spec: {containers: [{name: runner, image: old, resources: {limits: {cpu: 1}}}]}}}
  valuesFrom:
    - {kind: ConfigMap, name: shared}
    - {kind: ConfigMap, name: shared, valuesKey: more}
    - {kind: ConfigMap, name: shared, valuesKey: image, targetPath: 'template.spec.containers[0].image'})");
  const std::string unrelated =
      "{kind: Namespace, metadata: {name: ci}}\n---\n{kind: HelmRelease, metadata: {name: arc}, spec: "
      "{chart: {spec: {chart: gha-runner-scale-set-controller}}, valuesFrom: [{kind: Secret, name: x}]}}";
  expect_pool(
      import_files({unrelated, release, map}, {"--strict"}),
      "{metadata: {name: ci-runners, namespace: ci}, spec: {minRunners: 1, maxRunners: 6, github: {scaleSetName: "
      "ci-runners}, template: {spec: {containers: [{name: runner, image: 'other:1'}]}}}}");
  expect_pool(import_files({helm_release(formatted("releaseName: build\n  values: {}", minimal))}, {}),
              "metadata: {name: build, namespace: flux-system}");

  const Outcome alone = import_files({release}, {});
  EXPECT_EQ(alone.exit_code, 2);
  EXPECT_THAT(alone.errors,
              HasSubstr("1.yaml:8: spec.valuesFrom[0]: the key values.yaml of ConfigMap shared is not at hand"));
  EXPECT_THAT(import_files({helm_release(formatted("values:\n    <<: {}\n    maxRunners: many", minimal))}, {}).errors,
              HasSubstr("1.yaml:7: maxRunners: must be a whole number"));
}

TEST_F(Import, ACredentialThatFluxTakesFromASecretIsNeitherNeededNorShown) {
  const std::string release =
      helm_release(formatted("values: {{githubConfigUrl: 'https://github.example/acme', {}}}\n  valuesFrom: [{{kind: "
                             "Secret, name: app, valuesKey: pat, "
                             "targetPath: githubConfigSecret.github_token}}]",
                             sized));
  for (const char* secret : {"data: {pat: aHVudGVy}", "stringData: {pat: 'ENC[hunter]'}, sops: {}", "data: {}"}) {
    const Outcome outcome =
        import_files({release, formatted("{{kind: Secret, metadata: {{name: app}}, {}}}", secret)}, {});
    expect_pool(outcome, "spec: {github: {secretName: runners-github}}");
    EXPECT_THAT(outcome.errors, testing::ContainsRegex("Secret runners-github (with|as) github_token"));
    EXPECT_THAT(outcome.output + outcome.errors, Not(HasSubstr("hunter")));
  }
}

TEST_F(Import, AnApplicationMergesItsSourcesAsArgoCdDoes) {
  const std::string app = application(R"(sources:
    - {repoURL: git.example/ops, ref: values}
    - repoURL: oci://charts.example/gha-runner-scale-set
      helm:
        releaseName: deploy
        valueFiles: [$values/ci/2.yaml]
        values: "{maxRunners: 3, minRunners: 2, runnerGroup: old}"
        parameters:
          - {name: maxRunners, value: "9"}
          - {name: runnerGroup, value: "null"}
          - {name: scaleSetLabels, value: "{a,b}"}
          - {name: 'labels.example\.com/tier', value: "01"}
          - {name: 'template.spec.containers[0].image', value: "true", forceString: true})");
  expect_pool(
      import_files({app, std::string(minimal)}, {"--strict"}),
      "{metadata: {name: deploy, namespace: ci, labels: {example.com/tier: '01'}}, spec: {minRunners: 2, maxRunners: "
      "9, "
      "github: {runnerGroup: null, labels: [a, b]}, template: {spec: {containers: [{name: runner, image: 'true'}]}}}}");
  EXPECT_THAT(import_files({app}, {}).errors, HasSubstr("no one file in the input is $values/ci/2.yaml"));

  const Outcome both = import_files(
      {application(formatted(
          "source: {{chart: gha-runner-scale-set, helm: {{values: 'minRunners: 1', valuesObject: {}}}}}", minimal))},
      {});
  expect_pool(both, "{metadata: {name: app}, spec: {minRunners: null}}");
  EXPECT_THAT(both.errors, HasSubstr("as Argo CD ignores it"));
  for (const char* key : {"a[99999999]", "a..b", "a[x]"}) {
    const std::string source =
        formatted("source: {{chart: gha-runner-scale-set, helm: {{parameters: [{{name: '{}', value: x}}]}}}}", key);
    EXPECT_THAT(import_files({application(source)}, {}).errors, HasSubstr("is no key of a value"));
  }
}

TEST_F(Import, AnUmbrellaChartHasAReleaseUnderEachKeyThatIsEnabled) {
  const Outcome one = import_files({formatted("global: {{a: b}}\nredis: {{c: d}}\ngha-runner-scale-set: {}", minimal),
                                    "gha-runner-scale-set:\n  maxRunners: 4\n  maxRunner: 1"});
  expect_pool(one, "{metadata: {name: linux}, spec: {maxRunners: 4}}");
  EXPECT_THAT(one.errors, testing::StartsWith("2.yaml:3: warning: gha-runner-scale-set.maxRunner: is not a known key"));

  const Outcome many = import_files(
      {formatted("small: {{<<: &all {}, runnerScaleSetName: s}}\nlarge: {{<<: *all, runnerScaleSetName: l}}\n"
                 "gpu: {{<<: *all, enabled: false}}",
                 minimal)});
  ASSERT_EQ(many.objects().size(), 2) << many.errors;
  expect_pool(many, "metadata: {name: l}");
}

TEST_F(Import, AnUmbrellaChartsOwnFileSaysWhichKeysAreReleases) {
  write(
      "ci/Chart.yaml",
      "dependencies: [{name: gha-runner-scale-set, alias: small, condition: 'unset.key,features.small', tags: [extra]},"
      " {name: gha-runner-scale-set, alias: gpu, condition: features.gpu},"
      " {name: gha-runner-scale-set, alias: arm, tags: [extra]}]");
  write("ci/values.yaml",
        formatted("common: &all {}\nsmall: {{<<: *all, runnerScaleSetName: s}}\ngpu: *all\narm: *all\n"
                  "features: {{small: true, gpu: false}}\ntags: {{extra: false}}",
                  minimal));
  write("app.yaml", application("source: {path: ci}"));
  for (const Outcome& outcome :
       {import_files({}, {"-f", "ci", "--strict"}), import_files({}, {"-f", ".", "--strict", "app"})}) {
    ASSERT_EQ(outcome.objects().size(), 1) << outcome.errors;
    expect_pool(outcome, "metadata: {name: s}");
  }
}

TEST_F(Import, AKeyThatOthersOnlyMergeIsLeftOutWithAWarning) {
  const Outcome outcome =
      import_files({formatted("common: &all {}\nsmall: {{<<: *all, runnerScaleSetName: s}}", minimal)});
  EXPECT_EQ(outcome.objects().size(), 1);
  EXPECT_THAT(outcome.errors, testing::StartsWith("1.yaml:1: warning: common: is left out"));
}

TEST_F(Import, AKustomizationThatWouldChangeAReleaseIsNamed) {
  write("repo/base/release.yaml", helm_release(formatted("values: {}", minimal)));
  write("repo/base/kustomization.yaml", "{resources: [release.yaml], patches: [{target: {kind: Deployment}}]}");
  write("repo/web/kustomization.yaml", "{resources: [web.yaml], namespace: web}");
  EXPECT_EQ(import_files({}, {"-f", "repo", "--strict"}).errors, "");

  write("repo/prod/kustomization.yaml", "resources: [../base/]\nnamespace: prod\npatches: [{path: more.yaml}]");
  write("repo/flux.yaml",
        "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {path: ./prod, patches: [{}]}}");
  const Outcome outcome = import_files({}, {"-f", "repo", "--strict"});
  EXPECT_EQ(outcome.exit_code, 1);
  for (const char* place : {"prod/kustomization.yaml:2: warning: namespace",
                            "prod/kustomization.yaml:3: warning: patches", "flux.yaml:1: warning: spec.patches"})
    EXPECT_THAT(outcome.errors, testing::HasSubstr(formatted("repo/{}: is not applied to HelmRelease", place)));
}

TEST_F(Import, AFolderIsSearchedAndWhatIsNotARCsIsLeftAlone) {
  write("repo/apps/runners.yml", application("source: {path: charts/ci, helm: {valueFiles: [prod.yaml]}}"));
  write("repo/charts/ci/Chart.yaml", "{apiVersion: v2, name: ci, dependencies: [{name: gha-runner-scale-set}]}");
  write("repo/charts/ci/values.yaml", formatted("gha-runner-scale-set: {}", minimal));
  write("repo/charts/ci/prod.yaml", "gha-runner-scale-set: {maxRunners: 7}");
  write("repo/charts/web/values.yaml", "replicas: 2");
  write("repo/charts/web/templates/all.yaml", "{{- if .Values.x }}\na: [\n{{- end }}");
  write("repo/patch.json", R"([{"op": "add"}])");
  write("repo/.git/old.yaml", helm_release("values: {}"));
  expect_pool(import_files({}, {"-f", "repo", "--strict"}),
              "{metadata: {name: app, namespace: ci}, spec: {maxRunners: 7}}");

  write("repo/broken.yaml", "chart: gha-runner-scale-set\nvalues: [");
  const Outcome broken = import_files({}, {"-f", "repo", "--strict"});
  EXPECT_EQ(broken.exit_code, 1);
  EXPECT_THAT(broken.errors, HasSubstr("repo/broken.yaml:"));
}

TEST_F(Import, AReleaseTakesTheNearestOfSeveralEnvironmentsValuesAndNoneIsDroppedInSilence) {
  const auto values_for = [](std::string_view group) {
    return to_text({{"kind", "ConfigMap"},
                    {"metadata", JsonObject{{"name", "values"}}},
                    {"data", JsonObject{{"values.yaml", formatted("{{<<: {}, runnerGroup: {}}}", minimal, group)}}}});
  };
  const std::string release = helm_release("valuesFrom: [{kind: ConfigMap, name: values}]");
  write("repo/prod/release.yaml", release);
  write("repo/prod/values.yaml", values_for("prod"));
  write("repo/stage/values.yaml", values_for("stage"));
  expect_pool(import_files({}, {"-f", "repo"}), "spec: {github: {runnerGroup: prod}}");
  EXPECT_THAT(import_files({release, values_for("a"), values_for("b")}, {}).errors,
              HasSubstr("is also at 2.yaml:1, and differs"));

  write("repo/other.yaml",
        "{kind: HelmRelease, metadata: {name: other}, spec: {chartRef: {kind: OCIRepository, name: it}, "
        "valuesFrom: [{kind: ConfigMap, name: generated}]}}");
  EXPECT_THAT(import_files({}, {"-f", "repo"}).errors, HasSubstr("this release is left out; it may be ARC's"));
}

TEST_F(Import, StrictFailsOnAVariableThatIsNotFilledInAndOnAnotherAccount) {
  const Outcome unfilled =
      import_over("template: {spec: {containers: [{name: runner, image: 'r:${CLUSTER}'}]}}", {"--strict"});
  EXPECT_EQ(unfilled.exit_code, 1);
  EXPECT_THAT(unfilled.errors, HasSubstr("template.spec.containers[0].image: holds ${CLUSTER}"));
  EXPECT_EQ(import_over("template: {spec: {containers: [{name: runner, command: [sh, -ec], args: ['cd ${HOME}'], "
                        "resources: {requests: {cpu: 1}}}]}}",
                        {"--strict"})
                .errors,
            "");

  expect_pool(import_over("runnerScaleSetName: big_one", {"--strict"}),
              "spec: {resourceMeta: {serviceAccount: {name: big-one-gha-rs-no-permission}}}");
  EXPECT_THAT(
      import_over("containerMode: {type: kubernetes-novolume}").errors,
      HasSubstr(
          "warning: template.spec.serviceAccountName: changes from linux-gha-rs-kube-mode to linux-berth-runner"));
}

TEST_F(Import, TheDiffGivesEachDifferenceAReasonAndShowsNoCredential) {
  const std::string_view values = R"(
containerMode: {type: dind}
template:
  spec:
    nodeName: n1
    containers: [{name: runner, image: r, env: [{name: NPM_TOKEN, value: hunter}, {name: SAME, value: '1'}]}])";
  const Outcome outcome = import_over(values, {"--diff", "-o", "json", "--show-secrets"});
  const Json diff = parse_json(outcome.output).value();
  Words paths;
  for (const JsonView difference : at(diff, "pools.0.differences").array()) {
    EXPECT_TRUE(difference["reason"]) << to_text(difference.json());
    paths.push_back(difference["path"].string());
  }
  EXPECT_THAT(paths, testing::IsSupersetOf({"spec.nodeName", "spec.containers[runner].env[NPM_TOKEN]",
                                            "spec.containers[runner].resources.requests.cpu"}));
  EXPECT_THAT(outcome.output, Not(testing::ContainsRegex("hunter|SAME|serviceAccountName|initContainers.dind")));
  EXPECT_THAT(import_over(values, {"--diff"}).output,
              HasSubstr("A node's name would bypass the scheduler, so it becomes an affinity.\n    + spec.affinity"));
}

TEST_F(Import, ThePoolsChartMakesTheSamePoolsFromTheValuesThatImportWrites) {
  std::string releases;
  for (int size = 1; size <= 20; ++size) {
    releases += "---\n" + helm_release(formatted("releaseName: linux-{0}\n  values: {{<<: {1}, maxRunners: {2}, "
                                                 "containerMode: {{type: dind}}, labels: {{size: '{0}'}}, "
                                                 "template: {{spec: {{containers: [{{name: runner, image: r, "
                                                 "resources: {{requests: {{cpu: {0}, memory: 1Gi}}}}}}]}}}}}}",
                                                 size, minimal, size % 2));
  }
  const Outcome values = import_files({releases}, {"-o", "values"});
  const Json written = yaml(values.output);
  EXPECT_EQ(at(written, "defaults.spec.template.spec.containers").json(), yaml("[{name: runner, image: r}]"));
  EXPECT_EQ(at(written, "sizes.2.resources").json(), yaml("requests: {cpu: 3}"));

  EXPECT_THAT(to_text(yaml(import_files({releases}, {"-o", "values", "linux-1"}).output).at("defaults")),
              Not(HasSubstr("linux-1")));

  std::vector<Json> pools = import_files({releases}, {}).objects();
  for (Json& pool : pools) pool.at_pointer("/spec/github").as_object().erase("scaleSetName");
  EXPECT_THAT(render_pools(values.output).objects(), testing::UnorderedElementsAreArray(pools));
}

TEST_F(Import, ThePoolsChartMergesASizeOverTheDefaults) {
  const std::vector<Json> objects = render_pools(R"(
defaults: {spec: {github: {url: u, secretName: s}, maxRunners: 5, minRunners: 1, paused: true}}
sizes:
  - {name: a, spec: {maxRunners: null, minRunners: 0, paused: false}, jobResources: {requests: {cpu: 2}}, extraRules: [{verbs: [get]}]})")
                                        .objects();
  ASSERT_EQ(objects.size(), 3);
  EXPECT_EQ(at(objects[1], "subjects.0.name").view(), "a-berth-runner");
  EXPECT_EQ(at(objects[2], "spec").json(),
            yaml("{github: {url: u, secretName: s}, minRunners: 0, paused: false, workflowTemplate: {spec: "
                 "{containers: [{name: job, resources: {requests: {cpu: 2}}}]}}}"));
  EXPECT_THAT(render_pools("sizes: [{name: a}]").output, HasSubstr("set spec.github.url"));
  EXPECT_THAT(render_pools("sizes: [{name: a, cpu: 2}]").output, HasSubstr("cpu"));
  EXPECT_THAT(
      render_pools("{defaults: {spec: {github: {url: u, secretName: s}}}, sizes: [{name: a}, {name: a}]}").output,
      HasSubstr("twice"));
}

}  // namespace
}  // namespace berth::migration
