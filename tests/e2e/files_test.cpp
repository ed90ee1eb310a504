// `berth plan` and `berth render` on files.
#include "net/files.hpp"

#include <filesystem>

#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using testing::ElementsAre;

constexpr std::string_view pool_text = R"(apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {name: linux}
spec:
  github: {url: "https://github.test/acme", secretName: github}
  template: {spec: {containers: [{name: runner, resources: {requests: {cpu: CPU}}}]}}
  sizing: {measured: {}}
  placement:
    eligibility: {ci: "true"}
    scaleUpDelay: 5m
    burst: {nodeLabelKey: spot, maxRunners: 10}
)";

constexpr std::string_view cluster_text = R"({"apiVersion": "v1", "kind": "List", "items": [
  {"kind": "Node", "metadata": {"name": "a", "labels": {"ci": "true"}}, "status": {"allocatable": {"cpu": "16"}}},
  {"kind": "Node", "metadata": {"name": "b", "labels": {"ci": "true"}}, "spec": {"unschedulable": true}, "status": {"allocatable": {"cpu": "4"}}}]}
{"kind": "PodList", "items": [
  {"metadata": {"name": "web"}, "spec": {"nodeName": "a", "containers": [{"resources": {"requests": {"cpu": "3"}}}]}},
  {"metadata": {"name": "done"}, "spec": {"nodeName": "a", "containers": [{"resources": {"requests": {"cpu": "9"}}}]}, "status": {"phase": "Succeeded"}},
  {"metadata": {"name": "arc", "labels": {"actions-ephemeral-runner": "True"}}, "spec": {"nodeName": "a", "containers": [{"resources": {"requests": {"cpu": "2"}}}]}}]}
)";

std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result(text);
  for (auto at = result.find(old); at != std::string::npos; at = result.find(old, at + with.size()))
    result.replace(at, old.size(), with);
  return result;
}

class Files : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(dir_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(dir_); }

  std::string save(std::string_view name, std::string_view text) {
    const std::string path = formatted("{}/{}", dir_, name);
    EXPECT_TRUE(net::write_file(path, text));
    return path;
  }

  net::CommandOutput berth(std::string command, std::string_view pool, Words flags = {"-o", "json"}) {
    flags.insert(flags.begin(), {"berth", std::move(command), "-f", save("pool.yaml", pool), "-f",
                                 save("cluster.json", cluster_text)});
    net::CommandOutput output = run(std::move(flags));
    output.text = replaced(output.text, dir_ + "/", "");
    return output;
  }

  const std::string pool = replaced(pool_text, "CPU", "2");

 private:
  std::string dir_ = (std::filesystem::temp_directory_path() / "berth-files.XXXXXX").string();
};

TEST_F(Files, PlanShowsTheCeilingItsWorkingAndThePod) {
  const Json plan = yaml(berth("plan", pool).text);
  EXPECT_EQ(at(plan, "pools.0.name").view(), "linux");
  EXPECT_EQ(at(plan, "pools.0.ceiling").integer(), 15);
  EXPECT_EQ(at(plan, "pools.0.sides.0.nodes").json(),
            yaml("[{name: a, count: 1, fits: 5, free: {cpu: '11'}, limitedBy: cpu}, {name: b, count: 1, fits: 0, "
                 "leftOut: cordoned}]"));
  EXPECT_TRUE(at(plan, "pools.0.podSpec.affinity.nodeAffinity"));
  EXPECT_EQ(yaml(berth("plan", pool, {"-o", "yaml"}).text), plan);
  EXPECT_THAT(berth("plan", pool, {}).text,
              testing::ContainsRegex("RunnerPool linux: ceiling 15\n(.|\n)*\n  a +11 +- +5 +cpu\n"));

  const auto piped = run({"sh", "-c", R"(berth plan -f - -f "$1" -o json <"$0")", save("pool.yaml", pool),
                          save("cluster.json", cluster_text)});
  EXPECT_EQ(yaml(piped.text), plan);
}

TEST_F(Files, RenderCountsCordonedNodesAndKeepsTheListenerOnEligibleOnes) {
  const auto rendered = berth("render", pool, {});
  const Json values = yaml(rendered.text);
  EXPECT_EQ(at(values, "maxRunners").integer(), 6 + 2 + 10);
  EXPECT_EQ(at(values, "githubConfigUrl").view(), "https://github.test/acme");
  EXPECT_EQ(at(values, "listenerTemplate.spec").json(),
            yaml("{nodeSelector: {ci: 'true'}, containers: [{name: listener}]}"));
  EXPECT_EQ(at(values, "template.metadata.annotations")[model::annotation::scale_up_delay].view(), "5m");
  EXPECT_FALSE(at(values, "template.spec.serviceAccountName"));
  const Json plan = yaml(berth("plan", pool).text);
  EXPECT_EQ(at(values, "template.spec.affinity").json(), at(plan, "pools.0.podSpec.affinity").json());

  const std::string hooked =
      replaced(pool, "{spec: {", "{spec: {tolerations: [{key: ci}], ") + "  containerMode: kubernetes\n";
  EXPECT_THAT(berth("render", hooked).text, testing::AllOf(HasSubstr(R"("fsGroup":1001)"),
                                                           HasSubstr(R"("listener"}],"tolerations":[{"key":"ci"}])")));

  const std::string two = pool + "---\n" + replaced(pool, "linux", "other");
  EXPECT_EQ(berth("render", two, {}).exit_code, 2);
  EXPECT_THAT(berth("render", two, {"other"}).text, HasSubstr("runnerScaleSetName: other"));
}

TEST_F(Files, AFileGivesTheSameResultHoweverItWasSaved) {
  const auto utf16 = [](std::string_view text) {
    std::string wide = "\xFF\xFE";
    for (const char letter : text) wide += {letter, '\0'};
    return wide;
  };
  const std::vector<std::string> variants{
      "\xEF\xBB\xBF" + pool,
      replaced(pool, "\n", "\r\n"),
      utf16(replaced(pool, "\n", "\r\n")),
      "---\n# a comment\n---\n" + replaced(pool, "\n", "  # more\n") + "---\n",
      replaced(replaced(pool, "{name: linux}", "{name: linux, labels: &ci {ci: 'true'}}"), R"({ci: "true"})",
               "{<<: *ci}"),
      replaced(pool_text, "CPU", "'2'"),
      replaced(pool_text, "CPU", "2000m"),
      replaced(pool_text, "CPU", "2.0"),
      to_text(yaml(pool)),
      utf16(to_text(yaml(pool))),
      pool + "---\n{apiVersion: v1, kind: Secret, metadata: {name: github}}\n"};
  const Json usual = yaml(berth("plan", pool).text);
  for (const std::string& variant : variants) {
    const Json plan = yaml(berth("plan", variant).text);
    EXPECT_EQ(at(plan, "pools.0.sides").json(), at(usual, "pools.0.sides").json()) << variant;
  }
}

TEST_F(Files, EveryMistakeIsListedAtOnceWithFileLineAndField) {
  std::string bad = replaced(replaced(replaced(pool_text, "CPU", "2 cores"), "scaleUpDelay: 5m", "scaleUpDelay: 1d"),
                             "maxRunners", "maxRuners");
  bad +=
      "  paused: maybe\n---\n---\napiVersion: berth.dev/v1alpha1\nkind: RunnerPol\n---\nkind: Node\nmetadata: {name: "
      "c}\nstatus:\n  allocatable:\n    example.com/gpu: many\n";
  const auto output = berth("plan", bad);
  EXPECT_EQ(output.exit_code, 2);
  using testing::StartsWith;
  EXPECT_THAT(
      split(trim(output.text), '\n'),
      ElementsAre(
          StartsWith(
              R"(pool.yaml:6: spec.template.spec.containers[0].resources.requests.cpu: "2 cores" is not a quantity)"),
          StartsWith("pool.yaml:10: spec.placement.scaleUpDelay: "),
          "pool.yaml:11: spec.placement.burst.maxRunners: is required",
          "pool.yaml:11: spec.placement.burst.maxRuners: is not a known field; did you mean maxRunners?",
          R"(pool.yaml:12: spec.paused: must be true or false, not "maybe")",
          R"(pool.yaml:16: kind: "RunnerPol" is not a known kind; did you mean RunnerPool?)",
          StartsWith("pool.yaml:22: status.allocatable.example.com/gpu: "), "berth: 7 mistakes in the input"));
}

TEST_F(Files, InputBeyondTheLimitsIsRefused) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level)
    bomb +=
        replaced(formatted("a{0}: &a{0} [@, @, @, @, @, @, @, @, @, @]\n", level), "@", formatted("*a{}", level - 1));
  const std::vector<std::pair<std::string, std::string>> cases{
      {bomb, "values"},
      {std::string(5000, '[') + std::string(5000, ']'), "deep"},
      {std::string(std::size_t{17} << 20U, '#'), "16 MiB"},
      {"a: [", "pool.yaml:1: "},
      {"just words", "not a Kubernetes object"},
      {"", "no RunnerPool or WorkerPool"}};
  for (const auto& [text, cause] : cases) {
    const auto output = berth("plan", text);
    EXPECT_EQ(output.exit_code, 2) << cause;
    EXPECT_THAT(output.text, HasSubstr(cause));
  }
}

TEST_F(Files, PlanSharesByBudgetAndNamesOneThatCoversNoPool) {
  const auto with_budget = [&](std::string_view team, std::string_view cpus) {
    return berth("plan",
                 formatted(R"({}---
{{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {{team: web}}}}}}
---
{{apiVersion: berth.dev/v1alpha1, kind: Budget, metadata: {{name: web}},
 spec: {{namespaceSelector: {{matchLabels: {{team: {}}}}}, max: {{cpu: {}}}}}}})",
                           replaced(pool, "name: linux", "name: linux, namespace: default"), team, cpus),
                 {})
        .text;
  };
  EXPECT_THAT(with_budget("web", "6"), HasSubstr("is 3 slots, under Budget web"));
  EXPECT_THAT(with_budget("wbe", "6"), HasSubstr("Budget web covers no pool"));
  EXPECT_THAT(with_budget("web", "20.5"), HasSubstr("must be a whole number or a string, not 20.5"));
}

}  // namespace
}  // namespace berth::e2e
