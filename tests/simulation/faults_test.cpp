#include <cstdlib>
#include <iostream>

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "tests/simulation/trial.hpp"

namespace berth::test {
namespace {

/// BERTH_SEEDS is a number or a range, such as 1-10000. One seed alone prints its whole story.
std::pair<std::int64_t, std::int64_t> chosen_seeds() {
  const char* chosen = std::getenv("BERTH_SEEDS");
  const auto ends = split(chosen != nullptr ? chosen : "1-400", '-');
  return {parse_integer(ends.front()).value_or(0), parse_integer(ends.back()).value_or(0)};
}

TEST(Simulation, ThePromisesHoldUnderFaults) {
  const auto [first, last] = chosen_seeds();
  ASSERT_TRUE(first > 0 && first <= last) << "BERTH_SEEDS must be a number such as 129, or a range such as 1-10000";
  Trial::Counts all;
  Coverage covered;
  int preemptions = 0;
  int worst_churn = 0;
  for (std::int64_t seed = first; seed <= last; ++seed) {
    Trial trial(recipe_for(seed), seed);
    trial.is_told = first == last;
    const auto breach = trial.run();
    if (trial.is_told) std::cout << recipe_for(seed).text() << "\n" << trial.story;
    if (breach)
      ADD_FAILURE() << formatted("BERTH_SEEDS={} breaks promise {}: {}", seed, breach->promise, breach->words);
    all.steps += trial.counts.steps;
    all.handed_back += trial.counts.handed_back;
    all.faults += trial.counts.faults;
    all.succeeded += trial.counts.succeeded;
    preemptions += trial.promises().preemptions;
    worst_churn = std::max(worst_churn, trial.promises().worst_churn);
    covered += trial.promises().coverage;
  }
  std::cout << formatted("{} steps, {} faults, {} jobs, {} handed back, {} bystanders preempted\n", all.steps,
                         all.faults, all.succeeded, all.handed_back, preemptions);
  std::cout << formatted("At most {} placeholders made in vain in {}\n", worst_churn, format_duration(Churn::period));
  std::cout << covered.table();
}

TEST(Simulation, ASeedTellsTheSameStoryEachTime) {
  const auto story_of = [](std::uint64_t seed) {
    Trial trial(recipe_for(seed), seed);
    trial.is_told = true;
    trial.run();
    return trial.story;
  };
  for (const std::uint64_t seed : {1, 2, 3}) {
    EXPECT_TRUE(story_of(seed) == story_of(seed));
    EXPECT_TRUE(story_of(seed) != story_of(seed + 1));
  }
}

TEST(Simulation, StaleAndRepeatedMessagesCostNoRunner) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    Recipe recipe = recipe_for(seed);
    recipe = {.node_cpus = {6},
              .pools = {{.name = "p0", .spare = 6}},
              .workload = {.routes = {{0}}, .jobs = recipe.workload.jobs},
              .mishaps = {.watch_lag = 20ms, .call_time = 10ms, .scheduling_time = 10ms, .stale_statistics = 0.3}};
    for (simulate::Job& job : recipe.workload.jobs) job.route = 0;
    Trial trial(recipe, seed);
    EXPECT_FALSE(trial.run());
    EXPECT_EQ(trial.counts.runners, std::ssize(recipe.workload.jobs)) << "seed " << seed;
  }
}

TEST(Simulation, AJobThatFalseMessagesHideIsFoundWithinSeconds) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    Trial trial({.node_cpus = {1},
                 .pools = {{.name = "p0"}},
                 .workload = {.routes = {{0}}, .jobs = std::vector<simulate::Job>(40, {trial_start + 2min, 50ms})},
                 .mishaps = {.watch_lag = 20ms, .call_time = 200ms, .stale_statistics = 0.4, .lost_event = 0.2}},
                seed);
    EXPECT_FALSE(trial.run());
    for (const auto& [job, assigned_at] : trial.assigned_at)
      EXPECT_LT(trial.started_at.at(job) - assigned_at, 20s) << "seed " << seed << ", job " << job;
  }
}

}  // namespace
}  // namespace berth::test
