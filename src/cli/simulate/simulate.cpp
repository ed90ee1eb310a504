#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <ranges>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "cli/history/source.hpp"
#include "cli/output.hpp"
#include "cli/simulate/files.hpp"
#include "cli/simulate/flags.hpp"
#include "cli/simulate/runs.hpp"
#include "forecast/advice/past.hpp"
#include "forecast/charts.hpp"
#include "forecast/generator.hpp"
#include "forecast/page.hpp"
#include "forecast/tables.hpp"
#include "net/loop.hpp"
#include "simulate/relay.hpp"

namespace berth::cli {
namespace {

using forecast::Forecast;
using Settings = SimulateSettings;

bool only_writes_trace(const Settings& settings) {
  return !settings.trace_copy.empty() && settings.choice.files.empty() && !settings.choice.live;
}

/// No output may replace an input or the other output, and a trace that is read twice would double its jobs.
Result<> check_files_differ(const Settings& settings) {
  std::set<std::filesystem::path> seen;
  const auto is_new = [&](const std::string& path) {
    std::error_code unresolved;
    const auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path, unresolved), unresolved);
    return path.empty() || path == "-" || unresolved || seen.insert(resolved).second;
  };
  std::ranges::for_each(settings.choice.files, is_new);
  is_new(settings.history.value_or(""));
  for (const std::string& path : settings.traces) {
    if (!is_new(path)) return fail(formatted("--trace: {} is given twice", printable(path)));
  }
  for (const std::string& path : {settings.report, settings.trace_copy}) {
    if (!is_new(path))
      return fail(formatted("{} is given twice, and would be overwritten; name another file", printable(path)));
  }
  return {};
}

Result<> check_usage(const Settings& settings) {
  const auto sources = std::ranges::count(
      std::array{!settings.traces.empty(), !settings.demands.empty(), settings.history.has_value()}, true);
  if (sources == 0) return fail("jobs are needed: give --trace FILE or --history, or --generate to make some up");
  if (sources > 1)
    return fail(settings.history ? "--history cannot go with --trace or --generate"
                                 : "--trace and --generate cannot go together");
  if (std::ranges::count(settings.traces, "-") + std::ranges::count(settings.choice.files, "-") > 1)
    return fail("only one file can be standard input");
  if (settings.report == "-" || (settings.trace_copy == "-" && !only_writes_trace(settings)))
    return fail("standard output is for the results; name a file");
  if (only_writes_trace(settings) && (settings.sweep || settings.target || !settings.report.empty()))
    return fail("with --write-trace, give -f or --live to simulate as well");
  for (const std::string& path : {settings.report, settings.trace_copy}) {
    if (auto writable = path.empty() ? Result<>() : check_writable(path); !writable) return writable;
  }
  return check_files_differ(settings);
}

void warn_of_idle_flags(const Settings& settings) {
  const auto warn = [](const std::set<std::string>& flags, std::string_view source) {
    for (const std::string& flag : flags) complain(success, formatted("{} has no effect without {}.", flag, source));
  };
  if (settings.traces.empty()) warn(settings.flags_for_traces, "--trace");
  if (settings.demands.empty()) warn(settings.flags_for_demands, "--generate");
}

Result<forecast::Trace> generate(const Settings& settings, const std::vector<simulate::PoolModel>& pools) {
  const auto days = static_cast<int>(settings.days);
  std::vector<forecast::Demand> demands;
  for (const std::string& text : settings.demands) {
    const auto demand = forecast::parse_demand(text, days);
    if (!demand) return fail(demand.error());
    const std::size_t before = demands.size();
    if (!demand->labels.empty()) demands.push_back(*demand);
    for (const simulate::PoolModel& pool : pools) {
      if (demand->labels.empty() && !pool.spec->workers)
        demands.push_back({lowercase(pool.spec->github.scale_set_name), demand->jobs, demand->mean_duration});
    }
    if (demands.size() == before)
      return fail(formatted("there is no RunnerPool, so name a label, as in linux={}", text));
  }
  return forecast::generate_trace(demands, days, static_cast<std::uint64_t>(settings.seed));
}

std::expected<forecast::Trace, ExitCode> recall(const Settings& settings, ModelCluster& cluster) {
  history::Query query = settings.records;
  query.space = settings.choice.space;
  query.limit = history::Query::most_records;
  const auto archive = open_history(*settings.history, settings.choice.cluster, query);
  if (!archive) return std::unexpected(archive.error());
  forecast::Past past;
  std::set<std::string> clusters;
  do {
    const auto page = net::run_until_done((*archive)->find(query));
    if (!page) return std::unexpected(complain(failure, page.error()));
    for (const history::Record& record : page->records) {
      past.add(record);
      clusters.insert(history::PoolName(record.pool).cluster);
    }
    if (const auto one = check_one_cluster(clusters); !one) return std::unexpected(complain(bad_usage, one.error()));
    query.cursor = page->cursor;
  } while (!query.cursor.empty());
  const simulate::Timings& timings = cluster.scenario.timings = past.fitted(settings.timings);
  if (timings.pod_start != settings.timings.pod_start || timings.runner_connect != settings.timings.runner_connect) {
    cluster.notes.push_back(formatted(
        "As in the records, a pod is bound in {} and starts in {}, and a runner connects in {}.",
        format_duration(timings.binding), format_duration(timings.pod_start), format_duration(timings.runner_connect)));
  } else {
    cluster.notes.push_back(formatted(
        "Not from the records, which may have too few starts: a pod starts in {}, and a runner connects in {}.",
        format_duration(timings.pod_start), format_duration(timings.runner_connect)));
  }
  if (timings.hook_start != settings.timings.hook_start) {
    cluster.notes.push_back(formatted("As in the records, a workflow pod is made {} after its job starts.",
                                      format_duration(timings.hook_start)));
  }
  if (std::string waits = past.real_waits(); !waits.empty()) cluster.notes.push_back(std::move(waits));
  forecast::Trace trace = past.take_trace();
  if (!trace.jobs.empty()) return trace;
  return std::unexpected(complain(bad_usage, "the records have no job that ran since " + format_time(*query.since)));
}

/// Records also say how long runners take to start, so they may change the scenario.
std::expected<forecast::Trace, ExitCode> take_trace(const Settings& settings, ModelCluster& cluster) {
  const auto refuse = [&](const std::string& error) {
    return complain(bad_usage, (settings.traces.empty() ? "--generate: " : "") + error);
  };
  const auto read = [&] {
    return settings.traces.empty() ? generate(settings, cluster.scenario.pools)
                                   : read_trace_files(settings.traces, settings.reading);
  };
  auto trace = settings.history ? recall(settings, cluster) : read().transform_error(refuse);
  if (!trace) return trace;
  if (!settings.trace_copy.empty()) {
    const auto written = write_output(settings.trace_copy, [&](std::FILE* file) {
      forecast::write_trace(*trace, [&](std::string_view text) { std::fwrite(text.data(), 1, text.size(), file); });
    });
    if (!written) return std::unexpected(complain(failure, written.error()));
  }
  return std::move(*trace);
}

/// The trials to run. Combinations that the API server would refuse are left out, with a note.
Result<forecast::Sweep> plan_sweep(const Settings& settings, ModelCluster& cluster) {
  const auto ranges = settings.ranges.empty() ? forecast::usual_ranges(cluster.objects) : settings.ranges;
  auto combinations = forecast::combine(ranges, cluster.objects);
  if (!combinations) return fail(combinations.error());
  forecast::Sweep sweep{
      .objects = cluster.objects,
      .trials = {forecast::Trial()},
      .target = settings.target,
      .destination = {settings.choice.cluster.kubeconfig, settings.choice.cluster.context, settings.choice.space}};
  for (const std::string& range : ranges) sweep.names.emplace_back(trim(range.substr(0, range.find('='))));
  std::vector<std::string> refusals;
  for (forecast::Combination& combination : *combinations) {
    const auto scenario = with_patches(cluster, combination.patches);
    forecast::Trial trial{std::move(combination)};
    if (scenario) {
      sweep.trials.push_back(std::move(trial));
    } else {
      refusals.push_back(formatted("{} ({})", forecast::settings_text(sweep, trial), scenario.error()));
    }
  }
  if (sweep.trials.size() == 1) return fail("no combination is valid, not " + refusals.front());
  for (const forecast::Patch& patch : sweep.trials.back().settings.patches) {
    const JsonView object = cluster.objects[patch.object];
    if (forecast::is_overridden(object, patch.body))
      cluster.notes.push_back(formatted("While a schedule of {} is open, it overrides the sweep's values.",
                                        object["metadata"]["name"].view()));
  }
  if (!refusals.empty())
    cluster.notes.push_back(formatted("The sweep leaves out {}, such as {}.",
                                      counted(std::ssize(refusals), "invalid combination"), refusals.front()));
  return sweep;
}

void record(forecast::Trial& trial, const simulate::Replay& replay) {
  trial.tally = replay.all;
  trial.pools = replay.pools;
}

std::size_t threads_of(const Settings& settings) {
  return settings.threads > 0 ? settings.threads : std::thread::hardware_concurrency();
}

/// Each run writes only its own result, so the number of threads changes nothing.
void replay_as_given(const Settings& settings, const ModelCluster& cluster, const simulate::Workload& workload,
                     Forecast& forecast) {
  using simulate::Policy;
  const simulate::Course course =
      settings.in_one_piece ? simulate::Course{{{0, workload.jobs.size()}}} : simulate::course_of(workload);
  std::map<Policy, simulate::Relay> relays;
  relays.try_emplace(Policy::berth, &cluster.scenario, &workload, course);
  if (!settings.without_arc) relays.try_emplace(Policy::fixed_maximum, &cluster.scenario, &workload, course);
  while (true) {
    std::vector<Run> runs;
    for (auto& [policy, relay] : relays) {
      for (const std::size_t leg : relay.next_legs())
        runs.emplace_back([&, leg](const auto& tell) { relay.run(leg, {policy, forecast.seed, tell}); });
    }
    if (runs.empty()) break;
    run_all(runs, std::ssize(workload.jobs), threads_of(settings), false);
  }
  std::size_t legs = 0;
  for (auto& [policy, relay] : relays) {
    legs = std::max(legs, relay.legs());
    (policy == Policy::berth ? forecast.berth : forecast.arc.emplace()) = std::move(relay).result();
  }
  if (legs > 1) {
    forecast.notes.push_back(formatted(
        "To use several cores, the trace was replayed in {} legs that overlap. --in-one-piece replays it whole.",
        legs));
  }
}

/// Its runs keep the cores busy, so each is in one piece.
void replay_sweep(const Settings& settings, const ModelCluster& cluster, const simulate::Workload& workload,
                  Forecast& forecast) {
  using simulate::Policy;
  const auto replay = [&](const simulate::Scenario& scenario, Policy policy, const auto& on_progress) {
    return simulate::replay(scenario, workload, {policy, forecast.seed, on_progress});
  };
  std::vector<Run> runs{[&](const auto& tell) { forecast.berth = replay(cluster.scenario, Policy::berth, tell); }};
  if (!settings.without_arc)
    runs.emplace_back([&](const auto& tell) { forecast.arc = replay(cluster.scenario, Policy::fixed_maximum, tell); });
  for (std::size_t index = 1; index < forecast.sweep->trials.size(); ++index) {
    runs.emplace_back([&, trial = &forecast.sweep->trials[index]](const auto& tell) {
      record(*trial, replay(*with_patches(cluster, trial->settings.patches), Policy::berth, tell));
    });
  }
  run_all(runs, std::ssize(workload.jobs), threads_of(settings), true);
  record(forecast.sweep->trials.front(), forecast.berth);
  for (const std::size_t pool : forecast::excuse_hopeless_pools(*forecast.sweep)) {
    forecast.notes.push_back(formatted("No setting runs any job of {}, so the sweep does not judge by those.",
                                       printable(cluster.scenario.pools[pool].key.text())));
  }
}

std::string table_text(forecast::Table table) {
  for (std::string& heading : table.front())
    std::ranges::transform(heading, heading.begin(),
                           [](char letter) { return static_cast<char>(std::toupper(letter)); });
  return to_table(table);
}

std::string to_plain_text(const Forecast& forecast) {
  std::vector parts{forecast::introduction(forecast) + "\n", table_text(forecast::summary_table(forecast))};
  if (forecast.arc) parts.push_back(std::string(forecast::arc_caveat) + "\n");
  for (auto& table : std::array{forecast::pool_table(forecast), forecast::group_table(forecast),
                                forecast::unmatched_table(forecast)}) {
    if (table.size() > 1) parts.push_back(table_text(std::move(table)));
  }
  if (forecast.sweep) {
    parts.push_back(forecast::to_terminal(forecast::sweep_chart(forecast)));
    parts.push_back(table_text(forecast::sweep_table(forecast)));
  }
  if (forecast.sweep && forecast.sweep->target) {
    const forecast::Verdict verdict = forecast::verdict(forecast);
    parts.push_back(verdict.sentence + "\n" + (verdict.commands.empty() ? "" : indented(join(verdict.commands, "\n"))));
  }
  return join(parts, "\n");
}

ExitCode show(const Settings& settings, const Forecast& forecast) {
  print(settings.output == "table" ? to_plain_text(forecast) : to_format(forecast::to_json(forecast), settings.output));
  if (settings.report.empty()) return success;
  const std::string page = forecast::to_page(forecast);
  const auto written =
      write_output(settings.report, [&](std::FILE* file) { std::fwrite(page.data(), 1, page.size(), file); });
  return written ? success : complain(failure, written.error());
}

std::string source_of(const Settings& settings) {
  if (settings.history) return "the job records";
  if (settings.traces.empty()) return formatted("a generated trace (seed {})", settings.seed);
  if (settings.traces.size() > 1) return counted(std::ssize(settings.traces), "file");
  return settings.traces.front() == "-" ? "standard input" : printable(settings.traces.front());
}

ExitCode run_simulation(const Settings& settings) {
  if (const auto usable = check_usage(settings); !usable) return complain(bad_usage, usable.error());
  warn_of_idle_flags(settings);
  if (ModelCluster none; only_writes_trace(settings)) return take_trace(settings, none).error_or(success);
  const auto survey = take_survey(settings.choice);
  if (!survey) return survey.error();
  auto cluster = model_cluster(*survey, settings.facts);
  if (!cluster) return complain(bad_usage, cluster.error());
  cluster->scenario.timings = settings.timings;
  cluster->scenario.new_pod_scale_up_delay = settings.new_pod_scale_up_delay;

  Forecast forecast{
      .scenario = cluster->scenario, .source = source_of(settings), .seed = static_cast<std::uint64_t>(settings.seed)};
  if (settings.sweep || settings.target) {
    auto sweep = plan_sweep(settings, *cluster);
    if (!sweep) return complain(bad_usage, "--sweep: " + sweep.error());
    forecast.sweep = std::move(*sweep);
  }
  auto trace = take_trace(settings, *cluster);
  if (!trace) return trace.error();
  forecast.scenario.timings = cluster->scenario.timings;
  forecast.left_out = trace->left_out;
  forecast::Routed routed = forecast::route(std::move(*trace), cluster->scenario.pools);
  forecast.unmatched = std::move(routed.unmatched);
  if (routed.workload.jobs.empty())
    return complain(bad_usage, formatted("no RunnerPool has the labels of any of the {}. A pool has only its scale "
                                         "set's name; add any others, such as self-hosted, to github.labels\n{}",
                                         counted(forecast.unmatched_jobs(), "job"),
                                         trim(table_text(forecast::unmatched_table(forecast)))));
  if (!settings.choice.pools.empty() || (!settings.choice.space.empty() && !forecast.unmatched.empty()))
    cluster->notes.emplace_back(
        "Pools that were not chosen take no room; if they share nodes, waits come out too short.");
  forecast.notes = cluster->notes;
  for (const std::string& note : forecast.notes) complain(success, note);
  (forecast.sweep ? replay_sweep : replay_as_given)(settings, *cluster, routed.workload, forecast);
  for (const std::string& note : forecast.notes | std::views::drop(cluster->notes.size())) complain(success, note);
  return show(settings, forecast);
}

}  // namespace

Command simulate_command() {
  const auto settings = std::make_shared<Settings>();
  Command command{.name = "simulate",
                  .summary = "Replay jobs with no cluster, and show what settings cost in queue time and nodes",
                  .action = [settings] { return run_simulation(*settings); }};
  add_simulate_flags(command, settings.get());
  return command;
}

}  // namespace berth::cli
