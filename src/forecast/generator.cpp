#include "forecast/generator.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

// All in integers: the standard distributions, and the last bits of exp and log, differ between libraries.
namespace berth::forecast {
namespace {

constexpr Time first_monday = std::chrono::sys_days(std::chrono::year(2026) / 1 / 5);
constexpr Duration longest_mean = 12h;

/// By hour in UTC. PyTorch's CI has 3.5 times the jobs at its peak as at its trough, and a fifth at weekends.
constexpr std::array<std::uint64_t, 24> weekday_rates{34, 30, 27, 25, 24, 26, 31, 40, 52, 64, 73, 78,
                                                      80, 83, 85, 85, 82, 76, 68, 60, 53, 47, 42, 38};
constexpr std::uint64_t weekend_divisor = 5;

struct Quantile {
  std::int64_t per_mille;
  std::int64_t value;
};
/// Of a log-normal distribution with a sigma of 0.8 and a median of 1000, cut off at both ends.
constexpr std::array<Quantile, 12> durations{{{0, 85},
                                              {10, 155},
                                              {50, 268},
                                              {100, 359},
                                              {250, 583},
                                              {500, 1000},
                                              {650, 1361},
                                              {800, 1961},
                                              {900, 2788},
                                              {950, 3728},
                                              {990, 6431},
                                              {1000, 11850}}};

constexpr std::int64_t mean_of_durations() {
  std::int64_t sum = 0;
  for (std::size_t index = 1; index < durations.size(); ++index) {
    const auto [low, high] = std::pair(durations[index - 1], durations[index]);
    sum += (high.per_mille - low.per_mille) * (low.value + high.value);
  }
  return sum / 2000;
}

/// SplitMix64.
class Random {
 public:
  Random(std::uint64_t seed, std::string_view stream) : state_(seed) {
    for (const char letter : stream) state_ = next() ^ static_cast<unsigned char>(letter);
  }

  /// The limits here are far too small for the remainder's bias to show.
  std::uint64_t below(std::uint64_t limit) { return next() % limit; }

 private:
  std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31U);
  }

  std::uint64_t state_;
};

Duration draw_duration(Random& random, Duration mean) {
  const auto rank = static_cast<std::int64_t>(random.below(1'000'000));
  const auto* const high = std::ranges::upper_bound(durations, rank / 1000, {}, &Quantile::per_mille);
  const auto* const low = high - 1;
  const std::int64_t thousandths =
      (low->value * 1000) +
      ((high->value - low->value) * (rank - (low->per_mille * 1000)) / (high->per_mille - low->per_mille));
  return std::max<Duration>(
      1s, std::chrono::round<std::chrono::seconds>(mean * thousandths / (mean_of_durations() * 1000)));
}

}  // namespace

Result<Demand> parse_demand(std::string_view text, int days) {
  const std::size_t equals = text.rfind('=');
  const std::string_view rate = equals == std::string_view::npos ? text : text.substr(equals + 1);
  Demand demand{.labels = equals == std::string_view::npos ? "" : label_set_of(text.substr(0, equals))};
  const std::size_t times = rate.find('x');
  const auto jobs = parse_integer(rate.substr(0, times));
  if (!jobs || *jobs < 1 || (equals != std::string_view::npos && demand.labels.empty()))
    return fail(formatted("\"{}\" is not a label, its jobs a day and their mean duration, as in linux=2000x10m",
                          printable(text, 60)));
  demand.jobs = std::min<std::int64_t>(*jobs, max_jobs + 1) * days;
  if (times != std::string_view::npos) {
    const auto mean = parse_duration(rate.substr(times + 1));
    if (!mean) return fail(mean.error());
    demand.mean_duration = *mean;
  }
  return demand;
}

Result<Trace> generate_trace(const std::vector<Demand>& demands, int days, std::uint64_t seed) {
  if (days < 1 || days > max_span.count()) return fail(formatted("a trace may span 1 to {} days", max_span.count()));
  std::size_t total = 0;
  for (const Demand& demand : demands) {
    if (demand.mean_duration < 1s || demand.mean_duration > longest_mean)
      return fail(formatted("the mean duration must be from 1s to {}", format_duration(longest_mean)));
    total += demand.jobs;
    if (total > max_jobs) return fail(formatted("a trace may have up to {} jobs", max_jobs));
  }
  std::vector<std::uint64_t> until_hour;
  until_hour.reserve(static_cast<std::size_t>(days) * 24);
  std::uint64_t sum = 0;
  for (int hour = 0; hour < days * 24; ++hour)
    until_hour.push_back(sum += weekday_rates[hour % 24] * (hour / 24 % 7 < 5 ? weekend_divisor : 1));

  Trace trace;
  trace.jobs.reserve(total);
  for (const Demand& demand : demands) {
    const auto namesakes = std::ranges::count(trace.label_sets, demand.labels);
    Random random(seed, formatted("{}#{}", demand.labels, namesakes));
    const auto route = static_cast<std::uint32_t>(trace.label_sets.size());
    trace.label_sets.push_back(demand.labels);
    for (std::int64_t job = 0; job < demand.jobs; ++job) {
      const std::chrono::hours hour(std::ranges::upper_bound(until_hour, random.below(sum)) - until_hour.begin());
      const std::chrono::seconds second(random.below(3600));
      trace.jobs.push_back({first_monday + hour + second, draw_duration(random, demand.mean_duration), route});
    }
  }
  sort_trace(trace);
  return trace;
}

}  // namespace berth::forecast
