// What probing buys for a burst that GitHub hides, on nodes of eight slots.

#include <iostream>

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "simulate/replay.hpp"
#include "tests/simulation/recipe.hpp"

namespace berth::test {
namespace {

constexpr Duration boot_time = 2min;

struct Purchase {
  int slots = 0;
  int rounds = 0;
};

Purchase purchase_for(int jobs) {
  const Recipe recipe{.has_burst_nodes = true, .pools = {{.name = "p0"}}};
  simulate::Scenario scenario = recipe.scenario();
  scenario.groups[0].spec.max_size = 1000;
  scenario.groups[0].boot_time = boot_time;
  const simulate::Workload burst{.routes = {{0}}, .jobs = std::vector<simulate::Job>(jobs, {trial_start, 2h})};
  const simulate::Replay replayed = replay(scenario, burst, {});
  return {replayed.groups[0].peak_nodes * 8, static_cast<int>(replayed.all.queue.percentiles.back() / boot_time)};
}

TEST(Probing, BuysLittleBeyondThePeak) {
  for (const int jobs : {5, 9, 17, 24, 35, 50, 100, 500}) {
    const auto [slots, rounds] = purchase_for(jobs);
    std::cout << formatted("{} jobs: {} slots in {} rounds\n", jobs, slots, rounds);
    EXPECT_GE(slots, jobs);
    EXPECT_LE(slots, (jobs * 1.3) + (jobs == 24 || jobs == 35 ? 8 : 12));
  }
}

}  // namespace
}  // namespace berth::test
