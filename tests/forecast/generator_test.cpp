#include "forecast/generator.hpp"

#include <algorithm>

#include "tests/forecast/support.hpp"

namespace berth::forecast {
namespace {

TEST(Generator, FollowsTheDayAndTheWeekAndKeepsTheMean) {
  const Trace trace = generate_trace({{"linux", 70'000, 10min}}, 7, 1).value();
  ASSERT_EQ(trace.jobs.size(), 70'000U);
  EXPECT_TRUE(std::ranges::is_sorted(trace.jobs, {}, &simulate::Job::queued_at));
  std::array<double, 24> by_hour{};
  std::array<double, 7> by_weekday{};
  Duration sum{};
  for (const simulate::Job& job : trace.jobs) {
    ++by_hour[job.queued_at.time_since_epoch() % 24h / 1h];
    ++by_weekday[std::chrono::weekday(std::chrono::floor<std::chrono::days>(job.queued_at)).c_encoding()];
    sum += job.duration;
  }
  EXPECT_NEAR(by_hour[14] / by_hour[4], 3.5, 0.3);
  EXPECT_NEAR(by_weekday[3] / by_weekday[0], 5, 0.4);
  EXPECT_NEAR(static_cast<double>(sum / 1s) / 70'000, 600, 10);
}

TEST(Generator, TheSeedAloneDecidesALabelsJobs) {
  const auto text = [](const std::vector<Demand>& demands, std::uint64_t seed) {
    Trace trace = generate_trace(demands, 1, seed).value();
    std::erase_if(trace.jobs, [&](const simulate::Job& job) { return trace.label_sets[job.route] != "b"; });
    return csv_of(trace);
  };
  EXPECT_EQ(text({{"b", 50}}, 1), text({{"a", 20}, {"b", 50}}, 1));
  EXPECT_NE(text({{"b", 50}}, 1), text({{"b", 50}}, 2));
  EXPECT_EQ(read_back(text({{"b", 50}}, 1)), text({{"b", 50}}, 1));
}

TEST(Generator, ReadsADemandAndRefusesWhatIsOutOfRange) {
  const Demand demand = parse_demand("X64,linux=20x90s", 3).value();
  EXPECT_EQ(std::tuple(demand.labels, demand.jobs, demand.mean_duration), std::tuple("linux,x64", 60, 90s));
  for (const std::string_view text : {"", "linux", "linux=0", "=5", "linux=5x", "linux=5x10"})
    EXPECT_FALSE(parse_demand(text, 1)) << text;
  EXPECT_THAT(generate_trace({parse_demand("a=9223372036854775807", 400).value()}, 400, 1).error(),
              HasSubstr("up to 20000000 jobs"));
  EXPECT_THAT(generate_trace({{"a", 1, 13h}}, 1, 1).error(), HasSubstr("from 1s to 12h"));
}

}  // namespace
}  // namespace berth::forecast
