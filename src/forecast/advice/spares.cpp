// Spares and schedules against when jobs come.

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "forecast/advice/advice.hpp"

namespace berth::forecast {
namespace {

using std::chrono::days;

constexpr int longest_window = 12;
constexpr int most_spare = 64;
constexpr Duration least_gain = 2s;

/// The hours, in UTC, that have four fifths of the jobs.
struct Window {
  int start = 0;
  int hours = 0;
  std::size_t jobs = 0;
  bool is_on_weekdays = false;
};

std::optional<Window> busy_window(const Studied& pool) {
  if (pool.span() < least_span_for_schedules) return std::nullopt;
  const std::vector<const history::Record*>& records = pool.records;
  std::array<std::size_t, 24> by_hour{};
  for (const history::Record* record : records) ++by_hour.at(record->first_seen().time_since_epoch() / 1h % 24);
  for (int hours = 1; hours <= longest_window; ++hours) {
    Window best{.hours = hours};
    for (int start = 0; start < 24; ++start) {
      std::size_t jobs = 0;
      for (int hour = start; hour < start + hours; ++hour) jobs += by_hour.at(hour % 24);
      if (jobs > best.jobs) best = {start, hours, jobs};
    }
    if (best.jobs * 5 < records.size() * 4) continue;
    const auto at_weekends = std::ranges::count_if(records, [&](const history::Record* record) {
      return std::chrono::weekday(std::chrono::floor<days>(record->first_seen() - (best.start * 1h))).iso_encoding() >
             5;
    });
    best.is_on_weekdays = pool.span() >= days(6) && at_weekends * 20 < std::ssize(records);
    return best;
  }
  return std::nullopt;
}

/// How many jobs come within a minute, for nine in ten of them.
int usual_batch(const std::vector<const history::Record*>& records) {
  std::vector<int> sizes;
  sizes.reserve(records.size());
  for (auto first = records.begin(), last = first; last != records.end(); ++last) {
    while ((*first)->first_seen() + 1min < (*last)->first_seen()) ++first;
    sizes.push_back(static_cast<int>(last - first) + 1);
  }
  std::ranges::sort(sizes);
  return std::min(most_spare, sizes[sizes.size() * 9 / 10]);
}

JsonObject reserve_patch(JsonObject reserve) {
  JsonObject patch;
  object_at(patch, "spec")["reserve"] = std::move(reserve);
  return patch;
}

Advice schedule_for(std::size_t pool, const Window& window, int spare, const std::string& evidence) {
  // The slots are to be there when the first jobs come. Opening before midnight would shift the days.
  const std::string start = window.start > 0 ? formatted("{:02}:45", window.start - 1) : "00:00";
  const std::string end = formatted("{:02}:00", (window.start + window.hours) % 24);
  JsonObject schedule{{"start", start}, {"end", end}, {"timeZone", "UTC"}, {"spare", spare}};
  if (window.is_on_weekdays) schedule["days"] = to_json(std::vector<std::string>{"Mon", "Tue", "Wed", "Thu", "Fri"});
  JsonObject reserve{{"spare", 1}};
  reserve["schedules"] = JsonArray(1, schedule);
  return {Advice::Kind::schedule, pool,
          formatted("Keep {} from {} to {} UTC{}, and 1 otherwise.", counted(spare, "spare slot"), start, end,
                    window.is_on_weekdays ? " on weekdays" : ""),
          formatted("{} {} of them came in those hours.", evidence, window.jobs), reserve_patch(std::move(reserve))};
}

bool is_no_slower(const simulate::Tally& trial, const simulate::Tally& given) {
  return trial.completed >= given.completed &&
         trial.queue.p95 <= given.queue.p95 + std::max<Duration>(given.queue.p95 / 20, 1s);
}

}  // namespace

std::string_view to_text(Advice::Kind kind) {
  constexpr std::array names{"RequestsTooLarge", "RequestsTooSmall", "SmallerPool", "Spare", "Schedule"};
  return names.at(std::to_underlying(kind));
}

std::vector<Advice> spares_to_try(std::span<const Studied> pools, std::size_t pool) {
  if (pools[pool].span() < least_span_for_spares) return {};
  const std::vector<const history::Record*>& records = pools[pool].records;
  const model::ReserveSpec& reserve = pools[pool].pool->spec->reserve;
  const int batch = usual_batch(records);
  const std::string evidence = formatted("Of {}, nine in ten came at a rate of at most {} a minute.",
                                         counted(std::ssize(records), "job"), batch);
  std::vector<Advice> all;
  for (const int spare : std::set{1, (batch + 1) / 2, batch}) {
    if (spare == reserve.spare) continue;
    all.push_back({Advice::Kind::spare, pool,
                   formatted("Keep {} instead of {}.", counted(spare, "spare slot"), reserve.spare), evidence,
                   reserve_patch({{"spare", spare}})});
  }
  const auto window = reserve.schedules.empty() ? busy_window(pools[pool]) : std::nullopt;
  if (window && batch > 1) all.push_back(schedule_for(pool, *window, batch, evidence));
  return all;
}

std::optional<std::size_t> choose_spare(std::size_t pool, const simulate::Replay& as_given,
                                        std::span<const simulate::Replay> trials) {
  const simulate::Tally& given = as_given.pools[pool];
  std::vector<std::size_t> sound;
  Duration quickest = given.queue.p95;
  for (std::size_t trial = 0; trial < trials.size(); ++trial) {
    if (!is_no_slower(trials[trial].pools[pool], given) || !is_no_slower(trials[trial].all, as_given.all)) continue;
    sound.push_back(trial);
    quickest = std::min(quickest, trials[trial].pools[pool].queue.p95);
  }
  const bool cuts_waits = given.queue.p95 - quickest >= std::max(least_gain, given.queue.p95 / 5);
  std::erase_if(sound, [&](std::size_t trial) {
    const simulate::Tally& tally = trials[trial].pools[pool];
    return cuts_waits ? tally.queue.p95 > quickest + (quickest / 10)
                      : tally.unused_cpu_hours >= given.unused_cpu_hours * 0.8;
  });
  if (sound.empty()) return std::nullopt;
  return std::ranges::min(sound, {}, [&](std::size_t trial) { return trials[trial].pools[pool].unused_cpu_hours; });
}

}  // namespace berth::forecast
