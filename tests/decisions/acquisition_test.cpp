// The flow in which GitHub makes jobs available, and the pool has to ask for them.
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

using Kind = model::JobEvent::Kind;

/// Five jobs are available to a pool with two slots.
class Acquisitions : public testing::Test {
 protected:
  Acquisitions() {
    scene.add_slots(2);
    for (int id = 1; id <= 5; ++id) available.events.push_back({.kind = Kind::available, .request_id = id});
    tell(available);
  }

  void tell(const model::JobNews& news) { scene.book().hear(news, scene.now, scene.now); }

  static model::JobNews assignment_of_the_first_job(int assigned) {
    return {.statistics = model::Statistics{.assigned_jobs = assigned},
            .events = {{.kind = Kind::assigned, .request_id = 1}}};
  }

  /// Leaves the call under way.
  plan::Acquire begin() { return std::get<plan::Acquire>(scene.decide().actions.back()); }

  int jobs_counted() { return scene.book().state().statistics.value_or(model::Statistics()).assigned_jobs; }

  Scene scene{"{maxRunners: 3, reserve: {shrinkDelay: 0s}}"};
  model::JobNews available;
  const testing::Matcher<Words> acquires = Contains(StartsWith("acquire"));
};

TEST_F(Acquisitions, TakeOnlyWhatTheOfferCovers) {
  tell(available);
  EXPECT_THAT(scene.settle(), Contains(StartsWith("acquire")).Times(1));
  EXPECT_EQ(jobs_counted(), 2);
  EXPECT_EQ(scene.last.counts.queued, 3);
}

TEST_F(Acquisitions, AreNotRepeatedOnStatisticsFromBeforeTheCall) {
  scene.settle();
  scene.hear(0, 0);
  EXPECT_THAT(scene.after(1s), Not(acquires));
  tell(assignment_of_the_first_job(2));
  EXPECT_THAT(scene.settle(), Not(acquires));
  scene.add({.name = "s3"});
  EXPECT_THAT(scene.settle(), Contains("acquire 1"));
}

TEST_F(Acquisitions, AreNotRepeatedOnStatisticsOlderThanTheirMessage) {
  const plan::Acquire call = begin();
  tell(assignment_of_the_first_job(0));
  scene.book().acquired(call, 2, scene.now);
  EXPECT_THAT(scene.after(1s), Not(acquires));
}

TEST_F(Acquisitions, WaitWhileTheCountHasFallenWithoutAnyJobEnding) {
  scene.settle();
  tell(assignment_of_the_first_job(2));
  scene.hear(0, 0);
  scene.book().polls().open({2, 2}, scene.now);
  EXPECT_THAT(scene.after(plan::doubt_time - 1ms), Not(acquires));
  EXPECT_THAT(scene.after(1ms), acquires);
}

TEST_F(Acquisitions, DoNotTakeSilenceForAnAnswerWhileNoPollIsOpen) {
  scene.settle();
  tell(assignment_of_the_first_job(2));
  scene.hear(0, 0);
  EXPECT_THAT(scene.after(plan::doubt_time * 2), Not(acquires));
  scene.book().polls().open({2, 2}, scene.now);
  EXPECT_THAT(scene.settle(), Not(acquires));
  EXPECT_THAT(scene.after(plan::Polls::echo), acquires);
}

TEST_F(Acquisitions, DoNotTrustTheEndsInASessionsFirstMessage) {
  scene.book().lose_session();
  scene.hear(2, 0);
  const model::JobNews one_end{.statistics = model::Statistics{.assigned_jobs = 1},
                               .events = {{.kind = Kind::completed, .request_id = 9}}};
  tell(one_end);
  EXPECT_THAT(scene.settle(), Not(acquires));
  scene.hear(2, 0);
  tell(one_end);
  EXPECT_THAT(scene.settle(), Contains("acquire 1"));
}

TEST_F(Acquisitions, DoNotTakeEndsOffTheStatisticsThatASessionBeganWith) {
  scene.add({.name = "r1", .role = Role::runner, .serves = "build"});
  scene.book().lose_session();
  scene.hear(2, 2);
  tell({model::Statistics{.assigned_jobs = 2, .running_jobs = 2},
        {{.kind = Kind::completed, .request_id = 9, .runner_name = "r1"}}});
  EXPECT_EQ(jobs_counted(), 2);
}

TEST_F(Acquisitions, DoNotCountTwiceWhenStatisticsOvertakeTheReply) {
  const plan::Acquire call = begin();
  scene.hear(2, 0);
  scene.book().acquired(call, 2, scene.now);
  EXPECT_EQ(jobs_counted(), 2);
}

TEST_F(Acquisitions, KeepTheirRoomUntilStatisticsCountThem) {
  const plan::Acquire call = begin();
  scene.hear(0, 0);
  scene.book().acquired(call, 2, scene.now);
  scene.configure("{maxRunners: 3, paused: true}");
  EXPECT_THAT(scene.settle(), Not(Contains(StartsWith("delete s"))));
  tell(assignment_of_the_first_job(2));
  EXPECT_THAT(scene.settle(), Contains("create runner on a").Times(2));
}

TEST_F(Acquisitions, GoOnWhenNoMessageNamesTheirJobs) {
  scene.settle();
  scene.add({.name = "s3"});
  EXPECT_THAT(scene.after(plan::doubt_time - 1ms), Not(acquires));
  EXPECT_EQ(scene.last.wake_at, scene.now + 1ms);
  EXPECT_THAT(scene.after(1ms), Contains("acquire 1"));
}

TEST_F(Acquisitions, GoOnAtOnceWhenOthersWereQuicker) {
  scene.book().acquired(begin(), 0, scene.now);
  EXPECT_THAT(scene.settle(), Contains("acquire 2"));
}

TEST_F(Acquisitions, AreTriedAgainAfterAPauseWhenTheCallFails) {
  const plan::Acquire call = begin();
  scene.book().acquired(call, std::nullopt, scene.now);
  EXPECT_THAT(scene.settle(), Not(acquires));
  scene.now += plan::Acquisition::retry_delay;
  EXPECT_EQ(begin().requests, call.requests);
}

TEST_F(Acquisitions, ThatFailedMayHaveWonWhatTheirRetryLoses) {
  scene.book().acquired(begin(), std::nullopt, scene.now);
  scene.now += plan::Acquisition::retry_delay;
  scene.book().acquired(begin(), 0, scene.now);
  EXPECT_THAT(scene.settle(), Not(acquires));
  EXPECT_THAT(scene.after(30s), Not(acquires));
  EXPECT_EQ(scene.last.wake_at, scene.now + plan::Acquisition::silence_time - 30s);
  EXPECT_THAT(scene.after(plan::Acquisition::silence_time - 30s), Contains("acquire 2"));
}

TEST_F(Acquisitions, CountTheirJobsAsTakenWhileMessagesAreHeldUp) {
  const plan::Acquire call = begin();
  scene.hear(0, 0);
  scene.book().acquired(call, 2, scene.now);
  scene.hear(0, 0);
  EXPECT_THAT(scene.after(30s), Not(acquires));
  scene.add({.name = "s3"});
  EXPECT_THAT(scene.settle(), Contains("acquire 1"));
  EXPECT_THAT(scene.after(30s), Not(acquires));
}

TEST_F(Acquisitions, AreNotCountedByTheEndOfAJobThatWasOnlyOffered) {
  const plan::Acquire call = begin();
  tell({.statistics = model::Statistics(), .events = {{.kind = Kind::completed, .request_id = 1}}});
  scene.book().acquired(call, 1, scene.now);
  EXPECT_THAT(scene.settle(), Not(acquires));
  EXPECT_THAT(scene.after(plan::doubt_time), Contains("acquire 1"));
}

TEST_F(Acquisitions, LeaveRoomForAJobThatOnlySeemsToHaveEnded) {
  scene.add({.name = "r1", .role = Role::runner});
  const model::Statistics frozen{.assigned_jobs = 1, .running_jobs = 1};
  tell({frozen, {{.kind = Kind::started, .request_id = 9, .runner_name = "r1"}}});
  tell({frozen, {{.kind = Kind::completed, .request_id = 9, .runner_name = "r1"}}});
  EXPECT_EQ(jobs_counted(), 0);
  const plan::Plan plan = scene.decide();
  EXPECT_EQ(plan.offer.total, 2);
  EXPECT_THAT(std::get<plan::Acquire>(plan.actions.back()).requests, ElementsAre(1));
}

TEST_F(Acquisitions, KeepRoomForEachJobOnce) {
  const plan::Acquire call = begin();
  scene.add({.name = "s3"});
  scene.book().acquired(call, 2, scene.now);
  scene.configure("{maxRunners: 3, paused: true}");
  EXPECT_THAT(scene.settle(), Contains(testing::EndsWith("(excess)")).Times(1));
}

TEST_F(Acquisitions, ThatStatisticsLeaveOutAreNotForgottenWhileNoPollIsOpen) {
  const plan::Acquire call = begin();
  tell(assignment_of_the_first_job(0));
  scene.book().acquired(call, 2, scene.now);
  EXPECT_THAT(scene.after(plan::doubt_time * 2), Not(acquires));
  scene.book().polls().open({2, 2}, scene.now);
  EXPECT_THAT(scene.after(plan::Polls::echo), acquires);
}

TEST_F(Acquisitions, ThatStatisticsNeverCountDoNotHoldUpABusyPool) {
  const plan::Acquire call = begin();
  tell(assignment_of_the_first_job(0));
  scene.book().acquired(call, 2, scene.now);
  scene.now += plan::doubt_time;
  scene.hear(0, 0);
  EXPECT_THAT(scene.settle(), acquires);
}

}  // namespace
}  // namespace berth::decisions
