// The offer, the stock of slots and the hand-over.
#include "base/text.hpp"
#include "explain/words.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

using End = plan::Polls::End;

TEST(Offer, IsHoldersPlusSecuredSlotsPlusTheFloorWithinTheCeiling) {
  struct Case {
    std::string_view name;
    std::string_view spec;
    int busy = 0;
    int secured = 0;
    int queued = 0;
    int offer = 0;
    int wanted = 0;
  };
  const std::vector<Case> cases{
      {.name = "it starts at zero", .spec = "reserve: {spare: 5}", .wanted = 5},
      {.name = "secured slots", .spec = "reserve: {spare: 5}", .secured = 3, .offer = 3, .wanted = 5},
      {"jobs and slots", "reserve: {spare: 5}", 10, 12, 20, 22, 25},
      {"reserve.max caps the stock", "reserve: {spare: 1, max: 30}", 100, 30, 795, 130, 30},
      {"runners count against maxRunners", "{maxRunners: 8, reserve: {spare: 5}}", 6, 2, 20, 8, 2},
      {"the floor", "reserve: {floor: 2}", 1, 1, 0, 4, 1},
      {"the floor is within the ceiling", "{maxRunners: 2, reserve: {floor: 5}}", 1, 1, 0, 2, 1},
      {"no spare means a floor of one", "reserve: {spare: 0}", 0, 0, 0, 1, 0},
      {"maxRunners 0 drains", "{maxRunners: 0, reserve: {spare: 5, floor: 2}}", 4, 2, 9, 0, 0},
      {"paused", "{paused: true, reserve: {spare: 0}}", 4, 2, 9, 0, 0}};
  for (const Case& row : cases) {
    Scene scene(row.spec);
    scene.add_node({.name = "a"}, "{cpu: 200, memory: 400Gi, pods: 200}");
    for (int job = 0; job < row.busy; ++job)
      scene.add({.name = formatted("r{}", job), .role = Role::runner, .serves = "job"});
    scene.add_slots(row.secured);
    scene.configure(row.spec);
    scene.book().lose_session();
    scene.hear(row.busy, row.busy);
    scene.book().set_demand({.queued = row.queued});
    EXPECT_THAT(scene.settle(), Not(Contains(StartsWith("retire")))) << row.name;
    EXPECT_EQ(scene.last.offer.total, row.offer) << row.name;
    EXPECT_EQ(scene.last.counts.wanted, row.wanted) << row.name;
  }
}

TEST(Offer, LeavesOutRoomOnNodesThatCannotTakeTheRunner) {
  const std::vector<std::pair<model::Node, int>> cases{
      {{.name = "a", .cordoned = true}, 0},
      {{.name = "a", .ready = false}, 0},
      {{.name = "a", .taints = {{"new", "", "NoSchedule"}}}, 0},
      {{.name = "a", .taints = {{"ToBeDeletedByClusterAutoscaler", "1", "NoSchedule"}}}, 0},
      {{.name = "a", .taints = {{"ours", "", "NoExecute"}}}, 1},
      {{.name = "a", .taints = {{"new", "", "PreferNoSchedule"}}}, 1}};
  for (const auto& [node, offer] : cases) {
    Scene scene("template: {spec: {tolerations: [{key: ours, operator: Exists}]}}");
    scene.add_slots(1);
    scene.add_node(node);
    scene.settle();
    EXPECT_EQ(scene.last.offer.total, offer);
  }
}

TEST(Offer, LeavesOutUnknownNodesAndFallsToZeroOnAStaleView) {
  Scene scene("reserve: {spare: 2, floor: 1}");
  scene.add_slots(1);
  scene.add({.name = "far", .node = "unknown"});
  scene.settle();
  EXPECT_EQ(scene.last.offer.total, 2);
  scene.stale = true;
  EXPECT_THAT(scene.after(1h), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 0);
}

TEST(Stock, FinishedAndEvictedPlaceholdersAreReplacedAtOnce) {
  Scene scene("reserve: {spare: 2}");
  scene.add_slots(2);
  scene.change("s1", [](model::Pod& pod) { pod.phase = Phase::failed; });
  scene.remove("s2");
  EXPECT_THAT(scene.settle(),
              ElementsAre("delete s1 (terminal)", "create runner-placeholder", "create runner-placeholder"));
  EXPECT_EQ(scene.last.offer.total, 0);
}

TEST(Stock, APlaceholderThatItsNodeRejectsIsTriedAgainAfterABackOff) {
  Scene scene;
  scene.add({.name = "s1", .phase = Phase::pending});
  scene.change("s1", [](model::Pod& pod) {
    pod.phase = Phase::failed;
    pod.trouble = model::Trouble("TopologyAffinityError");
  });
  EXPECT_THAT(scene.settle(), ElementsAre("delete s1 (terminal)"));
  EXPECT_THAT(explain::in_words(scene.last.room_wait.value()).message, HasSubstr("TopologyAffinityError"));
  EXPECT_THAT(scene.after(500ms), ElementsAre("create runner-placeholder"));
}

TEST(Stock, APendingPlaceholderTimesOutUnlessTheTimeOutIsZero) {
  for (const bool never : {false, true}) {
    Scene scene(never ? "reserve: {pendingTimeout: '0'}" : "{}");
    scene.add({.name = "p", .node = ""});
    EXPECT_THAT(scene.after(5min - 1ms), IsEmpty());
    const Words replaced{"delete p (timeout)", "create runner-placeholder"};
    EXPECT_EQ(scene.after(1ms), never ? Words() : replaced);
  }
}

TEST(Stock, EveryPlaceholderEndsByItselfAfterOneAndAHalfToTwoTimeOuts) {
  Scene scene("reserve: {spare: 50}");
  scene.settle();
  std::set<Duration> lifetimes;
  for (const auto& [name, tracked] : scene.book().state().pods) lifetimes.insert(tracked.pod.lifetime);
  EXPECT_GT(lifetimes.size(), 20);
  EXPECT_GE(*lifetimes.begin(), 450s);
  EXPECT_LE(*lifetimes.rbegin(), 600s);
}

TEST(Stock, APlaceholderIsRenewedInItsOwnRoomAndTheOfferHasNoGap) {
  Scene scene;
  scene.add_slots(1);
  scene.change("s1", [](model::Pod& pod) { pod.lifetime = 8min; });
  EXPECT_THAT(scene.after(6min - 1s), IsEmpty());
  EXPECT_EQ(scene.last.wake_at, scene.now + 1s);
  scene.now += 1s;
  const plan::Plan renewal = scene.decide();
  const auto& swap = std::get<plan::Swap>(renewal.actions.at(0));
  EXPECT_EQ(swap.predecessors.at(0).why, plan::Why::renewed);
  EXPECT_EQ(swap.successors.at(0).node, "a");
  EXPECT_EQ(swap.successors.at(0).slot, "s1");
  EXPECT_THAT(scene.settle(), IsEmpty()) << "while the writes are under way";
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Stock, ADipDropsPendingSlotsAtOnceAndWarmOnesAfterTheDelay) {
  Scene scene;
  scene.book().set_demand({.queued = 2});
  scene.add_slots(2);
  scene.add({.name = "p", .node = ""});
  EXPECT_THAT(scene.settle(), IsEmpty());
  scene.book().set_demand({});
  EXPECT_THAT(scene.settle(), ElementsAre("delete p (excess)"));
  EXPECT_THAT(scene.after(29s), IsEmpty());
  EXPECT_THAT(scene.after(1s), ElementsAre("delete s2 (excess)"));
}

TEST(Stock, ANewProcessKeepsTheWarmRoomThatItFinds) {
  Scene scene;
  scene.add_slots(4);
  EXPECT_THAT(scene.settle(), IsEmpty());
  EXPECT_EQ(scene.last.offer.total, 4);
}

TEST(Stock, OfferedRoomGoesOnlyAfterItsPollHasEndedOrWouldHave) {
  for (const auto& [end, wait] : {std::pair(End::message, 1s), std::pair(End::abandoned, 81s)}) {
    Scene scene;
    scene.add_slots(1);
    scene.settle();
    scene.book().polls().open(scene.last.offer, scene.now);
    scene.configure("paused: true");
    EXPECT_THAT(scene.after(10s), IsEmpty());
    EXPECT_EQ(scene.last.offer.total, 0);
    scene.book().polls().end(end, scene.now);
    scene.book().polls().open(scene.last.offer, scene.now);
    EXPECT_THAT(scene.after(wait - 1ms), IsEmpty());
    EXPECT_THAT(scene.after(1ms), ElementsAre("delete s1 (excess)"));
  }
}

TEST(Stock, AJobThatOnlySeemsToHaveEndedKeepsItsRoomUntilGitHubAgrees) {
  using Kind = model::JobEvent::Kind;
  Scene scene("paused: true");
  scene.add({.name = "r1", .role = Role::runner});
  const model::Statistics one_job{.assigned_jobs = 1, .running_jobs = 1};
  for (const Kind kind : {Kind::started, Kind::completed})
    scene.book().hear({one_job, {{.kind = kind, .request_id = 9, .runner_name = "r1"}}}, scene.now, scene.now);
  scene.remove("r1");
  EXPECT_THAT(scene.settle(), IsEmpty());
  EXPECT_THAT(scene.after(10s), ElementsAre("create runner-placeholder on a"));
  scene.hear(0, 0);
  EXPECT_THAT(scene.settle(), ElementsAre("delete " + scene.made.at(0).name + " (excess)"));
}

TEST(Stock, TheRoomOfARunnerThatEndedIsHeldWhileGitHubCountsAJobForIt) {
  Scene scene("paused: true");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.hear(1, 1);
  scene.finish("r1");
  scene.settle();
  EXPECT_EQ(scene.promises(), 1);
  EXPECT_THAT(scene.after(plan::vacancy_patience),
              ElementsAre("create runner-placeholder on a", "retire r1 (Finished)"));
  scene.hear(0, 0);
  EXPECT_THAT(scene.after(10s), ElementsAre(HasSubstr("(excess)")));
}

void expect_room_to_outlast_session(Scene& scene) {
  scene.settle();
  scene.book().lose_session();
  scene.change(scene.made.at(0).name, [](model::Pod& pod) {
    pod.node = "a";
    pod.phase = Phase::running;
    pod.unschedulable = {};
  });
  EXPECT_THAT(scene.after(10s), IsEmpty());
}

TEST(Stock, ATakenJobKeepsItsRoomWhileThereIsNoSession) {
  Scene scene("paused: true");
  scene.hear(1, 0);
  expect_room_to_outlast_session(scene);
  scene.hear(0, 0);
  EXPECT_THAT(scene.settle(), ElementsAre(HasSubstr("(excess)")));
}

TEST(Stock, ThatHoldsForAPoolThatIsBeingDeletedUntilItGivesItsSessionUp) {
  Scene scene;
  scene.hear(1, 0);
  plan::Settings settings = scene.book().state().settings;
  settings.closed = true;
  scene.book().configure(settings);
  expect_room_to_outlast_session(scene);
  scene.book().give_up_jobs();
  EXPECT_THAT(scene.settle(), ElementsAre(HasSubstr("(excess)")));
}

TEST(Stock, TheRateOfNewSlotsIsLimitedApartFromTheirNumber) {
  Scene scene("reserve: {maxPerSecond: 10}");
  scene.book().set_demand({.queued = 795});
  EXPECT_EQ(scene.settle().size(), 10);
  EXPECT_EQ(scene.after(500ms).size(), 5);
  EXPECT_EQ(scene.after(1h).size(), (2 * 15) + 10)
      << "15 have timed out and are made again, and a pause saves up one second's worth";
}

TEST(Stock, AFailureToReachTheApiServerIsNoLongerBlamedOnceThatHasAnsweredAList) {
  Scene scene;
  const auto reserve = std::get<plan::Reserve>(scene.decide().actions.at(0));
  const plan::Outcome failure{plan::Outcome::Kind::failed, "Failed to connect"};
  scene.book().created(reserve.pod, "", failure, scene.now);
  scene.book().finished(reserve, failure, scene.now);
  EXPECT_THAT(explain::in_words(scene.decide().room_wait.value()).message, HasSubstr("Failed to connect"));
  scene.fleet->pods_listed("", scene.now, scene.now);
  EXPECT_THAT(scene.settle(), ElementsAre("create runner-placeholder"));
  EXPECT_THAT(explain::in_words(scene.last.room_wait.value()).message, Not(HasSubstr("Failed to connect")));
}

TEST(Stock, AQuotaLimitsTheStockBeforeTheApiServerHasTo) {
  Scene scene("reserve: {spare: 5}");
  scene.fleet->observe(
      model::Quota{.key = {"ci", "q"}, .hard = {{"requests.cpu", 4000}}, .used = {{"requests.cpu", 1000}}});
  scene.add_slots(1);
  EXPECT_EQ(scene.settle().size(), 3);
  EXPECT_EQ(explain::in_words(scene.last.room_wait.value()).reason, "QuotaExceeded");
}

TEST(HandOver, DeletesThePlaceholderThenCreatesThePodPinnedAndRefillsLast) {
  Scene scene("reserve: {maxProbe: 0}");
  scene.add_slots(1);
  scene.hear(1, 0);
  EXPECT_THAT(scene.settle(), ElementsAre("delete s1 (claimed)", "create runner on a", "create runner-placeholder"));
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(HandOver, AJobOnTheFloorGetsAPlaceholderAndWaitsForIt) {
  Scene scene("reserve: {spare: 0, max: 0}");
  scene.hear(1, 0);
  EXPECT_THAT(scene.settle(), ElementsAre("create runner-placeholder"));
  EXPECT_EQ(scene.last.counts.without_room, 1);
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(HandOver, APinnedRunnerThatDoesNotBindIsMadeAgainOnAnotherSlot) {
  Scene scene("maxRunners: 1");
  scene.add_node({.name = "b"});
  scene.add({.name = "r1", .role = Role::runner, .node = ""});
  scene.change("r1", [](model::Pod& pod) { pod.pinned_to = "a"; });
  scene.hear(1, 0);
  EXPECT_THAT(scene.after(4s), IsEmpty());
  scene.add({.name = "s1", .node = "b"});
  EXPECT_THAT(scene.after(1s), ElementsAre("retire r1 (RoomLost)", "delete s1 (claimed)", "create runner on b"));
}

TEST(Stock, TheProbeAsksForNoNodeWhileItsOfferGoesUnused) {
  Scene scene;
  scene.add_slots(2);
  scene.book().commit({.memory = {.probe = {.window = 6, .unused_since = scene.now}}}, scene.now);
  scene.book().polls().open({2, 2}, scene.now);
  EXPECT_THAT(scene.settle(), Contains("create runner-placeholder").Times(4));
  EXPECT_THAT(scene.after(plan::Probe::at_once), Contains(HasSubstr("(excess)")).Times(4));
  EXPECT_EQ(scene.last.offer.total, 2);
}

TEST(Offer, ATakenJobThatWasMistakenForAnEndedOneKeepsItsRoomAboveALoweredCeiling) {
  Scene scene("maxRunners: 2");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "r2", .role = Role::runner});
  scene.hear(2, 1);
  scene.settle();
  scene.configure("maxRunners: 1");
  // No event says that r2 has the second job, or that a third has followed the first.
  scene.finish("r1");
  scene.settle();
  scene.after(plan::vacancy_patience);
  scene.after(plan::report_patience);
  EXPECT_EQ(scene.last.counts.desired_runners, 2);
}

}  // namespace
}  // namespace berth::decisions
