// Pools that share nodes.

#include "tests/simulation/sharing.hpp"

namespace berth::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

double seconds(Duration time) {
  return std::chrono::duration<double>(time).count();
}

TEST_F(Sharing, EachOfFivePoolsOnRoomForFourStartsAJobWithinThreePolls) {
  recipe.node_cpus = {4};
  for (int pool = 0; pool < 5; ++pool) add_pool(1);
  for (std::uint32_t job = 0; job < 40; ++job) queue(job % 5, 1min + (job * 313s));
  start();
  for (simulate::JobId job = 0; job < 40; ++job) EXPECT_LE(wait_of(job), seconds(3 * poll)) << "job " << job;
}

TEST_F(Sharing, APoolThatNeedsTheWholeNodeGetsItFromAnIdleSpare) {
  add_pool(1);
  add_pool(8);
  for (std::uint32_t job = 0; job < 20; ++job) queue(job % 2, 1min + (job * 417s));
  start();
  for (simulate::JobId job = 0; job < 20; ++job) EXPECT_LE(wait_of(job), seconds(3 * poll)) << "job " << job;
}

class BehindAStream : public Sharing, public testing::WithParamInterface<int> {
 public:
  Duration length = GetParam() * 1s;
  Duration longest = length * 3 / 2;
  void queue_stream(Duration time) { queue(0, 1s, static_cast<int>(time * 8 / length), length); }
};
INSTANTIATE_TEST_SUITE_P(Sharing, BehindAStream, testing::Values(4, 20));

TEST_P(BehindAStream, AJobTakenOnTheFloorHasTheFirstClaim) {
  add_pool(1, "share: {priority: 5},");
  add_pool(6).spare = 0;
  queue_stream(15min);
  const auto job = queue(1, 5min);
  start();
  EXPECT_LE(wait_of(job), seconds((3 * poll) + longest));
}

TEST_P(BehindAStream, AReportedJobStartsWithinThreePollsAndAJob) {
  add_pool(1);
  add_pool(6, webhook);
  queue_stream(15min);
  const auto job = queue(1, 5min);
  start();
  run_until(5min);
  trial->run_for(1min, [&] { return granted(1).starts_with("ClearingNode"); });
  EXPECT_THAT(granted(1), AllOf(HasSubstr("ClearingNode"), HasSubstr("node n0"), HasSubstr("pool ci/p0")));
  EXPECT_LE(wait_of(job), seconds((3 * poll) + longest));
}

TEST_P(BehindAStream, LooksFindAHiddenJobWithinTwentyMinutesAndCostATwentieth) {
  add_pool(1);
  add_pool(6);
  queue_stream(4h);
  start();
  // Every tenth poll is a long one, which would fall on each look or on none.
  trial->world().timings.long_poll_every = 0;
  run_until(5min);
  EXPECT_THAT(granted(1), HasSubstr("AwaitingLook"));
  // A job that comes just as a look has ended waits longest.
  Duration longest_blind{};
  Time seen_at = trial->world().now();
  double jobs = 0;
  int looks = 0;
  int elapsed = 0;
  for (bool was_seen = false; looks < 11 && elapsed < 4 * 3600;) {
    const double now_running = mean_jobs(1s)[0];
    const bool is_seen = trial->world().github.capacity(1) > 0;
    if (is_seen)
      longest_blind = std::max(longest_blind, trial->world().now() - std::exchange(seen_at, trial->world().now()));
    looks += is_seen && !was_seen ? 1 : 0;
    was_seen = is_seen;
    jobs += looks > 0 ? now_running : 0;
    elapsed += looks > 0 ? 1 : 0;
  }
  std::cout << formatted("blind for up to {}; looks cost {:.1f}%\n", format_duration(longest_blind),
                         100 - (100 * jobs / 8 / elapsed));
  EXPECT_EQ(looks, 11);
  EXPECT_LE(longest_blind, 20min);
  EXPECT_GE(jobs / 8 / elapsed, 0.95);
}

TEST_F(Sharing, TwoEqualPoolsEndWithinOneSlotOfEachOther) {
  recipe.node_cpus = {16};
  add_pool(1);
  add_pool(1);
  queue(0, 1s, 2000, 20s);
  queue(1, 2min, 2000, 20s);
  start();
  run_until(10min);
  EXPECT_THAT(mean_jobs(10min), testing::Each(DoubleNear(8, 0.5)));
  EXPECT_THAT(granted(0), HasSubstr("AtFairShare"));
}

TEST_F(Sharing, ALonePoolTakesAllAndGivesBackByWeight) {
  recipe.node_cpus = {8, 8};
  add_pool(1);
  add_pool(2, "share: {weight: 3},");
  queue(0, 1s, 2000, 1min);
  queue(1, 40min, 2000, 1min);
  start();
  run_until(5min);
  EXPECT_GE(mean_jobs(25min)[0], 15) << "the other pool's looks cost the rest";
  // Between two of those looks.
  EXPECT_TRUE(trial->run_for(5min, [&] {
    return trial->world().github.statistics(0).assigned_jobs == 16 &&
           to_text(trial->status_of(0).at("share")) ==
               R"({"fair":4,"used":16,"borrowed":12,"waitsFor":[],"budgets":[]})";
  }));
  run_until(65min);
  EXPECT_THAT(mean_jobs(10min), testing::ElementsAre(DoubleNear(4, 0.5), DoubleNear(6, 0.5)));
}

TEST_F(Sharing, AFloorWinsAPoolNoMoreThanItsShare) {
  add_pool(1).spare = 0;
  add_pool(1);
  queue(0, 1s, 1000, 30s);
  queue(1, 1s, 1000, 30s);
  start();
  run_until(10min);
  EXPECT_THAT(mean_jobs(10min), testing::Each(DoubleNear(4, 0.5)));
}

TEST_F(Sharing, AGuaranteeComesBeforeWeightAndIsLentWhileUnused) {
  add_pool(1, "share: {weight: 100},");
  add_pool(1, formatted("share: {{guaranteed: 3}}, {}", webhook));
  queue(0, 1s, 1000, 30s);
  queue(1, 5min, 300, 30s);
  start();
  run_until(3min);
  EXPECT_THAT(mean_jobs(1min)[0], DoubleNear(8, 0.2));
  run_until(10min);
  EXPECT_THAT(mean_jobs(5min), testing::ElementsAre(DoubleNear(5, 0.3), DoubleNear(3, 0.3)));
}

TEST_F(Sharing, AHigherPriorityGetsTheRoomAndALowerOneStillStarts) {
  add_pool(1, webhook);
  add_pool(1, formatted("share: {{priority: 1}}, {}", webhook));
  queue(0, 1s, 200, 1min);
  queue(1, 2min, 600, 1min);
  start();
  run_until(8min);
  const auto low_jobs = [&] {
    return std::ranges::count_if(trial->assigned_at, [](const auto& it) { return it.first < 200; });
  };
  const auto before = low_jobs();
  EXPECT_THAT(mean_jobs(40min), testing::ElementsAre(Le(0.5), Ge(7.3)));
  EXPECT_GE(low_jobs() - before, 3);
}

TEST_F(Sharing, PoolsThatDoNotFitTogetherTakeTurnsByWeight) {
  add_pool(8, "share: {weight: 3},");
  add_pool(8);
  queue(0, 1s, 200, 2min);
  queue(1, 1s, 200, 2min);
  start();
  run_until(20min);
  const std::vector<double> means = mean_jobs(3h);
  EXPECT_THAT(means[0] / means[1], AllOf(Ge(2), Le(4)));
  EXPECT_GE(means[0] + means[1], 0.9);
}

TEST_F(Sharing, ATeamGainsNothingBySplittingItsPoolOrRaisingItsWeights) {
  recipe.node_cpus = {12};
  recipe.budgets = {budget_for("red"), budget_for("blue")};
  add_pool(1, "", "blue");
  for (int pool = 0; pool < 3; ++pool) add_pool(1, "share: {weight: 50, priority: 9, guaranteed: 12},", "red");
  for (std::uint32_t pool = 0; pool < 4; ++pool) queue(3 - pool, 1s + (pool * 1min), 800, 30s);
  start();
  run_until(15min);
  EXPECT_THAT(mean_jobs(10min),
              testing::ElementsAre(DoubleNear(6, 0.5), DoubleNear(2, 0.3), DoubleNear(2, 0.3), DoubleNear(2, 0.3)));
}

TEST_F(Sharing, AProtectedPoolThatLacksRoomTakesNoneOutOfAnothersSwaps) {
  PoolRecipe& guarded = add_pool(1, webhook);
  guarded.is_protected = true;
  guarded.spare = 12;
  add_pool(1, webhook).mode = "kubernetes-novolume";
  recipe.mishaps = {.watch_lag = 100ms, .call_time = 200ms, .scheduling_time = 10ms};
  queue(0, 1s, 200, 30s);
  queue(1, 1s, 40, 30s);
  start();
  EXPECT_TRUE(trial->run_for(2h, [&] { return trial->counts.succeeded == 240; }));
}

TEST_F(Sharing, WhereJobsAreAcquiredAnIdlePoolDoesNotGetTheRoomBetweenTwo) {
  recipe.node_cpus = {6};
  recipe.github_asks_first = true;
  recipe.mishaps = {.watch_lag = 5ms, .call_time = 5ms, .scheduling_time = 5ms};
  add_pool(4, webhook).spare = 12;
  recipe.pools[0].pending_timeout = "40s";
  add_pool(4).spare = 2;
  queue(0, 1min, 40, 400ms);
  start();
  run_until(1min + 3 * poll + 40 * 5s);
  EXPECT_EQ(trial->counts.succeeded, 40);
}

TEST_F(Sharing, IdleRoomMovesAsSoonAsNoPollOffersItAndTheStatusSaysWhen) {
  add_pool(1).spare = 8;
  add_pool(4, webhook).spare = 0;
  const auto job = queue(1, 2min + 20s);
  start();
  run_until(2min + 22s);
  const std::string told = granted(1);
  ASSERT_THAT(told, AllOf(HasSubstr("AwaitingIdleRoom"), HasSubstr("pool ci/p0"), HasSubstr("at about ")));
  ASSERT_TRUE(trial->run_for(5min, [&] { return trial->world().github.capacity(0) <= 4; }));
  const Time let_go = trial->world().now();
  wait_of(job);
  EXPECT_LE(trial->started_at[job] - let_go, 6s);
  EXPECT_LE(std::chrono::abs(parse_time(told.substr(told.rfind(' ') + 1)).value() - let_go), 7s);
}

TEST_F(Sharing, NoPoolStarvesWhateverItsSizeAndRank) {
  const char* chosen = std::getenv("BERTH_SEEDS");
  const auto ends = split(chosen != nullptr ? chosen : "1-25", '-');
  for (auto seed = parse_integer(ends.front()).value_or(1); seed <= parse_integer(ends.back()).value_or(0); ++seed) {
    simulate::Dice dice(seed);
    recipe = {.mishaps = recipe.mishaps};
    for (int node = 1 + dice.below(3); node > 0; --node) recipe.node_cpus.push_back(8);
    if (dice.chance(0.3)) recipe.budgets = {budget_for("red", "weight: 2, max: {runners: 6},")};
    for (int pool = 2 + dice.below(3); pool > 0; --pool) {
      constexpr std::array modes{"none", "none", "kubernetes", "kubernetes-novolume"};
      PoolRecipe& added =
          add_pool(1 + dice.below(7),
                   formatted("share: {{weight: {}, priority: {}, guaranteed: {}}}, {}", 1 + dice.below(4),
                             dice.below(2), dice.below(2) * 4, dice.chance(0.3) ? webhook : ""),
                   dice.chance(0.5) ? "red" : "");
      added.mode = modes.at(dice.below(4));
      added.min_runners = dice.chance(0.2) ? 2 : 0;
      if (added.mode != "none") added.workflow_cpus = std::exchange(added.runner_cpus, 1);
    }
    const auto pools = static_cast<std::uint32_t>(recipe.pools.size());
    recipe.pools[0].max_runners = 30;
    queue(0, 1s, 600, 2min);
    std::vector<simulate::JobId> others;
    for (std::uint32_t pool = 1; pool < pools; ++pool) others.push_back(queue(pool, 5min * pool, 3, 1min));
    start(seed);
    if (trial->is_told) std::cout << recipe.text() << "\n";
    const bool have_all_started = std::ranges::all_of(others, [&](auto job) { return wait_of(job) < seconds(5h); });
    EXPECT_TRUE(have_all_started) << "BERTH_SEEDS=" << seed << ": "
                                  << trial->promises().breach.value_or(Breach()).words;
    EXPECT_EQ(trial->counts.handed_back, 0) << "BERTH_SEEDS=" << seed;
  }
}

TEST_F(Sharing, TheCheckerCatchesAPoolThatStarves) {
  add_pool(1);
  add_pool(8).paused = true;
  queue(1, 2min);
  start();
  run_until(1min);
  recipe.pools[1].paused = false;
  trial->apply(1, recipe.pools[1]);
  trial->sabotage = [](std::size_t pool, plan::Plan& plan) {
    if (pool == 0) plan.offer = {.total = 1, .backed = 1};
  };
  run_until(30min);
  EXPECT_EQ(trial->promises().breach.value_or(Breach()).promise, 8);
  trial.reset();
}

TEST_F(Sharing, AJobThatNoNodeFitsClearsNoneAndAnotherPoolStarts) {
  recipe.node_cpus = {6};
  add_pool(1, webhook).min_runners = 1;
  PoolRecipe& too_large = add_pool(1, formatted("{} share: {{priority: 1}},", webhook));
  too_large.mode = "kubernetes-novolume";
  too_large.workflow_cpus = 3;
  too_large.has_steps = true;
  too_large.spare = 0;
  PoolRecipe& fitting = add_pool(1);
  fitting.mode = "kubernetes-novolume";
  fitting.workflow_cpus = 3;
  queue(1, 1s, 60);
  const simulate::JobId first = queue(2, 2min);
  const simulate::JobId second = queue(2, 2min);
  start();
  EXPECT_LT(std::max(wait_of(first), wait_of(second)), 120);
}

TEST_F(Sharing, APoolThatGivesSomeRoomUpKeepsTheRestAsItsJobsEnd) {
  recipe.node_cpus.assign(12, 12);
  for (const int cpus : {2, 8, 11}) {
    queue(static_cast<std::uint32_t>(recipe.pools.size()), 1s, 1600 / cpus, 20min);
    add_pool(cpus);
  }
  start();
  run_until(2h);
  const std::vector<double> jobs = mean_jobs(30min);
  EXPECT_THAT((std::vector{jobs[0] * 2, jobs[1] * 8, jobs[2] * 11}), testing::Each(Ge(33)));
}

}  // namespace
}  // namespace berth::test
