#include "base/json.hpp"

#include "tests/forecast/support.hpp"

namespace berth::forecast {
namespace {

/// As in GitHub's reply, with `differences` laid over it.
std::string job(int id, std::string_view differences = "{}") {
  Json object = parse_json(formatted(R"({{"id": {}, "run_id": 7, "status": "completed", "conclusion": "success",
    "name": "a \"}}]\\", "created_at": "2026-03-18T10:00:0{}Z", "started_at": "2026-03-18T10:01:00Z",
    "completed_at": "2026-03-18T10:03:30Z", "steps": [], "labels": ["self-hosted", "Linux"], "runner_id": 3,
    "runner_name": "r"}})",
                                     id, id))
                    .value();
  const Json changes = parse_json(differences).value();
  for (const auto& [key, value] : changes.as_object()) object.as_object()[key] = value;
  return to_text(object);
}

std::string page(const std::vector<std::string>& jobs) {
  return formatted("{{\n  \"total_count\": 9,\n  \"jobs\": [{}]\n}}", join(jobs, ",\n"));
}

TEST(TraceJson, LinesReadAsCsvDoes) {
  EXPECT_EQ(read_back("\xEF\xBB\xBF// exported {today}\n"
                      R"({"Label": ["linux", "gpu"], "queuedAt": 1773869400, "duration_seconds": "90"})"
                      "\r\n\r\n"
                      R"({"queued_at": "2026-03-18 20:00", "duration_seconds": 1.125, "label": "linux", "more": {}})"),
            std::string(header) + "2026-03-18T20:00:00Z,1.125,linux\n2026-03-18T21:30:00Z,90,\"gpu,linux\"\n");
}

TEST(TraceJson, ATimeMayBeAFloatingPointNumber) {
  EXPECT_EQ(read_back(R"({"queued_at": 1773870000000.0, "duration_seconds": 1, "label": "a"})"),
            read_back(R"({"queued_at": 1773870000, "duration_seconds": 1, "label": "a"})"));
}

TEST(TraceJson, GitHubsRepliesAreReadHoweverTheyWereSaved) {
  const std::string wanted = std::string(header) +
                             "2026-03-18T10:00:01Z,150,\"linux,self-hosted\"\n"
                             "2026-03-18T10:00:02Z,150,\"linux,self-hosted\"\n";
  EXPECT_EQ(read_back(page({job(2)}) + page({}) + page({job(1)})), wanted) << "--paginate";
  EXPECT_EQ(read_back("[" + page({job(2)}) + "," + page({job(1)}) + "]\n[" + page({}) + "]"), wanted) << "--slurp";
  EXPECT_EQ(read_back(job(1) + "\n" + job(2) + "\n"), wanted) << "--jq .jobs[]";
  EXPECT_EQ(read_back("[" + job(1) + "]\n[" + job(2) + "]\n"), wanted) << "--jq .jobs";
}

TEST(TraceJson, OnlyJobsThatHeldARunnerCountAndEachOnce) {
  constexpr std::string_view running = R"({"status": "in_progress", "conclusion": null, "completed_at": null})";
  const std::string text = page({job(1, running), job(2, running), job(3, R"({"conclusion": "skipped", "labels": []})"),
                                 job(4, R"({"conclusion": "cancelled", "runner_id": 0, "runner_name": ""})"),
                                 job(5, R"({"conclusion": "cancelled"})"), job(6, R"({"conclusion": "failure"})"),
                                 job(7, R"({"run_attempt": 2, "created_at": "2026-03-18T12:00:00Z"})")}) +
                           page({job(1), job(2, running), job(6, R"({"conclusion": "failure"})")});
  const Trace trace = read_trace({file_of("t", text)}, {}).value();
  std::vector<std::int64_t> ids;
  ids.reserve(trace.jobs.size());
  for (const simulate::Job& each : trace.jobs) ids.push_back(each.queued_at.time_since_epoch() % 1min / 1s);
  EXPECT_THAT(ids, testing::ElementsAre(1, 5, 6));
  EXPECT_EQ(trace.left_out.text(), "1 skipped, 1 never started, 1 unfinished, 2 repeated");
}

TEST(TraceJson, AMistakeIsNamedWithItsLine) {
  const std::string good = R"({"queued_at": 1773869400, "duration_seconds": 1, "label": "a"})"
                           "\n\n";
  const std::pair<std::string, std::string> cases[] = {
      {good + R"({"queued_at": 1773869400, "label": "a"})", "line 3: duration_seconds is missing"},
      {good + R"({"queued_at": 1773869400, "duration_seconds": -2, "label": "a"})", "line 3: duration_seconds is neg"},
      {good + R"({"queued_at": 1773869400, "duration_seconds": 1, "label": []})", "line 3: label is missing"},
      {good + "{\"queued_at\": 1\n" + good, "line 3: the JSON object that starts here is not closed"},
      {good + "{\"label\": \"a\n" + good, "line 3: the JSON object that starts here has a string that is not closed"},
      {good + "{queued_at: 1}", "line 3: the object that starts here is not valid JSON"},
      {good + "{\"a\":" + std::string(500, '[') + std::string(500, ']') + "}", "line 3: the object that starts here"},
      {good + "17", "line 3: is not a JSON object"},
      {"[" + good, "the file ends inside a list"},
      {good + R"({"message": "API rate limit exceeded", "status": "403"})", "line 3: GitHub gave an error in place"},
      {R"({"total_count": 1, "workflow_runs": []})", "line 1: this lists workflow runs"},
      {good + page({job(4, R"({"started_at": "x"})")}), "line 3: job 4: started_at \"x\" is not a timestamp"},
      {page({job(4, R"({"completed_at": "2026-03-18T10:00:30Z"})")}), "job 4: completed_at is before started_at"},
      {page({job(4, R"({"status": "done"})")}), "job 4: status \"done\" is not one of GitHub's"},
      {page({job(4, R"({"conclusion": "skipped"})")}), "there are no jobs but 1 skipped"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(read_back(text), HasSubstr(message));
}

}  // namespace
}  // namespace berth::forecast
