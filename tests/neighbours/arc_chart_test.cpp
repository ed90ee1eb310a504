// `berth import --diff` against what ARC's own chart renders.
#include "tests/neighbours/beside.hpp"

namespace berth::neighbours {
namespace {

constexpr std::array modes{
    "{}", "containerMode: {type: dind}", "containerMode: {type: kubernetes-novolume}",
    "containerMode: {type: kubernetes, kubernetesModeWorkVolumeClaim: {accessModes: [ReadWriteOnce], "
    "resources: {requests: {storage: 1Gi}}}}"};

constexpr std::array variations{
    "{}",
    "{runnerScaleSetName: big-one, runnerGroup: builders, labels: {team: ci}, annotations: {a: b}}",
    "{githubConfigUrl: 'https://github.example/acme/widgets', namespaceOverride: other}",
    "githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ca.crt}}, runnerMountPath: /certs/}",
    "githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ca.crt}}}",
    "proxy: {http: {url: 'http://p:1'}, https: {url: 'http://p:1', credentialSecretRef: p}, noProxy: [a]}",
    "resourceMeta: {ephemeralRunner: {labels: {a: b}}, ephemeralRunnerSet: {annotations: {c: d}}, "
    "autoscalingRunnerSet: {labels: {e: f}}}",
    "template: {metadata: {labels: {a: b}}, spec: {serviceAccountName: mine, restartPolicy: OnFailure, nodeName: n1}}",
    "template: {spec: {tolerations: [{operator: Exists}, {key: karpenter.sh/disrupted, operator: Exists}], "
    "nodeSelector: {a: b}}}",
    "template: {spec: {initContainers: [{name: first, image: i}], containers: [{name: runner, image: 'r:1', command: "
    "[run], "
    "resources: {limits: {cpu: 2}}}, {name: side, image: s}], securityContext: {fsGroup: 123}}}",
    "template: {spec: {containers: [{name: runner, image: 'r:1', env: [{name: DOCKER_HOST, value: x}, {name: "
    "NPM_TOKEN, value: t}, "
    "{name: ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER, value: 'false'}], volumeMounts: [{name: cache, mountPath: "
    "/cache}]}], "
    "volumes: [{name: cache, hostPath: {path: /cache}}]}}",
    "template: {spec: {containers: [{name: runner, image: 'r:1', volumeMounts: [{name: work, mountPath: "
    "/home/runner/_work}]}], "
    "volumes: [{name: work, persistentVolumeClaim: {claimName: shared}}]}}"};

class BesideArcsChart : public testing::Test {
 protected:
  static JsonArray differences(const Json& values, std::string_view steps) {
    const std::string script = formatted(R"(printf %s "$0" | {} -n "$1" --diff -o json -f - 2>/dev/null)", steps);
    const Json diff = must(parse_json(output_of({"bash", "-o", "pipefail", "-c", script, to_text(values),
                                                 JsonView(values)["namespaceOverride"].string("ci")})));
    return diff.at_pointer("/pools/0/differences").as_array();
  }
};

/// From a set, ARC's side of the diff is the chart's own template. From values, it is Berth's idea of that.
TEST_F(BesideArcsChart, TheDiffIsThatOfTheRenderedSetAndHasAReasonForEverything) {
  if (variable("ARC_CHART").empty()) GTEST_SKIP() << "ARC_CHART is not set";
  const Json base = yaml(
      "{githubConfigUrl: 'https://github.example/acme', githubConfigSecret: github, "
      "controllerServiceAccount: {namespace: arc, name: arc}}");
  for (const char* mode : modes) {
    for (const char* variation : variations) {
      const Json values = merged(merged(base, yaml(mode)), yaml(variation));
      SCOPED_TRACE(to_text(values));
      const std::string name = JsonView(values)["runnerScaleSetName"].string("linux");
      const JsonArray told = differences(values, "berth import --name " + name);
      EXPECT_THAT(told,
                  testing::UnorderedElementsAreArray(differences(
                      values, R"(helm template linux "$ARC_CHART" -n ci --kube-version 1.34 -f - | berth import)")));
      for (const JsonView difference : told) EXPECT_TRUE(difference["reason"]) << to_text(difference.json());
    }
  }
}

}  // namespace
}  // namespace berth::neighbours
