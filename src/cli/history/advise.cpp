// `berth advise`: better settings from the records, each tried in the simulator.

#include <algorithm>
#include <cmath>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/history/source.hpp"
#include "cli/output.hpp"
#include "cli/simulate/cluster.hpp"
#include "cli/simulate/runs.hpp"
#include "forecast/advice/advice.hpp"
#include "forecast/advice/past.hpp"
#include "history/reports/story.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

using forecast::Advice;
using forecast::Studied;
using history::Record;
using simulate::Replay;

/// Each piece of advice costs a simulation of all these jobs.
constexpr std::int64_t most_records = 20'000;
constexpr std::size_t most_pools = 8;

struct AdviseSettings {
  SurveyChoice choice{.with_groups = true};
  std::string location;
  history::Query query;
  std::string format;
};

struct Study {
  ModelCluster cluster;
  /// Each pool's are in order, the oldest first once they are sorted.
  std::vector<Record> records;
  std::vector<Studied> pools;
  std::vector<std::string> notes;

  [[nodiscard]] std::optional<std::size_t> pool_of(const Record& record) const {
    const history::PoolName name(record.pool);
    const auto found = std::ranges::find_if(cluster.scenario.pools, [&](const simulate::PoolModel& pool) {
      // A pool in a file may name no namespace.
      return !pool.spec->workers && pool.key.name.text() == name.name &&
             (pool.key.space.empty() || pool.key.space.text() == name.space);
    });
    if (found == cluster.scenario.pools.end() || !forecast::replayable(record)) return std::nullopt;
    return found - cluster.scenario.pools.begin();
  }

  [[nodiscard]] simulate::Workload workload(const Advice& advice) const {
    simulate::Workload load;
    for (std::size_t pool = 0; pool < pools.size(); ++pool) {
      if (pools[pool].pool->spec->workers) continue;
      load.routes.push_back({pool});
      std::vector<const Record*> jobs = pools[pool].records;
      std::erase_if(jobs, [&](const Record* it) { return std::ranges::binary_search(advice.moved, it); });
      if (pool == advice.to) jobs.append_range(advice.moved);
      for (const Record* record : jobs) {
        load.jobs.push_back(*forecast::replayable(*record));
        load.jobs.back().route = static_cast<std::uint32_t>(load.routes.size() - 1);
      }
    }
    std::ranges::stable_sort(load.jobs, {}, &simulate::Job::queued_at);
    return load;
  }
};

void sort_records(Study& study) {
  std::ranges::reverse(study.records);
  forecast::Past past;
  for (std::size_t pool = 0; pool < study.cluster.scenario.pools.size(); ++pool)
    study.pools.push_back({&study.cluster.scenario.pools[pool], study.cluster.objects[pool]});
  for (const Record& record : study.records) {
    past.add(record);
    if (const auto pool = study.pool_of(record)) study.pools[*pool].records.push_back(&record);
  }
  study.cluster.scenario.timings = past.fitted({});
}

bool is_named(const model::Key& pool, const std::string& name) {
  return pool.name == name || pool.text() == name;
}

/// The latest of all pools, and as many again of those that are named, whose own would span too little in a busy fleet.
Result<> read_records(history::Archive& archive, const AdviseSettings& settings, Study& study) {
  auto latest = net::run_until_done(archive.find_all(settings.query, most_records));
  if (!latest) return fail(latest.error());
  study.records = std::move(latest->records);
  if (latest->cursor.empty()) return {};

  std::vector<model::Key> named;
  for (const simulate::PoolModel& pool : study.cluster.scenario.pools) {
    const auto is_its_name = [&](const std::string& name) { return is_named(pool.key, name); };
    if (!pool.spec->workers && std::ranges::any_of(settings.choice.pools, is_its_name)) named.push_back(pool.key);
  }
  study.notes.push_back(formatted("The latest {} jobs go back to {}. {}", most_records,
                                  format_time(study.records.back().first_seen()),
                                  named.empty() ? "Name a pool to look at its earlier ones."
                                                : "Before that, only the named pools' jobs are simulated."));
  for (const model::Key& pool : named) {
    history::Query earlier = settings.query;
    earlier.cursor = latest->cursor;
    earlier.pool = pool.name;
    if (!pool.space.empty()) earlier.space = pool.space;
    auto page = net::run_until_done(archive.find_all(earlier, most_records / std::ssize(named)));
    if (!page) return fail(page.error());
    study.records.append_range(std::move(page->records));
  }
  return {};
}

/// The busiest of the chosen pools that have enough jobs.
std::vector<std::size_t> pools_to_study(Study& study, const std::vector<std::string>& names) {
  std::vector<std::size_t> chosen;
  for (std::size_t index = 0; index < study.pools.size(); ++index) {
    const Studied& pool = study.pools[index];
    const model::Key& key = pool.pool->key;
    const auto is_its_name = [&](const std::string& name) { return is_named(key, name); };
    if (pool.pool->spec->workers || (!names.empty() && std::ranges::none_of(names, is_its_name))) continue;
    if (pool.records.size() < forecast::least_jobs) {
      study.notes.push_back(formatted("{} has too little data: {}, and advice needs {}.", key.text(),
                                      counted(std::ssize(pool.records), "job"), forecast::least_jobs));
      continue;
    }
    if (pool.measured() < forecast::least_jobs) {
      study.notes.push_back(
          formatted("{} has too little data on use: the metrics API has measured {} of its jobs, and "
                    "advice on requests needs {}.",
                    key.text(), pool.measured(), forecast::least_jobs));
    }
    if (pool.span() < forecast::least_span_for_schedules) {
      study.notes.push_back(formatted("{} has too little data for advice on {}.", key.text(),
                                      pool.span() < forecast::least_span_for_spares
                                          ? "spares, which needs a day's jobs"
                                          : "schedules, which needs three days' jobs"));
    }
    chosen.push_back(index);
  }
  std::ranges::stable_sort(chosen, std::greater(), [&](std::size_t pool) { return study.pools[pool].records.size(); });
  if (chosen.size() > most_pools) {
    study.notes.push_back(formatted("Only the {} busiest pools are looked at. Name any others.", most_pools));
    chosen.resize(most_pools);
  }
  return chosen;
}

/// The first is for the settings as they are. Advice that the API server would refuse is dropped.
std::vector<Replay> simulate_all(const Study& study, std::vector<Advice>& candidates) {
  const auto scenario_for = [&](const Advice& advice) {
    return with_patches(study.cluster, {{advice.pool, advice.patch}});
  };
  std::erase_if(candidates, [&](const Advice& advice) { return !scenario_for(advice); });
  std::vector<Replay> replays(candidates.size() + 1);
  std::vector<Run> runs;
  runs.reserve(replays.size());
  for (std::size_t index = 0; index < replays.size(); ++index) {
    runs.emplace_back([&, index](const auto& tell) {
      const Advice advice = index == 0 ? Advice() : candidates[index - 1];
      replays[index] = simulate::replay(*scenario_for(advice), study.workload(advice), {.on_progress = tell});
    });
  }
  run_all(runs, std::ssize(study.records), std::thread::hardware_concurrency(), false);
  return replays;
}

JsonObject figures_of(const Replay& replay, const Advice& advice) {
  // A move changes two pools.
  const simulate::Tally& tally = advice.moved.empty() ? replay.pools[advice.pool] : replay.all;
  const auto seconds = [](Duration wait) { return std::chrono::duration<double>(wait).count(); };
  return {{"p50Seconds", seconds(tally.queue.p50)},    {"p95Seconds", seconds(tally.queue.p95)},
          {"lostJobs", tally.total - tally.completed}, {"unusedCpuHours", tally.unused_cpu_hours},
          {"nodeHours", replay.all.node_hours},        {"cost", replay.all.cost}};
}

Json describe_advice(const AdviseSettings& settings, const Study& study, const Advice& advice, const Replay& before,
                     const Replay& after) {
  const Studied& pool = study.pools[advice.pool];
  const forecast::Destination destination{settings.choice.cluster.kubeconfig, settings.choice.cluster.context,
                                          settings.choice.space};
  JsonObject object{{"kind", to_text(advice.kind)},
                    {"namespace", pool.pool->key.space},
                    {"pool", pool.pool->key.name},
                    {"summary", printable(advice.summary, 1000)},
                    {"evidence", advice.evidence}};
  object["simulated"] = {{"before", figures_of(before, advice)}, {"after", figures_of(after, advice)}};
  object["patch"] = advice.patch.empty() ? Json() : Json(advice.patch);
  object["apply"] =
      advice.patch.empty() ? advice.edit : forecast::patch_command(pool.object, advice.patch, destination);
  return object;
}

std::string advice_in_words(JsonView advice) {
  std::vector<std::vector<std::string>> rows{
      {"SIMULATED", "P50 WAIT", "P95 WAIT", "LOST", "UNUSED CPU-HOURS", "NODE-HOURS", "COST"}};
  for (const std::string_view when : {"before", "after"}) {
    const JsonView it = advice["simulated"][when];
    const auto wait = [&](std::string_view key) {
      return history::rounded(Duration(std::llround(it[key].number() * 1000)));
    };
    const auto amount = [&](std::string_view key) { return formatted("{:.2f}", it[key].number()); };
    rows.push_back({std::string(when), wait("p50Seconds"), wait("p95Seconds"), it["lostJobs"].scalar(),
                    amount("unusedCpuHours"), amount("nodeHours"), it["cost"].number() > 0 ? amount("cost") : "-"});
  }
  return formatted(
      "{}: {}\n{}", model::Key{advice["namespace"].string(), advice["pool"].string()}.text(), advice["summary"].view(),
      indented(formatted("{}\n\n{}\n{}", advice["evidence"].view(), to_table(rows), advice["apply"].view())));
}

JsonArray find_advice(const AdviseSettings& settings, Study& study) {
  std::vector<Advice> candidates;
  for (const std::size_t pool : pools_to_study(study, settings.choice.pools)) {
    for (const auto advise : {forecast::advise_on_requests, forecast::advise_on_moves, forecast::spares_to_try})
      candidates.append_range(advise(study.pools, pool));
  }
  JsonArray items;
  if (candidates.empty()) return items;
  const std::vector<Replay> replays = simulate_all(study, candidates);
  const auto is_on_spares = [](const Advice& it) { return it.kind >= Advice::Kind::spare; };
  for (std::size_t first = 0, end = 1; first < candidates.size(); first = end++) {
    const Advice& advice = candidates[first];
    while (is_on_spares(advice) && end < candidates.size() && is_on_spares(candidates[end]) &&
           candidates[end].pool == advice.pool)
      ++end;
    const auto best = is_on_spares(advice) ? forecast::choose_spare(advice.pool, replays.front(),
                                                                    std::span(replays).subspan(first + 1, end - first))
                                           : 0;
    if (best)
      items.push_back(
          describe_advice(settings, study, candidates[first + *best], replays.front(), replays[first + *best + 1]));
  }
  return items;
}

ExitCode advise(AdviseSettings settings) {
  settings.query.space = settings.choice.space;
  const auto archive = open_history(settings.location, settings.choice.cluster, settings.query);
  if (!archive) return archive.error();
  // The pools that are not asked about take room all the same.
  SurveyChoice whole = settings.choice;
  whole.pools.clear();
  const auto survey = take_survey(whole);
  if (!survey) return survey.error();
  for (const std::string& name : settings.choice.pools) {
    if (std::ranges::none_of(survey->pools, [&](const SurveyedPool& pool) { return is_named(pool.key, name); }))
      return complain(bad_usage, formatted("there is no pool named \"{}\"", printable(name, 70)));
  }
  auto cluster = model_cluster(*survey, {});
  if (!cluster) return complain(bad_usage, cluster.error());
  Study study{.cluster = std::move(*cluster)};
  study.notes = study.cluster.notes;
  if (const auto read = read_records(**archive, settings, study); !read) return complain(failure, read.error());
  std::set<std::string> clusters;
  for (const Record& record : study.records) clusters.insert(history::PoolName(record.pool).cluster);
  if (const auto one = check_one_cluster(clusters); !one) return complain(bad_usage, one.error());
  sort_records(study);
  const JsonArray items = find_advice(settings, study);
  if (settings.format != "table") {
    print(to_format(JsonObject{{"items", items}, {"notes", to_json(study.notes)}}, settings.format));
    return success;
  }
  std::vector<std::string> parts;
  for (const JsonView advice : items) parts.push_back(advice_in_words(advice));
  if (parts.empty()) parts.push_back(formatted("No advice from {}.\n", counted(std::ssize(study.records), "record")));
  if (!study.notes.empty()) parts.push_back(join(study.notes, "\n") + "\n");
  print(join(parts, "\n"));
  return success;
}

}  // namespace

Command advise_command() {
  const auto settings = std::make_shared<AdviseSettings>();
  Command command{.name = "advise",
                  .summary = "Suggest better requests, pools, spares and schedules, from the job records",
                  .action = [settings] { return advise(*settings); }};
  add_survey_flags(command, &settings->choice);
  command.add(reading_history_flag(&settings->location));
  command.add(text_flag("--cluster-name", "NAME", "Only this one of the clusters that share the store",
                        &settings->query.cluster));
  add_period_flags(command, &settings->query, "14d");
  command.add(output_flag({"table", "json", "yaml"}, &settings->format));
  return command;
}

}  // namespace berth::cli
