#include "forecast/page.hpp"

#include "base/text.hpp"
#include "forecast/charts.hpp"
#include "forecast/tables.hpp"

namespace berth::forecast {
namespace {

constexpr std::string_view head = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Berth simulation</title>
<style>
:root {
  color-scheme: light dark;
  --page: #f4f5f7; --card: #fff; --edge: #dfe2e8; --text: #1a1f29; --muted: #5d6675;
  --berth: #2f6fd6; --arc: #d9730d; --best: #1c9c83; --chosen: #8a55d6; --other: #a6adba; --losing: #d3303c;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1117; --card: #161b23; --edge: #2a313d; --text: #e4e8ee; --muted: #98a2b3;
    --berth: #4f8ef0; --arc: #f0a04b; --best: #3cc7ab; --chosen: #b78cf5; --other: #596273; --losing: #f76d76;
  }
}
.berth { --tone: var(--berth); } .arc { --tone: var(--arc); } .best { --tone: var(--best); }
.chosen { --tone: var(--chosen); } .other { --tone: var(--other); } .losing { --tone: var(--losing); }
.target { --tone: var(--muted); stroke-dasharray: 4 4; }
* { box-sizing: border-box; margin: 0; }
body {
  max-width: 1240px; margin: 0 auto; padding: 24px 20px; background: var(--page); color: var(--text);
  font: 14px/1.45 system-ui, "Inter", "Segoe UI", sans-serif; font-variant-numeric: tabular-nums;
  overflow-wrap: anywhere;
}
h1 { font-size: 22px; } h2 { font-size: 17px; margin-top: 28px; } h3 { font-size: 14px; }
p, dd { color: var(--muted); } p { margin-top: 6px; } #verdict { color: var(--text); font-weight: 600; }
.cards { display: grid; gap: 12px; grid-template-columns: repeat(auto-fit, minmax(min(460px, 100%), 1fr)); margin-top: 12px; }
figure, .card, pre, dl { background: var(--card); border: 1px solid var(--edge); border-radius: 8px; padding: 12px 16px; }
section > .card, .wide, .narrow, pre, dl { margin-top: 12px; }
@media (min-width: 721px) { .narrow { display: none; } }
@media (max-width: 720px) { .wide { display: none; } #sweep .name { min-width: 11em; white-space: normal; } }
.card, pre { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; overflow-wrap: normal; }
th, td { padding: 6px 8px; text-align: right; white-space: nowrap; }
th { color: var(--muted); font-weight: 600; } td { border-top: 1px solid var(--edge); }
.name { text-align: left; white-space: pre; }
figcaption, figcaption ul { display: flex; flex-wrap: wrap; gap: 2px 14px; justify-content: space-between; padding: 0; }
figcaption li { list-style: none; color: var(--muted); }
figcaption li::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 5px; border-radius: 50%; background: var(--tone); }
figcaption .target::before { width: 0; border-left: 2px dotted var(--tone); border-radius: 0; background: none; }
figcaption .losing::before, figcaption .chosen::before { border: 2px solid var(--tone); background: none; }
svg { display: block; width: 100%; margin-top: 6px; }
text { fill: var(--muted); font-size: 12px; }
.grid { stroke: var(--edge); }
polyline { fill: none; stroke: var(--tone); stroke-width: 1.5; stroke-linejoin: round; }
circle { fill: var(--tone); }
.losing circle { fill: transparent; stroke: var(--tone); }
.berth circle, .arc circle, .chosen circle { r: 7px; stroke: var(--card); stroke-width: 2; }
.chosen circle { r: 10px; fill: transparent; stroke: var(--tone); stroke-width: 3; }
dl { display: grid; grid-template-columns: minmax(90px, max-content) 1fr; gap: 6px 16px; } dt { font-weight: 600; }
</style>
)html";

std::string element(std::string_view name, std::string_view text, std::string_view attributes = "") {
  return formatted("<{0}{1}>{2}</{0}>", name, attributes, escape_html(text));
}

/// The first `names` columns hold text, and the others figures.
std::string table_card(std::string_view id, const Table& table, std::size_t names) {
  std::string rows;
  for (const auto& row : table) {
    rows += "<tr>";
    for (std::size_t column = 0; column < row.size(); ++column)
      rows += element(&row == table.data() ? "th" : "td", row[column], column < names ? R"( class="name")" : "");
    rows += "</tr>\n";
  }
  return formatted("<div class=\"card\"><table id=\"{}\">\n{}</table></div>\n", id, rows);
}

std::string section(std::string_view title, std::string_view body) {
  return formatted("<section>{}\n{}</section>\n", element("h2", title), body);
}

std::string cards(std::string_view body) {
  return formatted("<div class=\"cards\">\n{}</div>\n", body);
}

std::string sweep_section(const Forecast& forecast) {
  std::string body =
      element("p", formatted("{} settings were tried. Point at a dot for its figures.", forecast.sweep->trials.size()));
  if (forecast.sweep->target) {
    const Verdict found = verdict(forecast);
    body += element("p", found.sentence, R"( id="verdict")");
    if (!found.commands.empty()) body += element("pre", join(found.commands, "\n"));
  }
  // A drawing's text shrinks with it, so a phone gets one of its own.
  const Chart chart = sweep_chart(forecast);
  body += formatted(R"(<div class="wide">{}</div><div class="narrow">{}</div>)", to_html(chart, 1160, 420),
                    to_html(chart, 340, 360));
  return section("Sweep", body + table_card("sweep", sweep_table(forecast), 1));
}

std::string timelines(const Forecast& forecast) {
  using simulate::Sample;
  std::string body;
  for (const Chart& chart : {timeline_chart(forecast, "Running jobs", "Jobs", &Sample::running_jobs),
                             timeline_chart(forecast, "Waiting jobs", "Jobs", &Sample::waiting_jobs),
                             timeline_chart(forecast, "Nodes", "Nodes", &Sample::nodes),
                             timeline_chart(forecast, "Room reserved but unused", "CPUs", &Sample::unused_cpus)})
    body += to_html(chart, 560, 250);
  const std::vector<Sample>& samples = forecast.berth.samples;
  const Duration step = samples.size() > 1 ? samples[1].from - samples[0].from : 1s;
  return section("Over time",
                 element("p", formatted("Each point is the peak of {}.", format_duration(step))) + cards(body));
}

std::string terms(const Forecast& forecast) {
  const simulate::Timings& timings = forecast.scenario.timings;
  const std::vector<std::pair<std::string_view, std::string>> entries{
      {"Queue time", "From being queued until the job's steps could begin, over the completed jobs."},
      {"Lost", "Failed for want of room, or still queued after a day."},
      {"Stranded", "Taken from GitHub, and then at least once handed back or failed for want of room."},
      {"Node-hours", "Of fixed nodes and node groups. A pool's part goes by what its pods requested."},
      {"Unused", "Room that placeholders and runners without a job held."},
      {"Assumed",
       formatted(
           "A pod starts in {}, a runner connects in {}, and its hook creates the workflow pod after {} and waits "
           "{} for it. GitHub holds a poll for {} and takes a job back after {}. The seed is {}.",
           format_duration(timings.pod_start), format_duration(timings.runner_connect),
           format_duration(timings.hook_start), format_duration(timings.hook_timeout),
           format_duration(timings.poll_timeout), format_duration(timings.assignment_timeout), forecast.seed)}};
  std::string list;
  for (const auto& [term, meaning] : entries) list += element("dt", term) + element("dd", meaning) + "\n";
  return section("Terms", "<dl>" + list + "</dl>");
}

}  // namespace

std::string to_page(const Forecast& forecast) {
  std::string page = std::string(head) + element("h1", "Berth simulation") + element("p", introduction(forecast));
  if (forecast.arc) page += element("p", arc_caveat);
  for (const std::string& note : forecast.notes) page += element("p", note);
  page += cards(table_card("summary", summary_table(forecast), 1) + to_html(queue_chart(forecast), 560, 310));
  if (!forecast.unmatched.empty())
    page += section("Jobs that match no pool", table_card("unmatched", unmatched_table(forecast), 1));
  if (forecast.sweep) page += sweep_section(forecast);
  page += timelines(forecast) + section("Pools", table_card("pools", pool_table(forecast), 2));
  if (!forecast.scenario.groups.empty()) page += section("Node groups", table_card("groups", group_table(forecast), 2));
  return page + terms(forecast) + "</html>\n";
}

}  // namespace berth::forecast
