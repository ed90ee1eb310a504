// Runs the real `berth simulate`.
#include <cstdlib>
#include <filesystem>

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"
#include "net/process.hpp"

namespace berth::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::string_view example = "-f $EXAMPLES/cluster.yaml --trace $EXAMPLES/generated-trace.csv ";
constexpr std::string_view node =
    "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 2, memory: 8Gi}}}";
constexpr std::string_view group = R"({apiVersion: berth.dev/v1alpha1, kind: NodeGroup,
  metadata: {name: burst, annotations: {berth.dev/boot-time: 3m, berth.dev/hourly-price: "2"}},
  spec: {scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, namespace: ci, name: burst},
         maxSize: 4, node: {allocatable: {cpu: 2, memory: 8Gi}}}})";

struct Outcome {
  int exit_code = 0;
  std::string output;
  std::string errors;
};

JsonView at(const Json& value, std::string_view path) {
  JsonView view(value);
  for (const std::string& key : split(path, '.')) {
    const auto index = parse_integer(key);
    view = index && *index < std::ssize(view.array()) ? JsonView(view.array()[*index]) : view[key];
  }
  return view;
}

double figure(const Json& value, std::string_view path) {
  return at(value, path).number(-1);
}

class SimulateCommand : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  void put(std::string_view name, std::string_view text) { ASSERT_TRUE(net::write_file(path(name), text)); }
  std::string path(std::string_view name) { return formatted("{}/{}", folder_, name); }

  /// Becomes c.yaml. The pool is named linux, and its runner takes one CPU.
  void put_cluster(std::string_view spec, std::string_view others) {
    put("c.yaml", formatted("{{apiVersion: berth.dev/v1alpha1, kind: RunnerPool, metadata: {{name: linux}}, spec: {{"
                            "github: {{url: 'https://github.example/acme', secretName: github}}, {}}}}}\n---\n{}",
                            spec, others));
  }

  /// Becomes t.csv. They are queued at one moment.
  void put_jobs(int count, int seconds, std::string_view more_rows = "") {
    std::string text = "queued_at,duration_seconds,label\n";
    for (int job = 0; job < count; ++job) text += formatted("2026-03-18T09:00:00Z,{},linux\n", seconds);
    put("t.csv", text + std::string(more_rows));
  }

  /// The arguments are for a shell, in the test's folder.
  Outcome simulate(std::string_view arguments) {
    const auto output = net::run_until_done(net::run_command(
        {.words = {"sh", "-c", formatted("cd \"$0\" && exec berth simulate {} 2>errors", arguments), folder_},
         .environment = {{"EXAMPLES", std::filesystem::absolute("examples/simulate")}, {"KUBECONFIG", path("none")}},
         .timeout = 5min}));
    return {output.value().exit_code, output->text, net::read_file(path("errors")).value()};
  }

  Json result(std::string_view flags = "") {
    const Outcome outcome = simulate(formatted("-f c.yaml --trace t.csv -o json {}", flags));
    EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
    return parse_json(outcome.output).value_or(Json());
  }

 private:
  std::string folder_ = (std::filesystem::temp_directory_path() / "berth-simulate.XXXXXX").string();
};

TEST_F(SimulateCommand, GivesWhatCanBeWorkedOutByHand) {
  // Two jobs run at a time, so the four take two turns of half an hour.
  put_cluster("reserve: {spare: 2}", node);
  put_jobs(4, 1800, "2026-03-18T09:10:00Z,60,windows\n");
  const Json json = result("--fixed-price 3 --pod-start 0s --runner-connect 10s");
  EXPECT_EQ(json.at("jobs"), parse_yaml("{total: 5, completed: 4, lost: 0, stranded: 0, unmatched: 1}").value());
  EXPECT_EQ(json.at("unmatched"), parse_yaml("[{labels: windows, jobs: 1}]").value());
  EXPECT_NEAR(figure(json, "queueSeconds.p50"), 10, 1);
  EXPECT_NEAR(figure(json, "queueSeconds.p95"), 1820, 5);
  EXPECT_NEAR(figure(json, "queueSeconds.p99"), 1820, 5);
  EXPECT_NEAR(figure(json, "nodeHours"), 1, 0.01);
  EXPECT_NEAR(figure(json, "pools.0.cost"), 3, 0.03);
  // ARC takes all four at once, and has no room for two.
  EXPECT_EQ(figure(json, "arcModel.jobs.stranded"), 2);
  EXPECT_THAT(at(json, "arcModel.note").view(), HasSubstr("a model of"));
  EXPECT_FALSE(result("--no-arc").as_object().contains("arcModel"));
  EXPECT_EQ(parse_yaml(simulate("-f c.yaml --trace t.csv -o yaml").output).value(), result());
  EXPECT_THAT(simulate("-f c.yaml --trace - <t.csv").output,
              testing::AllOf(HasSubstr("5 jobs from standard input"), HasSubstr("1 of them matched no pool"),
                             testing::ContainsRegex("BERTH +ARC .MODEL."), testing::ContainsRegex("windows +1")));
}

TEST_F(SimulateCommand, BootTimeAndPriceComeFromAnnotationsOrFlags) {
  put_cluster("reserve: {spare: 0}", group);
  put_jobs(1, 3600);
  const Json annotated = result();
  EXPECT_NEAR(figure(annotated, "queueSeconds.p95"), 190, 10);
  EXPECT_NEAR(figure(annotated, "cost"), 2 * figure(annotated, "nodeHours"), 0.001);
  const Json flagged = result("--boot-time 1m --hourly-price burst=5 --hourly-price 9");
  EXPECT_NEAR(figure(flagged, "queueSeconds.p95"), 70, 10);
  EXPECT_NEAR(figure(flagged, "cost"), 5 * figure(flagged, "nodeHours"), 0.001);
}

TEST_F(SimulateCommand, OtherPodsTakeRoomAndAGroupsNodesAreNotFixed) {
  put_jobs(2, 600);
  put_cluster("reserve: {spare: 2}", formatted("{}\n---\n{{kind: Pod, metadata: {{name: other}}, spec: {{nodeName: a, "
                                               "containers: [{{name: a, resources: {{requests: {{cpu: 1}}}}}}]}}}}",
                                               node));
  EXPECT_GT(figure(result(), "queueSeconds.p95"), 600);

  put_cluster("reserve: {spare: 0}", std::string(group) + R"(
---
{kind: Node, metadata: {name: b, annotations: {cluster.x-k8s.io/owner-name: burst-x7k2p}},
 status: {allocatable: {cpu: 2, memory: 8Gi}}})");
  const Json json = result();
  EXPECT_EQ(figure(json, "nodeHours"), figure(json, "nodeGroups.0.nodeHours"));
  EXPECT_THAT(at(json, "notes.0").view(), HasSubstr("Leaving out 1 node of NodeGroups"));
}

TEST_F(SimulateCommand, ANodeThatIsClosedStaysSoAndIsNoted) {
  put_jobs(2, 600);
  put_cluster("reserve: {spare: 2}", std::string(node) + R"(
---
{kind: Node, metadata: {name: b}, spec: {unschedulable: true}, status: {allocatable: {cpu: 2, memory: 8Gi}}})");
  const Json json = result();
  EXPECT_THAT(to_text(json.at("notes")),
              HasSubstr("Nothing runs on 1 node that the cluster has as cordoned or not Ready"));
}

TEST_F(SimulateCommand, UniformSizingStandsInForNodes) {
  put_cluster(
      "reserve: {spare: 9}, placement: {eligibility: {ci: yes-please}}, sizing: {uniform: "
      "{nodes: 3, allocatable: {cpu: 4, memory: 64Gi}, baselinePercent: {cpu: 50}}}",
      "");
  put_jobs(6, 3600);
  EXPECT_NEAR(figure(result(), "nodeHours"), 3, 0.02);
  put_jobs(7, 3600);
  EXPECT_NEAR(figure(result(), "nodeHours"), 6, 0.04);
}

TEST_F(SimulateCommand, TheExampleIsWhatTheGeneratorWrites) {
  const Outcome written = simulate("--generate linux=400x8m --generate linux-large=60x20m --days 2 --write-trace -");
  const std::string shipped = net::read_file("examples/simulate/generated-trace.csv").value();
  EXPECT_TRUE(written.output == shipped) << written.errors;
  EXPECT_EQ(simulate("-f $EXAMPLES/cluster.yaml --generate linux=400x8m --generate linux-large=60x20m --days 2 -ojson")
                .output,
            simulate(std::string(example) + "-ojson").output);
}

TEST_F(SimulateCommand, TheSameSeedGivesTheSameOutputOnAnyNumberOfThreads) {
  const auto sweep = [&](std::string_view flags) {
    const Outcome outcome = simulate(formatted(
        "-f $EXAMPLES/cluster.yaml --generate 80 --days 1 --sweep spare=0..2 emptyFor=1m,9m --report r.html {}",
        flags));
    EXPECT_EQ(outcome.exit_code, 0) << outcome.errors;
    EXPECT_THAT(outcome.errors, HasSubstr("[##############################] 100%  8/8 runs"));
    return outcome.output + net::read_file(path("r.html")).value();
  };
  const std::string first = sweep("--seed 5 --threads 1");
  EXPECT_THAT(first, HasSubstr("160 jobs from a generated trace (seed 5)"));
  EXPECT_THAT(first, HasSubstr("p95 queue time\n"));
  EXPECT_TRUE(first == sweep("--seed 5 --threads 4"));
  EXPECT_FALSE(first.substr(200, 1000) == sweep("--seed 6 --threads 1").substr(200, 1000));
}

TEST_F(SimulateCommand, ATrialIsTheSameAsAnEditedFile) {
  put_jobs(5, 600);
  put_cluster("reserve: {spare: 3}, placement: {scaleUpDelay: 4m}", group);
  const Json edited = result();
  put_cluster("", group);
  const Json swept = result("--sweep spare=3 scaleUpDelay=4m");
  for (const std::string name : {"queueSeconds", "cost"}) {
    EXPECT_EQ(at(swept, "sweep.1." + name).json(), edited.at(name));
    EXPECT_NE(at(swept, "sweep.0." + name).json(), edited.at(name));
  }
}

TEST_F(SimulateCommand, TheTargetGivesAPatchOrSaysThatNothingMeetsIt) {
  put_cluster("", group);
  put_jobs(4, 600, "2026-03-18T12:00:00Z,60,linux\n");
  const Json met = result("--target-p95 60s");
  EXPECT_EQ(at(met, "target.settings.spare").view(), "4");
  EXPECT_EQ(figure(met, "target.patches.0.patch.spec.reserve.spare"), 4);
  EXPECT_THAT(simulate("-f c.yaml --trace t.csv --sweep spare=0..8/2 --target-p95 60s").output,
              HasSubstr(R"(kubectl patch runnerpool linux --type merge -p '{"spec":{"reserve":{"spare":4}}}')"));

  const Outcome missed = simulate("-f c.yaml --trace t.csv --sweep spare=0..2 --target-p95 60s");
  EXPECT_THAT(missed.output, HasSubstr("None of the 4 settings tried meets a p95 of 1m"));
  EXPECT_THAT(missed.output, Not(HasSubstr("kubectl")));

  // A pool that takes nothing has no queue time and buys no node.
  const Json closed = result("--sweep maxRunners=0,4 minRunners=0,5 --target-p95 1h");
  EXPECT_EQ(figure(closed, "sweep.1.jobs.lost"), 5);
  EXPECT_EQ(figure(closed, "target.jobs.completed"), 5);
  EXPECT_THAT(at(closed, "notes.0").view(), HasSubstr("1 invalid combination, such as maxRunners=4 minRunners=5"));
}

TEST_F(SimulateCommand, AJobThatNoNodeCanRunCostsNothingAndSpoilsNoTarget) {
  put_cluster("reserve: {spare: 0, schedules: [{start: '01:00', end: '02:00', timeZone: UTC, spare: 1}]}",
              std::string(node) + R"(
---
{apiVersion: berth.dev/v1alpha1, kind: RunnerPool, metadata: {name: huge}, spec: {
  github: {url: 'https://github.example/acme', secretName: github},
  template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 64}}}]}}}})");
  put_jobs(2, 3600, "2026-03-18T09:10:00Z,60,huge\n");
  const Json json = result("--sweep linux:spare=0,2 --target-p95 8s -n ci --context \"it's\"");
  EXPECT_EQ(figure(json, "jobs.lost"), 1);
  EXPECT_NEAR(figure(json, "nodeHours"), 1, 0.01);
  EXPECT_THAT(at(json, "target.patches.0.command").view(), HasSubstr(R"(linux -n ci --context 'it'\''s' --type)"));
  EXPECT_THAT(at(json, "notes").strings(),
              testing::IsSupersetOf({HasSubstr("No setting runs any job of huge"), HasSubstr("a schedule of linux"),
                                     HasSubstr("No node or group suits the runner pod of huge")}));
  EXPECT_EQ(figure(json, "target.unrunnableJobs"), 1);
  EXPECT_THAT(simulate("-f c.yaml --trace t.csv --sweep linux:spare=2 --target-p95 8s").output,
              HasSubstr("It leaves out 1 lost job that no setting runs."));
}

TEST_F(SimulateCommand, ALabelOrAPriceThatIsMissingGetsANote) {
  put_cluster("sizing: {measured: {}}, placement: {burst: {nodeLabelKey: brust, maxRunners: 2}}",
              formatted("{}\n---\n{}", node, group));
  put_jobs(1, 60);
  const Json json = result();
  EXPECT_THAT(at(json, "notes").strings(),
              testing::ElementsAre(HasSubstr("has the burst label"), HasSubstr("fixed nodes have no price")));
  EXPECT_THAT(
      simulate("-f c.yaml --trace t.csv --fixed-price 1 --hourly-price 0 --sweep spare=1 --target-p95 1m").output,
      HasSubstr("Groups without a price count as free."));
}

TEST_F(SimulateCommand, AWinnerThatTakesJobsAheadOfRoomSaysSo) {
  put_cluster("", group);
  put_jobs(1, 60, "2026-03-18T12:00:00Z,60,linux\n");
  const auto verdict = [&](std::string_view ranges) {
    return simulate(formatted("-f c.yaml --trace t.csv --target-p95 1h --sweep {}", ranges)).output;
  };
  const auto warns = HasSubstr("a pool takes jobs before it has room for them");
  EXPECT_THAT(verdict("spare=0"), testing::AllOf(HasSubstr(R"("spare":0)"), warns));
  put_cluster("reserve: {spare: 8}", group);
  EXPECT_THAT(verdict("spare=1 floor=2"), testing::AllOf(HasSubstr(R"("floor":2)"), warns));
  EXPECT_THAT(verdict("spare=1 floor=0"), testing::AllOf(HasSubstr(R"("spare":1)"), Not(warns)));
}

TEST_F(SimulateCommand, AFlagForTheOtherSourceOfJobsGetsAWarning) {
  put_cluster("", group);
  put_jobs(1, 60);
  EXPECT_THAT(simulate("-f c.yaml --trace t.csv --days 3").errors,
              HasSubstr("--days has no effect without --generate"));
  for (const std::string flag : {"--date-order dmy", "--decimal-mark comma", "--time-zone UTC"}) {
    EXPECT_THAT(simulate("--generate linux=5 --write-trace - " + flag).errors,
                HasSubstr(split(flag, ' ').front() + " has no effect without --trace"));
    EXPECT_THAT(simulate("-f c.yaml --trace t.csv " + flag).errors, Not(HasSubstr("no effect")));
  }
  EXPECT_EQ(simulate("--generate linux=5 --days 1 --write-trace -").errors, "");
}

TEST_F(SimulateCommand, AQuotaGetsANote) {
  put_cluster("minRunners: 0",
              formatted("{}\n---\n{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}}}", node));
  put_jobs(1, 60);
  const Json json = result();
  EXPECT_THAT(at(json, "notes").strings(), testing::ElementsAre(HasSubstr("ResourceQuotas are not simulated")));
}

TEST_F(SimulateCommand, AVerdictNamesThePoolsThatMissTheTarget) {
  put_cluster("reserve: {spare: 2}", std::string(node) + R"(
---
{apiVersion: berth.dev/v1alpha1, kind: RunnerPool, metadata: {name: rare}, spec: {
  github: {url: 'https://github.example/acme', secretName: github}, maxRunners: 1,
  template: {spec: {containers: [{name: runner, resources: {requests: {memory: 1Gi}}}]}}}})");
  std::string rows = "2026-03-18T09:00:00Z,600,rare\n2026-03-18T09:00:00Z,600,rare\n";
  for (int minute = 10; minute < 60; ++minute) rows += formatted("2026-03-18T09:{}:00Z,1,linux\n", minute);
  put_jobs(0, 0, rows);
  EXPECT_THAT(simulate("-f c.yaml --trace t.csv --sweep linux:spare=1 --target-p95 30s").output,
              HasSubstr("pools that miss it: rare (10m"));
}

TEST_F(SimulateCommand, BadInputGetsItsCauseAndExitCode2) {
  put_cluster("", "");
  std::filesystem::rename(path("c.yaml"), path("pool.yaml"));
  put_cluster("", group);
  put_jobs(1, 60);
  put("bad.csv", "queued_at,duration_seconds,label\n2026-03-18T09:00:00Z,long,linux\n");
  put("priced.yaml",
      "{kind: Node, metadata: {name: a, annotations: {berth.dev/hourly-price: $1}}, status: {allocatable: {cpu: 1}}}");
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"-f c.yaml", "give --trace FILE or --history, or --generate"},
      {"-f c.yaml --trace t.csv --generate 5", "cannot go together"},
      {"-f - --trace -", "only one file can be standard input"},
      {"-f c.yaml --trace none.csv", "cannot read none.csv: No such file"},
      {"-f c.yaml --trace .", "cannot read .: Is a directory"},
      {"-f c.yaml --trace bad.csv", "bad.csv: row 2: duration_seconds \"long\" is not a number"},
      {"-f c.yaml --generate mac=5", "no RunnerPool has the labels of any of the 35 jobs"},
      {"-f pool.yaml --trace t.csv", "there is no Node and no NodeGroup"},
      {"-f c.yaml -f c.yaml --trace t.csv", "there is already a NodeGroup of this name"},
      {"-f c.yaml -f priced.yaml --trace t.csv", "Node a: metadata.annotations.berth.dev/hourly-price: \"$1\" is not"},
      {"-f c.yaml --trace t.csv --hourly-price 1,5", "--hourly-price: \"1,5\" is not a price"},
      {"-f c.yaml --trace t.csv --boot-time brust=1m", "did you mean burst?"},
      {"-f c.yaml --trace t.csv --pod-start 25h", "--pod-start: must be at most 24h"},
      {"-f c.yaml --trace t.csv --report none/r.html", "cannot write none/r.html"},
      {"-f c.yaml --trace t.csv --report ./t.csv", "./t.csv is given twice, and would be overwritten"},
      {"-f c.yaml --trace t.csv --write-trace c.yaml", "c.yaml is given twice, and would be overwritten"},
      {"-f c.yaml --trace t.csv --trace t.csv", "--trace: t.csv is given twice"},
      {"-f c.yaml --trace t.csv --sweep emptyFor=0s", "spec.scaleDown.emptyFor"},
      {"-f c.yaml --trace t.csv --target-p95 60", "--target-p95: \"60\" is not a duration"},
      {"--generate 5 --write-trace -", "name a label, as in linux=5"},
      {"--generate a=5 --days 401 --write-trace -", "--days: must be at most 400"},
  };
  for (const auto& [arguments, message] : cases) {
    const Outcome outcome = simulate(arguments);
    EXPECT_EQ(outcome.exit_code, 2) << arguments;
    EXPECT_THAT(outcome.errors, HasSubstr(message)) << arguments;
    EXPECT_EQ(outcome.output, "") << arguments;
  }
}

}  // namespace
}  // namespace berth::cli
