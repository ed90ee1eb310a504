// The Helm chart: what it renders, and what a real API server makes of it.
#include <filesystem>
#include <set>

#include "base/version.hpp"
#include "base/yaml.hpp"
#include "net/files.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

Json only(const JsonArray& objects, std::string_view kind) {
  const auto found = std::ranges::find(objects, kind, [](const Json& it) { return at(it, "kind").view(); });
  return found == objects.end() ? Json() : *found;
}

JsonArray printed_by_install(Words flags) {
  flags.insert(flags.begin(), {"berth", "install", "--print"});
  const std::vector<Json> documents = parse_yaml_documents(run(std::move(flags)).text).value();
  JsonArray objects(documents.begin(), documents.end());
  return objects;
}

TEST(Chart, ItHasTheProgramsVersionAndPassesLint) {
  const Json chart = yaml(net::read_file("charts/berth/Chart.yaml").value());
  EXPECT_EQ(at(chart, "version").view(), version());
  EXPECT_EQ(at(chart, "appVersion").view(), version());
  const auto linted = run({"helm", "lint", "--strict", "--kube-version=1.34.0", "charts/berth"});
  EXPECT_EQ(linted.exit_code, 0) << linted.text;
}

TEST(Chart, ItInstallsWhatBerthInstallDoes) {
  std::map<std::string, Json> rendered;
  for (Json& object : render_chart("berth", {"arch.excludeNamespaces={old}"})) {
    const std::string name = at(object, "metadata.name").string();
    object.as_object()["metadata"] = JsonObject{{"name", name}};
    rendered[at(object, "kind").string() + name] = object;
  }
  const Json& configuration = rendered["MutatingWebhookConfigurationberth-arch"];
  EXPECT_EQ(at(configuration, "webhooks.0.clientConfig.service").json(),
            yaml("{name: berth-webhook, namespace: berth-system}"));

  const JsonArray printed = printed_by_install({"--webhook-url=https://localhost", "--arch-exclude-namespaces=old"});
  ASSERT_GE(printed.size(), 8);
  for (Json object : printed) {
    if (at(object, "kind").view() == "Namespace") continue;
    // The chart names the policy after its release.
    if (at(object, "kind").view().starts_with("ValidatingAdmissionPolicy"))
      object.at("metadata").at("name") = "berth-eviction";
    if (at(object, "spec.policyName")) object.at("spec").at("policyName") = "berth-eviction";
    const std::string key = at(object, "kind").string() + at(object, "metadata.name").string();
    for (std::size_t index = 0; index < at(object, "webhooks").array().size(); ++index)
      object.at("webhooks").at(index).at("clientConfig") = configuration.at("webhooks").at(index).at("clientConfig");
    EXPECT_TRUE(rendered[key] == object) << key << " differs";
  }
}

TEST(Chart, WithACertificateOfOnesOwnEachPathHasAKeyThatNobodyCanGuess) {
  const auto paths = [](const std::string& more) {
    const JsonArray objects = render_chart(
        "berth", {"webhook.certificateSecret=tls,webhook.annotations.inject=ca" + more}, "templates/admission.yaml");
    return Words{at(objects.back(), "webhooks.0.clientConfig.service.path").string(),
                 at(objects.back(), "webhooks.1.clientConfig.service.path").string()};
  };
  EXPECT_THAT(paths(""), testing::ElementsAre(testing::MatchesRegex("/mutate/[a-z0-9]{40}"),
                                              testing::MatchesRegex("/evictions/[a-z0-9]{40}")));
  EXPECT_NE(paths(""), paths(""));
  EXPECT_EQ(paths(",webhook.callerKey=" + std::string(32, 'k')).at(0), "/mutate/" + std::string(32, 'k'));
}

TEST(Chart, TheNetworkPolicyLetsInAllThatMustComeAndNoEgressIsLimited) {
  const Json policy = render_chart("berth", {}, "templates/network-policy.yaml").at(0);
  EXPECT_EQ(at(policy, "spec.policyTypes").strings(), Words{"Ingress"});
  std::map<std::int64_t, bool> is_open_to_all;
  for (const Json& rule : at(policy, "spec.ingress").array())
    is_open_to_all[at(rule, "ports.0.port").integer()] = !at(rule, "from");
  EXPECT_EQ(is_open_to_all, (std::map<std::int64_t, bool>{{8080, false}, {8081, true}, {8082, true}, {8443, true}}));
}

using Packaging = World;

TEST_F(Packaging, AnyNameThatHelmTakesGivesObjectsThatTheApiServerTakes) {
  start_sandbox();
  for (const std::string& release : Words{"1st", "ci.prod", "9.berth", std::string(49, 'a') + ".b-c"}) {
    const Json objects{
        {"apiVersion", "v1"}, {"kind", "List"}, {"items", render_chart(release, {"crds.install=false"})}};
    const auto applied = try_apply(objects, {"--dry-run=server"});
    EXPECT_EQ(applied.exit_code, 0) << applied.text;
  }
}

TEST_F(Packaging, AnUpgradeReplacesAPriorityClassThatPreempts) {
  start_sandbox();
  const auto policy = [&] {
    return kubectl({"get", "priorityclass", "berth-protected-job", "-o=jsonpath={.preemptionPolicy}"}).text;
  };
  ASSERT_EQ(kubectl({"delete", "-f", "deploy/priority-classes.yaml"}).exit_code, 0);
  // The chart as it was when the class preempted.
  ASSERT_EQ(run({"cp", "-rL", "charts/berth", file("earlier")}).exit_code, 0);
  ASSERT_EQ(run({"sed", "-i", "/^value: 20/{n;d}", file("earlier/files/priority-classes.yaml")}).exit_code, 0);
  const auto helm = [&](const std::string& chart) {
    return run({"helm", "upgrade", "--install", "ci", chart, "--kubeconfig", file("kubeconfig"), "-n", "berth-system",
                "--set=crds.install=false,replicas=0"});
  };
  const auto installed = helm(file("earlier"));
  ASSERT_EQ(installed.exit_code, 0) << installed.text;
  ASSERT_EQ(policy(), "PreemptLowerPriority");
  for (int upgrade = 0; upgrade < 2; ++upgrade) {
    const auto upgraded = helm("charts/berth");
    EXPECT_EQ(upgraded.exit_code, 0) << upgraded.text;
    EXPECT_EQ(policy(), "Never");
  }

  ASSERT_EQ(kubectl({"replace", "--force", "-f", file("earlier/files/priority-classes.yaml")}).exit_code, 0);
  EXPECT_EQ(run({"berth", "doctor", "--kubeconfig", file("kubeconfig"), "--checks=priorities"}).exit_code, 1);
  EXPECT_EQ(run({"berth", "install", "--kubeconfig", file("kubeconfig")}).exit_code, 0);
  EXPECT_EQ(policy(), "Never");
}

TEST(Chart, BadValuesAreRefusedByName) {
  const StringMap cases{{"replicaCount=2", "replicaCount"},
                        {"replicas=-1", "replicas"},
                        {"arch.schedulable={aarch64}", "schedulable"},
                        {"image.repository=localhost/berth:1", "repository"},
                        {"namespaces={Big}", "namespaces"},
                        {"log.level=loud", "level"},
                        {"history.prices.currency=USD", "hourly"},
                        {"history.prices.cpu=0.03", "cpu"},
                        {"history.prices.hourly.gpu=0.9", "gpu"},
                        {"history.prices.hourly.cpu=$0.03", "cpu"},
                        {"history.prices.hourly.node=1,history.prices.hourly.cpu=1", "hourly"},
                        {"history.prices.nodes[0].hourly.node=1", "labels"},
                        {"pools.enabled=false,arch.webhook=false", "nothing to run"},
                        {"arch.preferred=arm,arch.schedulable={amd64,arm64}", "arch.preferred"},
                        {"webhook.certificateSecret=tls", "webhook.caBundle"},
                        {"placement.burst.nodeLabelValues={a}", "nodeLabelKey"}};
  for (const auto& [setting, cause] : cases) {
    const auto output = run({"helm", "template", "charts/berth", "--kube-version=1.34.0", "--set", setting});
    EXPECT_NE(output.exit_code, 0) << setting;
    EXPECT_THAT(output.text, HasSubstr(cause));
  }
}

TEST(Chart, BerthRunTakesEveryFlagThatItPasses) {
  const std::vector<Words> cases{{},
                                 {"pools.enabled=false", "arch.evictIncompatiblePods=true"},
                                 {"arch.enabled=false", "jobWebhook.enabled=false"},
                                 {"namespaces={a,b}", "arch.schedulable={amd64/v3,arm64}", "arch.preferred=amd64",
                                  "arch.excludeNamespaces={c}", "arch.webhook=false", "pools.guardEvictions=false"}};
  for (const Words& settings : cases) {
    const Json deployment = only(render_chart("berth", settings), "Deployment");
    Words words = at(deployment, "spec.template.spec.containers.0.args").strings();
    words.insert(words.begin(), "berth");
    // The cluster is looked for last, after every flag has been checked.
    words.emplace_back("--kubeconfig=/no/such/file");
    EXPECT_THAT(run(words).text, testing::MatchesRegex("berth: [^\n]*/no/such/file[^\n]*\n"));
  }
}

TEST(Chart, PricesGoWithThePodsThatReadThem) {
  const auto pod_with = [](const Words& settings) {
    const Json deployment = only(render_chart("berth", settings, "templates/deployment.yaml"), "Deployment");
    return Json(at(deployment, "spec.template").json());
  };
  const Json pod = pod_with({"history.prices.hourly.cpu=0.03", "podAnnotations.team=ci"});
  const JsonView annotations = at(pod, "metadata.annotations");
  EXPECT_EQ(annotations["berth.dev/prices"].view(), R"({"hourly":{"cpu":"0.03"}})");
  EXPECT_EQ(annotations["team"].view(), "ci");
  EXPECT_THAT(at(pod, "spec.containers.0.args").strings(), Contains(testing::StartsWith("--dashboard-prices=")));
  EXPECT_THAT(to_text(pod_with({})), Not(HasSubstr("prices")));
  EXPECT_THAT(run({"berth", "run", "--dashboard-prices=charts/berth/Chart.yaml"}).text, HasSubstr("unknown field"));
}

TEST(Chart, AlertsAndPanelsUseDocumentedMetricsAndEveryRoleIsExplained) {
  const JsonArray objects = render_chart("ci", {"monitoring.rules.enabled=true", "monitoring.dashboard.enabled=true",
                                                "monitoring.serviceMonitor.enabled=true"});
  const Json rules = only(objects, "PrometheusRule");
  const Json map = only(objects, "ConfigMap");
  const Json dashboard = parse_json(at(map, "data")["berth.json"].view()).value();
  EXPECT_FALSE(only(objects, "ServiceMonitor").is_null());
  std::string queries;
  for (const Json& rule : at(rules, "spec.groups.0.rules").array()) {
    EXPECT_THAT(at(rule, "expr").string(), HasSubstr(R"(job="ci-berth-metrics")"));
    queries += at(rule, "expr").string() + " ";
  }
  for (const Json& panel : at(dashboard, "panels").array()) {
    for (const Json& target : at(panel, "targets").array()) queries += at(target, "expr").string() + " ";
  }
  std::ranges::replace_if(queries, [](char letter) { return letter == '(' || letter == '{'; }, ' ');
  const std::string manual =
      net::read_file("docs/metrics.md").value() + net::read_file("docs/architectures.md").value();
  std::set<std::string> metrics;
  for (const std::string& word : split(queries, ' ')) {
    if (word.starts_with("gha_") || word.starts_with("berth_")) metrics.insert(word.substr(0, word.find("_bucket")));
  }
  EXPECT_GT(metrics.size(), 10);
  for (const std::string& name : metrics) EXPECT_TRUE(manual.contains("`" + name)) << name;

  const Json roles = yaml(net::read_file("charts/berth/files/rules.yaml").value());
  const std::string security = net::read_file("docs/security.md").value();
  for (const auto& [role, its_rules] : roles.as_object()) {
    const auto start = security.find(formatted("| `{}` |", std::string_view(role)));
    ASSERT_NE(start, std::string::npos) << role;
    const std::string rows = security.substr(start, security.find("\n| `", start) - start);
    for (const Json& rule : its_rules.as_array()) {
      for (const std::string& resource : at(rule, "resources").strings())
        EXPECT_THAT(rows, HasSubstr(formatted("`{}`", resource)));
    }
  }
}

class Release : public World {
 protected:
  void helm(Words words) {
    words.insert(words.begin(), {"helm", "--kubeconfig", file("kubeconfig"), "--namespace=ops"});
    const auto output = run(std::move(words));
    ASSERT_EQ(output.exit_code, 0) << output.text;
  }

  /// "VERB RESOURCE NAMESPACE"
  bool may(std::string_view release, std::string_view deed) {
    const Words parts = split(deed, ' ');
    const Words resource = split(parts.at(1) + "/", '/');
    return kubectl({"auth", "can-i", parts.at(0), resource[0], "--subresource=" + resource[1], "-n", parts.at(2),
                    formatted("--as=system:serviceaccount:berth-system:{}", release)})
               .exit_code == 0;
  }

  Words nodes_of_replicas() {
    Words nodes;
    for (const Json& pod : list(kube::pods, "app.kubernetes.io/name=berth"))
      nodes.push_back(at(pod, "spec.nodeName").string());
    return nodes;
  }
};

TEST_F(Release, ItTakesOverStaysOffBurstNodesUpgradesItsCrdsAndLeavesPoolsOnUninstall) {
  start_sandbox();
  add_node("fixed", 2, "labels: {ci: 'yes', disk: ssd}");
  add_node("burst", 64, "labels: {ci: 'yes', disk: ssd, burst: spot}");
  add_node("slow", 64, "labels: {ci: 'yes'}");
  add_node("other", 64, "labels: {disk: ssd}");
  apply(
      "{apiVersion: v1, kind: Namespace, metadata: {name: ops, labels: {pod-security.kubernetes.io/enforce: "
      "restricted}}}");
  ASSERT_TRUE(net::write_file(file("values.yaml"), R"(
    placement: {eligibility: {ci: "yes"}, burst: {nodeLabelKey: burst}}
    jobWebhook: {ingress: {host: berth.invalid, tlsSecret: tls}}
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: disk, operator: Exists}]}]}}})"));
  ASSERT_NO_FATAL_FAILURE(helm({"install", "ci", "charts/berth", "--take-ownership", "-f", file("values.yaml")}));
  EVENTUALLY(nodes_of_replicas() == Words{"fixed", "fixed"});
  EVENTUALLY(kubectl({"get", "pdb/ci-berth", "-n", "ops", "-o", "jsonpath={.status.disruptionsAllowed}"}).text == "1");
  apply_pool("linux");

  std::filesystem::copy("charts/berth", file("next"), std::filesystem::copy_options::recursive);
  std::string crds = net::read_file(file("next/files/crds/pools.yaml")).value();
  crds.insert(crds.find("shortNames: [") + std::string_view("shortNames: [").size(), "newer, ");
  ASSERT_TRUE(net::write_file(file("next/files/crds/pools.yaml"), crds));
  ASSERT_NO_FATAL_FAILURE(helm({"upgrade", "ci", file("next"), "--force-conflicts", "-f", file("values.yaml")}));
  EXPECT_THAT(kubectl({"get", "crd/runnerpools.berth.dev", "-o", "jsonpath={.spec.names}"}).text, HasSubstr("newer"));

  ASSERT_NO_FATAL_FAILURE(helm({"uninstall", "ci"}));
  EVENTUALLY(nodes_of_replicas().empty());
  EXPECT_THAT(names(list(kube::runner_pools)), ElementsAre("linux"));
  EXPECT_THAT(kubectl({"get", "clusterroles,mutatingwebhookconfigurations"}).text, Not(HasSubstr("ci-berth")));
}

TEST_F(Release, NarrowerInstallsHaveNarrowerRights) {
  start_sandbox();
  use_chart_account("berth-listed", {"namespaces={default}", "pools.containerHooks=false"});
  use_chart_account("berth-webhook", {"pools.enabled=false"});
  for (const char* deed : {"create pods default", "list nodes default", "create leases berth-system"}) {
    EXPECT_TRUE(may("berth-listed", deed)) << deed;
    EXPECT_FALSE(may("berth-webhook", deed)) << deed;
  }
  for (const char* deed : {"get secrets kube-system", "patch nodes default", "create pods/exec default"}) {
    EXPECT_TRUE(may("berth", deed)) << deed;
    EXPECT_FALSE(may("berth-listed", deed)) << deed;
  }
  EXPECT_FALSE(may("berth-webhook", "list secrets default"));
  for (const char* deed : {"create clusterrolebindings default", "escalate roles default", "patch crd default",
                           "delete nodes default", "create leases kube-system", "create pods/eviction default"})
    EXPECT_FALSE(may("berth", deed)) << deed;

  Words kinds;
  for (const Json& object : render_chart("berth", {"pools.enabled=false"}))
    kinds.push_back(at(object, "kind").string());
  EXPECT_THAT(kinds, Contains("MutatingWebhookConfiguration"));
  EXPECT_THAT(kinds, Not(Contains(testing::AnyOf("CustomResourceDefinition", "PriorityClass"))));
}

TEST_F(Release, WithoutTheHooksRightsJobsRunAndChildrenCarryNoTrackingLabels) {
  start_sandbox();
  use_chart_account("berth-plain", {"pools.containerHooks=false", "arch.enabled=false"});
  start_berth();
  add_node("a", 8);
  const Json tracked = yaml(R"(metadata:
    labels: {team: red, app.kubernetes.io/instance: tracked, app.kubernetes.io/managed-by: tracked,
             helm.sh/chart: tracked, argocd.argoproj.io/instance: tracked}
    annotations: {meta.helm.sh/release-name: tracked, argocd.argoproj.io/tracking-id: tracked})");
  apply(to_text(merged(pool_object("linux", "{}"), tracked)));
  apply(to_text(merged(yaml(R"({apiVersion: berth.dev/v1alpha1, kind: WorkerPool, metadata: {name: work},
    spec: {replicas: 1, image: idle, template: {resources: {requests: {cpu: 1}}}}})"),
                       tracked)));
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1 && !list(kube::deployments).empty() && !pods("work", "worker").empty() &&
             !pods("linux", "runner-placeholder").empty());
  EXPECT_EQ(list(kube::pods, "team=red,berth.dev/role=runner").size(), 1);
  const auto children = kubectl({"get", "pods,secrets,serviceaccounts,deployments,pdb", "-o", "json"});
  ASSERT_EQ(children.exit_code, 0) << children.text;
  EXPECT_FALSE(children.text.contains("\"tracked\"")) << children.text;
  control("/jobs/finish");
  expect_all_succeed(1);
}

TEST(Completion, BashOffersCommandsFlagsAndValues) {
  const StringMap cases{{"berth ins", "install"},
                        {"berth run --stale", "--stale-after"},
                        {"berth run --log-format ''", "text json"},
                        {"berth run --log-format =", "text json"},
                        {"berth run --log-level = w", "warning"},
                        {"berth run --no-poll-restart --stale", "--stale-after"},
                        {"berth run --stale-after ''", ""},
                        {"berth completion ''", "bash zsh fish"}};
  for (const auto& [line, offered] : cases) {
    const std::string script = formatted(
        R"(source <(berth completion bash); COMP_WORDS=({}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _berth
           echo -n "${{COMPREPLY[*]}}")",
        line);
    EXPECT_EQ(run({"bash", "-c", script}).text, offered) << line;
  }
  EXPECT_THAT(run({"berth", "completion", "zsh"}).text, HasSubstr("'--log-format=["));
  EXPECT_THAT(run({"berth", "completion", "fish"}).text, HasSubstr("-l log-format -x -a 'text json'"));
  EXPECT_EQ(run({"berth", "completion", "csh"}).exit_code, 2);
}

}  // namespace
}  // namespace berth::e2e
