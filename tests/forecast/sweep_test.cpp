#include "base/yaml.hpp"
#include "forecast/tables.hpp"
#include "tests/forecast/support.hpp"

namespace berth::forecast {
namespace {

using testing::ElementsAre;
using Words = std::vector<std::string>;

std::vector<Json> objects() {
  return parse_yaml_documents(R"(
{kind: RunnerPool, metadata: {name: plain}, spec: {reserve: {max: 9, floor: 1}}}
---
kind: RunnerPool
metadata: {name: two, namespace: ci}
spec: {placement: {burst: {maxRunners: 5}}, workflowPlacement: {burst: {maxRunners: 20}}}
---
{kind: WorkerPool, metadata: {name: plain}}
---
{kind: NodeGroup, metadata: {name: burst}})")
      .value();
}

/// Of each combination, or the error.
Words commands(const Words& ranges) {
  const std::vector<Json> all = objects();
  const auto combinations = combine(ranges, all);
  if (!combinations) return {combinations.error()};
  Words lines;
  for (const Combination& combination : *combinations) {
    for (const Patch& patch : combination.patches) lines.push_back(patch_command(all[patch.object], patch.body));
  }
  return lines;
}

TEST(Sweep, TriesEveryCombinationOnce) {
  Words tried;
  for (const Combination& combination : combine({"spare=0..5/2,4,9", "emptyFor=1m..2m/45s"}, objects()).value())
    tried.push_back(join(combination.values, " "));
  EXPECT_THAT(tried, ElementsAre("0 1m", "0 1m45s", "2 1m", "2 1m45s", "4 1m", "4 1m45s", "9 1m", "9 1m45s"));
}

TEST(Sweep, ARangeIsForAllThatHaveTheSettingOrForOne) {
  EXPECT_THAT(
      commands({"spare=3", "plain:spec.reserve.max=none", "burst:emptyFor=90s"}),
      ElementsAre(R"(kubectl patch runnerpool plain --type merge -p '{"spec":{"reserve":{"spare":3,"max":null}}}')",
                  R"(kubectl patch runnerpool two -n ci --type merge -p '{"spec":{"reserve":{"spare":3}}}')",
                  R"(kubectl patch nodegroup burst --type merge -p '{"spec":{"scaleDown":{"emptyFor":"1m30s"}}}')"));
  EXPECT_THAT(commands({"burst.maxRunners=50%"}),
              ElementsAre(HasSubstr(
                  R"({"placement":{"burst":{"maxRunners":3}},"workflowPlacement":{"burst":{"maxRunners":10}}})")));
  EXPECT_THAT(commands({"ci/two:minRunners=1"}), ElementsAre(HasSubstr("runnerpool two")));
}

TEST(Sweep, APatchMergesAndNullRemoves) {
  const JsonObject patch =
      parse_yaml("spec: {reserve: {max: null, spare: 2}, placement: {scaleUpDelay: 1m}}")->as_object();
  EXPECT_EQ(patched(objects().front(), patch).at("spec"),
            parse_yaml("{reserve: {floor: 1, spare: 2}, placement: {scaleUpDelay: 1m}}").value());
}

TEST(Sweep, TheUsualRangesAreThoseThatApply) {
  EXPECT_EQ(usual_ranges(objects()).size(), 4U);
  EXPECT_THAT(usual_ranges({objects().front()}), ElementsAre(testing::StartsWith("spare=")));
  const Json large = patched(objects().front(), {{"spec", JsonObject{{"reserve", JsonObject{{"spare", 50}}}}}});
  EXPECT_THAT(usual_ranges({large}), ElementsAre("spare=0,1,2,4,8,16,32,64"));
}

TEST(Sweep, ABadRangeIsRefused) {
  const std::pair<Words, std::string> cases[] = {
      {{"spare"}, "is not a range"},
      {{"spar=1"}, "did you mean spare?"},
      {{"temperature=1"}, "these can: spare, reserve.max"},
      {{"spare="}, "\"\" is not a whole number"},
      {{"spare=-1"}, "-1 is negative"},
      {{"spare=8..2"}, "does not count upwards"},
      {{"spare=1..2/0"}, "does not count upwards"},
      {{"emptyFor=5"}, "is not a duration"},
      {{"other:spare=1"}, "there is no RunnerPool named \"other\""},
      {{"plain:burst.maxRunners=1"}, "named \"plain\" with burst"},
      {{"minRunners=50%"}, "plain does not set spec.minRunners"},
      {{"spare=1", "two:spare=2"}, "an earlier range sets spec.reserve.spare of ci/two"},
      {{"spare=0..2000000000"}, "more than 1000 combinations"},
      {{"spare=0..10", "floor=1..100"}, "more than 1000 combinations"},
  };
  for (const auto& [ranges, message] : cases) EXPECT_THAT(commands(ranges), ElementsAre(HasSubstr(message)));
}

Trial trial(std::string spare, Duration p95, double cost, int lost = 0) {
  return {{{std::move(spare)}, {{0, {{"spec", nullptr}}}}},
          {.total = 100, .completed = 100 - lost, .queue = {.p95 = p95}, .node_hours = 1, .cost = cost}};
}

std::string choice(Duration target, std::vector<Trial> trials) {
  Forecast forecast{.scenario = {.nodes = {{.hourly_price = 1}}}};
  forecast.sweep = {{"spare"}, objects(), std::move(trials), target};
  return verdict(forecast).sentence;
}

TEST(Sweep, TheCheapestOnTargetWinsAndNotByDroppingJobs) {
  const std::vector trials{trial("0", 5s, 1, 1), trial("1", 90s, 2), trial("2", 60s, 4), trial("3", 40s, 3),
                           trial("4", 20s, 8)};
  EXPECT_THAT(choice(90s, trials), HasSubstr("are spare=1 (p95 1m30s, cost 2.00)"));
  EXPECT_THAT(choice(60s, trials), HasSubstr("are spare=3 "));
  EXPECT_EQ(choice(10s, trials),
            "None of the 5 settings tried meets a p95 of 10s without losing jobs, as 1 would. The quickest is spare=4 "
            "(p95 20s, cost 8.00).");
  EXPECT_THAT(choice(1h, {trials.front()}), HasSubstr("each of them loses jobs"));
}

TEST(Sweep, TheGivenSettingsWinATie) {
  Trial given = trial("", 30s, 2 + 1e-12);
  given.settings = {};
  EXPECT_THAT(choice(1min, {given, trial("1", 30s, 2)}), HasSubstr("there is nothing to patch"));
}

TEST(Routing, AJobGoesToThePoolsWithAllItsLabelsAndTheOthersAreCounted) {
  const auto pool = [](const std::string& name, const Words& labels, bool has_workers = false) {
    model::PoolSpec spec{.github = {.scale_set_name = name, .labels = labels}};
    if (has_workers) spec.workers.emplace();
    return simulate::PoolModel{{"", name}, std::make_shared<const model::PoolSpec>(spec)};
  };
  Trace trace{{"gpu,linux", "linux", "mac", "windows"}};
  for (const std::uint32_t labels : {3, 1, 2, 0, 3}) trace.jobs.push_back({.route = labels});
  const Routed routed = route(trace, {pool("mac", {}, true), pool("gpu", {"Linux"}), pool("linux", {})});
  EXPECT_THAT(routed.workload.routes, ElementsAre(ElementsAre(1), ElementsAre(2, 1)));
  EXPECT_THAT(routed.workload.jobs,
              ElementsAre(testing::Field(&simulate::Job::route, 1), testing::Field(&simulate::Job::route, 0)));
  EXPECT_THAT(routed.unmatched, ElementsAre(testing::FieldsAre("windows", 2), testing::FieldsAre("mac", 1)));
}

}  // namespace
}  // namespace berth::forecast
