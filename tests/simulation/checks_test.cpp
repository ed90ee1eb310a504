// Each promise is broken on purpose, to see its check fire.
#include <algorithm>

#include <gmock/gmock.h>

#include "plan/steps/draft.hpp"
#include "tests/simulation/trial.hpp"

namespace berth::test {
namespace {

using Sabotage = std::function<void(Trial&, std::size_t pool, plan::Plan&)>;

/// A quiet run, short of room, that keeps every promise unless it is sabotaged.
Recipe plain_recipe() {
  Recipe recipe{.node_cpus = {4},
                .pools = {{.name = "p0", .spare = 2, .min_runners = 1}},
                .workload = {.routes = {{0}}},
                .mishaps = {.watch_lag = 10ms, .call_time = 10ms}};
  for (int job = 0; job < 6; ++job) recipe.workload.jobs.push_back({trial_start + 1min, 2min});
  return recipe;
}

int promise_broken_by(const Sabotage& sabotage) {
  Trial trial(plain_recipe(), 1);
  trial.sabotage = [&](std::size_t pool, plan::Plan& plan) { sabotage(trial, pool, plan); };
  return trial.run().value_or(Breach()).promise;
}

/// Adds the deletion of a pod that has been in the given state for a while.
Sabotage deleting(const std::function<bool(const plan::Tracked&)>& is_victim, plan::Why why) {
  return [=](Trial& trial, std::size_t pool, plan::Plan& plan) {
    for (const auto& [name, tracked] : trial.state(pool).pods) {
      if (is_victim(tracked) && tracked.at.running && trial.world().now() > *tracked.at.running + 5s)
        plan.actions.emplace_back(plan::Release{{tracked.ref(), why}});
    }
  };
}

TEST(Checks, PassAnHonestOperator) {
  EXPECT_EQ(promise_broken_by([](Trial&, std::size_t, plan::Plan&) {}), 0);
}

TEST(Checks, BlameARivalThatIsGoneBeforeTheRunnerThatItPreempted) {
  Recipe recipe = plain_recipe();
  recipe.mishaps.scheduling_time = 100ms;
  Trial trial(recipe, 1);
  simulate::Cluster& cluster = trial.world().cluster;
  bool has_preempted = false;
  std::function<void(simulate::PodId)> leave_on_preempting = [&](simulate::PodId rival) {
    has_preempted = !cluster.pod(rival)->api.nominated_to.empty();
    if (has_preempted) cluster.remove(*cluster.pod(rival), simulate::Actor::other, true);
    if (!has_preempted) trial.world().agenda.after(1ms, [&, rival] { leave_on_preempting(rival); });
  };
  trial.world().agenda.at(trial_start + 90s, [&] {
    leave_on_preempting(cluster
                            .create({.api = {.key = {"other", "rival"}},
                                     .mold = cluster.mold({.requests = {{"cpu", 4 * model::one_unit}}}),
                                     .priority = {1000}})
                            .id);
  });
  EXPECT_EQ(trial.run().value_or(Breach()).words, "");
  EXPECT_TRUE(has_preempted);
  EXPECT_EQ(trial.counts.succeeded, 2);
}

TEST(Checks, CatchAnOfferOfOneMore) {
  EXPECT_EQ(promise_broken_by([](Trial&, std::size_t, plan::Plan& plan) { plan.offer.total += plan.offer.total / 3; }),
            1);
}

TEST(Checks, CatchAnOfferThatIsNotReviewed) {
  Trial trial(plain_recipe(), 1);
  simulate::Cluster& cluster = trial.world().cluster;
  trial.world().agenda.at(trial_start + 35s, [&] {
    trial.deafen_operator();
    cluster.cordon(*cluster.node("n0"), true);
  });
  // The operator has no part in this step.
  trial.world().agenda.at(trial_start + 37s, [] {});
  EXPECT_EQ(trial.run().value_or(Breach()).promise, 1);
  EXPECT_EQ(trial.world().now(), trial_start + 37s);
}

TEST(Checks, CatchAnOfferOnAStaleView) {
  Recipe recipe = plain_recipe();
  recipe.faults = {Fault::silence};
  std::string breaches;
  // Only some silences last until the view is stale.
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    Trial trial(recipe, seed);
    trial.sabotage = [](std::size_t, plan::Plan& plan) {
      if (plan.offer.total == 0 && !plan.wake_at) plan.offer = {.total = 1, .backed = 1};
    };
    breaches += trial.run().value_or(Breach()).words + "\n";
  }
  EXPECT_THAT(breaches, testing::HasSubstr("p0 offers 1 on a stale view"));
}

TEST(Checks, CatchAJobThatIsTakenBackBesideItsRoom) {
  Trial trial(plain_recipe(), 1);
  trial.sabotage = [](std::size_t, plan::Plan& plan) {
    std::erase_if(plan.actions, [](const plan::Action& it) { return std::holds_alternative<plan::Register>(it); });
  };
  EXPECT_THAT(trial.run().value_or(Breach()).words, testing::HasSubstr("was taken back although"));
}

TEST(Checks, CatchABudgetThatIsExceeded) {
  Recipe recipe = plain_recipe();
  recipe.pools.front().team = "red";
  recipe.budgets = {budget_for("red", "max: {runners: 4},")};
  Trial trial(recipe, 1);
  trial.world().agenda.at(trial_start + 90s, [&] { trial.scenario().budgets.front().max.set("runners", 0); });
  EXPECT_THAT(trial.run().value_or(Breach()).words, testing::HasSubstr("Budget red has 4 jobs running"));
}

TEST(Checks, CatchAnAcquisitionBeyondTheOffer) {
  Recipe recipe = plain_recipe();
  recipe.github_asks_first = true;
  Trial trial(recipe, 1);
  // The abandoned poll still brings jobs.
  simulate::Cluster& cluster = trial.world().cluster;
  trial.world().agenda.at(trial_start + 55s, [&] { cluster.cordon(*cluster.node("n0"), true); });
  trial.sabotage = [&](std::size_t pool, plan::Plan& plan) {
    const auto& available = trial.state(pool).available;
    if (!available.empty()) plan.actions.emplace_back(plan::Acquire{.requests = {available.begin(), available.end()}});
  };
  EXPECT_THAT(trial.run().value_or(Breach()).words, testing::HasSubstr("acquired"));
}

TEST(Checks, CatchTheReleaseOfOfferedRoom) {
  const auto is_slot = [](const plan::Tracked& it) { return is_placeholder(it.pod.role); };
  EXPECT_EQ(promise_broken_by(deleting(is_slot, plan::Why::excess)), 2);
}

TEST(Checks, CatchAHandOverThatStopsHalfWay) {
  const auto only_delete = [](Trial& trial, std::size_t pool, plan::Plan& plan) {
    if (trial.world().github.statistics(pool).assigned_jobs == 0) return;
    // So that it is not the offer which is found wrong.
    plan.offer = {};
    for (const plan::Action& action : std::exchange(plan.actions, {})) {
      const auto* launch = std::get_if<plan::Swap>(&action);
      if (launch == nullptr || launch->predecessors.empty()) continue;
      plan.actions.emplace_back(plan::Release{launch->predecessors.front()});
      // A pod that cannot preempt gets the room.
      simulate::Cluster& cluster = trial.world().cluster;
      cluster.create({.api = {.key = {"other", "batch"}},
                      .mold = cluster.mold({.requests = {{"cpu", 2 * model::one_unit}}}),
                      .priority = simulate::placeholder_priority});
    }
  };
  EXPECT_EQ(promise_broken_by(only_delete), 2);
}

TEST(Checks, CatchRoomThatGoesToAnotherUnlessItsSuccessorTakesItBack) {
  Recipe recipe = plain_recipe();
  // So that no other room comes free meanwhile.
  recipe.workload.jobs.front().duration = 1min;
  for (const bool is_taken_back : {true, false}) {
    Trial trial(recipe, 1);
    bool has_struck = false;
    trial.sabotage = [&](std::size_t, plan::Plan& plan) {
      const auto ungates = [](const plan::Action& action) { return std::holds_alternative<plan::Ungate>(action); };
      if (trial.counts.succeeded == 0 || std::ranges::none_of(plan.actions, ungates)) return;
      if (!is_taken_back) std::erase_if(plan.actions, ungates);
      if (std::exchange(has_struck, true)) return;
      simulate::Cluster& cluster = trial.world().cluster;
      cluster.create({.api = {.key = {"other", "batch"}, .node = "n0"},
                      .mold = cluster.mold({.requests = {{"cpu", model::one_unit}}}),
                      .priority = simulate::placeholder_priority});
    };
    const std::string words = trial.run().value_or(Breach()).words;
    EXPECT_TRUE(has_struck);
    EXPECT_EQ(words.contains("p0 has room for 3"), !is_taken_back) << words;
  }
}

TEST(Checks, CatchTheDeletionOfABusyRunner) {
  EXPECT_EQ(promise_broken_by(deleting([](const plan::Tracked& it) { return it.has_job(); }, plan::Why::orphan)), 3);
}

TEST(Checks, CatchARunnerThatGoesWhereItsPlaceholderIsNot) {
  const auto misdirect = [](Trial&, std::size_t, plan::Plan& plan) {
    for (plan::Action& action : plan.actions) {
      auto* swap = std::get_if<plan::Swap>(&action);
      if (swap != nullptr && swap->successors.front().role == model::Role::runner) swap->successors.front().node = "n1";
    }
  };
  EXPECT_EQ(promise_broken_by(misdirect), 4);
}

TEST(Checks, CatchTheEvictionOfAnothersPod) {
  const auto evict = [](Trial& trial, std::size_t, plan::Plan& plan) {
    simulate::Cluster& cluster = trial.world().cluster;
    const simulate::Pod& other = cluster.create({.api = {.key = {"other", "web"}}, .mold = cluster.mold({})});
    plan.actions.emplace_back(plan::Release{{{other.api.key, other.api.uid}}});
  };
  EXPECT_EQ(promise_broken_by(evict), 5);
}

TEST(Checks, CatchAPreemptionOfAnothersPod) {
  Trial trial(plain_recipe(), 1);
  simulate::Cluster& cluster = trial.world().cluster;
  trial.world().agenda.at(trial_start + 1s, [&] {
    cluster.add_node(fixed_node("large", 100), 1);
    simulate::Mold* mold = cluster.mold({.requests = {{"cpu", 100 * model::one_unit}}});
    cluster.create({.api = {.key = {"other", "web"}, .node = "large"}, .mold = mold});
    cluster.create({.api = {.key = {"ci", "high"}}, .mold = mold, .pool = 0, .priority = {1}});
  });
  EXPECT_EQ(trial.run().value_or(Breach()).promise, 5);
}

TEST(Checks, CatchALeakedRegistration) {
  const auto skip_github = [](Trial&, std::size_t, plan::Plan& plan) {
    for (plan::Action& action : plan.actions) {
      if (auto* retire = std::get_if<plan::Retire>(&action)) retire->skip_github = true;
    }
  };
  EXPECT_EQ(promise_broken_by(skip_github), 6);
}

TEST(Checks, CatchPlaceholdersThatAreMadeAndDeletedInALoop) {
  Trial trial(plain_recipe(), 1);
  trial.sabotage = [&](std::size_t pool, plan::Plan& plan) {
    for (const auto& [name, tracked] : trial.state(pool).pods) {
      if (tracked.seeks_room() && tracked.at.turned_down && tracked.alive())
        plan.actions.emplace_back(plan::Release{{tracked.ref(), plan::Why::excess}});
    }
  };
  EXPECT_THAT(trial.run().value_or(Breach()).words, testing::HasSubstr("made in vain"));
}

TEST(Checks, CatchASlowLoopAtRest) {
  Trial trial(plain_recipe(), 1);
  trial.sabotage = [&](std::size_t pool, plan::Plan& plan) {
    for (const auto& [name, tracked] : trial.state(pool).pods) {
      if (tracked.serving() && !tracked.has_job() && trial.world().now() > tracked.at.created + 20s)
        plan.actions.emplace_back(plan::retirement(tracked, {plan::Fate::Kind::on_needless_node}));
    }
  };
  EXPECT_THAT(trial.run().value_or(Breach()).words, testing::HasSubstr("renew nothing"));
}

TEST(Checks, CatchAWaitWithoutAReason) {
  EXPECT_EQ(promise_broken_by([](Trial&, std::size_t, plan::Plan& plan) { plan.room_wait.reset(); }), 7);
}

TEST(Checks, CatchAJobThatFailsWithNoFaultToCauseIt) {
  Trial trial(plain_recipe(), 1);
  trial.world().agenda.at(trial_start + 90s,
                          [&] { trial.world().github.hooks.on_ended(0, 0, simulate::GitHub::Ending::runner_lost); });
  EXPECT_EQ(trial.run().value_or(Breach()).words, "job 0 failed because of Berth");
}

TEST(Checks, CatchAPoolThatNeverGetsRoom) {
  Recipe recipe = plain_recipe();
  // The check takes no pause for an excuse, since the trials end all pauses first.
  recipe.pools = {{.name = "p0", .paused = true}, {.name = "p1", .spare = 2}};
  recipe.workload.routes = {{0}, {1}};
  // The other pool's jobs keep the cluster from being idle for that long.
  for (const auto& [duration, words] :
       {std::pair<Duration, const char*>{2min, "p0 has jobs waiting while the whole cluster is idle"},
        {170min, "p0 has started no job for"}}) {
    recipe.workload.jobs.resize(1);
    for (Duration since = 0s; since < duration; since += 2min)
      recipe.workload.jobs.push_back({trial_start + 1min + since, 2min, 1});
    Trial trial(recipe, 1);
    trial.begin_calm();
    trial.run_for(3h);
    EXPECT_THAT(trial.promises().breach.value_or(Breach()).words, testing::HasSubstr(words));
  }
}

TEST(Checks, CountTheTimeForWhichAFaultLoosensThem) {
  for (const bool has_fault : {false, true}) {
    Trial trial(plain_recipe(), 1);
    simulate::Cluster& cluster = trial.world().cluster;
    if (has_fault) trial.world().agenda.at(trial_start + 40s, [&] { cluster.cordon(*cluster.node("n0"), true); });
    trial.world().agenda.at(trial_start + 50s, [&] { cluster.cordon(*cluster.node("n0"), false); });
    EXPECT_FALSE(trial.run());
    const Coverage& coverage = trial.promises().coverage;
    EXPECT_EQ(coverage.share_of_storms(Check::room) < 1, has_fault);
    EXPECT_GT(coverage.share_of_storms(Check::room), 0.3);
    EXPECT_EQ(coverage.share_of_storms(Check::waits), 1);
  }
}

}  // namespace
}  // namespace berth::test
