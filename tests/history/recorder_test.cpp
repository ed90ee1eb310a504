#include "history/recording/recorder.hpp"

#include "history/recording/log_tail.hpp"
#include "history/reports/story.hpp"
#include "tests/history/support.hpp"

namespace berth::history {
namespace {

using Kind = model::JobEvent::Kind;
using model::Role;

/// One pool with node a. What the recorder puts out is merged as a store would.
class Recording : public testing::Test {
 public:
  Recording() {
    nodes["a"] = {
        .name = "a", .labels = {{"kind", "spot"}, {"host", "a"}}, .allocatable = amounts("{cpu: 8, memory: 64Gi}")};
    event.job_id = "j";
    event.owner = "acme";
    event.repository = "widgets";
    event.queued_at = now;
  }

  void hear(Kind kind, const std::string& result = "") {
    event.kind = kind;
    event.result = result;
    if (kind == Kind::assigned) event.assigned_at = now;
    if (kind == Kind::started) std::tie(event.started_at, event.runner_name) = std::pair(now, runner.key.name);
    event.finished_at = kind == Kind::completed ? std::optional(now) : std::nullopt;
    recorder.hear({.events = {event}}, now);
  }
  void start_runner() {
    recorder.observe(runner, false, now += 2s);
    runner.container_started = true;
    recorder.observe(runner, false, now += 3s);
  }
  void start_job() {
    hear(Kind::assigned);
    start_runner();
    now += 1s;
    hear(Kind::started);
  }
  bool end_runner(int code, const std::string& trouble = "") {
    runner.exit_code = code;
    runner.trouble = model::Trouble(trouble);
    return recorder.observe(runner, false, now);
  }
  const Record& record() {
    Recorder::Changes changes = recorder.take_changes();
    for (const Record& news : changes.changed) stored = merge(stored, news);
    settled += changes.settled.size();
    return stored;
  }
  std::string_view cause() { return record().fate() != nullptr ? name_of(stored.fate()->cause) : "none"; }
  double idle_cpu_seconds() { return recorder.idle().read(now)["kind=spot"]["cpu"] * 3600; }

  Time now = monday;
  model::Nodes nodes;
  Recorder recorder{&nodes, {"kind"}};
  model::JobEvent event;
  model::Pod runner{.key = {"ci", "r"}, .role = Role::runner, .requests = amounts("cpu: 2"), .node = "a"};
  Record stored;
  std::size_t settled = 0;
};

TEST_F(Recording, WorkflowRoomThatIsLostKeepsItsNode) {
  runner.rooms = {{"a", amounts("cpu: 4")}};
  start_job();
  runner.rooms.front().node = {};
  recorder.observe(runner, false, now);
  EXPECT_THAT(recorder.open_records().at(0).pods, testing::Each(testing::Field(&PodRecord::node, "a")));
}

TEST_F(Recording, AJobHasItsTimesItsRoomAndWhatItWaitedFor) {
  recorder.waits().note("AtMaxRunners", "the pool is at its ceiling of 1", now - 1h);
  recorder.waits().note("AwaitingGitHub", "room was on offer", now += 60s);
  now += 1s;
  start_job();
  for (const char* use : {"{cpu: 300m, memory: 2Gi}", "{cpu: 900m, memory: 1Gi}"})
    recorder.note_use("r", "runner", amounts(use));
  now += 10min;
  hear(Kind::completed, "succeeded");
  EXPECT_FALSE(end_runner(0));
  recorder.forget_pod("r", now);
  hear(Kind::completed, "succeeded");

  EXPECT_EQ(record().waited(), 67s);
  EXPECT_EQ(settled, 1) << "a message that comes twice makes no second trace";
  EXPECT_EQ(stored.pods.at(0).holding, (Holding{"kind=spot", amounts("cpu: 2"), 0.25}));
  EXPECT_EQ(stored.pods.at(0).peak(), amounts("{cpu: 900m, memory: 2Gi}"));
  EXPECT_EQ(tell(stored, now).verdict,
            "It succeeded after 10m. It waited 1m7s, of which 1m1s queued: the pool is at its ceiling of 1.");
  const Json body = encode(stored);
  EXPECT_EQ(decode_record(body), stored);
  EXPECT_NEAR(idle_cpu_seconds(), 2 * 4, 1e-6) << "from the runner's binding to the job's start";
}

TEST_F(Recording, StepsShareOneRecordOfTheirPeaksWhichCostsNothing) {
  start_job();
  for (const auto& [name, use] :
       {std::pair("r-step-1", "{cpu: 3, memory: 1Gi}"), std::pair("r-step-2", "{cpu: 1, memory: 2Gi}")}) {
    recorder.observe({.key = {"ci", name}, .role = Role::step, .runner = "r", .node = "a"}, false, now);
    recorder.note_use(name, "job", amounts(use));
    recorder.forget_pod(name, now += 1min);
  }
  hear(Kind::completed, "succeeded");
  recorder.forget_pod("r", now);
  ASSERT_NE(record().pod("step"), nullptr);
  EXPECT_EQ(stored.pod("step")->peak(), amounts("{cpu: 3, memory: 2Gi}"));
  EXPECT_EQ(charges_of(stored).size(), 1);
}

TEST_F(Recording, AContainerThatRanOutOfMemoryIsOnRecordWithWhatItHad) {
  start_job();
  const Json killed = parse_yaml(R"({metadata: {name: r, labels: {berth.dev/pool: linux, berth.dev/role: runner}},
    spec: {containers: [{name: runner, resources: {limits: {memory: 8Gi}}}],
      initContainers: [{name: dind, resources: {requests: {memory: 1Gi}, limits: {memory: 2Gi}}}]},
    status: {initContainerStatuses: [{name: dind, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}})")
                          .value();
  recorder.observe(model::decode_pod(killed), false, now);
  hear(Kind::completed, "failed");
  const Json body = encode(record());
  EXPECT_EQ(JsonView(body)["mishap"]["memory"].view(), "2Gi");
  EXPECT_EQ(decode_record(body), stored);
}

TEST_F(Recording, EachWayOfDyingHasItsCause) {
  const StringMap causes{{"container runner exited with code 137 (OOMKilled)", "OutOfMemory"},
                         {"container runner exited with code 139 (Error)", "Crashed"},
                         {"Evicted: The node was low on resource: memory.", "Evicted"},
                         {"EvictionByEvictionAPI: Eviction API: evicting", "Evicted"},
                         {"PreemptionByScheduler: default-scheduler: preempting", "Preempted"},
                         {"Terminated: Pod was terminated in response to imminent node shutdown.", "NodeLost"},
                         {"DeletionByPodGC: PodGC: node no longer exists", "NodeLost"}};
  for (const auto& [words, expected] : causes) {
    stored = {};
    event = {.job_id = expected + words};
    runner = {.key = {"ci", event.job_id}, .role = Role::runner, .node = "a"};
    start_job();
    now += 1min;
    end_runner(137, words);
    EXPECT_EQ(cause(), expected) << "before GitHub has noticed";
    now += 10min;
    hear(Kind::completed, "failed");
    EXPECT_EQ(cause(), expected);
    EXPECT_EQ(stored.ran(), 1min);
  }
}

TEST_F(Recording, AJobThatFailsByItselfHasNoCauseWhateverBefallsItsPodsLater) {
  start_job();
  recorder.observe({.key = {"ci", "r-workflow"},
                    .role = Role::workflow,
                    .runner = "r",
                    .node = "a",
                    .trouble = model::Trouble("container job exited with code 137 (Error)")},
                   false, now);
  hear(Kind::completed, "failed");
  nodes.erase("a");
  recorder.note_mishap("r", {Cause::node_lost, "runner", "r"}, now);
  EXPECT_EQ(cause(), "none");
  EXPECT_THAT(tell(stored, now).verdict, HasSubstr("the cause is in the job's log"));
}

TEST_F(Recording, AFailureOnANodeThatIsDownIsItsLossButASuccessIsNot) {
  start_job();
  nodes["a"].ready = false;
  recorder.review(now += 1min);
  now += 10min;
  hear(Kind::completed, "failed");
  EXPECT_EQ(cause(), "NodeLost");
  EXPECT_EQ(stored.ran(), 1min);
  EXPECT_THAT(tell(stored, now).verdict, HasSubstr("the node a of the runner pod r was lost"));
  stored.outcome = Outcome::succeeded;
  EXPECT_EQ(stored.fate(), nullptr);
}

TEST_F(Recording, ANodeIsSilentFromWhenItSaysAndNotFromWhenThatIsSeen) {
  start_job();
  nodes["a"].ready = false;
  nodes["a"].silent_since = now + 48s;
  recorder.review(now + 1min);
  EXPECT_EQ(record().silent_at, now + 48s);
}

TEST_F(Recording, AJobThatIsLostBeforeAnyReviewStillEndsWhenItsNodeFellSilent) {
  start_job();
  nodes["a"].ready = false;
  nodes["a"].silent_since = now + 3s;
  now += 10min;
  hear(Kind::completed, "failed");
  EXPECT_EQ(record().ran(), 3s);
}

TEST_F(Recording, TheLossOfAWorkflowPodsNodeKeepsItsTimeAfterThatNodeHasGone) {
  start_job();
  nodes["b"] = {.name = "b"};
  recorder.observe({.key = {"ci", "r-workflow"}, .role = Role::workflow, .runner = "r", .node = "b"}, false, now);
  const Time lost_at = now + 1min;
  nodes["b"] = {.name = "b", .ready = false, .silent_since = lost_at};
  recorder.review(lost_at);
  nodes.erase("b");
  recorder.review(now += 2min);
  hear(Kind::completed, "failed");
  EXPECT_EQ(cause(), "NodeLost");
  const Json encoded = encode(stored);
  EXPECT_EQ(decode_record(encoded).mishap.value_or(Mishap()).since, lost_at);
}

TEST_F(Recording, AWorkflowPodOnANodeThatStillAnswersIsNotKnownToBeOutOfReach) {
  start_job();
  nodes["b"] = {.name = "b", .ready = false};
  recorder.observe({.key = {"ci", "r-workflow"}, .role = Role::workflow, .runner = "r", .node = "b"}, false, now);
  recorder.review(now += 1min);
  hear(Kind::completed, "failed");
  EXPECT_EQ(record().mishap.value_or(Mishap{.since = now}).since, std::nullopt);
}

TEST_F(Recording, AStepThatTheHooksGiveUpOnASilentNodeWasLostWithIt) {
  start_job();
  nodes["b"] = {.name = "b"};
  recorder.observe({.key = {"ci", "r-step"}, .role = Role::step, .runner = "r", .node = "b"}, false, now);
  const Time lost_at = now + 1min;
  nodes["b"] = {.name = "b", .ready = false, .silent_since = lost_at};
  recorder.forget_pod("r-step", now += 2min);
  hear(Kind::completed, "failed");
  EXPECT_EQ(cause(), "NodeLost");
  EXPECT_EQ(stored.mishap.value_or(Mishap()).since, lost_at);
}

TEST_F(Recording, AJobThatOutlivesAnOutageOfItsNodeIsChargedInFull) {
  start_job();
  nodes["a"].ready = false;
  recorder.review(now);
  EXPECT_THAT(tell(record(), now + 1min).verdict, HasSubstr("Its node has not answered for 1m"));
  nodes["a"].ready = true;
  recorder.review(now += 1s);
  EXPECT_THAT(tell(record(), now).verdict, HasSubstr("It has been running"));
  nodes["a"].ready = false;
  now -= 1s;
  runner.terminating = true;
  runner.trouble = model::Trouble("DeletionByTaintManager: Taint manager: deleting due to NoExecute taint");
  recorder.observe(runner, false, now += 5min);
  EXPECT_EQ(cause(), "NodeLost");
  now += 55min;
  hear(Kind::completed, "succeeded");
  EXPECT_EQ(cause(), "none");
  EXPECT_EQ(stored.ran(), 1h);
}

TEST_F(Recording, AKubeletTellsOfItsEvictionAfterGitHubHasToldOfTheEnd) {
  start_job();
  hear(Kind::completed, "failed");
  end_runner(0);
  recorder.note_retirement("r");
  end_runner(0, "Evicted: The node was low on resource: ephemeral-storage.");
  EXPECT_EQ(cause(), "Evicted");
}

TEST_F(Recording, ACleanExitInTheMiddleOfAJobIsACrash) {
  start_job();
  now += 1min;
  end_runner(0);
  EXPECT_FALSE(recorder.note_still_busy("r", now + 1s));
  EXPECT_TRUE(recorder.note_still_busy("r", now + 30s));
  EXPECT_EQ(cause(), "Crashed");
  EXPECT_EQ(stored.ran(), 1min);
}

TEST_F(Recording, AJobOfWhichNothingMoreIsHeardIsGivenUpOnABusyPoolToo) {
  hear(Kind::assigned);
  recorder.hear({.statistics = model::Statistics()}, now);
  recorder.review(now);
  recorder.hear({.statistics = model::Statistics{.assigned_jobs = 1}}, now);
  recorder.review(now + Recorder::news_patience);
  EXPECT_EQ(record().outcome, Outcome::unknown);
}

TEST_F(Recording, AJobThatDiedWhileNoOperatorRanEndsWhenItsRunnerDid) {
  start_job();
  Recorder next(&nodes, {"kind"});
  runner.exited = now + 5s;
  runner.exit_code = 137;
  runner.job = "its job";
  runner.trouble = model::Trouble("container runner exited with code 137 (OOMKilled)");
  next.observe(runner, true, now + 1h);
  next.inherit(record(), now + 1h);
  EXPECT_EQ(next.take_changes().changed.at(0).ran(), 5s);
}

TEST_F(Recording, OnceAJobIsTakenItNoLongerWaitsForGitHub) {
  recorder.waits().note(awaiting_github, "room was on offer", now - 1h);
  hear(Kind::assigned);
  recorder.observe({.key = {"ci", "mute"}, .role = Role::runner, .node = "a"}, false, now);
  recorder.note_mishap("mute", {Cause::never_registered, "runner", "mute"}, now += 3min);
  start_runner();
  hear(Kind::started);
  EXPECT_THAT(record().waits, IsEmpty());
  EXPECT_THAT(tell(stored, now).verdict,
              HasSubstr("3m2s waiting for a runner. While it waited, the runner pod mute ran"));
}

TEST_F(Recording, AJobThatIsTakenBackStaysOneRecord) {
  hear(Kind::assigned);
  runner.trouble = model::Trouble("ImagePullBackOff: Back-off pulling image");
  recorder.observe(runner, false, now);
  now += 5min;
  hear(Kind::completed, "canceled");
  EXPECT_EQ(cause(), "Image");
  const model::JobEvent taken_back = event;

  now += 5min;
  runner = {.key = {"ci", "second"}, .role = Role::runner, .node = "a"};
  start_job();
  recorder.hear({.events = {taken_back}}, now);
  EXPECT_EQ(record().outcome, Outcome::running);
  EXPECT_EQ(stored.requeues, 1);
  EXPECT_EQ(stored.runner, "second");
  EXPECT_THAT(tell(stored, now).verdict, HasSubstr("While it waited, the runner pod r could not pull its image"));
}

TEST_F(Recording, TimeInWhichThePoolHadAJobIsNotBlamedOnGitHub) {
  recorder.waits().note(awaiting_github, "room was on offer", now - 1h);
  now += 2s;
  hear(Kind::assigned);
  now += 5min;
  hear(Kind::completed, "canceled");
  record();
  now += 5min;
  start_job();
  ASSERT_THAT(record().waits, testing::SizeIs(1));
  EXPECT_EQ(stored.waits.front().length, 2s);
  EXPECT_THAT(tell(stored, now).verdict, HasSubstr("of which 10m taken, and then queued again. GitHub took it back"));
  const Json encoded = encode(stored);
  EXPECT_EQ(decode_record(encoded).first_assigned_at, monday + 2s);
}

TEST_F(Recording, WhatGitHubNeverTellsIsUnknown) {
  start_job();
  now += 1min;
  end_runner(0);
  recorder.forget_pod("r", now);
  recorder.review(now + Recorder::news_patience - 1s);
  EXPECT_EQ(record().outcome, Outcome::running);
  recorder.review(now + Recorder::news_patience);
  EXPECT_EQ(record().outcome, Outcome::unknown);
  EXPECT_EQ(stored.ran(), 1min);
  now += 1h;
  hear(Kind::completed, "succeeded");
  EXPECT_EQ(record().outcome, Outcome::succeeded);
}

TEST_F(Recording, ARunnerWhoseJobWasNeverNamedIsChargedAsAJobAndNotAsIdle) {
  start_runner();
  now += 1min;
  end_runner(0);
  recorder.note_spent("r");
  recorder.forget_pod("r", now);
  recorder.finish(now);
  EXPECT_EQ(record().outcome, Outcome::unknown);
  EXPECT_NEAR(charges_of(stored).at(0).amounts.at("cpu") * 3600, 2 * 60, 1e-6);
  EXPECT_NEAR(idle_cpu_seconds(), 2 * 3, 1e-6);
}

TEST_F(Recording, PlaceholdersAreIdleUnlessARunnerHasClaimedThem) {
  model::Pod placeholder{.key = {"ci", "p"}, .role = Role::workflow_placeholder, .requests = amounts("cpu: 4")};
  recorder.observe(placeholder, false, now);
  placeholder.node = "a";
  recorder.observe(placeholder, false, now += 1min);
  placeholder.runner = "r";
  recorder.observe(placeholder, false, now += 10s);
  now += 1h;
  EXPECT_NEAR(idle_cpu_seconds(), 40, 1e-6);
}

TEST_F(Recording, ANewProcessEndsWhatTheLastLeftOpen) {
  start_job();
  recorder.touch_running(0, 1, now += 1h);
  record();
  Recorder next(&nodes, {"kind"});
  next.inherit(stored, now);
  next.review(now + Recorder::news_patience);
  stored = merge(stored, next.take_changes().changed.at(0));
  EXPECT_EQ(stored.outcome, Outcome::unknown);
  EXPECT_NEAR(charges_of(stored).at(0).amounts.at("cpu"), 2, 1e-9);
}

TEST(LogTails, AreBoundedAndHoldNoSecret) {
  EXPECT_EQ(tail_of("long " + join(std::vector<std::string>(300'000, "://"), "")), "long …");
  const std::string tail =
      tail_of(std::string(9000, 'x') + "\n" + join(std::vector<std::string>(900, "noise"), "\n") + R"(
proxy http://robot:hunter2@proxy.example:3128/ refused
Authorization: Bearer short
export DB_PASSWORD="two words"
{"apiKey": "abc"}
ghp_0123456789abcdefghijABCDEFGHIJ012345 is no good
)" + "\x1b[31mSegmentation fault\n");
  EXPECT_LE(tail.size(), max_log_bytes);
  EXPECT_THAT(tail, testing::EndsWith("Segmentation fault"));
  EXPECT_THAT(tail, HasSubstr("@proxy.example:3128/ refused"));
  for (const char* secret : {"hunter2", "short", "two words", "abc", "ghp_", "\x1b"})
    EXPECT_THAT(tail, Not(HasSubstr(secret)));
}

}  // namespace
}  // namespace berth::history
