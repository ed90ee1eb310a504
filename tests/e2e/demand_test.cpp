// How pools learn of jobs that GitHub hides, and share room when there is too little.
#include "net/files.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using Demand = World;

TEST_F(Demand, ProbingRunsFiveHundredJobsWithinFourteenRoundsOfProvisioning) {
  start({"assignment-timeout=5m"});
  apply_pool("linux", "reserve: {spare: 2}");
  queue_jobs("linux", 500);
  // A round is what a node autoscaler does: it waits until the demand is steady, and adds just that much room.
  int rounds = 0;
  for (std::int64_t room = 0; room < 500; ++rounds) {
    ASSERT_LT(rounds, 14);
    std::int64_t pending = 0;
    // A round of more than 50 jobs may lose events, and with them the count of busy runners.
    EVENTUALLY(status("linux", "jobs.running") == room);
    EVENTUALLY(pending = status("linux", "pending"), pending > 0 && pending == status("linux", "wanted"));
    add_node(formatted("round-{}", rounds), static_cast<int>(pending));
    room += pending;
    EVENTUALLY(figure("jobs.running") == std::min<std::int64_t>(room, 500));
  }
  RecordProperty("rounds", rounds);
  std::cout << "500 jobs ran after " << rounds << " rounds\n";
  EXPECT_EQ(figure("jobs.requeued"), 0);
}

TEST_F(Demand, AWebhookScalesAPoolFromZeroAndBack) {
  start({"webhook-duplicate-every=3"});
  put_secret("hook", {{"secret", "shared-with-github"}});
  const std::string_view spec =
      "{github: {labels: [any]}, reserve: {spare: 0, shrinkDelay: 1s}, demand: {webhook: {secretName: hook}}}";
  apply_pool("linux", spec);
  apply_pool("other", spec);
  EVENTUALLY(condition("linux", "DemandKnown").starts_with("True") && offer("linux") == 1 && offer("other") == 1);

  net::Request forged{.method = "POST",
                      .url = "/webhooks/github",
                      .headers = {{"x-github-event", "workflow_job"}, {"x-hub-signature-256", "sha256=00"}},
                      .body = R"({"action": "queued", "workflow_job": {"id": 1, "labels": ["linux"]}})"};
  EXPECT_EQ(request("job-webhook", forged).status, 401);
  forged.body = std::string(std::size_t{2} << 20U, ' ');
  EXPECT_EQ(request("job-webhook", forged).status, 413);
  EXPECT_EQ(metric("gha_capacity_queued_jobs"), 0);

  control("/settings", formatted("{{webhook-url: '{}/webhooks/github', webhook-secret: shared-with-github}}",
                                 url_of("job-webhook")));
  queue_jobs("linux", 8, "1s");
  EVENTUALLY(status("linux", "pending") == 8 && figure("webhooks.pending") == 0);
  EXPECT_EQ(pods("linux", "runner-placeholder").size(), 8);
  EXPECT_THAT(pods("other", "runner-placeholder"), testing::IsEmpty());

  control("/settings", "webhook-reorder-every: 4");
  add_node("a", 16);
  expect_all_succeed(8);
  EVENTUALLY(list(kube::pods).empty());

  control("/settings", "webhook-lose-every: 1");
  queue_jobs("any", 2, "100ms");
  expect_all_succeed(10);
  EVENTUALLY(list(kube::pods).empty());
}

TEST_F(Demand, AFeedSetsTheReserveAndAnOutageRaisesItWithinItsCaps) {
  start();
  put_secret("feed", {{"token", setting("feedToken")}});
  const Json feed = yaml(formatted(
      "demand: {{feed: {{url: '{}?tenant=us', secretName: feed, interval: 1s, failureBase: 1}}}}", setting("feedUrl")));
  const StringMap pools{{"linux", "reserve: {spare: 2}"},
                        {"capped", "reserve: {spare: 2, max: 5}"},
                        {"small", "{maxRunners: 4, reserve: {spare: 2}}"},
                        {"busy", "reserve: {spare: 1}"}};
  for (const auto& [name, spec] : pools) apply_pool(name, to_text(merged(feed, yaml(spec))));
  queue_jobs("busy", 9);
  EVENTUALLY(status("busy", "wanted") == 10 && status("linux", "wanted") == 2 && status("small", "wanted") == 2);
  const Json counts = report();
  EXPECT_EQ(at(counts, "feed.lastQuery.tenant").view(), "us");
  EXPECT_THAT(to_text(at(counts, "feed.lastQuery").json()), testing::AllOf(HasSubstr("busy"), HasSubstr("linux")));

  for (const auto& [fault, told] : {std::pair("failing", "HTTP 500"), std::pair("malformed", "JSON"),
                                    std::pair("oversized", "larger"), std::pair("slow", "ime")}) {
    control("/settings", formatted("feed-fault: {}", fault));
    EVENTUALLY(condition("linux", "DemandKnown").contains(told)) << condition("linux", "DemandKnown");
    EVENTUALLY(status("linux", "wanted") == 7 && status("capped", "wanted") == 5 && status("small", "wanted") == 4);
    EXPECT_EQ(status("busy", "wanted"), 10) << "the last good demand stands";
  }
  control("/settings", "feed-fault: none");
  EVENTUALLY(condition("linux", "DemandKnown").starts_with("True") && status("linux", "wanted") == 2);
}

TEST_F(Demand, AnEightGpuJobRunsAmongOneGpuPools) {
  start();
  for (const char* node : {"a", "b"}) add_node(node, 64, "resources: {example.com/gpu: '8'}");
  const auto spec = [](int gpus, int spare) {
    return formatted(
        "{{reserve: {{spare: {}, reclaimAfter: 1s}}, template: {{spec: {{containers: [{{name: runner, resources: "
        "{{limits: {{example.com/gpu: {}}}}}}}]}}}}}}",
        spare, gpus);
  };
  apply_pool("one", spec(1, 10));
  apply_pool("two", spec(1, 10));
  EVENTUALLY(offer("one") + offer("two") == 16);
  apply_pool("eight", spec(8, 0));
  queue_jobs("eight", 1, "100ms");
  expect_all_succeed(1);
  EXPECT_GT(metric("gha_capacity_pair_deletes_total", "reason=\"reclaimed\""), 0);
  EVENTUALLY(offer("one") + offer("two") == 16);

  // Now the small pools' jobs would refill every GPU for as long as they last.
  queue_jobs("one", 100, "2s");
  EVENTUALLY(figure("jobs.running") >= 8);
  queue_jobs("eight", 1, "100ms");
  EVENTUALLY(figure("scaleSets.eight.succeeded") == 2);
  EXPECT_GT(figure("jobs.queued"), 0) << "the large job waited for the queue of small ones to end";
  EXPECT_EQ(figure("jobs.requeued"), 0);
}

using Metrics = World;

TEST_F(Metrics, SeriesAreDocumentedDoNotGrowWithJobsAndGoWithTheirPool) {
  start();
  add_node("a", 4);
  apply_pool("linux", "reserve: {spare: 2, maxProbe: 0}");
  const auto scrape = [this] { return split(request("metrics", {.url = "/metrics"}).body, '\n'); };
  queue_jobs("linux", 2);
  EVENTUALLY(metric("gha_running_jobs") == 2 && metric("gha_capacity_advertised_max_runners") == 4);
  EVENTUALLY(metric("gha_capacity_placeholder_pods", R"(phase="Running",repository="",role="runner")") == 2);
  control("/jobs/finish");
  EVENTUALLY(metric("gha_completed_jobs_total", "organization=\"acme\"") == 2);
  const auto job_series = [&] { return std::ranges::count_if(scrape(), [](auto& s) { return s.contains("job"); }); };
  const auto series = job_series();

  queue_jobs("linux", 10, "100ms");
  EVENTUALLY(metric("gha_completed_jobs_total") == 12 && metric("gha_job_execution_duration_seconds_count") == 12);
  EXPECT_EQ(job_series(), series);

  const std::string manual = net::read_file("docs/metrics.md").value();
  for (const std::string& line : scrape()) {
    if (line.starts_with("# TYPE ")) {
      EXPECT_THAT(manual, HasSubstr("`" + split(line, ' ').at(2)));
    }
  }

  patch(kube::runner_pools, "linux", "spec: {paused: true}");
  for (const char* gauge : {"gha_running_jobs", "gha_assigned_jobs", "gha_desired_runners", "gha_capacity_pairs",
                            "gha_capacity_placeholder_pods", "gha_capacity_advertised_max_runners"}) {
    EVENTUALLY(metric(gauge) == 0) << gauge;
  }
  remove(kube::runner_pools, "linux");
  EVENTUALLY(!request("metrics", {.url = "/metrics"}).body.contains("linux"));
}

}  // namespace
}  // namespace berth::e2e
