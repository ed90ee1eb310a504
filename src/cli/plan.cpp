#include <ranges>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/input/shares.hpp"
#include "cli/output.hpp"
#include "explain/words.hpp"
#include "manifest/templates.hpp"

namespace berth::cli {
namespace {

using Row = std::vector<std::string>;

struct PlanSettings {
  SurveyChoice choice;
  std::string output;
};

/// Of the free room, only what the pod asks for.
model::Resources relevant(const plan::NodeFit& node, const model::Resources& request) {
  model::Resources free;
  for (const auto& [name, amount] : request.entries()) {
    if (node.free.has(name) || name != "pods") free.set(name, node.free[name]);
  }
  return free;
}

Json side_report(const plan::SideSizing& side) {
  JsonArray nodes;
  for (const plan::NodeFit& node : side.nodes) {
    JsonObject entry{{"name", node.name}, {"count", node.count}, {"fits", node.fits}};
    if (node.left_out) {
      entry["leftOut"] = explain::in_words(*node.left_out);
    } else {
      entry.insert({{"free", relevant(node, side.request).to_json()}, {"limitedBy", node.limited_by}});
    }
    nodes.push_back(std::move(entry));
  }
  return {{"name", side.name},   {"request", side.request.to_json()}, {"fits", side.fits}, {"usable", side.usable},
          {"burst", side.burst}, {"nodes", std::move(nodes)}};
}

Json workflow_spec(const SurveyedPool& pool) {
  return pool.spec.has_workflow_pods() ? manifest::workflow_template(pool.spec).at("spec") : Json();
}

Json pool_report(const SurveyedPool& pool, const plan::Sizing& sizing, const PoolShare& share) {
  const plan::Ceiling& ceiling = sizing.ceiling;
  const explain::Statement words = explain::in_words(ceiling);
  JsonObject report{{"name", pool.key.name}, {"namespace", pool.key.space},
                    {"kind", pool.kind()},   {"ceiling", ceiling.slots ? Json(*ceiling.slots) : Json()},
                    {"basis", words.reason}, {"working", words.message}};
  report["share"] = {{"fair", share.fair ? Json(*share.fair) : Json()}, {"budgets", to_json(share.budgets)}};
  JsonArray& sides = array_at(report, "sides");
  for (const plan::SideSizing& side : sizing.sides) sides.push_back(side_report(side));
  report["podSpec"] = pool.blueprint.runner.at("spec");
  if (pool.spec.has_workflow_pods()) report["workflowPodSpec"] = workflow_spec(pool);
  return report;
}

/// Memory that is left over is seldom a round number.
std::string readable(std::string_view resource, model::Milli amount) {
  constexpr double gibibyte = 1024.0 * 1024 * 1024 * model::one_unit;
  if (amount == std::numeric_limits<model::Milli>::max()) return "any";
  if (resource == "cpu") return formatted("{}", static_cast<double>(amount) / model::one_unit);
  if (resource != "memory" && resource != "ephemeral-storage") return std::to_string(amount / model::one_unit);
  return formatted("{:.4g}Gi", static_cast<double>(amount) / gibibyte);
}

std::string side_table(const plan::SideSizing& side) {
  std::vector<Row> rows{{"NODE"}, {formatted("(one {})", side.name)}};
  for (const auto& [name, amount] : side.request.entries()) {
    rows[0].push_back("FREE " + name);
    rows[1].push_back(readable(name, amount));
  }
  rows[0].append_range(Row{"FITS", "LIMITED BY"});
  for (const plan::NodeFit& node : side.nodes) {
    Row& row = rows.emplace_back(Row{node.count == 1 ? printable(node.name, 70) : formatted("each of {}", node.count)});
    const model::Resources free = node.left_out ? model::Resources() : relevant(node, side.request);
    for (const auto& [name, amount] : side.request.entries())
      row.push_back(free.has(name) ? readable(name, free[name]) : "-");
    row.append_range(node.left_out ? Row{"-", formatted("left out: {}", explain::in_words(*node.left_out))}
                                   : Row{std::to_string(node.fits), node.limited_by});
  }
  return to_table(rows);
}

std::string pool_text(const SurveyedPool& pool, const plan::Sizing& sizing, const PoolShare& share) {
  const plan::Ceiling& ceiling = sizing.ceiling;
  std::string body = explain::in_words(ceiling).message + "\n";
  if (share.fair) {
    body +=
        formatted("its fair share of these nodes, while all pools are busy, is {}{}\n", counted(*share.fair, "slot"),
                  share.budgets.empty() ? "" : ", under Budget " + join(share.budgets, ", "));
  }
  const JsonView status = JsonView(pool.object)["status"];
  if (status["ceiling"] && status["ceiling"].integer() != ceiling.slots && !pool.spec.autoscale) {
    body += formatted("the operator, which sees the pods as admitted and their volumes, has a ceiling of {}: {}\n",
                      status["ceiling"].integer(),
                      printable(status["conditions"].find("type", "Sized")["message"].view(), 1000));
  }
  if (pool.spec.autoscale && !pool.spec.max_runners)
    body += formatted("autoscale moves it between {} and this by memory use\n", pool.spec.autoscale->floor);
  for (const plan::SideSizing& side : sizing.sides) {
    if (!side.nodes.empty()) body += "\n" + side_table(side);
  }
  body += "\nPod:\n" + indented(to_yaml(pool.blueprint.runner.at("spec")));
  if (pool.spec.has_workflow_pods()) body += "\nWorkflow pod:\n" + indented(to_yaml(workflow_spec(pool)));
  return formatted("{} {}: {}\n{}", pool.kind(), pool.key.text(),
                   ceiling.slots ? formatted("ceiling {}", *ceiling.slots) : "no ceiling", indented(body));
}

ExitCode show_plan(const PlanSettings& settings) {
  const auto survey = take_survey(settings.choice);
  if (!survey) return survey.error();
  for (const std::string& note : unused_budgets(*survey)) complain(success, note);
  JsonArray reports;
  std::vector<std::string> texts;
  for (const auto& [pool, share] : std::views::zip(survey->pools, shares_in(*survey))) {
    const plan::Sizing sizing = plan::size_pool(pool.spec, pool.blueprint.shape, survey->nodes, survey->others);
    if (sizing.ceiling.basis == plan::Ceiling::Basis::measured && survey->nodes.empty())
      complain(success,
               formatted("{} is measured, and there are no nodes; give them with -f, or add --live", pool.key.text()));
    if (settings.output == "table") texts.push_back(pool_text(pool, sizing, share));
    if (settings.output != "table") reports.push_back(pool_report(pool, sizing, share));
  }
  if (texts.empty()) texts.emplace_back("There are no pools.\n");
  print(settings.output == "table" ? join(texts, "\n")
                                   : to_format(JsonObject{{"pools", std::move(reports)}}, settings.output));
  return success;
}

}  // namespace

Command plan_command() {
  const auto settings = std::make_shared<PlanSettings>();
  Command command{.name = "plan",
                  .summary = "Show each pool's ceiling and fair share, how they come about, and its pod",
                  .action = [settings] { return show_plan(*settings); }};
  add_survey_flags(command, &settings->choice);
  command.add(output_flag({"table", "json", "yaml"}, &settings->output));
  return command;
}

}  // namespace berth::cli
