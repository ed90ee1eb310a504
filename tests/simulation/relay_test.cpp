// A long workload in legs, against the same in one piece.

#include "simulate/relay.hpp"

#include <gmock/gmock.h>

#include "tests/simulation/recipe.hpp"

namespace berth::test {
namespace {

using simulate::Course;
using simulate::JobRange;
using simulate::Replay;
using testing::DoubleNear;

/// Four days with a job every five minutes, on nodes of eight slots that are bought as needed.
class Legs : public testing::Test {
 public:
  simulate::Scenario scenario = Recipe{.has_burst_nodes = true, .pools = {{.name = "p0"}}}.scenario();
  simulate::Workload workload{.routes = {{0}}};
  Course course{.legs = {{0, 576}, {576, 1152}}, .lead_in = 288};
  int runs = 0;
  std::size_t legs = 0;

  void SetUp() override {
    scenario.groups[0].hourly_price = 2;
    for (int job = 0; job < 1152; ++job) workload.jobs.push_back({trial_start + 5min * job, 20min + 1min * (job % 7)});
  }

  Replay in_legs() {
    simulate::Relay relay(&scenario, &workload, course);
    for (auto due = relay.next_legs(); !due.empty(); due = relay.next_legs()) {
      for (const std::size_t leg : due) relay.run(leg, {});
      runs += static_cast<int>(due.size());
    }
    legs = relay.legs();
    return std::move(relay).result();
  }
};

TEST_F(Legs, CountEachJobOnceAndAddUpToTheWhole) {
  // It is queued before the second leg's lead-in, and runs on in that leg.
  workload.jobs[10].duration = 80h;
  const Replay whole = replay(scenario, workload, {});
  const Replay joined = in_legs();
  EXPECT_EQ(runs, 2);
  EXPECT_EQ(joined.all.total, 1152);
  EXPECT_EQ(joined.all.completed, 1152);
  EXPECT_EQ(joined.all.queue.p95, whole.all.queue.p95);
  EXPECT_EQ(joined.from, whole.from);
  EXPECT_THAT(joined.all.cost, DoubleNear(whole.all.cost, whole.all.cost / 100));
  EXPECT_THAT(joined.pools[0].cost, DoubleNear(whole.pools[0].cost, whole.all.cost / 100));
  EXPECT_THAT(joined.all.unused_cpu_hours, DoubleNear(whole.all.unused_cpu_hours, whole.all.unused_cpu_hours / 20));
  ASSERT_EQ(joined.samples.size(), whole.samples.size());
  const std::size_t in_second_leg = whole.samples.size() * 2 / 3;
  EXPECT_EQ(joined.samples[in_second_leg].from, whole.samples[in_second_leg].from);
  EXPECT_EQ(joined.samples[in_second_leg].running_jobs, whole.samples[in_second_leg].running_jobs);
}

TEST_F(Legs, CountAJobThatNoNodeFitsOnceThoughItWaitsAcrossASeam) {
  scenario =
      Recipe{.has_burst_nodes = true, .pools = {{.name = "p0"}, {.name = "huge", .runner_cpus = 500}}}.scenario();
  workload.routes = {{0}, {1}};
  for (const std::size_t job : {570, 580, 1150}) workload.jobs[job].route = 1;
  const Replay joined = in_legs();
  EXPECT_EQ(legs, 2);
  EXPECT_EQ(joined.pools[1].total, 3);
  EXPECT_EQ(joined.all.total, 1152);
  EXPECT_EQ(joined.all.completed, 1149);
}

TEST_F(Legs, AreReplayedAsOneWhereTheLeadInMissesABacklog) {
  scenario.groups[0].spec.max_size = 1;
  for (int job = 0; job < 280; ++job) workload.jobs[job].duration = 2h;
  const Replay whole = replay(scenario, workload, {});
  course.lead_in = 12;
  course.legs = {{0, 300}, {300, 1152}};
  const Replay joined = in_legs();
  EXPECT_EQ(runs, 3);
  EXPECT_EQ(legs, 1);
  EXPECT_EQ(joined.all.queue.percentiles, whole.all.queue.percentiles);
  EXPECT_EQ(joined.all.cost, whole.all.cost);
}

TEST_F(Legs, AreAPowerOfTwoAndFiveBusiestDaysLongAtLeast) {
  EXPECT_EQ(course_of(workload, 1).legs.size(), 1);
  for (int job = 1152; job < 288 * 19; ++job) workload.jobs.push_back({trial_start + 5min * job, 1min});
  EXPECT_THAT(course_of(workload, 1).legs, testing::ElementsAre(JobRange{0, 2880}, JobRange{2880, 5472}));
  EXPECT_EQ(course_of(workload, 1).lead_in, 289);
  EXPECT_EQ(course_of(workload).legs.size(), 1) << "so few jobs take no time";
}

TEST(Seams, HoldOnlyWhereEachGroupHasAboutTheSameNodes) {
  EXPECT_TRUE(simulate::are_alike({.nodes = {100, 50}}, {.nodes = {103, 48}}));
  EXPECT_FALSE(simulate::are_alike({.nodes = {100, 50}}, {.nodes = {50, 100}}));
  EXPECT_FALSE(simulate::are_alike({.nodes = {1000, 60}}, {.nodes = {1000, 20}}));
  EXPECT_TRUE(simulate::are_alike({.backlogs = {0}, .nodes = {3}}, {.backlogs = {1}, .nodes = {4}}));
  EXPECT_FALSE(simulate::are_alike({.backlogs = {5000, 400}}, {.backlogs = {5000, 0}}));
}

}  // namespace
}  // namespace berth::test
