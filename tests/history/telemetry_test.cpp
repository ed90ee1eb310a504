#include <unistd.h>

#include "control/history/outbox.hpp"
#include "control/history/reruns.hpp"
#include "control/report/metrics.hpp"
#include "github/runs.hpp"
#include "net/files.hpp"
#include "net/server.hpp"
#include "tests/history/support.hpp"
#include "tracing/job_traces.hpp"

namespace berth::history {
namespace {

net::Task<> nap() {
  co_await net::sleep(50ms);
}

bool eventually(const std::function<bool()>& condition) {
  for (const Time deadline = net::now() + 120s; net::now() < deadline; net::run_until_done(nap())) {
    if (condition()) return true;
  }
  return false;
}

net::Task<net::Response> keep_body(std::string* kept, net::ServerRequest request) {
  *kept = request.path + " " + request.body;
  co_return net::Response();
}

net::Task<> run_aside(std::vector<std::string> words) {
  const net::Command command{.words = std::move(words), .timeout = 300s};
  co_await net::run_command(command);
}

std::uint16_t free_port() {
  return net::HttpServer::listen({}, {}).value()->port();
}

Record killed_job() {
  Record record = finished_job(1, net::wall_time() - 2h);
  record.name = "build-the-widgets";
  record.outcome = Outcome::failed;
  record.mishap = {Cause::out_of_memory, "runner", record.runner, "runner"};
  return record;
}

/// By their names, as a receiver gets them.
std::map<std::string, Json> spans_of(const Record& record) {
  std::string received;
  const auto server = net::HttpServer::listen({}, std::bind_front(keep_body, &received)).value();
  ::setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", 1);
  ::setenv("OTEL_BSP_SCHEDULE_DELAY", "500ms", 1);
  tracing::JobTraces traces(formatted("http://127.0.0.1:{}/", server->port()));
  traces.send(record);
  std::map<std::string, Json> spans;
  EXPECT_TRUE(eventually([&] {
    if (!received.starts_with("/v1/traces ")) return false;
    const Json body = parse_json(std::exchange(received, "").substr(11)).value();
    for (const Json& span : body.at("resourceSpans").at(0).at("scopeSpans").at(0).at("spans").as_array())
      spans[JsonView(span)["name"].string()] = span;
    return spans.contains(record.name);
  }));
  return spans;
}

std::string attribute(JsonView span, std::string_view key) {
  return span["attributes"].find("key", key)["value"]["stringValue"].string();
}

TEST(Traces, AJobThatIsTakenBackHasAnIdOfItsOwnEachTime) {
  const Record record{
      .job = "j", .name = "build", .assigned_at = monday, .ended_at = monday + 1min, .outcome = Outcome::canceled};
  EXPECT_EQ(attribute(spans_of(record).at("build"), "cicd.pipeline.task.run.id"), "j@2026-01-05T00:00:00Z");
}

TEST(Traces, AJobWhoseEndIsUnknownLastsUntilItWasLastSeen) {
  Record record = finished_job(1);
  record.outcome = Outcome::unknown;
  record.seen_at = std::exchange(record.ended_at, std::nullopt);
  const Json job = spans_of(record).at("build");
  EXPECT_EQ(attribute(job, "cicd.pipeline.task.run.result"), "unknown");
  EXPECT_EQ(JsonView(job)["endTimeUnixNano"].scalar(), std::to_string(record.seen_at->time_since_epoch() / 1ns));
}

TEST(Traces, AJobIsASpanWithItsPhasesAndTheConventionsNames) {
  const Record record = killed_job();
  std::map<std::string, Json> spans = spans_of(record);
  EXPECT_THAT(spans | std::views::keys | std::ranges::to<std::vector>(),
              ElementsAre(record.name, "connecting the runner", "queued", "running", "starting the runner",
                          "waiting for room"));
  const JsonView job = spans[record.name];
  EXPECT_EQ(spans["running"].at("parentSpanId"), job["spanId"].json());
  EXPECT_EQ(job["startTimeUnixNano"].scalar(), std::to_string(record.queued_at->time_since_epoch() / 1ns));
  EXPECT_EQ(job["endTimeUnixNano"].scalar(), std::to_string(record.ended_at->time_since_epoch() / 1ns));
  const StringMap attributes{{"cicd.pipeline.name", "ci.yml"},
                             {"cicd.pipeline.run.id", "1001"},
                             {"cicd.pipeline.task.run.result", "error"},
                             {"vcs.repository.name", "widgets"},
                             {"error.type", "OutOfMemory"},
                             {"k8s.node.name", "a"},
                             {"cicd.pipeline.task.run.url.full", record.run_url()}};
  for (const auto& [key, value] : attributes) EXPECT_EQ(attribute(job, key), value);
}

TEST(Traces, TheCollectorsReceiverTakesThem) {
  const Folder folder;
  const std::uint16_t port = free_port();
  // It shows what it has received on a terminal, which `script` gives it.
  net::Scope receiver;
  receiver.spawn(run_aside(
      {"env", "TERM=xterm", "script", "--quiet", "--flush", folder / "screen", "--command",
       formatted("stty cols 250 rows 50; exec otel-tui --host 127.0.0.1 --http {} --grpc 0 --disable-internal-metrics",
                 port)}));
  EXPECT_TRUE(eventually([&] {
    tracing::JobTraces(formatted("http://127.0.0.1:{}", port)).send(killed_job());
    return net::read_file(folder / "screen").value_or("").contains("build-the-widgets");
  })) << net::read_file(folder / "screen").value_or("");
}

TEST(JobMetrics, NameTheRepositoryAndStayBounded) {
  control::Metrics metrics({.labels = {"job_name", "job_workflow_name", "job_workflow_target"}, .most_label_sets = 3});
  control::PoolMetrics pool(&metrics, {"ci", "linux"}, {.organization = "acme"});
  for (int job = 0; job < 1000; ++job) {
    pool.count_job({.kind = model::JobEvent::Kind::started,
                    .job_id = std::to_string(job),
                    .runner_name = "r",
                    .owner = "acme",
                    .repository = "widgets",
                    .display_name = formatted("test \"{}\"", job),
                    .workflow_ref = "acme/widgets/.github/workflows/ci.yml@refs/pull/7/merge",
                    .queued_at = monday,
                    .started_at = monday + 20s});
  }
  std::vector<std::string> started = split(metrics.render(), '\n');
  EXPECT_THAT(started,
              testing::Contains(testing::MatchesRegex("berth_job_queue_duration_seconds_bucket.*le=.30.. 1000")));
  std::erase_if(started, [](const std::string& line) { return !line.starts_with("gha_started_jobs_total"); });
  EXPECT_EQ(started.size(), 4);
  EXPECT_THAT(started, testing::Contains(testing::AllOf(
                           HasSubstr(R"(job_name="test \"0\"",job_workflow_name="ci",job_workflow_target="pull/7")"),
                           HasSubstr(R"(repository="widgets")"))));
  EXPECT_THAT(started, testing::Contains(testing::EndsWith(R"(repository="other"} 997)")));
}

TEST(Alerts, FireAsPromtoolSaysTheyShould) {
  const auto tested = run({"scripts/promtool.sh", "test", "rules", "tests/history/alerts_test.yaml"});
  EXPECT_EQ(tested.exit_code, 0) << tested.text;
}

TEST(Outboxes, MergeWhatWaitsAndStayBounded) {
  control::Outbox outbox;
  for (int job = 0; std::cmp_less(job, control::Outbox::capacity); ++job)
    ASSERT_TRUE(outbox.add(Record{.pool = "lab/ci/linux", .job = formatted("job-{}", job)}));
  EXPECT_FALSE(outbox.add(finished_job(-1)));
  EXPECT_TRUE(outbox.add(finished_job(0)));
  EXPECT_EQ(outbox.take().records.at(0), finished_job(0));
}

TEST(Reruns, AJobThatNeverStartedIsNotTakenUp) {
  control::Reruns reruns({.on_news = [](const std::string&, const std::string&) {}, .on_change = [] {}}, {});
  model::PoolSpec spec;
  spec.rerun.on_node_loss = true;
  reruns.configure(spec, nullptr);
  const Mishap loss{Cause::node_lost, "runner", "r"};
  reruns.consider({.run = 1, .outcome = Outcome::canceled, .setback = loss});
  EXPECT_EQ(reruns.status(), Json());
  reruns.consider({.run = 2, .runner = "r", .outcome = Outcome::failed, .mishap = loss});
  EXPECT_EQ(reruns.status().at(0).at("run"), 2);
}

TEST(Reruns, OnlyALostJobIsRerunAndOnlyUpToTheLimit) {
  using enum github::RerunVerdict::Kind;
  const auto job = [](int id, int attempt, std::string name, std::string runner, Time started_at) {
    return github::RunJob{id, attempt, std::move(name), "completed", "failure", std::move(runner), {}, {}, started_at};
  };
  std::vector jobs{job(1, 1, "a", "r1", monday), job(2, 1, "b", "r2", monday), job(3, 1, "c", "r3", monday),
                   job(4, 1, "d", "r4", monday)};
  jobs[2].failed_step = {monday + 5min, monday + 10min};
  jobs[3].conclusion = "cancelled";
  EXPECT_EQ(judge_rerun(jobs, {"r1"}, 1).job, 1);
  EXPECT_EQ(judge_rerun(jobs, {"r3"}, 1).kind, failed_by_itself);
  EXPECT_EQ(judge_rerun(jobs, {"r3", monday + 4min}, 1).kind, failed_by_itself) << "it outlived that loss";
  EXPECT_EQ(judge_rerun(jobs, {"r3", monday + 11min}, 1).kind, failed_by_itself);
  EXPECT_EQ(judge_rerun(jobs, {"r3", monday + 9min}, 1).job, 3) << "the node of its steps was down by then";
  EXPECT_EQ(judge_rerun(jobs, {"r4"}, 1).kind, not_failed);
  EXPECT_EQ(judge_rerun(jobs, {"r9"}, 1).kind, not_listed);

  jobs.insert(jobs.end(), {job(5, 2, "a", "r5", monday + 1h), job(6, 2, "b", "", monday)});
  EXPECT_EQ(judge_rerun(jobs, {"r1"}, 1).kind, already_done);
  EXPECT_EQ(judge_rerun(jobs, {"r2"}, 1).job, 6) << "by its copy in the current attempt";
  EXPECT_EQ(judge_rerun(jobs, {"r5"}, 1).kind, at_limit);
  EXPECT_EQ(judge_rerun(jobs, {"r5"}, 2).job, 5);

  jobs.push_back(job(7, 2, "c", "r7", monday + 1h));
  EXPECT_EQ(judge_rerun(jobs, {"r7"}, 1).job, 7);
  EXPECT_EQ(judge_rerun(jobs, {.runner = "r7", .has_step_pods = true}, 1).kind, at_limit);

  jobs[2].runner = "plain-runner-bcdfg";
  jobs.back().runner = "plain-runner-hjklm";
  EXPECT_EQ(judge_rerun(jobs, {"plain-runner-hjklm"}, 1).job, 7);
  jobs[2].runner = "hooks-runner-bcdfg";
  EXPECT_EQ(judge_rerun(jobs, {"plain-runner-hjklm"}, 1).kind, at_limit) << "that pool may hide a loss in a step";
}

}  // namespace
}  // namespace berth::history
