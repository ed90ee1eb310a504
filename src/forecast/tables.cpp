#include "forecast/tables.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace berth::forecast {
namespace {

using Row = std::vector<std::string>;
using simulate::Replay;
using simulate::Tally;

std::vector<std::pair<std::string, const Replay*>> policies(const Forecast& forecast) {
  std::vector<std::pair<std::string, const Replay*>> all{{"Berth", &forecast.berth}};
  if (forecast.arc) all.emplace_back(arc_name, &*forecast.arc);
  return all;
}

std::string hours_text(double hours) {
  return formatted("{:.{}f}", hours, hours < 10 ? 2 : 1);
}

std::string cost_text(const Forecast& forecast, double cost) {
  return forecast.has_prices() ? formatted("{:.2f}", cost) : "-";
}

Row figure_cells(const Forecast& forecast, const Tally& tally) {
  const auto wait = [&](Duration time) { return tally.completed > 0 ? wait_text(time) : "-"; };
  return {std::to_string(tally.completed),
          std::to_string(tally.total - tally.completed),
          std::to_string(tally.stranded),
          wait(tally.queue.p50),
          wait(tally.queue.p95),
          wait(tally.queue.p99),
          hours_text(tally.node_hours),
          cost_text(forecast, tally.cost),
          hours_text(tally.unused_cpu_hours)};
}

Row with_figure_names(Row row) {
  row.append_range(Row{"Completed", "Lost", "Stranded", "p50", "p95", "p99", "Node-hours", "Cost", "Unused CPU-hours"});
  return row;
}

std::string outcome_text(const Forecast& forecast, const Tally& tally) {
  return formatted(
      "p95 {}, {}", wait_text(tally.queue.p95),
      forecast.has_prices() ? formatted("cost {:.2f}", tally.cost) : hours_text(tally.node_hours) + " node-hours");
}

std::string why_none(const Forecast& forecast) {
  const Sweep& sweep = *forecast.sweep;
  std::string text =
      formatted("None of the {} settings tried meets a p95 of {}", sweep.trials.size(), format_duration(*sweep.target));
  const std::vector<const Trial*> best = frontier(sweep);
  if (best.empty()) return text + ": each of them loses jobs.";
  const auto droppers = std::ranges::count_if(
      sweep.trials, [&](const Trial& trial) { return trial.loses_jobs() && trial.tally.queue.p95 <= *sweep.target; });
  if (droppers > 0) text += formatted(" without losing jobs, as {} would", droppers);
  return formatted("{}. The quickest is {} ({}).", text, settings_text(sweep, *best.back()),
                   outcome_text(forecast, best.back()->tally));
}

/// The cheapest settings are often these, and they give up what Berth is for.
bool takes_jobs_ahead_of_room(const Patch& patch) {
  const Json body = patch.body;
  const JsonView reserve = JsonView(body)["spec"]["reserve"];
  return reserve["spare"].integer(1) == 0 || reserve["floor"].integer(0) > 0;
}

}  // namespace

std::string wait_text(Duration wait) {
  if (wait >= 1min) return format_duration(std::chrono::round<std::chrono::seconds>(wait));
  return formatted("{}s", std::round(static_cast<double>(wait.count()) / 100) / 10);
}

std::string settings_text(const Sweep& sweep, const Trial& trial) {
  std::vector<std::string> parts;
  parts.reserve(trial.settings.values.size());
  for (std::size_t index = 0; index < trial.settings.values.size(); ++index)
    parts.push_back(formatted("{}={}", sweep.names[index], trial.settings.values[index]));
  return parts.empty() ? "as given" : join(parts, " ");
}

std::string introduction(const Forecast& forecast) {
  const Replay& replay = forecast.berth;
  const std::int64_t unmatched = forecast.unmatched_jobs();
  std::string text = formatted("{} from {}, {} to {}.", counted(replay.all.total + unmatched, "job"), forecast.source,
                               format_time(replay.from), format_time(replay.to));
  if (unmatched > 0) text += formatted(" {} of them matched no pool.", unmatched);
  if (const std::string others = forecast.left_out.text(); !others.empty()) text += formatted(" Left out: {}.", others);
  return text;
}

Table summary_table(const Forecast& forecast) {
  Table table{{"In all"},         {"Jobs completed"}, {"Jobs lost"},  {"Jobs stranded"}, {"Queue time p50"},
              {"Queue time p95"}, {"Queue time p99"}, {"Node-hours"}, {"Cost"},          {"Unused CPU-hours"}};
  for (const auto& [name, replay] : policies(forecast)) {
    table.front().push_back(name);
    const Row column = figure_cells(forecast, replay->all);
    for (std::size_t index = 0; index < column.size(); ++index) table[index + 1].push_back(column[index]);
  }
  return table;
}

Table pool_table(const Forecast& forecast) {
  Table table{with_figure_names({"Pool", "Policy"})};
  for (std::size_t index = 0; index < forecast.scenario.pools.size(); ++index) {
    const simulate::PoolModel& pool = forecast.scenario.pools[index];
    for (const auto& [name, replay] : policies(forecast)) {
      table.push_back({printable(pool.key.text()) + (pool.spec->workers ? " (workers)" : ""), name});
      table.back().append_range(figure_cells(forecast, replay->pools[index]));
    }
  }
  return table;
}

Table group_table(const Forecast& forecast) {
  Table table{Row{"Node group", "Policy", "Boot time", "Hourly price", "Peak nodes", "Node-hours", "Cost"}};
  for (std::size_t index = 0; index < forecast.scenario.groups.size(); ++index) {
    const simulate::GroupModel& group = forecast.scenario.groups[index];
    for (const auto& [name, replay] : policies(forecast)) {
      const simulate::GroupTally& tally = replay->groups[index];
      table.push_back({group.name, name, format_duration(group.boot_time), formatted("{}", group.hourly_price),
                       std::to_string(tally.peak_nodes), hours_text(tally.node_hours),
                       cost_text(forecast, tally.cost)});
    }
  }
  return table;
}

Table unmatched_table(const Forecast& forecast) {
  constexpr std::size_t most = 20;
  Table table{Row{"Labels that match no pool", "Jobs"}};
  std::int64_t rest = 0;
  for (const Unmatched& entry : forecast.unmatched) {
    if (table.size() > most) rest += entry.jobs;
    if (table.size() <= most) table.push_back({printable(entry.labels, 120), std::to_string(entry.jobs)});
  }
  if (rest > 0) table.push_back({formatted("({} more)", forecast.unmatched.size() - most), std::to_string(rest)});
  return table;
}

Table sweep_table(const Forecast& forecast) {
  const Sweep& sweep = *forecast.sweep;
  std::vector<const Trial*> shown = frontier(sweep);
  if (!std::ranges::contains(shown, sweep.trials.data())) shown.push_back(sweep.trials.data());
  Table table{with_figure_names({"Settings"})};
  for (const Trial* trial : shown) {
    table.push_back({settings_text(sweep, *trial) + (trial == best_of(sweep) ? " (best)" : "")});
    table.back().append_range(figure_cells(forecast, trial->tally));
  }
  return table;
}

Verdict verdict(const Forecast& forecast) {
  const Sweep& sweep = *forecast.sweep;
  const Trial* best = cheapest_on_target(sweep);
  if (best == nullptr) return {why_none(forecast)};
  Verdict result{formatted(
      "The cheapest settings that meet a p95 of {} are {} ({}).", format_duration(*sweep.target),
      best->settings.patches.empty() ? "those given, so there is nothing to patch" : settings_text(sweep, *best),
      outcome_text(forecast, best->tally))};
  std::vector<std::string> slower;
  for (std::size_t pool = 0; pool < best->pools.size(); ++pool) {
    const Duration p95 = best->pools[pool].queue.p95;
    if (p95 > *sweep.target)
      slower.push_back(formatted("{} ({})", printable(forecast.scenario.pools[pool].key.text()), wait_text(p95)));
  }
  if (!slower.empty()) result.sentence += " That is over all jobs; pools that miss it: " + join(slower, ", ") + ".";
  if (best->hopeless_jobs > 0)
    result.sentence += formatted(" It leaves out {} that no setting runs.", counted(best->hopeless_jobs, "lost job"));
  const auto is_free = [](const simulate::GroupModel& group) { return group.hourly_price == 0; };
  if (forecast.has_prices() && std::ranges::any_of(forecast.scenario.groups, is_free))
    result.sentence += " Groups without a price count as free.";
  if (std::ranges::any_of(best->settings.patches, takes_jobs_ahead_of_room))
    result.sentence += " With no spare, or with a floor, a pool takes jobs before it has room for them.";
  for (const Patch& patch : best->settings.patches)
    result.commands.push_back(patch_command(sweep.objects[patch.object], patch.body, sweep.destination));
  return result;
}

}  // namespace berth::forecast
