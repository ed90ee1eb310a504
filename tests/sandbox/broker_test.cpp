#include "sandbox/github/broker.hpp"

#include <gmock/gmock.h>

namespace berth::sandbox {
namespace {

using testing::HasSubstr;

/// A scale set named linux with an open session, in virtual time.
struct Stage {
  explicit Stage(const StringMap& switches = {}) {
    broker.configure(with_changes({.stale_statistics_every = 0}, switches).value(), now);
    id = broker.create_scale_set("acme", {.name = "linux"}, now).value();
    broker.open_session(id, "first", "test", now).value();
  }

  void queue(std::int64_t count) { broker.queue_jobs({.labels = {"linux"}}, count, now); }
  Id open(std::int64_t capacity) { return broker.open_poll(id, capacity, now); }
  void poll(std::int64_t capacity) { broker.close_poll(id, open(capacity), false, now); }

  /// Stops only at the deadlines that the broker names.
  void pass(Duration duration) {
    const Time end = now + duration;
    while (broker.next_deadline().value_or(Time::max()) <= end) broker.advance(now = *broker.next_deadline());
    now = end;
  }

  Message take_message() {
    const Message message = broker.next_message(id, 0).value();
    broker.acknowledge(id, message.id, now).value();
    return message;
  }

  Id start_runner(const std::string& name) {
    const Id runner = broker.register_runner(id, name, now).value();
    broker.connect_runner(runner, now).value();
    return runner;
  }

  [[nodiscard]] std::int64_t taken() const { return broker.statistics(*broker.scale_set(id)).assigned; }
  [[nodiscard]] std::int64_t jobs(std::string_view name) const {
    return broker.report().at("jobs").at(name).as_int64();
  }
  [[nodiscard]] std::string listed(std::string_view name) const { return to_text(broker.report().at(name)); }

  Time now{1000h};
  Broker broker;
  Id id = 0;
};

TEST(Broker, AssignsByTheCapacitySwitches) {
  using Step = void (*)(Stage&);
  const Step open = [](Stage& stage) { stage.open(2); };
  const Step ended = [](Stage& stage) { stage.poll(2); };
  const Step closed = [](Stage& stage) {
    stage.poll(2);
    stage.broker.close_session(stage.id, "first", stage.now).value();
  };
  const Step lowered = [](Stage& stage) {
    stage.broker.close_poll(stage.id, stage.open(3), true, stage.now);
    stage.open(1);
  };
  const Step lowered_long_ago = [](Stage& stage) {
    stage.broker.close_poll(stage.id, stage.open(3), true, stage.now);
    stage.open(1);
    stage.pass(5s);
  };
  const Step idle_runner = [](Stage& stage) { stage.start_runner("a"); };
  const struct {
    const char* name;
    StringMap switches;
    Step before;
    std::int64_t taken;
  } cases[] = {
      {"no poll yet", {}, [](Stage&) {}, 0},
      {"open poll", {}, open, 2},
      {"capacity ignored", {{"capacity-ignored", "true"}}, open, 5},
      {"between polls", {}, ended, 2},
      {"forgotten between polls", {{"capacity-between-polls", "false"}}, ended, 0},
      {"no session", {}, closed, 0},
      {"kept without a session", {{"capacity-without-session", "true"}}, closed, 2},
      {"abandoned poll lingers", {}, lowered, 3},
      {"abandoned poll has expired", {}, lowered_long_ago, 1},
      {"abandoned poll is noticed", {{"abandoned-poll-lingers", "false"}}, lowered, 1},
      {"idle runner above capacity", {}, idle_runner, 1},
      {"idle runner limited", {{"capacity-limits-idle-runners", "true"}}, idle_runner, 0},
  };
  for (const auto& each : cases) {
    Stage stage(each.switches);
    each.before(stage);
    stage.queue(5);
    EXPECT_EQ(stage.taken(), each.taken) << each.name;
    EXPECT_EQ(stage.jobs("queued"), 5 - each.taken) << each.name;
  }
}

TEST(Broker, MatchesLabelsAndScopes) {
  const struct {
    JobSpec job;
    bool matches;
  } cases[] = {
      {{.labels = {"LINUX"}}, true},
      {{.labels = {"linux", "gpu"}}, true},
      {{.labels = {"linux", "arm"}}, false},
      {{.labels = {"gpu"}, .scope = "acme/widgets"}, true},
      {{.labels = {"gpu"}, .scope = "acme-labs"}, false},
  };
  for (const auto& each : cases) {
    Stage stage;
    ASSERT_TRUE(stage.broker.update_scale_set(stage.id, {.name = "linux", .labels = {"gpu"}}, stage.now));
    stage.open(1);
    stage.broker.queue_jobs(each.job, 1, stage.now);
    EXPECT_EQ(stage.taken() == 1, each.matches) << each.job.labels.back() << " in " << each.job.scope;
  }
}

TEST(Broker, RefillsThroughAnOpenPollWhenAJobEnds) {
  Stage stage;
  stage.open(1);
  stage.queue(2);
  const Id runner = stage.start_runner("a");
  stage.take_message();
  stage.broker.complete_job(runner, {}, stage.now);

  const Message message = stage.take_message();
  ASSERT_EQ(message.items.size(), 2U);
  EXPECT_EQ(message.items[0].state, JobState::succeeded);
  EXPECT_EQ(message.items[1].state, JobState::assigned);
  EXPECT_EQ(message.statistics, (Statistics{.assigned = 1}));
}

TEST(Broker, OffersJobsInTheAcquireFlow) {
  Stage stage(StringMap{{"job-flow", "acquire"}});
  stage.open(2);
  stage.queue(3);
  EXPECT_EQ(stage.take_message().statistics, (Statistics{.available = 2}));
  EXPECT_THAT(stage.broker.acquire(stage.id, {1, 3}, stage.now), testing::ElementsAre(1));
  EXPECT_EQ(stage.taken(), 1);
}

TEST(Broker, RequeuesThreeTimesAndThenFailsTheJob) {
  Stage stage;
  stage.open(1);
  stage.queue(1);
  stage.pass(60s);
  EXPECT_EQ(stage.take_message().items.back().state, JobState::canceled);
  EXPECT_EQ(stage.jobs("queued"), 1);
  stage.pass(1s);
  EXPECT_EQ(stage.jobs("assigned"), 1);
  stage.pass(10min);
  EXPECT_EQ(stage.jobs("requeued"), 3);
  EXPECT_THAT(stage.listed("failures"), HasSubstr("no runner took it"));
}

TEST(Broker, StrandsJobsQueuedAtZeroOnlyWhenAskedTo) {
  for (const bool strand : {false, true}) {
    Stage stage(StringMap{{"strand-at-zero", strand ? "true" : "false"}});
    stage.poll(0);
    stage.queue(1);
    stage.poll(1);
    EXPECT_EQ(stage.taken(), strand ? 0 : 1);
    stage.broker.configure({}, stage.now);
    EXPECT_EQ(stage.taken(), 1);
  }
}

TEST(Broker, RedeliversUntilAcknowledgedAndAcrossSessions) {
  Stage stage;
  stage.poll(2);
  stage.queue(1);
  stage.take_message();
  stage.queue(1);
  EXPECT_EQ(stage.broker.next_message(stage.id, 1)->id, 2);
  EXPECT_EQ(stage.broker.next_message(stage.id, 2)->id, 2);

  EXPECT_EQ(stage.broker.open_session(stage.id, "second", "test", stage.now).error().status, 409);
  stage.pass(30s);
  EXPECT_EQ(stage.broker.refresh_session(stage.id, "first", stage.now).error().exception, "RunnerAdminException");
  ASSERT_TRUE(stage.broker.open_session(stage.id, "second", "test", stage.now));
  EXPECT_FALSE(stage.broker.next_message(stage.id, 2));
  EXPECT_THAT(stage.listed("violations"), HasSubstr("lastMessageId"));
  const Message again = stage.take_message();
  EXPECT_EQ(again.id, 1);
  EXPECT_EQ(again.items.at(0).id, 2);
}

TEST(Broker, TruncatesItemsButNotStatistics) {
  for (const bool truncate : {false, true}) {
    Stage stage(StringMap{{"truncate-items", truncate ? "true" : "false"}});
    stage.open(60);
    stage.queue(60);
    const Message message = stage.take_message();
    EXPECT_EQ(message.items.size(), 50U);
    EXPECT_EQ(message.statistics.assigned, 60);
    EXPECT_EQ(stage.broker.next_message(stage.id, 1).has_value(), !truncate);
  }
}

TEST(Broker, CorrectsStaleStatistics) {
  Stage stage(StringMap{{"stale-statistics-every", "1"}});
  stage.open(1);
  stage.queue(1);
  EXPECT_EQ(stage.take_message().statistics.assigned, 0);
  EXPECT_EQ(stage.take_message().statistics.assigned, 1);
  EXPECT_FALSE(stage.broker.next_message(stage.id, 2));
}

TEST(Broker, CallsADeadRunnerBusyForAWhile) {
  Stage stage;
  stage.queue(1);
  const Id runner = stage.start_runner("a");
  stage.broker.disconnect_runner(runner, stage.now);
  stage.pass(4s);
  EXPECT_EQ(stage.broker.remove_runner(runner, stage.now).error().exception, "JobStillRunningException");
  stage.pass(1s);
  EXPECT_EQ(stage.jobs("failed"), 1);
  EXPECT_EQ(stage.broker.remove_runner(runner, stage.now).error().exception, "AgentNotFoundException");
}

TEST(Broker, HonoursAJitConfigOnceAndInTime) {
  Stage stage;
  EXPECT_FALSE(stage.broker.connect_runner(stage.start_runner("used"), stage.now));
  EXPECT_THAT(stage.listed("violations"), HasSubstr("used again"));
  const Id late = stage.broker.register_runner(stage.id, "late", stage.now).value();
  stage.pass(1h);
  EXPECT_THAT(stage.broker.connect_runner(late, stage.now).error(), HasSubstr("expired"));
}

TEST(Broker, LimitsRegistrations) {
  Stage stage(StringMap{{"registration-limit", "1"}});
  stage.start_runner("a");
  stage.pass(1min);
  EXPECT_EQ(stage.broker.register_runner(stage.id, "a", stage.now).error().exception, "AgentExistsException");
  EXPECT_EQ(stage.broker.register_runner(stage.id, "b", stage.now).error().retry_after, 4min);
  stage.pass(4min);
  EXPECT_TRUE(stage.broker.register_runner(stage.id, "b", stage.now));
}

TEST(Broker, LetsRunningJobsOutliveTheirScaleSet) {
  Stage stage;
  stage.open(2);
  stage.queue(2);
  const Id runner = stage.start_runner("a");
  stage.broker.delete_scale_set(stage.id, stage.now);
  stage.broker.complete_job(runner, {}, stage.now);
  EXPECT_EQ(stage.jobs("succeeded"), 1);
  EXPECT_EQ(stage.jobs("queued"), 1);
}

TEST(Settings, NameTheMistake) {
  const std::array<const char*, 3> cases[] = {
      {"poll-timeot", "1s", "no switch named"},
      {"poll-timeout", "-1s", "a duration"},
      {"capacity-ignored", "yes", "true or false"},
      {"job-flow", "both", "direct or acquire"},
      {"message-items", "0", "at least 1"},
      {"webhook-url", "http://example.invalid:80/", "loopback"},
      {"webhook-url", "http://127.0.0.1:80@example.invalid/", "loopback"},
  };
  for (const auto& [name, value, error] : cases)
    EXPECT_THAT(with_changes({}, {{name, value}}).error(), HasSubstr(error));
  EXPECT_EQ(describe(with_changes({}, describe({})).value()), describe({}));
}

}  // namespace
}  // namespace berth::sandbox
