// Every failure has a way out.
#include "base/text.hpp"
#include "control/pool/status.hpp"
#include "explain/words.hpp"
#include "plan/jobs/stranding.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

using Kind = model::JobEvent::Kind;

void tell(Scene& scene, Kind kind, std::string job, int assigned) {
  const model::JobEvent event{
      .kind = kind, .job_id = std::move(job), .runner_name = "r1", .result = kind == Kind::completed ? "canceled" : ""};
  scene.book().hear({model::Statistics{.assigned_jobs = assigned, .running_jobs = assigned}, {event}}, scene.now,
                    scene.now);
}

TEST(Cancellation, ARunnerThatOutlivesItsJobIsRemovedSoon) {
  Scene scene;
  scene.add({.name = "r1", .role = Role::runner});
  tell(scene, Kind::completed, "one", 0);
  EXPECT_THAT(scene.after(4s), Not(Contains(StartsWith("retire"))));
  EXPECT_THAT(scene.after(1s), Contains("retire r1 (Cancelled)"));
}

TEST(Cancellation, OneThatIsGivenAnotherJobIsBusyAgainWhetherOrNotThatIsAnnounced) {
  for (const bool is_announced : {true, false}) {
    Scene scene;
    scene.runners_are_busy = true;
    scene.add({.name = "r1", .role = Role::runner});
    tell(scene, Kind::completed, "one", 0);
    is_announced ? tell(scene, Kind::started, "two", 1) : scene.hear(1, 1);
    scene.after(5s);
    EXPECT_THAT(scene.after(10min), Not(Contains(StartsWith("retire"))));
    EXPECT_EQ(scene.last.counts.busy_runners, 1);
  }
}

TEST(NeverRegistered, ABrokenPoolRisksAJobEverMoreSeldom) {
  Scene scene;
  scene.add_slots(2);
  scene.hear(1, 0);
  std::set<int> offered_at;
  for (int step = 0; step < 2000 && scene.book().state().starts.count <= 17; ++step) {
    if (scene.last.counts.reserved == 0) scene.add({.name = formatted("room{}", step)});
    scene.after(10s);
    if (!scene.last.failing) continue;
    // GitHub assigns a job whenever one is on offer, and no runner ever takes it.
    scene.hear(scene.last.offer.total, 0);
    EXPECT_LE(scene.last.offer.total, 1);
    if (scene.last.offer.total > 0) offered_at.insert(scene.book().state().starts.count);
  }
  EXPECT_THAT(offered_at, ElementsAre(4, 8, 16));
}

TEST(Counts, RunnersWhoseJobsWereNotAnnouncedAreBusy) {
  Scene scene;
  for (const char* name : {"r1", "r2", "r3"}) scene.add({.name = name, .role = Role::runner});
  const model::Statistics totals{.assigned_jobs = 3, .running_jobs = 2, .busy_runners = 2, .idle_runners = 1};
  scene.book().hear({.statistics = totals}, scene.now, scene.now);
  scene.settle();
  EXPECT_EQ(scene.last.counts.busy_runners, 2);
  EXPECT_EQ(scene.last.counts.idle_runners, 1);
}

TEST(Counts, AJobOnALostNodeDoesNotWaitForRoom) {
  Scene scene("reserve: {spare: 0, maxProbe: 0}");
  scene.runners_are_busy = true;
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.add_node({.name = "a", .ready = false});
  scene.after(1min);
  EXPECT_EQ(scene.last.counts.without_room, 0);
  scene.hear(2, 1);
  scene.settle();
  EXPECT_EQ(scene.last.counts.without_room, 1);
}

TEST(ANewProcess, DoesNotReviveRoomThatAFinishedRunnerGaveUpWhileItWaitedForGitHub) {
  Scene scene("reserve: {spare: 0}");
  scene.runners_are_busy = true;
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.finish("r1");
  scene.settle();
  scene.after(2s);
  scene.after(2s);
  ASSERT_EQ(scene.promises(), 0);
  scene.restart();
  EXPECT_EQ(scene.promises(), 0);
}

TEST(ANewProcess, KeepsASlotOfWhichOnlyOneSuccessorWasMade) {
  Scene scene("{containerMode: kubernetes-novolume, maxRunners: 1}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job", .slot = "one"});
  scene.add({.name = "claim", .role = Role::workflow_placeholder, .serves = "r1", .slot = "one"});
  scene.finish("r1");
  scene.now += 1s;
  scene.add({.name = "next", .role = Role::workflow_placeholder, .phase = Phase::pending, .slot = "one"});
  scene.change("next", [](model::Pod& pod) {
    pod.purpose = model::Purpose::succeed;
    pod.pinned_to = "a";
  });
  scene.now += 1s;
  scene.hear(0, 0);
  scene.restart();
  EXPECT_THAT(scene.settle(), Not(Contains("delete next (broken)")));
}

TEST(ANewProcess, StartsNoRunnerForTheUnrecordedJobOfOneThatHasCrashed) {
  Scene scene("reserve: {spare: 2}");
  scene.add_slots(2);
  scene.add({.name = "r1", .role = Role::runner});
  scene.change("r1",
               [](model::Pod& pod) { std::tie(pod.phase, pod.exit_code) = std::pair(model::Phase::failed, 137); });
  scene.restart();
  scene.hear(1, 1);
  EXPECT_EQ(scene.decide().counts.desired_runners, 0);
  scene.hear(2, 1);
  EXPECT_EQ(scene.decide().counts.desired_runners, 1) << "a job that waits is not taken for it";
}

TEST(ANewProcess, DoesNotTakeBackRoomThatAnotherPoolHasBegunToOffer) {
  Scene scene("reserve: {spare: 0}");
  scene.configure("{}", "second");
  scene.crowd(7);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.finish("r1");
  scene.add({.name = "squatter", .pool = "second"});
  scene.now += 2s;
  const plan::Plan first = scene.decide();
  EXPECT_THAT(first.dropped_promises, IsEmpty());
  const plan::Mark mark = std::get<plan::Mark>(first.actions.at(0));
  EXPECT_TRUE(mark.gives_up_room);
  scene.book().finished(mark, {}, scene.now);
  scene.settle();
  EXPECT_EQ(scene.promises(), 0);
}

TEST(Counts, AnIdleRunnerOnALostNodeIsWhyAFullPoolOffersNothing) {
  Scene scene("{minRunners: 1, maxRunners: 1}");
  scene.add({.name = "r1", .role = Role::runner});
  scene.add_node({.name = "a", .ready = false});
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 0);
  EXPECT_EQ(explain::in_words(scene.last.room_wait.value_or(plan::RoomWait())).reason, "NodeNotReady");
}

TEST(NameClash, TheRunnerIsMadeAgainAndTheOfferStands) {
  Scene scene;
  scene.add({.name = "r1", .role = Role::runner, .phase = Phase::pending});
  scene.hear(1, 0);
  scene.next_registration = {plan::Outcome::Kind::busy};
  EXPECT_THAT(scene.settle(), testing::IsSupersetOf({"retire r1 (RunnerNameTaken)", "create runner on a"}));
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Polls, OneThatWasAbandonedCountsForAsLongAsAnyHasBeenSeenToLast) {
  plan::Polls polls;
  Time now;
  for (int expiry = 0; expiry < 3; ++expiry) {
    polls.open({}, now);
    polls.end(plan::Polls::End::expired, now += 50s);
  }
  polls.open({.total = 3, .backed = 3}, now);
  polls.end(plan::Polls::End::abandoned, now + 1s);
  polls.open({}, now + 1s);
  EXPECT_EQ(polls.exposure(now + 88s), 3);
  EXPECT_TRUE(polls.may_swallow(now + 88s));
  EXPECT_EQ(polls.exposure(now + 92s), 0);
  EXPECT_FALSE(polls.may_swallow(now + 92s));
}

TEST(Polls, OneThatFailsDoesNotEndTheOfferBeforeIt) {
  plan::Polls polls;
  const Time now;
  polls.open({.total = 3, .backed = 3}, now);
  polls.end(plan::Polls::End::message, now);
  polls.open({}, now + 5s);
  polls.end(plan::Polls::End::failed, now + 5s);
  EXPECT_EQ(polls.exposure(now + 20s), 3);
  polls.open({}, now + 20s);
  EXPECT_EQ(polls.exposure(now + 22s), 0);
}

TEST(Polls, AMessageFromBeforeAFailureDoesNotEndItEither) {
  plan::Polls polls;
  const Time now;
  polls.open({.total = 3, .backed = 3}, now);
  polls.end(plan::Polls::End::message, now);
  polls.open({}, now + 5s);
  polls.end(plan::Polls::End::old_message, now + 5s);
  EXPECT_EQ(polls.exposure(now + 14s), 3) << "its acknowledgement may hang";
  polls.open({}, now + 15s);
  EXPECT_EQ(polls.exposure(now + 17s), 0);
}

TEST(AnAbandonedPoll, KeepsItsRoomUntilTheJobsThatItBroughtLastCanBeHeardOf) {
  using End = plan::Polls::End;
  for (const bool has_poll_between : {true, false}) {
    plan::Polls polls;
    const Time now = Scene().now;
    polls.open({.total = 3, .backed = 3}, now);
    polls.end(End::abandoned, now + 1s);
    polls.open({}, now + 1s);
    if (has_poll_between) {
      polls.end(End::expired, now + 51s);
      polls.open({}, now + 51s);
    }
    polls.end(End::failed, now + 85s);
    EXPECT_EQ(polls.exposure(now + 100s), 3);
    for (Duration at = 100s; at < 200s; at += 10s) {
      polls.open({}, now + at);
      polls.end(End::failed, now + at + 1s);
    }
    EXPECT_EQ(polls.exposure(now + 195s), 0) << "polls that keep failing must not hold it for ever";
  }
}

TEST(JobsThatAnEarlierProcessTook, KeepTheirSlotsAlthoughMaxRunnersHasFallenMeanwhile) {
  Scene scene("{maxRunners: 1}");
  scene.add_slots(3);
  scene.book().lose_session();
  scene.book().polls().inherit(1, scene.now);
  scene.hear(3, 0);
  scene.settle();
  EXPECT_EQ(scene.book().state().memory.jobs, 3);
}

TEST(Stranding, OnlyJobsFromAnOfferOfZeroThatFreeRoomDoesNotDrawAreTold) {
  const Time start;
  plan::Stranding never_zero;
  never_zero.observe({.queued = 2, .offer = 3}, start);
  EXPECT_EQ(never_zero.observe({.queued = 2, .offer = 3}, start + 1h), 0);

  plan::Stranding stranding;
  stranding.observe({.queued = 3}, start);
  EXPECT_EQ(stranding.observe({.queued = 2, .offer = 1, .assigned = 1}, start + 1h), 0);
  EXPECT_EQ(stranding.observe({.queued = 2, .offer = 1}, start + 2h), 0);
  EXPECT_EQ(stranding.observe({.queued = 5, .offer = 1}, start + 2h + 30s), 2);
  EXPECT_EQ(stranding.observe({.queued = 5, .offer = 1}, start + 3h), 0);
}

TEST(ARunnerThatDiesBeforeItsJobIsNamed, GetsNoSuccessorThatWouldTakeAnotherJob) {
  Scene scene("maxRunners: 5");
  scene.add({.name = "r1", .role = Role::runner});
  scene.add_slots(2);
  scene.hear(1, 0);
  scene.settle();
  scene.change("r1", [](model::Pod& pod) {
    pod.phase = Phase::failed;
    pod.exit_code = 137;
  });
  scene.runners_are_busy = true;
  scene.book().hear({model::Statistics{.assigned_jobs = 1, .running_jobs = 1},
                     {{.kind = model::JobEvent::Kind::started, .runner_name = "r1"}}},
                    scene.now, scene.now);
  EXPECT_THAT(scene.settle(), Not(Contains(HasSubstr("runner on a"))));
  EXPECT_EQ(scene.last.counts.desired_runners, 0);
}

TEST(ANewProcess, ReadsTheOfferOfAnAbandonedPollFromTheStatus) {
  Scene scene;
  scene.settle();
  const auto status_with = [&](int live_offer) {
    return control::make_status(
        {.state = &scene.book().state(), .plan = &scene.last, .advertised = 1, .live_offer = live_offer}, {},
        scene.now);
  };
  const Json higher = status_with(3);
  const Json same = status_with(1);
  EXPECT_EQ(control::read_live_offer(higher), 3);
  EXPECT_EQ(control::read_live_offer(same), 1);
  EXPECT_FALSE(JsonView(same)["scaleSet"]["highestOffer"]);
}

TEST(ALateRenewal, LeavesTheOfferAtTheDeadlineUntilItsSuccessorExists) {
  Scene scene;
  scene.add_slots(1);
  scene.change("s1", [](model::Pod& pod) { pod.lifetime = 40s; });
  scene.now += 39s;
  const plan::Plan renewal = scene.decide();
  ASSERT_THAT(renewal.actions, ElementsAre(testing::VariantWith<plan::Swap>(testing::_)));
  EXPECT_EQ(scene.decide().offer.total, 1);
  scene.now += 1s;
  EXPECT_EQ(scene.decide().offer.total, 0);
}

TEST(ANewProcess, NamesTheCapWhileASpentSlotThatItCannotOfferFillsIt) {
  Scene scene("{minRunners: 1, reserve: {spare: 1}}");
  scene.configure("{}", "rival");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.crowd(7);
  scene.finish("r1");
  scene.add({.name = "squatter", .pool = "rival"});
  scene.restart();
  scene.book().polls().inherit(1, scene.now);
  scene.book().set_grant({.cap = plan::Cap{.name = "red", .slots = 1}});
  scene.settle();
  ASSERT_EQ(scene.last.offer.total, 0);
  const Json status = control::make_status({.state = &scene.book().state(), .plan = &scene.last}, {}, scene.now);
  EXPECT_EQ(JsonView(status)["conditions"].find("type", "RoomGranted")["reason"].view(), "AtBudget");
}

}  // namespace
}  // namespace berth::decisions
