// Explanations, read from the dashboard, which gathers the evidence from a fleet.
#include "base/text.hpp"
#include "explain/steps.hpp"
#include "net/files.hpp"
#include "tests/dashboard/stage.hpp"

namespace berth::dashboard {
namespace {

using model::Role;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class Explain : public testing::Test, protected Stage {
 protected:
  Json pool() { return state().at("pools").at(0); }
  std::string verdict() {
    const Json described = pool();
    return formatted("{}: {}", JsonView(described)["state"].view(), JsonView(described)["summary"].view());
  }
  std::vector<std::string> reasons() {
    const Json described = pool();
    std::vector<std::string> all;
    for (const JsonView finding : JsonView(described)["findings"].array()) all.push_back(finding["reason"].string());
    return all;
  }
  std::vector<std::string> remedies() {
    const Json described = pool();
    return JsonView(described.at("findings").at(0))["remedies"].strings();
  }
};

TEST_F(Explain, CountsNodesByCauseAndTheTimeUntilBurst) {
  add_pool("linux", R"({containerMode: kubernetes-novolume, sizing: {measured: {}},
    placement: {burst: {nodeLabelKey: burst, maxRunners: 50}, scaleUpDelay: 5m}})");
  for (int node = 0; node < 12; ++node) {
    add_node({.name = formatted("n{:02}", node), .cordoned = node >= 9});
    add_foreign_pod(formatted("n{:02}", node), "memory: 63Gi");
  }
  add_pod("linux", Role::workflow_placeholder);
  now += 170s;
  for (int pod = 1; pod < 28; ++pod) add_pod("linux", Role::workflow_placeholder);
  report("linux", "{offered: 12, wanted: 28, runners: {busy: 12}, jobs: {assigned: 12, running: 12, queued: 27}}",
         {"Reserved False ScaleUpDelayed the scheduler's words"});

  EXPECT_EQ(verdict(),
            "waiting: offering 12 of 40 wanted: 28 workflow placeholders are Pending; 9 nodes lack memory, 3 are "
            "cordoned; burst starts in 2m10s");
  EXPECT_THAT(reasons(), ElementsAre("ScaleUpDelayed"));
  EXPECT_EQ(pool().at("findings").at(0).at("burstInSeconds"), 130);
  EXPECT_THAT(remedies(), ElementsAre(HasSubstr("less memory in spec.workflowTemplate"),
                                      HasSubstr("kubectl uncordon n09"), HasSubstr("scaleUpDelay, now 5m")));
  now += 130s;
  EXPECT_THAT(verdict(), EndsWith("3 are cordoned; a burst node is due"));
}

TEST_F(Explain, EachNodeCountsOnceUnderTheCauseThatLastsLongest) {
  add_pool("linux", "placement: {eligibility: {ci: 'true'}}");
  const StringMap ci{{"ci", "true"}};
  add_node({.name = "elsewhere", .cordoned = true});
  add_node({.name = "tiny", .labels = ci, .allocatable = {{"cpu", 500}}, .cordoned = true});
  add_node({.name = "down", .labels = ci, .taints = {{"unreachable", "", "NoExecute"}}, .ready = false});
  add_node({.name = "leaving", .labels = ci, .taints = {{"ToBeDeletedByClusterAutoscaler", "", "NoSchedule"}}});
  add_node({.name = "gpu", .labels = ci, .taints = {{"gpu", "", "NoSchedule"}}});
  add_node({.name = "free", .labels = ci, .taints = {{"soft", "", "PreferNoSchedule"}}});
  add_node({.name = "ours", .labels = ci, .allocatable = {{"cpu", 1000}}});
  add_pod("linux", Role::runner, "ours");
  add_pod("linux", Role::runner_placeholder);
  report("linux", "{offered: 1, wanted: 1, runners: {busy: 1}}");
  EXPECT_EQ(
      verdict(),
      "waiting: offering 1 of 2 wanted: 1 runner placeholder is Pending; 1 node lacks cpu, 1 has too little cpu "
      "even when empty, 1 is cordoned, 1 is not Ready, 1 has the taint gpu, 1 lacks the label ci=true, 1 has room");
  EXPECT_THAT(remedies(), Not(Contains(HasSubstr("Label more nodes"))));
}

TEST_F(Explain, WithNoSuitableNodeTheRemedyIsAboutTheSelector) {
  add_pool("linux", "placement: {eligibility: {ci: 'true'}}");
  add_pod("linux", Role::runner_placeholder);
  report("linux", "wanted: 1");
  EXPECT_THAT(verdict(), EndsWith("Pending; the cluster has no nodes"));
  add_node({.name = "a"});
  EXPECT_THAT(remedies(), ElementsAre(HasSubstr("Label more nodes")));
}

TEST_F(Explain, ATaintOnEveryNodeDoesNotMakeAnEndlessList) {
  add_pool("linux");
  for (int node = 0; node < 100; ++node)
    add_node({.name = formatted("n{}", node), .taints = {{formatted("own{}", node), "", "NoSchedule"}}});
  add_pod("linux", Role::runner_placeholder);
  report("linux", "wanted: 1");
  EXPECT_THAT(verdict(), HasSubstr("88 nodes have another taint"));
}

TEST_F(Explain, APinnedPodIsLeftToTheStatus) {
  add_pool("linux");
  add_node({.name = "a"});
  model::Pod pod = add_pod("linux", Role::runner_placeholder);
  pod.pinned_to = "a";
  fleet.observe(pod, false, now);
  report("linux", "wanted: 1", {"Reserved False Unschedulable the scheduler's words"});
  EXPECT_EQ(verdict(), "waiting: offering 0 of 1 wanted: the scheduler's words");
}

TEST_F(Explain, AFaultComesFirstAndIsToldOnce) {
  add_pool("linux");
  report("linux", "wanted: 1",
         {"DemandKnown False FeedFailing 503", "Reserved False QuotaExceeded quota ci is full",
          "Ready False RunnerFailed 3 failures", "RunnersHealthy False RunnerFailed 3 failures"});
  EXPECT_EQ(verdict(), "blocked: offering 0 of 1 wanted: 3 failures");
  EXPECT_THAT(reasons(), ElementsAre("RunnerFailed", "QuotaExceeded", "FeedFailing"));
}

TEST_F(Explain, APoolThatIsBeingDeletedIsNotCalledPaused) {
  add_pool("linux");
  report("linux", "{offered: 0, runners: {busy: 1}}", {"Ready False Deleting waiting for 1 runner to end"});
  EXPECT_EQ(verdict(), "deleting: offering nothing: waiting for 1 runner to end");
  report("linux", "{offered: 0}",
         {"Ready False Deleting waiting for 1 runner to end", "Reserved Unknown ClusterViewStale no word"});
  EXPECT_EQ(verdict(), "deleting: no current status: waiting for 1 runner to end");
}

TEST_F(Explain, QueuedJobsBesideAFreeOfferWaitForGitHub) {
  add_pool("linux");
  report("linux", "{offered: 2, wanted: 2, jobs: {queued: 1}}");
  EXPECT_THAT(reasons(), ElementsAre("AwaitingGitHub"));
}

TEST_F(Explain, ACeilingLimitsOnlyWhenWorkHasReachedIt) {
  add_pool("linux", "maxRunners: 2");
  report("linux", "{ceiling: 2, offered: 2, wanted: 2}", {"Reserved True AtMaxRunners at its ceiling"});
  EXPECT_EQ(verdict(), "ok: offering 2 of 2 wanted: nothing is held back");
  report("linux", "{ceiling: 2, offered: 2, runners: {busy: 2}, jobs: {assigned: 2, queued: 7}}",
         {"Reserved True AtMaxRunners at its ceiling"});
  EXPECT_EQ(verdict(), "limited: offering 2 of 9 wanted: the pool is at its ceiling of 2, which is maxRunners");
  EXPECT_THAT(remedies(), ElementsAre("Raise spec.maxRunners."));
}

TEST_F(Explain, SlotsThatNoKnownJobAsksForAreCalledAGuess) {
  add_pool("linux");
  report("linux", "{offered: 4, wanted: 8, runners: {busy: 4}, jobs: {assigned: 4}}");
  EXPECT_THAT(reasons(), ElementsAre("Probing"));
  report("linux", "{offered: 4, wanted: 4, runners: {busy: 1}, jobs: {assigned: 4}}");
  EXPECT_THAT(reasons(), ElementsAre());
}

TEST_F(Explain, APauseAndACeilingOfZeroAreToldApart) {
  add_pool("linux", "paused: true");
  report("linux", "{}", {"Ready True Paused taking no jobs"});
  EXPECT_EQ(verdict(), "paused: offering nothing: spec.paused is true");
  add_pool("linux", "sizing: {measured: {}}");
  report("linux", "ceiling: 0", {"Reserved True AtCeiling at 0", "Sized False NoRoom no fixed node fits"});
  EXPECT_EQ(verdict(), "blocked: offering nothing: the ceiling is 0: no fixed node fits");
}

TEST_F(Explain, WorkersAreCountedOutLikePlaceholders) {
  add_pool("work/workers", "{replicas: 5, template: {resources: {requests: {cpu: 10}}}}");
  add_node({.name = "a"});
  add_pod("work/workers", Role::worker, "a");
  add_pod("work/workers", Role::worker);
  report("work/workers", "{replicas: 2, readyReplicas: 1, ceiling: 2}",
         {"Ready False Unschedulable words", "Scheduled False Unschedulable words"});
  EXPECT_EQ(verdict(), "waiting: 1 of 5 workers ready: 1 worker is Pending; 1 node lacks cpu");
  EXPECT_THAT(reasons(), ElementsAre("Unschedulable", "AtCeiling"));
  EXPECT_EQ(pool().at("name"), "work");
}

TEST(ExplainAlone, SaysWhenTheOperatorMayNotBeRunning) {
  const model::PoolSpec spec;
  explain::PoolStatus status;
  EXPECT_EQ(explain::explain({.status = &status, .spec = &spec}, {}).health, explain::Health::unknown);

  const Json written = status_of("{observedGeneration: 1, reserved: 2}");
  status = explain::read_pool_status(written);
  const std::vector<explain::NodeRoom> nodes;
  EXPECT_TRUE(explain::explain({.status = &status, .spec = &spec, .generation = 1}, {}).findings.empty());
  EXPECT_THAT(explain::explain({.status = &status, .spec = &spec, .generation = 2}, {}).findings.at(0).message,
              HasSubstr("earlier version"));
  EXPECT_THAT(explain::explain({.status = &status, .spec = &spec, .nodes = &nodes}, {}).findings.at(0).message,
              HasSubstr("no placeholder is running"));
}

TEST(ExplainAlone, TextCannotSteerATerminal) {
  const std::string reversal{'\xE2', '\x80', '\xAE'};
  EXPECT_EQ(printable("a\x1b[2Jb\xC2\x9B"
                      "2Jc" +
                      reversal + "d é… \xC2"),
            "a [2Jb 2Jc d é… ?");
}

TEST(ExplainAlone, EveryDocumentedReasonHasARemedyOfItsOwn) {
  const std::string page = net::read_file("docs/api.md").value();
  const std::size_t start = page.find("| `Ready` |");
  int checked = 0;
  for (const std::string& row : split(page.substr(start, page.find("\n\n", start) - start), '\n')) {
    const std::vector<std::string> pieces = split(split(row, '|').at(3), '`');
    for (std::size_t index = 1; index < pieces.size(); index += 2, ++checked)
      EXPECT_NE(explain::remedy_for(pieces[index]), explain::remedy_for("Unheard")) << pieces[index];
  }
  EXPECT_GT(checked, 40);
}

}  // namespace
}  // namespace berth::dashboard
