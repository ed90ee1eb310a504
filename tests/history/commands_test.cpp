// The real commands, on a store that the test fills.

#include <ranges>

#include "history/store/store.hpp"
#include "net/files.hpp"
#include "tests/history/support.hpp"

namespace berth::history {
namespace {

using std::chrono::days;

Mishap out_of_memory(std::string_view role, std::string_view container, std::string_view with) {
  return {.cause = Cause::out_of_memory,
          .role = role,
          .container = container,
          .memory = model::parse_quantity(with).value()};
}

class Commands : public testing::Test {
 public:
  void put(std::vector<Record> records, std::vector<Charge> idle = {}) {
    ASSERT_TRUE(Store(folder / "jobs.db", Retention())
                    .put({"w", ++sequence, std::move(records), std::move(idle)}, net::wall_time()));
  }
  net::CommandOutput berth(std::vector<std::string> words) {
    words.insert(words.begin(), {"env", "KUBECONFIG=/no/such/file", "berth"});
    words.insert(words.end(), {"--history", folder / "jobs.db"});
    return run(std::move(words));
  }
  Json json(std::vector<std::string> words) {
    words.emplace_back("-ojson");
    const auto output = berth(std::move(words));
    EXPECT_EQ(output.exit_code, 0) << output.text;
    return parse_json(output.text.substr(std::min(output.text.find('{'), output.text.size()))).value_or(Json());
  }
  std::string file(std::string_view name, std::string_view text) {
    EXPECT_TRUE(net::write_file(folder / name, text));
    return folder / name;
  }
  /// Pools of 8 CPUs and of 2, on a node of 64.
  std::string cluster() {
    std::string text =
        "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 64, memory: 256Gi}}}";
    for (const auto& [name, cpu] : {std::pair("linux", 8), std::pair("small", 2)}) {
      text += formatted(R"(
---
{{apiVersion: berth.dev/v1alpha1, kind: RunnerPool, metadata: {{name: {}, namespace: ci}}, spec: {{
  github: {{url: 'https://github.test/acme', secretName: github}}, template: {{spec: {{containers: [{{name: runner,
  env: [{{name: NOTE, value: "it's"}}], resources: {{requests: {{cpu: {}, memory: 4Gi}}, limits: {{memory: 4Gi}}}}}}]}}}}}}}})",
                        name, cpu);
    }
    return file("cluster.yaml", text);
  }
  /// Six jobs of a minute at a time, four times in each working morning.
  [[nodiscard]] std::vector<Record> mornings(std::string_view peak) const {
    std::vector<Record> records;
    for (int job = 0; job < 4 * 24; ++job) {
      Record& record =
          records.emplace_back(finished_job(job, today - days(4 - (job / 24)) + 9h + (job % 24 / 6 * 30min)));
      record.ended_at = *record.started_at + 1min;
      record.pods.at(0).peaks["runner"] = amounts(peak);
    }
    return records;
  }

  Folder folder;
  std::int64_t sequence = 0;
  Time today = std::chrono::floor<days>(net::wall_time());
};

TEST_F(Commands, AJobIsFoundByWhateverAPersonPastes) {
  Record killed = finished_job(7, net::wall_time() - 2h);
  killed.outcome = Outcome::failed;
  killed.name = "test \x1b]0;owned\a";
  killed.mishap = {Cause::out_of_memory, "runner", killed.runner, "runner", "", "Killed"};
  put({killed, finished_job(8, net::wall_time() - days(3))});
  for (const char* job : {"1007", "linux-runner-00007", "pod/linux-runner-00007-workflow",
                          "https://github.test/acme/widgets/actions/runs/1007",
                          "<https://GitHub.test/Acme/widgets/actions/runs/1007/attempts/2>",
                          "github.test/acme/widgets/actions/runs/1007/job/55?pr=1#step:2:1"}) {
    const auto output = berth({"explain", job});
    EXPECT_THAT(
        output.text,
        HasSubstr("It died after 1h: the container runner of the runner pod linux-runner-00007 ran out of memory."));
    EXPECT_THAT(output.text,
                testing::AllOf(HasSubstr("connecting the runner"), HasSubstr("  Killed"), Not(HasSubstr("\x1b"))));
  }
  EXPECT_EQ(berth({"explain", "https://other.test/acme/widgets/actions/runs/1007"}).exit_code, 1);
  EXPECT_EQ(berth({"explain", "https://github.test/acme/widgets/pull/7"}).exit_code, 2);

  const Json listed = json({"jobs", "--pool", "ci/linux", "--repository", "acme/widgets"});
  ASSERT_EQ(listed.at("items").as_array().size(), 1);
  const JsonView item = listed.at("items").at(0);
  EXPECT_EQ(join({item["pool"].string(), item["node"].string(), item["outcome"].string(), item["cause"].string()}, " "),
            "linux a failed OutOfMemory");
  EXPECT_FALSE(item["peak"]);
  EXPECT_EQ(json({"jobs", "--since", "7d"}).at("items").as_array().size(), 2);
  EXPECT_THAT(berth({"jobs"}).text, Not(HasSubstr("\x1b")));
  EXPECT_THAT(berth({"jobs", "--since", "yesterday"}).text, HasSubstr("--since"));
}

TEST_F(Commands, ARunningJobThatNoOperatorKeepsUpIsNotCalledCurrent) {
  std::vector<Record> records{finished_job(1, net::wall_time() - 2h), finished_job(2, net::wall_time() - 2h)};
  for (Record& record : records) std::tie(record.outcome, record.ended_at) = std::pair(Outcome::running, std::nullopt);
  records[0].seen_at = net::wall_time() - 6min;
  records[1].seen_at = net::wall_time() - 1h;
  put(records);
  EXPECT_THAT(berth({"explain", "1001"}).text, HasSubstr("It has been running for"));
  EXPECT_THAT(berth({"explain", "1002"}).text, HasSubstr("ago, and no operator has stored news of it since"));
  EXPECT_THAT(berth({"jobs"}).text, testing::ContainsRegex("running +[(]no news[)][^\n]*runner-00002"));
}

TEST_F(Commands, RecordsAreKeptForLongerThanAJobCanLast) {
  const auto output = berth({"run", "--history-keep=6d"});
  EXPECT_EQ(output.exit_code, 2);
  EXPECT_THAT(output.text, HasSubstr("must be at least 7d"));
}

TEST_F(Commands, AStoreThatIsMissingIsNotMade) {
  const auto output = berth({"jobs"});
  EXPECT_EQ(output.exit_code, 2);
  EXPECT_THAT(output.text, HasSubstr("No such file"));
  EXPECT_FALSE(std::filesystem::exists(folder / "jobs.db"));
}

TEST_F(Commands, UsageIsPricedByNodeAndItsLinesAddUp) {
  Record formula = finished_job(2, today - days(1));
  formula.workflow_ref = "acme/widgets/.github/workflows/=cmd(\"a,b\").yml@refs/heads/main";
  formula.pods.at(0).holding.node_labels = "kind=metal";
  formula.budget = "red";
  put({finished_job(1, today - days(1)), formula},
      {{{.pool = "lab/ci/linux", .is_idle = true}, today - days(1), {{"cpu", 10}}}});
  const std::string prices = file("prices.yaml", R"(
    currency: EUR
    hourly: {CPU: "0.5", memory: 0.25}
    nodes: [{labels: {kind: metal}, hourly: {node: 12}}, {labels: {zone: a}, hourly: {cpu: 1}}])");
  const Json bill = json({"usage", "--by", "budget", "--prices", prices});
  std::vector<std::string> lines;
  for (const JsonView line : bill.at("items").as_array())
    lines.push_back(formatted("{} {} {}", line["budget"].string("-"), line["idle"].boolean(), line["cost"].number()));
  EXPECT_THAT(lines, ElementsAre("red false 3", "- false 2", "- true 5"));
  EXPECT_EQ(JsonView(bill)["total"]["cost"].number(), 10);
  EXPECT_THAT(berth::to_text(bill.at("notes")), HasSubstr("nodes[1] match no node"));
  EXPECT_EQ(berth({"usage", "--by", "workflow", "-o", "csv"}).text,
            R"csv(repository,workflow,jobs,cpu-hours,memory-gib-hours,node-hours
acme/widgets,"'=cmd(""a,b"").yml",1,2.000000,4.000000,0.250000
acme/widgets,ci.yml,1,2.000000,4.000000,0.250000
(idle),(idle),0,10.000000,0.000000,0.000000
)csv");

  const StringMap mistakes{{"hourly: {cpu: '0,5'}", "hourly.cpu: must be a number"},
                           {"hourly: {cpu: -1}", "hourly.cpu: must not be negative"},
                           {"hourly: {cpu: $1}", "no currency"},
                           {"hourly: {gpu: 1}", "is no resource"},
                           {"cpu: 1", "cpu: unknown field"},
                           {"hourly: {node: 1, cpu: 1}", "one or the other"},
                           {"cpu,1", "one YAML document"}};
  for (const auto& [text, cause] : mistakes) {
    const auto output = berth({"usage", "--prices", file("bad.yaml", text)});
    EXPECT_EQ(output.exit_code, 2);
    EXPECT_THAT(output.text, HasSubstr(cause));
  }
  EXPECT_EQ(berth({"usage", "--prices", "examples/history/prices.yml"}).exit_code, 0);
}

TEST_F(Commands, WhatANodesPricesLeaveOutCostsTheUsualOrIsNamed) {
  put({}, {{{.pool = "lab/ci/linux", .node_labels = "kind=spot", .is_idle = true},
            today - days(1),
            {{"cpu", 10}, {"nvidia.com/gpu", 2}, {"example.com/fpga", 1}}}});
  const std::string prices =
      file("prices.yaml", "{hourly: {cpu: 1, nvidia.com/gpu: 7}, nodes: [{labels: {kind: spot}, hourly: {cpu: 0.5}}]}");
  const Json bill = json({"usage", "--prices", prices});
  EXPECT_EQ(JsonView(bill)["total"]["cost"].number(), 19);
  EXPECT_THAT(berth::to_text(bill.at("notes")), HasSubstr("has no price: example.com/fpga."));
  const std::string others = file("others.yaml", "nodes: [{labels: {kind: metal}, hourly: {cpu: 1}}]");
  EXPECT_THAT(berth({"usage", "--prices", others, "-o", "csv"}).text, HasSubstr(",unknown\n"));
}

TEST_F(Commands, AdviceCoversTheDockerDaemonAndLowersNoLimit) {
  std::vector<Record> records = mornings("{cpu: 100m, memory: 100Mi}");
  for (Record& record : records) record.pods.at(0).peaks["dind"] = amounts("{cpu: 2, memory: 2Gi}");
  put(records);
  const std::string objects = file("dind.yaml", R"(
{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 64, memory: 256Gi}}}
---
{apiVersion: berth.dev/v1alpha1, kind: RunnerPool, metadata: {name: linux, namespace: ci}, spec: {containerMode: dind,
  github: {url: 'https://github.test/acme', secretName: github}, template: {spec: {
  initContainers: [{name: dind, resources: {limits: {cpu: 8, memory: 16Gi}}}]}}}})");
  const Json advice = json({"advise", "-f", objects});
  const JsonView item = JsonView(advice)["items"].find("kind", "RequestsTooLarge");
  EXPECT_THAT(item["summary"].string(),
              HasSubstr("dind request cpu 2500m instead of 8, and memory 2560Mi instead of 16Gi"));
  EXPECT_THAT(item["summary"].string(), HasSubstr("runner request cpu 150m instead of 1,"));
  const JsonView daemon = item["patch"]["spec"]["template"]["spec"]["initContainers"].find("name", "dind");
  EXPECT_EQ(daemon["resources"]["limits"]["memory"].view(), "16Gi");
}

TEST_F(Commands, AdviceHasEvidenceASimulatedEffectAndAPatch) {
  put(mornings("{cpu: 1, memory: 3Gi}"));
  const Json advice = json({"advise", "-f", cluster()});
  const JsonView items = JsonView(advice)["items"];
  const JsonView smaller = items.find("kind", "RequestsTooLarge");
  EXPECT_EQ(smaller["summary"].view(), "Have the container runner request cpu 1250m instead of 8.");
  EXPECT_THAT(smaller["evidence"].string(), HasSubstr("Over 96 jobs"));
  EXPECT_LT(smaller["simulated"]["after"]["unusedCpuHours"].number(),
            smaller["simulated"]["before"]["unusedCpuHours"].number() / 2);
  const std::string command = smaller["apply"].string();
  const auto shell = run({"sh", "-c", "kubectl() { shift 8; printf %s \"$1\"; }; " + command});
  EXPECT_EQ(parse_json(shell.text).value_or(Json()), smaller["patch"].json()) << command;
  EXPECT_THAT(items.find("kind", "SmallerPool")["apply"].string(), HasSubstr("+    runs-on: small"));
  EXPECT_THAT(berth::to_text(advice.at("notes")), HasSubstr("ci/small has too little data: 0 jobs"));
}

TEST_F(Commands, KillsWithLessMemoryThanTheContainerHasNowCallForNoMore) {
  std::vector<Record> records = mornings("{cpu: 6, memory: 3Gi}");
  for (Record& record : records | std::views::take(3)) {
    record.outcome = Outcome::failed;
    // Its pod had 4Gi, with a sidecar's.
    record.mishap = out_of_memory("runner", "runner", "2Gi");
  }
  put(records);
  const Json advice = json({"advise", "linux", "-f", cluster()});
  EXPECT_FALSE(JsonView(advice)["items"].find("kind", "RequestsTooSmall")) << advice;
}

TEST_F(Commands, AdviceOnTheWorkflowTemplateLeavesRoomForSteps) {
  std::vector<Record> records = mornings("{cpu: 800m, memory: 1536Mi}");
  for (Record& record : records) {
    record.pods.push_back({.role = "workflow", .peaks = {{"job", amounts("{cpu: 100m, memory: 100Mi}")}}});
    record.pods.push_back({.role = "step", .peaks = {{"job", amounts("{cpu: 2, memory: 3Gi}")}}});
  }
  for (Record& record : records | std::views::take(3)) {
    record.outcome = Outcome::failed;
    record.mishap = out_of_memory("step", "job", "4Gi");
  }
  put(records);
  const Json advice = json({"advise", "-f", file("hooks.yaml", R"(
{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 64, memory: 256Gi}}}
---
{apiVersion: berth.dev/v1alpha1, kind: RunnerPool, metadata: {name: linux, namespace: ci}, spec: {
  containerMode: kubernetes-novolume, github: {url: 'https://github.test/acme', secretName: github},
  workflowTemplate: {spec: {containers: [{name: job, resources: {requests: {cpu: 8, memory: 4Gi}}}]}}}})")});
  EXPECT_EQ(JsonView(advice)["items"].find("kind", "RequestsTooSmall")["summary"].view(),
            "Have the container job request cpu 2500m instead of 8, and memory 6Gi instead of 4Gi.")
      << advice;
}

TEST_F(Commands, AnHourOfJobsIsNoGroundForASpare) {
  std::vector<Record> records = mornings("{cpu: 6, memory: 3Gi}");
  records.resize(22);
  put(records);
  const Json advice = json({"advise", "ci/linux", "-f", cluster()});
  EXPECT_THAT(berth::to_text(advice.at("notes")), HasSubstr("advice on spares, which needs a day's jobs"));
  EXPECT_FALSE(JsonView(advice)["items"].find("kind", "Spare"));
}

TEST_F(Commands, ANamedPoolIsStudiedBeyondABusyFleetsLatestJobs) {
  std::vector<Record> records = mornings("{cpu: 1, memory: 3Gi}");
  for (int job = 1000; job < 21'010; ++job) records.push_back(finished_job(job, today - 2h, "lab/ci/busy"));
  put(records);
  const Json unnamed = json({"advise", "-f", cluster()});
  EXPECT_THAT(berth::to_text(unnamed.at("notes")), HasSubstr("Name a pool to look at its earlier ones"));
  const Json named = json({"advise", "linux", "ci/linux", "-f", cluster()});
  EXPECT_THAT(JsonView(named)["items"].find("kind", "RequestsTooLarge")["evidence"].string(),
              HasSubstr("Over 96 jobs"));
}

TEST_F(Commands, SlowStartsAroundTheClockCallForASpare) {
  std::vector<Record> records;
  for (int job = 0; job < 6 * 48; ++job) {
    Record& record = records.emplace_back(finished_job(job, today - days(3) + (job / 6 * 1h)));
    for (const auto time : {&Record::running_at, &Record::started_at}) *(record.*time) += 40s;
    record.ended_at = *record.started_at + 1min;
  }
  put(records);
  const Json advice = json({"advise", "linux", "-f", cluster()});
  EXPECT_EQ(JsonView(advice)["items"].find("kind", "Spare")["summary"].view(), "Keep 6 spare slots instead of 1.")
      << advice;
  EXPECT_THAT(berth::to_text(advice.at("notes")), HasSubstr("schedules, which needs three days' jobs"));
}

TEST_F(Commands, TheJobsOfTwoClustersAreNotPlayedOnOne) {
  put({finished_job(1, today - days(1)), finished_job(2, today - days(1), "other/ci/linux")});
  for (const char* command : {"advise", "simulate"}) {
    const auto output = berth({command, "-f", cluster()});
    EXPECT_EQ(output.exit_code, 2);
    EXPECT_THAT(output.text, HasSubstr("several clusters: lab, other"));
    EXPECT_EQ(berth({command, "-f", cluster(), "--cluster-name=lab"}).exit_code, 0);
  }
}

TEST_F(Commands, JobsAreFoundByWhatEndedThem) {
  std::vector<Record> records = mornings("cpu: 1");
  records[0].outcome = records[1].outcome = records[2].outcome = Outcome::failed;
  records[0].mishap = records[3].mishap = {Cause::out_of_memory, "runner", "r", "runner"};
  records[1].mishap = records[2].setback = {Cause::node_lost, "runner", "r"};
  put(records);
  const auto found = [&](const std::string& cause) {
    const Json list = json({"jobs", "--since", "30d", "--cause", cause, "--limit", "2"});
    std::vector<std::string> jobs;
    for (const JsonView item : JsonView(list)["items"].array()) jobs.push_back(item["jobId"].string());
    return jobs;
  };
  EXPECT_THAT(found("any"), testing::UnorderedElementsAre(records[0].job, records[1].job));
  EXPECT_THAT(found("NodeLost"), testing::ElementsAre(records[1].job));
}

TEST_F(Commands, SlowStartsAtTheSameHoursCallForASchedule) {
  std::vector<Record> records = mornings("{cpu: 6, memory: 3Gi}");
  for (Record& record : records) {
    for (const auto time : {&Record::running_at, &Record::started_at, &Record::ended_at}) *(record.*time) += 40s;
  }
  for (Record& record : records | std::views::take(3)) {
    record.outcome = Outcome::failed;
    record.mishap = out_of_memory("runner", "runner", "4Gi");
  }
  put(records);
  const Json advice = json({"advise", "linux", "-f", cluster()});
  const JsonView items = JsonView(advice)["items"];
  EXPECT_EQ(items.array().size(), 2) << advice;
  EXPECT_THAT(berth::to_text(items.find("kind", "RequestsTooSmall")["patch"].json()),
              HasSubstr(R"("limits":{"memory":"6Gi"})"));
  const JsonView schedule = items.find("kind", "Schedule");
  EXPECT_THAT(schedule["summary"].string(), HasSubstr("6 spare slots from 08:45 to 11:00 UTC")) << advice;
  EXPECT_LT(schedule["simulated"]["after"]["p95Seconds"].number(),
            schedule["simulated"]["before"]["p95Seconds"].number() * 0.8);
}

TEST_F(Commands, TheSimulatorReplaysTheRecordsWithTheirTimings) {
  std::vector<Record> records = mornings("cpu: 1");
  records.push_back({.pool = "lab/ci/linux", .job = "waits", .assigned_at = today});
  put(records);
  const Json result = json({"simulate", "-f", cluster(), "--no-arc"});
  EXPECT_EQ(JsonView(result)["jobs"]["completed"].integer(), 96);
  EXPECT_EQ(JsonView(result)["leftOut"]["unfinished"].integer(), 1);
  EXPECT_THAT(berth::to_text(result.at("notes")),
              HasSubstr("a pod is bound in 1s and starts in 3s, and a runner connects in 5s"));
}

TEST_F(Commands, TheSimulatorTakesAsLongAsTheRecordsToMakeAWorkflowPod) {
  std::vector<Record> records = mornings("cpu: 1");
  for (Record& record : records) record.working_at = *record.started_at + 24s;
  put(records);
  const Json result = json({"simulate", "-f", cluster(), "--no-arc"});
  EXPECT_THAT(berth::to_text(result.at("notes")), HasSubstr("a workflow pod is made 20s after its job starts"));
}

}  // namespace
}  // namespace berth::history
