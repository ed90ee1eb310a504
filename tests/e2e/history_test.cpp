// Job records and re-runs, from the real operator.
#include <csignal>
#include <filesystem>

#include "history/access/desk.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using testing::Not;

class History : public World {
 protected:
  void start_keeping() { start_berth({"--history", file("jobs.db")}); }

  /// A second pool that fills its own node with one long job, and has another waiting.
  void add_busy_neighbour() {
    add_node("full", 1, "labels: {only: other}");
    apply_pool("other", 1, "template: {spec: {nodeSelector: {only: other}}}");
    queue_jobs("other", 2);
    EVENTUALLY(figure("scaleSets.other.running") == 1);
  }

  net::CommandOutput berth(Words words, std::string_view kubeconfig = "kubeconfig") {
    words.insert(words.begin(), "berth");
    words.insert(words.end(), {"--kubeconfig", file(kubeconfig)});
    return run(std::move(words));
  }
  JsonArray jobs(Words flags = {"--pool=linux"}) {
    flags.insert(flags.begin(), {"jobs", "-ojson"});
    const Json listed = parse_json(berth(std::move(flags)).text).value_or(Json());
    return at(listed, "items").array();
  }
  /// "NAME OUTCOME CAUSE" of each of the pool linux.
  Words outcomes() {
    Words lines;
    for (const JsonView job : jobs())
      lines.push_back(formatted("{} {} {}", job["name"].view(), job["outcome"].view(), job["cause"].string("-")));
    std::ranges::sort(lines);
    return lines;
  }
  Json job_named(std::string_view name) {
    const Json all = jobs();
    return JsonView(all).find("name", name).json();
  }
  /// Its runner's name.
  std::string start_job(const std::string& name, std::string_view more = "") {
    queue_jobs("linux", 1, "1h", formatted("{{name: {}, {}}}", name, more));
    EXPECT_TRUE(eventually([&] { return !runner_of(name).empty(); }));
    return runner_of(name);
  }
  std::string runner_of(std::string_view name) {
    const Json job = job_named(name);
    return at(job, "runner").string();
  }
};

TEST_F(History, EachJobIsOnRecordWithWhatEndedIt) {
  start();
  add_busy_neighbour();
  add_node("a", 16, "labels: {kubernetes.io/arch: amd64}");
  apply_pool("linux", "{containerMode: kubernetes-novolume}");
  queue_jobs("linux", 1, "1s", "{name: good, container: true}");
  queue_jobs("linux", 1, "1s", "{name: bad, container: true, fails: true}");
  control("/pods/crash", formatted("{{name: {}, reason: OOMKilled}}", start_job("hungry", "container: true")));
  const std::string runner = start_job("evicted", "container: true");
  EVENTUALLY(to_text(get(kube::pods, runner + "-workflow")).contains(R"("phase":"Running")"));
  control("/pods/crash", formatted("{{name: {}-workflow, reason: Evicted}}", runner));
  EVENTUALLY(outcomes() ==
             Words{"bad failed -", "evicted failed Evicted", "good succeeded -", "hungry failed OutOfMemory"});

  const Json good = job_named("good");
  EXPECT_EQ(at(good, "repository").view(), "acme/widgets");
  EXPECT_EQ(at(good, "workflow").view(), "ci.yml");
  EXPECT_EQ(at(good, "pods.1.name").view(), at(good, "runner").string() + "-workflow");
  for (const char* time : {"queuedAt", "assignedAt", "boundAt", "startedAt", "workflowPodStartedAt", "endedAt"})
    EXPECT_TRUE(at(good, time)) << time;
  EXPECT_THAT(berth({"explain", runner}).text, HasSubstr("was evicted"));
  EXPECT_GT(metric("gha_completed_jobs_total", R"(repository="widgets")"), 0);
  EVENTUALLY(berth({"usage", "-ocsv"}).text.contains("\n(idle),0,"));
  EXPECT_THAT(berth({"usage", "-ocsv"}).text, HasSubstr("\nacme/widgets,4,"));
  EXPECT_THAT(berth({"usage", "-ojson"}).text, HasSubstr("have been deleted"));
  EXPECT_THAT(berth({"usage", "-ojson", "--pool", "linux"}).text, Not(HasSubstr("have been deleted")));

  // An empty list would pass for a pool that has run nothing.
  for (const char* command : {"jobs", "usage"}) {
    const net::CommandOutput misspelt = berth({command, "--pool=linx"});
    EXPECT_EQ(misspelt.exit_code, 1) << command;
    EXPECT_THAT(misspelt.text, testing::AllOf(HasSubstr("there is no pool named \"linx\""), HasSubstr("linux")));
    EXPECT_THAT(berth({command, "-n", "elsewhere"}).text, HasSubstr("no RunnerPool in the namespace elsewhere"));
  }
}

TEST_F(History, AWaitIsExplainedBeforeAndAfterTheJobIsTaken) {
  start();
  add_busy_neighbour();
  EVENTUALLY(condition("other", "Reserved").starts_with("False Unschedulable") && jobs({}).size() == 1);
  const Json first = jobs({}).at(0);
  const std::string url = at(first, "runUrl").string();
  const std::string run = berth({"explain", url}).text;
  EXPECT_THAT(run, HasSubstr("It has been running for"));
  EXPECT_THAT(run, HasSubstr("\"job 2\", with runs-on: other\nIt has been in GitHub's queue"));
  EXPECT_THAT(run, HasSubstr("default/other (waiting)"));
  EXPECT_THAT(berth({"explain", url + "/job/48000000001"}).text,
              testing::AllOf(HasSubstr("job 1"), Not(HasSubstr("job 2"))));
  const std::string elsewhere = "https://other.test" + url.substr(url.find('/', url.find("//") + 2));
  EXPECT_THAT(berth({"explain", elsewhere}).text, HasSubstr("no pool serves the repository"));
  queue_jobs("nobody", 1);
  EXPECT_THAT(berth({"explain", url.substr(0, url.size() - 1) + "3"}).text,
              HasSubstr("No pool that serves its repository"));

  let_polls_pass("other", 4);
  control("/jobs/finish");
  EVENTUALLY(figure("scaleSets.other.succeeded") == 1 && jobs({"--outcome=running"}).size() == 1);
  const Json waited = jobs({"--outcome=running"}).at(0);
  EXPECT_EQ(at(waited, "waits.0.reason").view(), "Unschedulable");
  EXPECT_THAT(berth({"explain", at(waited, "runner").string()}).text, HasSubstr("Insufficient cpu"));
}

TEST_F(History, RecordsOutliveACrashEachOnceAndJobsNeverWaitForTheStore) {
  start_sandbox();
  add_node("a", 8);
  start_berth({"--history", file("missing/jobs.db")});
  apply_pool("linux");
  queue_jobs("linux", 6, "200ms");
  expect_all_succeed(6);
  EVENTUALLY(condition("linux", "Recorded").starts_with("False StoreUnavailable") && metric("berth_history_up") == 0);
  EVENTUALLY(condition("linux", "Ready").starts_with("True"));
  std::filesystem::create_directory(file("missing"));
  EVENTUALLY(metric("berth_history_up") == 1 && jobs({"--outcome=succeeded"}).size() == 6);

  queue_jobs("linux", 4);
  EVENTUALLY(jobs({"--outcome=running"}).size() == 4);
  stop_berth(SIGKILL);
  control("/jobs/finish");
  start_berth({"--history", file("missing/jobs.db")});
  EVENTUALLY(jobs({"--outcome=succeeded"}).size() == 10);
  ASSERT_EQ(stop_berth(SIGTERM), 0);
  const JsonArray stored = jobs({"--history", file("missing/jobs.db")});
  EXPECT_EQ(stored.size(), 10);
  for (const Json& job : stored) EXPECT_EQ(at(job, "node").view(), "a");
  EXPECT_THAT(berth({"usage", "-ocsv", "--history", file("missing/jobs.db")}).text, HasSubstr("\nacme/widgets,10,"));
  start_berth();
}

TEST_F(History, ALeaderThatStopsWaitsForAStoreThatIsBeingReplaced) {
  start_sandbox();
  add_node("a", 8);
  const std::string key(32, 'k');
  kubectl({"create", "secret", "generic", "berth-history", "-n", "berth-system", "--from-literal=key=" + key});
  history::LocalArchive archive(file("jobs.db"), history::Retention{});
  history::Desk desk(&archive, [] { return std::string(32, 'k'); });
  bool is_away = false;
  const auto store = net::HttpServer::listen({}, [&](net::ServerRequest request) {
                       if (is_away) request.path = "/away";
                       return desk.answer(std::move(request));
                     }).value();
  start_berth({formatted("--history=http://127.0.0.1:{}", store->port()), "--history-key-secret=berth-history"});
  apply_pool("linux");
  EVENTUALLY(condition("linux", "Recorded").starts_with("True Stored"));
  is_away = true;
  queue_jobs("linux", 3, "200ms");
  EVENTUALLY(metric("gha_completed_jobs_total") == 3 && metric("berth_history_up") == 0);
  signal_berth(SIGTERM);
  EVENTUALLY(berth_log().contains("stopping") && to_text(report()).contains(R"("sessionOpen":false)"));
  is_away = false;
  EVENTUALLY(jobs({"--outcome=succeeded", "--history", file("jobs.db")}).size() == 3);
  stop_berth(SIGKILL);
  start_berth();
}

TEST_F(History, RecordsAreOpenOnlyToThoseWhoMayReadTheirPool) {
  start();
  add_busy_neighbour();
  add_node("a", 4);
  apply_pool("linux");
  const std::string runner = start_job("mine");
  EVENTUALLY(jobs({}).size() == 2);
  const Json neighbours = jobs({"--pool=other"}).at(0);
  const std::string others = at(neighbours, "runner").string();
  use_kubeconfig("{client-certificate: client.crt, client-key: client.key, as: reader}");
  EXPECT_EQ(berth({"jobs", "--pool=default/linux"}, "berth.kubeconfig").exit_code, 1);
  kubectl({"create", "role", "reader", "--verb=get", "--resource=runnerpools", "--resource-name=linux"});
  kubectl({"create", "rolebinding", "reader", "--role=reader", "--user=reader"});
  EVENTUALLY(berth({"jobs", "--pool=default/linux"}, "berth.kubeconfig").text.contains(runner));
  EXPECT_EQ(berth({"jobs", "--pool=default/other"}, "berth.kubeconfig").exit_code, 1);

  const Json pool = get(kube::runner_pools, "linux");
  const auto find = [&](const std::string& ticket) {
    return request("history",
                   {.method = "POST", .url = "/v1/find", .body = formatted(R"({{"tickets": ["{}"]}})", ticket)});
  };
  EXPECT_EQ(find("").status, 403);
  EXPECT_THAT(find(at(pool, "status.history.ticket").string()).body,
              testing::AllOf(HasSubstr(runner), Not(HasSubstr(others))));
  EXPECT_THAT(berth_log(), Not(HasSubstr(at(pool, "status.history.ticket").string())));
}

TEST_F(History, PeakUseComesFromTheMetricsApi) {
  start_sandbox();
  // This makes the real API server answer on that API's path.
  apply(R"({apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
    metadata: {name: pods.metrics.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
    spec: {group: metrics.k8s.io, scope: Namespaced, names: {plural: pods, kind: PodMetrics}, versions: [{name: v1beta1,
      served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}})");
  start_berth();
  add_node("a", 16);
  apply_pool("linux", "containerMode: kubernetes-novolume");
  start_job("measured", "container: true, steps: 1");
  EVENTUALLY(to_text(pods("linux", "step")).contains(R"("phase":"Running")"));
  for (const auto& [role, container] : {std::pair("runner", "runner"), std::pair("step", "job")}) {
    Json use = yaml(formatted(R"({{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics,
      containers: [{{name: {}, usage: {{cpu: 249999001n, memory: 524288Ki}}}}]}})",
                              container));
    const Json pod = pods("linux", role).at(0);
    use.as_object()["metadata"] = {{"name", at(pod, "metadata.name").json()},
                                   {"labels", at(pod, "metadata.labels").json()}};
    EVENTUALLY(try_apply(use).exit_code == 0);
  }
  // Reviews are what writes idle room, so two more of those have a whole reading between them.
  for (int review = 0; review < 2; ++review) {
    const std::string before = berth({"usage", "-ocsv"}).text;
    EVENTUALLY(berth({"usage", "-ocsv"}).text != before);
  }
  control("/jobs/finish");
  EVENTUALLY(to_text(job_named("measured")).contains(R"("peak":{"cpu":"500m","memory":"1Gi"})"));
  EXPECT_THAT(berth({"explain", runner_of("measured")}).text, HasSubstr("Steps' peak use"));
}

TEST_F(History, AJobOfACancelledRunIsNotRerun) {
  start();
  add_node("a", 1);
  apply_pool("linux", 1, "rerun: {onNodeLoss: true}");
  queue_jobs("linux", 2);
  EVENTUALLY(figure("jobs.running") == 1);
  control("/nodes/lose", "{name: a}");
  control("/jobs/cancel");
  EVENTUALLY(events().contains("It was not re-run: its workflow run was cancelled"));
  EXPECT_EQ(figure("jobs.queued"), 0);
}

TEST_F(History, AJobThatLosesOnlyTheNodeOfItsWorkflowPodIsRerunOnce) {
  start();
  add_busy_neighbour();
  add_node("runners", 4, "labels: {only: runners}");
  apply_pool("linux",
             "{containerMode: kubernetes-novolume, rerun: {onNodeLoss: true}, reserve: {spare: 2}, template: {spec: "
             "{nodeSelector: {only: runners}}}, workflowTemplate: {spec: {nodeSelector: {only: steps}}}}");
  const auto reserved = [&] {
    const Json pool = get(kube::runner_pools, "linux");
    return at(pool, "status.reserved").integer();
  };
  queue_jobs("linux", 1, "1h", "{name: build, container: true}");
  for (const std::string node : {"first", "second"}) {
    add_node(node, 16, "labels: {only: steps}");
    EVENTUALLY(to_text(jobs({"--pool=linux", "--outcome=running"})).contains(R"("workflowPodStartedAt":"2)"));
    EVENTUALLY(reserved() > 0);
    // The step hangs for long enough that Kubernetes notices.
    const Json silent{
        {"status",
         JsonObject{{"conditions", JsonArray{JsonObject{{"type", "Ready"},
                                                        {"status", "Unknown"},
                                                        {"lastTransitionTime", format_time(net::wall_time())}}}}}}};
    ASSERT_EQ(kubectl({"patch", "node", node, "--subresource=status", "-p", to_text(silent)}).exit_code, 0);
    EVENTUALLY(reserved() == 0);
    control("/nodes/lose", formatted("{{name: {}}}", node));
    EVENTUALLY(events().contains(node == "first" ? "Berth has had it re-run" : "as often as rerun.limit allows"));
  }
  EVENTUALLY(outcomes() == Words{"build failed NodeLost", "build failed NodeLost"});
}

TEST_F(History, AJobThatDiesWithItsNodeIsRerunOnceAcrossRestarts) {
  start_sandbox();
  start_keeping();
  add_busy_neighbour();
  add_node("a", 2, "labels: {only: linux}");
  apply_pool("linux", 1, "{rerun: {onNodeLoss: true}, template: {spec: {nodeSelector: {only: linux}}}}");
  queue_jobs("linux", 1, "100ms", "{name: bad, fails: true}");
  EVENTUALLY(outcomes() == Words{"bad failed -"});
  // One run of three: two die, and the third keeps the run from ending.
  queue_jobs("linux", 3);
  EVENTUALLY(figure("scaleSets.linux.running") == 2);
  control("/nodes/lose", "{name: a}");
  const auto waiting = [&] {
    const Json pool = get(kube::runner_pools, "linux");
    return at(pool, "status.reruns").array().size();
  };
  EVENTUALLY(waiting() == 2);
  const Json status = get(kube::runner_pools, "linux");
  stop_berth(SIGKILL);
  start_keeping();
  add_node("b", 4, "labels: {only: linux}");
  const auto finish_until = [&](int succeeded) {
    return eventually(
        [&] { return control("/jobs/finish").is_object() && figure("scaleSets.linux.succeeded") == succeeded; });
  };
  ASSERT_TRUE(finish_until(3));
  EVENTUALLY(waiting() == 0);

  // As if the process had died before it could say that it was done.
  stop_berth(SIGKILL);
  const Json undone{{"status", JsonObject{{"reruns", at(status, "status.reruns").json()}}}};
  ASSERT_EQ(
      kubectl({"patch", "runnerpool/linux", "--subresource=status", "--type=merge", "-p", to_text(undone)}).exit_code,
      0);
  start_keeping();
  EVENTUALLY(waiting() == 0 && events().contains("It has been re-run"));
  EXPECT_EQ(
      figure("scaleSets.linux.succeeded") + figure("scaleSets.linux.running") + figure("scaleSets.linux.assigned"), 3);
  EVENTUALLY(outcomes() == Words{"bad failed -", "job 4 failed NodeLost", "job 4 succeeded -", "job 5 failed NodeLost",
                                 "job 5 succeeded -", "job 6 succeeded -"});
  EXPECT_THAT(berth({"explain", at(status, "status.reruns.0.runner").string()}).text, HasSubstr("re-run."));

  EXPECT_EQ(berth({"doctor", "--checks=github"}).exit_code, 0);
  control("/settings", "{actions-write-permission: 'false'}");
  EXPECT_THAT(berth({"doctor", "--checks=github"}).text, HasSubstr("needs actions: write"));
}

}  // namespace
}  // namespace berth::e2e
