// Pools that share a Budget, a quota or a limit on registrations.

#include "tests/simulation/sharing.hpp"

namespace berth::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::HasSubstr;

TEST_F(Sharing, ABudgetsMaxIsSharedByItsPoolsAndNeverExceeded) {
  recipe.node_cpus = {64};
  recipe.budgets = {budget_for("red", "max: {runners: 8, cpu: 9},")};
  add_pool(1, "", "red");
  add_pool(2, "", "red");
  add_pool(1, "", "blue");
  queue(0, 1s, 500, 30s);
  queue(1, 2min, 500, 30s);
  start();
  run_until(10min);
  EXPECT_THAT(mean_jobs(5min), testing::ElementsAre(DoubleNear(5, 0.2), DoubleNear(2, 0.2), 0));
  EXPECT_THAT(granted(0), AllOf(HasSubstr("AtBudget"), HasSubstr("Budget red"), HasSubstr("pool ci/p1")));
  EXPECT_EQ(trial->world().github.capacity(2), 1);
}

TEST_F(Sharing, WorkersThatAQuotaKeepsFewClaimNoMoreOnceTheyAreCapped) {
  recipe.node_cpus = {32};
  recipe.quota_cpus = 9;
  add_pool(2);
  add_pool(2);
  PoolRecipe& hooks = add_pool(1, webhook);
  hooks.mode = "kubernetes";
  hooks.workflow_cpus = 3;
  PoolRecipe& workers = recipe.pools.emplace_back(PoolRecipe{.name = "w", .runner_cpus = 2, .workers = 1});
  queue(2, 1s, 10);
  const simulate::JobId job = queue(1, 2min);
  start();
  run_until(30s);
  workers.workers = 3;
  trial->apply(3, workers);
  run_until(1min);
  EXPECT_FALSE(trial->run_for(1min, [&] { return trial->state(3).memory.claim.want > 1; }));
  EXPECT_TRUE(trial->state(3).memory.claim.lacks_quota);
  EXPECT_LT(wait_of(job), 10);
}

TEST_F(Sharing, CapsEndWithTheQuotaThatCausedThemEvenWhileNodesAreFull) {
  recipe.node_cpus = {8};
  recipe.quota_cpus = 6;
  add_pool(1, webhook);
  add_pool(4, webhook);
  queue(0, 1s, 100);
  queue(1, 1s, 100);
  start();
  const auto is_capped = [&] { return trial->state(0).grant.cap || trial->state(1).grant.cap; };
  ASSERT_TRUE(trial->run_for(1min, is_capped));
  trial->world().quota->set_hard({{"requests.cpu", 1000 * model::one_unit}});
  EXPECT_TRUE(trial->run_for(20s, std::not_fn(is_capped)));
}

TEST_F(Sharing, ABudgetHoldsWhileSpentSlotsAreReplacedAndCallsFail) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    recipe = {.node_cpus = {64},
              .budgets = {budget_for("red", "max: {runners: 2},")},
              .github_asks_first = seed % 2 == 0,
              .mishaps = {.watch_lag = 100ms, .call_time = 200ms, .failed_call = 0.1, .half_failed_call = 0.1}};
    for (std::uint32_t pool = 0; pool < 3; ++pool) {
      add_pool(1, pool == 0 ? webhook : "", "red").spare = 4;
      queue(pool, 1s + pool * 1min, 15, 20s);
    }
    Trial run(recipe, seed);
    EXPECT_EQ(run.run().value_or(Breach()).words, "") << "seed " << seed;
  }
}

TEST_F(Sharing, UnderABudgetTheStatusHasEachOfferBeforeGitHubDoes) {
  recipe.node_cpus = {64};
  recipe.budgets = {budget_for("red", "max: {runners: 8},")};
  add_pool(1, "", "red");
  queue(0, 1s, 30, 30s);
  start();
  int highest = 0;
  const auto is_off_record = [&] {
    highest = std::max(highest, trial->world().github.capacity(0));
    return trial->world().github.capacity(0) > trial->records()[0].live_offer;
  };
  EXPECT_FALSE(trial->run_for(5min, is_off_record));
  EXPECT_EQ(highest, 8);
}

TEST_F(Sharing, UnderABudgetAPoolWhoseStatusCannotBeWrittenGoesOnWithTheOfferThatItHas) {
  recipe.budgets = {budget_for("red", "max: {runners: 8},")};
  add_pool(1, "", "red");
  const simulate::JobId last = queue(0, 1min, 6, 10s);
  start();
  run_until(30s);
  trial->world().mishaps.failed_status = 1;
  EXPECT_LT(wait_of(last), 120);
  EXPECT_EQ(trial->world().github.capacity(0), 1);
}

TEST_F(Sharing, SpareSlotsLeaveAFullQuotaToTheWorkersThatItRefuses) {
  recipe.quota_cpus = 4;
  PoolRecipe& pool = recipe.pools.emplace_back(PoolRecipe{.name = "w", .spare = 3, .workers = 1});
  start();
  run_until(1min);
  ASSERT_EQ(trial->state(0).pods.size(), 4);
  pool.workers = 4;
  trial->apply(0, pool);
  run_until(3min);
  const auto is_at_work = [](const simulate::Pod* pod) {
    return pod->api.role == model::Role::worker && pod->node != nullptr;
  };
  EXPECT_EQ(std::ranges::count_if(trial->world().cluster.pods(), is_at_work), 4);
}

TEST_F(Sharing, AFullQuotaIsSharedLikeNodes) {
  recipe.node_cpus = {64};
  recipe.quota_cpus = 8;
  add_pool(1);
  add_pool(2);
  queue(0, 1s, 500, 30s);
  queue(1, 2min, 500, 30s);
  start();
  run_until(20min);
  EXPECT_THAT(mean_jobs(5min), testing::ElementsAre(DoubleNear(4, 0.3), DoubleNear(2, 0.3)));
}

TEST_F(Sharing, ALimitOnRegistrationsThatNobodyToldOfCostsNoJob) {
  recipe.node_cpus = {64};
  add_pool(1);
  add_pool(1);
  queue(0, 1s, 20, 5s);
  queue(1, 1s, 20, 5s);
  start();
  trial->world().timings.registration_limit = {.runners = 10, .window = 1min};
  run_until(100s);
  EXPECT_THAT(granted(0), HasSubstr("RegistrationLimit: GitHub allows 10 registrations in 1m"));
  EXPECT_TRUE(trial->run_for(5min, [&] { return trial->counts.succeeded == 40; }));
  for (const auto& [job, taken] : trial->assigned_at) EXPECT_LE(trial->started_at[job] - taken, 70s) << "job " << job;
}

TEST_F(Sharing, ManyPoolsWithLongJobsTakeNoMoreThanTheirBudgetsShareAndATurn) {
  recipe.node_cpus = {12};
  recipe.budgets = {budget_for("red"), budget_for("blue", "guaranteed: {runners: 6},")};
  add_pool(1, "", "blue");
  queue(0, 1s, 1000, 2min);
  for (std::uint32_t pool = 1; pool <= 16; ++pool) {
    add_pool(1, "", "red");
    queue(pool, 1s, 30, 20min);
  }
  start();
  run_until(40min);
  EXPECT_THAT(mean_jobs(30min)[0], DoubleNear(6, 0.5));
}

TEST_F(Sharing, ASmallerTemplateFreesNoneOfABudgetThatOldJobsStillUse) {
  recipe.node_cpus = {64};
  recipe.budgets = {budget_for("red", "max: {cpu: 16},")};
  PoolRecipe pool = add_pool(8, "", "red");
  queue(0, 1s, 50, 1h);
  start();
  run_until(2min);
  pool.runner_cpus = 1;
  trial->apply(0, pool);
  EXPECT_THAT(mean_jobs(5min)[0], DoubleNear(2, 1e-6));
}

TEST_F(Sharing, APoolThatNoNodeFitsLeavesItsBudgetToTheOthers) {
  recipe.node_cpus = {16};
  recipe.budgets = {budget_for("red", "max: {runners: 10},")};
  add_pool(1, "", "red");
  add_pool(100, webhook, "red");
  queue(0, 1s, 500, 1min);
  queue(1, 1s, 20);
  start();
  run_until(8min);
  EXPECT_THAT(mean_jobs(2min)[0], DoubleNear(9, 0.2));
}

TEST_F(Sharing, APoolForWhichNoNodeCameGivesUpEvenTheLastSlotOfItsBudgetAndTriesAgainLater) {
  recipe.budgets = {budget_for("red", "max: {runners: 1},")};
  add_pool(1, webhook, "red");
  add_pool(9, webhook, "red");
  queue(1, 1s);
  queue(0, 1min, 1000);
  start();
  run_until(5min);
  EXPECT_GT(mean_jobs(20min)[0], 0.8);
  EXPECT_THAT(granted(1), AllOf(HasSubstr("NoNodeFound"), HasSubstr("Budget red")));
  EXPECT_TRUE(trial->run_for(1h, [&] { return !trial->state(1).pods.empty(); }));
}

TEST_F(Sharing, APoolWhosePodsFitOnlyOneByOneDoesNotWinItsBudgetBack) {
  recipe.node_cpus = {6};
  recipe.budgets = {budget_for("red", "max: {runners: 4},")};
  PoolRecipe& misfit = add_pool(1, formatted("{} share: {{priority: 1}},", webhook), "red");
  misfit.mode = "kubernetes-novolume";
  misfit.workflow_cpus = 3;
  misfit.has_steps = true;
  add_pool(1, webhook, "red").mode = "kubernetes";
  recipe.pools[1].workflow_cpus = 1;
  queue(0, 1s, 7);
  queue(1, 6min, 20);
  start();
  run_until(12min);
  EXPECT_EQ(trial->counts.succeeded, 20);
}

TEST_F(Sharing, AWorkerThatIsReplacedTakesNoQuotaThatAHookNeeds) {
  recipe.node_cpus = {64};
  recipe.quota_cpus = 12;
  add_pool(1).mode = "kubernetes-novolume";
  recipe.pools[0].workflow_cpus = 1;
  recipe.pools.push_back({.name = "w", .runner_cpus = 4, .spare = 0, .workers = 1});
  queue(0, 1min, 60);
  start();
  simulate::Cluster& cluster = trial->world().cluster;
  const auto is_worker = [](const simulate::Pod* pod) { return pod->api.role == model::Role::worker; };
  int evictions = 0;
  for (Duration at = 1min; at < 1h && trial->counts.succeeded < 60; at += 1s) {
    run_until(at);
    const auto workers = cluster.pods() | std::views::filter(is_worker) | std::ranges::to<std::vector>();
    if (workers.size() != 1 || workers.front()->api.phase != model::Phase::running) continue;
    cluster.remove(*cluster.pod(workers.front()->id), simulate::Actor::other, false);
    ++evictions;
  }
  EXPECT_EQ(trial->counts.succeeded, 60);
  EXPECT_GT(evictions, 5);
}

class WorkersBesideHooks : public Sharing {
 public:
  /// A slot takes 3 of the 10 CPUs.
  void start_with(int workers) {
    recipe.node_cpus = {64};
    recipe.quota_cpus = 10;
    add_pool(1).mode = "kubernetes-novolume";
    recipe.pools[0].workflow_cpus = 1;
    recipe.pools.push_back({.name = "w", .spare = 0, .workers = workers});
    queue(0, 3min, 10);
    start();
  }
};

TEST_F(WorkersBesideHooks, GrowOnlyWhileASlotIsLeftBesideTheirReplacements) {
  start_with(0);
  run_until(1min);
  recipe.pools[1].workers = 8;
  trial->apply(1, recipe.pools[1]);
  run_until(10min);
  EXPECT_EQ(trial->state(1).memory.replicas, 3);
  EXPECT_EQ(trial->counts.succeeded, 10);
}

TEST_F(WorkersBesideHooks, ThatWereThereFirstAndAreTooManyStayAndShutNoJobOut) {
  start_with(6);
  run_until(10min);
  EXPECT_EQ(trial->state(1).memory.replicas, 6);
  EXPECT_EQ(trial->counts.succeeded, 10);
}

}  // namespace
}  // namespace berth::test
