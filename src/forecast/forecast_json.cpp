#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "forecast/forecast.hpp"

namespace berth::forecast {
namespace {

Json rounded(double value) {
  const double near = std::round(value * 1e4) / 1e4;
  return near == std::floor(near) && near < 1e15 ? Json(static_cast<std::int64_t>(near)) : Json(near);
}

Json seconds_json(Duration duration) {
  return rounded(std::chrono::duration<double>(duration).count());
}

/// Only the figures for all pools have `unmatched`.
JsonObject figures(const simulate::Tally& tally, std::optional<std::int64_t> unmatched) {
  JsonObject jobs{{"total", tally.total + unmatched.value_or(0)},
                  {"completed", tally.completed},
                  {"lost", tally.total - tally.completed},
                  {"stranded", tally.stranded}};
  if (unmatched) jobs["unmatched"] = *unmatched;
  JsonObject queue;
  for (const auto& [name, time] :
       {std::pair("p50", tally.queue.p50), std::pair("p95", tally.queue.p95), std::pair("p99", tally.queue.p99)})
    queue[name] = tally.completed > 0 ? seconds_json(time) : Json();
  return {{"jobs", std::move(jobs)},
          {"queueSeconds", std::move(queue)},
          {"nodeHours", rounded(tally.node_hours)},
          {"cost", rounded(tally.cost)},
          {"unusedCpuHours", rounded(tally.unused_cpu_hours)}};
}

void add_all(JsonObject& to, const JsonObject& more) {
  to.insert(more.begin(), more.end());
}

JsonObject policy_report(const Forecast& forecast, const simulate::Replay& replay) {
  JsonObject report = figures(replay.all, forecast.unmatched_jobs());
  JsonArray pools;
  for (std::size_t index = 0; index < replay.pools.size(); ++index) {
    const simulate::PoolModel& pool = forecast.scenario.pools[index];
    JsonObject entry{{"name", pool.key.name},
                     {"namespace", pool.key.space},
                     {"kind", pool.spec->workers ? "WorkerPool" : "RunnerPool"}};
    add_all(entry, figures(replay.pools[index], std::nullopt));
    pools.push_back(std::move(entry));
  }
  JsonArray groups;
  for (std::size_t index = 0; index < replay.groups.size(); ++index) {
    const simulate::GroupTally& group = replay.groups[index];
    groups.push_back({{"name", forecast.scenario.groups[index].name},
                      {"nodeHours", rounded(group.node_hours)},
                      {"cost", rounded(group.cost)},
                      {"peakNodes", group.peak_nodes}});
  }
  report["pools"] = std::move(pools);
  report["nodeGroups"] = std::move(groups);
  return report;
}

JsonObject trial_report(const Forecast& forecast, const Trial& trial) {
  JsonObject report;
  JsonObject& settings = object_at(report, "settings");
  for (std::size_t index = 0; index < trial.settings.values.size(); ++index)
    settings[forecast.sweep->names[index]] = trial.settings.values[index];
  add_all(report, figures(trial.tally, forecast.unmatched_jobs()));
  return report;
}

JsonObject target_report(const Forecast& forecast) {
  const Sweep& sweep = *forecast.sweep;
  const Trial* best = cheapest_on_target(sweep);
  JsonObject report{{"p95Seconds", seconds_json(*sweep.target)}, {"met", best != nullptr}};
  if (best == nullptr) return report;
  add_all(report, trial_report(forecast, *best));
  report["unrunnableJobs"] = best->hopeless_jobs;
  JsonArray& patches = array_at(report, "patches");
  for (const Patch& patch : best->settings.patches) {
    const JsonView object = sweep.objects[patch.object];
    patches.push_back({{"kind", object["kind"].view()},
                       {"namespace", object["metadata"]["namespace"].view()},
                       {"name", object["metadata"]["name"].view()},
                       {"patch", patch.body},
                       {"command", patch_command(object, patch.body, sweep.destination)}});
  }
  return report;
}

}  // namespace

Json to_json(const Forecast& forecast) {
  JsonObject report = policy_report(forecast, forecast.berth);
  JsonArray& unmatched = array_at(report, "unmatched");
  for (const Unmatched& entry : forecast.unmatched)
    unmatched.push_back({{"labels", printable(entry.labels)}, {"jobs", entry.jobs}});
  const LeftOut& left_out = forecast.left_out;
  report["leftOut"] = {{"skipped", left_out.skipped},
                       {"neverStarted", left_out.never_started},
                       {"unfinished", left_out.unfinished},
                       {"repeated", left_out.repeated}};
  report["from"] = format_time(forecast.berth.from);
  report["to"] = format_time(forecast.berth.to);
  report["seed"] = forecast.seed;
  report["notes"] = berth::to_json(forecast.notes);
  if (forecast.arc) {
    JsonObject& arc = object_at(report, "arcModel");
    arc["note"] = arc_caveat;
    add_all(arc, policy_report(forecast, *forecast.arc));
  }
  if (!forecast.sweep) return report;

  const std::vector<const Trial*> best = frontier(*forecast.sweep);
  JsonArray& trials = array_at(report, "sweep");
  for (const Trial& trial : forecast.sweep->trials) {
    JsonObject entry = trial_report(forecast, trial);
    entry["frontier"] = std::ranges::contains(best, &trial);
    trials.push_back(std::move(entry));
  }
  if (forecast.sweep->target) report["target"] = target_report(forecast);
  return report;
}

}  // namespace berth::forecast
