// Runners that are idle, stuck or failing, and when they are retired.
#include "base/text.hpp"
#include "explain/words.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

TEST(Runners, AnIdleOneThatGitHubCallsBusyIsKept) {
  Scene scene("reserve: {spare: 0}");
  scene.add({.name = "r1", .role = Role::runner});
  scene.runners_are_busy = true;
  scene.settle();
  EXPECT_THAT(scene.after(2s), ElementsAre("retire r1 (Surplus)"));
  scene.hear(1, 1);
  scene.configure("{paused: true, template: {metadata: {labels: {edited: 'yes'}}}}");
  EXPECT_THAT(scene.after(24h), IsEmpty());
  EXPECT_EQ(scene.last.counts.busy_runners, 1);
}

TEST(Runners, OneThatCannotStartIsGivenUpSoonerThanOneThatIsSlow) {
  const std::vector<std::tuple<std::string, Duration, std::string>> cases{
      {"", 10min, "did not start within 10m"},
      {R"(CreateContainerConfigError: secret "r1" not found)", 10min, "did not start within 10m"},
      {R"(CreateContainerConfigError: secret "nope" not found)", 30s, "cannot start: CreateContainerConfigError"},
      {"ImagePullBackOff", 30s, "cannot start: ImagePullBackOff"}};
  for (const auto& [trouble, patience, told] : cases) {
    Scene scene("maxRunners: 1");
    scene.add({.name = "r1", .role = Role::runner, .phase = Phase::pending});
    scene.change("r1", [&](model::Pod& pod) { pod.trouble = model::Trouble(trouble, "r1"); });
    scene.hear(1, 0);
    EXPECT_THAT(scene.after(patience - 1s), IsEmpty()) << trouble;
    EXPECT_THAT(scene.after(1s), Contains("retire r1 (RunnerFailed)")) << trouble;
    EXPECT_THAT(explain::in_words(scene.book().take_notices().back()).message, HasSubstr(told));
  }
}

TEST(Runners, OneThatMayYetProveBusyIsNotReplacedAtTheLimit) {
  for (const int most : {1, 2}) {
    Scene scene(formatted("{{minRunners: 1, maxRunners: {}}}", most));
    scene.add({.name = "idle", .role = Role::runner});
    scene.add_node({.name = "b"});
    scene.add({.name = "spare", .node = "b"});
    scene.add_node({.name = "a", .cordoned = true});
    const plan::Plan plan = scene.decide();
    ASSERT_THAT(plan.actions, Contains(testing::VariantWith<plan::Retire>(testing::_)));
    EXPECT_THAT(plan.actions, Contains(testing::VariantWith<plan::Swap>(testing::_)).Times(most - 1));
  }
}

TEST(Runners, AnIdleOneFromBeforeTheFailuresMakesWayForATrial) {
  Scene scene("{minRunners: 2, maxRunners: 2}");
  scene.add({.name = "old", .role = Role::runner});
  scene.add_slots(1);
  Words done;
  for (int failure = 1; failure <= plan::failures_to_stop_offering; ++failure) {
    scene.book().polls().open({2, 2}, scene.now);
    scene.after(10s);
    scene.change(scene.made.back().name, [](model::Pod& pod) {
      pod.phase = Phase::failed;
      pod.exit_code = 1;
    });
    done = scene.after(1s);
  }
  ASSERT_TRUE(scene.last.failing);
  EXPECT_THAT(done, Contains("retire old (Surplus)"));
  EXPECT_THAT(scene.after(10s), Contains(HasSubstr("runner on a")));
  scene.after(plan::trial_time);
  EXPECT_EQ(scene.last.offer.total, 2);
}

TEST(Runners, ThoseThatNeverRegisterStopTheOfferUntilGitHubCountsOneAsIdle) {
  Scene scene("maxRunners: 1");
  scene.hear(1, 0);
  for (int failure = 1; failure <= plan::failures_to_stop_offering; ++failure) {
    scene.add({.name = formatted("s{}", failure)});
    EXPECT_THAT(scene.after(10s), Contains(HasSubstr("runner on a")));
    scene.after(1min);
    EXPECT_THAT(scene.after(2min), Contains(HasSubstr("RunnerNeverRegistered")));
  }
  scene.hear(0, 0);
  scene.add({.name = "trial"});
  scene.after(10s);
  scene.after(1min);
  EXPECT_EQ(scene.last.offer.total, 0);
  scene.book().hear({.statistics = model::Statistics{.idle_runners = 1}}, scene.now, scene.now);
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Runners, OneThatFinishedBeforeItWasDeletedIsNotLost) {
  for (const bool finished_first : {true, false}) {
    Scene scene("paused: true");
    scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
    if (finished_first) scene.change("r1", [](model::Pod& pod) { pod.exit_code = 0; });
    scene.change("r1", [](model::Pod& pod) {
      pod.exit_code = 0;
      pod.terminating = true;
    });
    EXPECT_THAT(scene.settle(), ElementsAre(finished_first ? "retire r1 (Finished)" : "retire r1 (RunnerLost)"));
  }
}

TEST(Runners, OneThatIsDeletedIsLostEvenIfGitHubReportsItsJobFirst) {
  for (const std::string result : {"succeeded", "failed", "canceled"}) {
    Scene scene("paused: true");
    scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
    scene.book().hear({.events = {{.kind = model::JobEvent::Kind::completed, .runner_name = "r1", .result = result}}},
                      scene.now, scene.now);
    scene.change("r1", [](model::Pod& pod) { pod.terminating = true; });
    EXPECT_THAT(scene.settle(), ElementsAre(result == "succeeded" ? "retire r1 (Finished)" : "retire r1 (RunnerLost)"));
  }
}

TEST(Runners, ALostJobThatFillsTheOfferIsTheReasonToWait) {
  Scene scene("reserve: {spare: 1}");
  scene.add_slots(1);
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.settle();
  EXPECT_FALSE(scene.last.room_wait);
  scene.runners_are_busy = true;
  scene.change("r1", [](model::Pod& pod) { pod.terminating = true; });
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 1);
  EXPECT_EQ(explain::in_words(scene.last.room_wait.value()).message,
            "1 runner placeholder Pending: 0/1 nodes are available; GitHub still counts 1 lost job against the offer");
  scene.hear(0, 0);
  scene.settle();
  EXPECT_FALSE(scene.last.room_wait);
}

TEST(Runners, OneThatIsCutOffBeforeItsJobStartsIsTheReasonToWait) {
  Scene scene("reserve: {spare: 0, maxProbe: 0}");
  scene.add({.name = "r1", .role = Role::runner});
  scene.hear(1, 0);
  scene.add_node({.name = "a", .ready = false});
  scene.settle();
  EXPECT_EQ(explain::in_words(scene.last.room_wait.value()).message, "runner r1 is on node a, which is not ready");
}

TEST(Runners, ALowerCeilingDropsNoJobThatStillWaitsForItsRoom) {
  Scene scene("{maxRunners: 2, reserve: {floor: 2}}");
  scene.hear(2, 0);
  scene.settle();
  scene.configure("maxRunners: 1");
  EXPECT_THAT(scene.after(1min), IsEmpty());
  EXPECT_EQ(scene.last.counts.desired_runners, 2);
}

TEST(Runners, ALowerCeilingDropsNoJobThatWasTaken) {
  Scene scene("maxRunners: 1");
  for (const char* name : {"r1", "r2"}) scene.add({.name = name, .role = Role::runner, .serves = "job"});
  scene.add({.name = "r3", .role = Role::runner, .phase = Phase::pending});
  scene.hear(3, 2);
  scene.settle();
  EXPECT_THAT(scene.after(5min), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 1);
}

}  // namespace
}  // namespace berth::decisions
